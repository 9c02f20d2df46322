import { expect, it } from 'vitest';
import { startDenying } from '../support/admission.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const NAME = 'meta.helm.sh/release-name';
const NAMESPACE = 'meta.helm.sh/release-namespace';
const edit = (annotations: object, hello = 'moon') => ({ metadata: { annotations }, data: { hello } });
const chartOf = (manifest: string) => cluster.chart({ 'templates/all.yaml': manifest });
const helloIn = (app: TestRelease) => app.read('configmap/app', '.data.hello');
const healingOf = async (app: TestRelease, kubeconfig?: string) => objectsOf(await app.heal({}, kubeconfig))[0]?.heal;

it("lets a person's heal undo a claim by a release that is absent, impossible or does not declare the object", async () => {
  const app = await TestRelease.install(cluster, configMap());
  await app.helm('install', 'bystander', chartOf(configMap('{}', 'name: other')));
  for (const name of ['typo', 'Not a/name', 'bystander']) {
    await app.merge('configmap/app', edit({ [NAME]: name }));
    expect(await healingOf(app)).toMatchObject({ result: 'healed' });
    expect(fieldsOf(await app.diff())).toEqual([]);
  }
});

it('writes nothing where an installer wrote the claim, although its release is not found', async () => {
  const app = await TestRelease.install(cluster, configMap(), 3);
  await nextSecond();
  await app.merge('configmap/app', edit({ [NAME]: 'stored-in-sql' }), 'helm');
  expect(await healingOf(app)).toMatchObject({
    result: 'refused',
    reason: expect.stringContaining("no person's tool"),
  });
  expect(await helloIn(app)).toBe('moon');
});

it('writes nothing where the named release cannot be looked up', async () => {
  const app = await TestRelease.install(cluster, configMap());
  await app.kubectl('create', 'role', 'all', '--verb=*', '--resource=*.*');
  await app.kubectl('create', 'rolebinding', 'all', '--role=all', `--serviceaccount=${app.namespace}:local`);
  const local = await cluster.kubeconfigFor(app.namespace, 'local');
  await app.merge('configmap/app', edit({ [NAMESPACE]: 'nowhere' }));
  expect(await healingOf(app, local)).toMatchObject({ reason: expect.stringContaining('cannot be looked up') });
  expect(await helloIn(app)).toBe('moon');
  await app.merge('configmap/app', edit({ [NAMESPACE]: app.namespace, [NAME]: 'typo' }));
  expect(await healingOf(app, local)).toMatchObject({ result: 'healed' });
});

it('leaves an object with a false claim to the later of two releases that declare it', async () => {
  const app = await TestRelease.install(cluster, configMap(), 3);
  await app.merge('configmap/app', edit({ [NAME]: 'later' }));
  await app.helm('install', 'later', chartOf(configMap('{hello: later}')));
  await app.merge('configmap/app', edit({ [NAME]: 'typo' }));
  expect(await healingOf(app)).toMatchObject({ result: 'refused', reason: expect.stringContaining('declares it too') });
});

it('heals around a claim in watch, holds the claim and the return of the object, and heeds the release once it exists', async (context) => {
  const app = await TestRelease.install(cluster, configMap() + configMap('{}', 'name: deleted'), 3);
  const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
  context.onTestFinished(async () => void (await watching.stop()));
  const logs = (text: string) => until(`the log says "${text}"`, () => watching.output().includes(text));

  await app.merge('configmap/deleted', { metadata: { annotations: { [NAME]: 'typo' } } });
  await logs('/typo, to which someone may be moving it');
  await app.kubectl('delete', 'configmap/deleted');
  await logs('/typo when it was deleted');

  await app.merge('configmap/app', edit({ [NAME]: 'next' }));
  await logs('/next, to which someone may be moving it');
  expect(await app.get('configmap/app')).toMatchObject(edit({ [NAME]: 'next' }, 'world'));
  await app.helm('install', 'next', chartOf(configMap('{hello: next}')));
  await logs(`Its annotations name another release, ${app.namespace}/next`);
  expect(await helloIn(app)).toBe('next');
});

it("refuses a person's claim and what follows it, and lets a pause and Helm move the object", async () => {
  const app = await TestRelease.install(cluster, configMap(), 3);
  await app.helm('install', 'bystander', chartOf(configMap('{}', 'name: other')));
  await startDenying(cluster, app);
  const annotate = (claim: string) => app.kubectl('annotate', 'configmap/app', claim, '--overwrite');
  for (const claim of [`${NAMESPACE}=nowhere`, `${NAME}=bystander`])
    await expect(annotate(claim)).rejects.toThrow(/another release.*keelson pause app configmap\/app/);
  await expect(app.merge('configmap/app', edit({ [NAME]: 'typo' }))).rejects.toThrow('and changes data.hello');
  await expect(app.merge('configmap/app', edit({ [NAME]: 'typo' }), 'a-script')).rejects.toThrow('another release');

  await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h']);
  await annotate(`${NAME}=bystander`);
  await cluster.keelson(['resume', 'app', '-n', app.namespace]);
  const isRefused = (...args: string[]) => app.kubectl(...args, '--dry-run=server').then(() => false, Boolean);
  await until('the pause has ended', () => isRefused('patch', 'configmap/app', '-p', '{"data":{"hello":"moon"}}'));
  await expect(app.kubectl('annotate', 'configmap/app', 'keelson.dev/drift=disabled')).rejects.toThrow('opt-out');
  await expect(app.kubectl('delete', 'configmap/app')).rejects.toThrow('keelson pause app');

  await app.helm('upgrade', 'bystander', chartOf(configMap('{hello: moved}')));
  expect(await helloIn(app)).toBe('moved');
});
