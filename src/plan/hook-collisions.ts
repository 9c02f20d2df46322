// Says what a hook does to other objects of its name or its node port, which no dry run shows. This file is pure.

import type { JsonObject } from '../common/json.js';
import { type ObjectRef, objectKey, refOf } from '../common/object.js';
import type { Hook } from '../helm/record.js';
import { CRDS } from '../kube/resource.js';
import { type NodePortClaim, withNodePorts } from './dry-run/node-ports.js';
import type { DryRunWrite } from './dry-run/try-write.js';
import type { UpgradeProblem } from './outcomes.js';

export interface HookObject {
  readonly hook: Hook;
  readonly body: JsonObject;
}

interface Surroundings {
  readonly live: JsonObject | undefined;
  /** True if helm applies server-side. Otherwise it creates a hook's object, and fails if that exists. */
  readonly isApplied: boolean;
  readonly running: readonly HookObject[];
  readonly declared: readonly { readonly ref: ObjectRef }[];
  readonly writes: readonly DryRunWrite[];
  /** Those of the writes that come before the hook. */
  readonly earlier: readonly DryRunWrite[];
}

interface Collisions {
  readonly isReplaced: boolean;
  /** True if the upgrade has deleted the live object by the time that the hook runs. */
  readonly isDeletedFirst: boolean;
  readonly replaces: JsonObject | undefined;
  readonly warnings: readonly string[];
  readonly problem?: UpgradeProblem;
  /** Set if the problem comes only at the hook's second run. */
  readonly runsAt?: string;
}

export function collisionsOf(
  { hook, body }: HookObject,
  ref: ObjectRef,
  event: string,
  { live, isApplied, running, declared, writes, earlier }: Surroundings,
): Collisions {
  // Helm deletes no CRD, whatever the policy.
  const isDeletedBy = (policy: string): boolean => ref.kind !== CRDS.kind && hook.deletePolicies.includes(policy);
  const [isReplaced, isRemoved] = [isDeletedBy('before-hook-creation'), isDeletedBy('hook-succeeded')];
  const [isAfterWrites, secondEvent] = [event.startsWith('post-'), event.replace('pre-', 'post-')];
  const isSame = (one: { readonly ref: ObjectRef }): boolean => objectKey(one.ref) === objectKey(ref);
  const fate = isRemoved && isAfterWrites ? 'Helm deletes it after the hook.' : 'Helm may replace it, or fail on it.';
  const found = {
    isReplaced,
    isDeletedFirst: isAfterWrites && writes.some((one) => one.verb === 'delete' && isSame(one)),
    replaces: isReplaced || (isApplied && isRemoved) ? live : undefined,
    warnings: declared.some(isSame)
      ? [`The release has an object of this name too. ${fate} Rename one of the two.`]
      : [],
  };
  if (!isReplaced && !isApplied) {
    const twins = running.filter(
      (one) => one.hook.events.includes(event) && objectKey(refOf(one.body)) === objectKey(refOf(body)),
    );
    if ((live && !found.isDeletedFirst) || earlier.some(isSame) || twins.length > 1)
      return { ...found, problem: { kind: 'leftover' } };
    if (!isAfterWrites && !isRemoved && hook.events.includes(secondEvent))
      return { ...found, problem: { kind: 'leftover' }, runsAt: secondEvent };
  }
  const { refusal } = withNodePorts<NodePortClaim>({ ref }, body, isRemoved && !isAfterWrites ? [] : writes);
  return refusal ? { ...found, problem: { kind: 'refused', refusal } } : found;
}
