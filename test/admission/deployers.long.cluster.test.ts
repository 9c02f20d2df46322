import { afterAll, beforeAll, describe, it, type TestContext } from 'vitest';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap, deployment, hookPod } from '../support/manifests.js';
import { until } from '../support/until.js';
import { CarefulRelease, withTag } from '../write/careful/careful-release.js';

const ACCOUNT = 'system:serviceaccount:default:runner';

// A control plane of its own, for the CRDs and the bindings.
let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.cluster.apply((await plane.cluster.keelson(['crds'])).stdout);
  await plane.cluster.kubectl(
    'create',
    'clusterrolebinding',
    'helm',
    '--clusterrole=cluster-admin',
    '--user=ci',
    '--user=ana',
    `--user=${ACCOUNT}`,
  );
  await plane.cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

async function guarded(context: TestContext, manifest: string, flags: string[], major: 3 | 4 = 3) {
  const { cluster } = plane;
  const release = await CarefulRelease.install(context, cluster, manifest);
  const watch = () =>
    release.watch([release.policy({ deployers: ['ci'] }), '--admission-listen=127.0.0.1:0', ...flags]);
  const helm = (user: string, ...args: string[]) =>
    cluster.run([major === 3 ? 'helm3' : 'helm', '-n', release.app.namespace, `--kube-as-user=${user}`, ...args]);
  const chartOf = (text: string) => cluster.chart({ 'templates/all.yaml': text });
  return { release, app: release.app, watch, helm, chartOf, watching: await watch() };
}

describe.concurrent('Helm by hand', () => {
  it.for([3, 4] as const)(
    "is refused with all its writes, also a program's uninstall, under Helm %i",
    async (major, context) => {
      const { expect } = context;
      const { release, app, helm, chartOf } = await guarded(
        context,
        configMap() + hookPod('pre-delete'),
        ['--admission=deny'],
        major,
      );
      const [uid, chart] = [await app.read('configmap/app', '.metadata.uid'), chartOf(configMap('{hello: moon}'))];
      const refused = { code: 1, stderr: expect.stringContaining('is no deployer') };
      expect(await helm('ana', 'upgrade', 'app', chart, '--history-max=1')).toMatchObject(refused);
      expect(await helm('ana', 'install', 'other', chartOf(configMap(undefined, 'name: other')))).toMatchObject(
        refused,
      );
      for (const flags of [[], ['--no-hooks']])
        expect(await helm(ACCOUNT, 'uninstall', 'app', ...flags)).toMatchObject(refused);
      expect([await app.read('configmap/app', '.metadata.uid'), await app.kubectl('get', 'pods', '-o=name')]).toEqual([
        uid,
        '',
      ]);
      expect(JSON.parse(await app.helm('history', 'app', '-o=json'))).toMatchObject([{ status: 'deployed' }]);
      expect(await release.line('denied')).toMatchObject({ user: 'ana', byHand: true });
      expect(await release.keelson('plan', chart, '--as=ana')).toMatchObject({ code: 0 });
      await release.keelson('pause', '--for=1h');
      expect(await helm(ACCOUNT, 'uninstall', 'app', '--no-hooks')).toMatchObject({ code: 0 });
      expect(await app.helm('list', '-q')).toBe('');
    },
  );

  it('passes as a rescue while the release is failing', async (context) => {
    const { release, helm, chartOf } = await guarded(context, withTag('crash'), ['--admission=deny']);
    await release.fails();
    context
      .expect(await helm('ana', 'upgrade', 'app', chartOf(withTag('fixed'))))
      .toMatchObject({ code: 0, stderr: context.expect.stringContaining('rescue') });
    context
      .expect(await release.line('released'))
      .toMatchObject({ revision: 2, user: 'ana', byHand: true, action: 'upgrade' });
  });

  it('has only a true repair left alone, and anything once the revision to compare with is pruned', async (context) => {
    const { expect } = context;
    const withArgs = (args: string) => deployment({ container: `args: [${args}],` });
    const { release, app, helm, chartOf } = await guarded(context, withArgs('a') + configMap(), ['--admission=warn']);
    const byHand = (hello: string, ...flags: string[]) =>
      helm('ana', 'upgrade', 'app', chartOf(withArgs('p, q, a') + configMap(`{hello: ${hello}}`)), ...flags);
    await byHand('moon');
    await release.line('released');
    const path = '/spec/template/spec/containers/0/args';
    await app.kubectl(
      'patch',
      'deployment/app',
      '--type=json',
      `-p=[{"op":"replace","path":"${path}","value":["p","q","z"]}]`,
    );
    expect((await release.line('healed')).changes).toMatchObject([{ field: expect.stringContaining('args') }]);
    await byHand('mars', '--history-max=2');
    await release.line('released', 1);
    await app.merge('configmap/app', { data: { hello: 'world' } });
    expect(JSON.stringify(await release.line('held'))).toContain('may repair');
    expect(await app.read('configmap/app', '.data.hello')).toBe('world');
  });

  it.for(['heal', 'warn'])(
    "stays marked over a restart in %s mode, until a deployer's revision",
    async (mode, context) => {
      const { expect } = context;
      const { release, app, helm, chartOf, watch, watching } = await guarded(context, configMap(), [
        '--admission=warn',
        `--mode=${mode}`,
      ]);
      const marked = (status: string) =>
        until(
          `the mark is "${status}"`,
          async () =>
            (await app.read('driftreport/app', '.status.conditions[?(@.type=="ReleasedByHand")].status')) === status,
        );
      await helm(
        'ana',
        'upgrade',
        'app',
        chartOf(configMap('{hello: moon, colour: blue}') + configMap(undefined, 'name: more')),
      );
      await Promise.all([marked('True'), release.line('released')]);
      await watching.stop();
      await watch();
      await app.merge('configmap/app', { data: { hello: 'world' } });
      await app.kubectl('delete', 'configmap/more');
      await app.merge('configmap/app', { data: { colour: 'red' } });
      expect((await release.line(mode === 'heal' ? 'healed' : 'drift')).changes).toMatchObject([
        { field: 'data.colour' },
      ]);
      if (mode === 'heal') {
        await release.passes();
        expect([await app.read('configmap/app', '.data.hello'), await app.read('configmap/more', '.kind')]).toEqual([
          'world',
          '',
        ]);
        const plan = JSON.parse((await release.keelson('plan', '--helm=helm3', '-o=json')).stdout);
        expect(plan.summary.wiped).toBe(2);
        expect((await release.keelson('history', '--user=ana')).stdout).toMatch(
          /revision 2: upgrade by ana, who is no deployer/,
        );
      }
      await marked('True');
      await helm('ci', 'upgrade', 'app', chartOf(configMap()));
      await marked('');
      expect(await release.line('released', 1)).toMatchObject({ revision: 3, user: 'ci', byHand: false });
    },
  );
});
