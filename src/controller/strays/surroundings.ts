import { isDeepStrictEqual } from 'node:util';
import { isPersonsTool } from '../../drift/managers.js';
import type { Candidate } from '../../drift/strays/candidate.js';
import type { Cluster } from '../../engine/cluster.js';
import type { ReleaseContext } from '../../engine/context.js';
import { inspectOutside, type Outside } from '../../engine/outside/outside.js';
import type { Release } from '../../engine/release/release.js';
import { Declarers } from '../../engine/strays/declarers.js';
import { mayActOn } from '../../engine/strays/kinds.js';
import { footprintOf, type Stray, type Strays, straysOf } from '../../engine/strays/strays.js';
import { namespacesOf } from '../../engine/strays/survey.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError } from '../../helm/storage.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import { CRDS } from '../../kube/resource.js';
import { describeRef, groupOf } from '../../manifest/object.js';
import type { Redactor } from '../../report/redact.js';
import type { AroundReport, StrayReport } from '../../report/report.js';
import { aroundReport, strayReports } from '../../report/strays.js';
import type { Component } from '../../runtime/component.js';
import { WorkQueue } from '../../runtime/queue.js';
import type { Watches } from '../../runtime/watches.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { Events, Notice, Subject } from '../events.js';
import { CandidateWatch } from './candidate-watch.js';
import { DeclaredKeys } from './declared-keys.js';
import { HookWatch } from './hook-watch.js';

const CONCURRENCY = 4;
const LARGE_FLEET = 100;
/** Gathers a burst of changes into one look. */
const SETTLE_MS = 100;

const NO_STRAYS: Strays = { strays: [], exemptStrays: [] };

export interface SurroundingsHost {
  readonly cluster: Cluster;
  readonly watches: Watches;
  readonly events: Events;
  readonly log: Logger;
  readonly namespace: string | undefined;
}

/** A release whose own objects have all been checked. */
export interface Settled {
  readonly context: ReleaseContext;
  readonly subject: Subject;
  readonly redactor: Redactor;
  /** True if it declares objects elsewhere that cannot be shown to be its own. */
  readonly overreaches: boolean;
  /** Has the release published again. */
  wake(): void;
}

interface Tracked {
  release: Release;
  /** Absent while Helm is at work on it, or it is not guarded. */
  settled?: Settled;
  /** What the findings depend on, besides the revision and the cluster. */
  terms?: string;
  straysDue: boolean;
  outsideDue: boolean;
  found: Strays;
  outside?: Outside;
}

/** Follows what lies around the releases of one cluster: strays, CRDs and hook objects. It only reads, in its own queue. */
export class Surroundings implements Component {
  /** Neither readiness nor healing waits for the search. */
  readonly ready = true;
  readonly #tracked = new Map<string, Tracked>();
  readonly #declared = new DeclaredKeys();
  readonly #manualManagers: string[] = [];
  readonly #warned = new Set<string>();
  readonly #candidates: CandidateWatch;
  readonly #hooks: HookWatch;
  readonly #queue: WorkQueue;
  /** Shared by the looks of one burst. */
  #declarers: Declarers | undefined;
  #searching = false;

  constructor(private readonly host: SurroundingsHost) {
    const { log, watches, namespace } = host;
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#look(key),
      (release, error) => log.warn({ release }, `Strays, hooks and CRDs will be looked at again. ${messageOf(error)}`),
      () => {
        this.#declarers = undefined;
      },
    );
    this.#candidates = new CandidateWatch({
      ...host,
      warnOnce: this.#warnOnce,
      isDeclared: (key) => this.#declared.has(key),
      isManual: (manager) => isPersonsTool(manager, this.#manualManagers),
      onChange: (candidate) => this.#candidateChanged(candidate),
      onCoverageChanged: () => {
        for (const { settled } of this.#tracked.values()) settled?.wake();
      },
    });
    this.#hooks = new HookWatch(watches, this.#warnOnce, namespace === undefined, (key) =>
      this.#due(key, 'outsideDue'),
    );
  }

  start(): void {
    this.host.watches.crds.subscribe((group) => this.#crdsChanged(group));
  }

  /**
   * Begins the search once every release is `loaded`, so that the lists can pass over what those declare. A large
   * fleet's search waits until the cluster is `synced`, since memory peaks during the first check.
   */
  search(phase: 'loaded' | 'synced'): void {
    const large = this.#tracked.size > LARGE_FLEET;
    if (large) this.#candidates.pace();
    this.#searching ||= phase === 'synced' || !large;
    this.#coverHome();
  }

  #coverHome(): void {
    if (this.#searching && this.#tracked.size > 0) this.#candidates.cover(this.host.namespace);
  }

  /** Takes a revision that has been loaded. */
  declare(release: Release): void {
    const known = this.#tracked.get(releaseKey(release));
    const dropped = this.#declared.replace(known?.release, release);
    this.#declarers = undefined;
    const sameRevision = known?.release.head.ref.revision === release.head.ref.revision;
    this.#tracked.set(releaseKey(release), {
      release,
      straysDue: true,
      outsideDue: true,
      found: known?.found ?? NO_STRAYS,
      outside: sameRevision ? known.outside : undefined,
    });
    for (const { key } of release.objects) this.#candidates.drop(key);
    for (const { ref } of dropped) this.#candidates.reconsider(ref);
    this.#coverHome();
  }

  /** Comes after each pass. It looks only if the revision, the policies or the pauses are new. */
  follow(settled: Settled): void {
    const { release, settings, pauses, permit } = settled.context;
    const tracked = this.#tracked.get(releaseKey(release));
    const terms = JSON.stringify([settings.digest, pauses, settled.overreaches]);
    if (!tracked || (tracked.settled && tracked.terms === terms)) return;
    Object.assign(tracked, { settled, terms, straysDue: true, outsideDue: true });
    const newManagers = settings.manualManagers.filter((glob) => !this.#manualManagers.includes(glob));
    this.#manualManagers.push(...newManagers);
    if (newManagers.length > 0) this.#candidates.reopen();
    if (this.host.namespace !== undefined && (permit.trusted || !settled.overreaches))
      for (const { ref } of release.objects) if (ref.namespace) this.#candidates.cover(ref.namespace);
    this.#queue.add(releaseKey(release));
  }

  setAside(id: ReleaseId): void {
    const tracked = this.#tracked.get(releaseKey(id));
    if (tracked) tracked.settled = undefined;
  }

  forget(key: string): void {
    this.#declared.replace(this.#tracked.get(key)?.release, undefined);
    this.#tracked.delete(key);
    this.#declarers = undefined;
    this.#hooks.set(key, []);
  }

  /** Masked only now, with all that the redactor has learnt since the look. */
  reportOn(id: ReleaseId, redactor: Redactor): AroundReport {
    const { found = NO_STRAYS, outside, release } = this.#tracked.get(releaseKey(id)) ?? {};
    const isUndeclared = ({ candidate }: Stray): boolean => !this.#declared.has(candidate.key);
    const [strays, exemptStrays] = [found.strays.filter(isUndeclared), found.exemptStrays.filter(isUndeclared)];
    const unlistedKinds =
      release && this.#candidates.unlistedIn(namespacesOf(release)).filter((plural) => mayActOn(release, plural));
    return aroundReport({ strays, exemptStrays, outside, unlistedKinds }, redactor);
  }

  /** Without a group, any may have changed. */
  #crdsChanged(group: string | undefined): void {
    this.#candidates.crdsChanged(group);
    for (const [key, { outside, release }] of this.#tracked) {
      const groups = outside?.places.map(({ ref, resource }) =>
        resource === CRDS ? ref.name.replace(/^[^.]*\./, '') : groupOf(ref.apiVersion),
      );
      if (release.head.hasOutside && (group === undefined || (groups?.includes(group) ?? true)))
        this.#due(key, 'outsideDue');
    }
  }

  /** Rights may have been granted since. */
  retry(): void {
    this.#candidates.retry();
    this.#hooks.retry();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#queue.stop(), this.#candidates.stop()]);
  }

  readonly #warnOnce = (topic: string, warning: string): void => {
    if (!this.#warned.has(topic)) this.host.log.warn({}, warning);
    this.#warned.add(topic);
  };

  #due(key: string, what: 'straysDue' | 'outsideDue'): void {
    const tracked = this.#tracked.get(key);
    if (!tracked) return;
    tracked[what] = true;
    this.#queue.addAfter(key, SETTLE_MS);
  }

  #candidateChanged(candidate: Candidate): void {
    for (const [key, { settled }] of this.#tracked)
      if (settled && concerns(candidate, settled)) this.#due(key, 'straysDue');
  }

  async #look(key: string): Promise<void> {
    const tracked = this.#tracked.get(key);
    if (!tracked?.settled) return;
    const { settled, straysDue, outsideDue } = tracked;
    const isCurrent = (): boolean => this.#tracked.get(key)?.settled === settled;
    tracked.straysDue = tracked.outsideDue = false;
    // Neither half waits for the other to succeed.
    const results = await Promise.allSettled([
      straysDue &&
        this.#findStrays(settled).then((strays) => isCurrent() && this.#takeStrays(tracked, settled, strays)),
      outsideDue &&
        this.#findOutside(settled).then((outside) => isCurrent() && this.#takeOutside(tracked, settled, outside)),
    ]);
    tracked.straysDue ||= results[0].status === 'rejected';
    tracked.outsideDue ||= results[1].status === 'rejected';
    // The news of Helm's move is on its way, and brings the next look.
    for (const result of results)
      if (result.status === 'rejected' && !(result.reason instanceof ReleaseMovedError)) throw result.reason;
  }

  async #findStrays(settled: Settled): Promise<Strays> {
    const { context } = settled;
    const { cluster, release } = context;
    const candidates = this.#candidates.all.filter((candidate) => concerns(candidate, settled));
    if (candidates.length === 0) return NO_STRAYS;
    const found = await straysOf(context, candidates, (candidate) => {
      this.#declarers ??= new Declarers(
        cluster,
        [...this.#tracked.values()].map((one) => one.release),
      );
      return this.#declarers.declares(candidate, release.namespace);
    });
    // Helm's write can arrive here before the news that it is upgrading.
    if (found.strays.length + found.exemptStrays.length > 0 && (await hasMoved(cluster.client, release.stored.head)))
      throw new ReleaseMovedError(release.stored.head);
    return found;
  }

  #takeStrays(tracked: Tracked, { subject, redactor, wake }: Settled, found: Strays): void {
    if (isDeepStrictEqual(found, tracked.found)) return;
    const known = new Set(tracked.found.strays.map(({ candidate }) => candidate.uid));
    tracked.found = found;
    for (const stray of found.strays.filter(({ candidate }) => !known.has(candidate.uid)))
      for (const report of strayReports([stray], redactor))
        this.host.events.emit({ kind: 'notice', notice: strayNotice(subject, report, stray.candidate.uid) });
    wake();
  }

  async #findOutside({ context }: Settled): Promise<Outside> {
    const { permit, release } = context;
    // Nothing on a hook's object shows whose it is, and a forged release must not have another's values published.
    const outside = await inspectOutside(
      context,
      ({ ref, resource }) => permit.trustsWholeRecord || resource === CRDS || ref.namespace === release.namespace,
    );
    for (const [topic, { warning, error }] of outside.unchecked) {
      if (isUnanswered(error) || hasStatus(error, 401, 429)) throw error;
      this.#warnOnce(topic, warning);
    }
    return outside;
  }

  #takeOutside(tracked: Tracked, { context, wake }: Settled, outside: Outside): void {
    const shown = (one?: Outside): unknown => [
      one?.findings ?? [],
      one?.secrets ?? [],
      [...(one?.unchecked.keys() ?? [])],
    ];
    const changed = !isDeepStrictEqual(shown(outside), shown(tracked.outside));
    tracked.outside = outside;
    this.#hooks.set(releaseKey(context.release), outside.places);
    if (changed) wake();
  }
}

/** False if the object cannot be a stray of this release, or is not this release's to know of. */
function concerns(candidate: Candidate, { context: { release }, overreaches }: Settled): boolean {
  const { ref, claim, reach } = candidate;
  if (overreaches && ref.namespace !== release.namespace) return false;
  if (claim === `${release.head.targetNamespace}/${release.name}`) return true;
  const reachesFar = reach?.type === 'grants' || reach?.type === 'routes';
  if (!reachesFar && !release.objects.some((object) => object.ref.namespace === ref.namespace)) return false;
  return footprintOf(release).actionOf(candidate) !== undefined;
}

function strayNotice(subject: Subject, stray: StrayReport, uid: string | undefined): Notice {
  const { apiVersion, kind, namespace, name, reason, by, risk } = stray;
  const made = by ? `, made by ${by},` : '';
  return {
    object: subject.remote?.owner ?? { apiVersion, kind, namespace, name, uid },
    type: 'Warning',
    reason: 'StrayFound',
    message: `${describeRef(stray)}${made} is a stray of the release ${subject.name}: ${reason}.${risk ? ' It weakens security.' : ''}`,
  };
}
