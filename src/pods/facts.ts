// Reduces pods and ReplicaSets to the few facts that are kept of each. Metadata is enough to tell which may have been changed.

import { dig, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { digestOf } from '../common/json-text.js';
import { generationOf, labelOf, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { optOutMarks } from '../drift/bookkeeping.js';
import { ROLLOUTS_HASH } from '../drift/controller-settings.js';
import { healthOf, type PodHealth, templateHashOf, workloadOf } from '../drift/health/pod.js';
import { timeAt } from '../drift/health/workload.js';

export const DEBUG_SUBRESOURCE = 'ephemeralcontainers';
/** A ReplicaSet's name ends in the hash of its template, which Kubernetes spells with these characters only. */
const REPLICA_SET_PREFIX = /^(.+)-[4-9bcdf]{6,10}-$/;

/** What is kept of one pod of a workload. */
export interface PodFacts extends PodHealth {
  /** When each container read its configuration. Metadata does not show that. */
  readonly starts?: Readonly<Record<string, number>>;
  /** Present if anyone but its controller has changed the pod. */
  readonly marks?: PodMarks;
}

interface PodMarks {
  /** The clients that have written to its spec or its labels since it was made. */
  readonly editors: readonly string[];
  readonly mayBeDebugged: boolean;
  /** True if it has lost its owner reference. */
  readonly isOrphan: boolean;
  /** Changes whenever the pod has to be read again, and not with the rest of its status. */
  readonly digest: string;
}

/** A ReplicaSet whose template anyone but its controller has written to. */
export interface EditedReplicaSet {
  readonly name: string;
  /** The `objectKey` of its workload. */
  readonly workload: string;
  readonly template: string;
  readonly editors: readonly string[];
  readonly generation: number | undefined;
}

/** Returns the facts of a pod or of its metadata. It returns undefined for a pod that is ending, or is no workload's. */
export function factsOf(pod: JsonObject): PodFacts | undefined {
  const formerOwner = formerWorkloadOf(pod);
  const health = healthOf(pod, formerOwner);
  if (!health) return undefined;
  return {
    ...health,
    starts: pod.status === undefined ? undefined : startsOf(pod),
    marks: marksOf(pod, formerOwner !== undefined),
  };
}

/** Checks whether a workload makes its pods through ReplicaSets. */
export function hasReplicaSets({ ref }: { readonly ref: ObjectRef }): boolean {
  return ref.kind === 'Deployment' || ref.kind === 'Rollout';
}

/** Returns what is kept of a ReplicaSet, or undefined if only its controller has written its template. */
export function editedReplicaSetOf(replicaSet: JsonObject): EditedReplicaSet | undefined {
  const editors = managedFieldsOf(replicaSet)
    .filter((entry) => owns(entry, 'f:spec', 'f:template') && !owns(entry, 'f:metadata', 'f:ownerReferences'))
    .map(managerOf);
  const workload = editors.length > 0 ? workloadOf(replicaSet) : undefined;
  if (!workload) return undefined;
  const { name } = refOf(replicaSet);
  return { name, workload, template: templateHashOf(replicaSet), editors, generation: generationOf(replicaSet) };
}

/** Returns the ephemeral containers of a pod that have not ended. They stay in its spec for good. */
export function debugContainersOf(pod: JsonObject): Json[] {
  const ended = listAt(pod, 'status', 'ephemeralContainerStatuses')
    .filter((status) => dig(status, 'state', 'terminated') !== undefined)
    .map((status) => stringAt(status, 'name'));
  return listAt(pod, 'spec', 'ephemeralContainers').filter((one) => !ended.includes(stringAt(one, 'name')));
}

function marksOf(pod: JsonObject, isOrphan: boolean): PodMarks | undefined {
  const entries = managedFieldsOf(pod);
  const editors = entries.filter(isEdit).map(managerOf);
  const debuggers = debugContainersOf(pod);
  const mayBeDebugged =
    pod.spec === undefined
      ? entries.some((entry) => stringAt(entry, 'subresource') === DEBUG_SUBRESOURCE)
      : debuggers.length > 0;
  if (editors.length === 0 && !mayBeDebugged && !isOrphan) return undefined;
  const labels = objectAt(pod, 'metadata', 'labels');
  const digest = digestOf([labels, optOutMarks(pod), objectAt(pod, 'spec'), debuggers, editors, isOrphan]);
  return { editors, mayBeDebugged, isOrphan, digest };
}

function isEdit(entry: Json): boolean {
  const isOfPod = ['', 'resize'].includes(stringAt(entry, 'subresource') ?? '');
  return isOfPod && !isCreation(entry) && (owns(entry, 'f:spec') || owns(entry, 'f:metadata', 'f:labels'));
}

function isCreation(entry: Json): boolean {
  return owns(entry, 'f:metadata', 'f:generateName');
}

/** A controller lets go of a pod whose labels no longer match. The prefix of its name still says who made it. */
function formerWorkloadOf(pod: JsonObject): string | undefined {
  if (listAt(pod, 'metadata', 'ownerReferences').length > 0) return undefined;
  const maker = managedFieldsOf(pod).find(isCreation);
  if (!maker || !['kube-controller-manager', 'k3s'].includes(managerOf(maker))) return undefined;
  const prefix = stringAt(pod, 'metadata', 'generateName') ?? '';
  const keyOf = (kind: string, name: string | undefined, apiVersion = 'apps/v1'): string | undefined =>
    name && objectKey({ apiVersion, kind, name, namespace: refOf(pod).namespace });
  if (labelOf(pod, 'statefulset.kubernetes.io/pod-name')) return keyOf('StatefulSet', prefix.slice(0, -1));
  if (labelOf(pod, 'pod-template-generation')) return keyOf('DaemonSet', prefix.slice(0, -1));
  if (labelOf(pod, 'job-name')) return undefined;
  const parent = REPLICA_SET_PREFIX.exec(prefix)?.[1];
  return labelOf(pod, ROLLOUTS_HASH) ? keyOf('Rollout', parent, 'argoproj.io/v1alpha1') : keyOf('Deployment', parent);
}

function startsOf(pod: JsonObject): Record<string, number> {
  const starts = (list: string, ...states: string[]): [string, number][] =>
    listAt(pod, 'status', list).flatMap((status) => {
      const at = states.map((state) => timeAt(dig(status, 'state', state), 'startedAt')).find(Boolean);
      return at ? [[stringAt(status, 'name') ?? '', at]] : [];
    });
  // What an init container has made of the configuration outlasts it.
  return Object.fromEntries([
    ...starts('initContainerStatuses', 'running', 'terminated'),
    ...starts('containerStatuses', 'running'),
  ]);
}

// These read `managedFields` as it comes, since parsing the field sets of every pod would take too long.

function managedFieldsOf(object: JsonObject): Json[] {
  return listAt(object, 'metadata', 'managedFields');
}

function managerOf(entry: Json): string {
  return stringAt(entry, 'manager') ?? '';
}

function owns(entry: Json, ...keys: string[]): boolean {
  return dig(entry, 'fieldsV1', ...keys) !== undefined;
}
