import { expect, it } from 'vitest';
import { compare } from '../../src/drift/compare.js';
import { impactOf } from '../../src/drift/impact.js';
import { UNKNOWN_SHAPE } from '../../src/drift/shape.js';
import type { JsonObject } from '../../src/manifest/json.js';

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
  const differences = compare(target, live, UNKNOWN_SHAPE, () => false);
  expect(differences).not.toEqual([]);
  expect([...new Set(differences.flatMap((one) => impactOf(one, live, target)))]).toEqual(expected);
});
