import { expect, it } from 'vitest';
import { healExitCode } from '../../src/cli/output.js';
import { Kubelet } from '../support/kubelet.js';
import { configMap, deployment, object } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { nextSecond, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const READS = 'envFrom: [{configMapRef: {name: app}}],';
const statefulSet = (tag: string, replicas: number, spec = '') =>
  object(
    'apps/v1',
    'StatefulSet',
    `spec: {${spec} replicas: ${replicas}, serviceName: db, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{${READS} name: web, image: "example.test/db:${tag}"}]}}}`,
    'name: db',
  );
const chart = (tag: string, replicas: number) =>
  configMap(`{hello: v${tag}}`) +
  deployment({ spec: `replicas: ${replicas},`, container: READS, image: `example.test/web:${tag}` }) +
  statefulSet(tag, replicas);

it('finds no pod in an untouched release through installs, upgrades, scaling and restarts', async (context) => {
  const app = await TestRelease.prepare(cluster);
  const kubelet = Kubelet.start(context, cluster, app.namespace);
  const watch = await startWatch(cluster, ['-n', app.namespace, '--audit-log', '-']);
  context.onTestFinished(async () => void (await watch.stop()));
  const step = async (change: () => Promise<unknown>, count: number, tag: string) => {
    await change();
    let isOver = false;
    const rollouts = ['deployment/app', 'statefulset/db'].map((one) => app.kubectl('rollout', 'status', one));
    const settling = Promise.all(rollouts)
      .then(() => kubelet.ready(count, tag))
      .finally(() => {
        isOver = true;
      });
    do expect((await app.diff()).summary.pods).toBe(0);
    while (!isOver);
    return settling;
  };
  await step(() => app.deploy(chart('1', 2)), 4, '1');
  await step(() => app.deploy(chart('2', 2)), 4, '2');
  await step(() => app.deploy(chart('2', 3)), 6, '2');
  await step(() => app.kubectl('rollout', 'restart', 'deployment/app', 'statefulset/db'), 6, '2');
  await step(() => app.kubectl('scale', 'deployment/app', '--replicas=1'), 4, '2');
  await step(() => app.heal(), 6, '2');
  await step(() => app.kubectl('delete', 'pods', '--all'), 6, '2');
  await step(() => app.helm('rollback', 'app', '1'), 4, '1');

  // The first line about a pod is about this edit.
  await app.kubectl('label', 'pod', 'db-0', 'touched=yes');
  const lines = () =>
    watch
      .output()
      .split('\n')
      .filter((line) => line.includes('"event":"pod"'));
  await until('watch tells of the edit', () => lines().length > 0);
  expect(lines()).toEqual([expect.stringContaining('touched')]);
}, 240_000);

it.for([
  ['a broken pod', '', 'typo'],
  ['a pod under OnDelete', 'updateStrategy: {type: OnDelete},', 'hotfix'],
] as const)('heals a StatefulSet and replaces %s in one run', { timeout: 120_000 }, async ([, spec, tag], context) => {
  const app = await TestRelease.install(cluster, configMap() + statefulSet('1', 2, spec));
  const kubelet = Kubelet.start(context, cluster, app.namespace);
  await kubelet.ready(2);
  await nextSecond();
  await app.kubectl('set', 'image', 'statefulset/db', `web=example.test/db:${tag}`);
  if (spec) await app.kubectl('delete', 'pod', 'db-1');
  await (spec ? kubelet.ready(2) : kubelet.failing());
  const report = await app.heal({ restart: true });
  expect(report.releases[0]?.pods).toMatchObject([{ name: 'db-1', finding: 'stuck', heal: { result: 'healed' } }]);
  expect(healExitCode(report)).toBe(0);
  await kubelet.ready(2, '1');
});

it('tells in watch of a pod that its own heal leaves stuck, and reads nothing while statuses churn', async (context) => {
  const app = await TestRelease.install(
    cluster,
    configMap() + statefulSet('1', 2, 'updateStrategy: {type: OnDelete},'),
  );
  const kubelet = Kubelet.start(context, cluster, app.namespace);
  await kubelet.ready(2);
  await nextSecond();
  await app.kubectl('set', 'image', 'statefulset/db', 'web=example.test/db:hotfix');
  await app.kubectl('delete', 'pod', 'db-1');
  await kubelet.ready(2);
  const watch = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal']);
  context.onTestFinished(async () => void (await watch.stop()));
  const counted = (pods: number) =>
    until(`${pods} counted`, async () => (await watch.metric('keelson_differing_pods')) === pods);
  await counted(1);
  const reads = () => watch.metric('keelson_api_requests_total{method="GET"');
  const costOfLabel = async (...args: string[]) => {
    const before = await reads();
    for (const status of args) {
      const conditions = [{ type: 'Ready', status, lastTransitionTime: new Date().toISOString() }];
      await cluster.api('PATCH', `/api/v1/namespaces/${app.namespace}/pods/db-1/status`, { status: { conditions } });
      await nextSecond();
    }
    await app.kubectl('label', 'pod', 'db-0', `touched=${args.length}`);
    await counted(2);
    await app.kubectl('label', 'pod', 'db-0', 'touched-');
    await counted(1);
    return (await reads()) - before;
  };
  await costOfLabel();
  // The one read is that of the labelled pod.
  expect(await costOfLabel('False', 'True', 'False', 'True')).toBe(1);
}, 120_000);
