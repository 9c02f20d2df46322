import { expect, it } from 'vitest';
import { isInfrastructure } from '../../../src/engine/admission/requester.js';
import type { AdmissionRequest } from '../../../src/kube/admission.js';

const edit: AdmissionRequest = {
  uid: '1',
  operation: 'UPDATE',
  group: '',
  plural: 'configmaps',
  user: 'ann',
  groups: [],
  dryRun: false,
  options: {},
};
const ownedBy = (owners: Record<string, string>) => ({
  metadata: {
    managedFields: Object.entries(owners).map(([manager, key]) => ({
      manager,
      operation: 'Update',
      fieldsV1: { 'f:data': { [`f:${key}`]: {} } },
    })),
  },
});

it.for<[string, Partial<AdmissionRequest>, boolean]>([
  ['kubectl', { options: { fieldManager: 'kubectl-edit' } }, false],
  ['helm', { options: { fieldManager: 'helm' } }, true],
  ['helm-controller', { options: { fieldManager: 'helm-controller' } }, true],
  ['Keelson', { options: { fieldManager: 'keelson' } }, true],
  ['the HPA controller', { user: 'system:serviceaccount:kube-system:horizontal-pod-autoscaler' }, true],
  [
    'a dashboard login in kube-system',
    { user: 'system:serviceaccount:kube-system:admin', options: { fieldManager: 'headlamp' } },
    false,
  ],
  ['a kubelet', { user: 'system:node:one' }, true],
  ['an account of another namespace', { user: 'system:serviceaccount:ci:deployer' }, false],
  ['helm, known only from managedFields', { oldObject: ownedBy({}), object: ownedBy({ helm: 'a' }) }, true],
  ['curl, beside helm', { oldObject: ownedBy({ helm: 'a' }), object: ownedBy({ helm: 'a', curl: 'b' }) }, false],
  ["a person's deletion", { operation: 'DELETE', oldObject: ownedBy({ helm: 'a' }) }, false],
  [
    'a deletion of a Namespace',
    { operation: 'DELETE', plural: 'namespaces', options: { preconditions: { uid: '2' } } },
    false,
  ],
  ['a deletion of one instance', { operation: 'DELETE', options: { preconditions: { uid: '2' } } }, true],
])('%s', ([, request, expected]) => {
  expect(isInfrastructure({ ...edit, ...request })).toBe(expected);
});
