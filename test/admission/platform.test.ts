import { describe, expect, it } from 'vitest';
import {
  hasSameEntries,
  refusedResources,
  webhooksFor,
  withPlatformsExpressions,
} from '../../src/admission/webhooks.js';
import type { JsonObject } from '../../src/common/json.js';

const OWN = { key: 'kubernetes.io/metadata.name', operator: 'In', values: ['shop'] };
const MANAGED = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };
const SYSTEM = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] };
const entry = (...matchExpressions: JsonObject[]) => ({ name: 'a', namespaceSelector: { matchExpressions } });
const writtenBy = (manager: string, ...expressions: JsonObject[]) => ({
  metadata: {
    managedFields: [{ manager, fieldsV1: { 'f:webhooks': { 'k:{"name":"a"}': { 'f:namespaceSelector': {} } } } }],
  },
  webhooks: [entry(...expressions)],
});

describe('an expression that is added to the selector', () => {
  it.for<[string, string, JsonObject, boolean]>([
    ["AKS's", 'admissionsenforcer', MANAGED, true],
    ["AKS's older one", 'admissionsenforcer', { key: 'control-plane', operator: 'DoesNotExist' }, true],
    ['another exclusion by AKS', 'admissionsenforcer', SYSTEM, true],
    ["AKS's, as an earlier process wrote it back", 'keelson', MANAGED, true],
    ["a person's, though AKS wrote last", 'admissionsenforcer', { key: 'nowhere', operator: 'Exists' }, false],
    ["a person's exclusion", 'kubectl-edit', SYSTEM, false],
    ["a person's, with AKS's key", 'kubectl-edit', MANAGED, false],
    ["another program's", 'some-operator', SYSTEM, false],
  ])('%s', ([, manager, expression, stays]) => {
    const [live, stored] = [writtenBy(manager, OWN, expression), writtenBy('keelson', OWN)];
    expect(hasSameEntries(live, stored)).toBe(stays);
    expect(withPlatformsExpressions([entry(OWN)], live, stored)).toEqual([stays ? entry(OWN, expression) : entry(OWN)]);
  });

  it("stays through a person's edit once Keelson has stored it", () => {
    const live = writtenBy('kubectl-edit', MANAGED);
    const stored = writtenBy('keelson', OWN, MANAGED);
    expect(hasSameEntries(live, stored)).toBe(false);
    expect(withPlatformsExpressions([entry(OWN)], live, stored)).toEqual([entry(OWN, MANAGED)]);
  });
});

it.for<[string, RegExp, string[]]>([
  ['two kinds', /"(nodes|persistentvolumes)"/, ['nodes', 'persistentvolumes']],
  ['a subresource', /\/scale"/, ['deployments.apps/scale']],
  ['the registration as such', /failurePolicy/, []],
  ['wildcards, of which there are none', /\*["/]/, []],
])('a server that refuses %s', async ([, refuses, expected]) => {
  const resources = ['v1 configmaps', 'v1 nodes', 'v1 persistentvolumes', 'apps/v1 deployments'].map((one) => {
    const [apiVersion = '', plural = ''] = one.split(' ');
    return { apiVersion, plural, kind: plural, namespaced: false };
  });
  const entries = webhooksFor({ resources, namespaces: undefined }, {}, 'id');
  expect(await refusedResources(entries, async (some) => !refuses.test(JSON.stringify(some)))).toEqual(expected);
});
