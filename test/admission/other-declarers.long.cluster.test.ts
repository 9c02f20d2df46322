import { describe, expect, test } from 'vitest';
import { startDenying } from '../support/admission.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const NAMES = ['a', 'b', 'c', 'd'];
const manifestOf = (...names: string[]) => names.map((name) => configMap('{hello: world}', `name: ${name}`)).join('');
const chartOf = (...names: string[]) => cluster.chart({ 'templates/all.yaml': manifestOf(...names) });

const isProtected = async (release: TestRelease, name: string) => {
  const { stderr } = await cluster.run([
    'kubectl',
    '-n',
    release.namespace,
    'delete',
    'configmap',
    name,
    '--dry-run=server',
  ]);
  return stderr.includes('keelson pause');
};

describe.for([3, 4] as const)('under deny, where two releases declare an object, Helm %i', (major) => {
  test('upgrades, rolls back and uninstalls either of them', async () => {
    const older = await TestRelease.install(cluster, manifestOf(...NAMES), major);
    const watching = await startDenying(cluster, older);
    const taking = await older.adopting('configmap/a');
    await older.helm('install', 'newer', chartOf('c', 'd'), ...taking);
    await older.helm('upgrade', 'newer', chartOf(...NAMES), ...taking);
    await until('it is guarded', () => isProtected(older, 'a'));
    await expect(older.kubectl('delete', 'configmap/a')).rejects.toThrow('keelson pause newer');

    await older.deploy(manifestOf('b', 'c', 'd'), ...taking);
    await older.helm('rollback', 'newer', '1');
    await older.helm('uninstall', 'newer');
    await older.helm('install', 'newest', chartOf('c', 'd'), ...taking);
    await until('it is guarded', () => isProtected(older, 'c'));
    await older.helm('uninstall', 'app');
    expect(await older.helm('list', '-q', '--deployed', '--uninstalling', '--failed')).toMatch(/^newest\s*$/);
    expect(await watching.metric('keelson_admission_reviews_total{result="denied"}')).toBe(1);
  });
});

test('an uninstall that was stuck before Keelson started can be finished', async () => {
  const older = await TestRelease.install(cluster, manifestOf('a'), 3);
  await older.helm('install', 'newer', chartOf('a', 'b'), ...(await older.adopting('configmap/a')));
  await older.kubectl('label', 'secret/sh.helm.release.v1.app.v1', 'status=uninstalling', '--overwrite');
  await startDenying(cluster, older);
  await expect(older.kubectl('delete', 'configmap/b')).rejects.toThrow('keelson pause newer');
  expect(await older.kubectl('delete', 'configmap/a')).toContain('deleted');
});

test('the name of a release that is gone does not lift the protection', async () => {
  const release = await TestRelease.install(cluster, manifestOf('a'));
  await release.merge('configmap/a', { metadata: { annotations: { 'meta.helm.sh/release-name': 'gone' } } });
  await startDenying(cluster, release);
  await expect(release.kubectl('delete', 'configmap/a')).rejects.toThrow('keelson pause app');
});
