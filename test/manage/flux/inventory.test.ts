import { expect, it } from 'vitest';
import { statusOf } from '../../../src/manage/flux/status.js';
import type { StatusUpdate } from '../../../src/manage/lifecycle/status.js';

const BEFORE = { entries: [{ id: 'ns_old__Service', v: 'v1' }] };
const after = (update: Partial<StatusUpdate>) =>
  statusOf({ status: { inventory: BEFORE } }, { phase: { kind: 'ready' }, warnings: [], ...update }, 0).inventory;

it.each([
  ['v1', 'Service', 'ns', 'a', 'ns_a__Service', 'v1'],
  ['autoscaling/v2', 'HorizontalPodAutoscaler', 'ns', 'a', 'ns_a_autoscaling_HorizontalPodAutoscaler', 'v2'],
  [
    'rbac.authorization.k8s.io/v1',
    'ClusterRole',
    undefined,
    'a:b',
    '_a__b_rbac.authorization.k8s.io_ClusterRole',
    'v1',
  ],
])('lists a %s %s as Flux does', (apiVersion, kind, namespace, name, id, v) => {
  expect(after({ inventory: [{ apiVersion, kind, namespace, name }] })).toEqual({ entries: [{ id, v }] });
});

it.each<[string, Partial<StatusUpdate>, unknown]>([
  ['stays when the release was not looked at', {}, BEFORE],
  ['is empty for a chart without objects', { inventory: [] }, { entries: [] }],
  ['goes with the release', { head: null }, undefined],
  ['outlasts a remediation', { head: null, progress: { installFailures: 1, upgradeFailures: 0 } }, BEFORE],
])('the inventory %s', (_name, update, expected) => {
  expect(after(update)).toEqual(expected);
});
