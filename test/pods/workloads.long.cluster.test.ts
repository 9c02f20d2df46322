import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import type { DriftReportStatus } from '../../src/controller/publish/crds.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { FaultyProxy } from '../support/faulty-proxy.js';
import { storeRecord } from '../support/forged.js';
import { Kubelet } from '../support/kubelet.js';
import { deployment, object } from '../support/manifests.js';
import { nextSecond, TestRelease } from '../support/test-release.js';
import { startWatch } from '../support/watching.js';

const template = (labels = '') =>
  `selector: {matchLabels: {app: app}}, template: {metadata: {labels: {${labels} app: app}}, spec: {containers: [{name: web, image: "example.test/web:1"}]}}`;
const VERSION =
  '{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}';
const ROLLOUTS = `spec: {group: argoproj.io, scope: Namespaced, names: {kind: Rollout, plural: rollouts}, versions: [${VERSION}]}`;

// A Node and these CRDs would be in the way of other tests.
let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.cluster.apply((await plane.cluster.keelson(['crds'])).stdout);
  await plane.cluster.apply(
    object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', ROLLOUTS, 'name: rollouts.argoproj.io'),
  );
  await plane.cluster.apply(object('v1', 'Node', '', 'name: one'));
  await plane.cluster.crdsEstablished();
}, 120_000);
afterAll(() => plane.stop());

it('replaces the pod that the heal of a DaemonSet leaves stuck', async (context) => {
  const spec = template().replace('spec: {', 'spec: {tolerations: [{operator: Exists}], ');
  const app = await TestRelease.install(
    plane.cluster,
    object('apps/v1', 'DaemonSet', `spec: {updateStrategy: {type: OnDelete}, ${spec}}`),
  );
  const kubelet = Kubelet.start(context, plane.cluster, app.namespace);
  await kubelet.ready(1);
  await nextSecond();
  await app.kubectl('set', 'image', 'daemonset/app', 'web=example.test/web:hotfix');
  await app.kubectl('delete', 'pods', '--all');
  const [name] = await kubelet.ready(1, 'hotfix');
  await app.heal();
  await vi.waitFor(
    async () => expect((await app.diff()).releases[0]?.pods).toMatchObject([{ name, finding: 'stuck' }]),
    20_000,
  );
  const report = await app.heal({ restart: true });
  expect([report.summary.pods, report.warnings]).toEqual([0, [expect.stringContaining('has one pod')]]);
  await kubelet.ready(1, '1');
}, 120_000);

it("tells a person's label on a Rollout's pod from its controller's, with one list of pods", async (context) => {
  const app = await TestRelease.install(
    plane.cluster,
    object('argoproj.io/v1alpha1', 'Rollout', `spec: {${template()}}`),
  );
  const kubelet = Kubelet.start(context, plane.cluster, app.namespace);
  const owner = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', name: 'app', controller: true };
  const ownerReferences = JSON.stringify([{ ...owner, uid: (await app.get('rollout/app')).metadata.uid }]);
  const hash = 'rollouts-pod-template-hash: 5d8f7c9b46,';
  const metadata = `name: app-5d8f7c9b46, namespace: ${app.namespace}, labels: {${hash}}, ownerReferences: ${ownerReferences}`;
  await plane.cluster.apply(object('apps/v1', 'ReplicaSet', `spec: {replicas: 2, ${template(hash)}}`, metadata));
  const [canary, edited] = await kubelet.ready(2);
  await app.merge(`pod/${canary}`, { metadata: { labels: { role: 'canary' } } }, 'rollouts-controller');
  await app.merge(`pod/${edited}`, { metadata: { labels: { role: 'mine' } } });
  const proxy = await FaultyProxy.start(context, plane.cluster);
  expect((await app.diff({}, proxy.kubeconfig)).releases[0]?.pods).toMatchObject([
    { name: edited, workload: 'Rollout/app' },
  ]);
  const reads = proxy.seen.flatMap(({ url }) => /\/((pods|replicasets).*)/.exec(url.pathname)?.[1] ?? []);
  expect(reads.sort()).toEqual(['pods', `pods/${edited}`, 'replicasets']);
}, 120_000);

it("lists an edited ReplicaSet's pods in their DriftReport, and not in that of a forged release", async (context) => {
  const { cluster } = plane;
  const app = await TestRelease.install(cluster, deployment({ spec: 'replicas: 1,' }));
  const kubelet = Kubelet.start(context, cluster, app.namespace);
  await kubelet.ready(1);
  const [tenant, manifest] = [await cluster.namespace(), await app.helm('get', 'manifest', 'app')];
  await storeRecord(cluster, tenant, 'app', {
    namespace: app.namespace,
    version: 1,
    manifest,
    info: { status: 'deployed' },
  });
  const watch = await startWatch(cluster, ['-A', '--mode', 'warn']);
  context.onTestFinished(async () => void (await watch.stop()));
  await app.kubectl('rollout', 'pause', 'deployment/app');
  await app.patch((await app.kubectl('get', 'replicasets', '-o=name')).trim(), [
    ['add', '/spec/template/spec/hostPID', true],
  ]);
  await app.kubectl('delete', 'pods', '--all');
  const [name] = await kubelet.ready(1);
  const statusIn = async (namespace: string) => {
    const path = `/apis/keelson.dev/v1alpha1/namespaces/${namespace}/driftreports/app`;
    return (await cluster.api<{ status: DriftReportStatus }>('GET', path)).body.status;
  };
  const wanted = {
    pods: [{ name, finding: 'edited' }],
    risks: [{ kind: 'Pod', reason: expect.stringContaining('hostPID') }],
  };
  await vi.waitFor(async () => expect(await statusIn(app.namespace)).toMatchObject(wanted), 45_000);
  expect(await watch.metric(`keelson_differing_pods{namespace="${app.namespace}"`)).toBe(1);
  expect(await watch.metric(`keelson_differing_pods{namespace="${tenant}"`)).toBe(0);
  expect(JSON.stringify(await statusIn(tenant))).not.toContain(name);
}, 120_000);
