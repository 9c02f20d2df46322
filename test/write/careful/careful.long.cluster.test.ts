import { afterAll, beforeAll, describe, it, type TestContext, vi } from 'vitest';
import type { TestCluster } from '../../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import { Kubelet } from '../../support/kubelet.js';
import { configMap, deployment, object, WEB } from '../../support/manifests.js';
import { define } from '../../support/owner-fixtures.js';
import { nextSecond, objectsOf } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { CarefulRelease, image, withTag } from './careful-release.js';

// A control plane of its own, since a DaemonSet needs a Node.
let plane: ControlPlane;
let cluster: TestCluster;
beforeAll(async () => {
  plane = await startControlPlane();
  cluster = plane.cluster;
  await define(cluster, 'argoproj.io/v1alpha1', 'Rollout');
  await cluster.apply(object('v1', 'Node', '', 'name: node'));
  await cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

function workload(kind: string, spec: string, apiVersion = 'apps/v1'): string {
  const pod = `{tolerations: [{operator: Exists}], containers: [{name: web, image: "${image('crash')}"}]}`;
  const template = `{metadata: {labels: {app: app}}, spec: ${pod}}`;
  return (
    object(apiVersion, kind, `spec: {${spec} selector: {matchLabels: {app: app}}, template: ${template}}`) + configMap()
  );
}

async function hotfixed(context: TestContext): Promise<CarefulRelease> {
  const release = await CarefulRelease.install(context, cluster, withTag('crash'));
  await release.hotfix();
  return release;
}

describe.concurrent('a take-back', () => {
  it.for([
    ['StatefulSet', 'replicas: 2, serviceName: app,', 2],
    ['DaemonSet', '', 1],
  ] as const)('brings the pods of a %s back', async ([kind, spec, pods], context) => {
    const release = await CarefulRelease.install(context, cluster, workload(kind, spec), `${kind.toLowerCase()}/app`);
    await release.kubelet.failing();
    await release.hotfix(pods);
    await release.watch();
    context.expect((await release.line('taken-back')).reason).toMatch(/CrashLoopBackOff$/);
    await release.kubelet.ready(pods, 'fixed');
  });

  it.for(['watch', 'heal --wait'])(
    'by %s includes the ConfigMap on which the pods were running',
    async (by, context) => {
      const manifest = deployment({ image: image('crash'), container: 'envFrom: [{configMapRef: {name: own}}],' });
      const release = await CarefulRelease.install(
        context,
        cluster,
        manifest + configMap(undefined, 'name: own') + configMap(),
      );
      const { app } = release;
      for (const name of ['own', 'app']) await app.merge(`configmap/${name}`, { data: { hello: 'fix' } });
      await release.hotfix();
      await nextSecond();
      if (by !== 'watch') {
        const { stdout } = await release.keelson('heal', '--yes', '--wait');
        context.expect(stdout).toMatch(/Its heal was taken back with that of the Deployment/);
      }
      await release.watch();
      await until(
        'both are held',
        () => new Set(release.lines('held').map(({ object }) => object?.kind)).size === 2,
        60_000,
      );
      await release.kubelet.ready(2, 'fixed');
      await release.passes();
      const values = await Promise.all(['own', 'app'].map((name) => app.read(`configmap/${name}`, '.data.hello')));
      context.expect(values).toEqual(['fix', 'world']);
    },
  );

  it('leaves a risk healed, and reports the pods that keep it while their replacements fail', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('crash'));
    await nextSecond();
    await release.app.patch('deployment/app', [
      ['replace', `${WEB}/image`, image('fixed')],
      ['add', '/spec/template/spec/hostPID', true],
    ]);
    await release.kubelet.ready(2, 'fixed');
    await release.kubelet.stop();
    Kubelet.start(context, cluster, release.app.namespace, () => 'CrashLoopBackOff');
    await nextSecond();
    await release.watch();
    expect((await release.line('taken-back')).changes.map(({ field }) => field)).toEqual([
      expect.stringMatching(/image$/),
    ]);
    const stuck = { finding: 'stuck', risk: { reason: expect.stringContaining('hostPID') } };
    await vi.waitFor(
      async () => expect((await release.app.diff()).releases[0]?.pods).toMatchObject([stuck, stuck]),
      20_000,
    );
  });

  it("goes by a Rollout's status", async (context) => {
    const manifest = workload('Rollout', 'replicas: 1,', 'argoproj.io/v1alpha1');
    const release = await CarefulRelease.install(context, cluster, manifest, 'rollout/app');
    // Without a status subresource, each write of the status counts as a generation.
    const report = async (phase: string): Promise<void> => {
      const generation = Number(await release.app.read('rollout/app', '.metadata.generation')) + 1;
      const status = { phase, observedGeneration: `${generation}`, abortedAt: new Date().toISOString() };
      await release.app.merge('rollout/app', { status }, 'rollouts-controller');
    };
    await release.setTag('fixed');
    await report('Healthy');
    await release.watch(['--trust', release.app.namespace]);
    await release.line('healed');
    await report('Degraded');
    context.expect((await release.line('taken-back')).reason).toMatch(/the Rollout app is Degraded/);
    context.expect(await release.tag()).toBe('fixed');
  });

  it('is made once by a watch that has restarted meanwhile', async (context) => {
    const release = await hotfixed(context);
    await release.kubelet.stop();
    const first = await release.watch();
    await release.line('healed');
    await first.stop('SIGKILL');
    const kubelet = release.startKubelet();
    await kubelet.failing();
    const second = await release.watch();
    await release.line('taken-back');
    await second.stop('SIGKILL');
    await kubelet.ready(2, 'fixed');
    await release.watch();
    await release.passes();
    context.expect([await release.tag(), release.lines('taken-back').length]).toEqual(['fixed', 1]);
  });

  it('waits for a pause, like any write', async (context) => {
    const release = await hotfixed(context);
    await release.kubelet.stop();
    await release.watch();
    await release.line('healed');
    await release.keelson('pause', 'deployment/app', '--for=1h');
    release.startKubelet();
    context.expect((await release.line('failed')).reason).toMatch(/Heal 1 could not be .* taken back.*paused/);
    context.expect(await release.tag()).toBe('crash');
    await release.keelson('resume');
    await release.line('taken-back');
  });

  it('is not made with verify: 0s, nor is a rescue held with unattended', async (context) => {
    const release = await hotfixed(context);
    await release.watch([release.policy({ verify: '0s', unattended: ['rescue'] })]);
    await release.fails();
    await release.setTag('fixed');
    await release.line('healed', 1);
    await release.passes();
    context.expect([await release.tag(), release.lines('taken-back')]).toEqual(['crash', []]);
  });

  it('by heal --wait is held by a watch that is running', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('crash'));
    await release.fails();
    await release.watch();
    await release.hotfix();
    const { code, stdout, stderr } = await release.keelson('heal', '--yes', '--wait', '-o=json');
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Deployment \S+: \d of 2 pods updated/)]);
    expect(objectsOf(JSON.parse(stdout))[0]?.heal).toMatchObject({
      result: 'failed',
      rollout: { state: 'taken-back' },
    });
    await release.line('taken-back');
    await release.kubelet.ready(2, 'fixed');
    await release.passes();
    expect(release.lines('healed').filter((line) => line.object?.kind === 'Deployment' && !line.manual)).toEqual([]);
  });
});

describe.concurrent('heal --wait', () => {
  it('ends with 0 once the pods are ready, and with 1 if they are not in time', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    await release.hotfix();
    const done = await release.keelson('heal', '--yes', '--wait');
    expect([done.code, done.stdout]).toEqual([0, expect.stringContaining('healed, and its pods are ready')]);
    await release.hotfix();
    await release.kubelet.stop();
    const late = await release.keelson('heal', '--yes', '--wait', '--timeout=2s');
    expect([late.code, late.stdout]).toEqual([1, expect.stringMatching(/After 2s, .*1 rollout did not complete/s)]);
    expect((await release.keelson('heal', '--timeout=2s')).stderr).toMatch(/--timeout needs --wait/);
  });
});

describe.concurrent('a rescue', () => {
  it("can be a change to another object, a scale to zero or a deletion, but not a program's", async (context) => {
    const release = await CarefulRelease.install(
      context,
      cluster,
      withTag('crash') + configMap(undefined, 'name: other'),
    );
    const { app } = release;
    await release.fails();
    await release.watch();
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await app.kubectl('delete', 'configmap/other');
    await release.line('held', 1);
    await app.kubectl('scale', 'deployment/app', '--replicas=0');
    await release.line('held', 2);
    await release.passes();
    const values = [
      app.read('configmap/app', '.data.hello'),
      app.read('configmap/other', '.kind'),
      app.read('deployment/app', '.spec.replicas'),
    ];
    context.expect(await Promise.all(values)).toEqual(['moon', '', '0']);
  });

  it('is not an edit that broke the pods itself, even if its tool has written again since', async (context) => {
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    await release.kubelet.ready(2);
    await release.setTag('typo');
    await release.fails();
    await release.app.patch('deployment/app', [['add', '/spec/minReadySeconds', 1]]);
    await release.watch();
    await release.kubelet.ready(2, '1');
  });

  it('is not a second edit after the first has broken the pods', async (context) => {
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    await release.kubelet.ready(2);
    await release.watch([release.policy({ healAfter: '15s' })]);
    await release.setTag('crash');
    await release.fails();
    await release.setTag('typo');
    await until('it is healed', async () => (await release.tag()) === '1', 60_000);
    context.expect(release.lines('held')).toEqual([]);
  });

  it('is not the edit whose broken pod a StatefulSet has kept', async (context) => {
    const manifest = workload('StatefulSet', 'replicas: 2, serviceName: app,').replace(':crash', ':1');
    const release = await CarefulRelease.install(context, cluster, manifest, 'statefulset/app');
    await release.kubelet.ready(2);
    await release.setTag('crash');
    await release.fails();
    await release.watch();
    await release.line('healed');
    await release.passes();
    await release.setTag('crash');
    await until('it is healed again', async () => (await release.tag()) === '1');
    context.expect(release.lines('held')).toEqual([]);
  });

  it('gives way at once to a risk in its field, although that is contested', async (context) => {
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    await release.kubelet.ready(2);
    await release.watch(['--fight-limit=1', '--fight-pause=1h']);
    await release.setTag('2');
    await release.line('healed');
    await release.setTag('2');
    await release.line('held');
    await release.app.patch('deployment/app', [['replace', `${WEB}/image`, 'other.test/web:1']]);
    context.expect((await release.line('healed', 1)).changes[0]?.risk).toBeDefined();
  });

  it("is held by the workload's own status where pods may not be listed, which is said once", async (context) => {
    const release = await CarefulRelease.install(context, cluster, withTag('crash'));
    const { app } = release;
    const resources = 'secrets,configmaps,deployments.apps,events,horizontalpodautoscalers.autoscaling';
    await app.kubectl('create', 'role', 'no-pods', '--verb=*', `--resource=${resources}`);
    await app.kubectl(
      'create',
      'rolebinding',
      'no-pods',
      '--role=no-pods',
      `--serviceaccount=${app.namespace}:no-pods`,
    );
    await release.fails();
    await until(
      'the status counts the pods',
      async () => (await app.read('deployment/app', '.status.replicas')) === '2',
    );
    const watching = await release.watch(
      ['--trust', app.namespace],
      await cluster.kubeconfigFor(app.namespace, 'no-pods'),
    );
    await release.setTag('fixed');
    context.expect((await release.line('held')).reason).toMatch(/shows 2 of its pods unready/);
    context.expect(watching.output().match(/Pods cannot be watched/g)).toHaveLength(1);
  });
});
