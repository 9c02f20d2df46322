import { beforeAll, describe, expect, it } from 'vitest';
import { type CombinedHistoryOptions, connect, renderHistory } from '../../src/index.js';
import { FaultyProxy } from '../support/faulty-proxy.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';

const named = (name: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata: {colour: blue}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\nstringData: {password: ${name}-passphrase}\n`;
let app: TestRelease;
let namespace: string;

const history = (options: CombinedHistoryOptions = {}, kubeconfig?: string) =>
  app.using((keelson) => keelson.combinedHistory({ namespace, ...options }), kubeconfig);

beforeAll(async () => {
  app = await TestRelease.install(cluster, configMap());
  ({ namespace } = app);
  for (const name of ['one', 'two']) {
    await app.helm('install', name, cluster.chart({ 'templates/all.yaml': named(name) }));
    await app.merge(`configmap/${name}`, { data: { colour: `red ${name}-passphrase` } });
  }
  const access = { kubeconfig: cluster.kubeconfig, env: {}, asGroups: ['system:masters'] };
  const ann = await connect({ ...access, as: 'ann', now: () => Date.now() - 7_200_000 });
  const bob = await connect({ ...access, as: 'bob' });
  await ann.heal({ namespace, releases: ['one'] });
  await ann.pause({ namespace, release: 'app', forMs: 60_000 });
  await bob.heal({ namespace, releases: ['two'] });
  await bob.pause({ namespace, release: 'app', forMs: 600_000, reason: 'INC-42\u001b[2J' });
  await Promise.all([ann.close(), bob.close()]);
});

describe('the history of a namespace', () => {
  it.each<[CombinedHistoryOptions, string[]]>([
    [{}, ['two bob', 'one ann', 'paused bob', 'resumed undefined', 'paused ann']],
    [{ sinceMs: 3_600_000 }, ['two bob', 'paused bob']],
    [{ user: 'a*' }, ['one ann', 'paused ann']],
    [{ releases: ['one'] }, ['one ann']],
  ])('is filtered by %j', async (options, told) => {
    const { entries, events } = await history(options);
    expect([
      ...entries.map(({ release, healedBy }) => `${release.name} ${healedBy}`),
      ...events.map(({ event, user }) => `${event} ${user}`),
    ]).toEqual(told);
  });

  it('takes durations and dates on the command line, and prints CSV', async () => {
    const run = (...flags: string[]) => cluster.keelson(['history', '-n', namespace, '-o', 'csv', ...flags]);
    const healed = async (...flags: string[]) =>
      [...new Set((await run(...flags)).stdout.match(/(one|two)(?=,,healed)/g))].sort();
    const anHourAgo = new Date(Date.now() - 3_600_000).toISOString();
    expect(await healed('--since=1w', `--until=${new Date().toISOString().slice(0, 10)}`)).toEqual(['one', 'two']);
    expect(await healed(`--since=${anHourAgo}`)).toEqual(['two']);
    expect(await healed('--until=1h')).toEqual(['one']);
    expect(await run('--since=2026-02-30')).toMatchObject({ code: 2, stderr: expect.stringContaining('or a date') });
  });

  it('masks Secret values and escapes text, with no request for a single release', async (context) => {
    const proxy = await FaultyProxy.start(context, cluster);
    const text = renderHistory(await history({}, proxy.kubeconfig));
    expect(text).toContain('+ red (hidden)');
    expect(text).toMatch(/app \S+ The release paused by bob until \S+: INC-42\\u001b\[2J/);
    expect(proxy.seen.filter(({ url }) => /\/(secrets|configmaps)\/./.test(url.pathname))).toEqual([]);
  });

  it('has a pause without a name if the server gives none', async (context) => {
    const proxy = await FaultyProxy.start(context, cluster);
    proxy.rule = ({ url }) => (url.pathname.endsWith('/selfsubjectreviews') ? 500 : undefined);
    const other = await TestRelease.install(cluster, configMap());
    const pause = await other.using(
      (keelson) => keelson.pause({ namespace: other.namespace, release: 'app', forMs: 1000 }),
      proxy.kubeconfig,
    );
    expect(pause).toMatchObject({ user: undefined, until: expect.any(String) });
  });

  it('names what cannot be read, and shows the rest', async ({ onTestFinished }) => {
    const { data } = await app.get('secret/keelson.state.one');
    onTestFinished(() => app.merge('secret/keelson.state.one', { data }));
    await app.merge('secret/keelson.state.one', { data: { 'journal.1': btoa('damaged') } });
    const { code, stdout } = await cluster.keelson(['history', '-n', namespace]);
    expect(code).toBe(2);
    expect(stdout).toMatch(/two #1 [\s\S]*error: .*keelson.state.one, has a damaged key/);
  });
});

it('hides a value that only an older heal shows to be a credential', async () => {
  const other = await TestRelease.install(cluster, configMap());
  for (const data of [{ password: 'zq-81-xkcd' }, { colour: 'zq-81-xkcd' }]) {
    await other.merge('configmap/app', { data });
    await other.using((keelson) => keelson.heal({ namespace: other.namespace }));
  }
  const { entries } = await other.using((keelson) => keelson.combinedHistory({ namespace: other.namespace }));
  expect(entries.flatMap(({ changes }) => changes.map(({ actual }) => actual))).toEqual(['(hidden)', '(hidden)']);
});
