import { createHash } from 'node:crypto';
import { onAbort, retry, type Signals, sleep } from '../../common/async.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { equal, type JsonObject, numberAt, objectAt, stringAt } from '../../common/json.js';
import type { Logger } from '../../common/logger.js';
import { timerDelay } from '../../common/units.js';
import { hasStatus } from '../api-error.js';
import type { KubeClient } from '../client.js';
import { LEASES } from '../resource.js';
import { Watcher } from './watcher.js';

/** Shares of the lease duration. A leader gives up a third of it before any standby may take over. */
const SHARE = { renew: 1 / 5, retry: 1 / 15, request: 1 / 3, deadline: 2 / 3 } as const;
/** The Lease holds its duration in 32 bits. */
const MAX_LEASE_SECONDS = 2 ** 31 - 1;
const CONFLICT_ATTEMPTS = 3;
const PAUSE_AFTER_LEADING_MS = 250;

/** One of `count` controllers that share a cluster. `index` counts from 0. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Checks whether a shard guards a namespace. Versions run side by side during a rollout, so this must never change. */
export function inShard(shard: Shard | undefined, namespace: string): boolean {
  return !shard || createHash('sha256').update(namespace).digest().readUInt32BE() % shard.count === shard.index;
}

/** Returns the name of a shard's Lease, since each shard elects its own leader. */
export function leaseNameFor(name: string, shard: Shard | undefined): string {
  return shard && shard.count > 1 ? `${name}-${shard.index}-of-${shard.count}` : name;
}

interface ElectionOptions {
  /** This should be a client of its own, or a renewal would queue behind other requests. */
  readonly client: KubeClient;
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  readonly leaseMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Is called each time that the Lease becomes usable or unusable. */
  onReached(reached: boolean): void;
}

/**
 * Campaigns until `signal` aborts, and runs `work` while it leads. `lost` aborts when the Lease is taken or cannot be
 * renewed. After `signal` aborts, the Lease is kept until `work` returns, and then released.
 */
export async function lead(options: ElectionOptions, work: (lost: AbortSignal) => Promise<void>): Promise<void> {
  const { signal } = options;
  const candidate = new Candidate(options);
  const watcher = candidate.watch();
  try {
    while (!signal.aborted) {
      const since = await candidate.campaign();
      if (since === undefined) return;
      await candidate.serve(since, work);
      await candidate.release();
      // Gives the others the first chance, and keeps work that ends at once from spinning.
      await sleep(PAUSE_AFTER_LEADING_MS, [signal]).catch(() => undefined);
    }
  } finally {
    watcher.stop();
    await candidate.release();
  }
}

function holderOf(lease: JsonObject | undefined): string {
  return stringAt(lease, 'spec', 'holderIdentity') ?? '';
}

/** Lease times need six fraction digits. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

class Candidate {
  /** As last read or written; undefined if there is none. */
  #lease: JsonObject | undefined;
  /** The last claim seen, and when it runs out by the local monotonic clock. Another's timestamps may be skewed. */
  #claim = { holder: '', expiresAt: 0 };
  #mayHold = false;
  #leading = false;
  #reached: boolean | undefined;
  /** Aborted when someone else has changed the Lease. */
  #changed = new AbortController();

  constructor(private readonly options: ElectionOptions) {}

  /** Events can be stale, so they only prompt a fresh read. */
  watch(): Watcher {
    const { client, namespace, name, identity } = this.options;
    const spec = { resource: LEASES, namespace, fieldSelector: `metadata.name=${name}` };
    const watcher = new Watcher(client, spec, (event) => {
      if (!('object' in event)) return;
      const isOwnRenewal = this.#leading && event.type !== 'deleted' && holderOf(event.object) === identity;
      if (!isOwnRenewal) this.#changed.abort();
    });
    watcher.start();
    return watcher;
  }

  /** Returns the time from which the won Lease counts, or undefined if it is stopped first. */
  async campaign(): Promise<number | undefined> {
    const { signal, identity, leaseMs, log } = this.options;
    let announced = '';
    while (!signal.aborted) {
      const started = performance.now();
      const won = await this.#attempt([signal], async (client) => {
        await this.#read(client);
        const { holder, expiresAt } = this.#claim;
        if (holder !== '' && holder !== identity && performance.now() < expiresAt) return false;
        await this.#hold(client);
        return true;
      });
      if (won) return signal.aborted ? undefined : started;
      if (won === undefined) {
        await this.#pause(leaseMs * SHARE.retry, signal);
        continue;
      }
      const { holder, expiresAt } = this.#claim;
      if (holder !== announced) log.info({ leader: holder }, 'Standing by.');
      announced = holder;
      await this.#pause(Math.min(leaseMs * SHARE.deadline, expiresAt - performance.now()), signal);
    }
    return undefined;
  }

  async serve(since: number, work: (lost: AbortSignal) => Promise<void>): Promise<void> {
    const { namespace, name, identity, log } = this.options;
    const [lost, over] = [new AbortController(), new AbortController()];
    const lose = (why: string): void => {
      if (over.signal.aborted) return;
      const reason = new KeelsonError(`No longer leading: ${why}.`);
      lost.abort(reason);
      over.abort();
      log.warn({}, reason.message);
    };
    log.info({ lease: `${namespace}/${name}`, identity }, 'Leading.');
    this.#leading = true;
    const renewing = this.#renewUntilLost(since, over.signal, lose);
    try {
      await work(lost.signal);
    } catch (error) {
      if (!lost.signal.aborted || error !== lost.signal.reason) throw error;
    } finally {
      over.abort();
      await renewing;
      this.#leading = false;
    }
  }

  async release(): Promise<void> {
    if (!this.#mayHold) return;
    await this.#attempt([], async (client) => {
      await this.#read(client);
      const lease = this.#lease;
      if (!lease || holderOf(lease) !== this.options.identity) return;
      const spec = { ...objectAt(lease, 'spec'), holderIdentity: '', renewTime: microTime() };
      this.#observe(await client.replace(LEASES, { ...lease, spec }));
    });
    // If that failed, the Lease runs out by itself.
    this.#mayHold = false;
  }

  async #renewUntilLost(since: number, over: AbortSignal, lose: (why: string) => void): Promise<void> {
    const { identity, leaseMs } = this.options;
    // Counted from before the request, since a standby may see the write long before its answer arrives here.
    const expireFrom = (start: number): NodeJS.Timeout => {
      const left = start + leaseMs * SHARE.deadline - performance.now();
      return setTimeout(lose, timerDelay(left), 'the Lease was not renewed in time');
    };
    let deadline = expireFrom(since);
    // Where the deadline has been cut to what a timer holds, renewals must still come well before it.
    const paceMs = timerDelay(leaseMs);
    let due = since + paceMs * SHARE.renew;
    while (await this.#pause(due - performance.now(), over)) {
      const started = performance.now();
      const kept = await this.#attempt([over], async (client, conflicted) => {
        if (conflicted) await this.#read(client);
        if (this.#lease && holderOf(this.#lease) !== identity) return false;
        await this.#hold(client);
        return true;
      });
      if (kept === false) lose(`the Lease is now held by ${holderOf(this.#lease) || 'nobody'}`);
      if (kept) {
        clearTimeout(deadline);
        deadline = expireFrom(started);
      }
      due = started + paceMs * (kept ? SHARE.renew : SHARE.retry);
    }
    clearTimeout(deadline);
  }

  async #read(client: KubeClient): Promise<void> {
    this.#observe(await client.get(LEASES, this.options));
  }

  /** Takes or renews the Lease. Its `resourceVersion` lets only one of several candidates succeed. */
  async #hold(client: KubeClient): Promise<void> {
    const { namespace, name, identity, leaseMs } = this.options;
    const [lease, now] = [this.#lease, microTime()];
    const transitions = lease ? (numberAt(lease, 'spec', 'leaseTransitions') ?? 0) + 1 : 0;
    const takeover = { holderIdentity: identity, acquireTime: now, leaseTransitions: transitions };
    const spec = {
      ...objectAt(lease, 'spec'),
      ...(holderOf(lease) !== identity && takeover),
      leaseDurationSeconds: Math.min(Math.ceil(leaseMs / 1000), MAX_LEASE_SECONDS),
      renewTime: now,
    };
    const fresh = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata: { namespace, name }, spec };
    // A write can land although its answer never comes.
    this.#mayHold = true;
    this.#observe(await (lease ? client.replace(LEASES, { ...lease, spec }) : client.create(LEASES, fresh)));
  }

  #observe(lease: JsonObject | undefined): void {
    // Deleting the Lease does not stop its holder, so the last claim stands until it runs out.
    if (lease && !equal(lease.spec, this.#lease?.spec)) {
      const seconds = numberAt(lease, 'spec', 'leaseDurationSeconds');
      const lasts = seconds ? seconds * 1000 : this.options.leaseMs;
      this.#claim = { holder: holderOf(lease), expiresAt: performance.now() + lasts };
    }
    this.#lease = lease;
  }

  /** Runs `work` within a time limit, again after a conflict. It returns undefined if it failed. */
  async #attempt<T>(
    stop: Signals,
    work: (client: KubeClient, conflicted: boolean) => Promise<T>,
  ): Promise<T | undefined> {
    const limit = new AbortController();
    const giveUp = (): void => limit.abort(new KeelsonError('The server did not answer in time.'));
    const timer = setTimeout(giveUp, timerDelay(this.options.leaseMs * SHARE.request));
    const detach = onAbort(stop, giveUp);
    try {
      const result = await retry(
        { attempts: CONFLICT_ATTEMPTS, on: (error) => hasStatus(error, 404, 409) },
        (attempt) => work(this.options.client.withSignal(limit.signal), attempt > 1),
      );
      this.#noteReached(true);
      return result;
    } catch (error) {
      if (!stop.some((signal) => signal?.aborted)) this.#noteReached(false, error);
      return undefined;
    } finally {
      clearTimeout(timer);
      detach();
    }
  }

  #noteReached(reached: boolean, error?: unknown): void {
    if (reached === this.#reached) return;
    const { namespace, name, log } = this.options;
    if (!reached) log.warn({ lease: `${namespace}/${name}` }, `The Lease cannot be used. ${messageOf(error)}`);
    this.#reached = reached;
    this.options.onReached(reached);
  }

  /** Waits for a time or until the Lease changes, and returns whether to go on. */
  async #pause(ms: number, stop: AbortSignal): Promise<boolean> {
    await sleep(timerDelay(Math.max(0, ms)), [stop, this.#changed.signal]).catch(() => undefined);
    this.#changed = new AbortController();
    return !stop.aborted;
  }
}
