// This folder says whether a workload is failing, and does no I/O. `pod.ts` reads the evidence in a pod's status, and
// `workload.ts` that in the status of a Deployment, StatefulSet, DaemonSet or Argo Rollout.
import { dig, type Json, type JsonObject, listAt, numberAt, stringAt } from '../../common/json.js';
import { createdAtOf, isTerminating, labelOf, objectKey, refOf, uidOf } from '../../common/object.js';
import { ROLLOUTS_HASH } from '../controller-settings.js';
import { conditionOf, type Failure, isWorkload, timeAt, type WorkloadStatus } from './workload.js';

/** The kubelet alternates between the first two pairs while it retries. */
const CANNOT_START = [
  ...['CrashLoopBackOff', 'RunContainerError', 'ImagePullBackOff', 'ErrImagePull'],
  ...['CreateContainerConfigError', 'CreateContainerError', 'InvalidImageName', 'ErrImageNeverPull'],
];
/** The kubelet begins to back off at the second restart. */
const CRASHES = 2;
const RECENT_OOM_MS = 15 * 60_000;
/** What a running pod is given beyond twice the time of its probes, and what a pod is given to pull its images. */
const UNREADY_MS = { running: 60_000, starting: 240_000 } as const;

/** What the heal of a workload needs to know of one of its pods. */
export interface PodHealth {
  readonly name: string;
  readonly uid: string | undefined;
  /** The `objectKey` of its workload. */
  readonly workload: string;
  /** The hash of the template that it was made from. */
  readonly template: string;
  /** For a DaemonSet's pod, the generation of that template. */
  readonly templateGeneration?: string;
  readonly createdAt: number;
  readonly ready: boolean;
  /** When a ready pod became so. */
  readonly readySince?: number;
  readonly failure?: Failure;
}

/**
 * Returns the health of a workload's pod, which `workload` names if the pod has no owner. It returns undefined for any
 * other pod, and for one that is ending.
 */
export function healthOf(pod: JsonObject, workload: string | undefined = workloadOf(pod)): PodHealth | undefined {
  if (!workload || isTerminating(pod) || /^(Succeeded|Failed)$/.test(stringAt(pod, 'status', 'phase') ?? ''))
    return undefined;
  return {
    name: refOf(pod).name,
    uid: uidOf(pod),
    workload,
    template: templateHashOf(pod),
    templateGeneration: labelOf(pod, 'pod-template-generation'),
    createdAt: createdAtOf(pod),
    ready: isReady(pod),
    readySince: isReady(pod) ? timeAt(conditionOf(pod, 'Ready'), 'lastTransitionTime') : undefined,
    failure: failureOf(pod),
  };
}

/** Returns the hash of the template that a pod, or a ReplicaSet, was made from. */
export function templateHashOf(pod: JsonObject): string {
  const labels = ['pod-template-hash', ROLLOUTS_HASH, 'controller-revision-hash'];
  return labels.map((label) => labelOf(pod, label)).find(Boolean) ?? '';
}

/** Checks whether a pod was made from the template in its workload's status. A Deployment's status names none. */
export function isUpToDate({ template, templateGeneration = template }: PodHealth, status: WorkloadStatus): boolean {
  return templateGeneration === status.template;
}

/** Returns the `objectKey` of a pod's workload. Its metadata is enough, since a ReplicaSet is named after its parent. */
export function workloadOf(pod: JsonObject): string | undefined {
  const parent = listAt(pod, 'metadata', 'ownerReferences').find((one) => dig(one, 'controller') === true);
  const [apiVersion = '', kind = '', name = ''] = ['apiVersion', 'kind', 'name'].map((key) => stringAt(parent, key));
  const ref = { apiVersion, kind, name, namespace: refOf(pod).namespace };
  if (kind !== 'ReplicaSet') return isWorkload(ref) ? objectKey(ref) : undefined;
  const suffix = `-${templateHashOf(pod)}`;
  if (!name.endsWith(suffix)) return undefined;
  const type = labelOf(pod, 'pod-template-hash')
    ? { kind: 'Deployment' }
    : { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' };
  return objectKey({ ...ref, ...type, name: name.slice(0, -suffix.length) });
}

function isReady(pod: JsonObject): boolean {
  return stringAt(conditionOf(pod, 'Ready'), 'status') === 'True';
}

/** Returns the evidence that a pod is failing, or will be if it stays as it is. A pod without a status gives none. */
function failureOf(pod: JsonObject): Failure | undefined {
  const subject = `the pod ${refOf(pod).name}`;
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (stringAt(scheduled, 'reason') === 'Unschedulable' && stringAt(scheduled, 'status') === 'False') {
    const since = timeAt(scheduled, 'lastTransitionTime') ?? createdAtOf(pod);
    return { reason: `${subject} is Unschedulable`, since, mayPass: true };
  }
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) => listAt(pod, 'status', list));
  const unreadyAt = isReady(pod) ? undefined : timeAt(conditionOf(pod, 'Ready'), 'lastTransitionTime');
  for (const container of containers) {
    const state = brokenStateOf(container);
    if (state === undefined) continue;
    const since = unreadyAt ?? timeAt(lastExitOf(container), 'finishedAt') ?? createdAtOf(pod);
    return { reason: `the container ${stringAt(container, 'name')} of ${subject} ${state}`, since };
  }
  for (const container of containers) {
    const exit = lastExitOf(container);
    const killedAt = stringAt(exit, 'reason') === 'OOMKilled' ? timeAt(exit, 'finishedAt') : undefined;
    // A pod that has become unready long after the kill fails for that reason instead.
    if (killedAt === undefined || (unreadyAt ?? 0) > killedAt + RECENT_OOM_MS) continue;
    const reason = `the container ${stringAt(container, 'name')} of ${subject} was OOMKilled`;
    const until = unreadyAt === undefined ? killedAt + RECENT_OOM_MS : undefined;
    return { reason, since: Math.min(killedAt, unreadyAt ?? killedAt), until };
  }
  if (unreadyAt === undefined || containers.length === 0) return undefined;
  const isRunning = stringAt(pod, 'status', 'phase') === 'Running';
  const from = unreadyAt + 2 * probeTimeOf(pod) + UNREADY_MS[isRunning ? 'running' : 'starting'];
  return { reason: `${subject} stays unready well past its probes`, since: unreadyAt, from };
}

function lastExitOf(container: Json): Json | undefined {
  return dig(container, 'state', 'terminated') ?? dig(container, 'lastState', 'terminated');
}

/** Describes a container that cannot start, or keeps crashing. The kubelet's message is left out, as it can quote values. */
function brokenStateOf(container: Json): string | undefined {
  const waiting = stringAt(container, 'state', 'waiting', 'reason') ?? '';
  const exit = lastExitOf(container);
  const killed = stringAt(exit, 'reason') === 'OOMKilled' ? ', and was OOMKilled' : '';
  if (CANNOT_START.includes(waiting)) return `is in ${waiting}${killed}`;
  // Between two back-offs, a crashing container shows as terminated.
  const hasCrashed = (numberAt(container, 'state', 'terminated', 'exitCode') ?? 0) !== 0;
  return hasCrashed && (numberAt(container, 'restartCount') ?? 0) >= CRASHES
    ? `is in CrashLoopBackOff${killed}`
    : undefined;
}

/** Returns the longest time that the probes of one container allow for it to become ready. */
function probeTimeOf(pod: JsonObject): number {
  const secondsOf = (probe: Json | undefined): number =>
    (numberAt(probe, 'initialDelaySeconds') ?? 0) +
    (numberAt(probe, 'periodSeconds') ?? 10) * (numberAt(probe, 'failureThreshold') ?? 3);
  const times = listAt(pod, 'spec', 'containers').map((container) => {
    const startup = dig(container, 'startupProbe');
    // A liveness probe with a long delay is the older way to allow for a slow start.
    const later = Math.max(secondsOf(dig(container, 'readinessProbe')), secondsOf(dig(container, 'livenessProbe')));
    return (startup ? secondsOf(startup) : 0) + later;
  });
  return 1000 * Math.max(0, ...times);
}
