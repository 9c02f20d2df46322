import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { NotTrustedError } from '../../src/kube/api-error.js';
import { Confinement } from '../../src/release/confinement.js';

async function verdict(request: string, rules: Json[] = []): Promise<string> {
  const [method = '', path = ''] = request.split(' ');
  try {
    await new Confinement('team', 'Pass --trust team.', async () => rules).check({ method, path });
    return 'allowed';
  } catch (error) {
    if (error instanceof NotTrustedError) return error.message;
    throw error;
  }
}

const HOME = '/api/v1/namespaces/team';
const RBAC = '/apis/rbac.authorization.k8s.io/v1';

it.each([
  'GET /version?timeout=32s',
  'GET /apis',
  'GET /apis/apps/v1',
  'GET /openapi/v3/apis/apps/v1?hash=0A',
  `GET ${HOME}`,
  `GET ${HOME}/secrets?labelSelector=owner%3Dhelm`,
  `GET ${HOME}/pods?watch=true`,
  `GET ${HOME}/pods/hook/log`,
  `GET ${HOME}/resourcequotas/default`,
  `POST ${HOME}/configmaps?fieldManager=helm`,
  `DELETE ${HOME}/services/app`,
  'PATCH /apis/apps/v1/namespaces/team/deployments/app?force=true',
])('allows %s', async (request) => expect(await verdict(request)).toBe('allowed'));

it.each([
  ['GET /api/v1/namespaces/other/secrets/key', 'read or write secrets/key in the namespace other'],
  ['GET /api/v1/secrets', 'read secrets across the cluster'],
  ['GET /api/v1/namespaces', 'read namespaces across the cluster'],
  ['GET /api/v1/namespaces/other', 'read or write namespaces/other'],
  ['GET /api/v1/nodes/team', 'read or write nodes/team'],
  [`GET ${RBAC}/namespaces/team/roles/app`, 'read or write roles/app, which the edit ClusterRole may not'],
  ['GET /api/v1/namespaces/other/pods/app/log', 'in the namespace other'],
  [`POST ${RBAC}/clusterrolebindings`, 'write clusterrolebindings across the cluster'],
  [`POST ${RBAC}/namespaces/team/rolebindings`, 'write rolebindings, which the edit ClusterRole may not'],
  [`PATCH ${HOME}`, 'write namespaces/team'],
  [`DELETE ${HOME}/resourcequotas/default`, 'write resourcequotas/default'],
  [`PUT ${HOME}/finalize`, 'send the request'],
  [`DELETE ${HOME}/secrets`, 'send the request'],
  [`POST ${HOME}/serviceaccounts/app/token`, 'send the request'],
  [`GET ${HOME}/pods/app/exec`, 'send the request'],
  [`GET ${HOME}/secrets/..%2F..%2Fother`, 'send the request'],
  ['GET /openapi/v3/../../api/v1/secrets', 'send the request'],
  ['GET /api/v1/watch/secrets', 'send the request'],
  ['GET /metrics', 'send the request'],
  ['POST /apis', 'send the request'],
])('refuses %s', async (request, why) => {
  expect(await verdict(request)).toMatch(new RegExp(`^The namespace team is not trusted .*${why}.*--trust team`));
});

it('allows the kinds that are aggregated to the edit ClusterRole, and only in the namespace', async () => {
  const rules = [{ apiGroups: ['example.test'], resources: ['widgets'], verbs: ['get', 'create', 'update'] }];
  expect(await verdict('POST /apis/example.test/v1/namespaces/team/widgets', rules)).toBe('allowed');
  expect(await verdict('GET /apis/example.test/v1/namespaces/team/widgets', rules)).toContain('may not');
  expect(await verdict('POST /apis/example.test/v1/widgets', rules)).toContain('across the cluster');
});

it('allows no write outside the namespace, whatever the edit ClusterRole may do', async () => {
  const everything = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
  const segment = fc.constantFrom('namespaces', 'team', 'other', 'secrets', '..', '%2e%2e', '', 'a?/namespaces/team');
  const requests = fc.tuple(fc.constantFrom('POST', 'PUT', 'DELETE'), fc.array(segment, { maxLength: 5 }));
  for (const [method, segments] of fc.sample(requests, { seed: 3, numRuns: 3000 })) {
    const path = `/api/v1/${segments.join('/')}`;
    if ((await verdict(`${method} ${path}`, everything)) === 'allowed')
      expect(new URL(path, 'https://cluster.test').pathname).toMatch(/^\/api\/v1\/namespaces\/team\/[^/]/);
  }
});
