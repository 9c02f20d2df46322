import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import type { DriftReportStatus } from '../../../src/controller/publish/crds.js';
import type { TestCluster } from '../../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import { configMap, deployment, object, widgetCrd } from '../../support/manifests.js';
import { journalOf } from '../../support/state.js';
import { nextSecond, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch, type Watching } from '../../support/watching.js';

const USER = 'system:serviceaccount:default:keelson';
let plane: ControlPlane;
let cluster: TestCluster;
let watch: Watching;

async function startGuarding() {
  watch = await startWatch(cluster, ['-A', '--mode=heal', '--fight-pause=4s'], {
    kubeconfig: await cluster.kubeconfigFor('default', 'keelson'),
  });
}

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  ({ cluster } = plane);
  await cluster.kubectl('create', 'clusterrolebinding', 'keelson', '--clusterrole=cluster-admin', `--user=${USER}`);
  await startGuarding();
  // After the start, as people may do it.
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
});

afterAll(async () => {
  await watch.stop();
  await plane.stop();
});

const hello = (app: TestRelease) => app.read('configmap/app', '.data.hello');
const becomes = (app: TestRelease, value: string) =>
  until(`hello is ${value}`, async () => (await hello(app)) === value, 45_000);
const events = (app: TestRelease, reason: string) =>
  app.kubectl('get', 'events', `--field-selector=reason=${reason}`, '-o=jsonpath={.items[*].message}');
const requestsIn = (namespace: string) =>
  cluster.requestsBy(USER).filter(({ objectRef }) => objectRef?.namespace === namespace);
const writesIn = (namespace: string) =>
  requestsIn(namespace).filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));

function reported(app: TestRelease, wanted: Partial<DriftReportStatus>) {
  const status = async () =>
    (
      await cluster.api<{ status: DriftReportStatus }>(
        'GET',
        `/apis/keelson.dev/v1alpha1/namespaces/${app.namespace}/driftreports/app`,
      )
    ).body.status;
  return vi.waitFor(async () => {
    const found = await status();
    expect(found).toMatchObject(wanted);
    return found;
  }, 45_000);
}

async function guarded(manifest = configMap(), major: 3 | 4 = 4) {
  const app = await TestRelease.install(cluster, manifest, major);
  await reported(app, { state: 'in-sync' });
  return app;
}

const policy = (app: TestRelease, spec: string) =>
  cluster.apply(
    object(
      'keelson.dev/v1alpha1',
      'DriftPolicy',
      `spec: {releases: ["${app.namespace}/*"], ${spec}}`,
      `name: ${app.namespace}`,
    ),
  );
const policyReason = (app: TestRelease, reason: string) =>
  until(
    `the policy is ${reason}`,
    async () => (await app.read(`driftpolicy/${app.namespace}`, '.status.conditions[0].reason')) === reason,
    45_000,
  );

describe.concurrent('watch', () => {
  it('heals, and says what changed and who changed it', async () => {
    const app = await guarded();
    await app.merge('configmap/app', { data: { hello: 'moon' } }, 'kubectl-edit');
    await becomes(app, 'world');
    expect(await until('an Event', () => events(app, 'DriftCorrected'))).toContain(
      'data.hello changed by kubectl-edit',
    );
    await reported(app, {
      state: 'in-sync',
      lastCorrection: expect.objectContaining({ message: expect.stringContaining('data.hello') }),
    });
    await app.kubectl('wait', '--for=condition=InSync', 'driftreport/app');
    expect(await watch.metric(`keelson_corrections_total{namespace="${app.namespace}",release="app"}`)).toBe(1);
    expect(await app.managers('configmap/app')).toEqual(['helm/Apply']);
    expect(
      watch
        .output()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).reason),
    ).toContain('DriftCorrected');
  });

  it.each([3, 4] as const)(
    'follows many upgrades, a rollback and an uninstall without one write (Helm %i)',
    async (major) => {
      const chart = (n: number) =>
        configMap(`{hello: v${n}, key${n}: x}`) +
        configMap('{a: b}', `name: only-${n}`) +
        deployment({ image: `web:${n}` });
      const app = await guarded(chart(0), major);
      for (let n = 1; n <= 8; n++) await app.deploy(chart(n), '--history-max=3');
      await app.helm('rollback', 'app');
      await reported(app, { revision: 10, state: 'in-sync' });
      expect(await hello(app)).toBe('v7');
      await app.helm('uninstall', 'app');
      await until('the report is gone', async () => !(await app.read('driftreport/app', '.metadata.name')));
      expect(await app.kubectl('get', 'configmaps,deployments,secrets', '-o=name')).toBe('');
      expect(new Set(writesIn(app.namespace).map(({ objectRef }) => objectRef?.resource))).toEqual(
        new Set(['driftreports']),
      );
    },
  );

  it('gives up a fight, guards the rest, and tries again later', async () => {
    const app = await guarded();
    for (let round = 0; round < 4; round++) {
      await becomes(app, 'world');
      await app.merge('configmap/app', { data: { hello: 'mine' } }, 'stubborn-operator');
    }
    await reported(app, {
      contested: [expect.objectContaining({ field: 'data.hello', manager: 'stubborn-operator' })],
    });
    const url = `/api/v1/namespaces/${app.namespace}/configmaps/app`;
    await cluster.api('PATCH', url, { data: { colour: 'red' } });
    await becomes(app, 'world');
    await reported(app, { contested: [], state: 'in-sync' });
    expect(await events(app, 'FieldContested')).toContain('stubborn-operator keeps changing data.hello');
    const healed = (await journalOf(app)).map(({ changes }) => changes.map(({ field }) => field).join());
    expect(healed).toEqual(['data.hello', 'data.hello', 'data.hello', 'data.colour', 'data.hello']);
  });

  it('retries a refused correction until the cause is gone, without filling the journal', async () => {
    const app = await guarded();
    await app.kubectl('create', 'quota', 'none', '--hard=configmaps=0');
    const full = { hard: { configmaps: '0' }, used: { configmaps: '0' } };
    await cluster.api('PATCH', `/api/v1/namespaces/${app.namespace}/resourcequotas/none/status`, { status: full });
    await app.kubectl('delete', 'configmap/app');
    await until(
      'it fails a few times',
      async () => (await watch.metric(`keelson_correction_failures_total{namespace="${app.namespace}"`)) >= 3,
      45_000,
    );
    await reported(app, {
      state: 'drifted',
      objects: [expect.objectContaining({ message: expect.stringContaining('quota') })],
    });
    await app.kubectl('delete', 'quota/none');
    await becomes(app, 'world');
    await app.kubectl('wait', '--for=condition=Ready', 'driftreport/app');
    expect(await journalOf(app)).toHaveLength(1);
  });

  it('gives a forged release nothing: no write, and no look at what it names', async () => {
    const victim = await cluster.namespace();
    await cluster.apply(configMap('{token: classified}', 'name: private'), victim);
    const binding = object(
      'rbac.authorization.k8s.io/v1',
      'RoleBinding',
      'roleRef: {kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: User, name: mallory}]',
    );
    const manifest =
      binding +
      configMap('{token: x}', `name: private, namespace: ${victim}`) +
      configMap('{a: b}', `name: planted, namespace: ${victim}`);
    const app = await TestRelease.prepare(cluster);
    const release = btoa(
      btoa(
        JSON.stringify({ name: 'app', namespace: app.namespace, version: 1, manifest, info: { status: 'deployed' } }),
      ),
    );
    await cluster.apply(
      object(
        'v1',
        'Secret',
        `data: {release: ${release}}`,
        'name: sh.helm.release.v1.app.v1, labels: {owner: helm, name: app, status: deployed, version: "1"}',
      ),
      app.namespace,
    );

    const status = await reported(app, {
      objects: [expect.objectContaining({ kind: 'RoleBinding', message: expect.stringContaining('--trust') })],
    });
    expect(JSON.stringify(status) + watch.output()).not.toMatch(/classified|private|planted/);
    expect(writesIn(victim)).toEqual([]);
    expect(await app.kubectl('get', 'rolebindings', '-o=name')).toBe('');
  });

  it('applies a DriftPolicy at once, and says when it is invalid or matches nothing', async () => {
    const app = await guarded(configMap() + object('v1', 'Secret', 'stringData: {password: first-passphrase}'));
    await policy(app, 'mode: warn');
    await reported(app, { mode: 'warn' });
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await app.merge('secret/app', { stringData: { password: 'second-passphrase' } });
    const status = await reported(app, { driftedObjects: 2 });
    expect(JSON.stringify(status) + watch.output()).not.toMatch(new RegExp(`passphrase|${btoa('second-passphrase')}`));
    expect(await watch.metric(`keelson_drifted_objects{namespace="${app.namespace}",release="app"}`)).toBe(2);
    await policyReason(app, 'Valid');

    await policy(app, 'ignore: [{paths: [data/]}]');
    await policyReason(app, 'Invalid');
    await policy(app, 'mode: off');
    await reported(app, { state: 'skipped' });
    expect(await hello(app)).toBe('moon');
    await policy(app, 'ignore: [{paths: [/data], target: {kind: Ingress}}]');
    await policyReason(app, 'NoMatch');
    await becomes(app, 'world');
  });

  it('only reports after a failed upgrade', async () => {
    const app = await guarded();
    await expect(app.deploy(configMap() + object('v1', 'Service', 'spec: {ports: [{port: 0}]}'))).rejects.toThrow();
    await nextSecond();
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    const { conditions } = await reported(app, { revision: 2, state: 'drifted' });
    expect(await hello(app)).toBe('moon');
    expect(conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status: 'False', reason: 'ReleaseFailed' }),
    );
    for (const name of ['keelson_release_failed', 'keelson_healing_stopped'])
      expect(await watch.metric(`${name}{namespace="${app.namespace}"`)).toBe(1);
    await app.helm('uninstall', 'app');
  });

  it('keeps the time when it first saw a change, and masks the value once a Secret holds it', async () => {
    const app = await guarded(configMap() + object('v1', 'Secret', 'stringData: {password: first-passphrase}'));
    await policy(app, 'mode: warn');
    await reported(app, { mode: 'warn' });
    const change = async (wanted: object) => {
      const changes = expect.arrayContaining([expect.objectContaining({ field: 'data.hello', ...wanted })]);
      const objects = expect.arrayContaining([expect.objectContaining({ changes })]);
      const status = await reported(app, { objects });
      return status.objects.flatMap((one) => one.changes).find(({ field }) => field === 'data.hello');
    };
    await app.merge('configmap/app', { data: { hello: 'next-passphrase' } });
    const first = await change({ actual: 'next-passphrase', firstSeenAt: expect.stringMatching(/Z$/) });
    await nextSecond();
    await app.merge('configmap/app', { data: { colour: 'red' } });
    await app.merge('secret/app', { stringData: { password: 'next-passphrase' } });
    await change({
      actual: '(hidden)',
      at: expect.not.stringMatching(first?.at ?? ''),
      firstSeenAt: first?.firstSeenAt,
    });
  });

  it('sends nothing for status updates, and removes its state with the release', async () => {
    const [app, before, after] = await Promise.all([
      guarded(deployment()),
      guarded(deployment()),
      guarded(deployment()),
    ]);
    const scaleAndSeeHealed = async (one: TestRelease) => {
      await one.kubectl('scale', 'deployment/app', '--replicas=7');
      await reported(one, { lastCorrection: expect.anything(), state: 'in-sync' });
      await until('an Event', () => events(one, 'DriftCorrected'));
    };
    await scaleAndSeeHealed(app);
    // All Deployments come through one watch, so a later one's heal shows that the events before it were handled.
    await scaleAndSeeHealed(before);
    const sent = requestsIn(app.namespace).length;
    for (let n = 1; n <= 30; n++)
      await cluster.api('PATCH', `/apis/apps/v1/namespaces/${app.namespace}/deployments/app/status`, {
        status: { replicas: n },
      });
    await scaleAndSeeHealed(after);
    expect(requestsIn(app.namespace)).toHaveLength(sent);
    await app.helm('uninstall', 'app');
    await until('the state is gone', async () => (await app.kubectl('get', 'secrets', '-o=name')) === '');
  });
});

describe('watches', () => {
  it('open and close as CRDs and releases come and go', async () => {
    const open = await watch.metric('keelson_watches');
    const group = 'late.example.test';
    const define = () => cluster.apply(widgetCrd(group)).then(() => cluster.crdsEstablished());
    await define();
    const app = await guarded(object(`${group}/v1`, 'Widget', 'spec: {size: 1}'));
    await policy(app, 'trusted: true');
    expect(await watch.metric('keelson_watches')).toBe(open + 1);
    await cluster.kubectl('delete', `crd/widgets.${group}`);
    await reported(app, { state: 'error' });
    await expect.poll(() => watch.metric('keelson_watches'), { timeout: 45_000 }).toBe(open);
    await define();
    await until(
      'the widget is back',
      async () => (await app.read(`widgets.${group}/app`, '.spec.size')) === '1',
      45_000,
    );
    await app.helm('uninstall', 'app');
    await expect.poll(() => watch.metric('keelson_watches'), { timeout: 45_000 }).toBe(open);
  });

  it('report drift under a CRD from before firstSeenAt, and list it once the CRD is upgraded', async () => {
    const app = await guarded();
    await policy(app, 'mode: warn');
    await reported(app, { mode: 'warn' });
    const changes =
      '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/objects/items/properties/changes';
    await app.patch('crd/driftreports.keelson.dev', [['remove', `${changes}/items/properties/firstSeenAt`]]);
    let round = 0;
    await until('it notices the older CRD', async () => {
      await app.merge('configmap/app', { data: { hello: `moon-${++round}` } });
      return watch.output().includes('CRD is older');
    });
    await reported(app, { state: 'drifted', driftedObjects: 1, objects: [], truncated: true });
    await cluster.apply((await cluster.keelson(['crds'])).stdout);
    const latest = expect.objectContaining({ actual: `moon-${round}` });
    await reported(app, { objects: [expect.objectContaining({ changes: [latest] })] });
  });

  it('survive a restart of the API server, and stop cleanly', async ({ onTestFinished }) => {
    onTestFinished(() => watch.stop().then(startGuarding), 120_000);
    const app = await guarded();
    const logged = watch.output().length;
    await plane.restartApiServer(async () => {
      await until('it is not ready', async () => !(await watch.ready()));
      await until('it is out of touch', async () => (await watch.metric('keelson_api_in_touch')) === 0);
    });
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await becomes(app, 'world');
    await until('it is ready again', watch.ready, 45_000);
    await expect.poll(() => watch.metric('keelson_api_in_touch'), { timeout: 45_000 }).toBe(1);
    await until('it says that it is back', () => watch.output().includes('watched again', logged), 60_000);
    expect(
      watch
        .output()
        .slice(logged)
        .match(/is interrupted|watched again|watch is (down|open)|try again/g),
    ).toEqual(['is interrupted', 'watched again']);
    expect(await watch.stop()).toBe(0);
    expect(await app.read('driftreport/app', '.metadata.name')).toBe('app');
  });
});
