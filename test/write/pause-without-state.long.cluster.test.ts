import { afterAll, beforeAll, it } from 'vitest';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap, object } from '../support/manifests.js';
import { until } from '../support/until.js';
import { CarefulRelease } from './careful/careful-release.js';

// A control plane of its own, since `pause -A` covers every release.
let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

const hello = ({ app }: CarefulRelease) => app.read('configmap/app', '.data.hello');
const healed = (release: CarefulRelease) => until('it is healed', async () => (await hello(release)) === 'world');
const greet = ({ app }: CarefulRelease) => app.merge('configmap/app', { data: { hello: 'moon' } });

it('lets a developer pause and resume one object, for a day at most', async (context) => {
  const { expect } = context;
  const release = await CarefulRelease.install(context, plane.cluster, configMap());
  await release.app.kubectl('create', 'role', 'dev', '--verb=get,patch', '--resource=configmaps');
  await release.app.kubectl('create', 'rolebinding', 'dev', '--role=dev', '--user=dev');
  const asDeveloper = (command: string, ...args: string[]) => release.keelson(command, ...args, '--as=dev');
  await release.watch();
  expect(await asDeveloper('pause', '--for=1h')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('KIND/NAME'),
  });
  expect(await asDeveloper('pause', 'cm/app', '--for=2d')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('at most'),
  });
  expect(await asDeveloper('pause', 'cm/app', '--for=1h', '--reason=INC-7')).toMatchObject({ code: 0 });
  expect(await release.line('paused')).toMatchObject({ object: { name: 'app' }, reason: 'INC-7' });
  await greet(release);
  expect((await release.line('drift')).reason).toMatch(/paused until .*INC-7/);
  const codeOfDiff = async (...flags: string[]) => (await release.keelson('diff', ...flags)).code;
  expect([await codeOfDiff(), await codeOfDiff(release.policy({ allowOptOut: false }))]).toEqual([0, 1]);
  const label = ".metadata.labels['app\\.kubernetes\\.io/managed-by']";
  await release.app.kubectl('label', 'configmap/app', 'app.kubernetes.io/managed-by-');
  await until("Helm's label is back", async () => (await release.app.read('configmap/app', label)) === 'Helm');
  expect(await hello(release)).toBe('moon');
  expect(await asDeveloper('resume', 'cm/app')).toMatchObject({ code: 0, stdout: expect.stringContaining('Resumed') });
  await healed(release);
  await release.app.kubectl('annotate', 'configmap/app', 'keelson.dev/paused-until=2999-01-01T00:00:00Z');
  await greet(release);
  await healed(release);
});

it('pauses every release, and with the CRDs also one that is installed later', async (context) => {
  const { expect } = context;
  const { cluster } = plane;
  const isPaused = async (release: CarefulRelease) => (await release.keelson('diff')).code === 0;
  const edited = async () => {
    const release = await CarefulRelease.install(context, cluster, configMap());
    await greet(release);
    return release;
  };
  const [first, own] = [await edited(), await edited()];
  await own.keelson('pause', '--for=30m');
  expect(await cluster.keelson(['pause', '-A', '--for=1h'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('CRDs'),
  });
  expect(await isPaused(first)).toBe(true);
  await cluster.keelson(['resume', '-A']);
  expect([await isPaused(first), await isPaused(own)]).toEqual([false, true]);

  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  await cluster.crdsEstablished();
  await CarefulRelease.install(context, cluster, object('v1', 'Secret', 'stringData: {pin: zq81-xkcd}'));
  const paused = await cluster.keelson(['pause', '-A', '--for=1h', '--reason=INC-8 zq81-xkcd']);
  expect(paused).toMatchObject({ code: 0, stderr: '' });
  expect(await cluster.kubectl('get', 'driftpolicies', '-o=json')).toContain('INC-8 (hidden)');
  const later = await edited();
  await later.watch();
  expect((await later.line('drift')).reason).toContain('INC-8');
  expect(await later.line('paused')).toMatchObject({ user: expect.any(String), until: expect.any(String) });
  await cluster.keelson(['resume', '-A']);
  await healed(later);
  expect((await later.line('resumed')).reason).toContain('lifted');
  expect(await isPaused(own)).toBe(true);
});

it('marks what came about while no watch ran, and records risks and strays once', async (context) => {
  const { expect } = context;
  const account = '---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: app}\n';
  const release = await CarefulRelease.install(context, plane.cluster, configMap() + account);
  const bind = (name: string) =>
    release.app.kubectl(
      'create',
      'rolebinding',
      name,
      '--clusterrole=cluster-admin',
      `--serviceaccount=${release.app.namespace}:app`,
    );
  const watching = await release.watch(['--mode=warn']);
  await bind('seen');
  await greet(release);
  await until('the report has both', async () =>
    /seen.*data.hello|data.hello.*seen/s.test(await release.app.read('driftreport/app', '.status')),
  );
  await watching.stop();
  await bind('unseen');
  await release.app.merge('configmap/app', { data: { hello: 'mars' } });
  await new Promise((resolve) => setTimeout(resolve, 1000));
  await release.watch(['--mode=warn']);
  await Promise.all([release.line('risk', 2), release.line('stray', 2), release.line('drift', 1)]);
  for (const event of ['risk', 'stray'] as const)
    expect(
      release
        .lines(event)
        .map(({ object, atStart, missed }) => `${object?.name} ${atStart} ${missed}`)
        .sort(),
    ).toEqual(['seen true undefined', 'seen undefined undefined', 'unseen true true']);
  expect(release.lines('drift')[1]).toMatchObject({ atStart: true, missed: true });
  const everyone = [{ op: 'add', path: '/subjects/-', value: { kind: 'Group', name: 'system:authenticated' } }];
  await release.app.kubectl('patch', 'rolebinding/seen', '--type=json', `--patch=${JSON.stringify(everyone)}`);
  expect((await release.line('risk', 3)).atStart).toBeUndefined();
});
