import { afterAll, expect, it } from 'vitest';
import { serve, startRegistry } from '../../support/chart-servers.js';
import { cluster } from '../../support/shared-cluster.js';
import { newStore, started, stopServers } from './store.js';

afterAll(stopServers);
const registry = await started(startRegistry(cluster));
const first = await registry.publish({}, '1.0.0');
const second = await registry.publish({}, '1.1.0+build');
const repository = { kind: 'registry', url: registry.url, chart: 'app', plainHttp: true } as const;
const artifact = { kind: 'oci', url: `${registry.url}/app`, plainHttp: true } as const;

it('finds a chart by version, range or digest', async () => {
  const { get } = newStore();
  expect(await get({ ...repository, version: '1.0.0' })).toMatchObject({ identity: 'app@1.0.0', ociDigest: first });
  expect(await get({ ...repository, version: '1.x' })).toMatchObject({ version: '1.1.0+build', ociDigest: second });
  expect(await get({ ...repository, digest: first })).toMatchObject({ identity: `app@1.0.0 ${first}` });
  expect(await get({ ...artifact, semver: '*', semverFilter: '\\.0$' })).toMatchObject({ ociDigest: first });
  await expect(get({ ...artifact, digest: first, mediaType: 'text/plain' })).rejects.toThrow('no layer of type');
});

it('follows a tag that moves, and puts the digest in the version', async () => {
  const { get, clock } = newStore({ major: 3 });
  for (const [digest, version] of [
    [first, '1.0.0'],
    [second, '1.1.0'],
  ] as const) {
    await cluster.run(['crane', 'tag', `${artifact.url.replace('oci://', '')}@${digest}`, 'latest']);
    clock.now += 60_000;
    expect((await get(artifact, { reconcileStrategy: 'Revision' })).version).toBe(`${version}+${digest.slice(7, 19)}`);
  }
});

it('trades a password or a .dockerconfigjson for a token', async () => {
  const auth = { username: 'ann', password: 'hunter2' };
  const tokens = await started(serve((_request, response) => response.end('{"token":"granted"}'), { auth }));
  const front = await started(
    serve((request, response) => {
      if (request.headers.authorization === 'Bearer granted')
        response.writeHead(307, { location: `http://${new URL(registry.url).host}${request.url}` }).end();
      else response.writeHead(401, { 'www-authenticate': `Bearer realm="${tokens.url}",service="test"` }).end();
    }),
  );
  const { host } = new URL(front.url);
  const source = { ...repository, url: `oci://${host}/charts` };
  const { get } = newStore();
  await expect(get(source)).rejects.toThrow('Check the credentials');
  await get({ ...source, auth });
  await get({ ...source, dockerConfigJson: JSON.stringify({ auths: { [host]: { auth: btoa('ann:hunter2') } } }) });
});
