import { expect, it } from 'vitest';
import { useFluxPlane } from '../support/flux-plane.js';
import { GREETING, ManagedApp } from '../support/managed-app.js';
import { configMap } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const plane = useFluxPlane();

it('asks only the source while nothing changes, and still follows its chart, its values and its release', async () => {
  const app = new ManagedApp(await TestRelease.prepare(plane.cluster));
  await app.serve(GREETING);
  await app.source('HelmRepository', { url: app.repository?.url, interval: '1s' });
  await plane.cluster.apply(configMap('{values.yaml: "hello: one"}', 'name: values'), app.release.namespace);
  await app.create({ interval: '1s', valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] });
  const settles = () =>
    until('two polls of the source go by without a request to the cluster', async () => {
      const [polls = 0, requests] = [
        app.repository?.requests.length,
        await plane.watch.metric('keelson_api_requests_total'),
      ];
      await until('it polls', () => (app.repository?.requests.length ?? 0) >= polls + 2);
      return requests === (await plane.watch.metric('keelson_api_requests_total'));
    });
  const shows = async (hello: string) => {
    await app.shows('configmap/app', '.data.hello', hello);
    await settles();
  };
  await app.reaches({ Ready: 'True/InstallSucceeded' });
  await shows('one');
  await app.release.merge('configmap/values', { data: { 'values.yaml': 'hello: two' } });
  await shows('two');
  await app.repository?.publish({ 'templates/all.yaml': configMap('{hello: three}') }, '1.1.0');
  await shows('three');
  await app.release.deploy(configMap('{hello: by-hand}'));
  await shows('three');
  const owner = 'helmrelease/app';
  await app.release.merge(owner, { metadata: { finalizers: null } });
  await app.shows(owner, '.metadata.finalizers[0]', 'finalizers.fluxcd.io');
  await settles();
  const clear = ['--subresource=status', '--type=merge', '-p', '{"status":{"conditions":null}}'];
  await plane.cluster.kubectl('patch', owner, '-n', app.release.namespace, ...clear);
  await app.shows(owner, '.status.conditions[?(@.type=="Ready")].status', 'True');
  await settles();
  expect(await app.revisions()).toHaveLength(5);
});
