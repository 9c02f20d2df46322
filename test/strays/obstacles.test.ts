import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { objectKey, refOf } from '../../src/common/object.js';
import { Footprint } from '../../src/strays/footprint.js';
import { assess, declaredNeighbour, neighbourOf } from '../../src/strays/obstacles.js';
import { deletionOrder } from '../../src/strays/prune.js';
import { binding, ingress, made, ownedBy, pod, policy, RELEASE, service, workload } from './objects.js';

const APP = { matchLabels: { app: 'app' } };
const MOUNT = { volumes: [{ secret: { secretName: 'old' } }] };
const SECRET = made('v1', 'Secret', 'old', {});
const WIDGET = made('example.test/v1', 'Widget', 'w', {});
const byWidget = (controller?: boolean) => ownedBy('example.test/v1', 'Widget', 'w', controller);
const keyOf = (object: JsonObject) => objectKey(refOf(object));

function decide(strays: JsonObject[], others: JsonObject[], declared: JsonObject[] = []) {
  const refs = strays.map(refOf);
  const around = [
    ...[...RELEASE, ...strays, ...others].map((one) => neighbourOf(one, refs)),
    ...declared.map((one) => declaredNeighbour(one, refs)),
  ];
  const own = new Footprint('shop/app', RELEASE).keys;
  return deletionOrder(new Map(strays.map((one) => [keyOf(one), assess(one, around, own).obstacles])));
}

/** The ReplicaSet of a Deployment, and its pod if it has one. */
function partsOf(name: string, app: string, replicas: number, spec: JsonObject = {}): JsonObject[] {
  const template = { metadata: { labels: { app } }, spec: { containers: [], ...spec } };
  const set = made(
    'apps/v1',
    'ReplicaSet',
    `${name}-1`,
    { spec: { replicas, template } },
    ownedBy('apps/v1', 'Deployment', name),
  );
  const one = { ...pod(`${name}-1-a`, app, ownedBy('apps/v1', 'ReplicaSet', `${name}-1`)), spec: template.spec };
  return replicas > 0 ? [set, one] : [set];
}

const claim = (metadata: JsonObject) => made('v1', 'PersistentVolumeClaim', 'data', {}, metadata);
const role = (name: string, body: JsonObject, labels = {}) =>
  made('rbac.authorization.k8s.io/v1', 'ClusterRole', name, body, { namespace: undefined, labels });
const finalized = (object: JsonObject) => ({
  ...object,
  metadata: { ...(object.metadata as JsonObject), finalizers: ['example.test/cleanup'] },
});
const deletingClaims = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } };
const inEither = { matchExpressions: [{ key: 'app', operator: 'In', values: ['app', 'db'] }] };
const debug = workload('debug', 'app');

it.each<[string, JsonObject, JsonObject[], string | undefined]>([
  ["the release's own pods", policy(APP), partsOf('app', 'app', 1), undefined],
  ['other pods', policy(inEither), [pod('db', 'db')], 'selects Pod shop/db'],
  ['another subject', binding({ kind: 'ServiceAccount', name: 'app' }, { kind: 'User', name: 'ann' }), [], 'User ann'],
  ['another backend', ingress('app', 'other'), [], 'Service other'],
  ['another Service in front', debug, [service('canary', 'app')], 'Service shop/canary'],
  ['a policy for its pods', debug, [policy(APP)], undefined],
  ['an Ingress in front', service('second', 'app'), [ingress('second')], 'Ingress shop/extra'],
  ['a workload that mounts it', SECRET, [workload('other', 'other', MOUNT)], 'Deployment shop/other refers to it in'],
  ['a pod that has ended', SECRET, [{ ...pod('done', 'x', {}, 'Succeeded'), spec: MOUNT }], undefined],
  ["the release's pods that still mount it", SECRET, partsOf('app', 'app', 1, MOUNT), 'ReplicaSet shop/app-1'],
  ["the release's earlier rollout", SECRET, partsOf('app', 'app', 0, MOUNT), undefined],
  ["another's earlier rollout", SECRET, partsOf('other', 'other', 0, MOUNT), 'ReplicaSet shop/other-1'],
  ['its claim policy', made('apps/v1', 'StatefulSet', 'debug', deletingClaims), [], 'volume claims'],
  ['its own pods', debug, partsOf('debug', 'app', 1), undefined],
  [
    'its endpoints',
    service('s', 'app'),
    [made('discovery.k8s.io/v1', 'EndpointSlice', 's-1', {}, ownedBy('v1', 'Service', 's'))],
    undefined,
  ],
  ['a claim that it owns', WIDGET, [claim(byWidget())], 'owns PersistentVolumeClaim shop/data'],
  ['a claim that it owns without control', WIDGET, [claim(byWidget(false))], 'owns PersistentVolumeClaim'],
  [
    'a claim of its pod',
    debug,
    [...partsOf('debug', 'app', 1), claim(ownedBy('v1', 'Pod', 'debug-1-a'))],
    'owns PersistentVolumeClaim',
  ],
  [
    "a claim of a namesake's",
    WIDGET,
    [claim({ ownerReferences: [{ kind: 'Widget', name: 'w', uid: 'earlier' }] })],
    undefined,
  ],
  ['a Deployment that it owns', WIDGET, [workload('made', 'x', {}, byWidget())], 'owns Deployment'],
  ['a pod that it owns without control', WIDGET, [pod('p', 'x', byWidget(false))], 'owns Pod'],
  ["an operator's finalizer", finalized(WIDGET), [], 'finalizer example.test/cleanup'],
  ["a load balancer's finalizer", finalized(service('second', 'app')), [], undefined],
  [
    'a role that aggregates it',
    role('old', {}, { app: 'app' }),
    [role('all', { aggregationRule: { clusterRoleSelectors: [APP] } })],
    'ClusterRole all aggregates',
  ],
])('weighs deleting a stray against %s', (_, stray, others, reason) => {
  expect(decide([stray], others).staying.get(keyOf(stray))).toEqual(reason && expect.stringContaining(reason));
});

const WATCHED = { labels: { watched: 'yes' } };
const byLabel = { matchLabels: WATCHED.labels };
const custom = (kind: string, spec: JsonObject, namespace = 'shop') =>
  made('example.test/v1', kind, 'user', { spec }, { namespace });
const monitorIn = (namespace: string, more = {}) => custom('ServiceMonitor', { selector: byLabel, ...more }, namespace);

it.each<[string, string, JsonObject, boolean]>([
  ['Service', 'a ServiceMonitor', monitorIn('shop'), true],
  ['Service', 'one that names its namespace', monitorIn('ops', { namespaceSelector: { matchNames: ['shop'] } }), true],
  ['Service', 'one for all namespaces', monitorIn('ops', { namespaceSelector: { any: true } }), true],
  ['Service', 'one for another namespace', monitorIn('ops', { namespaceSelector: { matchNames: ['db'] } }), false],
  ['Service', 'one that stays in its own namespace', monitorIn('ops'), false],
  ['ConfigMap', 'a ServiceMonitor', monitorIn('shop'), false],
  ['ConfigMap', 'a selector of an unknown kind', custom('Widget', { sources: [{ from: byLabel }] }), true],
  ['ConfigMap', 'a plain map', custom('Widget', { configSelector: WATCHED.labels }), true],
  ['ConfigMap', 'a text', custom('Widget', { labelSelector: 'watched=yes,tier!=db' }), true],
  ['Secret', 'Exists', custom('Widget', { of: { matchExpressions: [{ key: 'watched', operator: 'Exists' }] } }), true],
  ['Secret', 'other labels', custom('Widget', { selector: APP }), false],
  ['Secret', 'an empty selector', custom('Widget', { selector: {} }), false],
  ['Secret', 'a selector of pods', custom('Widget', { podSelector: byLabel, nodeSelector: WATCHED.labels }), false],
])('weighs the labels of a %s against %s', (kind, _, user, stays) => {
  const stray = made('v1', kind, 'old', {}, WATCHED);
  const reasons = [...decide([stray], [user]).staying.values()];
  expect(reasons).toEqual(stays ? [expect.stringContaining('user selects it by its labels in spec.')] : []);
});

it('deletes a Service after the stray that selects it', () => {
  const strays = [made('v1', 'Service', 'old', {}, WATCHED), monitorIn('shop')];
  expect(decide(strays, []).going).toEqual(strays.toReversed().map(keyOf));
});

it.each([
  ['Secret', 'argocd.argoproj.io/secret-type', 'Argo CD'],
  ['ConfigMap', 'grafana_dashboard', 'Grafana'],
  ['ConfigMap', 'ci-jenkins-config', 'Jenkins'],
])('keeps a %s with the label %s', (kind, label, program) => {
  const stray = made('v1', kind, 'old', {}, { labels: { [label]: '1' } });
  expect([...decide([stray], []).staying.values()]).toEqual([`${program} finds it by its label ${label}`]);
});

it('keeps what a manifest needs that is not there at the moment, and the owner of what one declares', () => {
  const job = made('batch/v1', 'Job', 'once', {}, byWidget());
  expect([...decide([SECRET, WIDGET], [job], [workload('missing', 'x', MOUNT), job]).staying.values()]).toEqual([
    'Deployment shop/missing, as its chart declares it, refers to it in spec.template.spec.volumes.secret.secretName',
    'it owns Job shop/once',
  ]);
});

it('deletes a user before what it uses, and keeps the whole chain behind one that stays', () => {
  const account = made('v1', 'ServiceAccount', 'runner', { imagePullSecrets: [{ name: 'old' }] });
  const runner = workload('runner', 'x', { serviceAccountName: 'runner' });
  const [strays, parts] = [[SECRET, account, runner], partsOf('runner', 'x', 1, { serviceAccountName: 'runner' })];
  expect(decide(strays, parts).going).toEqual([runner, account, SECRET].map(keyOf));
  expect(decide(strays, [...parts, service('front', 'x')]).going).toEqual([]);
});

it('deletes strays that only need each other', () => {
  const strays = [ingress('app', 'second'), service('second', 'app')];
  expect(decide(strays, []).going).toHaveLength(2);
});

it('deletes exactly the strays from which no need leads to something that stays', () => {
  const key = fc.constantFrom(...'abcdefgh');
  const graphs = fc.dictionary(key, fc.array(key, { maxLength: 2 }));
  const property = fc.property(graphs, (needs) => {
    const reachable = (from: string) => {
      const found = new Set([from]);
      for (const one of found) for (const next of needs[one] ?? []) found.add(next);
      return [...found];
    };
    const obstacles = Object.entries(needs).map(
      ([one, users]) => [one, users.map((user) => ({ reason: user, liftedByDeleting: [user] }))] as const,
    );
    const { going, staying } = deletionOrder(new Map(obstacles));
    const free = Object.keys(needs).filter((one) => reachable(one).every((other) => other in needs));
    expect(going.toSorted()).toEqual(free.sort());
    expect(staying.size + going.length).toBe(obstacles.length);
    for (const one of going)
      for (const user of needs[one] ?? [])
        if (!reachable(user).includes(one)) expect(going.indexOf(user)).toBeLessThan(going.indexOf(one));
  });
  fc.assert(property, { seed: 18, numRuns: 300 });
});
