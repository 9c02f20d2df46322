import { setTimeout } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it, type TestContext } from 'vitest';
import { CONFIGURATIONS } from '../support/admission.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { autoscaler, configMap, deployment, hookPod, object, service, WEB } from '../support/manifests.js';
import { define, defineKeelsonAndCrossplane, expectReportToSay } from '../support/owner-fixtures.js';
import { fieldsOf, objectsOf, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

// A control plane of its own, with stand-ins for the controllers' kinds.
let plane: ControlPlane;
let cluster: TestCluster;
beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await Promise.all([
    defineKeelsonAndCrossplane(cluster),
    define(cluster, 'argoproj.io/v1alpha1', 'Rollout'),
    define(cluster, 'flagger.app/v1beta1', 'Canary'),
    define(cluster, 'external-secrets.io/v1', 'ExternalSecret'),
    define(cluster, 'example.test/v1', 'Database'),
  ]);
  await cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

async function healing({ namespace }: TestRelease, { onTestFinished }: TestContext, ...flags: string[]) {
  const watching = await startWatch(cluster, ['-n', namespace, '--mode=heal', '--fight-limit=50', ...flags]);
  onTestFinished(async () => void (await watching.stop('SIGKILL')));
  return watching;
}
const trusted = (app: TestRelease, context: TestContext, ...flags: string[]) =>
  healing(app, context, '--trust', app.namespace, ...flags);
const becomes = (app: TestRelease, target: string, path: string, value: string) =>
  until(`${target} has ${path} = ${value}`, async () => (await app.read(target, path)) === value);
const putPolicy = ({ namespace }: TestRelease, spec: string) =>
  cluster.apply(
    object(
      'keelson.dev/v1alpha1',
      'DriftPolicy',
      `spec: {releases: ["${namespace}/*"], ${spec}}`,
      `name: ${namespace}`,
    ),
  );
const storedHolds = (app: TestRelease) => app.read('secret/keelson.state.app', '.data.holds');
const podsOf = (image: string) => ({
  metadata: { labels: { app: 'app' } },
  spec: { containers: [{ name: 'web', image }] },
});
const setImage = (app: TestRelease, target: string, image: string) =>
  app.patch(target, [['replace', `${WEB}/image`, image]]);
const CANARY = object('flagger.app/v1beta1', 'Canary', 'spec: {targetRef: {kind: Deployment, name: app}}');
const ROLLOUT = object(
  'argoproj.io/v1alpha1',
  'Rollout',
  `spec: {strategy: {blueGreen: {activeService: app}}, template: ${JSON.stringify(podsOf('web:2'))}}`,
);

describe.concurrent('watch leaves to a person', () => {
  it("a Secret's new value and a custom resource's scale-down, until a policy says unattended", async (context) => {
    const secret = object('v1', 'Secret', 'stringData: {key: first, other: same}');
    const app = await TestRelease.install(
      cluster,
      secret + object('example.test/v1', 'Database', 'spec: {replicas: 2}'),
    );
    await app.merge('secret/app', { data: { key: btoa('rotated'), other: null } });
    await app.merge('database/app', { spec: { replicas: 5 } });
    await trusted(app, context);
    await expectReportToSay(app, 'may be a new credential');
    await expectReportToSay(app, 'scales a custom resource down');
    expect((await app.get('secret/app')).data).toEqual({ key: btoa('rotated'), other: btoa('same') });
    expect(await app.read('database/app', '.spec.replicas')).toBe('5');

    await putPolicy(app, 'unattended: [secret, scale-down]');
    await becomes(app, 'secret/app', '.data.key', btoa('first'));
    await becomes(app, 'database/app', '.spec.replicas', '2');
  });

  it('a Secret that is replaced, also once its new value is removed, under a pause or not', async (context) => {
    const app = await TestRelease.install(cluster, object('v1', 'Secret', 'stringData: {key: first}'));
    await healing(app, context);
    const url = `/api/v1/namespaces/${app.namespace}/secrets`;
    await cluster.api('DELETE', `${url}/app`);
    // A slow client: watch sees the deletion before the new Secret is there.
    await setTimeout(300);
    const rotated = { metadata: { name: 'app' }, stringData: { key: 'rotated' } };
    expect((await cluster.api('POST', `${url}?fieldManager=kubectl-create`, rotated)).status).toBe(201);
    await expectReportToSay(app, 'may be a new credential');
    await app.merge('secret/app', { data: { key: null } });
    await expectReportToSay(app, 'was held when it was removed');
    await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h']);
    await becomes(app, 'driftreport/app', '.status.conditions[?(@.type=="Paused")].status', 'True');
    await app.kubectl('delete', 'secret/app');
    await cluster.keelson(['resume', 'app', '-n', app.namespace]);
    await expectReportToSay(app, 'was held when the object was deleted');
    await putPolicy(app, 'unattended: [secret]');
    await becomes(app, 'secret/app', '.data.key', btoa('first'));
  });

  it('a Secret that was rotated and deleted during a pause, and all else while the stored holds are damaged', async (context) => {
    const app = await TestRelease.install(cluster, object('v1', 'Secret', 'stringData: {key: first}'));
    await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h']);
    const first = await healing(app, context);
    await app.merge('secret/app', { data: { key: btoa('rotated') } });
    const holds = await until('the hold is stored', () => storedHolds(app));
    await first.stop();
    await app.kubectl('delete', 'secret/app');
    await cluster.keelson(['resume', 'app', '-n', app.namespace]);
    await app.merge('secret/keelson.state.app', { stringData: { holds: 'garbage' } });
    const second = await healing(app, context);
    await expectReportToSay(app, 'has a damaged key');
    await app.merge('secret/keelson.state.app', { data: { holds } });
    await expectReportToSay(app, 'was held when the object was deleted');

    await second.stop();
    await app.heal();
    await app.kubectl('delete', 'secret/app');
    await healing(app, context);
    await becomes(app, 'secret/app', '.data.key', btoa('first'));
  });

  it("a custom resource's size, also once the map around it is removed", async (context) => {
    const app = await TestRelease.install(
      cluster,
      object('example.test/v1', 'Database', 'spec: {a: 1, storage: {size: 1Gi}}'),
    );
    await trusted(app, context);
    await app.merge('database/app', { spec: { storage: { size: '5Gi' } } });
    await until('the hold is stored', () => storedHolds(app));
    await app.merge('database/app', { spec: { a: 2, storage: null } });
    await expectReportToSay(app, 'was held when it was removed');
    await becomes(app, 'database/app', '.spec', '{"a":1}');
  });

  it("a Secret's new value, but stores nothing about the Secret of another namespace", async (context) => {
    const theirs = await TestRelease.prepare(cluster);
    const foreign = object('v1', 'Secret', 'stringData: {key: first}', `name: app, namespace: ${theirs.namespace}`);
    const app = await TestRelease.install(cluster, foreign + object('v1', 'Secret', 'stringData: {key: first}'));
    const annotations = { 'meta.helm.sh/release-namespace': theirs.namespace };
    await theirs.merge('secret/app', { metadata: { annotations }, data: { key: btoa('theirs') } });
    await app.merge('secret/app', { data: { key: btoa('rotated') } });
    await healing(app, context);
    const holds = gunzipSync(
      Buffer.from(await until('the hold is stored', () => storedHolds(app)), 'base64'),
    ).toString();
    expect(JSON.parse(holds)).toMatchObject({ fields: [{ field: 'data.key' }], claims: [] });
  });

  it("an autoscaler's bounds, and its return, where its target would lose volumes", async (context) => {
    const set = object(
      'apps/v1',
      'StatefulSet',
      `spec: {selector: {matchLabels: {app: app}}, template: ${JSON.stringify(podsOf('db:1'))},
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}`,
    );
    const scaling = (name: string, target: string) =>
      autoscaler(1, 2, `name: ${name}`).replace('apps/v1, kind: Deployment', target);
    const autoscalers =
      scaling('set', 'apps/v1, kind: StatefulSet') +
      scaling('database', 'example.test/v1, kind: Database') +
      scaling('web', 'apps/v1, kind: Deployment');
    const app = await TestRelease.install(
      cluster,
      set + object('example.test/v1', 'Database', 'spec: {}') + autoscalers,
    );
    await app.merge('database/app', { spec: { replicas: 4 } }, 'kube-controller-manager');
    await app.kubectl('delete', 'hpa/database');
    for (const name of ['set', 'web']) await app.merge(`hpa/${name}`, { spec: { maxReplicas: 6 } });
    await trusted(app, context);
    await expectReportToSay(app, 'the claims of the pods that go are deleted');
    await expectReportToSay(app, 'its operator may delete volumes');
    expect(await app.read('hpa', '.items[*].metadata.name} {.items[*].spec.maxReplicas')).toBe('set web 6 2');
  });

  it("the gate of a Rollout in progress, and brings its Service back with the active version's hash", async (context) => {
    const app = await TestRelease.install(cluster, ROLLOUT + service());
    const status = { phase: 'Paused', stableRS: 'old', currentPodHash: 'new', blueGreen: { activeSelector: 'old' } };
    await app.merge('rollout/app', { status }, 'rollouts-controller');
    await app.merge('rollout/app', { spec: { strategy: { blueGreen: { autoPromotionEnabled: false } } } });
    await app.kubectl('delete', 'service/app');
    await trusted(app, context);
    await expectReportToSay(app, 'keeps it from promoting');
    await becomes(app, 'service/app', '.spec.selector.rollouts-pod-template-hash', 'old');
    expect(fieldsOf(await app.diff())).toEqual(['spec.strategy.blueGreen.autoPromotionEnabled']);
  });

  it('a held template, through a scale to zero, a restart, another policy and a deletion', async (context) => {
    const app = await TestRelease.install(cluster, deployment());
    await putPolicy(app, 'hold: [restart]');
    const first = await healing(app, context);
    await setImage(app, 'deployment/app', 'web:fix');
    await app.merge('deployment/app', { spec: { replicas: 0 } });
    await becomes(app, 'deployment/app', '.spec.replicas} {..image', '2 web:fix');
    await expectReportToSay(app, 'which a DriftPolicy holds');
    await until('the hold is stored', () => storedHolds(app));
    await first.stop();
    await app.kubectl('delete', 'deployment/app');
    await putPolicy(app, 'hold: [restart, traffic]');
    await healing(app, context);
    await expectReportToSay(app, 'was held when the object was deleted');
    expect((await app.heal()).summary.healedObjects).toBe(1);
    await until('the hold has ended', async () => (await storedHolds(app)) === '');
  });

  it('what a hook may have removed, but not what is removed later, even during a restart', async (context) => {
    const app = await TestRelease.prepare(cluster);
    const first = await healing(app, context);
    const installing = app.deploy(configMap() + configMap(undefined, 'name: bootstrap') + hookPod('post-install'));
    await until('the hook starts', () => app.read('pod/hook', '.metadata.name'), 60_000);
    await app.merge('configmap/app', { data: { hello: null } });
    await app.kubectl('delete', 'configmap/bootstrap');
    await cluster.markPod(app.namespace, 'hook', 'Succeeded');
    await installing;
    await expectReportToSay(app, 'It is missing: the hook hook may have removed it');
    await until('the holds are stored', () => storedHolds(app));
    await first.stop();
    await app.merge('configmap/app', { data: { colour: null } });
    await healing(app, context);
    await becomes(app, 'configmap/app', '.data', '{"colour":"blue"}');
    expect(await app.read('configmap/bootstrap', '.metadata.name')).toBe('');
    await app.kubectl('delete', 'configmap/app');
    await expectReportToSay(app, 'a hook may have removed some of its fields');
  });

  it("a controller's pause, which deny lets through", async (context) => {
    const app = await TestRelease.install(cluster, ROLLOUT);
    await trusted(app, context, '--admission=deny', '--admission-listen=127.0.0.1:0');
    context.onTestFinished(
      async () => void (await cluster.api('DELETE', `${CONFIGURATIONS}/keelson.in-${app.namespace}`)),
    );
    // The webhook fails open while it is slow, as at its first review on a busy machine.
    const url = `/apis/argoproj.io/v1alpha1/namespaces/${app.namespace}/rollouts/app?fieldManager=kubectl-edit&dryRun=All`;
    const mixed = { spec: { paused: true, minReadySeconds: 9 } };
    await until(
      'a pause with another change is refused',
      async () => (await cluster.api('PATCH', url, mixed)).status === 403,
    );
    await app.merge('rollout/app', { spec: { paused: true, restartAt: '2030-01-01T00:00:00Z' } });
    await expectReportToSay(app, 'pauses or resumes a controller');
    expect(fieldsOf(await app.diff())).toEqual(['spec.paused']);
  });

  it('a template until its Canary is done', async (context) => {
    const app = await TestRelease.install(cluster, deployment() + CANARY);
    await app.merge('canary/app', { status: { phase: 'Progressing' } }, 'flagger');
    await setImage(app, 'deployment/app', 'web:debug');
    await trusted(app, context);
    await expectReportToSay(app, 'is in progress');
    expect(await app.read('deployment/app', '..image')).toBe('web:debug');
    await app.merge('canary/app', { status: { phase: 'Succeeded' } }, 'flagger');
    await becomes(app, 'deployment/app', '..image', 'example.test/web:1');
  });
});

describe.concurrent('a heal beside a controller', () => {
  it.for([
    ['the stable version is restored during an update', 'web:2', 'debug', 'healed'],
    ['a version that waits for promotion is not', 'web:1', 'debug', 'refused'],
    ['nor is one whose pods still run after an undo', 'web:1', 'stable', 'refused'],
  ] as const)('%s', async ([, stableImage, current, result]) => {
    const app = await TestRelease.install(cluster, ROLLOUT);
    const { uid } = (await app.get('rollout/app')).metadata;
    const owner = JSON.stringify({ apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', name: 'app', uid });
    const replicaSet = (hash: string, image: string, annotations = '') =>
      object(
        'apps/v1',
        'ReplicaSet',
        `spec: {selector: {matchLabels: {app: app}}, template: ${JSON.stringify(podsOf(image))}}`,
        `name: ${hash}, labels: {rollouts-pod-template-hash: ${hash}}, annotations: {${annotations}}, ownerReferences: [${owner}]`,
      );
    const preview = stableImage === 'web:2' ? '' : replicaSet('preview', 'web:2', 'scale-down-deadline: soon');
    await cluster.apply(replicaSet('stable', stableImage) + preview, app.namespace);
    await app.merge('rollout/app', { status: { stableRS: 'stable', currentPodHash: current } }, 'rollouts-controller');
    await setImage(app, 'rollout/app', 'web:debug');
    await app.merge('rollout/app', { spec: { minReadySeconds: 9 } });
    expect(objectsOf(await app.heal())).toMatchObject([{ heal: { result } }]);
    expect(await app.read('rollout/app', '..image}{.spec.minReadySeconds')).toBe(
      result === 'healed' ? 'web:2' : 'web:debug',
    );
  });

  it("creates an object with the values that Flagger had in it, and removes none of Argo CD's keys", async () => {
    const argo = object('v1', 'Secret', 'type: Opaque', 'name: argocd-secret');
    const app = await TestRelease.install(cluster, deployment() + service() + CANARY + argo);
    await app.merge('canary/app', { status: { phase: 'Succeeded' } }, 'flagger');
    await app.kubectl('delete', 'deployment/app', 'service/app');
    await app.merge('secret/argocd-secret', { stringData: { 'admin.password': 'reset' } });
    expect((await app.heal()).summary.healedObjects).toBe(2);
    expect(await app.read('deployment/app', '.spec.replicas')).toBe('0');
    expect(await app.read('service/app', '.spec.selector.app')).toBe('app-primary');
    expect(fieldsOf(await app.diff())).toEqual(['data["admin.password"]']);
  });

  it('parks a workload as Flagger had it, and leaves a value that it does not know', async () => {
    const external = object('external-secrets.io/v1', 'ExternalSecret', 'spec: {data: [{secretKey: password}]}');
    const secret = object('v1', 'Secret', 'stringData: {password: changeme, user: shop}');
    const app = await TestRelease.install(cluster, deployment() + service() + CANARY + external + secret);
    await app.merge('canary/app', { status: { phase: 'Initialized' } }, 'flagger');
    await app.merge('deployment/app', { spec: { replicas: 1 } });
    await app.merge('service/app', { spec: { selector: { app: 'other' } } });
    await app.merge('secret/app', { stringData: { password: 'mine', user: 'root' } });
    const results = objectsOf(await app.heal()).flatMap(({ kind, heal }) => (heal ? [[kind, heal.result]] : []));
    expect(Object.fromEntries(results)).toEqual({ Deployment: 'healed', Service: 'refused', Secret: 'refused' });
    expect(await app.read('deployment/app', '.spec.replicas')).toBe('0');
    expect((await app.get('secret/app')).data).toEqual({ password: btoa('mine'), user: btoa('shop') });
    expect(await app.managers('deployment/app')).toContain('flagger/Update');
    expect(fieldsOf(await app.diff()).sort()).toEqual(['data.password', 'spec.selector.app']);
  });
});

describe.concurrent('whose an object is', () => {
  const chart = () => cluster.chart({ 'templates/all.yaml': configMap('{hello: {{ .Values.hello }} }') });

  it('goes by the release that claimed it last', async (context) => {
    const app = await TestRelease.prepare(cluster);
    const claim = async (name: string, ...flags: string[]) =>
      app.helm('install', name, chart(), `--set=hello=${name}`, ...flags);
    await claim('app');
    await claim('later', '--take-ownership', '--server-side=false');
    await app.kubectl('delete', 'configmap/app');
    expect(objectsOf(await app.heal())).toMatchObject([
      { heal: { result: 'refused', reason: expect.stringContaining('claimed it last') } },
    ]);
    await healing(app, context);
    for (let i = 0; i < 4; i++) {
      expect(await until('it is back', () => app.read('configmap/app', '.data.hello'))).toBe('later');
      await app.kubectl('delete', 'configmap/app', '--wait=false');
    }
    await becomes(app, 'configmap/app', '.data.hello', 'later');
    await app.helm('uninstall', 'later');
    await expectReportToSay(app, 'It belonged to the release');
  });

  it('is decided again after a plan has waited, and not while a later release is unreadable', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.kubectl('delete', 'configmap/app');
    const report = await app.using(async (keelson) => {
      const plan = await keelson.planHeal(app.scope);
      await app.helm('install', 'later', chart(), '--set=hello=later');
      await app.kubectl('delete', 'configmap/app');
      return plan.apply();
    });
    expect(objectsOf(report)).toMatchObject([{ heal: { reason: expect.stringContaining('claimed it last') } }]);
    await app.merge('secret/sh.helm.release.v1.later.v1', { data: { release: btoa('damaged') } });
    expect(objectsOf(await app.heal())).toMatchObject([
      { heal: { reason: expect.stringContaining('cannot be read') } },
    ]);
  });

  it('goes by the history in Secrets, also once that is uninstalled', async (context) => {
    const app = await TestRelease.prepare(cluster);
    const stale = ['helm', 'upgrade', '--install', 'app', chart(), '-n', app.namespace, '--set=hello=stale'];
    for (let i = 0; i < 2; i++) await cluster.run(stale, { env: { HELM_DRIVER: 'configmap' } });
    await app.merge('configmap/app', { data: { hello: 'edited' } });
    const untrusted = await healing(app, context);
    await expectReportToSay(app, 'stored in ConfigMaps');
    await untrusted.stop();

    await app.helm('install', 'app', chart(), '--set=hello=live', '--force-conflicts');
    expect((await app.diff()).warnings).toEqual([expect.stringContaining('second history in ConfigMaps')]);
    const watching = await trusted(app, context);
    await app.merge('configmap/app', { data: { hello: 'edited' } });
    await becomes(app, 'configmap/app', '.data.hello', 'live');
    await cluster.run(stale, { env: { HELM_DRIVER: 'configmap' } });
    await expectReportToSay(app, 'second history, which is newer');
    await app.helm('uninstall', 'app');
    await becomes(app, 'driftreport/app', '.metadata.name', '');
    await watching.stop();
    expect(await app.read('configmap/app', '.data.hello')).toBe('');
  });
});
