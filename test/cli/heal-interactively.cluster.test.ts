import { expect, it } from 'vitest';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, TestRelease } from '../support/test-release.js';

it('heals, skips, keeps and pauses as it is told, and skips the rest when the input ends', async () => {
  const app = await TestRelease.prepare(cluster);
  const chart = cluster.chart({
    'values.yaml': 'level: info',
    'templates/all.yaml':
      configMap('{a: x, b: x, c: {{ .Values.level }} }') +
      ['more', 'paused', 'rest'].map((name) => configMap('{a: x, b: x}', `name: ${name}`)).join(''),
  });
  await app.helm('install', 'app', chart);
  await app.merge('configmap/app', { data: { a: 'y', b: 'y', c: 'debug' } });
  for (const name of ['more', 'paused', 'rest']) await app.merge(`configmap/${name}`, { data: { a: 'y', b: 'y' } });

  const input = 'what\ny\nskip\nk\na\nheal\np\n';
  const { code, stdout, stderr } = await cluster.keelson(['heal', '-i', '--reason=hotfix', '-n', app.namespace], {
    input,
  });
  expect(stderr).toMatch(
    /\(1\/9\).*y - heal this change.*\(4\/9\)(?!.*\(5\/9\)).*\(8\/9\).*Healed 3 objects\. Drift left: 5 changes skipped\. Checked 4 objects/s,
  );
  expect([code, stdout]).toEqual([0, `---\n# Values for ${app.namespace}/app\nlevel: debug\n`]);
  const after = await app.diff();
  expect(fieldsOf(after)).toEqual(['data.b', 'data.c', 'data.a', 'data.b']);
  expect(after.releases[0]?.pauses).toMatchObject([{ object: { name: 'paused' }, reason: 'hotfix' }]);
  expect((await app.get('configmap/paused')).data).toEqual({ a: 'x', b: 'y' });
});

it('exits with 0 when the only change is skipped, and counts it in the closing line', async () => {
  const app = await TestRelease.install(cluster, configMap('{a: x}') + configMap('{a: x}', 'name: clean'));
  await app.merge('configmap/app', { data: { a: 'y' } });
  const { code, stderr } = await cluster.keelson(['heal', '-i', '-n', app.namespace], { input: 'n\n' });
  expect([code, stderr.trim().split('\n').at(-1)]).toEqual([
    0,
    'Drift left: 1 change skipped. Checked 2 objects in 1 release.',
  ]);
});
