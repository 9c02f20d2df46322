import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import { dataLossOf, deletionTakesClaims, scalingTakesClaims } from '../../src/drift/data-loss.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';

const set = (replicas: number, whenScaled: string, more = {}) => ({
  spec: { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled }, ...more },
});
const volume = (persistentVolumeReclaimPolicy: string) => ({ spec: { persistentVolumeReclaimPolicy } });
const crd = (properties: JsonObject, ...more: JsonObject[]) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  spec: { versions: [{ name: 'v1', schema: { openAPIV3Schema: { properties } } }, ...more] },
});
const custom = (spec: JsonObject) => ({ apiVersion: 'example.test/v1', kind: 'Database', spec });
const disk = (id: number) => ({ id, size: '10Gi' });
const text = { type: 'string' };

it.each<[string, JsonObject, JsonObject, RegExp | undefined]>([
  ['scaling down under Delete', set(3, 'Delete'), set(1, 'Delete'), /volume claims/],
  ['scaling up under Delete', set(1, 'Delete'), set(3, 'Delete'), undefined],
  ['scaling down under Retain', set(3, 'Retain'), set(1, 'Retain'), undefined],
  ['scaling down while going back to Retain', set(3, 'Delete'), set(1, 'Retain'), undefined],
  ['moving the ordinals', set(2, 'Delete', { ordinals: { start: 5 } }), set(2, 'Delete'), /volume claims/],
  ['going back to whenScaled: Delete', set(1, 'Retain'), set(1, 'Delete'), /whenScaled to Delete/],
  ['going back to reclaiming a volume', volume('Retain'), volume('Delete'), /ReclaimPolicy to Delete/],
  ['going back to retaining a volume', volume('Delete'), volume('Retain'), undefined],
  ['going back to deleting a snapshot', { deletionPolicy: 'Retain' }, { deletionPolicy: 'Delete' }, /deletionPolicy/],
  ['shrinking storage', custom({ storage: { size: '1Ti' } }), custom({ storage: { size: '20Gi' } }), /storage size/],
  [
    'shrinking a claim template',
    custom({ claim: { storage: '2Gi' } }),
    custom({ claim: { storage: '1Gi' } }),
    /storage size/,
  ],
  ['growing storage', custom({ volume: { size: '1Gi' } }), custom({ volume: { size: '2Gi' } }), undefined],
  ['lowering another size', custom({ cache: { size: '2Gi' } }), custom({ cache: { size: '1Gi' } }), undefined],
  ['removing an added size', custom({ storage: { size: '1Gi' } }), custom({}), /removes storage/],
  [
    'removing an added volume',
    custom({ volumes: [disk(0), disk(1)] }),
    custom({ volumes: [disk(0)] }),
    /removes storage/,
  ],
  ['removing an added Orphan', custom({ deletionPolicy: 'Orphan' }), custom({}), /protects data/],
  [
    'allowing termination',
    custom({ terminationPolicy: 'DoNotTerminate' }),
    custom({ terminationPolicy: 'WipeOut' }),
    /protects/,
  ],
  ['lifting protection', custom({ deletionProtection: true }), custom({ deletionProtection: false }), /protects data/],
  ['restoring protection', custom({ deletionProtection: false }), custom({ deletionProtection: true }), undefined],
  ['deleting claims again', custom({ deleteClaim: false }), custom({ deleteClaim: true }), /protects data/],
  ['taking a field out of a CRD', crd({ a: text, b: text }), crd({ a: text }), /custom resources/],
  ['taking a version out of a CRD', crd({}, { name: 'v2' }), crd({}), /custom resources/],
  ['putting a field back into a CRD', crd({ a: text }), crd({ a: text, b: text }), undefined],
  ['taking a description out of a CRD', crd({ a: { ...text, description: 'A.' } }), crd({ a: text }), undefined],
])('tells whether data is lost by %s', (_, live, target, expected) => {
  const differences = compare(target, live, UNKNOWN_SCHEMA, () => false);
  expect(differences).not.toEqual([]);
  expect(differences.flatMap((one) => dataLossOf(one, live, target) ?? [])).toEqual(
    expected ? [expect.stringMatching(expected)] : [],
  );
});

const claiming = (policy: JsonObject, spec: JsonObject = {}, finalizers: string[] = []) => ({
  metadata: { finalizers },
  spec: { replicas: 2, volumeClaimTemplates: [{}], persistentVolumeClaimRetentionPolicy: policy, ...spec },
});
const DELETES = { whenDeleted: 'Delete' };

it.each<[string, JsonObject, JsonObject, boolean]>([
  ['by default', claiming(DELETES), {}, true],
  ['in the foreground', claiming(DELETES), { propagationPolicy: 'Foreground' }, true],
  ['that orphans', claiming(DELETES), { propagationPolicy: 'Orphan' }, false],
  ['that orphans by the older option', claiming(DELETES), { orphanDependents: true }, false],
  ['that a finalizer makes orphan', claiming(DELETES, {}, ['orphan']), {}, false],
  ['that overrules that finalizer', claiming(DELETES, {}, ['orphan']), { propagationPolicy: 'Background' }, true],
  ['under Retain', claiming({ whenDeleted: 'Retain', whenScaled: 'Delete' }), {}, false],
  ['of a set without claims', claiming(DELETES, { volumeClaimTemplates: [] }), {}, false],
])('says whether a deletion %s takes the claims', (_, workload, options, takes) => {
  expect(deletionTakesClaims(workload, options)).toBe(takes);
});

it.each([
  ['Delete', 1, true],
  ['Delete', 3, false],
  ['Retain', 1, false],
])('says whether scaling under %s from 2 to %i takes claims', (whenScaled, replicas, takes) => {
  expect(scalingTakesClaims(claiming({ whenScaled }), claiming({ whenScaled }, { replicas }))).toBe(takes);
});
