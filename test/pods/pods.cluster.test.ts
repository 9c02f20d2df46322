import { expect, it, type TestContext } from 'vitest';
import { diffExitCode, healExitCode } from '../../src/cli/output.js';
import { type Report, renderHtml, renderMarkdown, renderText } from '../../src/index.js';
import { storeRecord } from '../support/forged.js';
import { type Fate, Kubelet } from '../support/kubelet.js';
import { configMap, deployment, object } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { nextSecond, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const APP = configMap() + deployment({ container: 'envFrom: [{configMapRef: {name: app}}],' });
const DEBUG = ['--image=example.test/shell:1', '--profile=sysadmin', '--container=shell'];

async function running(context: TestContext, manifest = APP, fate?: Fate) {
  const app = await TestRelease.install(cluster, manifest);
  const kubelet = Kubelet.start(context, cluster, app.namespace, fate);
  const [first = '', second = ''] = (await kubelet.ready(2)).sort((a, b) =>
    a.localeCompare(b, 'en', { numeric: true }),
  );
  return { app, kubelet, first, second };
}

const podsIn = ({ releases }: Report) => releases.flatMap(({ pods = [] }) => pods);
const swapImage = (app: TestRelease, pod: string) =>
  app.kubectl('set', 'image', `pod/${pod}`, 'web=example.test/web:2');

it.concurrent('reports edited and debugged pods in every format, and only their risk under a pause', async (context) => {
  const { app, first, second } = await running(context);
  await swapImage(app, first);
  await app.kubectl('debug', second, ...DEBUG);
  const report = await app.diff();
  expect(podsIn(report)).toMatchObject([
    {
      name: second,
      workload: 'Deployment/app',
      finding: 'debugged',
      by: expect.stringMatching(/^kubectl/),
      risk: { level: 'high' },
    },
    { name: first, finding: 'edited', by: 'kubectl-set', risk: undefined },
  ]);
  expect([diffExitCode(report), diffExitCode(report, ['pods']), diffExitCode(report, ['risks'])]).toEqual([0, 1, 1]);
  for (const text of [renderText(report), renderMarkdown(report), renderHtml(report)])
    for (const part of [first, second, '2 pods not as released']) expect(text).toContain(part);

  await app.using((keelson) => keelson.pause({ release: 'app', namespace: app.namespace, forMs: 60_000 }));
  const paused = await app.heal({ restart: true });
  expect(paused.releases[0]).toMatchObject({ pods: [], exemptRisks: [{ name: second, cause: 'paused' }] });
});

it.concurrent('names the readers of a ConfigMap and the pods that its heal leaves stale', async (context) => {
  const { app, kubelet, first } = await running(context);
  await nextSecond();
  await app.merge('configmap/app', { data: { hello: 'moon' } });
  await nextSecond();
  await app.kubectl('delete', 'pod', first);
  const before = await kubelet.ready(2);
  await nextSecond();
  const plan = await app.using((keelson) => keelson.planHeal({ ...app.scope, restart: true }));
  expect(plan.report.releases[0]?.objects[0]?.heal).toMatchObject({ readBy: ['Deployment/app'] });
  expect(podsIn(plan.report)).toMatchObject([{ finding: 'stale', heal: { result: 'planned', action: 'restart' } }]);
  const unhealed = await app.heal({ restart: true, except: ['configmap/app'] });
  expect(podsIn(unhealed)).toEqual([]);

  const healed = await app.heal();
  expect([healed.summary.pods, healExitCode(healed)]).toEqual([1, 0]);
  expect(renderText(healed, { outcomesOnly: true })).toContain('heal --restart');
  expect(podsIn(await app.diff())).toMatchObject([{ name: podsIn(healed)[0]?.name, finding: 'stale' }]);
  expect(await kubelet.ready(2)).toEqual(before);
});

it.concurrent('evicts no second pod once a replacement fails', async (context) => {
  let isBroken = false;
  const { app, kubelet, first, second } = await running(context, APP, () =>
    isBroken ? 'CrashLoopBackOff' : undefined,
  );
  for (const pod of [first, second]) await swapImage(app, pod);
  isBroken = true;
  const report = await app.heal({ restart: true });
  expect(podsIn(report).map(({ heal }) => heal)).toMatchObject([
    { result: 'failed', reason: expect.stringMatching(/evicted.*CrashLoopBackOff/) },
    { result: 'refused' },
  ]);
  expect(healExitCode(report)).toBe(1);
  expect((await kubelet.pods()).map(({ metadata }) => metadata.name)).toContain(second);
});

it.concurrent('evicts a broken pod before one that serves', async (context) => {
  const { app, kubelet, first, second } = await running(context);
  for (const pod of [first, second]) await swapImage(app, pod);
  const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: new Date().toISOString() }];
  await cluster.api('PATCH', `/api/v1/namespaces/${app.namespace}/pods/${second}/status`, { status: { conditions } });
  const report = await app.heal({ restart: true, timeoutMs: 20_000 });
  expect(podsIn(report).map(({ heal }) => heal?.result)).toEqual(['healed', 'healed']);
  await kubelet.ready(2, '1');
});

it.concurrent('evicts no pod of a workload that was paused by annotation after the plan', async (context) => {
  const { app, kubelet, first } = await running(context);
  await swapImage(app, first);
  await app.using(async (keelson) => {
    const plan = await keelson.planHeal({ ...app.scope, restart: true });
    const end = new Date(Date.now() + 600_000).toISOString();
    await app.kubectl('annotate', 'deployment/app', `keelson.dev/paused-until=${end}`);
    expect(podsIn(await plan.apply())[0]?.heal).toMatchObject({
      result: 'refused',
      reason: expect.stringMatching(/paused until/),
    });
  });
  expect(await kubelet.ready(2)).toContain(first);
});

it.concurrent('keeps to a disruption budget', async (context) => {
  const budget = object(
    'policy/v1',
    'PodDisruptionBudget',
    'spec: {minAvailable: 2, selector: {matchLabels: {app: app}}}',
  );
  const { app, kubelet, first } = await running(context, APP + budget);
  await swapImage(app, first);
  await app.kubectl('rollout', 'status', 'deployment/app');
  const report = await app.heal({ restart: true, timeoutMs: 1000 });
  expect(podsIn(report)[0]?.heal).toMatchObject({
    result: 'refused',
    reason: expect.stringMatching(/disruption budget/),
  });
  expect(await kubelet.ready(2)).toContain(first);
});

it.concurrent('says that nothing replaces a pod that has left its controller', async (context) => {
  const { app, kubelet, first } = await running(context);
  await app.kubectl('label', 'pod', first, 'app-');
  await kubelet.ready(3);
  await app.using(async (keelson) => {
    const plan = await keelson.planHeal({ ...app.scope, restart: true });
    expect(renderText(plan.report)).toContain('NOTHING replaces it');
    expect(renderText(await plan.apply())).toContain('Evicted 1 pod.');
  });
  expect(await kubelet.ready(2)).not.toContain(first);
});

it.concurrent('never calls pods fine that it may not list', async (context) => {
  const { app } = await running(context);
  await app.kubectl('create', 'role', 'blind', '--verb=get,list', '--resource=secrets,configmaps,deployments');
  await app.kubectl('create', 'rolebinding', 'blind', '--role=blind', `--serviceaccount=${app.namespace}:blind`);
  const kubeconfig = await cluster.kubeconfigFor(app.namespace, 'blind');
  const report = await app.diff({}, kubeconfig);
  expect([diffExitCode(report), diffExitCode(report, ['pods'])]).toEqual([0, 2]);
  expect(report.warnings.filter((warning) => /\bpods\b/i.test(warning))).toHaveLength(1);
  expect(renderText(report)).toContain('Pods are partly unchecked');
  expect(healExitCode(await app.heal({ restart: true }, kubeconfig))).toBe(2);
});

it.concurrent("evicts nothing for a forged release that names another namespace's workload", async (context) => {
  const { app, kubelet, first } = await running(context);
  await swapImage(app, first);
  const tenant = await cluster.namespace();
  const manifest = await app.helm('get', 'manifest', 'app');
  for (const name of ['app', 'other'])
    await storeRecord(cluster, tenant, name, {
      namespace: app.namespace,
      version: 1,
      manifest,
      info: { status: 'deployed' },
    });
  const report = await app.using((keelson) => keelson.heal({ namespace: tenant, restart: true }));
  expect(podsIn(report)).toMatchObject([{ heal: { result: 'refused', reason: expect.stringMatching(/not trusted/) } }]);
  expect(await kubelet.ready(2)).toContain(first);
});

it.concurrent('tells of a debug container in watch until it ends', async (context) => {
  const { app, first } = await running(context);
  const watch = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--audit-log', '-', '--ui']);
  context.onTestFinished(async () => void (await watch.stop()));
  await app.kubectl('debug', first, ...DEBUG);
  await until('the pod is counted', async () => (await watch.metric('keelson_differing_pods')) === 1);
  expect(await watch.metric('keelson_security_risks')).toBe(1);
  expect(await (await fetch(watch.url)).text()).toContain(first);

  const ended = { name: 'shell', image: 'example.test/shell:1', state: { terminated: { exitCode: 0 } } };
  const path = `/api/v1/namespaces/${app.namespace}/pods/${first}/status`;
  await cluster.api('PATCH', path, { status: { ephemeralContainerStatuses: [ended] } });
  await until('the finding has ended', async () => (await watch.metric('keelson_differing_pods')) === 0);
  const lines = watch
    .output()
    .split('\n')
    .filter((line) => line.includes('"event":"pod"'));
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { object: { name: first }, pod: { finding: 'debugged' } },
  ]);
});
