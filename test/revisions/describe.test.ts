import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import type { FullRecord } from '../../src/helm/record.js';
import type { RevisionRef, StoredRelease } from '../../src/helm/revision-ref.js';
import type { ApiKind } from '../../src/kube/resource.js';
import type { Policy } from '../../src/policy/policy.js';
import { combine } from '../../src/policy/settings.js';
import { crossplane } from '../../src/release/owners/crossplane.js';
import { flux } from '../../src/release/owners/flux.js';
import type { OwnerType } from '../../src/release/owners/owner.js';
import { withSettingsOnly } from '../../src/release/owners/owner-index.js';
import { releasedByHand } from '../../src/release/state/revision-authors.js';
import { RevisionLog } from '../../src/revisions/describe.js';
import { deployment, object, service } from '../support/manifests.js';

interface Given {
  revision?: number;
  values?: JsonObject;
  manifest?: string;
  description?: string;
  version?: string;
  storedBy?: string;
}
const refOf = (revision: number, status = 'superseded') =>
  ({ name: 'app', revision, status, createdAt: 0, storedBy: 'helm' }) as RevisionRef;

function latestOf(revisions: Given[], policies: Policy[] = []) {
  const log = new RevisionLog(combine(policies));
  for (const [index, { revision = index + 1, version = '1.0.0', storedBy = 'helm', ...given }] of revisions.entries()) {
    const record = { values: {}, manifest: '', description: '', hooks: [], targetNamespace: 'shop', ...given };
    log.add({ ...refOf(revision), storedBy }, { ...record, chart: { name: 'app', version } } as unknown as FullRecord);
  }
  return log.report([])[0];
}
const secret = (text: string) => object('v1', 'Secret', `stringData: {url: "${text}"}`);

it.each<[string, Given[], object]>([
  ['an install', [{ values: { a: { b: 1 } } }], { action: 'install', values: [{ field: 'a.b', after: 1 }] }],
  ['a rollback', [{}, { description: 'Rollback to 1' }], { action: 'rollback', values: [] }],
  [
    'a new chart',
    [{}, { version: '2.0.0' }],
    { action: 'upgrade', chart: { version: '2.0.0', before: { version: '1.0.0' } } },
  ],
  [
    'one after a pruned one',
    [{ revision: 4, values: { a: 1 } }],
    { values: [], unknown: expect.stringContaining('Revision 3') },
  ],
  [
    'a value that goes into a Secret',
    [{ values: { seed: 'first-words' }, manifest: secret('at first-words') }, { values: { seed: 'other' } }],
    { values: [{ field: 'seed', before: '(hidden)', after: '(hidden)' }] },
  ],
  ['a credential', [{}, { values: { password: 'hunter2' } }], { values: [{ after: '(hidden)' }] }],
  [
    'a risk in a field',
    [{ manifest: deployment() }, { manifest: deployment({ container: 'securityContext: {privileged: true},' }) }],
    { risks: [{ object: { kind: 'Deployment' }, reason: expect.stringContaining('privileged') }] },
  ],
  [
    'a risky new object',
    [{ manifest: deployment() + service('type: LoadBalancer,') }],
    { risks: [{ object: { kind: 'Service' } }] },
  ],
  [
    'a lost NetworkPolicy',
    [{ manifest: object('networking.k8s.io/v1', 'NetworkPolicy', '') }, {}],
    { risks: [{ field: '' }] },
  ],
])('describes %s', (_, revisions, expected) => expect(latestOf(revisions)).toMatchObject(expected));

const ownedBy = (type: OwnerType, spec: JsonObject) => {
  const kind = type.kinds[0] as ApiKind;
  const owner = { apiVersion: `${kind.group}/v2`, kind: kind.kind, metadata: { name: 'app', namespace: 'shop' }, spec };
  return [type.ownerOf(withSettingsOnly(kind, owner), () => []).policy];
};
const fromSecret = { secretKeyRef: { name: 'a' } };

it.each([
  ['a HelmRelease with a ConfigMap', ownedBy(flux, { valuesFrom: [{ kind: 'ConfigMap' }] }), 'words'],
  ['a HelmRelease with a Secret', ownedBy(flux, { valuesFrom: [{ kind: 'Secret' }] }), '(hidden)'],
  ['a Release with plain values', ownedBy(crossplane, { forProvider: { set: [{ value: 'a' }] } }), 'words'],
  ['a Release with a Secret', ownedBy(crossplane, { forProvider: { valuesFrom: [fromSecret] } }), '(hidden)'],
  [
    'a Release that sets from one',
    ownedBy(crossplane, { forProvider: { set: [{ valueFrom: fromSecret }] } }),
    '(hidden)',
  ],
  ['an owner that is not known', [], '(hidden)'],
])('masks the values of %s', (_, policies, after) =>
  expect(latestOf([{ values: { a: 'words' }, storedBy: 'helm-controller' }], policies)?.values).toMatchObject([
    { after },
  ]),
);

it.each([
  ['deployer hand hand', [3, 2], 1],
  ['deployer hand deployer', [], 3],
  ['deployer hand failed', [2], 1],
  ['deployer hand unknown', [], 3],
  ['hand', [1], undefined],
])('finds what is by hand in: %s', (history, byHand, lastDeployed) => {
  const kinds = history.split(' ');
  const revisions = kinds.map((kind, index) => refOf(index + 1, kind === 'failed' ? kind : undefined));
  const authors = kinds.flatMap((kind, index) =>
    kind === 'unknown' ? [] : { revision: index + 1, at: '1970-01-01T00:00:00Z', user: kind, byHand: kind === 'hand' },
  );
  const found = releasedByHand({ revisions } as unknown as StoredRelease, authors);
  expect([found.revisions.map(({ revision }) => revision), found.lastDeployed?.revision]).toEqual([
    byHand,
    lastDeployed,
  ]);
});
