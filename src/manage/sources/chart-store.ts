// This folder fetches a chart from a Helm repository, an OCI registry, Git or a published artifact, and prepares it
// for helm. Start at `ChartStore.get`. build-chart.ts picks the code for each kind of source.
import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessAborted } from '../../common/async.js';
import { ensure } from '../../common/collections.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { chargedNamespace } from '../../common/io/program-memory.js';
import type { Environment } from '../../common/io/subprocess.js';
import { digestOf, parseJson } from '../../common/json-text.js';
import { formatDuration, timerDelay } from '../../common/units.js';
import { withoutCredentials } from '../../common/url.js';
import type { HelmProgram } from '../../helm/program.js';
import { buildChart, resolveSource } from './build-chart.js';
import { type Chart, type ChartRequest, type ChartSource, needsSignature } from './chart-request.js';
import {
  DEFAULT_LIMITS,
  type FetchContext,
  type Limits,
  limitLargeDownloads,
  SourceError,
  VerificationError,
} from './fetching.js';

/** How long a chart stays on disk after anyone could still be expected to use it. */
const GRACE_MS = 3_600_000;
const MAX_TOKENS = 1000;

interface ChartStoreOptions {
  /** Only the store may use this folder. The caller removes it afterwards. */
  readonly folder: string;
  readonly helm: HelmProgram;
  readonly env: Environment;
  readonly signal?: AbortSignal;
  readonly now?: () => number;
  readonly limits?: Partial<Limits>;
}

type CachedChart = { readonly chart: Chart; readonly revision: string };

interface Entry {
  last?: CachedChart;
  /** Absent after a failure, so that the last chart is not mistaken for the present one. */
  checkedAt?: number;
  running?: Promise<Chart>;
  keepUntil: number;
  /** Several releases can share an entry, each with a token of its own. */
  readonly tokens: Set<string>;
}

/** Fetches charts, and keeps each for its request's interval. */
export class ChartStore {
  /** A superseded chart has an entry under its path, which no request finds, until it may be removed. */
  private readonly entries = new Map<string, Entry>();
  private readonly largeDownloads = limitLargeDownloads();
  private readonly now: () => number;

  constructor(private readonly options: ChartStoreOptions) {
    this.now = options.now ?? Date.now;
  }

  async get(request: ChartRequest): Promise<Chart> {
    const { intervalMs, timeoutMs: _timeoutMs, refresh, frozen, ...wanted } = request;
    // Credentials and trusted keys are part of the key, so nobody is handed a chart that only another's would get.
    const key = digestOf(parseJson(JSON.stringify(wanted)));
    const entry = ensure(this.entries, key, (): Entry => ({ keepUntil: 0, tokens: new Set() }));
    entry.keepUntil = Math.max(entry.keepUntil, this.now() + intervalMs + GRACE_MS);
    await this.evict();

    if (frozen) {
      if (entry.last) return entry.last.chart;
      throw new KeelsonError(`No copy of ${describe(request.source)} is kept, and its source is suspended. Resume it.`);
    }
    if (refresh && !entry.tokens.has(refresh)) {
      // A fetch that began before the token was given may have missed what it announces.
      if (entry.running) await entry.running.catch(() => undefined);
      if (entry.tokens.size >= MAX_TOKENS) entry.tokens.clear();
      entry.tokens.add(refresh);
      entry.checkedAt = undefined;
    }
    if (entry.last && entry.checkedAt !== undefined && this.now() - entry.checkedAt < intervalMs)
      return entry.last.chart;
    entry.running ??= this.poll(entry, request).finally(() => {
      entry.running = undefined;
    });
    return entry.running;
  }

  private async poll(entry: Entry, request: ChartRequest): Promise<Chart> {
    const { folder, env, limits, signal: stopping } = this.options;
    const { timeoutMs, source } = request;
    const deadline = AbortSignal.timeout(timerDelay(timeoutMs));
    const signal = AbortSignal.any(stopping ? [stopping, deadline] : [deadline]);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const scratch = await mkdtemp(join(await realpath(folder), 'fetch-'));
    const largeDownload = this.largeDownloads(chargedNamespace(), signal);
    try {
      const fetching = { scratch, largeDownload, env, signal, timeoutMs, limits: { ...DEFAULT_LIMITS, ...limits } };
      // Unpacking cannot be interrupted, and the time limit must hold all the same.
      const { chart, revision } = await unlessAborted(this.fetch(entry, request, fetching), [signal]);
      entry.checkedAt = this.now();
      entry.last = { chart: { ...chart, checkedAt: entry.checkedAt }, revision };
      return entry.last.chart;
    } catch (error) {
      entry.checkedAt = undefined;
      stopping?.throwIfAborted();
      const why = deadline.aborted
        ? `It took more than ${formatDuration(timeoutMs)}. Check the server, or raise the timeout.`
        : messageOf(error).replaceAll(`${scratch}/`, '');
      const message = masked(`Cannot get ${describe(source)}. ${why}`, source);
      if (error instanceof VerificationError) throw new VerificationError(message);
      throw error instanceof SourceError || deadline.aborted ? new SourceError(message) : new KeelsonError(message);
    } finally {
      largeDownload.release();
      await remove(scratch);
    }
  }

  private async fetch({ last }: Entry, request: ChartRequest, fetching: FetchContext): Promise<CachedChart> {
    const resolved = await resolveSource(request.source, fetching);
    const { revision } = resolved;
    if (last?.revision === revision) return last;
    const built = await buildChart(request, resolved, this.options.helm, fetching);
    // Changes without a new version must not be deployed by the next change of values.
    // A signed chart is the exception, since the signature that was just checked is not that of the last one.
    if (last?.chart.identity === built.identity && !needsSignature(request.source))
      return { chart: last.chart, revision };
    fetching.signal.throwIfAborted();
    const path = join(this.options.folder, `chart-${randomUUID()}`);
    await rename(built.path, path);
    if (last) this.entries.set(last.chart.path, { last, keepUntil: this.now() + GRACE_MS, tokens: new Set() });
    return { chart: { ...built, path }, revision };
  }

  private async evict(): Promise<void> {
    const now = this.now();
    for (const [key, { keepUntil, running, last }] of this.entries) {
      if (running || keepUntil > now) continue;
      this.entries.delete(key);
      if (last) await remove(last.chart.path);
    }
  }
}

/** A folder that cannot be removed is no reason to fail a release. */
function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 2 }).catch(() => undefined);
}

function describe(source: ChartSource): string {
  const name = 'chart' in source ? source.chart : 'path' in source && source.path;
  return `${name ? `chart ${name}` : 'the chart'} from ${withoutCredentials(source.url)}`;
}

/** git passes on what the server says, which can quote what it was sent. */
function masked(message: string, source: ChartSource): string {
  if (source.kind !== 'git') return message;
  const url = URL.canParse(source.url) ? new URL(source.url) : undefined;
  return [source.auth?.password, source.bearerToken, url?.password, url?.search].reduce<string>(
    (text, secret) => (secret ? text.replaceAll(secret, '***') : text),
    message,
  );
}
