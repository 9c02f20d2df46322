import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { KEELSON_BIN, type TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap, object } from '../support/manifests.js';
import {
  define,
  defineKeelsonAndCrossplane,
  expectData,
  expectReport,
  expectReportToSay,
  FLUX,
  installLabelled,
  putCustom,
} from '../support/owner-fixtures.js';
import { isObjectWrite, Scene } from '../support/scene.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

// A control plane of its own: with these CRDs, whoever may not list them heals nothing.
let plane: ControlPlane;
let cluster: TestCluster;
beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await Promise.all([defineKeelsonAndCrossplane(cluster), define(cluster, `${FLUX}/v2`, 'HelmRelease')]);
  await cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

const NAMES = Array.from({ length: 12 }, (_, i) => `part-${i}`);
const PARTS = NAMES.map((name) => configMap('{a: b}', `name: ${name}`)).join('');
const editAll = (app: TestRelease) =>
  Promise.all(NAMES.map((name) => app.merge(`configmap/${name}`, { data: { a: 'c' } })));
const stillEdited = async (app: TestRelease) =>
  (await Promise.all(NAMES.map((name) => app.get(`configmap/${name}`)))).filter(({ data }) => data?.a === 'c').length;
const putPolicy = ({ namespace }: TestRelease, spec: object) =>
  cluster.apply(
    object(
      'keelson.dev/v1alpha1',
      'DriftPolicy',
      `spec: ${JSON.stringify({ releases: [`${namespace}/*`], ...spec })}`,
      `name: ${namespace}`,
    ),
  );
const pauseRelease = ({ namespace }: TestRelease) =>
  putCustom(
    cluster,
    'helm.m.crossplane.io/v1beta1',
    'Release',
    { name: 'app', namespace, annotations: { 'crossplane.io/paused': 'true' } },
    { forProvider: { namespace } },
  );

/** Runs `step` while the third correction is on its way. */
function duringThirdWrite({ proxy }: Scene, step: () => Promise<unknown>): void {
  let writes = 0;
  proxy.rule = async (exchange) => void (isObjectWrite(exchange) && ++writes === 3 && (await step()));
}

describe.concurrent('a pass that is under way', () => {
  it.for([
    ['a DriftPolicy', (app: TestRelease) => putPolicy(app, { ignore: [{ paths: ['/data'] }] })],
    ['a paused Crossplane Release', pauseRelease],
  ] as const)('of heal is stopped by %s', async ([, forbid], context) => {
    const scene = await Scene.start(context, PARTS, 4, cluster);
    await editAll(scene.release);
    duringThirdWrite(scene, () => forbid(scene.release));
    expect(await scene.heal()).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('has just changed'),
      stderr: expect.not.stringContaining('keelson:'),
    });
    expect(await stillEdited(scene.release)).toBe(NAMES.length - 3);
  });

  it('of watch is stopped by a DriftPolicy', async (context) => {
    const scene = await Scene.start(context, PARTS, 4, cluster);
    await editAll(scene.release);
    duringThirdWrite(scene, () => putPolicy(scene.release, { mode: 'off' }));
    await scene.watch();
    await expectReport(scene.release, { state: 'skipped' });
    expect(await stillEdited(scene.release)).toBe(NAMES.length - 3);
  });

  it('finishes its object on Ctrl-C, and says what was done', async (context) => {
    const scene = await Scene.start(context, PARTS, 4, cluster);
    await editAll(scene.release);
    const env = { ...cluster.env, KUBECONFIG: scene.proxy.kubeconfig };
    const child = spawn(process.execPath, [KEELSON_BIN, ...scene.healArguments, '-o=json'], { env });
    duringThirdWrite(scene, () => Promise.all([once(child.stderr, 'data'), child.kill('SIGINT')]));
    const [output, [code]] = await Promise.all([child.stdout.toArray(), once(child, 'exit')]);
    expect([code, JSON.parse(output.join('')).summary]).toMatchObject([130, { healedObjects: 3, driftedObjects: 9 }]);
    expect((await scene.release.diff()).summary).toMatchObject({ driftedObjects: 9, notes: 0 });
  });
});

describe.concurrent('without the right to list what can forbid a write', () => {
  /** May do anything in the namespace, and list only `resources` across the cluster. */
  async function tenant(...resources: string[]) {
    const app = await TestRelease.install(cluster, configMap());
    const { namespace } = app;
    const subject = `--serviceaccount=${namespace}:tenant`;
    await app.kubectl('create', 'rolebinding', 'tenant', '--clusterrole=cluster-admin', subject);
    await app.kubectl('create', 'clusterrole', namespace, '--verb=list,watch', `--resource=${resources}`);
    await app.kubectl('create', 'clusterrolebinding', namespace, `--clusterrole=${namespace}`, subject);
    await app.merge('configmap/app', { data: { colour: 'red' } });
    return { app, kubeconfig: await cluster.kubeconfigFor(namespace, 'tenant') };
  }
  const [POLICIES, RELEASES] = ['driftpolicies.keelson.dev', 'releases.helm.crossplane.io'];

  it.for([
    [POLICIES, RELEASES],
    [RELEASES, POLICIES],
  ] as const)('heal names %s, and writes only with the flag', async ([missing, granted]) => {
    const { app, kubeconfig } = await tenant(granted);
    const heal = (...flags: string[]) => cluster.keelson(['heal', 'app', '--yes', ...flags], { kubeconfig });
    expect(await heal()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(new RegExp(`may not list ${missing},.*--ignore-unreadable-policies`)),
    });
    await expectData(app, { colour: 'red' });
    expect((await heal('--ignore-unreadable-policies')).code).toBe(0);
    await expectData(app);
  });

  it('watch says so in the report, and heals only with the flag', async ({ onTestFinished }) => {
    const { app, kubeconfig } = await tenant('customresourcedefinitions');
    const watch = async (...flags: string[]) => {
      const watching = await startWatch(cluster, ['--mode=heal', ...flags], { kubeconfig });
      onTestFinished(async () => void (await watching.stop()));
    };
    await watch();
    await expectReportToSay(app, `may not list ${POLICIES} or list ${RELEASES}`);
    await expectData(app, { colour: 'red' });
    await watch('--ignore-unreadable-policies');
    await expectData(app);
  });
});

it.concurrent('undo acts as the account that the heal acted as', async () => {
  const app = await installLabelled(cluster);
  const { namespace } = app;
  const owner = (spec: object) => putCustom(cluster, `${FLUX}/v2`, 'HelmRelease', { name: 'app', namespace }, spec);
  const bind = () =>
    app.kubectl('create', 'rolebinding', 'app', '--clusterrole=cluster-admin', `--serviceaccount=${namespace}:app`);
  const undo = () => cluster.keelson(['undo', 'app', '--yes', '-n', namespace]);
  await Promise.all([owner({ serviceAccountName: 'app' }), bind()]);
  await app.merge('configmap/app', { data: { colour: 'red' } });
  expect((await app.heal()).summary.healedObjects).toBe(1);

  await app.kubectl('delete', 'rolebinding/app');
  const refused = { code: 2, stderr: expect.stringContaining(`system:serviceaccount:${namespace}:app`) };
  expect(await undo()).toMatchObject(refused);
  await owner({});
  expect(await undo()).toMatchObject(refused);
  await bind();
  await until('undo succeeds', async () => (await undo()).code === 0);
  await expectData(app, { colour: 'red' });
});

it.concurrent('watch leaves a scale-down that deletes claims to a person, and heals the rest', async (context) => {
  const pod = '{metadata: {labels: {app: app}}, spec: {containers: [{name: db, image: "example.test/db:1"}]}}';
  const spec = `spec: {replicas: 1, minReadySeconds: 5, selector: {matchLabels: {app: app}}, template: ${pod},
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}`;
  const scene = await Scene.start(context, object('apps/v1', 'StatefulSet', spec), 4, cluster);
  const app = scene.release;
  const live = () => app.read('statefulset/app', '.spec.replicas} {.spec.minReadySeconds');
  await app.merge('statefulset/app', { spec: { replicas: 3, minReadySeconds: 9 } });
  await scene.watch();
  await expectReportToSay(app, 'deletes the volume claims');
  expect(await live()).toBe('3 5');
  expect(await scene.heal()).toMatchObject({ code: 0, stderr: expect.stringContaining('deletes the volume claims') });
  expect(await live()).toBe('1 5');
});
