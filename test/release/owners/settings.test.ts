import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { roughWeight } from '../../../src/common/memory.js';
import { crossplane, PROVIDER_CONFIGS } from '../../../src/release/owners/crossplane.js';
import { flux } from '../../../src/release/owners/flux.js';
import { withSettingsOnly } from '../../../src/release/owners/owner-index.js';

const values = { list: Array(10_000).fill({}) };
const rules = (count: number) => Array(count).fill({ paths: ['/spec/replicas'] });
const object = (apiVersion: string, kind: string, spec: JsonObject, annotations = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'app', namespace: 'team', uid: 'u', annotations: { ...annotations, note: 'x'.repeat(100_000) } },
  spec,
});
const helmRelease = (spec: JsonObject) => object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', { values, ...spec });
const release = (spec: JsonObject, annotations = {}) =>
  object(
    'helm.m.crossplane.io/v1beta1',
    'Release',
    {
      providerConfigRef: { kind: 'ProviderConfig', name: 'app' },
      forProvider: { namespace: 'other', values },
      ...spec,
    },
    annotations,
  );
const config = (spec: JsonObject) => object('helm.m.crossplane.io/v1beta1', 'ProviderConfig', spec);
const remote = config({ credentials: { source: 'Secret', secretRef: { name: 'far', key: 'config' } } });

it.each([
  ['names', flux, helmRelease({ releaseName: 'r', targetNamespace: 't', storageNamespace: 's' }), remote],
  ['a suspension and an account', flux, helmRelease({ suspend: true, serviceAccountName: 'deployer' }), remote],
  ['a field of the wrong type', flux, helmRelease({ suspend: {} }), remote],
  ['ignore rules', flux, helmRelease({ driftDetection: { mode: 'warn', ignore: rules(2) } }), remote],
  ['too many ignore rules', flux, helmRelease({ driftDetection: { ignore: rules(2000) } }), remote],
  ['a kubeconfig Secret', flux, helmRelease({ kubeConfig: { secretRef: { name: 'far', key: 'k', values } } }), remote],
  ['a kubeconfig ConfigMap', flux, helmRelease({ kubeConfig: { configMapRef: { name: 'far' } } }), remote],
  ['an empty kubeConfig', flux, helmRelease({ kubeConfig: {} }), remote],
  ['an external name', crossplane, release({}, { 'crossplane.io/external-name': 'r' }), remote],
  ['a pause', crossplane, release({}, { 'crossplane.io/paused': 'true' }), remote],
  ['an opt-out', crossplane, release({}, { 'keelson.dev/drift': 'disabled' }), remote],
  ['a mode', crossplane, release({}, { 'keelson.dev/mode': 'warn' }), remote],
  ['ignore rules of a Release', crossplane, release({}, { 'keelson.dev/ignore': JSON.stringify(rules(2)) }), remote],
  ['too many of them', crossplane, release({}, { 'keelson.dev/ignore': JSON.stringify(rules(2000)) }), remote],
  ['management policies', crossplane, release({ managementPolicies: Array(1000).fill('Observe') }), remote],
  ['no management policies', crossplane, release({ managementPolicies: [] }), remote],
  ['management policies of the wrong type', crossplane, release({ managementPolicies: values }), remote],
  ['an identity', crossplane, release({}), config({ credentials: { source: 'InjectedIdentity' }, identity: values })],
])('keeps %s, and little else', (_what, type, whole, providerConfig) => {
  const kept = withSettingsOnly(type.kinds[0] ?? expect.unreachable(), whole);
  const expected = type.ownerOf(whole, () => [providerConfig]);
  const actual = type.ownerOf(kept, () => [withSettingsOnly(PROVIDER_CONFIGS.namespaced, providerConfig)]);
  // As text, since compiled rules hold functions.
  expect(JSON.stringify(actual)).toBe(JSON.stringify(expected));
  expect(roughWeight(kept)).toBeLessThan(3000);
});

it.each([
  [flux, helmRelease({ driftDetection: { ignore: rules(2000) } })],
  [crossplane, release({}, { 'keelson.dev/ignore': JSON.stringify(rules(2000)) })],
])('takes ignore rules beyond the limit for an invalid policy, not for none (%#)', (type, whole) => {
  expect(
    type.ownerOf(withSettingsOnly(type.kinds[0] ?? expect.unreachable(), whole), () => []).policy.invalid,
  ).toContain('is longer than 32 KiB');
});
