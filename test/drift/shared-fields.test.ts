import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Json, JsonObject } from '../../src/common/json.js';
import { Authorship } from '../../src/drift/authorship.js';
import { compare } from '../../src/drift/compare.js';
import { judge } from '../../src/drift/judge.js';
import { commonestInstaller, installerShownBy } from '../../src/drift/managers.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';
import { parseDriftPolicy } from '../../src/policy/drift-policy.js';
import { BUILT_IN_SHARED_FIELDS } from '../../src/policy/shared-fields.js';
import { SharedFields } from '../../src/release/inspect/exemptions.js';

/** The verdicts once `manager` has rewritten all of `spec`. */
function verdicts(type: string, manager: string, before: Json, after: Json) {
  const [apiVersion, kind] = type.split(' ');
  const declared = { apiVersion, kind, spec: before, metadata: {} };
  const differences = compare(declared, { ...declared, spec: after }, UNKNOWN_SCHEMA, () => false);
  const nest = ([key, ...rest]: string[]): JsonObject => (key ? { [key]: nest(rest) } : {});
  const managedFields = differences.map(({ at }) => ({
    manager,
    operation: 'Update',
    fieldsV1: nest(at.ownershipKeys),
  }));
  const live = { ...declared, spec: after, metadata: { managedFields } };
  return judge(differences, {
    declared,
    live,
    authorship: new Authorship(live, { manager: 'helm', operation: 'Apply' }, []),
    shared: new SharedFields(BUILT_IN_SHARED_FIELDS, declared, live, () => []),
    additions: 'manual',
    exemptionFor: () => undefined,
  }).map(({ verdict }) => verdict.kind);
}

const WIDGET = 'example.test/v1 Widget';

describe('the built-in shared fields', () => {
  it.each<[Json, Json, string]>([
    ['8760h', '8760h0m0s', 'exempt'],
    ['90m', '1h30m0s', 'exempt'],
    ['0.5s', '500ms', 'exempt'],
    ['2048Mi', '2Gi', 'exempt'],
    [1, '1', 'exempt'],
    ['8760h', '8761h0m0s', 'drift'],
    ['100us', '200us', 'drift'],
    ['1.10', '1.1', 'drift'],
    ['1G', '1Gi', 'drift'],
  ])("judge a program's change of %j to %j as %s", (before, after, verdict) => {
    expect(verdicts(WIDGET, 'operator', { a: before }, { a: after })).toEqual([verdict]);
  });

  it.each([
    ['pvc-autoresizer', '12Gi', 'exempt'],
    ['pvc-autoresizer', '8Gi', 'drift'],
    ['kubectl-edit', '12Gi', 'drift'],
  ])('judge a claim of 10Gi that %s set to %s as %s', (manager, storage, verdict) => {
    const claim = (size: string) => ({ resources: { requests: { storage: size } } });
    expect(verdicts('v1 PersistentVolumeClaim', manager, claim('10Gi'), claim(storage))).toEqual([verdict]);
  });

  it("do not excuse a controller's change to another field or kind", () => {
    expect(verdicts('apps/v1 Deployment', 'flagger', { paused: false }, { paused: true })).toEqual(['drift']);
    expect(verdicts(WIDGET, 'flagger', { replicas: 2 }, { replicas: 0 })).toEqual(['drift']);
    expect(verdicts(WIDGET, 'script', { args: ['a'] }, { args: ['a', 'b'] })).toEqual(['drift']);
  });

  it.each(['GoogleCloudConsole', 'argocd-server', 'kubernetes-dashboard', 'portainer'])(
    'take %s for a person',
    (name) => {
      expect(verdicts(WIDGET, name, { a: 1 }, { a: 1, b: 2 })).toEqual(['drift']);
    },
  );

  it("never excuse a person's change of one field", () => {
    const text = fc.constantFrom('1h', '60m', '1h0m0s', '1', '1000m', '2Gi', '2048Mi');
    const type = fc.constantFrom(WIDGET, 'apps/v1 Deployment', 'networking.istio.io/v1 VirtualService');
    const property = fc.property(type, text, text, (kind, before, after) => {
      fc.pre(before !== after);
      expect(verdicts(kind, 'kubectl-edit', { replicas: before }, { replicas: after })).toEqual(['drift']);
    });
    fc.assert(property, { seed: 7 });
  });

  it.each<JsonObject>([
    { manualManagers: ['!helm'] },
    { sharedFields: [{ name: 'a', managers: ['!kubectl*'], paths: ['/spec'] }] },
  ])('refuse a negated manager in %j', (spec) => {
    const { problems } = parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec });
    expect(problems).toMatchObject([{ message: expect.stringContaining('does not negate') }]);
  });

  it('cannot be switched off by a name that none has', () => {
    const spec = { disableSharedFields: ['flagger-replica'] };
    const { problems } = parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec });
    expect(problems).toMatchObject([{ message: expect.stringContaining('Did you mean "flagger-replicas"') }]);
  });
});

describe('the installer', () => {
  const at = (second: number): string => new Date(second * 1000).toISOString();
  const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:meta.helm.sh/release-name': {} } } };

  it.each<[string, number, Record<string, number>, string | undefined]>([
    ['a program that installed it', 5, { zarf: 5 }, 'zarf'],
    ['a program that upgraded it after Helm', 1, { helm: 1, zarf: 9 }, 'zarf'],
    ['Helm, which upgraded it after a program', 1, { zarf: 1, helm: 9 }, 'helm'],
    ['an installer that has written since', 5, { zarf: 20 }, 'zarf'],
    ['Helm, although a script applied it later', 5, { helm: 5, script: 20 }, 'helm'],
    ['nobody if a script made it anew', 20, { script: 20 }, undefined],
    ['nobody if a person labelled it for adoption', 1, { 'kubectl-annotate': 2 }, undefined],
  ])('of an object is %s', (_who, created, writes, installer) => {
    const managedFields = Object.entries(writes).map(([manager, second]) => ({ manager, time: at(second), fieldsV1 }));
    expect(installerShownBy({ metadata: { creationTimestamp: at(created), managedFields } }, 10_000)).toBe(installer);
  });

  it('of a release is the one that most objects show, and Helm in a tie', () => {
    expect(commonestInstaller(['helm', 'zarf', undefined, 'zarf'])).toBe('zarf');
    expect(commonestInstaller(['script', 'helm'])).toBe('helm');
  });
});
