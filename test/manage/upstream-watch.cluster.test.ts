import { expect, it, onTestFinished, vi } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import { loadConnection } from '../../src/kube/config/kubeconfig.js';
import { Discovery } from '../../src/kube/discovery.js';
import { Watches } from '../../src/kube/runtime/watches.js';
import { loadOwners } from '../../src/manage/owners.js';
import { UpstreamWatch } from '../../src/manage/upstream-watch.js';
import { startControlPlane } from '../support/control-plane.js';
import { deployment, object } from '../support/manifests.js';
import { until } from '../support/until.js';

// A control plane of its own, since an upstream controller anywhere would stop every other test's controller.
it('notices a running upstream controller by its Deployment or its Lease, and passes over namesakes', async () => {
  const plane = await startControlPlane({ controllers: false });
  onTestFinished(() => plane.stop());
  const { cluster } = plane;
  const deploy = (name: string, image: string, replicas = 1): Promise<string> =>
    cluster.apply(
      deployment({ image, spec: `replicas: ${replicas},` }).replace('name: app', `name: ${name}`),
      'default',
    );
  let now = Date.parse('2030-01-01T00:00:00Z');
  const lease = (name: string, holder: string): Promise<string> => {
    const spec = `spec: {holderIdentity: ${holder}, leaseDurationSeconds: 1, renewTime: "2030-01-01T00:00:00.000000Z"}`;
    return cluster.apply(object('coordination.k8s.io/v1', 'Lease', spec, `name: ${name}`), 'default');
  };
  await deploy('helm-controller', 'example.test/rancher/helm-controller:1');
  await lease('crossplane-leader-election-provider-template', 'provider-other-1');

  const client = new KubeClient(await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }));
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  let told = '';
  const upstream: UpstreamWatch = new UpstreamWatch(
    new Watches(client, new Discovery(client), log, undefined, vi.fn()),
    await loadOwners(['flux', 'crossplane']),
    () => now,
    (namespace) => namespace === 'default',
    () => {
      told = upstream.ready ? (upstream.whyRefused('flux') ?? upstream.whyRefused('crossplane') ?? 'none') : '';
    },
  );
  await upstream.start();
  onTestFinished(async () => {
    await upstream.stop();
    client.close();
  });
  const tells = (text: string): Promise<boolean> => until(`it tells of ${text}`, () => told.includes(text));

  await tells('none');
  const tenant = await cluster.namespace();
  await cluster.apply(deployment({ image: 'example.test/fluxcd/helm-controller:1' }), tenant);
  await until("it counts in the tenant's namespace", () => upstream.whyRefused('flux', tenant));
  expect([told, upstream.whyRefused('flux', 'other')]).toEqual(['none', undefined]);
  await deploy('helm-controller', 'example.test/fluxcd/helm-controller:1');
  await tells('scale deployment helm-controller --replicas=0');
  expect(upstream.whyRefused('crossplane')).toBeUndefined();
  await deploy('helm-controller', 'example.test/fluxcd/helm-controller:1', 0);
  await tells('none');
  await lease('crossplane-leader-election-provider-template', 'provider-helm-1');
  await tells('provider-helm-1 holds Lease');
  now += 2000;
  await tells('none');
  await deploy('provider-helm-1', 'example.test/provider:1');
  await tells('DeploymentRuntimeConfig');
});
