import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { listAt, stringAt, stringsAt } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap } from '../support/manifests.js';
import { cluster as other } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
});
afterAll(() => plane.stop());

it("the chart's two shards cover every release exactly once, each under its own Lease", async () => {
  const { cluster } = plane;
  const chart = cluster.chart({ 'templates/all.yaml': configMap() });
  const namespaces = ['a', 'b', 'c', 'd', 'e', 'f'];
  for (const namespace of namespaces)
    await cluster.helm(4, 'install', 'app', chart, '-n', namespace, '--create-namespace');
  const manifest = await cluster.helm(
    4,
    'template',
    'keelson',
    'charts/keelson',
    '--set=image.repository=example.test/keelson,mode=heal,shards=2',
  );
  await cluster.apply(manifest);
  const kubeconfig = await cluster.kubeconfigFor('default', 'keelson');
  const commands = parseYaml(manifest)
    .filter((object) => stringAt(object, 'kind') === 'Deployment')
    .map((object) => stringsAt(listAt(object, 'spec', 'template', 'spec', 'containers')[0], 'args').slice(1));
  const shards = await Promise.all(commands.map((args) => startWatch(cluster, args, { kubeconfig })));
  const each = (metric: string) => Promise.all(shards.map((shard) => shard.metric(metric)));
  const total = async (metric: string) => (await each(metric)).reduce((a, b) => a + b);
  try {
    await until('both guard', async () => (await total('keelson_releases')) >= 6, 60_000);
    for (const namespace of namespaces)
      await cluster.api('PATCH', `/api/v1/namespaces/${namespace}/configmaps/app`, { data: { hello: 'moon' } });
    await until('all are healed', async () => (await total('keelson_corrections_total')) >= 6, 60_000);
    for (const namespace of namespaces)
      expect((await each(`keelson_corrections_total{namespace="${namespace}"`)).sort()).toEqual([0, 1]);
    expect([await total('keelson_releases'), await each('keelson_leader')]).toEqual([6, [1, 1]]);
    expect(await each('keelson_releases')).not.toContain(0);
    expect(await cluster.kubectl('get', 'leases', '-o=jsonpath={..metadata.name}')).toBe(
      'keelson-0-of-2 keelson-1-of-2',
    );
  } finally {
    await Promise.all(shards.map((shard) => shard.stop()));
  }
});

it('diff gives one report for several contexts, whatever happens to one of them', async () => {
  const there = await TestRelease.install(other, configMap());
  await there.merge('configmap/app', { data: { hello: 'moon' } });
  await plane.cluster.helm(
    4,
    'install',
    'app',
    other.chart({ 'templates/all.yaml': configMap() }),
    '-n',
    there.namespace,
    '--create-namespace',
  );
  // The shards count every release.
  onTestFinished(async () => void (await plane.cluster.helm(4, 'uninstall', 'app', '-n', there.namespace)));
  const renamed = (file: string, name: string) => readFileSync(file, 'utf8').replaceAll('"test"', `"${name}"`);
  const folder = other.folder({
    east: renamed(plane.cluster.kubeconfig, 'east'),
    west: renamed(other.kubeconfig, 'west'),
  });
  const run = (command: string, ...args: string[]) =>
    other.keelson([command, '-n', there.namespace, '--context=east', '--context=west', ...args], {
      kubeconfig: `${folder}/east:${folder}/west`,
    });

  expect(await run('diff')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`west: ${there.namespace}/app revision 1 drifted`),
  });
  const { code, stdout } = await run('diff', '--context=north', '-o=json');
  expect([code, JSON.parse(stdout)]).toMatchObject([
    2,
    {
      releases: [
        { context: 'east', state: 'in-sync' },
        { context: 'west', state: 'drifted' },
      ],
      errors: [expect.stringMatching(/^north: /)],
    },
  ]);
  expect(await run('heal', '--yes')).toMatchObject({ code: 2, stderr: expect.stringContaining('Only diff') });
});
