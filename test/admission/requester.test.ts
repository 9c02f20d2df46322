import { expect, it } from 'vitest';
import { isInfrastructure, isPerson, showsPersonsTool } from '../../src/admission/requester.js';
import type { AdmissionRequest } from '../../src/admission/server.js';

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

const account = (name: string, namespace = 'tools') => ({ user: `system:serviceaccount:${namespace}:${name}` });
const using = (fieldManager: string) => ({ options: { fieldManager } });
/** A client that sets no field manager shows only in managedFields, under its program's name. */
const recordedAs = (manager: string) => ({ oldObject: ownedBy({}), object: ownedBy({ [manager]: 'a' }) });
const removal = { oldObject: ownedBy({ helm: 'a' }), object: ownedBy({}) };
const [deletion, scale] = [{ operation: 'DELETE' }, { subresource: 'scale' }];

it.for<[string, Partial<AdmissionRequest>, boolean]>([
  ['a user with kubectl', using('kubectl-edit'), true],
  ["a user under a program's name", using('some-operator'), true],
  ["a user's removal", removal, true],
  ["a user's deletion", deletion, true],
  ["a user's scale", scale, true],
  ['a user whose name only resembles an account', { user: 'oidc:system:serviceaccount:a:b' }, true],
  ['a user with helm', using('helm'), false],
  ['a user with keelson undo', using('keelson-undo'), false],
  ['a node', { user: 'system:node:one' }, false],
  ['an account with kubectl', { ...account('ci'), ...using('kubectl-patch') }, true],
  ['an account with k9s', { ...account('ci'), ...recordedAs('k9s') }, true],
  ['an account with a tool that a policy names', { ...account('ci'), ...using('our-portal') }, true],
  ['an account with kubectl on a scale', { ...account('ci'), ...scale, ...using('kubectl-patch') }, true],
  ['an account of kube-system with a dashboard', { ...account('admin', 'kube-system'), ...using('headlamp') }, true],
  ['a deletion by an account of kube-system', { ...account('headlamp', 'kube-system'), ...deletion }, false],
  ["an edit in Argo CD's console", { ...account('argocd-server'), ...recordedAs('argocd-server') }, true],
  ["a deletion in Argo CD's console", { ...account('argocd-server'), ...deletion }, true],
  ["an edit in Rancher's UI", { ...account('cattle', 'cattle-system'), ...recordedAs('agent') }, true],
  ['an MCP server', { ...account('assistant'), ...recordedAs('kubernetes-mcp-server') }, true],
  ['an operator of MCP servers', { ...account('tools'), ...recordedAs('mcp-operator') }, false],
  ['a scale in a dashboard', { ...account('kubernetes-dashboard'), ...scale }, true],
  ['Argo CD removing a key, which names no manager', { ...account('argocd-server'), ...removal }, false],
  ['Argo Rollouts', { ...account('argo-rollouts'), ...recordedAs('rollouts-controller') }, false],
  ['Flagger', { ...account('flagger'), ...recordedAs('flagger') }, false],
  ['Flagger losing a field', { ...account('flagger'), ...removal }, false],
  ['Reloader', { ...account('reloader-reloader'), ...using('Reloader') }, false],
  ['Reloader deleting a Job', { ...account('reloader-reloader'), ...deletion }, false],
  ["Rancher's controllers deleting", { ...account('rancher', 'cattle-system'), ...deletion }, false],
  ['some agent scaling', { ...account('agent'), ...scale }, false],
  ['a scaler', { ...account('keda-operator'), ...scale }, false],
  ["a program under a console's account", { ...account('headlamp'), ...scale, ...using('night-scaler') }, false],
])('whether it is a person: %s', ([, request, expected]) => {
  expect(isPerson({ ...edit, ...request }, ['our-*'])).toBe(expected);
});

it.for([
  'system:cloud-controller-manager',
  'system:addon-manager',
  'system:cluster-autoscaler',
  'system:vpa-updater',
  'system:l7-lb-controller-neg',
  'system:k3s-supervisor',
  'eks:addon-manager',
  'eks:fargate-scheduler',
  'aksService',
])('takes %s for a program whose writes are judged, also with kubectl', (user) => {
  for (const write of [using('kubectl-client-side-apply'), deletion, scale]) {
    const request = { ...edit, ...write, user };
    expect([isPerson(request, []), isInfrastructure(request)]).toEqual([false, false]);
  }
});

it.for([
  'system:admin',
  'system:anonymous',
  'kube:admin',
  'eks:support-engineer',
  'masterclient',
  'release-manager',
  'oidc:system:addon-manager',
  'system:serviceaccount:tools:release-manager',
])('takes %s with kubectl for a person', (user) => {
  expect(isPerson({ ...edit, ...using('kubectl-edit'), user }, [])).toBe(true);
});

it.for<[string, Partial<AdmissionRequest>, boolean]>([
  ['kubectl', using('kubectl-edit'), true],
  ['an unknown client', using('some-operator'), false],
  ["a user's deletion", deletion, false],
  ["a console's deletion", { ...account('argocd-server'), ...deletion }, true],
])("whether a request shows a person's tool: %s", ([, request, expected]) => {
  expect(showsPersonsTool({ ...edit, ...request }, [])).toBe(expected);
});
