import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import { groupOf, objectKey, refOf } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import { CRDS } from '../../kube/resource.js';
import type { Component } from '../../kube/runtime/component.js';
import { WorkQueue } from '../../kube/runtime/queue.js';
import { SideWatches, type WarnOnce } from '../../kube/runtime/side-watches.js';
import type { Watches } from '../../kube/runtime/watches.js';
import { PodFindings, type PodWatch } from '../../pods/index.js';
import { inspectOutside, type Outside, type OutsideRef } from '../../release/outside/outside.js';
import type { Release } from '../../release/release.js';
import { reportBeyondManifest } from '../../report/build.js';
import type { Redactor } from '../../report/masking/redactor.js';
import type { BeyondManifestReport } from '../../report/report.js';
import { concerns, type SettledRelease, type StrayHost, StrayWatch } from '../../strays/index.js';

const CONCURRENCY = 4;
/** Gathers a burst of changes into one check. */
const DEBOUNCE_MS = 100;

type BeyondManifestOptions = Pick<StrayHost, 'cluster' | 'watches' | 'events' | 'log' | 'namespace'> & {
  readonly pods: PodWatch;
};

interface PublishedRelease extends SettledRelease {
  /** Has the release published again. */
  wake(): void;
}

/** Resolves to true if the result differs from the last, and drops a result that is no longer current. */
type Check = (settled: SettledRelease, isCurrent: () => boolean) => Promise<boolean>;

interface ReleaseChecks {
  readonly release: Release;
  /** What was last found of its CRDs and hook objects. */
  outside?: Outside;
  /** It is absent while Helm is changing the release, or the release is not guarded. */
  settled?: PublishedRelease;
  /** What the findings depend on, besides the revision and the cluster. */
  inputs?: string;
  readonly due: Set<Check>;
}

/** Schedules the checks of what a release's manifest does not list: strays, pods, CRDs and hook objects. They only read. */
export class BeyondManifest implements Component {
  /** Neither readiness nor healing waits for these checks. */
  readonly ready = true;
  readonly strays: StrayWatch;
  readonly #pods: PodFindings;
  readonly #hooks: HookWatches;
  readonly #releaseChecks = new Map<string, ReleaseChecks>();
  readonly #warned = new Set<string>();
  readonly #queue: WorkQueue;

  constructor(private readonly host: BeyondManifestOptions) {
    const { log, watches } = host;
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#runDue(key),
      (release, error) =>
        log.warn({ release }, `Strays, pods, hooks and CRDs will be looked at again. ${messageOf(error)}`),
      () => this.strays.forgetOtherReleases(),
    );
    this.strays = new StrayWatch({
      ...host,
      warnOnce: this.#warnOnce,
      onChange: (candidate) => {
        for (const [key, { settled }] of this.#releaseChecks)
          if (settled && concerns(candidate, settled)) this.#schedule(key, this.#checkStrays);
      },
      onCoverageChanged: () => {
        for (const { settled } of this.#releaseChecks.values()) settled?.wake();
      },
    });
    this.#pods = new PodFindings(host.pods, host.events, (key, ms) => this.#schedule(key, this.#checkPods, ms));
    this.#hooks = new HookWatches(watches, this.#warnOnce, (key) => this.#schedule(key, this.#checkOutside));
  }

  start(): void {
    this.strays.start();
    this.host.watches.crds.subscribe((group) => this.#crdsChanged(group));
  }

  async stop(): Promise<void> {
    await Promise.all([this.#queue.stop(), this.strays.stop()]);
  }

  /** Takes a revision that has been loaded. What was found outside stays only if it is about the same revision. */
  declare(release: Release): void {
    const known = this.#releaseChecks.get(releaseKey(release));
    const outside = known?.release.head.ref.revision === release.head.ref.revision ? known.outside : undefined;
    this.#releaseChecks.set(releaseKey(release), { release, outside, due: new Set() });
    this.strays.declare(release);
  }

  /** Queues the checks after a pass over a release, if the revision, the policies or the pauses are new. */
  follow(settled: PublishedRelease): void {
    const { release, settings, pauses } = settled.context;
    const tracked = this.#releaseChecks.get(releaseKey(release));
    const inputs = JSON.stringify([settings.digest, pauses, settled.overreaches]);
    // Pods also depend on the journal and on their workloads. Their check reads only what has changed.
    this.#schedule(releaseKey(release), this.#checkPods);
    if (!tracked || (tracked.settled && tracked.inputs === inputs)) return;
    Object.assign(tracked, { settled, inputs });
    tracked.due.add(this.#checkStrays).add(this.#checkOutside);
    this.strays.follow(settled);
    this.#queue.add(releaseKey(release));
  }

  /** Queues the check of the releases that have this workload or, without one, of all. */
  podsChanged(workload: string | undefined): void {
    for (const key of this.#pods.releasesWith(workload)) this.#schedule(key, this.#checkPods);
  }

  /** Stops checking a release until it is followed again, and keeps what was found. */
  suspend(id: ReleaseId): void {
    const tracked = this.#releaseChecks.get(releaseKey(id));
    if (tracked) tracked.settled = undefined;
  }

  forget(key: string): void {
    this.#releaseChecks.delete(key);
    this.strays.forget(key);
    this.#pods.forget(key);
    this.#hooks.replace(key, []);
  }

  /** The findings are masked only now, with all that the redactor has learnt since the check. */
  reportOn(id: ReleaseId, redactor: Redactor): BeyondManifestReport {
    const outside = this.#releaseChecks.get(releaseKey(id))?.outside;
    return reportBeyondManifest(outside, redactor, () => [
      this.strays.reportOn(id, redactor),
      this.#pods.reportOn(id, redactor),
    ]);
  }

  /** Opens the refused watches again, since rights may have been granted. */
  retry(): void {
    this.strays.retry();
    this.#hooks.watches.retry();
  }

  #schedule(key: string, check: Check, delayMs: number = DEBOUNCE_MS): void {
    const tracked = this.#releaseChecks.get(key);
    if (!tracked) return;
    tracked.due.add(check);
    this.#queue.addAfter(key, delayMs);
  }

  async #runDue(key: string): Promise<void> {
    const tracked = this.#releaseChecks.get(key);
    if (!tracked?.settled) return;
    const { settled, due } = tracked;
    const isCurrent = (): boolean => this.#releaseChecks.get(key)?.settled === settled;
    const run = async (check: Check): Promise<void> => {
      due.delete(check);
      try {
        if (await check(settled, isCurrent)) settled.wake();
      } catch (error) {
        due.add(check);
        // The watch on Helm's storage is about to report the new revision, which queues the next check.
        if (!(error instanceof ReleaseMovedError)) throw error;
      }
    };
    // No check waits for another to succeed.
    for (const result of await Promise.allSettled([...due].map(run)))
      if (result.status === 'rejected') throw result.reason;
  }

  readonly #checkStrays: Check = (settled, isCurrent) => this.strays.check(settled, isCurrent);

  readonly #checkPods: Check = (settled, isCurrent) => this.#pods.check(settled, isCurrent);

  readonly #checkOutside: Check = async ({ context }, isCurrent) => {
    const { permit, release } = context;
    // Nothing on a hook's object shows whose it is, and a forged release must not have another's values published.
    const found = await inspectOutside(
      context,
      ({ ref, resource }) => permit.trustsWholeRecord || resource === CRDS || ref.namespace === release.namespace,
    );
    for (const [topic, { warning, error }] of found.unchecked) {
      if (isUnanswered(error) || hasStatus(error, 401, 429)) throw error;
      this.#warnOnce(topic, warning);
    }
    const tracked = this.#releaseChecks.get(releaseKey(release));
    if (!tracked || !isCurrent()) return false;
    const hasChanged = !isDeepStrictEqual(reportedPartOf(found), reportedPartOf(tracked.outside));
    tracked.outside = found;
    this.#hooks.replace(releaseKey(release), found.refs);
    return hasChanged;
  };

  /** Queues the releases that have a CRD or a hook object of the group. Without a group, any CRD may have changed. */
  #crdsChanged(group: string | undefined): void {
    for (const [key, { outside, release }] of this.#releaseChecks) {
      const groups = outside?.refs.map(({ ref, resource }) =>
        resource === CRDS ? ref.name.replace(/^[^.]*\./, '') : groupOf(ref.apiVersion),
      );
      if (release.head.hasOutside && (group === undefined || (groups?.includes(group) ?? true)))
        this.#schedule(key, this.#checkOutside);
    }
  }

  readonly #warnOnce: WarnOnce = (topic, warning) => {
    if (!this.#warned.has(topic)) this.host.log.warn({}, warning);
    this.#warned.add(topic);
  };
}

/** Says when a hook object changes. These have no label in common, so it watches their kinds' metadata and keeps none. */
class HookWatches {
  /** By watch, then by release: the keys of its objects. */
  readonly #watchedKeys = new Map<string, Map<string, Set<string>>>();
  readonly watches: SideWatches;

  constructor(
    private readonly host: Watches,
    warnOnce: WarnOnce,
    private readonly onChange: (release: string) => void,
  ) {
    const loss = (kind: string): string => `Changes to ${kind} objects of hooks are seen only at a resync.`;
    this.watches = new SideWatches(host, warnOnce, loss);
  }

  /** Replaces all that is watched for a release. CRDs have their own watch. */
  replace(release: string, places: readonly OutsideRef[]): void {
    const wanted = new Map<string, Set<string>>();
    for (const { ref, resource } of places) {
      if (!resource || resource === CRDS) continue;
      const namespace = this.host.namespace === undefined ? undefined : ref.namespace;
      const name = `${resource.apiVersion}/${resource.plural}/${namespace}`;
      const releases = ensure(this.#watchedKeys, name, () => new Map<string, Set<string>>());
      ensure(wanted, name, () => new Set()).add(objectKey(ref));
      // An object may have changed since it was read, and before anyone listened.
      if (this.watches.has(name)) {
        if (!releases.get(release)?.has(objectKey(ref))) this.onChange(release);
        continue;
      }
      this.watches.open(name, { resource, namespace, metadataOnly: true, labelSelector: 'owner!=helm' }, (event) => {
        if (event.type === 'list-ended') for (const one of releases.keys()) this.onChange(one);
        if (event.type !== 'changed' && event.type !== 'deleted') return;
        const key = objectKey(refOf(event.object));
        for (const [one, keys] of releases) if (keys.has(key)) this.onChange(one);
      });
    }
    for (const [name, releases] of this.#watchedKeys) {
      const keys = wanted.get(name);
      if (keys) releases.set(release, keys);
      else releases.delete(release);
      if (releases.size > 0) continue;
      this.#watchedKeys.delete(name);
      this.watches.close(name);
    }
  }
}

function reportedPartOf(found: Outside | undefined): unknown {
  return [found?.findings ?? [], found?.secrets ?? [], [...(found?.unchecked.keys() ?? [])]];
}
