import { describe, it } from 'vitest';
import { connect, renderText } from '../../src/index.js';
import { rewriteRecord } from '../support/forged.js';
import { autoscaler, deployment } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import type { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';
import { drifted, install, keelson, levelOf, SETTINGS, WEB } from './shop.js';

const STORED = 'secret/sh.helm.release.v1.app.v1';
const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gauges.unchecked.example.test}
spec:
  group: unchecked.example.test
  scope: Namespaced
  names: {plural: gauges, kind: Gauge}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`;

async function readerOf(release: TestRelease, resources: string): Promise<string> {
  await release.kubectl('create', 'role', 'read', '--verb=get,list,watch', `--resource=${resources}`);
  await release.kubectl('create', 'rolebinding', 'read', '--role=read', `--serviceaccount=${release.namespace}:read`);
  return cluster.kubeconfigFor(release.namespace, 'read');
}

async function codesFor(release: TestRelease, kubeconfig: string): Promise<(number | null)[]> {
  const asked = [[], ['--fail-on=strays'], ['--fail-on=risk'], ['--fail-on=outside']];
  return Promise.all(asked.map(async (flags) => (await keelson(release, ['diff', ...flags], { kubeconfig })).code));
}

describe.concurrent('what could not be checked', () => {
  it('is a kind that may not be listed, also on the live page', async ({ expect }) => {
    const release = await install(SETTINGS);
    const kubeconfig = await readerOf(release, 'secrets,configmaps');
    expect(await codesFor(release, kubeconfig)).toEqual([0, 2, 2, 0]);
    const watch = await startWatch(cluster, ['-n', release.namespace, '--ui'], { kubeconfig });
    try {
      const says = /data-states="unchecked".*unchecked for strays: [^<]*networkpolicies/s;
      await until('the page says so', async () => says.test(await (await fetch(watch.url)).text()));
    } finally {
      await watch.stop();
    }
  });

  it('is a CRD that may not be read, which can be no risk', async ({ expect }) => {
    const release = await install(SETTINGS);
    await release.helm('upgrade', 'app', cluster.chart({ 'templates/all.yaml': SETTINGS, 'crds/gauge.yaml': CRD }));
    expect(await codesFor(release, await release.reader())).toEqual([0, 0, 0, 2]);
  });

  it('is a release that has been pending for over an hour', async ({ expect }) => {
    const release = await install(SETTINGS);
    await release.merge(STORED, { metadata: { labels: { status: 'pending-install' } } });
    for (const [minutes, isUnchecked] of [
      [59, false],
      [61, true],
    ] as const) {
      const later = await connect({
        kubeconfig: cluster.kubeconfig,
        env: {},
        now: () => Date.now() + minutes * 60_000,
      });
      const [report] = (await later.diff(release.scope).finally(() => later.close())).releases;
      expect([report?.state, report?.unchecked?.drift !== undefined]).toEqual(['held', isUnchecked]);
    }
  });

  it('is any storage but Secrets and ConfigMaps, in every command that reads releases', async ({ expect }) => {
    const release = await drifted();
    const commands = [
      'diff',
      'heal -y',
      'watch --listen=127.0.0.1:0',
      'history',
      'pause app --for=1h',
      'resume app',
      'undo app',
      'keep app --as=patch',
      'keep app --as=values',
      'plan app',
    ];
    for (const command of commands) {
      const { code, stderr } = await keelson(release, command.split(' '), { env: { HELM_DRIVER: 'sql' } });
      expect([command, code, stderr]).toEqual([command, 2, expect.stringContaining('HELM_DRIVER is sql')]);
    }
    expect(await levelOf(release)).toBe('debug');
  });

  it('is a part of the manifest, so keep needs to be told which objects are meant', async ({ expect }) => {
    const release = await drifted(WEB);
    await rewriteRecord(release, ({ manifest }) => ({ manifest: `${manifest}\n---\nkind: Nameless\n` }));
    const keep = (...flags: string[]) => keelson(release, ['keep', 'app', '--as=patch', ...flags]);
    expect(await Promise.all([keep(), keep('--only=configmap/settings'), keep('--only=deployment/web')])).toMatchObject(
      [
        {
          code: 2,
          stdout: '',
          stderr: expect.stringMatching(/no apiVersion, kind or name.*name the objects to keep/),
        },
        { code: 0, stdout: expect.stringContaining('debug') },
        { code: 1, stdout: '', stderr: expect.stringContaining('There is no drift to keep in what was chosen.') },
      ],
    );
  });

  it("is ConfigMaps that may not be listed, if they are Helm's storage", async ({ expect }) => {
    const release = await install(WEB);
    const kubeconfig = await readerOf(release, 'secrets,deployments.apps,horizontalpodautoscalers.autoscaling');
    const codeWith = async (HELM_DRIVER: string) =>
      (await keelson(release, ['diff'], { kubeconfig, env: { HELM_DRIVER } })).code;
    expect([await codeWith('secret'), await codeWith('configmap')]).toEqual([0, 2]);
  });
});

/** There are no metrics, so this stands in for the autoscaler's controller. */
async function autoscaleWeb({ namespace }: TestRelease, replicas: number): Promise<void> {
  const scale = `/apis/apps/v1/namespaces/${namespace}/deployments/web/scale?fieldManager=kube-controller-manager`;
  await cluster.api('PATCH', scale, { spec: { replicas } });
}

describe.concurrent('the end of a heal', () => {
  it('counts the changes that were not chosen', async ({ expect }) => {
    const release = await drifted(WEB);
    await release.merge('configmap/settings', { data: { more: 'yes' } });
    await release.kubectl('delete', 'deployment/web');
    const text = renderText(await release.heal({ only: ['configmap/settings:data.level'] }));
    expect(text).toMatch(/partly healed.*No drift left in what was chosen\. 2 other changes not chosen\./s);
  });

  it('tells of the drift that a restored autoscaler leaves in the workload that it had scaled', async ({ expect }) => {
    const release = await install(deployment(), autoscaler(1, 9), WEB.replace('spec:\n', 'spec:\n  replicas: 1\n'));
    await release.merge('hpa/app', { spec: { scaleTargetRef: { name: 'web' } } });
    await autoscaleWeb(release, 3);
    const { code, stdout } = await keelson(release, ['heal', '--yes']);
    expect(stdout).toMatch(/no controller is in charge of spec\.replicas.*Healed 1 object\. Drift left: 1 change on/s);
    expect([code, await release.read('deployment/web', '.spec.replicas')]).toEqual([1, '3']);
    expect(await release.read('hpa/app', '.spec.scaleTargetRef.name')).toBe('app');
  });

  it('tells of the drift that pruning an autoscaler leaves, and does not scale down', async ({ expect }) => {
    const release = await install(WEB.replace('spec:\n', 'spec:\n  replicas: 1\n'));
    await release.kubectl('autoscale', 'deployment/web', '--min=3', '--max=5');
    await autoscaleWeb(release, 3);
    const { code, stdout, stderr } = await keelson(release, ['heal', '--yes', '--prune']);
    expect(stderr).toMatch(/Without HorizontalPodAutoscaler .* may count as drift/);
    expect(stdout).toContain('No drift before the prune.');
    expect(stdout).toMatch(/no controller is in charge of spec\.replicas.*Deleted 1 stray\. Drift: 1 change on/s);
    expect([code, await release.read('deployment/web', '.spec.replicas')]).toEqual([1, '3']);
    expect((await release.diff()).summary.changes).toBe(1);
  });
});
