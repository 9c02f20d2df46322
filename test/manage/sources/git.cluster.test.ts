import { once } from 'node:events';
import { existsSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, expect, it } from 'vitest';
import type { GitSource } from '../../../src/manage/sources/chart-request.js';
import { serverCertificate } from '../../support/certificates.js';
import {
  type GitRepository,
  type ServerOptions,
  startChartRepository,
  startGitRepository,
} from '../../support/chart-servers.js';
import { cluster } from '../../support/shared-cluster.js';
import { fileOf, newStore, started, stopServers } from './store.js';

afterAll(stopServers);
const chartYaml = (version: string, name = 'app'): string => `apiVersion: v2\nname: ${name}\nversion: ${version}\n`;

async function repository(options?: ServerOptions): Promise<GitRepository & { source: GitSource; first: string }> {
  const server = await started(startGitRepository(cluster, options));
  const first = await server.commit({ 'app/Chart.yaml': chartYaml('1.0.0'), 'app/values.yaml': 'a: 1' }, 'v1.0.0');
  return { ...server, first, source: { kind: 'git', url: server.url, ref: {}, path: './app' } };
}

it('checks out a branch, a tag, a range, a ref or a commit', async () => {
  const { source, commit, git, first } = await repository();
  await git('update-ref', 'refs/pull/1/head', await commit({ 'app/Chart.yaml': chartYaml('1.1.0') }, 'v1.1.0'));
  await commit({ 'app/Chart.yaml': chartYaml('2.0.0') });
  const { get } = newStore();
  const refs = [
    {},
    { tag: 'v1.0.0' },
    { semver: '1.x', tag: 'v1.0.0' },
    { name: 'refs/pull/1/head' },
    { commit: first },
  ];
  const charts = await Promise.all(refs.map((ref) => get({ ...source, ref })));
  expect(charts.map(({ version }) => version)).toEqual(['2.0.0', '1.0.0', '1.1.0', '1.1.0', '1.0.0']);
  await expect(get({ ...source, ref: { branch: 'absent' } })).rejects.toThrow('has no refs/heads/absent');
});

it('counts a commit as a new chart only under Revision', async () => {
  const { source, commit } = await repository();
  const { get, clock } = newStore();
  const before = await get(source);
  const id = await commit({ 'app/values.yaml': 'a: 2' });
  clock.now += 60_000;
  expect(await get(source)).toMatchObject({ identity: before.identity, path: before.path });
  const chart = await get(source, { reconcileStrategy: 'Revision' });
  expect([chart.version, fileOf(chart, 'values.yaml')]).toEqual([`1.0.0+${id.slice(0, 12)}`, 'a: 2']);
});

it.each([3, 4] as const)('builds dependencies that Helm %i renders, at their locked versions', async (major) => {
  const charts = await started(startChartRepository(cluster));
  const template = { 'templates/a.yaml': 'from: {{ .Chart.Name }}-{{ .Chart.Version }}' };
  for (const version of ['1.0.0', '1.1.0']) await charts.publish(template, version);
  const { source, commit } = await repository();
  const remote = (version: string): string => `- {name: app, version: ${version}, repository: "${charts.url}"}\n`;
  await commit({
    'top/Chart.yaml': `${chartYaml('1.0.0', 'top')}dependencies:\n${remote('1.x')}- {name: lib, version: 1.x, repository: "file://../lib"}`,
    'top/Chart.lock': `dependencies:\n${remote('1.0.0')}`,
    'lib/Chart.yaml': chartYaml('1.2.0', 'lib'),
    'lib/templates/a.yaml': template['templates/a.yaml'],
  });
  const { path } = await newStore({ major }).get({ ...source, path: 'top' });
  expect((await cluster.helm(major, 'template', path)).match(/from: .*/g)).toEqual([
    'from: app-1.0.0',
    'from: lib-1.2.0',
  ]);
});

it('logs in over TLS with a password or a token', async () => {
  const tls = await serverCertificate();
  const auth = { username: 'ann', password: 'p@ss "word"' };
  const [basic, bearer] = [await repository({ tls, auth }), await repository({ tls, auth: 't0ken' })];
  const { get } = newStore();
  await get({ ...basic.source, auth, tls: { ca: tls.ca } });
  await get({ ...bearer.source, bearerToken: 't0ken', tls: { ca: tls.ca } });
  await expect(get({ ...basic.source, auth })).rejects.toThrow('certificate');
  await expect(get({ ...basic.source, tls: { ca: tls.ca } })).rejects.toThrow('credentials');
});

it('never quotes what a server answers', async ({ onTestFinished }) => {
  const server = createServer((_, response) =>
    response.writeHead(403, { 'content-type': 'text/plain' }).end('inner words'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/repo`;
  const error = await newStore().get({ kind: 'git', url, ref: {}, path: '.' }).catch(String);
  expect(error).toContain('the server answered HTTP 403');
  expect(error).not.toContain('inner');
});

it('follows links inside the checkout, and refuses whatever leaves it', async () => {
  const { source, commit, folder } = await repository();
  const outside = cluster.chart({});
  symlinkSync('values.yaml', `${folder}/app/linked.yaml`);
  symlinkSync(outside, `${folder}/out`);
  await commit({
    'b/Chart.yaml': `${chartYaml('1.0.0')}dependencies: [{name: x, repository: "file://../.."}]`,
    'c/Chart.yaml': chartYaml('1.0.0'),
  });
  symlinkSync(`${outside}/Chart.yaml`, `${folder}/c/values.yaml`);
  await commit({});
  const { get } = newStore();
  expect(fileOf(await get(source), 'linked.yaml')).toBe('a: 1');
  for (const path of ['..', 'out', 'b', 'c']) await expect(get({ ...source, path })).rejects.toThrow('leads out');
  await expect(get(source, { valuesFiles: ['out/Chart.yaml'] })).rejects.toThrow('leads out');
  for (const url of [`file://${folder}`, folder, 'ext::true'])
    await expect(get({ ...source, url })).rejects.toThrow('start with https://');
});

it('keeps to the limits, which count only what is checked out', async () => {
  const { source, commit } = await repository();
  await commit({ 'app/notes.md': '', 'other/file': '' });
  const { get } = newStore({ limits: { checkoutFiles: 2 } });
  await expect(get(source)).rejects.toThrow('more than 2 files');
  const { path } = await get({ ...source, ignore: '*.md', sparseCheckout: ['./app/'] });
  expect(existsSync(`${path}/notes.md`)).toBe(false);
  await expect(newStore({ limits: { checkoutBytes: 100 } }).get(source)).rejects.toThrow('repository is larger');
});

it('leaves out what Flux leaves out, where the last matching rule decides', async () => {
  const { source, commit } = await repository();
  const names = ['logo.png', 'templates/debug.yaml', 'templates/web.yaml', 'files/debug.yaml'];
  const present = async (ignore?: string) => {
    const { path } = await newStore().get({ ...source, ignore });
    return names.filter((name) => existsSync(`${path}/${name}`));
  };
  await commit(Object.fromEntries(names.map((name) => [`app/${name}`, ''])));
  expect(await present()).toEqual(names.slice(1));
  await commit({ '.sourceignore': '# only charts\n/*\n!/app/*\n', 'app/templates/.sourceignore': 'debug.yaml\r\n' });
  expect(await present()).toEqual(['logo.png', 'templates/web.yaml', 'files/debug.yaml']);
  expect(await present('!debug.yaml\n/app/files/')).toEqual(names.slice(0, 3));
});
