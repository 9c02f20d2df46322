import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { candidateOf, makerOf } from '../../src/strays/candidate.js';
import { Footprint } from '../../src/strays/footprint.js';
import { binding, CLAIM, CREATED, ingress, made, ownedBy, pod, policy, RELEASE, service, workload } from './objects.js';

const APP = { matchLabels: { app: 'app' } };
const ACCOUNT = { kind: 'ServiceAccount', name: 'app' };
const expression = (operator: string, ...values: string[]) => ({
  matchExpressions: [{ key: 'app', operator, values }],
});
const scaler = (name: string) =>
  made('autoscaling/v2', 'HorizontalPodAutoscaler', 'extra', {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name } },
  });
const route = (backend: JsonObject) =>
  made(
    'gateway.networking.k8s.io/v1',
    'HTTPRoute',
    'extra',
    { spec: { rules: [{ backendRefs: [backend] }] } },
    { namespace: 'edge' },
  );

function tieOf(live: JsonObject, declared = RELEASE): string {
  const candidate = candidateOf(live);
  const found = candidate && new Footprint('shop/app', declared).tieOf(candidate);
  return found ? `${found.tie}${found.risk ? ' risky' : ''}` : 'none';
}

it.each<[string, JsonObject, string]>([
  ['a Deployment behind the Service', workload('debug', 'app', { serviceAccountName: 'app' }), 'copy'],
  ['one that breaks the baseline', workload('debug', 'app', { hostPID: true }), 'copy risky'],
  ['one in another namespace', workload('debug', 'app', {}, { namespace: 'other' }), 'none'],
  ['one with other labels', workload('debug', 'other'), 'none'],
  ['one that is being deleted', workload('debug', 'app', {}, { deletionTimestamp: CREATED }), 'none'],
  ["a ConfigMap with the release's annotations", made('v1', 'ConfigMap', 'old', {}, { annotations: CLAIM }), 'copy'],
  ['a bare Pod', pod('debug', 'app'), 'copy'],
  ['a Pod that has ended', pod('debug', 'app', {}, 'Succeeded'), 'none'],
  ['a Pod of a controller', pod('debug', 'app', ownedBy('apps/v1', 'ReplicaSet', 'app-1')), 'none'],
  ["a hook's Pod", pod('debug', 'app', { annotations: { 'helm.sh/hook': 'test' } }), 'none'],
  ['a Service', service('extra', 'app'), 'selects'],
  ['a NodePort', service('extra', 'app', { type: 'NodePort' }), 'selects risky'],
  ['a Service without a selector', service('extra', 'app', { selector: {} }), 'none'],
  ['a policy by label', policy(APP), 'selects'],
  ['a policy by expression', policy(expression('In', 'app', 'db')), 'selects'],
  ['a policy that leaves the pods out', policy({ ...APP, ...expression('NotIn', 'app') }), 'none'],
  ['a policy for all but other pods', policy(expression('NotIn', 'db')), 'none'],
  ['a policy for the namespace', policy({}), 'none'],
  ['a disruption budget', made('policy/v1', 'PodDisruptionBudget', 'extra', { spec: { selector: APP } }), 'selects'],
  ['an autoscaler', scaler('app'), 'selects'],
  ["another workload's autoscaler", scaler('other'), 'none'],
  ['an Ingress', ingress('other', 'app'), 'routes risky'],
  ['an Ingress to another Service', ingress('other'), 'none'],
  ['an HTTPRoute from another namespace', route({ name: 'app', namespace: 'shop' }), 'routes risky'],
  ['an HTTPRoute to a namesake', route({ name: 'app' }), 'none'],
  ['a binding', binding(ACCOUNT), 'grants risky'],
  ['a binding by user name', binding({ kind: 'User', name: 'system:serviceaccount:shop:app' }), 'grants risky'],
  ['a binding for a namesake', binding({ ...ACCOUNT, namespace: 'other' }), 'none'],
  ['a binding for the default account', binding({ ...ACCOUNT, name: 'default' }), 'none'],
  ['a binding for all accounts', binding({ kind: 'Group', name: 'system:serviceaccounts:shop' }), 'none'],
])('ties %s', (_, live, expected) => {
  expect(tieOf(live)).toBe(expected);
});

const budget = (limit: JsonObject) =>
  made('policy/v1', 'PodDisruptionBudget', 'extra', { spec: { selector: APP, ...limit } });

it.each<[JsonObject, string]>([
  [policy(APP, { policyTypes: ['Ingress'] }), ', and denies all ingress that no other policy allows'],
  [policy(APP, { policyTypes: ['Egress'], egress: [{}] }), ', and allows all egress'],
  [policy(APP, { policyTypes: ['Ingress'], ingress: [{ ports: [{ port: 80 }] }] }), ', and allows some ingress'],
  [budget({ maxUnavailable: 0 }), ', and lets none of them be evicted'],
  [budget({ maxUnavailable: 1 }), ''],
])('says what stray %# does to the pods', (live, effect) => {
  const candidate = candidateOf(live);
  const tie = candidate && new Footprint('shop/app', RELEASE).tieOf(candidate);
  expect(tie?.reason).toBe(`it selects the pods of Deployment app${effect}`);
});

it('finds a policy risky only if it opens what the release had closed', () => {
  const open = policy(APP, { ingress: [{}] });
  expect(tieOf(open)).toBe('selects');
  expect(tieOf(open, [...RELEASE, policy({}, {}, 'deny')])).toBe('selects risky');
  expect(tieOf(open, [...RELEASE, policy({}, { ingress: [{}] }, 'allow')])).toBe('selects');
});

const LATER = '2026-01-02T00:00:00Z';

it.each<[string, [manager: string, time: string, fields: number][], string | undefined]>([
  [
    'a program, after an edit',
    [
      ['operator', LATER, 1],
      ['kubectl-edit', CREATED, 9],
    ],
    'operator',
  ],
  [
    'a program, after a larger apply',
    [
      ['operator', CREATED, 1],
      ['kubectl', LATER, 9],
    ],
    'operator',
  ],
  [
    'a program, in doubt',
    [
      ['operator', LATER, 2],
      ['kubectl', LATER, 3],
    ],
    'operator',
  ],
  [
    'Helm, whoever wrote since',
    [
      ['helm', LATER, 1],
      ['kubectl', CREATED, 9],
    ],
    'helm',
  ],
  [
    'a person, after a program patched it',
    [
      ['kubectl', CREATED, 1],
      ['reloader', LATER, 2],
    ],
    'kubectl',
  ],
  [
    'a person, after a program annotated it',
    [
      ['kubectl', LATER, 1],
      ['argocd', LATER, 0],
    ],
    'kubectl',
  ],
  ['nobody, if only an editor is left', [['kubectl-patch', LATER, 1]], undefined],
])('takes the maker to be %s', (_, writers, expected) => {
  const managedFields = writers.map(([manager, time, fields]) => ({
    manager,
    time,
    fieldsV1: Object.fromEntries(Array.from({ length: fields }, (_, i) => [`f:field${i}`, {}])),
  }));
  expect(makerOf(made('v1', 'Service', 'extra', {}, { managedFields }))).toBe(expected);
});
