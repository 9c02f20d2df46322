import { setImmediate } from 'node:timers/promises';
import { onFirstUse } from '../common/collections.js';
import { isTerminating, type ObjectRef } from '../common/object.js';
import { type Autoscaler, judgeReplicas } from '../drift/autoscaling.js';
import type { Finding } from '../drift/finding.js';
import { hasSuccessor, isRewritten } from '../helm/storage.js';
import { unlessForbidden } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { NAMESPACES } from '../kube/resource.js';
import type { WriteRefusal } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { autoscalerFor } from '../release/inspect/autoscalers.js';
import type { ObjectWrite, Permit } from '../release/permit.js';
import { activePauses, pauseOn } from '../release/state/pauses.js';
import type { State } from '../release/state/state-format.js';

// A verdict can be out of date when it is acted on: a watch lags, and a plan waits for approval. So the server is asked again.
// Read the object before the preflight. Helm marks a release before it touches an object, so a preflight that finds the
// release unmoved proves that the object held none of an upgrade's changes.

export const RELEASE_MOVED = 'Helm changed the release meanwhile. Heal again once it has finished.';

export type SkippableCheck = 'uninstall' | 'policies' | 'pause' | 'namespace';

interface PlannedWrite {
  readonly ref: ObjectRef;
  /** The difference in the replica count, if the write is about one. */
  readonly replicas?: Finding;
  /** Every check is made unless it is listed here. Say why beside each use. */
  readonly skip?: readonly SkippableCheck[];
}

/** What the server says just before a write. A check that was skipped finds nothing. */
export interface Conditions {
  readonly releaseMoved?: boolean;
  readonly policiesChanged?: boolean;
  readonly autoscaler?: Autoscaler;
  /** Describes the pause or no-heal window that covers the object. */
  readonly paused?: string;
  readonly namespaceTerminating?: boolean;
}

interface Objection extends Pick<WriteRefusal, 'refusal'> {
  readonly cause: 'permit' | 'moved' | 'policies' | 'autoscaler' | 'pause' | 'namespace';
  /** True if inspecting the object again would give another verdict. */
  readonly stale?: boolean;
}

/** A preflight that has passed. `journalledWrite` takes nothing else. */
export interface Approval {
  readonly writer: KubeClient;
  /** The user that `writer` impersonates. */
  readonly actAs: string | undefined;
  /** The release's state, if the preflight read it. */
  readonly state: State | undefined;
}

/** Checks whether Keelson may write an object now, and as whom. It comes right before every write to a release's objects. */
export async function preflight(
  context: ReleaseContext,
  write: PlannedWrite & ObjectWrite,
  permit: Permit = context.permit,
): Promise<Approval | Objection> {
  const access = await context.cluster.writer(permit, write);
  if ('refusal' in access) return { cause: 'permit', refusal: access.refusal };
  const reads = new FreshReads(context);
  const objection = await findObjection(context, write, reads);
  if (objection) return objection;
  const state = write.skip?.includes('pause') ? undefined : await reads.state();
  return { writer: access.writer, actAs: permit.actAs, state };
}

/** Asks the server, in one round trip, whether anything forbids a write. The webhook asks it of others' writes too. */
export async function findObjection(
  context: ReleaseContext,
  write: PlannedWrite,
  reads: FreshReads,
): Promise<Objection | undefined> {
  const { ref, replicas, skip = [] } = write;
  const namespace = skip.includes('namespace') ? undefined : ref.namespace;
  const [releaseMoved, state, home, autoscaler, permitHolds] = await Promise.all([
    reads.helmHasBegun(!skip.includes('uninstall')),
    skip.includes('pause') ? undefined : reads.state(),
    namespace === undefined
      ? undefined
      : unlessForbidden(context.cluster.client.get(NAMESPACES, { name: namespace }, { metadataOnly: true })),
    replicas && autoscalerFor(context, ref, true),
    skip.includes('policies') || context.permitHolds(),
  ]);
  return objectionTo(write, {
    releaseMoved,
    policiesChanged: !permitHolds,
    autoscaler,
    paused: state && pauseIn(context, state, ref),
    namespaceTerminating: isTerminating(home),
  });
}

/** Returns the first objection to a write under these conditions, if there is one. */
export function objectionTo({ ref, replicas }: PlannedWrite, now: Conditions): Objection | undefined {
  const { autoscaler } = now;
  if (now.releaseMoved) return { cause: 'moved', refusal: RELEASE_MOVED };
  if (now.policiesChanged) {
    const refusal = 'A policy or the owner of the release has just changed. Look again with "keelson diff".';
    return { cause: 'policies', refusal, stale: true };
  }
  if (replicas && autoscaler && judgeReplicas(replicas, autoscaler, replicas.by !== undefined)?.kind === 'exempt') {
    const refusal = `${autoscaler.kind} ${autoscaler.name} has just taken over its replicas. Heal again for any other drift.`;
    return { cause: 'autoscaler', refusal, stale: true };
  }
  if (now.paused) return { cause: 'pause', refusal: `It has just been ${now.paused}.`, stale: true };
  if (now.namespaceTerminating) {
    const refusal = `The namespace ${ref.namespace} is being deleted. Install the release again once it is gone.`;
    return { cause: 'namespace', refusal };
  }
  return undefined;
}

/** Describes the pause in `state`, or the no-heal window, that covers the object now, if one does. */
export function pauseIn({ settings, cluster }: ReleaseContext, state: State, ref: ObjectRef): string | undefined {
  return pauseOn(activePauses(state.pauses, settings, cluster.now()), ref);
}

/**
 * Reads the current state of a release for one preflight or admission review. A person may be waiting, so each request
 * is sent at most once.
 */
export class FreshReads {
  readonly #hasSuccessor = onFirstUse(() => hasSuccessor(this.context.cluster.client, this.context.release.head.ref));

  constructor(private readonly context: ReleaseContext) {}

  readonly state: () => Promise<State> = onFirstUse(() => {
    // Only a write that looks like drift needs the state. It will check for a new revision too, so both are read at once.
    this.#hasSuccessor().catch(() => undefined);
    return this.context.store.read();
  });

  /** Starts the reads while the verdict is still being worked out. A failure is thrown where their result is used. */
  async sendAhead(): Promise<void> {
    this.state().catch(() => undefined);
    await setImmediate();
  }

  /** Checks whether an upgrade or a rollback has begun. With `uninstalls`, another read checks for an uninstall too. */
  async helmHasBegun(uninstalls: boolean): Promise<boolean> {
    const { cluster, release } = this.context;
    const signs = await Promise.all([
      this.#hasSuccessor(),
      uninstalls && isRewritten(cluster.client, release.head.ref),
    ]);
    return signs.includes(true);
  }
}
