import { expect, it } from 'vitest';
import { useFluxPlane } from '../../support/flux-plane.js';
import { FRAGILE, GREETING, ManagedApp } from '../../support/managed-app.js';
import { hookPod, object } from '../../support/manifests.js';
import { expectOnlyCrdsOfEnabledSubcharts } from '../../support/subchart-crds.js';
import { until } from '../../support/until.js';

// These stop and start the controller, so they run one after another. They also cover Helm 3.
const plane = useFluxPlane(['--helm=helm3']);
const managed = (manifest: string, spec?: object) => ManagedApp.fromRepository(plane.cluster, manifest, spec);

it('is not held up by a slow release, and after a kill mid-upgrade unlocks it and carries on', async () => {
  const slow = await managed(`${GREETING}{{ if eq .Release.Revision 2 }}\n${hookPod('pre-upgrade')}{{ end }}`);
  await slow.reaches({ Ready: 'True/InstallSucceeded' });
  await slow.change({ values: { hello: 'second' } });
  await slow.shows('pod/hook', '.metadata.name', 'hook');

  const other = await managed(FRAGILE, {
    values: { broken: true },
    install: { disableWait: true, remediation: { retries: 1, remediateLastFailure: true } },
  });
  expect(await other.reaches({ Stalled: 'True/RetriesExceeded', Remediated: 'True/UninstallSucceeded' })).toMatchObject(
    { installFailures: 2 },
  );
  expect([await slow.revisions(), await other.revisions()]).toEqual([['deployed', 'pending-upgrade'], []]);

  await plane.watch.stop('SIGKILL');
  await plane.start();
  await slow.reaches({ Ready: 'True/UpgradeSucceeded', Reconciling: null });
  expect([await slow.revisions(), await slow.release.read('configmap/app', '.data.hello')]).toEqual([
    ['superseded', 'failed', 'deployed'],
    'second',
  ]);
});

it('refuses the hook of an untrusted release before anything is stored', async () => {
  const hook = object('v1', 'Namespace', '', 'name: made, annotations: {helm.sh/hook: post-install}');
  const app = await managed(GREETING + hook);
  await app.reaches({ Stalled: 'True/NotTrusted' });
  expect(await app.revisions()).toEqual([]);
});

it('retries without remediation under RetryOnFailure', async () => {
  const app = await managed(FRAGILE, {
    values: { broken: true },
    install: { disableWait: true, strategy: { name: 'RetryOnFailure', retryInterval: '1s' } },
  });
  await until('a second attempt', async () => (await app.revisions()).length > 1, 60_000);
  await app.reaches({ Ready: 'False/InstallFailed', Reconciling: 'True/ProgressingWithRetry', Stalled: null });
  await app.change({ values: { broken: false } });
  await app.reaches({ Ready: 'True/UpgradeSucceeded', Reconciling: null });
});

it('refuses to manage while the real helm-controller runs', async () => {
  const labels = '{app: helm-controller}';
  const pod = `{metadata: {labels: ${labels}}, spec: {containers: [{name: manager, image: "example.test/fluxcd/helm-controller:v1"}]}}`;
  await plane.cluster.apply(
    object(
      'apps/v1',
      'Deployment',
      `spec: {replicas: 1, selector: {matchLabels: ${labels}}, template: ${pod}}`,
      'name: helm-controller',
    ),
    'default',
  );
  await plane.cluster.kubectl(
    'create',
    'clusterrolebinding',
    'flux',
    '--clusterrole=cluster-admin',
    '--serviceaccount=default:default',
  );
  await until('it says why', () => plane.watch.output().includes('Refusing to manage flux objects. '));
  const app = await managed(GREETING);
  expect([await app.revisions(), await app.release.read('helmrelease/app', '.metadata.finalizers')]).toEqual([[], '']);
  await plane.cluster.kubectl('-n', 'default', 'scale', 'deployment/helm-controller', '--replicas=0');
  await app.reaches({ Ready: 'True/InstallSucceeded' });
});

it('applies no CRDs of a subchart that the values switch off', async () => {
  await plane.watch.stop();
  await plane.start('--trust=*');
  await expectOnlyCrdsOfEnabledSubcharts(plane.cluster);
});

it('keeps tenants to their service account and their namespace', async () => {
  await plane.watch.stop();
  await plane.start('--default-service-account=tenant', '--no-cross-namespace-refs');
  const app = await managed(GREETING);
  expect(JSON.stringify(await app.reaches({ Ready: 'False/ReconciliationFailed' }))).toContain(':tenant');
  await app.release.kubectl(
    'create',
    'rolebinding',
    'tenant',
    '--clusterrole=cluster-admin',
    `--serviceaccount=${app.release.namespace}:tenant`,
  );
  await app.reaches({ Ready: 'True/InstallSucceeded' });
  await app.change({ chart: { spec: { sourceRef: { namespace: 'default' } } } });
  await app.reaches({ Stalled: 'True/AccessDenied' });

  // Its account does not exist and has lost its rights, so nothing could ever uninstall the release.
  await app.release.kubectl('delete', 'rolebinding/tenant');
  await app.release.kubectl('delete', 'helmrelease/app', '--timeout=60s');
  expect(await app.revisions()).toEqual(['deployed']);
});
