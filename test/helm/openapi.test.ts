import { expect, it } from 'vitest';
import { objectIn } from '../../src/helm/answers.js';
import { HelmOpenApi } from '../../src/helm/openapi.js';
import type { KubeReader } from '../../src/kube/client.js';
import { OpenApi } from '../../src/kube/discovery.js';

const kind = { 'x-kubernetes-group-version-kind': { group: 'apps', version: 'v1', kind: 'Deployment' } };
const parameter = { name: 'fieldValidation', in: 'query' };

it('gives a known Helm the parameters of each PATCH, and reads them again when the hash changes', async () => {
  let reads = 0;
  const patch = { ...kind, parameters: [{ ...parameter, description: 'long' }], responses: {} };
  const getPath = async () => ({ info: { version: ++reads }, paths: { '/a': { get: {}, patch }, '/b': { get: {} } } });
  const openApi = new HelmOpenApi(new OpenApi({ getPath } as unknown as KubeReader));
  const ask = async (hash: string, helm = '4.2.0') => {
    const path = `/openapi/v3/apis/apps/v1?hash=${hash}&timeout=32s`;
    const headers = { 'user-agent': `Helm/${helm}` };
    return objectIn((await openApi.answer({ method: 'GET', path, headers, body: Buffer.alloc(0) })) ?? {});
  };
  expect((await ask('A'))?.paths).toEqual({ '/a': { patch: { ...kind, parameters: [parameter] } } });
  expect([(await ask('A', '3.14.4'))?.info, (await ask('B'))?.info]).toEqual([{ version: 1 }, { version: 2 }]);
  expect([await ask('B', '4.3.0'), await ask('B', '4.20.0')]).toEqual([undefined, undefined]);
});
