import { describe, expect, it, type TestContext } from 'vitest';
import type { AuditLine } from '../../../src/index.js';
import { configMap, deployment, object, WEB } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

const data = (hello: string, colour = 'blue') => configMap(`{hello: ${hello}, colour: ${colour}}`);
const edit = (app: TestRelease, changes: object) => app.merge('configmap/app', { data: changes });
const hello = async (app: TestRelease) => (await app.get('configmap/app')).data?.hello;
const cli = (app: TestRelease, verb: string, ...args: string[]) =>
  cluster.keelson([verb, 'app', ...args, '-n', app.namespace]);
const upgrade = (app: TestRelease, manifest: string) =>
  app.deploy(manifest, ...(app.major === 4 ? ['--force-conflicts'] : []));
const pausesOf = async (app: TestRelease) => (await app.diff()).releases[0]?.pauses;
const eventsOf = (app: TestRelease, reason: string) =>
  until(`an Event says ${reason}`, () =>
    app.kubectl('get', 'events', `--field-selector=reason=${reason}`, '-o=jsonpath={.items[*].message}'),
  );

async function audited({ onTestFinished }: TestContext, app: TestRelease, mode = 'heal', kubeconfig?: string) {
  const watch = await startWatch(cluster, ['-n', app.namespace, `--mode=${mode}`, '--audit-log=-'], { kubeconfig });
  onTestFinished(async () => void (await watch.stop()));
  const all = (event: string): AuditLine[] =>
    [...watch.output().matchAll(/^\{"time":"[^"]+","event":.*\}$/gm)]
      .map(([line]) => JSON.parse(line))
      .filter((line) => line.event === event);
  const told = (event: string, nth = 1) => until(`the log says ${event}`, () => all(event)[nth - 1]);
  const drifted = (field: string) =>
    until(`the log names ${field}`, () =>
      all('drift').some(({ changes }) => changes.some((one) => one.field.includes(field))),
    );
  return { ...watch, all, told, drifted };
}

describe.concurrent('an upgrade over a hotfix', () => {
  it.for([3, 4] as const)('is told, and undo keeps the rest of it, with Helm %i', async (major, context) => {
    const [declared, hotfix] = ['declared-passphrase', 'hotfix-passphrase'];
    const chart = (env: string, replicas: number) =>
      object('v1', 'Secret', `data: {password: ${btoa(declared)}}`) +
      deployment({ spec: `replicas: ${replicas},`, container: `env: [${env}{name: MODE, value: slow}],` });
    const app = await TestRelease.install(cluster, chart('', 2), major);
    const watch = await audited(context, app);
    await cli(app, 'pause', '--for=1h');
    await app.merge('secret/app', { stringData: { password: hotfix } });
    await app.patch('deployment/app', [
      ['replace', `${WEB}/env/0/value`, `fast ${hotfix}`],
      ['replace', '/spec/replicas', 5],
      ['add', `${WEB}/env/-`, { name: 'EXTRA', value: 'on' }],
    ]);
    await Promise.all([watch.drifted('password'), watch.drifted('MODE')]);
    await upgrade(app, chart('{name: NEW, value: one}, ', 5));

    expect(await watch.told('wiped', 2)).toMatchObject({
      id: '2',
      changes: [{ expected: 'slow', actual: 'fast (hidden)', by: 'kubectl-patch' }],
    });
    expect(await watch.told('adopted')).toMatchObject({ changes: [{ field: 'spec.replicas' }] });
    const history = (await cli(app, 'history')).stdout;
    expect(history).toMatch(/Deployment.* wiped by an upgrade or rollback \(revision 2\)/);
    const first = await cli(app, 'undo', '--yes');
    // Only the journal has the Secret's hotfix now, and the Deployment has a copy of it.
    const between = await cli(app, 'diff', '-o=json');
    const undos = [first, await cli(app, 'undo', '--yes')];
    expect(undos).toMatchObject([{ code: 0, stdout: expect.stringContaining('revision 2 wiped') }, { code: 0 }]);
    expect(await app.read('deployment/app', '..env[*].value')).toBe(`one fast ${hotfix} on`);
    expect((await app.get('secret/app')).data?.password).toBe(btoa(hotfix));
    expect(await watch.told('undone', 2)).toMatchObject({ wiped: true });
    expect(watch.all('resolved')).toEqual([]);
    const shown = [
      watch.output(),
      history,
      between.stdout,
      ...undos.map(({ stdout }) => stdout),
      await eventsOf(app, 'ChangeWiped'),
    ];
    for (const secret of [declared, hotfix]) expect(shown.join()).not.toMatch(new RegExp(`${secret}|${btoa(secret)}`));
  });

  it('is told in warn mode, for a rollback and an object that it deletes too, and nothing is stored', async (context) => {
    const other = configMap(undefined, 'name: other');
    const app = await TestRelease.install(cluster, data('world'), 3);
    await upgrade(app, data('earth') + other);
    const watch = await audited(context, app, 'warn');
    await edit(app, { hello: 'moon' });
    await app.merge('configmap/other', { data: { colour: 'red' } });
    await watch.told('drift', 2);
    await app.helm('rollback', 'app');
    await watch.told('wiped', 2);
    expect(watch.all('wiped')).toMatchObject([
      { object: { name: 'other' }, changes: [{ actual: 'red' }] },
      { reason: expect.stringContaining('only warns'), changes: [{ expected: 'world', actual: 'moon' }] },
    ]);
    expect(await app.kubectl('get', 'secrets', '-l=owner=keelson', '-o=name')).toBe('');
  });

  it('that fails is told once, and adopts nothing', async (context) => {
    const app = await TestRelease.install(cluster, data('world'));
    const watch = await audited(context, app);
    await cli(app, 'pause', '--until-adopted');
    await edit(app, { hello: 'moon' });
    await watch.drifted('hello');
    const broken = data('moon') + object('v1', 'Service', 'spec: {ports: [{port: 99999}]}');
    await expect(app.deploy(broken)).rejects.toThrow();
    expect(await watch.told('failed')).toMatchObject({ reason: expect.stringContaining('Revision 2 failed') });
    await expect(app.deploy(broken)).rejects.toThrow();
    await upgrade(app, data('world'));
    expect(await watch.told('wiped')).toMatchObject({ changes: [{ actual: 'moon' }] });
    expect(['failed', 'adopted', 'resolved', 'resumed'].map((event) => watch.all(event).length)).toEqual([1, 0, 0, 0]);
    expect(await eventsOf(app, 'HealingStopped')).toMatch(/^The release app: Revision 2 failed[^:]*$/);
  });
});

describe.concurrent('a pause until adopted', () => {
  it('outlasts every revision that lacks one of its changes, and a restart', async (context) => {
    const app = await TestRelease.install(cluster, data('world'));
    const first = await audited(context, app);
    expect((await cli(app, 'pause', 'configmap/app', '--until-adopted')).stdout).toContain('until a revision adopts');
    await upgrade(app, data('earth'));
    expect(await pausesOf(app)).toMatchObject([{ untilAdopted: true, until: expect.any(String) }]);
    await edit(app, { hello: 'moon', colour: 'red' });
    await first.drifted('hello');
    await upgrade(app, data('moon'));
    await Promise.all([first.told('adopted'), first.told('wiped')]);
    await first.stop();
    expect(first.all('paused')).toMatchObject([{ untilAdopted: true }]);
    expect(await pausesOf(app)).toHaveLength(1);

    const second = await audited(context, app);
    await upgrade(app, data('moon', 'red'));
    expect(await second.told('resumed')).toMatchObject({ reason: 'revision 4 has the paused changes' });
    await edit(app, { hello: 'mars' });
    await second.told('healed');
    expect((await cli(app, 'history')).stdout).toMatch(/resumed: revision 4 has.*paused by \S+ until a revision/s);
  });

  it.for([3, 4] as const)('ends without a watch, with Helm %i', async (major) => {
    const app = await TestRelease.install(cluster, data('world'), major);
    await app.using((keelson) => keelson.pause({ release: 'app', namespace: app.namespace, untilAdopted: true }));
    await edit(app, { hello: 'moon' });
    await upgrade(app, data('world', 'red'));
    expect(await pausesOf(app)).toHaveLength(1);
    await edit(app, { hello: 'moon' });
    await upgrade(app, data('moon', 'red'));
    expect(await pausesOf(app)).toEqual([]);
    expect(await cli(app, 'heal', '--yes')).toMatchObject({ code: 0 });
    await edit(app, { hello: 'mars' });
    await app.heal();
    expect(await hello(app)).toBe('moon');
  });

  it('is ended by a watch that may not write the state', async (context) => {
    const app = await TestRelease.install(cluster, data('world'));
    const kubeconfig = await app.reader();
    await app.patch('role/reader', [['add', '/rules/0/verbs/-', 'watch']]);
    const watch = await audited(context, app, 'warn', kubeconfig);
    await cli(app, 'pause', '--until-adopted');
    await edit(app, { colour: null });
    await watch.drifted('colour');
    await upgrade(app, configMap('{hello: world}'));
    await watch.told('resumed');
    await edit(app, { hello: 'mars' });
    expect(await watch.told('drift', 2)).not.toHaveProperty('reason');
  });

  it.for([{ flags: [] }, { flags: ['--for=1h', '--until-adopted'] }])(
    'needs exactly one end: $flags',
    async ({ flags }) => {
      const { code, stderr } = await cluster.keelson(['pause', 'app', ...flags]);
      expect([code, stderr]).toEqual([2, expect.stringContaining('--until-adopted')]);
    },
  );
});

it('a pause warns once before it ends over a change', async (context) => {
  const app = await TestRelease.install(cluster, data('world') + configMap(undefined, 'name: other'));
  const watch = await audited(context, app);
  const pause = (object: string) =>
    app.using((keelson) => keelson.pause({ release: 'app', namespace: app.namespace, object, forMs: 6000 }));
  const [{ until: end }] = await Promise.all([pause('configmap/app'), pause('configmap/other')]);
  await edit(app, { hello: 'moon' });
  await watch.told('expiring');
  await edit(app, { colour: 'red' });
  await watch.told('healed');
  expect(watch.all('expiring')).toMatchObject([
    {
      until: end,
      object: { name: 'app' },
      changes: [{ actual: 'moon' }],
      reason: expect.stringContaining('keelson keep'),
    },
  ]);
  expect(await eventsOf(app, 'PauseExpiring')).toContain('data.hello');
});
