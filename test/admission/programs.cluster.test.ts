import { expect, it } from 'vitest';
import { startDenying } from '../support/admission.js';
import { deployment, hookPod, object } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const STATEFUL_SET = object(
  'apps/v1',
  'StatefulSet',
  `spec: {replicas: 2, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: example.test/db}]}},
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`,
);

/** Gives a function that runs kubectl as a ServiceAccount of the release's namespace. */
async function programIn(app: TestRelease) {
  const { namespace } = app;
  await app.kubectl('create', 'role', 'all', '--verb=*', '--resource=*.*');
  await app.kubectl('create', 'rolebinding', 'all', '--role=all', `--serviceaccount=${namespace}:job`);
  return (...args: string[]) =>
    cluster.run(['kubectl', '-n', namespace, `--as=system:serviceaccount:${namespace}:job`, ...args]);
}

it("refuses a program's deletion of a StatefulSet that takes its claims along, unless it orphans them", async () => {
  const app = await TestRelease.install(cluster, STATEFUL_SET);
  const program = await programIn(app);
  await startDenying(cluster, app, { flags: ['--mode=heal'] });
  const noData = { code: 0, stderr: expect.stringContaining('will restore the object, but not the data') };
  expect(await program('delete', 'sts/app')).toMatchObject({ code: 1, stderr: expect.stringContaining('its data') });
  expect(await program('delete', 'sts/app', '--dry-run=server')).toMatchObject(noData);
  expect(await program('scale', 'sts/app', '--replicas=1', '--dry-run=server')).toMatchObject(noData);
  expect(await program('delete', 'sts/app', '--cascade=orphan', '--wait=false')).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('data'),
  });
});

it.for([3, 4] as const)('says nothing to a pre-delete hook of Helm %i that scales', async (major) => {
  const app = await TestRelease.install(cluster, deployment() + hookPod('pre-delete'), major);
  const program = await programIn(app);
  await startDenying(cluster, app, { flags: ['--mode=heal'] });
  expect((await program('scale', 'deployment/app', '--replicas=3')).stderr).toContain('Keelson will undo that');
  await until('it is healed', async () => (await app.read('deployment/app', '.spec.replicas')) === '2');
  const uninstalled = app.helm('uninstall', 'app');
  await until('the hook runs', () => app.read('pod/hook', '.metadata.name'));
  const scaled = await program('scale', 'deployment/app', '--replicas=0');
  await app.kubectl('patch', 'pod/hook', '--subresource=status', '--type=merge', '-p={"status":{"phase":"Succeeded"}}');
  await uninstalled;
  expect(scaled).toMatchObject({ code: 0, stderr: '' });
});
