import type { Cluster } from '../../engine/cluster.js';
import type { Release } from '../../engine/release/release.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { aroundReport } from '../../report/outside.js';
import type { Redactor } from '../../report/redact.js';
import type { AroundReport } from '../../report/report.js';
import type { Component } from '../../runtime/component.js';
import { WorkQueue } from '../../runtime/queue.js';
import type { Watches } from '../../runtime/watches.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { Events } from '../events.js';
import { concerns, type SettledRelease, StrayWatch } from '../strays/stray-watch.js';
import { OutsideWatch } from './outside-watch.js';

const CONCURRENCY = 4;
/** Gathers a burst of changes into one check. */
const SETTLE_MS = 100;

export interface SurroundingsHost {
  readonly cluster: Cluster;
  readonly watches: Watches;
  readonly events: Events;
  readonly log: Logger;
  readonly namespace: string | undefined;
}

interface Settled extends SettledRelease {
  /** Has the release published again. */
  wake(): void;
}

/** One of the things that are checked around a release. */
interface Check {
  /** Resolves to true if the result differs from the last. It drops a result that is no longer current. */
  check(release: Settled, isCurrent: () => boolean): Promise<boolean>;
}

interface Tracked {
  /** Absent while Helm is at work on it, or it is not guarded. */
  settled?: Settled;
  /** What the findings depend on, besides the revision and the cluster. */
  terms?: string;
  readonly due: Set<Check>;
}

/** Schedules the checks of what lies around the releases of one cluster: strays, CRDs and hook objects. They only read. */
export class Surroundings implements Component {
  /** Neither readiness nor healing waits for these checks. */
  readonly ready = true;
  readonly #strays: StrayWatch;
  readonly #outside: OutsideWatch;
  readonly #tracked = new Map<string, Tracked>();
  readonly #warned = new Set<string>();
  readonly #queue: WorkQueue;

  constructor(private readonly host: SurroundingsHost) {
    const { log, watches, namespace } = host;
    const warnOnce = (topic: string, warning: string): void => {
      if (!this.#warned.has(topic)) log.warn({}, warning);
      this.#warned.add(topic);
    };
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#runDue(key),
      (release, error) => log.warn({ release }, `Strays, hooks and CRDs will be looked at again. ${messageOf(error)}`),
      () => this.#strays.forgetOtherReleases(),
    );
    this.#strays = new StrayWatch({
      ...host,
      warnOnce,
      onChange: (candidate) => {
        for (const [key, { settled }] of this.#tracked)
          if (settled && concerns(candidate, settled)) this.#schedule(key, this.#strays);
      },
      onCoverageChanged: () => {
        for (const { settled } of this.#tracked.values()) settled?.wake();
      },
    });
    const onOutsideChanged = (key: string): void => this.#schedule(key, this.#outside);
    this.#outside = new OutsideWatch(watches, warnOnce, namespace === undefined, onOutsideChanged);
  }

  start(): void {
    this.#strays.start();
    this.host.watches.crds.subscribe((group) => this.#outside.crdsChanged(group));
  }

  async stop(): Promise<void> {
    await Promise.all([this.#queue.stop(), this.#strays.stop()]);
  }

  /** Tells the search for strays how far the cluster's first check has come. */
  search(phase: 'loaded' | 'synced'): void {
    this.#strays.search(phase);
  }

  /** Takes a revision that has been loaded. */
  declare(release: Release): void {
    this.#tracked.set(releaseKey(release), { due: new Set() });
    this.#outside.declare(release);
    this.#strays.declare(release);
  }

  /** Is called after each pass over a release. It checks only if the revision, the policies or the pauses are new. */
  follow(settled: Settled): void {
    const { release, settings, pauses } = settled.context;
    const tracked = this.#tracked.get(releaseKey(release));
    const terms = JSON.stringify([settings.digest, pauses, settled.overreaches]);
    if (!tracked || (tracked.settled && tracked.terms === terms)) return;
    Object.assign(tracked, { settled, terms });
    tracked.due.add(this.#strays).add(this.#outside);
    this.#strays.follow(settled);
    this.#queue.add(releaseKey(release));
  }

  /** Stops checking a release until it is followed again, and keeps what was found. */
  setAside(id: ReleaseId): void {
    const tracked = this.#tracked.get(releaseKey(id));
    if (tracked) tracked.settled = undefined;
  }

  forget(key: string): void {
    this.#tracked.delete(key);
    this.#strays.forget(key);
    this.#outside.forget(key);
  }

  /** The findings are masked only now, with all that the redactor has learnt since the check. */
  reportOn(id: ReleaseId, redactor: Redactor): AroundReport {
    return aroundReport(this.#outside.foundFor(id), redactor, () => this.#strays.reportOn(id, redactor));
  }

  /** Opens the refused watches again, since rights may have been granted. */
  retry(): void {
    this.#strays.retry();
    this.#outside.retry();
  }

  #schedule(key: string, check: Check): void {
    const tracked = this.#tracked.get(key);
    if (!tracked) return;
    tracked.due.add(check);
    this.#queue.addAfter(key, SETTLE_MS);
  }

  async #runDue(key: string): Promise<void> {
    const tracked = this.#tracked.get(key);
    if (!tracked?.settled) return;
    const { settled, due } = tracked;
    const isCurrent = (): boolean => this.#tracked.get(key)?.settled === settled;
    const run = async (check: Check): Promise<void> => {
      due.delete(check);
      try {
        if (await check.check(settled, isCurrent)) settled.wake();
      } catch (error) {
        due.add(check);
        // The watch on Helm's storage is about to report the move, which brings the next check.
        if (!(error instanceof ReleaseMovedError)) throw error;
      }
    };
    // No check waits for another to succeed.
    for (const result of await Promise.allSettled([...due].map(run)))
      if (result.status === 'rejected') throw result.reason;
  }
}
