import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { objectKey } from '../../../src/common/object.js';
import { formatTime } from '../../../src/common/units.js';
import { healthOf } from '../../../src/drift/health/pod.js';
import { countsAt, nextSeen, precedes, statusOf } from '../../../src/drift/health/workload.js';

const START = Date.parse('2026-01-05T10:00:00Z');
const at = (seconds: number) => formatTime(START + seconds * 1000);
const ready = (status: string) => ({ type: 'Ready', status, lastTransitionTime: at(0) });

function pod(status: JsonObject, metadata: JsonObject = {}, container: JsonObject = {}): JsonObject {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web-abc', controller: true }];
  const labels = { 'pod-template-hash': 'abc' };
  return {
    metadata: { name: 'web-abc-1', namespace: 'shop', creationTimestamp: at(0), labels, ownerReferences, ...metadata },
    spec: { containers: [{ name: 'web', ...container }] },
    status,
  };
}
const withContainer = (container: JsonObject, isReady = 'False', phase = 'Running') => ({
  phase,
  conditions: [ready(isReady)],
  containerStatuses: [{ name: 'web', ...container }],
});
const waiting = (reason: string) => withContainer({ state: { waiting: { reason, message: 'hunter2' } } });
const exited = (restartCount: number) => withContainer({ restartCount, state: { terminated: { exitCode: 1 } } });
const RUNNING = { state: { running: {} } };
const KILLED = withContainer(
  { ...RUNNING, lastState: { terminated: { reason: 'OOMKilled', finishedAt: at(0) } } },
  'True',
);
const UNSCHEDULABLE = { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] };
const INIT = { conditions: [ready('False')], initContainerStatuses: waiting('CrashLoopBackOff').containerStatuses };

describe('the evidence in a pod', () => {
  it.each<[string, JsonObject, number, RegExp | undefined]>([
    ['no status', pod({}), 9999, undefined],
    ['a ready pod', pod(withContainer(RUNNING, 'True')), 9999, undefined],
    ['a crash loop', pod(waiting('CrashLoopBackOff')), 0, /container web of the pod web-abc-1 is in CrashLoopBackOff$/],
    ['an image that cannot be pulled', pod(waiting('ImagePullBackOff')), 0, /ImagePullBackOff$/],
    ['a missing ConfigMap', pod(waiting('CreateContainerConfigError')), 0, /CreateContainerConfigError$/],
    ['a crashing init container', pod(INIT), 0, /CrashLoopBackOff/],
    ['one crash', pod(exited(0)), 5, undefined],
    ['a crash between two back-offs', pod(exited(2)), 5, /CrashLoopBackOff/],
    ['a recent OOM kill', pod(KILLED), 60, /OOMKilled/],
    ['an old OOM kill', pod(KILLED), 3600, undefined],
    ['no node', pod(UNSCHEDULABLE), 0, /Unschedulable/],
    ['a pod that is starting', pod(withContainer(RUNNING)), 100, undefined],
    ['a pod that stays unready', pod(withContainer(RUNNING)), 130, /stays unready/],
    ['a slow pull', pod({ ...waiting('ContainerCreating'), phase: 'Pending' }), 200, undefined],
    [
      'a long startup probe',
      pod(withContainer(RUNNING), {}, { startupProbe: { failureThreshold: 30 } }),
      600,
      undefined,
    ],
    ['a pod that is being deleted', pod(waiting('CrashLoopBackOff'), { deletionTimestamp: at(1) }), 5, undefined],
    ['an evicted pod', pod({ ...exited(5), phase: 'Failed' }), 5, undefined],
  ])('%s', (_, given, seconds, reason) => {
    const failure = healthOf(given)?.failure;
    const counted = failure && countsAt(failure, START + seconds * 1000) ? failure.reason : undefined;
    expect(counted).toEqual(reason && expect.stringMatching(reason));
  });

  it.each([
    ['ReplicaSet', 'web-abc', { 'pod-template-hash': 'abc' }, 'apps/v1 Deployment'],
    ['ReplicaSet', 'web-abc', { 'rollouts-pod-template-hash': 'abc' }, 'argoproj.io/v1alpha1 Rollout'],
    ['StatefulSet', 'web', { 'controller-revision-hash': 'web-abc' }, 'apps/v1 StatefulSet'],
    ['DaemonSet', 'web', { 'controller-revision-hash': 'abc' }, 'apps/v1 DaemonSet'],
    ['ReplicaSet', 'web', {}, undefined],
    ['Job', 'web', {}, undefined],
  ])('a pod of the %s %s with %j is of %s', (kind, name, labels, type) => {
    const ownerReferences = [{ apiVersion: 'apps/v1', kind, name, controller: true }];
    const [apiVersion = '', wanted = ''] = type?.split(' ') ?? [];
    expect(healthOf(pod({}, { labels, ownerReferences }))?.workload).toBe(
      type && objectKey({ apiVersion, kind: wanted, namespace: 'shop', name: 'web' }),
    );
  });
});

const workload = (
  kind: string,
  status: JsonObject,
  spec: JsonObject = {},
  version = 1,
  generation = 2,
): JsonObject => ({
  kind,
  metadata: { name: 'web', generation, resourceVersion: `${version}` },
  spec: { replicas: 2, ...spec },
  status: { observedGeneration: 2, ...status },
});
const DONE = { replicas: 2, readyReplicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const LATE = { conditions: [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded', lastTransitionTime: at(0) }] };
const PARTITION = { updateStrategy: { rollingUpdate: { partition: 1 } } };

describe('the status of a workload', () => {
  it.each<[string, JsonObject, boolean, boolean]>([
    ['a finished Deployment', workload('Deployment', DONE), true, false],
    ['one that still has an old pod', workload('Deployment', { ...DONE, replicas: 3 }), false, false],
    ['one whose controller is behind', workload('Deployment', { ...DONE, observedGeneration: 1 }), false, false],
    ['one past its deadline', workload('Deployment', LATE), false, true],
    [
      'a StatefulSet up to its partition',
      workload('StatefulSet', { ...DONE, updatedReplicas: 1 }, PARTITION),
      true,
      false,
    ],
    ['a DaemonSet under way', workload('DaemonSet', { desiredNumberScheduled: 2, numberAvailable: 2 }), false, false],
    ['a healthy Rollout', workload('Rollout', { observedGeneration: '2', phase: 'Healthy' }), true, false],
    ['a degraded Rollout', workload('Rollout', { observedGeneration: '2', phase: 'Degraded' }), false, true],
  ])('%s', (_, given, complete, fails) => {
    const status = statusOf(given);
    expect([status.complete, status.failure !== undefined]).toEqual([complete, fails]);
  });

  it('keeps what it showed before an edit, and ignores an outdated object', () => {
    const failing = nextSeen(undefined, workload('Deployment', { ...LATE, replicas: 2 }), START);
    const fixed = nextSeen(failing, workload('Deployment', { ...DONE, observedGeneration: 3 }, {}, 5, 3), START + 9000);
    expect(fixed).toMatchObject({ earlier: { unready: 2 }, status: { unready: 0 }, failure: { until: START + 9000 } });
    expect(nextSeen(fixed, workload('Deployment', LATE, {}, 4), START + 9500)).toBe(fixed);
  });
});

it.each([
  ['a second before it', { since: 9000 }, true],
  ['in its second, so perhaps because of it', { since: 10_000 }, false],
  ['that the edit has ended', { since: 0, until: 10_600 }, true],
  ['that was over before it', { since: 0, until: 8900 }, false],
  ['that was not yet evidence', { since: 0, from: 20_000 }, false],
])('a failure %s precedes an edit: %j %s', (_, times, expected) => {
  expect(precedes({ reason: '', ...times }, 10_500)).toBe(expected);
});
