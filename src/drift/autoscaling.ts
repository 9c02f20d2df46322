import { startsWith } from '../common/field-path.js';
import { type JsonObject, listAt, numberAt, stringAt } from '../common/json.js';
import { annotationOf, labelOf, type ObjectRef, refOf } from '../common/object.js';
import type { Difference } from './compare.js';
import { exempt, type Verdict } from './finding.js';

/** The settings of a HorizontalPodAutoscaler, or of KEDA's ScaledObject, that affect the workload that it scales. */
export interface Autoscaler {
  readonly kind: 'HorizontalPodAutoscaler' | 'ScaledObject';
  readonly name: string;
  /** The `scaleKey` of its target. */
  readonly target: string;
  readonly minReplicas: number;
  readonly allowsZero: boolean;
  /** Set while it is paused, with the count that it holds the workload at, if any. */
  readonly paused?: { readonly at?: number };
}

/** Returns the key of a scaled workload. It has no API group, since old autoscalers name none, or `extensions`. */
export function scaleKey({ kind, namespace, name }: Omit<ObjectRef, 'apiVersion'>): string {
  return `${kind}/${namespace}/${name}`;
}

/** Reads a HorizontalPodAutoscaler. */
export function autoscalerOf(hpa: JsonObject): Autoscaler {
  const { name, namespace } = refOf(hpa);
  const target = (key: string): string => stringAt(hpa, 'spec', 'scaleTargetRef', key) ?? '';
  const minReplicas = numberAt(hpa, 'spec', 'minReplicas') ?? 1;
  const byKeda =
    labelOf(hpa, 'scaledobject.keda.sh/name') !== undefined ||
    listAt(hpa, 'metadata', 'ownerReferences').some((reference) => stringAt(reference, 'kind') === 'ScaledObject');
  return {
    kind: 'HorizontalPodAutoscaler',
    name,
    target: scaleKey({ kind: target('kind'), namespace, name: target('name') }),
    minReplicas,
    allowsZero: byKeda || minReplicas === 0,
  };
}

/** Reads a ScaledObject. Its HorizontalPodAutoscaler is not enough, since KEDA deletes that during a pause. */
export function scaledObjectOf(object: JsonObject): Autoscaler {
  const { name, namespace } = refOf(object);
  const target = (key: string): string | undefined => stringAt(object, 'spec', 'scaleTargetRef', key);
  const minReplicas = numberAt(object, 'spec', 'minReplicaCount') ?? 0;
  const count = annotationOf(object, 'autoscaling.keda.sh/paused-replicas');
  const at = count === undefined ? undefined : Number(count);
  const isPaused =
    at !== undefined || !/^(0|f|false)$/i.test(annotationOf(object, 'autoscaling.keda.sh/paused') ?? 'false');
  const idlesAtZero = minReplicas === 0 || numberAt(object, 'spec', 'idleReplicaCount') === 0;
  return {
    kind: 'ScaledObject',
    name,
    target: scaleKey({ kind: target('kind') || 'Deployment', namespace, name: target('name') ?? '' }),
    minReplicas: at ?? minReplicas,
    allowsZero: at === undefined ? idlesAtZero || isPaused : at === 0,
    paused: isPaused ? { at } : undefined,
  };
}

/** Checks whether a difference is in the field that the scale subresource sets. */
export function isReplicaCount({ at }: Pick<Difference, 'at'>): boolean {
  const { replicasPath } = (at.ancestors.at(-1) ?? at).schema;
  return at.path.length === replicasPath.length && startsWith(at.path, replicasPath);
}

/** Returns the field that a CRD's scale subresource sets, such as `spec.instances`. */
export function replicasPathIn(crd: JsonObject | undefined, version: string): string[] | undefined {
  const served = listAt(crd, 'spec', 'versions').find((one) => stringAt(one, 'name') === version);
  return stringAt(served, 'subresources', 'scale', 'specReplicasPath')?.split('.').slice(1);
}

/** Returns the verdict on a replica count, or undefined if the count is judged like any other field. */
export function judgeReplicas(
  { type, actual }: Difference,
  autoscaler: Autoscaler | undefined,
  byHand = false,
): Verdict | undefined {
  if (!autoscaler || (byHand && autoscaler.paused && autoscaler.paused.at !== actual)) {
    return type === 'added' ? exempt('autoscaler', 'the chart does not set replicas') : undefined;
  }
  // An autoscaler stops acting on a workload at zero.
  if (actual === 0 && !autoscaler.allowsZero) return { kind: 'drift' };
  return exempt('autoscaler', `scaled by ${autoscaler.kind} ${autoscaler.name}`);
}
