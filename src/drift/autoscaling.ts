import { startsWith } from '../manifest/field-path.js';
import { type JsonObject, listAt, numberAt, stringAt } from '../manifest/json.js';
import { labelOf, type ObjectRef, refOf } from '../manifest/object.js';
import type { Difference } from './compare.js';
import type { Verdict } from './finding.js';

/** What matters of a HorizontalPodAutoscaler to the workload that it scales. */
export interface Autoscaler {
  readonly name: string;
  /** The `scaleKey` of its target. */
  readonly target: string;
  readonly minReplicas: number;
  readonly allowsZero: boolean;
}

/** Leaves the group out: old autoscalers name none, or `extensions`. */
export function scaleKey({ kind, namespace, name }: Omit<ObjectRef, 'apiVersion'>): string {
  return `${kind}/${namespace}/${name}`;
}

export function autoscalerOf(hpa: JsonObject): Autoscaler {
  const { name, namespace } = refOf(hpa);
  const target = (key: string): string => stringAt(hpa, 'spec', 'scaleTargetRef', key) ?? '';
  const minReplicas = numberAt(hpa, 'spec', 'minReplicas') ?? 1;
  const byKeda =
    labelOf(hpa, 'scaledobject.keda.sh/name') !== undefined ||
    listAt(hpa, 'metadata', 'ownerReferences').some((owner) => stringAt(owner, 'kind') === 'ScaledObject');
  return {
    name,
    target: scaleKey({ kind: target('kind'), namespace, name: target('name') }),
    minReplicas,
    allowsZero: byKeda || minReplicas === 0,
  };
}

export function isReplicaCount({ at }: Pick<Difference, 'at'>): boolean {
  const { replicasPath } = (at.ancestors.at(-1) ?? at).shape;
  return at.path.length === replicasPath.length && startsWith(at.path, replicasPath);
}

/** The field that a CRD's scale subresource sets, such as `spec.instances`. */
export function replicasPathIn(crd: JsonObject | undefined, version: string): string[] | undefined {
  const served = listAt(crd, 'spec', 'versions').find((one) => stringAt(one, 'name') === version);
  return stringAt(served, 'subresources', 'scale', 'specReplicasPath')?.split('.').slice(1);
}

/** The verdict on a replica count, unless it is judged like any other field. */
export function judgeReplicas({ type, actual }: Difference, autoscaler: Autoscaler | undefined): Verdict | undefined {
  if (!autoscaler) {
    return type === 'added'
      ? { kind: 'exempt', cause: 'autoscaler', reason: 'the chart does not set replicas' }
      : undefined;
  }
  // An autoscaler stops acting on a workload at zero.
  if (actual === 0 && !autoscaler.allowsZero) return { kind: 'drift' };
  return { kind: 'exempt', cause: 'autoscaler', reason: `scaled by HorizontalPodAutoscaler ${autoscaler.name}` };
}
