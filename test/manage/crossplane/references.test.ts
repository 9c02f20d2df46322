import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { References } from '../../../src/manage/crossplane/desired.js';
import type { ForProvider } from '../../../src/manage/crossplane/schemas.js';
import type { Inputs } from '../../../src/manage/lifecycle/managed-api.js';

const OPTIONAL = { configMapKeyRef: { name: 'in', optional: true } };

function valuesOf(parameters: Partial<ForProvider>, configMap: JsonObject | undefined) {
  const inputs: Inputs = {
    read: async () => configMap,
    setStatus: async () => {},
    chart: () => Promise.reject(new Error('No chart is needed.')),
    noCrossNamespaceRefs: false,
    trust: { trusted: true },
    now: () => 0,
  };
  const references = new References({ metadata: { name: 'app', namespace: 'team' } }, inputs);
  return references.values({ chart: {}, maxHistory: 1, ...parameters });
}

it.each<[JsonObject | undefined, string]>([
  [undefined, 'ConfigMap team/in does not exist. Create it, or change spec.forProvider.set[0].valueFrom.'],
  [{ data: { other: 'x' } }, 'ConfigMap team/in has no key value'],
  [{ data: { value: '' } }, 'is empty'],
])('stops on an optional set.valueFrom that finds %j, whatever its value is', async (configMap, message) => {
  await expect(valuesOf({ set: [{ name: 'a', value: 'x', valueFrom: OPTIONAL }] }, configMap)).rejects.toThrow(message);
});

it('takes an optional set.valueFrom that is there, and skips an optional valuesFrom that is not', async () => {
  const parameters = { valuesFrom: [OPTIONAL], set: [{ name: 'a', value: 'x', valueFrom: OPTIONAL }] };
  expect(await valuesOf(parameters, { data: { value: 'given' } })).toEqual({ a: 'given' });
});
