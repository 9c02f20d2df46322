// Finds what a reviewer must not miss in an upgrade that succeeds: lost data, a fall in replicas, and weaker security.

import { describePath, pointerOf } from '../common/field-path.js';
import { dig, type JsonObject, listAt, stringAt } from '../common/json.js';
import { groupKind, type ObjectRef, objectKey } from '../common/object.js';
import { risksBetween } from '../drift/risk/transition.js';
import type { Redactor } from '../report/masking/redactor.js';
import type { Danger } from './upgrade-plan.js';

/** These have one replica where the field is left out. */
const WORKLOAD = /^((Deployment|StatefulSet|ReplicaSet)\.apps|ReplicationController)$/;
const ORDER: readonly Danger['type'][] = ['data-loss', 'scale-down', 'risk'];

/** One object before and after the upgrade. Without `after`, it is deleted. */
export interface Transition {
  readonly ref: ObjectRef;
  readonly before?: JsonObject;
  readonly after?: JsonObject;
}

/** Says what goes with a Namespace or a CRD, or returns undefined if it has no objects. */
export type ContentsOf = (holder: JsonObject) => Promise<string | undefined>;

/** Returns the dangers, the worst first. */
export async function dangersOf(
  transitions: readonly Transition[],
  contentsOf: ContentsOf,
  redactor: Redactor,
): Promise<Danger[]> {
  const found = transitions.map(async (one): Promise<Danger[]> => {
    const { ref: object, before, after } = one;
    const [loss, fall] = [await lossIn(one, contentsOf), fallIn(one)];
    const risks = risksBetween(before, after).map(({ risk, at }): Danger => {
      const place = { path: pointerOf(at?.path ?? []), field: describePath(at?.path ?? []) };
      const shown = redactor.change(object, { ...place, type: 'changed', risk }, at?.path ?? []);
      return { type: 'risk', object, reason: shown.risk?.reason ?? '' };
    });
    return [
      ...(loss ? [{ type: 'data-loss', object, reason: loss } as const] : []),
      ...(fall ? [{ type: 'scale-down', object, reason: fall } as const] : []),
      ...risks,
    ];
  });
  // An object that becomes a hook is lost both ways.
  const distinct = new Map(
    (await Promise.all(found)).flat().map((one) => [`${objectKey(one.object)} ${one.reason}`, one]),
  );
  return [...distinct.values()].sort((a, b) => ORDER.indexOf(a.type) - ORDER.indexOf(b.type));
}

async function lossIn(transition: Transition, contentsOf: ContentsOf): Promise<string | undefined> {
  const { ref, before, after } = transition;
  const kind = groupKind(ref);
  if (kind === 'StatefulSet.apps' && before && listAt(before, 'spec', 'volumeClaimTemplates').length > 0) {
    const [from = 0, to = 0] = replicasIn(transition);
    const policy = stringAt(
      after ?? before,
      'spec',
      'persistentVolumeClaimRetentionPolicy',
      after ? 'whenScaled' : 'whenDeleted',
    );
    const isLost = policy === 'Delete' && (!after || to < from);
    return isLost ? 'its retention policy deletes the claims of the pods that go' : undefined;
  }
  if (!before || after) return undefined;
  if (kind === 'PersistentVolumeClaim')
    return "the claim is deleted, and with it the data, unless its volume's reclaim policy is Retain";
  if (kind === 'PersistentVolume')
    return stringAt(before, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete'
      ? 'the volume is deleted with its data'
      : undefined;
  const isHolder = kind === 'Namespace' || kind === 'CustomResourceDefinition.apiextensions.k8s.io';
  const contents = isHolder ? await contentsOf(before) : undefined;
  return contents && `it is deleted with ${contents}`;
}

function fallIn(transition: Transition): string | undefined {
  const [from, to] = replicasIn(transition);
  const falls = from !== undefined && to !== undefined && to < from / 2;
  return falls ? `its replicas fall from ${from} to ${to}` : undefined;
}

function replicasIn({ ref, before, after }: Transition): (number | undefined)[] {
  return [before, after].map((object) => {
    const replicas = object && (dig(object, 'spec', 'replicas') ?? (WORKLOAD.test(groupKind(ref)) ? 1 : undefined));
    return typeof replicas === 'number' ? replicas : undefined;
  });
}
