import { setImmediate as nextTurn } from 'node:timers/promises';
import yaml from 'js-yaml';
import * as z from 'zod';
import { KeelsonError } from '../util/errors.js';
import { formatSize, SourceError } from './fetching.js';
import { scanJson, scanYaml } from './index-scan.js';
import { highestMatch } from './versions.js';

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

/** The chart's entry with the highest version in the range. Memory and pauses stay small however large the index is. */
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
  return including({ hasChart: false }, Array.isArray(listed) ? listed : [], range);
}

/** Gives nothing if an entry cannot be read by itself. To pass over it could choose an older version. */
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
    if (step.done) return step.value ? including(found, listed, range) : undefined;
    if (step.value) {
      const text = index.subarray(step.value.start, step.value.end);
      const parsed = text.length > MAX_PARSED_BYTES ? undefined : parse(text);
      if (parsed === undefined) return undefined;
      // In YAML, an entry with its dash is a list of one.
      if (listed.push(Array.isArray(parsed) ? parsed[0] : parsed) < ENTRIES_PER_STEP) continue;
    }
    found = including(found, listed.splice(0), range);
    await nextTurn();
    signal.throwIfAborted();
  }
}

function including(found: Found, listed: readonly unknown[], range: string | undefined): Found {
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
