import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import { eventualImpactOf, impactOf, scalesCustomResourceDown } from '../../src/drift/impact.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';

const withSpec = (apiVersion: string, kind: string) => (spec: JsonObject) => ({ apiVersion, kind, spec });
const running = (image: string, spec: JsonObject = {}, kind = 'Deployment') =>
  withSpec('apps/v1', kind)({ template: { spec: { containers: [{ name: 'web', image }] } }, ...spec });
const onDelete = { updateStrategy: { type: 'OnDelete' } };
const autoscaler = withSpec('autoscaling/v2', 'HorizontalPodAutoscaler');
const service = withSpec('v1', 'Service');
const policy = withSpec('networking.k8s.io/v1', 'NetworkPolicy');
const ingress = (...hosts: string[]) =>
  withSpec('networking.k8s.io/v1', 'Ingress')({ rules: hosts.map((host) => ({ host })) });
const holding = (kind: string, password: string) => ({ apiVersion: 'v1', kind, data: { password } });

it.for<[string, JsonObject, JsonObject, string[]]>([
  ['a pod template', running('b'), running('a'), ['restart']],
  [
    'one that waits for pods to be deleted',
    running('b', onDelete, 'StatefulSet'),
    running('a', onDelete, 'StatefulSet'),
    [],
  ],
  ['one without pods', running('b', { replicas: 0 }), running('a', { replicas: 0 }), []],
  ['one whose pods the same write starts', running('b', { replicas: 0 }), running('a', { replicas: 1 }), ['restart']],
  ["a ReplicaSet's", running('b', {}, 'ReplicaSet'), running('a', {}, 'ReplicaSet'), []],
  ['a field beside the template', running('a', { minReadySeconds: 9 }), running('a'), []],
  ['fewer replicas', running('a', { replicas: 5 }), running('a', { replicas: 2 }), ['scale-down']],
  ['more replicas', running('a', { replicas: 0 }), running('a', { replicas: 2 }), []],
  ['a lower bound', autoscaler({ maxReplicas: 20 }), autoscaler({ maxReplicas: 6 }), ['scale-down']],
  ['a Secret', holding('Secret', 'Yg=='), holding('Secret', 'YQ=='), ['secret']],
  ['a ConfigMap', holding('ConfigMap', 'b'), holding('ConfigMap', 'a'), []],
  ['a selector', service({ selector: { app: 'b' } }), service({ selector: { app: 'a' } }), ['traffic']],
  ['a type', service({ type: 'LoadBalancer' }), service({ type: 'ClusterIP' }), ['traffic']],
  ['a port that goes', service({ ports: [{ port: 1 }, { port: 2 }] }), service({ ports: [{ port: 1 }] }), ['traffic']],
  ['a port that comes back', service({ ports: [{ port: 1 }] }), service({ ports: [{ port: 1 }, { port: 2 }] }), []],
  ['a host that goes', ingress('a', 'b'), ingress('a'), ['traffic']],
  ['an allowed peer that goes', policy({ ingress: [{}] }), policy({}), ['traffic']],
])('tells the impact of restoring %s', ([, live, target, expected]) => {
  const differences = compare(target, live, UNKNOWN_SCHEMA, () => false);
  expect(differences).not.toEqual([]);
  expect([...new Set(differences.flatMap((one) => impactOf(one, live, target)))]).toEqual(expected);
});

const partition = (at: number) => ({ updateStrategy: { rollingUpdate: { partition: at } } });

it.for<[string, JsonObject, JsonObject, string[]]>([
  ['a template at zero replicas', running('b', { replicas: 0 }), running('a', { replicas: 0 }), ['restart']],
  ['a paused template', running('b', { paused: true }), running('a', { paused: true }), ['restart']],
  ['a template under OnDelete', running('b', onDelete), running('a', onDelete), ['restart']],
  ['a pause', running('a', { paused: true }), running('a'), ['restart']],
  ['OnDelete', running('a', onDelete), running('a'), ['restart']],
  ['a higher partition', running('a', partition(3)), running('a', partition(0)), ['restart']],
  ['a lower partition', running('a', partition(0)), running('a', partition(3)), []],
  ['zero replicas', running('a', { replicas: 0 }), running('a', { replicas: 1 }), []],
])('tells the eventual impact of restoring %s', ([, live, target, expected]) => {
  const differences = compare(target, live, UNKNOWN_SCHEMA, () => false);
  expect([...new Set(differences.flatMap((one) => eventualImpactOf(one, live, target)))]).toEqual(expected);
});

const hot = { name: 'hot', count: 3 };

it.for<[string, JsonObject, JsonObject, boolean]>([
  ['fewer replicas', { replicas: 5 }, { replicas: 2 }, true],
  ['more replicas', { replicas: 1 }, { replicas: 2 }, false],
  ['a nested count', { kafka: { replicas: 5 } }, { kafka: { replicas: 3 } }, true],
  ['a count that the chart leaves out', { kafka: { replicas: 5 } }, { kafka: {} }, true],
  ['a count in quotes', { replicas: '5' }, { replicas: '3' }, true],
  ['instances', { numberOfInstances: 3 }, { numberOfInstances: 2 }, true],
  ['the size of a group', { nodeSets: [{ ...hot, count: 4 }] }, { nodeSets: [hot] }, true],
  ['a whole group', { nodeSets: [hot, { name: 'warm', count: 1 }] }, { nodeSets: [hot] }, true],
  ['a group that comes back', { nodeSets: [hot] }, { nodeSets: [hot, { name: 'warm', count: 1 }] }, false],
  ['another number', { size: 9, retry: { count: 9 } }, { size: 1, retry: { count: 1 } }, false],
])('tells whether restoring %s scales a custom resource down', ([, liveSpec, targetSpec, expected]) => {
  const [live, target] = [
    withSpec('example.test/v1', 'Database')(liveSpec),
    withSpec('example.test/v1', 'Database')(targetSpec),
  ];
  const differences = compare(target, live, UNKNOWN_SCHEMA, () => false);
  expect(differences.some((one) => scalesCustomResourceDown(one, live, target))).toBe(expected);
});

it.for<[string, string, JsonObject, JsonObject, boolean]>([
  ['pxc.percona.com/v1', 'PerconaXtraDBCluster', { pxc: { size: 5 } }, { pxc: { size: 3 } }, true],
  ['argoproj.io/v1alpha1', 'Rollout', { replicas: 50 }, { replicas: 2 }, false],
  ['apps/v1', 'Deployment', { replicas: 50 }, { replicas: 2 }, false],
])('knows whether %s %s may lose volumes', ([apiVersion, kind, liveSpec, targetSpec, expected]) => {
  const [live, target] = [withSpec(apiVersion, kind)(liveSpec), withSpec(apiVersion, kind)(targetSpec)];
  expect(
    compare(target, live, UNKNOWN_SCHEMA, () => false).map((one) => scalesCustomResourceDown(one, live, target)),
  ).toEqual([expected]);
});
