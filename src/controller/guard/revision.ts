import { KeelsonError } from '../../common/errors.js';
import type { StoredRelease } from '../../helm/revision-ref.js';
import type { Mode } from '../../policy/policy.js';
import { ReleaseContext } from '../../release/context.js';
import { type Release, resourceOf } from '../../release/release.js';
import { knownDriftIn, StoredObservations } from '../../release/state/stored-observations.js';
import type { Subscription } from './kind-watches.js';
import { ObjectGuard, type ReleaseScope } from './object-guard.js';
import { initialState } from './object-state.js';
import type { ClusterScope } from './scope.js';
import { Verifier } from './verifier.js';

/** Gives the mode of a release. Until a revision is loaded, only the controller's own mode is known. */
export function modeOf(revision: Revision | undefined, { rules }: ClusterScope): Mode {
  return revision?.context.permit.mode ?? rules.mode ?? 'warn';
}

function versionOf({ head, ignoredHead }: StoredRelease): string {
  return `${head.resourceVersion} ${ignoredHead?.resourceVersion}`;
}

/** Holds one loaded revision of a release, with a guard for each object. The watch of its kind feeds each guard. */
export class Revision {
  readonly context: ReleaseContext;
  readonly observations: StoredObservations;
  readonly guards: readonly ObjectGuard[];
  readonly verifier: Verifier;
  readonly #subscriptions: Subscription[] = [];

  /** It takes over from `previous` whatever still applies. The caller then closes that one. */
  constructor(
    private readonly scope: ClusterScope,
    release: Release,
    shared: Omit<ReleaseScope, 'context' | 'events'>,
    previous: Revision | undefined,
  ) {
    const { cluster, rules, autoscalers, declarers } = scope;
    this.context = new ReleaseContext(cluster, release, {
      requester: { ...rules, purpose: 'watch' },
      policies: scope.policiesFor(release),
      policiesNow: () => (scope.policiesReady() ? scope.policiesFor(release) : undefined),
      autoscalers,
      pods: scope.pods.podsOf,
      declarers,
      isRemote: shared.subject.remote !== undefined,
      users: previous?.context.users,
      releasedBy: () => scope.releasedBy(release),
    });
    this.observations = new StoredObservations(this.context);
    const before = previous?.context.release.head;
    const sameInstallation = before?.firstDeployedAt === release.head.firstDeployedAt;
    const sameRevision = sameInstallation && before.ref.revision === release.stored.head.revision;
    if (previous && sameInstallation) this.observations.takeOver(previous.observations, sameRevision);
    else this.context.seen.noteKnownDrift(knownDriftIn(shared.views.earlierReport?.objects ?? []));

    const earlier = new Map(sameRevision ? previous?.guards.map(({ object, state }) => [object.key, state]) : []);
    const guardScope = { ...shared, events: scope.events, context: this.context };
    this.guards = release.objects.map(
      (object) => new ObjectGuard(object, guardScope, initialState(rules.fights, earlier.get(object.key))),
    );
    this.verifier = new Verifier(this.context, this.guards);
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
    // No watch delivers this object. The pass that follows checks it, so nothing is woken.
    if (resource instanceof KeelsonError) guard.send({ type: 'unwatchable', at: performance.now() });
    else this.#subscriptions.push(this.scope.kinds.subscribe(resource, guard));
  }
}
