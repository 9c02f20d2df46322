import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { refOf } from '../../src/common/object.js';
import { dangersOf } from '../../src/plan/dangers.js';
import { Redactor } from '../../src/report/masking/redactor.js';

const of =
  (apiVersion: string, kind: string) =>
  (spec: JsonObject = {}, name = 'app') => ({ apiVersion, kind, metadata: { name }, spec });
const [claim, volume, namespace] = [
  of('v1', 'PersistentVolumeClaim'),
  of('v1', 'PersistentVolume'),
  of('v1', 'Namespace'),
];
const [deployment, service, rollout] = [
  of('apps/v1', 'Deployment'),
  of('v1', 'Service'),
  of('argoproj.io/v1', 'Rollout'),
];
const database = (replicas: number, persistentVolumeClaimRetentionPolicy: JsonObject = {}) =>
  of('apps/v1', 'StatefulSet')({ replicas, volumeClaimTemplates: [{}], persistentVolumeClaimRetentionPolicy });

it.each<[string, JsonObject | undefined, JsonObject | undefined, string[]]>([
  ['a claim that goes', claim(), undefined, ['data-loss']],
  ['a new claim', undefined, claim(), []],
  ['a volume that is reclaimed', volume({ persistentVolumeReclaimPolicy: 'Delete' }), undefined, ['data-loss']],
  ['a volume that is retained', volume({ persistentVolumeReclaimPolicy: 'Retain' }), undefined, []],
  ['a namespace with objects', namespace({}, 'full'), undefined, ['data-loss']],
  ['an empty one', namespace(), undefined, []],
  ['a StatefulSet that leaves its claims', database(3), undefined, []],
  ['one that takes them along', database(3, { whenDeleted: 'Delete' }), undefined, ['data-loss']],
  ['one that drops a claim with a pod', database(3), database(2, { whenScaled: 'Delete' }), ['data-loss']],
  ['replicas that halve', deployment({ replicas: 4 }), deployment({ replicas: 2 }), []],
  ['replicas that fall further', deployment({ replicas: 5 }), deployment({ replicas: 2 }), ['scale-down']],
  ['the last replica', deployment({ replicas: 1 }), deployment({ replicas: 0 }), ['scale-down']],
  ['replicas that fall to the default', deployment({ replicas: 3 }), deployment(), ['scale-down']],
  ['replicas that stay at zero', deployment({ replicas: 0 }), deployment({ replicas: 0 }), []],
  ["a custom resource's replicas", rollout({ replicas: 9 }), rollout({ replicas: 1 }), ['scale-down']],
  ['a Service that opens', service({ type: 'ClusterIP' }), service({ type: 'LoadBalancer' }), ['risk']],
  ['a Service that closes', service({ type: 'LoadBalancer' }), service({ type: 'ClusterIP' }), []],
])('judges %s', async (_, before, after, types) => {
  const contentsOf = async (holder: JsonObject) => (refOf(holder).name === 'full' ? 'its objects' : undefined);
  const dangers = await dangersOf(
    [{ ref: refOf(before ?? after ?? {}), before, after }],
    contentsOf,
    Redactor.create('no-release'),
  );
  expect(dangers.map(({ type }) => type)).toEqual(types);
});
