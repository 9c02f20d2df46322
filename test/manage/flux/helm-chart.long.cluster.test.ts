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

describe.concurrent('spec.chart.metadata', () => {
  it('goes on a HelmChart that follows the HelmRelease, and leaves with it', async () => {
    const metadata = { labels: { team: 'a', tier: 'b' }, annotations: { note: 'c' } };
    const app = await ManagedApp.fromRepository(plane.cluster, GREETING, {
      chart: { metadata, spec: { chart: 'app', sourceRef } },
    });
    const { namespace } = app.release;
    const own = `helmchart/${namespace}-app`;
    const labels = async (): Promise<unknown> => JSON.parse(await app.release.read(own, '.metadata.labels'));
    const owner = { 'helm.toolkit.fluxcd.io/name': 'app', 'helm.toolkit.fluxcd.io/namespace': namespace };
    expect((await app.reaches({ Ready: 'True/InstallSucceeded' })).helmChart).toBe(`${namespace}/${namespace}-app`);
    expect(await labels()).toEqual({ ...owner, ...metadata.labels });
    await app.shows(own, '.metadata.annotations.note', 'c');
    await app.shows(own, READY, 'ChartPullSucceeded');

    const writes = async (): Promise<string> => app.release.read(own, '.metadata.resourceVersion');
    const before = await writes();
    await app.request();
    expect(await writes()).toBe(before);

    await app.change({ chart: { metadata: { labels: { tier: null } } } });
    await app.shows(own, '.metadata.labels.tier', '');
    await app.release.kubectl('delete', own);
    await app.shows(own, '.metadata.labels.team', 'a');
    expect(await app.revisions()).toEqual(['deployed']);

    const elsewhere = await blank();
    await elsewhere.source('HelmRepository', { url: app.repository?.url });
    await app.change({ chart: { spec: { sourceRef: { namespace: elsewhere.release.namespace } } } });
    await elsewhere.shows(own, READY, 'ChartPullSucceeded');
    expect(await app.release.kubectl('get', 'helmcharts', '-o=name')).toBe('');
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await elsewhere.release.kubectl('get', 'helmcharts', '-o=name')).toBe('');
    await app.repository?.stop();
  });

  it("leaves somebody else's HelmChart of that name alone, and warns", async () => {
    const app = await blank();
    const { namespace } = app.release;
    const theirs = { metadata: { name: `${namespace}-app` }, spec: { chart: 'other', interval: '1h', sourceRef } };
    await plane.cluster.apply(
      JSON.stringify({ apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmChart', ...theirs }),
      namespace,
    );
    await app.serve(GREETING);
    await app.create({ chart: { metadata: { labels: { team: 'a' } }, spec: { chart: 'app', sourceRef } } });
    expect((await app.reaches({ Ready: 'True/InstallSucceeded' })).helmChart).toBeUndefined();
    await vi.waitFor(async () => expect(await app.release.kubectl('get', 'events')).toContain('is not this'), 30_000);
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await app.release.read(`helmchart/${namespace}-app`, '.spec.chart')).toBe('other');
    await app.repository?.stop();
  });
});
