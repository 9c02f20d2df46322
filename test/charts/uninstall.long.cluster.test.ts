import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const CHART = fileURLToPath(new URL('../../charts/keelson', import.meta.url));

// With the controller manager, for its garbage collector.
let plane: ControlPlane;
let cluster: TestCluster;

beforeAll(async () => {
  plane = await startControlPlane();
  cluster = plane.cluster;
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  await cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

function install(home: string, values: string): Promise<string> {
  const set = `--set=image.repository=example.invalid/keelson,${values}`;
  return cluster.helm(4, 'upgrade', '--install', 'keelson', CHART, '-n', home, '--skip-crds', set);
}

async function run(args: string[], kubeconfig?: string): Promise<Watching> {
  const watching = await startWatch(cluster, args, { kubeconfig });
  onTestFinished(async () => void (await watching.stop()));
  await until('it guards', async () => (await watching.metric('keelson_leader')) && watching.ready());
  return watching;
}

/** There is no kubelet, so this stands in for the pods: their arguments, and their ServiceAccount's token. */
async function runPods(home: string): Promise<Watching[]> {
  const path = '-o=jsonpath={range .items[*]}{.spec.template.spec.containers[0].args}{"\\n"}{end}';
  const lines = (await cluster.kubectl('-n', home, 'get', 'deployments', path)).trim().split('\n');
  const kubeconfig = await cluster.kubeconfigFor(home, 'keelson');
  const flagsOf = (line: string) =>
    (JSON.parse(line) as string[]).slice(1).filter((arg) => !arg.startsWith('--listen'));
  return Promise.all(lines.map((line) => run(flagsOf(line), kubeconfig)));
}

const says = (app: TestRelease, path: string, wanted: string) =>
  until(`${path} is "${wanted}"`, async () => (await app.read('driftreport/app', path)) === wanted, 90_000);
const OWNERS = '.metadata.ownerReferences[*].name';

test.for(['shards=2', 'watchNamespace'])(
  'with %s, reports are adopted, outlast an upgrade and go with the chart',
  async (how) => {
    const [home, app] = [await cluster.namespace(), await TestRelease.install(cluster, configMap())];
    const values = how === 'watchNamespace' ? `${how}=${app.namespace}` : how;
    const laptop = () => run(['-n', app.namespace]);
    const before = await laptop();
    await says(app, '.status.state', 'in-sync');
    const uid = await app.read('driftreport/app', '.metadata.uid');
    await before.stop();

    await install(home, values);
    const pods = await runPods(home);
    await says(app, OWNERS, `${home}:keelson:cluster`);
    for (const pod of pods) expect([await pod.stop(), pod.output()]).toEqual([0, expect.not.stringContaining('403')]);

    await install(home, `${values},mode=policy`);
    const visitor = await laptop();
    await app.merge('configmap/app', { data: { colour: 'red' } });
    await says(app, '.status.state', 'drifted');
    await visitor.stop();
    expect(await app.read('driftreport/app', `.metadata.uid} {${OWNERS}`)).toBe(`${uid} ${home}:keelson:cluster`);

    await runPods(home);
    await cluster.helm(4, 'uninstall', 'keelson', '-n', home);
    await says(app, '.metadata.name', '');
  },
);

test('a watcher that outlives the owner writes no report until the owner is back', async () => {
  const app = await TestRelease.install(cluster, configMap());
  const create = () => cluster.kubectl('create', 'clusterrole', app.namespace, '--verb=get', '--resource=pods');
  const watching = await run(['-n', app.namespace, '--mode=heal', `--report-owner=${app.namespace}`]);
  await says(app, '.status.state', 'in-sync');
  expect(watching.output()).toContain('will outlast an uninstall');
  await create();
  await says(app, OWNERS, app.namespace);

  await cluster.kubectl('delete', 'clusterrole', app.namespace);
  await says(app, '.metadata.name', '');
  await app.merge('configmap/app', { data: { colour: 'red' } });
  await until('it has healed', () => watching.output().includes('Restored'));
  expect(await app.read('driftreport/app', '.metadata.name')).toBe('');

  await create();
  await says(app, OWNERS, app.namespace);
});
