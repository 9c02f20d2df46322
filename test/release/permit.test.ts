import { describe, expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import type { Driver } from '../../src/helm/revision-ref.js';
import { type Policy, unreadablePolicy } from '../../src/policy/policy.js';
import { makesAdminIn, Permit, type Requester } from '../../src/release/permit.js';

const decide = (requester: Requester, ...policies: Partial<Policy>[]) =>
  Permit.decide(
    { namespace: 'shop', name: 'web' },
    policies.map((policy) => ({ label: 'The policy', digest: '', ...policy })),
    requester,
  );
const HEAL: Requester = { purpose: 'heal', named: false };
const UNDO: Requester = { purpose: 'undo' };
const CLEAR: Requester = { purpose: 'clear-obstacles', actAs: undefined };
const watch = (mode?: 'warn' | 'heal'): Requester => ({ purpose: 'watch', mode });
const unreadable = unreadablePolicy('driftpolicies.keelson.dev');
const rights = (admin: boolean) => ({ editRules: async () => [], isAdminNamespace: async () => admin });
const ACCOUNT = 'system:serviceaccount:shop:web';

describe('whether anything may be written', () => {
  it.each<[string, Requester, Partial<Policy>[], RegExp | undefined]>([
    ['heal', HEAL, [], undefined],
    ['heal under a policy that warns', HEAL, [{ mode: 'warn' }], /The policy asks for warnings only/],
    ['heal under a broken policy', HEAL, [{ invalid: 'A typo.' }], /cannot be used: A typo/],
    ['heal with unreadable policies', HEAL, [unreadable], /--ignore-unreadable-policies/],
    ['heal that may go on without them', { ...HEAL, ignoreUnreadablePolicies: true }, [unreadable], undefined],
    ['watch with no mode', watch(), [], /warnings only/],
    ['watch that a DriftPolicy switches on', watch(), [{ mode: 'heal', grantsHealing: true }], undefined],
    ['watch whose owner only does not forbid it', watch(), [{ mode: 'heal' }], /warnings only/],
    [
      'watch --mode warn, whatever a policy says',
      watch('warn'),
      [{ mode: 'heal', grantsHealing: true }],
      /warnings only/,
    ],
    ['watch --mode heal under a policy that is off', watch('heal'), [{ mode: 'off' }], /warnings only/],
    ['undo once healing is switched off', UNDO, [{ mode: 'off' }, { invalid: 'A typo.' }], undefined],
    ['undo with unreadable policies', UNDO, [unreadable], /may not list driftpolicies/],
    ['clearing the way for an upgrade of an unguarded release', CLEAR, [{ mode: 'off' }], undefined],
  ])('for %s', (_, requester, policies, refusal) => {
    expect(decide(requester, ...policies).refusal).toEqual(refusal && expect.stringMatching(refusal));
  });
});

describe('whether an object may be written', () => {
  const write = (apiVersion: string, kind: string, namespace?: string) => ({
    ref: { apiVersion, kind, namespace, name: 'web' },
    resource: { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: namespace !== undefined },
  });
  const elsewhere = write('v1', 'ConfigMap', 'other');

  it.each<[string, Permit, ReturnType<typeof write> | undefined, RegExp | undefined]>([
    ['an ordinary one beside the release', decide(HEAL), write('v1', 'ConfigMap', 'shop'), undefined],
    ['one elsewhere', decide(HEAL), elsewhere, /outside the namespace shop.*--trust shop/],
    ['a Role', decide(HEAL), write('rbac.authorization.k8s.io/v1', 'Role', 'shop'), /"edit" ClusterRole/],
    ['any at all', decide(HEAL), undefined, /not trusted/],
    ['one elsewhere, of a named release', decide({ ...HEAL, named: true }), elsewhere, undefined],
    ['one elsewhere, with --trust', decide({ ...UNDO, trust: ['sh*'] }), elsewhere, undefined],
    [
      'one elsewhere, against a policy',
      decide({ ...UNDO, trust: ['*'] }, { trusted: false }),
      elsewhere,
      /trusted: false/,
    ],
    ['any, by helm for a managed object', decide({ purpose: 'run-helm', actAs: undefined }), undefined, undefined],
  ])('for %s', async (_, permit, object, refusal) => {
    expect(await permit.refusalFor(object, rights(false))).toEqual(refusal && expect.stringMatching(refusal));
  });

  const HEALING = watch('heal');
  it.each<[string, Driver, Requester, Partial<Policy>, boolean, RegExp | undefined]>([
    ["an administrator's namespace", 'secret', HEALING, {}, true, undefined],
    ['one that has lost its binding since the release was loaded', 'secret', HEALING, {}, false, /--trust/],
    ['one that a policy distrusts', 'secret', HEALING, { trusted: false }, true, /trusted: false/],
    ["ConfigMaps in an administrator's namespace", 'configmap', HEALING, {}, true, /stored in ConfigMaps/],
    ['ConfigMaps, for a heal of all releases', 'configmap', HEAL, {}, true, /stored in ConfigMaps/],
    ['ConfigMaps, for a named release', 'configmap', { ...HEAL, named: true }, {}, false, undefined],
    ['ConfigMaps, with --trust', 'configmap', { ...HEALING, trust: ['shop'] }, {}, false, undefined],
    ['ConfigMaps, by a policy', 'configmap', HEALING, { trusted: true }, false, undefined],
    ['ConfigMaps, for undo', 'configmap', UNDO, {}, true, /outside the namespace/],
  ])('elsewhere, by a release stored in %s', async (_, driver, requester, policy, admin, refusal) => {
    const release = { namespace: 'shop', name: 'web', driver, inAdminNamespace: true };
    const permit = Permit.decide(release, [{ label: 'The policy', digest: '', ...policy }], requester);
    expect(await permit.refusalFor(elsewhere, rights(admin))).toEqual(refusal && expect.stringMatching(refusal));
  });
});

it.each<[string, Json, boolean]>([
  ['cluster-admin', { kind: 'ServiceAccount', name: 'a', namespace: 'flux-system' }, true],
  ['cluster-admin', { kind: 'User', name: 'system:serviceaccount:flux-system:a' }, true],
  ['cluster-admin', { kind: 'Group', name: 'system:serviceaccounts:flux-system' }, true],
  ['cluster-admin', { kind: 'ServiceAccount', name: 'flux-system', namespace: 'other' }, false],
  ['cluster-admin', { kind: 'User', name: 'system:serviceaccount:flux-system-2:a' }, false],
  ['view', { kind: 'ServiceAccount', name: 'a', namespace: 'flux-system' }, false],
])('a binding of %s to %j makes an administrator in flux-system: %s', (name, subject, expected) => {
  expect(makesAdminIn('flux-system', { roleRef: { name }, subjects: [subject] })).toBe(expected);
});

it.each<[string, Permit, string | undefined]>([
  ["heal acts as the owner's account", decide(HEAL, { actAs: ACCOUNT }), ACCOUNT],
  ['undo acts as the account in the journal', decide({ ...UNDO, healedAs: ACCOUNT }), ACCOUNT],
  ["undo prefers the owner's", decide({ ...UNDO, healedAs: `${ACCOUNT}-old` }, { actAs: ACCOUNT }), ACCOUNT],
  ['undo takes no other user from the journal', decide({ ...UNDO, healedAs: 'admin' }), undefined],
  ['a managed object names its own', decide({ ...CLEAR, actAs: ACCOUNT }, { actAs: 'other' }), ACCOUNT],
])('%s', (_, permit, user) => {
  expect(permit.actAs).toBe(user);
});
