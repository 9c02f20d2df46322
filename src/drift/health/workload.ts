import { dig, type Json, type JsonObject, listAt, numberAt, stringAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import {
  annotationOf,
  describeRef,
  generationOf,
  groupKind,
  type ObjectRef,
  refOf,
  resourceVersionOf,
} from '../../common/object.js';
import { optOutMarks, PAUSE_KEYS } from '../bookkeeping.js';

const WORKLOADS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Rollout.argoproj.io'];
/** The end of a failure can be seen before the edit that caused it, since two watches and two clocks are involved. */
const SKEW_MS = 1000;

/** Evidence that a workload is failing. Its times are the cluster's, in milliseconds. */
export interface Failure {
  /** It names objects and states, and quotes no value. */
  readonly reason: string;
  /** When the trouble began. */
  readonly since: number;
  /** When it begins to count and when it stops, where time alone decides that. */
  readonly from?: number;
  readonly until?: number;
  /** True if it often ends within seconds, as while a volume is being bound. */
  readonly mayPass?: boolean;
}

/** What a workload's own status says of its rollout. */
export interface WorkloadStatus {
  readonly generation: number;
  /** False while the status is still about an earlier spec. */
  readonly observed: boolean;
  /** True if every pod runs the present template and is available. */
  readonly complete: boolean;
  readonly wanted: number;
  readonly updated: number;
  readonly available: number;
  /** How many of the pods that exist are not ready. */
  readonly unready: number;
  /** The hash of the present template, or for a DaemonSet its generation. A Deployment's status has neither. */
  readonly template?: string;
  /** A Deployment's revision, which its present ReplicaSet has too. */
  readonly revision?: string;
  readonly failure?: Failure;
}

/** What `watch` keeps of a workload. An edit is judged by the status before it, which the next event may replace. */
export interface SeenWorkload {
  readonly version: number;
  /** True if it has an opt-out. That, and a pause by annotation, may raise no generation. */
  readonly hasOptOut: boolean;
  readonly pausedUntil?: string;
  readonly status: WorkloadStatus;
  /** The last status that was about an earlier spec. */
  readonly earlier?: WorkloadStatus;
  /** The failure in its status, or else the last one that has ended. */
  readonly failure?: Failure;
}

/** Checks whether a kind is one whose pods and rollouts Keelson follows. */
export function isWorkload(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return WORKLOADS.includes(groupKind(ref));
}

/** Checks whether a failure counts as evidence at this time. */
export function countsAt({ from = 0, until = Number.POSITIVE_INFINITY }: Failure, now: number): boolean {
  return from <= now && now < until;
}

/** Checks whether a failure had begun before the second of an edit, and still counted then. Edits are timed in seconds. */
export function precedes(failure: Failure, editedAt: number): boolean {
  const second = Math.floor(editedAt / 1000) * 1000;
  const { since, from = 0, until = Number.POSITIVE_INFINITY } = failure;
  return since < second && from <= second && until > second - SKEW_MS;
}

/** Returns the condition of this type in an object's status. */
export function conditionOf(object: JsonObject, type: string): Json | undefined {
  return listAt(object, 'status', 'conditions').find((one) => stringAt(one, 'type') === type);
}

/** Returns the time under a key in milliseconds, if there is one. */
export function timeAt(value: Json | undefined, key: string): number | undefined {
  return Date.parse(stringAt(value, key) ?? '') || undefined;
}

/** Returns the revision that the controller of Deployments has given a Deployment or a ReplicaSet. */
export function rolloutRevisionOf(object: JsonObject | undefined): string | undefined {
  return annotationOf(object, 'deployment.kubernetes.io/revision');
}

/** Returns a digest of a workload's pod template. */
export function templateDigestOf(workload: JsonObject): string {
  return digestOf(dig(workload, 'spec', 'template')).slice(0, 16);
}

/** Reads the status of a workload. */
export function statusOf(workload: JsonObject): WorkloadStatus {
  const generation = generationOf(workload) ?? 0;
  // A Rollout has it as a string.
  const observed = Number(dig(workload, 'status', 'observedGeneration')) >= generation;
  const { complete, ...counts } = progressOf(workload);
  return { generation, observed, complete: observed && complete, ...counts, failure: failureOf(workload) };
}

/** Takes a workload's status into what is kept of it. An outdated object changes nothing. */
export function nextSeen(before: SeenWorkload | undefined, workload: JsonObject, now: number): SeenWorkload {
  const version = Number(resourceVersionOf(workload));
  if (before && version <= before.version) return before;
  const status = statusOf(workload);
  let earlier = before?.status.generation === status.generation ? before.earlier : before?.status;
  if (!status.observed) earlier = status;
  const failure = status.failure ?? (before?.failure && endedAt(before.failure, now));
  const pausedUntil = annotationOf(workload, PAUSE_KEYS.until);
  return { version, hasOptOut: optOutMarks(workload).length > 0, pausedUntil, status, earlier, failure };
}

/** Marks a failure as over. It still counts as evidence for the time before. */
export function endedAt(failure: Failure, now: number): Failure {
  return { ...failure, until: Math.min(now, failure.until ?? now) };
}

function progressOf(workload: JsonObject): Omit<WorkloadStatus, 'generation' | 'observed'> {
  const count = (key: string): number => numberAt(workload, 'status', key) ?? 0;
  const text = (key: string): string | undefined => stringAt(workload, 'status', key);
  if (workload.kind === 'DaemonSet') {
    const [wanted, updated] = [count('desiredNumberScheduled'), count('updatedNumberScheduled')];
    const [available, unready] = [count('numberAvailable'), count('currentNumberScheduled') - count('numberReady')];
    const template = annotationOf(workload, 'deprecated.daemonset.template.generation');
    return { wanted, updated, available, unready, template, complete: Math.min(updated, available) >= wanted };
  }
  const wanted = numberAt(workload, 'spec', 'replicas') ?? 1;
  const [updated, available] = [count('updatedReplicas'), count('availableReplicas')];
  const counts = { wanted, updated, available, unready: count('replicas') - count('readyReplicas') };
  if (workload.kind === 'Rollout')
    return { ...counts, template: text('currentPodHash'), complete: text('phase') === 'Healthy' };
  if (workload.kind === 'StatefulSet') {
    const partition = numberAt(workload, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
    const complete = updated >= wanted - partition && available >= wanted;
    return { ...counts, template: text('updateRevision'), complete };
  }
  const complete = Math.min(updated, available) >= wanted && count('replicas') === updated;
  return { ...counts, revision: rolloutRevisionOf(workload), complete };
}

function failureOf(workload: JsonObject): Failure | undefined {
  const subject = `the ${describeRef({ ...refOf(workload), namespace: undefined })}`;
  const progressing = conditionOf(workload, 'Progressing');
  const since = timeAt(workload.status, 'abortedAt') ?? timeAt(progressing, 'lastTransitionTime') ?? 0;
  if (stringAt(progressing, 'reason') === 'ProgressDeadlineExceeded')
    return { reason: `${subject} has missed its progress deadline (ProgressDeadlineExceeded)`, since };
  const isDegraded = workload.kind === 'Rollout' && stringAt(workload, 'status', 'phase') === 'Degraded';
  return isDegraded ? { reason: `${subject} is Degraded`, since } : undefined;
}
