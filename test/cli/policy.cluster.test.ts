import { truncateSync } from 'node:fs';
import { beforeAll, describe, it } from 'vitest';
import { cluster } from '../support/shared-cluster.js';
import type { TestRelease } from '../support/test-release.js';
import { drifted, driftPolicy, fileOf, keelson, levelOf } from './shop.js';

describe.concurrent('--policy', () => {
  let release: TestRelease;
  beforeAll(async () => {
    release = await drifted();
  });

  it('matches a kind in any case', async ({ expect }) => {
    const policy = driftPolicy('  ignore: [{paths: [/data], target: {kind: configmap}}]');
    const { code, stdout, stderr } = await keelson(release, ['diff', '-v', '--policy', policy]);
    expect(stdout).toContain('exempt data.level: matched by ignore rule 1 of DriftPolicy shop');
    expect(stderr).not.toContain('warning');
    expect(code).toBe(0);
  });

  it('takes the rules of a HelmRelease', async ({ expect }) => {
    const policy = fileOf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app}
spec: {driftDetection: {mode: enabled, ignore: [{paths: [/data/level]}]}}`);
    const { code, stdout } = await keelson(release, ['diff', '--policy', policy]);
    expect(stdout).toContain('1 exempt (ignored)');
    expect(code).toBe(0);
  });

  it('warns of a rule that matches nothing', async ({ expect }) => {
    const { code, stderr } = await keelson(release, ['diff', '--policy', driftPolicy('  ignore: [{paths: [/dta]}]')]);
    expect(stderr).toContain('warning: The ignore rule 1 of DriftPolicy shop matches nothing');
    expect(code).toBe(1);
  });

  it.for([
    ['a path is malformed', '  ignore: [{paths: [data/]}]', 2, /policy\.yaml:5: .*Did you mean \/data\?/],
    ['the mode is warn', '  mode: warn', 1, /asks for warnings only/],
  ] as const)('heals nothing when %s', async ([, spec, exit, message], { expect }) => {
    const { code, stdout, stderr } = await keelson(release, ['heal', '--yes', '--policy', driftPolicy(spec)]);
    expect(stdout + stderr).toMatch(message);
    expect([code, await levelOf(release)]).toEqual([exit, 'debug']);
  });
});

describe.concurrent('check', () => {
  const check = (...files: string[]) => cluster.keelson(['check', ...files], { kubeconfig: `${files[0]}.absent` });

  it('accepts a valid file without a cluster', async ({ expect }) => {
    const file = driftPolicy('  mode: off');
    expect(await check(file)).toEqual({ code: 0, stdout: `${file}: ok, 1 object\n`, stderr: '' });
  });

  it('gives the file, the line and a suggestion for every problem', async ({ expect }) => {
    const file = driftPolicy('  mode: heel\n  ignore:\n    - paths:\n        - data/\n      targt: {}');
    const { code, stdout } = await check(file);
    expect(stdout.trim().split('\n')).toEqual([
      `${file}:5: spec.mode: must be one of off, warn, heal. Did you mean "heal"?`,
      `${file}:8: spec.ignore[0].paths[0]: the path "data/" must start with a slash. Did you mean /data?`,
      `${file}:9: spec.ignore[0].targt: unknown key. Did you mean "target"?`,
    ]);
    expect(code).toBe(2);
  });

  it('validates receivers, and quotes no address', async ({ expect }) => {
    const valid = fileOf('receivers: [{type: slack, url: "https://chat.example/T0KEN"}]');
    expect(await check(valid)).toMatchObject({ code: 0, stdout: `${valid}: ok, 1 object\n` });
    const { code, stdout, stderr } = await check(fileOf('receivers: [{type: slack, url: "chat.example/T0KEN"}]'));
    expect([code, stdout + stderr]).toEqual([2, expect.stringContaining('url')]);
    expect(stdout + stderr).not.toContain('T0KEN');
  });

  const json = (mode: string) =>
    JSON.stringify(
      { apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', metadata: { name: '}{' }, spec: { mode } },
      null,
      1,
    );

  it('reads a folder as kubectl does', async ({ expect }) => {
    const folder = cluster.folder({
      'a.json': json('warn'),
      'b.yml': json('off'),
      'notes.md': ': [',
      'old/c.yaml': ': [',
    });
    expect(await check(folder)).toMatchObject({ code: 0, stdout: `${folder}: ok, 2 objects\n` });
  });

  it('reads a stream of JSON objects from standard input, and counts its lines', async ({ expect }) => {
    const piped = (input: string) => cluster.keelson(['check', '-'], { input });
    expect(await piped(json('warn') + json('off'))).toMatchObject({ code: 0, stdout: '-: ok, 2 objects\n' });
    expect((await piped(`${json('warn')}\n${json('heel')}\n`)).stdout).toMatch(/^-:18: spec.mode/);
  });

  it('refuses a file of 700 MB', async ({ expect }) => {
    const file = fileOf('');
    truncateSync(file, 700e6);
    expect(await check(file)).toMatchObject({ code: 2, stderr: expect.stringContaining('is larger than 64 MiB') });
  });

  it('goes on after a file that is missing, empty or not YAML', async ({ expect }) => {
    const files = [`${cluster.folder()}/absent`, fileOf(''), fileOf('a: 1\na: 2'), driftPolicy('  mode: warn')];
    const { code, stdout, stderr } = await check(...files);
    expect(stderr).toMatch(/^keelson: Cannot read .*\nkeelson: .* holds nothing that Keelson reads.*\n$/);
    expect(stdout).toMatch(/:2: not valid YAML: duplicated.*\n.*: ok, 1 object\n$/);
    expect(code).toBe(2);
  });
});
