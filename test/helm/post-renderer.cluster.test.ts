import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ensureTools } from '../../scripts/tools/ensure.js';
import { dig } from '../../src/common/json.js';
import { parseManifest } from '../../src/helm/manifest.js';
import { type PostRendering, preparePostRenderer } from '../../src/helm/post-renderer.js';
import { kustomizationsOf } from '../../src/manage/flux/index.js';
import { configMap, deployment, object } from '../support/manifests.js';
import { run } from '../support/run.js';

let tools: string;
beforeAll(async () => {
  tools = await ensureTools();
});

describe.each([3, 4] as const)('post-rendering under Helm %i', (major) => {
  async function render(template: string, rendering: Partial<PostRendering>, path = tools) {
    const folder = mkdtempSync(join(tmpdir(), 'post render-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const chart = join(folder, 'chart');
    mkdirSync(join(chart, 'templates'), { recursive: true });
    writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
    writeFileSync(join(chart, 'templates/all.yaml'), template);
    const whole = { kustomizations: [], labels: {}, annotations: {}, ...rendering };
    const renderer = await preparePostRenderer(whole, { folder, major, env: { PATH: path } });
    const helm = join(tools, major === 3 ? 'helm3' : 'helm');
    const env = { HOME: folder, ...renderer.env };
    const { code, stdout, stderr } = await run([helm, 'template', 'app', chart, ...renderer.args], { env });
    await renderer.close();
    expect(readdirSync(folder).filter((name) => !name.startsWith('.'))).toEqual(['chart']);
    const failure = (renderer.failure() as Error | undefined)?.message;
    expect(code === 0, stderr).toBe(failure === undefined);
    return { objects: parseManifest(stdout, 'app', 'ns').objects, warnings: renderer.warnings(), failure };
  }

  it.each([
    ['untouched', undefined],
    ['apart', major === 4 ? 'patched' : undefined],
  ] as const)('with hooks %s, lets a hook share the name of another object', async (hooks, hookValue) => {
    const hook = configMap('{a: b}', 'name: app, annotations: {helm.sh/hook: pre-install}');
    const patches = [{ patch: '- {op: add, path: /data/seen, value: patched}', target: { kind: 'ConfigMap' } }];
    const { objects } = await render(configMap('{a: b}') + hook, { hooks, kustomizations: [{ patches }] });
    expect(objects.map((one) => dig(one, 'data', 'seen'))).toEqual(['patched', hookValue]);
  });

  it.each([
    ['a shell', () => `${tools}:${process.env.PATH}`],
    ['Node, where there is no mkfifo', () => tools],
  ])('passes a large manifest and a failure through %s', async (_, path) => {
    const text = 'é'.repeat(300_000);
    const { objects } = await render(configMap(`{a: ${text}}`), { labels: { b: 'c' } }, path());
    expect(objects).toMatchObject([{ data: { a: text }, metadata: { labels: { b: 'c' } } }]);
    const patches = [{ patch: '- {op: remove, path: /absent}', target: { kind: 'ConfigMap' } }];
    expect((await render(configMap(), { kustomizations: [{ patches }] }, path())).failure).toContain('post-renderer 1');
  });

  it('applies patches of every form, and images, in order', async () => {
    const target = { kind: 'Deployment' };
    const kustomizations = kustomizationsOf({
      postRenderers: [
        {
          kustomize: {
            patchesStrategicMerge: [
              { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' }, data: { hello: null } },
            ],
            patches: [{ target, patch: '[{"op": "replace", "path": "/spec/replicas", "value": 5}]' }],
            patchesJson6902: [
              { target, patch: [{ op: 'copy', from: '/spec/replicas', path: '/spec/minReadySeconds' }] },
            ],
            images: [{ name: 'example.test/web', newName: 'example.test/other' }],
          },
        },
        { kustomize: { images: [{ name: 'example.test/other', newTag: '2' }] } },
      ],
    });
    const { objects, warnings } = await render(configMap() + deployment(), { kustomizations, labels: { team: 'a' } });
    expect(warnings).toEqual([]);
    expect(objects[0]?.data).toEqual({ colour: 'blue' });
    expect(objects[1]).toMatchObject({
      metadata: { labels: { team: 'a' } },
      spec: {
        replicas: 5,
        minReadySeconds: 5,
        template: { spec: { containers: [{ image: 'example.test/other:2' }] } },
      },
    });
    expect(dig(objects[1], 'spec', 'template', 'metadata', 'labels')).toEqual({ app: 'app' });
  });

  it.each([false, true])('changes no other value (with kustomize: %s)', async (kustomized) => {
    const spec = `spec:\n  mode: 0644\n  a: yes\n  b: "yes"\n  long: 9007199254740993\n  twice: 1\n  twice: 2\n  day: 2024-01-01\n  "on": "0o7"\n  half: 0.5\n  none: null\n  text: |\n    é\n    ---\n  z: "1e3"`;
    const list = `---\napiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: item, labels: null}}]\n`;
    const { objects } = await render(
      object('example.test/v1', 'Widget', spec) + list,
      {
        labels: { n: '1' },
        annotations: { note: 'no' },
        kustomizations: kustomized ? [{ images: [{ name: 'x' }] }] : [],
      },
      kustomized ? tools : '',
    );
    expect(objects.find(({ kind }) => kind === 'Widget')?.spec).toEqual({
      mode: 420,
      a: true,
      b: 'yes',
      long: 9007199254740993n,
      twice: 2,
      day: '2024-01-01',
      on: '0o7',
      half: 0.5,
      none: null,
      text: 'é\n---\n',
      z: '1e3',
    });
    const stamped = { metadata: { labels: { n: '1' }, annotations: { note: 'no' } } };
    expect(objects).toMatchObject([stamped, stamped]);
  });

  it('warns about each patch and image that matches nothing', async () => {
    const patches = [
      { target: { kind: 'deployment' }, patch: '[{"op": "remove", "path": "/spec/replicas"}]' },
      { patch: configMap('{a: b}', 'name: absent') },
    ];
    const { objects, warnings } = await render(deployment(), {
      kustomizations: [{ patches, images: [{ name: 'web' }] }],
    });
    expect(objects).toMatchObject([{ spec: { replicas: 2 } }]);
    expect(warnings).toEqual([
      expect.stringMatching(/^Patch 1 of post-renderer 1 .*kind: deployment.*did you mean "Deployment"/),
      expect.stringMatching(/^Patch 2 .*name: absent/),
      expect.stringMatching(/^Image 1 .*\(web\)/),
    ]);
  });

  it('takes a hook that has the name of an ordinary object', async () => {
    const hook = configMap('{a: b}', 'name: app, annotations: {helm.sh/hook: pre-install}');
    const { objects } = await render(hook + configMap(), {
      kustomizations: [{ patches: [{ patch: configMap('{c: d}') }] }],
    });
    expect(objects).toMatchObject([{ data: { c: 'd' } }, { data: { a: 'b' } }]);
  });

  it('accepts a chart that renders nothing', async () => {
    expect(await render('', { labels: { a: 'b' }, kustomizations: [{}] })).toEqual({ objects: [], warnings: [] });
  });

  it('says why rendering failed', async () => {
    const failureOf = async (patch: Record<string, string>, path?: string) =>
      (await render(configMap(), { kustomizations: [{ patches: [patch] }] }, path)).failure;
    expect(await failureOf({ path: 'chart.yaml' })).toContain('"path", which is not allowed');
    expect(await failureOf({ patch: 'chart.yaml' })).toMatch(/^Cannot apply post-renderer 1: kubectl kustomize failed/);
    expect(await failureOf({ patch: configMap() }, '/nonexistent')).toContain('neither kustomize nor kubectl');
  });
});
