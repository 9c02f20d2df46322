import { KeelsonError } from '../../common/errors.js';
import type { StoredRelease } from '../../helm/revision-ref.js';
import type { Mode, Policy } from '../../policy/policy.js';
import type { Cluster } from '../../release/cluster.js';
import { type AutoscalerSource, ReleaseContext } from '../../release/context.js';
import type { Declarers } from '../../release/declarers.js';
import type { WriteOptions } from '../../release/permit.js';
import { type Release, resourceOf } from '../../release/release.js';
import { knownDriftIn, StoredObservations } from '../../release/state/stored-observations.js';
import type { Subject } from '../../report/events.js';
import type { EarlierReport } from '../publish/report-status.js';
import type { KindWatches, Subscription } from './kind-watches.js';
import { ObjectGuard, type ReleaseScope } from './object-guard.js';
import { type FightRules, initialState } from './object-state.js';

export interface GuardRules extends WriteOptions {
  readonly mode?: 'warn' | 'heal';
  readonly fights: FightRules;
}

/** What a revision needs from the guard of its cluster. */
export interface RevisionScope {
  readonly cluster: Cluster;
  readonly rules: GuardRules;
  readonly kinds: KindWatches;
  readonly autoscalers: AutoscalerSource;
  declarers(): Declarers;
  earlierReport(release: Subject): EarlierReport | undefined;
  policiesFor(release: Release): readonly Policy[];
  /** False while policies may be out of date. Nothing is judged then. */
  policiesReady(): boolean;
}

/** Gives the mode of a release. Until a revision is loaded, only the controller's own mode is known. */
export function modeOf(revision: Revision | undefined, rules: GuardRules): Mode {
  return revision?.context.permit.mode ?? rules.mode ?? 'warn';
}

function versionOf({ head, ignoredHead }: StoredRelease): string {
  return `${head.resourceVersion} ${ignoredHead?.resourceVersion}`;
}

/** One loaded revision of a release. It has a guard for each of its objects, which the watch of that kind feeds. */
export class Revision {
  readonly context: ReleaseContext;
  readonly observations: StoredObservations;
  readonly guards: readonly ObjectGuard[];
  readonly #subscriptions: Subscription[] = [];

  /** It takes over from `previous` whatever still applies. The caller then closes that one. */
  constructor(
    private readonly scope: RevisionScope,
    release: Release,
    shared: Omit<ReleaseScope, 'context'>,
    previous: Revision | undefined,
  ) {
    const { cluster, rules, autoscalers, declarers } = scope;
    this.context = new ReleaseContext(cluster, release, {
      requester: { ...rules, purpose: 'watch' },
      policies: scope.policiesFor(release),
      policiesNow: () => (scope.policiesReady() ? scope.policiesFor(release) : undefined),
      autoscalers,
      declarers,
      users: previous?.context.users,
    });
    this.observations = new StoredObservations(this.context);
    const before = previous?.context.release.head;
    const sameInstallation = before?.firstDeployedAt === release.head.firstDeployedAt;
    const sameRevision = sameInstallation && before.ref.revision === release.stored.head.revision;
    if (previous && sameInstallation) this.observations.takeOver(previous.observations, sameRevision);
    else this.context.seen.noteKnownDrift(knownDriftIn(scope.earlierReport(shared.subject)?.objects ?? []));

    const earlier = new Map(sameRevision ? previous?.guards.map(({ object, state }) => [object.key, state]) : []);
    const guardScope = { ...shared, context: this.context };
    this.guards = release.objects.map(
      (object) => new ObjectGuard(object, guardScope, initialState(rules.fights, earlier.get(object.key))),
    );
    for (const guard of this.guards) this.#subscribe(guard);
  }

  /** Says why changes to its objects are not seen, for each watch that has a problem. */
  get watchProblems(): string[] {
    return this.#subscriptions.flatMap(({ kind }) => kind.watcher?.problem ?? []);
  }

  /** Says whether it was loaded from the records that are stored now. */
  matches(stored: StoredRelease): boolean {
    return versionOf(this.context.release.stored) === versionOf(stored);
  }

  /** Takes its guards off the watches. */
  close(): void {
    for (const subscription of this.#subscriptions) this.scope.kinds.cancel(subscription);
  }

  #subscribe(guard: ObjectGuard): void {
    const resource = resourceOf(guard.object);
    // No watch will bring it. The pass that follows is its turn, so nothing is woken.
    if (resource instanceof KeelsonError) guard.send({ type: 'unwatchable', at: performance.now() });
    else this.#subscriptions.push(this.scope.kinds.subscribe(resource, guard));
  }
}
