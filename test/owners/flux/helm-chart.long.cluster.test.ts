import { describe, expect, it, vi } from 'vitest';
import { startGitRepository } from '../../support/chart-servers.js';
import { useFluxPlane } from '../../support/flux-plane.js';
import { GREETING, ManagedApp } from '../../support/managed-app.js';
import { TestRelease } from '../../support/test-release.js';

const plane = useFluxPlane();
const chartRef = { kind: 'HelmChart', name: 'charts' };
const sourceRef = { kind: 'HelmRepository', name: 'charts' };
const READY = '.status.conditions[?(@.type=="Ready")].reason';
const blank = async () => new ManagedApp(await TestRelease.prepare(plane.cluster));

describe.concurrent('a HelmChart without source-controller', () => {
  it('is installed, followed when it changes, and held while suspended', async () => {
    const app = await blank();
    const files = { 'templates/all.yaml': GREETING, 'prod.yaml': 'hello: prod' };
    await app.serve(GREETING, files);
    await app.create({ chartRef });
    await app.reaches({ Ready: 'False/SourceNotReady' });
    await app.source('HelmChart', { chart: 'app', version: '1.0.0', sourceRef });
    await app.reaches({ Ready: 'True/InstallSucceeded' });
    await app.shows('helmchart/charts', READY, 'ChartPullSucceeded');

    await app.release.merge('helmchart/charts', { spec: { valuesFiles: ['prod.yaml'] } });
    await app.greets('prod');
    await app.release.merge('helmchart/charts', { spec: { version: '>=2' } });
    await app.shows('helmchart/charts', READY, 'FetchFailed');
    await app.shows('helmrepository/charts', READY, 'Succeeded');

    await app.repository?.publish({ ...files, 'prod.yaml': 'hello: two' }, '2.0.0');
    await app.release.kubectl('annotate', 'helmchart/charts', 'reconcile.fluxcd.io/requestedAt=now');
    await app.greets('two');
    await app.shows('helmchart/charts', '.status.lastHandledReconcileAt', 'now');

    await app.release.merge('helmchart/charts', { spec: { suspend: true } });
    await app.repository?.publish({ ...files, 'prod.yaml': 'hello: three' }, '3.0.0');
    await app.request();
    expect((await app.reaches({ Ready: 'True/UpgradeSucceeded' })).lastAttemptedRevision).toBe('2.0.0');
    await app.release.merge('helmchart/charts', { spec: { suspend: false } });
    await app.greets('three');
    await app.repository?.stop();
  });

  it('follows every commit with reconcileStrategy Revision', async () => {
    const git = await startGitRepository(plane.cluster);
    const commit = await git.commit({
      'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      'chart/templates/all.yaml': GREETING,
    });
    const app = await blank();
    await app.source('GitRepository', { url: git.url, interval: '1s' });
    const inGit = { kind: 'GitRepository', name: 'charts' };
    await app.source('HelmChart', { chart: './chart', sourceRef: inGit, reconcileStrategy: 'Revision' });
    await app.create({ chartRef });
    await vi.waitFor(
      async () => expect((await app.status()).lastAttemptedRevision).toBe(`1.0.0+${commit.slice(0, 12)}`),
      { timeout: 90_000, interval: 200 },
    );
    await git.commit({ 'chart/values.yaml': 'hello: again' });
    await app.greets('again');
    await app.shows('helmchart/charts', READY, 'ChartPackageSucceeded');
    await git.stop();
  });
});
