import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { digestOfBytes } from '../../../src/common/json-text.js';
import type { RepositorySource } from '../../../src/manage/sources/chart-request.js';
import { highestMatch } from '../../../src/manage/sources/fetching.js';
import { clientCertificate, createAuthority, serverCertificate } from '../../support/certificates.js';
import {
  type ChartRepository,
  packChart,
  type ServerOptions,
  serve,
  startChartRepository,
} from '../../support/chart-servers.js';
import { cluster } from '../../support/shared-cluster.js';
import { fileOf, newStore, started, stopServers } from './store.js';

afterAll(stopServers);
const auth = { username: 'ann', password: 'hunter2' };

async function repository(options?: ServerOptions): Promise<ChartRepository & { source: RepositorySource }> {
  const server = await started(startChartRepository(cluster, options));
  await server.publish({ 'values.yaml': 'a: {b: 1, c: 1}', 'prod.yaml': 'a: {c: 2}' }, '1.0.0');
  return { ...server, source: { kind: 'repository', url: server.url, chart: 'app' } };
}

it.each([
  ['*', '2.0.0'],
  ['1.x', 'v1.10'],
  ['1.2.0', '1.2.0'],
  ['>= 1.0, < 2, != 1.10.0', '1.2.0'],
  ['~1.2 || 0.x', '1.2.0'],
  ['>=1.0.0-0', '3.0.0-rc.1'],
  ['>=1-0', '3.0.0-rc.1'],
  ['4.x', undefined],
])('resolves the range %s to %s', (range, version) => {
  expect(highestMatch(['1.2.0', 'v1.10', '2.0.0', '3.0.0-rc.1', 'latest'], range)).toBe(version);
});

describe('the cache', () => {
  it('shares one fetch, and asks again only after the interval or for a new token', async () => {
    const { source, requests, publish } = await repository();
    const { get, clock } = newStore();
    await Promise.all([get(source), get(source), get(source)]);
    await publish({}, '1.1.0');
    expect((await get(source)).version).toBe('1.0.0');
    expect(requests).toHaveLength(2);
    clock.now += 60_000;
    expect((await get(source, { frozen: true })).version).toBe('1.0.0');
    expect((await get(source)).version).toBe('1.1.0');
    for (const refresh of ['a', 'b', 'a', 'b']) await get(source, { refresh });
    expect(requests.slice(4).map(({ path }) => path)).toEqual(['/index.yaml', '/index.yaml']);
  });

  it('does not fall back on the last chart after a failure', async () => {
    const { source, stop } = await repository();
    const { get } = newStore();
    await get(source);
    await stop();
    await expect(get(source, { refresh: 'now' })).rejects.toThrow('ECONNREFUSED');
    await expect(get(source)).rejects.toThrow('ECONNREFUSED');
  });

  it('keeps a superseded chart for an hour, since a release may still be using it', async () => {
    const { source, publish } = await repository();
    const { get, clock } = newStore();
    const old = await get(source);
    await publish({}, '1.1.0');
    const latest = await get(source, { refresh: 'now' });
    const keptAfter = async (ms: number) => {
      clock.now += ms;
      await get(source);
      return [old, latest].map(({ path }) => existsSync(path));
    };
    expect(await keptAfter(3_599_000)).toEqual([true, true]);
    expect(await keptAfter(1000)).toEqual([false, true]);
  });

  it('removes a chart that nobody asks for', async () => {
    const { source } = await repository();
    const { get, clock } = newStore();
    const { path } = await get(source);
    clock.now += 2 * 3_600_000;
    await expect(get({ ...source, version: '9.x' })).rejects.toThrow('No version matches "9.x"');
    expect(existsSync(path)).toBe(false);
  });

  it('hands nothing to other credentials, and never quotes them', async () => {
    const { source } = await repository({ auth });
    const { get } = newStore();
    await get({ ...source, auth });
    await expect(get(source)).rejects.toThrow('status 401');
    const url = `${source.url.replace('//', '//ann:s3cret@')}?token=s3cret`;
    await expect(get({ ...source, url })).rejects.toThrow(/^(?!.*s3cret).*status 401/);
  });
});

describe('an HTTP repository', () => {
  it.each([3, 4] as const)('gives Helm %i a chart with its values files merged', async (major) => {
    const { source } = await repository();
    const { get } = newStore({ major });
    const valuesFiles = ['values.yaml', 'absent.yaml', 'prod.yaml'];
    const chart = await get(source, { valuesFiles, ignoreMissingValuesFiles: true });
    expect(JSON.parse(await cluster.helm(major, 'show', 'values', chart.path))).toEqual({ a: { b: 1, c: 2 } });
    await expect(get(source, { valuesFiles })).rejects.toThrow('no values file absent.yaml');
  });

  it('checks the server against the CA, and shows a client certificate', async () => {
    const authority = await createAuthority();
    const { source } = await repository({ tls: { ...(await serverCertificate(authority)), requestCert: true } });
    const { ca, cert, key } = await clientCertificate(authority, 'ann');
    const { get } = newStore();
    await expect(get({ ...source, tls: { cert, key } })).rejects.toThrow('certificate');
    await expect(get({ ...source, tls: { ca } })).rejects.toThrow('failed');
    await get({ ...source, tls: { ca, cert, key } });
    await get({ ...source, tls: { cert, key, skipVerify: true } });
  });

  it("reads helm's own index, and sends credentials to another host only with passCredentials", async () => {
    const other = await repository({ auth });
    const folder = (await packChart(cluster, {}, '1.0.0')).replace('/chart.tgz', '');
    await cluster.helm(4, 'repo', 'index', folder, '--url', other.url);
    const index = readFileSync(`${folder}/index.yaml`, 'utf8').replace('chart.tgz', 'app-1.0.0.tgz');
    const { url } = await started(serve((_request, response) => response.end(index), { auth }));
    const { get } = newStore();
    await expect(get({ ...other.source, url, auth })).rejects.toThrow('status 401');
    await get({ ...other.source, url, auth, passCredentials: true });
  });

  it('drops credentials at a redirect to another host', async () => {
    const other = await repository();
    const location = `${other.url}/app-1.0.0.tgz`;
    const { url } = await started(serve((_request, response) => response.writeHead(302, { location }).end(), { auth }));
    await newStore().get({ kind: 'archive', url, auth });
    expect(other.requests).toEqual([{ path: '/app-1.0.0.tgz', authorization: undefined }]);
  });

  it.each(['indexBytes', 'downloadBytes', 'chartBytes', 'chartFiles'])('keeps to the limit on %s', async (limit) => {
    const { source } = await repository();
    await expect(newStore({ limits: { [limit]: 2 } }).get(source)).rejects.toThrow(/(larger|more) than 2 /);
  });

  it('refuses a values file that is too large to parse', async () => {
    const { source, publish } = await repository();
    await publish({ 'prod.yaml': `a: ${'x'.repeat(3 << 20)}` }, '1.1.0');
    await expect(newStore().get(source, { valuesFiles: ['prod.yaml'] })).rejects.toThrow(
      'prod.yaml is larger than 2 MiB',
    );
  });

  it('reads an index and a chart that go through the disk', async () => {
    const { url, publish } = await repository();
    const noise = randomBytes(2 << 20).toString('base64');
    await publish({ 'noise.txt': noise }, '1.1.0');
    const index = `note: ${noise}\nentries:\n  app:\n  - version: 1.1.0\n    urls: ["${url}/app-1.1.0.tgz"]\n`;
    const large = await started(serve((_request, response) => response.end(index)));
    const { get } = newStore();
    const sources = ['1.x', '1.1.x', '*'].map((version) => ({
      kind: 'repository' as const,
      url: large.url,
      chart: 'app',
      version,
    }));
    const charts = await Promise.all(sources.map((source) => get(source)));
    expect(charts.map((chart) => fileOf(chart, 'noise.txt') === noise)).toEqual([true, true, true]);
  });

  it('gives up on a server that does not answer', async () => {
    const { url } = await started(serve(() => {}));
    await expect(newStore().get({ kind: 'archive', url }, { timeoutMs: 50 })).rejects.toThrow('raise the timeout');
  });
});

describe('an archive', () => {
  async function served(bytes: Buffer): Promise<{ url: string; digest: string }> {
    const { url } = await started(serve((_request, response) => response.end(bytes)));
    return { url, digest: digestOfBytes(bytes) };
  }

  it('from source-controller is used only if its digest matches', async () => {
    const artifact = await served(readFileSync(await packChart(cluster, { 'values.yaml': 'a: 1' }, '1.0.0')));
    const { get } = newStore();
    expect(fileOf(await get({ kind: 'artifact', ...artifact }), 'values.yaml')).toBe('a: 1');
    const digest = digestOfBytes(Buffer.from('other'));
    await expect(get({ kind: 'artifact', ...artifact, digest })).rejects.toThrow('does not match its digest');
  });

  it.each([
    ['link', 'is a link'],
    ['../outside', 'leaves the archive'],
  ])('is refused for the entry %s', async (entry, message) => {
    const folder = cluster.folder({ 'in/Chart.yaml': '', outside: '' });
    symlinkSync('../outside', `${folder}/in/link`);
    await cluster.run(['tar', '-Pczf', '../a.tgz', 'Chart.yaml', entry], { cwd: `${folder}/in` });
    const { url } = await served(readFileSync(`${folder}/a.tgz`));
    await expect(newStore().get({ kind: 'archive', url })).rejects.toThrow(message);
  });

  it('of many files, large and empty, is unpacked whole', async () => {
    const files = Object.fromEntries(
      Array.from({ length: 200 }, (_, i) => [`files/${i % 7}/${i}`, 'x'.repeat((i % 3) * 90_000)]),
    );
    const { url } = await served(readFileSync(await packChart(cluster, files, '1.0.0')));
    const chart = await newStore().get({ kind: 'archive', url });
    expect(Object.keys(files).filter((name) => fileOf(chart, name) !== files[name])).toEqual([]);
  });

  it('that is not one is refused', async () => {
    const { url } = await served(Buffer.from('<html>'));
    await expect(newStore().get({ kind: 'archive', url })).rejects.toThrow('not a sound .tar.gz');
  });
});
