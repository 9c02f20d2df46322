import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { refusesEdit } from '../support/admission.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { FRAGILE, ManagedApp } from '../support/managed-app.js';
import { autoscaler, configMap, deployment, object, service } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const EVENTS = ['install', 'upgrade', 'rollback', 'delete'].flatMap((one) => [`pre-${one}`, `post-${one}`]);
const HOOK = configMap(
  '{revision: "{{ .Release.Revision }}"}',
  `name: hook, labels: {app.kubernetes.io/managed-by: Helm}, annotations: {helm.sh/hook: "${EVENTS}"}`,
);
const CLAIM = object(
  'v1',
  'PersistentVolumeClaim',
  'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}',
);
/** The autoscaler raises the Deployment to its minimum. An upgrade that sets `hello` drops the Service. */
const CHART = [
  ...[FRAGILE, HOOK, CLAIM, deployment({ spec: '' }), autoscaler(3, 5)],
  `{{ if not .Values.hello }}\n${service().replace('name: app', 'name: first')}{{ end }}`,
].join('\n');

// A control plane of its own, since it has Flux's CRDs and is guarded as a whole.
let plane: ControlPlane;
let cluster: TestCluster;
let watching: Watching;
/** The refusals so far that tests have asked for. */
let provoked: number;

beforeAll(async () => {
  plane = await startControlPlane();
  cluster = plane.cluster;
  await cluster.apply((await cluster.keelson(['crds', '--flux'])).stdout);
  await cluster.crdsEstablished();
  watching = await startWatch(cluster, ['-A', '--manage=flux', '--admission=deny', '--admission-listen=127.0.0.1:0']);
});
afterAll(async () => {
  await watching?.stop();
  await plane?.stop();
});

/** Shows that the silence is not that of a webhook which guards nothing. */
async function isGuardedAndScaled(release: TestRelease): Promise<void> {
  await until('it is scaled', async () => (await release.get('deployment/app')).spec?.replicas === 3);
  await until('an edit is refused', () => refusesEdit(cluster, release.namespace));
  provoked++;
}

describe('under deny, nothing is refused or warned of', () => {
  const reviews = (result: string): Promise<number> =>
    watching.metric(`keelson_admission_reviews_total{result="${result}"}`);
  beforeEach(async () => {
    provoked = await reviews('denied');
  });
  afterEach(async () => {
    expect([await reviews('denied'), await reviews('warned')], watching.output()).toEqual([provoked, 0]);
  });

  test.each([3, 4] as const)('as Helm %i installs, upgrades, rolls back and uninstalls', async (major) => {
    const release = await TestRelease.install(cluster, CHART, major);
    await isGuardedAndScaled(release);
    await release.deploy(CHART, '--set=hello=moon');
    await release.helm('rollback', 'app');
    await release.helm('uninstall', 'app');
  });

  test('as --manage installs, upgrades, rolls a failed upgrade back and uninstalls', async () => {
    const upgrade = { disableWait: true, remediation: { remediateLastFailure: true } };
    const spec = { upgrade, rollback: { disableWait: true }, uninstall: { disableWait: true } };
    const app = await ManagedApp.fromRepository(cluster, CHART, spec);
    await app.reaches({ Ready: 'True/InstallSucceeded' });
    await isGuardedAndScaled(app.release);
    await app.change({ values: { hello: 'moon' } });
    await app.reaches({ Ready: 'True/UpgradeSucceeded' });
    await app.change({ values: { hello: 'mars', broken: true } });
    await app.reaches({ Remediated: 'True/RollbackSucceeded' });
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await app.revisions()).toEqual([]);
  });
});

test("Keelson's own writes are not sent to the webhook", async () => {
  const { namespace } = await TestRelease.install(cluster, configMap());
  await until('an edit is refused', () => refusesEdit(cluster, namespace));
  const reviews = (): Promise<number> => watching.metric('keelson_admission_reviews_total');
  const [before, writes] = [await reviews(), 20];
  const url = `/api/v1/namespaces/${namespace}/configmaps/app?fieldManager=keelson&dryRun=All`;
  for (let i = 0; i < writes; i++)
    expect((await cluster.api('PATCH', url, { data: { hello: 'moon' } })).status).toBe(200);
  expect((await reviews()) - before).toBeLessThan(writes);
});
