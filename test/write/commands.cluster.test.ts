import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { configMap, deployment, object, service, WEB } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, objectsOf, TestRelease } from '../support/test-release.js';

const cli = (app: TestRelease, command: string, ...args: string[]) =>
  cluster.keelson([command, 'app', ...args, '-n', app.namespace]);
const secret = object('v1', 'Secret', 'stringData: {password: first-passphrase}');

describe.concurrent('undo', () => {
  it('puts a Secret value back, and nothing ever prints one', async () => {
    const app = await TestRelease.install(cluster, secret + deployment());
    await app.merge('secret/app', { stringData: { password: 'second-passphrase' } });
    await app.kubectl('set', 'env', 'deployment/app', 'COPY=second-passphrase', 'PLAIN=1');
    const results = [await cli(app, 'keep', '--as=patch'), await cli(app, 'keep', '--as=ignore')];
    expect(results).toMatchObject([
      { code: 1, stdout: expect.stringContaining('PLAIN'), stderr: expect.stringContaining('Secret value') },
      { code: 0 },
    ]);
    await app.heal();
    results.push(
      await cli(app, 'history'),
      await cli(app, 'history', '-o=json'),
      await cli(app, 'undo', '1'),
      await cli(app, 'undo', '1', '--yes'),
    );
    expect(results.slice(2).map(({ code }) => code)).toEqual([0, 0, 2, 0]);
    expect(atob(await app.read('secret/app', '.data.password'))).toBe('second-passphrase');
    expect(JSON.stringify(results)).not.toMatch(
      new RegExp(`passphrase|${btoa('second-passphrase')}|${btoa('first-passphrase')}`),
    );
  });

  it('restores what the server changed along with it', async () => {
    const app = await TestRelease.install(cluster, deployment() + service());
    await app.patch('deployment/app', [
      ['replace', '/spec/strategy', { type: 'Recreate' }],
      ['add', WEB, { name: 'debug', image: 'shell' }],
    ]);
    await app.merge('service/app', { spec: { type: 'NodePort' } });
    const specs = async () => [(await app.get('deployment/app')).spec, (await app.get('service/app')).spec];
    const edited = await specs();
    await app.heal();
    for (const code of [0, 0, 1]) expect((await cli(app, 'undo', '--yes')).code).toBe(code);
    expect(await specs()).toEqual(edited);
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 0, changes: 0 });
    await cli(app, 'resume');
    expect((await app.heal()).summary.healedObjects).toBe(2);
  });

  it('passes over a heal that created an object', async () => {
    const app = await TestRelease.install(cluster, configMap() + configMap('{a: b}', 'name: other'));
    await app.merge('configmap/app', { data: { hello: 'hotfix' } });
    await app.heal();
    await app.kubectl('delete', 'configmap/other');
    await app.heal();
    expect(await cli(app, 'undo', '--yes')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Passing over #2'),
    });
    expect((await app.get('configmap/app')).data?.hello).toBe('hotfix');
    expect(await cli(app, 'undo', '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('deletes nothing'),
    });
  });

  it('writes outside the namespace only for a trusted release', async () => {
    const [app, elsewhere] = await Promise.all([TestRelease.prepare(cluster), TestRelease.prepare(cluster)]);
    await app.deploy(configMap(undefined, `name: app, namespace: ${elsewhere.namespace}`));
    await elsewhere.merge('configmap/app', { data: { hello: 'moon' } });
    await app.heal();
    expect(await cli(app, 'undo', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining('--trust') });
    expect((await elsewhere.get('configmap/app')).data?.hello).toBe('world');
    expect((await cli(app, 'undo', '--yes', '--trust', app.namespace)).code).toBe(0);
    expect((await elsewhere.get('configmap/app')).data?.hello).toBe('moon');
  });

  it('refuses, and says how, if the field has changed again', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await app.heal();
    await app.merge('configmap/app', { data: { hello: 'mars' } }, 'k9s');
    expect(await cli(app, 'undo', '--yes')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/data\.hello changed by k9s.*- world.*\+ mars/s),
    });
    expect([await app.read('configmap/app', '.data.hello'), (await app.diff()).releases[0]?.pauses]).toEqual([
      'mars',
      [],
    ]);
  });
});

describe.concurrent('keep', () => {
  const chart =
    deployment({ container: 'args: [a, b, c], env: [{name: A, value: "1"}, {name: B, value: "2"}],' }) +
    configMap('{a.b-c: x}', 'name: app.v1') +
    configMap('{a: b}', 'name: gone');
  async function edited() {
    const app = await TestRelease.install(cluster, chart);
    await app.patch('deployment/app', [
      ['replace', `${WEB}/args`, ['x', 'a', 'c', '0644']],
      [
        'replace',
        `${WEB}/env`,
        [
          { name: 'B', value: '2' },
          { name: 'A', value: 'on' },
        ],
      ],
      ['add', WEB, { name: 'debug', image: 'shell' }],
    ]);
    await app.merge('configmap/app.v1', {
      data: { 'a.b-c': null, no: 'yes' },
      metadata: { labels: { 'a.test/b': 'c' } },
    });
    await app.kubectl('delete', 'configmap/gone');
    return app;
  }

  it('--as ignore accepts the present drift and no other', async () => {
    const app = await edited();
    const policy = `${cluster.folder({ policy: (await cli(app, 'keep', '--as', 'ignore')).stdout })}/policy`;
    expect(await cli(app, 'diff', '--policy', policy)).toMatchObject({ code: 0, stderr: '' });
    await app.kubectl('set', 'image', 'deployment/app', 'web=other');
    expect(fieldsOf(JSON.parse((await cli(app, 'diff', '--policy', policy, '-o=json')).stdout))).toEqual([
      'spec.template.spec.containers[web].image',
    ]);
    await app.patch('deployment/app', [
      ['replace', `${WEB.replace(/0$/, '1')}/args/3`, '--insecure'],
      ['replace', `${WEB.replace(/0$/, '1')}/env/0/value`, '3'],
    ]);
    expect(fieldsOf(JSON.parse((await cli(app, 'diff', '--policy', policy, '-o=json')).stdout))).toEqual(
      expect.arrayContaining(['args[3]', 'env[B].value'].map((field) => `spec.template.spec.containers[web].${field}`)),
    );
  });

  it('--as patch makes the manifest say what is live', async () => {
    const app = await edited();
    const { postRenderers } = load((await cli(app, 'keep', '--as', 'patch')).stdout) as {
      postRenderers: { kustomize: object }[];
    };
    const kustomization = JSON.stringify({ resources: ['all.yaml'], ...postRenderers[0]?.kustomize });
    const patched = await cluster.kubectl(
      'kustomize',
      cluster.folder({ 'all.yaml': chart, 'kustomization.yaml': kustomization }),
    );
    const copy = await TestRelease.install(cluster, patched);
    expect((await copy.get('deployment/app')).spec).toEqual((await app.get('deployment/app')).spec);
    expect(await copy.get('configmap/app.v1')).toMatchObject({ metadata: { labels: { 'a.test/b': 'c' } } });
    expect([(await copy.get('configmap/app.v1')).data, await copy.read('configmap/gone', '.data')]).toEqual([
      { no: 'yes' },
      '',
    ]);
  });
});

describe.concurrent('pause', () => {
  it('stops a heal that was planned before it', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    const report = await app.using(async (keelson) => {
      const plan = await keelson.planHeal(app.scope);
      await keelson.pause({ release: 'app', namespace: app.namespace, forMs: 60_000 });
      return plan.apply();
    });
    expect(objectsOf(report)).toMatchObject([
      { heal: { result: 'refused', reason: expect.stringContaining('paused until') } },
    ]);
    expect(await app.read('configmap/app', '.data.hello')).toBe('moon');
  });

  it('needs an end and a real object, and is not inherited by a new release of the same name', async () => {
    const app = await TestRelease.install(cluster, configMap());
    expect(await cli(app, 'pause')).toMatchObject({ code: 2, stderr: expect.stringContaining('--for') });
    expect(await cli(app, 'pause', 'configmap/ap', '--for=1h')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean "configmap/app"'),
    });
    await cli(app, 'pause', '--for=1h');
    await app.helm('uninstall', 'app');
    await app.deploy(configMap());
    expect((await app.diff()).releases).toMatchObject([{ pauses: [] }]);
  });
});

it.concurrent('markup and terminal escapes in values, managers and reasons stay text in every format', async () => {
  const nasty = '\u001b[2J\u009b<img src=x> ``` | [a](b)\u202e';
  const app = await TestRelease.install(cluster, configMap());
  await app.merge('configmap/app', { data: { hello: `${nasty}\n\`\`\`\n# heading` } }, '<b>`|`</b>');
  const outputs = await Promise.all(['text', 'json', 'markdown'].map((format) => cli(app, 'diff', `-o=${format}`)));
  outputs.push(await cli(app, 'keep', '--as=patch'));
  await app.heal();
  outputs.push(
    await cli(app, 'history'),
    await cli(app, 'history', '-o=json'),
    await cli(app, 'undo', '--yes', `--reason=${nasty}`),
    await cli(app, 'diff'),
    await cli(app, 'diff', '-o=markdown'),
  );
  for (const { stdout } of outputs) {
    expect(stdout).toContain('<img src=x>');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  for (const markdown of [outputs[2], outputs.at(-1)])
    expect(markdown?.stdout.replace(/(`+)(?!`)[\s\S]*?[^`]\1(?!`)/g, '')).not.toMatch(/[<`|]|heading/);
});
