import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import yaml from 'js-yaml';
import * as z from 'zod';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { digestOfBytes } from '../../common/json-text.js';
import { authIn, basicHeader, parseUrl, withoutCredentials } from '../../common/url.js';
import type { ArchiveSource, ArtifactSource, PublishedFile, RepositorySource } from './chart-request.js';
import { type FetchContext, formatSize, highestMatch, type ResolvedSource, SourceError } from './fetching.js';
import { unpackArchive } from './files.js';
import { bodyOf, get, HTTP, verified } from './http.js';

const PAUSE_EVERY_BYTES = 256 << 10;
/** Enough of a line to hold any key that is looked for. */
const KEY_BYTES = 512;
const [NEWLINE, RETURN, SPACE, HASH, DASH, QUOTE, BACKSLASH] = Buffer.from('\n\r #-"\\');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('{}[]');
const KEY_ALONE = /^(["']?)(.+?)\1:\s*(?:#.*)?$/s;
/** The most that is parsed in one step: a small index, or one entry of a larger one. */
const MAX_PARSED_BYTES = 1 << 20;
/** The most for an index that cannot be read entry by entry, such as one with YAML anchors. */
const MAX_WHOLE_BYTES = 4 << 20;
const ENTRIES_PER_STEP = 500;

const indexSchema = z.object({ entries: z.record(z.string(), z.unknown()).nullable() });

const entrySchema = z.object({ version: z.string(), urls: z.array(z.string()), digest: z.string().nullish() });

type Entry = z.infer<typeof entrySchema>;

interface Found {
  readonly hasChart: boolean;
  readonly best?: Entry;
}

/** Resolves a chart's version in the index of a Helm repository. */
export async function resolveRepository(source: RepositorySource, fetching: FetchContext): Promise<ResolvedSource> {
  const { chart, version, tls, passCredentials } = source;
  const base = parseUrl(source.url, HTTP);
  base.pathname = base.pathname.replace(/\/*$/, '/');
  const authorization = basicHeader(source.auth ?? authIn(base));
  const locate = (path: string): URL => {
    const url = parseUrl(path, HTTP, base);
    if (!URL.canParse(path)) url.search ||= base.search;
    return url;
  };
  const maxBytes = fetching.limits.indexBytes;
  const index = source.index
    ? published(source.index, maxBytes, fetching)
    : get(locate('index.yaml'), { authorization, tls, maxBytes }, fetching).then(bodyOf);
  const entry = await findInIndex(await index, chart, version, fetching.signal);
  fetching.largeDownload.release();
  if (!entry?.urls[0])
    throw new KeelsonError(`No version matches "${version ?? '*'}". Publish one, or change the range.`);
  const url = locate(entry.urls[0]);
  return {
    revision: `${entry.version} ${entry.digest ?? ''}`,
    async open() {
      const login = passCredentials || url.origin === base.origin ? authorization : undefined;
      const options = { authorization: login, tls, maxBytes: fetching.limits.downloadBytes };
      // The index was read, so the repository itself is in order.
      const archive = await get(url, options, fetching)
        .then(bodyOf)
        .catch((error) => Promise.reject(new KeelsonError(messageOf(error))));
      return { root: await unpackArchive(archive, fetching) };
    },
  };
}

/** Downloads a packaged chart, whose digest is its revision. */
export async function resolveArchive(source: ArchiveSource, fetching: FetchContext): Promise<ResolvedSource> {
  const { auth, tls } = source;
  const url = parseUrl(source.url, HTTP);
  const options = { authorization: basicHeader(auth ?? authIn(url)), tls, maxBytes: fetching.limits.downloadBytes };
  const archive = bodyOf(await get(url, options, fetching));
  return { revision: digestOfBytes(archive), open: async () => ({ root: await unpackArchive(archive, fetching) }) };
}

/** Resolves an artifact that source-controller has published. It is downloaded only if it is opened. */
export function resolveArtifact(source: ArtifactSource, fetching: FetchContext): ResolvedSource {
  const { path, digest, revision = '' } = source;
  return {
    revision: /[0-9a-f]{40}$/.test(revision) ? revision : digest,
    async open() {
      const archive = await published(source, fetching.limits.downloadBytes, fetching);
      const root = await unpackArchive(archive, fetching, path === undefined ? 'chart' : 'checkout');
      return { root, chartPath: path };
    },
  };
}

async function published({ url, digest }: PublishedFile, maxBytes: number, fetching: FetchContext): Promise<Buffer> {
  return verified(bodyOf(await get(parseUrl(url, HTTP), { maxBytes }, fetching)), digest, withoutCredentials(url));
}

/** Finds a chart's highest version in a range. Even a large index takes little memory, and blocks only briefly. */
export async function findInIndex(
  index: Buffer,
  chart: string,
  range: string | undefined,
  signal: AbortSignal,
): Promise<Entry | undefined> {
  const scanned = index.length > MAX_PARSED_BYTES ? await findByScan(index, chart, range, signal) : undefined;
  const { hasChart, best } = scanned ?? findInWhole(index, chart, range);
  if (!hasChart) throw new KeelsonError(`The index has no chart named ${chart}. Check the name.`);
  return best;
}

function findInWhole(index: Buffer, chart: string, range: string | undefined): Found {
  if (index.length > MAX_WHOLE_BYTES)
    throw new SourceError(
      `index.yaml is larger than ${formatSize(MAX_WHOLE_BYTES)}, and cannot be read one entry at a time. Check the URL, or write the index with "helm repo index".`,
    );
  const parsed = indexSchema.safeParse(parse(index)).data;
  if (!parsed) throw new SourceError('index.yaml is not the index of a chart repository. Check the URL.');
  const listed = parsed.entries?.[chart];
  return withBestOf({ hasChart: false }, Array.isArray(listed) ? listed : [], range);
}

/** Parses only the chart's own entries. It gives up at an unreadable one, since skipping could pick an older one. */
async function findByScan(
  index: Buffer,
  chart: string,
  range: string | undefined,
  signal: AbortSignal,
): Promise<Found | undefined> {
  const scan = isJson(index) ? scanJson(index, chart) : scanYaml(index, chart);
  let found: Found = { hasChart: false };
  const listed: unknown[] = [];
  for (let step = scan.next(); ; step = scan.next()) {
    if (step.done) return step.value ? withBestOf(found, listed, range) : undefined;
    if (step.value) {
      const text = index.subarray(step.value.start, step.value.end);
      const parsed = text.length > MAX_PARSED_BYTES ? undefined : parse(text);
      if (parsed === undefined) return undefined;
      // In YAML, an entry with its dash is a list of one.
      if (listed.push(Array.isArray(parsed) ? parsed[0] : parsed) < ENTRIES_PER_STEP) continue;
    }
    found = withBestOf(found, listed.splice(0), range);
    await yieldToEventLoop();
    signal.throwIfAborted();
  }
}

function withBestOf(found: Found, listed: readonly unknown[], range: string | undefined): Found {
  const more = listed.flatMap((entry) => entrySchema.safeParse(entry).data ?? []);
  if (more.length === 0) return found;
  const entries = found.best ? [found.best, ...more] : more;
  const versions = entries.map(({ version }) => version);
  const highest = highestMatch(versions, range);
  return { hasChart: true, best: entries.find(({ version }) => version === highest) };
}

function isJson(text: Buffer): boolean {
  return /^\s*\{\s*"/.test(text.toString('utf8', 0, 100));
}

function parse(text: Buffer): unknown {
  try {
    // Every scalar stays text, so that version 1.10 is not 1.1.
    return isJson(text)
      ? JSON.parse(text.toString())
      : yaml.load(text.toString(), { schema: yaml.FAILSAFE_SCHEMA, json: true });
  } catch {
    return undefined;
  }
}

/** Where one entry lies. A scan also gives `undefined` now and then, so that its caller can let other work run. */
type Scan = Generator<{ readonly start: number; readonly end: number } | undefined, boolean>;

interface Line {
  readonly start: number;
  readonly end: number;
  readonly indent: number;
}

/** The lines that are neither blank nor comments. */
function* linesOf(index: Buffer): Generator<Line | undefined> {
  let paused = 0;
  for (let start = 0, end = 0; start < index.length; start = end + 1) {
    let first = start;
    while (index[first] === SPACE) first++;
    end = index.indexOf('\n', first);
    if (end < 0) end = index.length;
    if (first < end && index[first] !== RETURN && index[first] !== HASH) yield { start, end, indent: first - start };
    if (end - paused < PAUSE_EVERY_BYTES) continue;
    paused = end;
    yield undefined;
  }
}

function keyOf(index: Buffer, { start, end, indent }: Line): string | undefined {
  return KEY_ALONE.exec(index.toString('utf8', start + indent, Math.min(end, start + indent + KEY_BYTES)))?.[2];
}

function isItem(index: Buffer, { start, indent }: Line): boolean {
  const next = index[start + indent + 1];
  return index[start + indent] === DASH && (next === SPACE || next === NEWLINE || next === RETURN);
}

/** Finds a chart's entries in block YAML of any indentation. Returns whether the index has a block of `entries`. */
function* scanYaml(index: Buffer, chart: string): Scan {
  let place: 'top' | 'entries' | 'chart' = 'top';
  let chartIndent: number | undefined;
  let item: Line | undefined;
  for (const line of linesOf(index)) {
    if (!line) yield undefined;
    else if (place === 'top') {
      if (line.indent === 0 && keyOf(index, line) === 'entries') place = 'entries';
    } else if (place === 'entries') {
      if (line.indent === 0) break;
      chartIndent ??= line.indent;
      if (line.indent === chartIndent && !isItem(index, line) && keyOf(index, line) === chart) place = 'chart';
    } else if (!item || line.indent <= item.indent) {
      if (item) yield { start: item.start, end: line.start };
      if (!isItem(index, line)) return true;
      item = line;
    }
  }
  if (item) yield { start: item.start, end: index.length };
  return place !== 'top';
}

function endOfString(index: Buffer, start: number): number {
  let at = start + 1;
  while (at < index.length && index[at] !== QUOTE) at += index[at] === BACKSLASH ? 2 : 1;
  return at;
}

/** Finds a chart's entries in the JSON of `helm repo index --json`. Returns whether the index has `entries`. */
function* scanJson(index: Buffer, chart: string): Scan {
  // The last string at a depth is the key of the object or list that opens next.
  const keys: string[] = [];
  let [depth, start, paused, hasEntries] = [0, 0, 0, false];
  for (let at = 0; at < index.length; at++) {
    const byte = index[at];
    if (byte === QUOTE) {
      const end = endOfString(index, at);
      if (depth === 1 || depth === 2) keys[depth] = index.toString('utf8', at + 1, Math.min(end, at + KEY_BYTES));
      at = end;
    } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      hasEntries ||= depth === 1 && keys[1] === 'entries';
      if (depth++ === 3) start = at;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      if (--depth === 3 && keys[1] === 'entries' && keys[2] === chart) yield { start, end: at + 1 };
    }
    if (at - paused < PAUSE_EVERY_BYTES) continue;
    paused = at;
    yield undefined;
  }
  return hasEntries && depth === 0;
}
