import { expect, it } from 'vitest';
import {
  isStillWanted,
  ManagedReleases,
  policyOf,
  type ReleaseClaim,
} from '../../src/manage/lifecycle/managed-releases.js';
import type { Policy } from '../../src/policy/policy.js';
import { fluxOwner } from '../../src/release/owners/flux.js';
import { Permit } from '../../src/release/permit.js';
import type { Release } from '../../src/release/release.js';
import type { ControllerEvent } from '../../src/report/events.js';

const ACCOUNT = 'system:serviceaccount:team:deployer';

function ownerWith(spec: object, uid = 'uid') {
  const metadata = { name: 'app', namespace: 'team', uid };
  return fluxOwner({ apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', metadata, spec: { ...spec } });
}

function claimAs(actAs?: string): ReleaseClaim {
  const target = { name: 'app', namespace: 'team', targetNamespace: 'team', actAs };
  return { ref: { ...ownerWith({}).ref, uid: 'uid' }, target, releasedDigests: ['own'], governs: true };
}

it.each([
  ['holds while the values change', ownerWith({ values: { a: 1 } }), true],
  ['ends with another release name', ownerWith({ releaseName: 'other' }), false],
  ['ends with another storage namespace', ownerWith({ storageNamespace: 'other' }), false],
  ['ends with another cluster', ownerWith({ kubeConfig: { secretRef: { name: 'other' } } }), false],
  ['ends when the object is made anew', ownerWith({}, 'another'), false],
])('a claim %s', (_, owner, holds) => expect(isStillWanted(claimAs(), owner)).toBe(holds));

const own = { manifestDigest: 'own', targetNamespace: 'team' };

it.each([
  ['a trusted object released it', { trusted: true }, true],
  ['an account released it', { actAs: ACCOUNT, names: 'deployer' }, true],
  ['a confined object released it', {}, false],
  ['the object has dropped its account since', { actAs: ACCOUNT }, false],
  ['it has been replaced', { trusted: true, head: { ...own, manifestDigest: 'forged' } }, false],
  ['its record has been given another namespace', { trusted: true, head: { ...own, targetNamespace: 'shop' } }, false],
  ['a forged revision is in force beneath it', { trusted: true, older: { ...own, manifestDigest: 'forged' } }, false],
] as [string, { trusted?: boolean; actAs?: string; names?: string; head?: object; older?: object }, boolean][])(
  'judges the trust of a manifest when %s',
  (_, { trusted = false, actAs, names, head = own, older = head }, expected) => {
    const release = { head, objects: [{ declarations: [{ revision: older }] }] } as unknown as Release;
    const owner = ownerWith({ serviceAccountName: names });
    expect(policyOf(claimAs(actAs), owner, release, trusted).trustsManifest).toBe(expected);
  },
);

it('trusts no hook for the sake of a manifest, and lets a policy overrule that trust', () => {
  const managed = { label: 'managed', digest: 'managed', trustsManifest: true };
  const decide = (...more: Policy[]) => Permit.decide(claimAs().target, [managed, ...more], { purpose: 'watch' });
  expect(decide()).toMatchObject({ trusted: true, trustsWholeRecord: false });
  expect(decide({ label: 'policy', digest: 'policy', trusted: false }).trusted).toBe(false);
});

it('wakes the object that claims a release for each new revision, and once for each change of its pauses', () => {
  const releases = new ManagedReleases(undefined as never, undefined as never, { emit: () => undefined } as never);
  releases.set('key', claimAs());
  const subject = { name: 'app', namespace: 'team' };
  const woken = (event: object) => releases.affectedBy(event as ControllerEvent);
  const paused = { kind: 'state-seen', subject, state: { pauses: [{ until: 'noon' }] } };
  expect(woken({ kind: 'revision-changed', release: subject })).toEqual(['key']);
  expect(woken({ kind: 'revision-changed', release: subject, cluster: 'other' })).toEqual([]);
  expect([woken(paused), woken(paused)]).toEqual([['key'], []]);
  expect([woken({ kind: 'release-gone', subject }), woken(paused)]).toEqual([[], ['key']]);
  expect(woken({ kind: 'state-seen', subject })).toEqual(['key']);
});
