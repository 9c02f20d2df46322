import { existsSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, it } from 'vitest';
import { KEELSON_BIN } from '../support/cluster.js';
import { cluster } from '../support/shared-cluster.js';
import { install, SETTINGS } from './shop.js';

const CONTEXTS = ['arn:aws:eks/live', '$(touch ran)', '`touch ran`', 'a;b', 'a\nb', '*'];
const folder = cluster.folder({
  contexts: JSON.stringify({ contexts: CONTEXTS.map((name) => ({ name, context: {} })) }),
});

let script: string;

beforeAll(async () => {
  symlinkSync(KEELSON_BIN, path.join(folder, 'keelson'));
  const { stdout } = await cluster.keelson(['completion', 'bash']);
  script = stdout;
});

/** Calls the function as bash does on Tab: its second argument is what follows the last word break. */
async function tab(line: string): Promise<string[]> {
  const call = `COMP_LINE=$1 COMP_POINT=$2; _keelson keelson "$3"; printf '%s\\n' "\${COMPREPLY[@]}"`;
  const piece = line.split(/[ =:]/).at(-1) ?? '';
  const { stdout, stderr } = await cluster.run(['bash', '-c', script + call, 'bash', line, `${line.length}`, piece], {
    cwd: folder,
    env: { PATH: `${folder}${path.delimiter}${cluster.env.PATH}` },
  });
  return `${stdout}${stderr}`.split('\n').filter(Boolean);
}

describe.concurrent('completion in bash', () => {
  it.for<[string, string[]]>([
    ['keelson di', ['diff']],
    ['keelson _', []],
    ['keelson diff --all', ['--all-namespaces']],
    ['keelson watch --mode ', ['warn', 'policy', 'heal']],
    ['keelson diff --output=j', ['json']],
    ['keelson keep web --as p', ['patch']],
    ['keelson keep web --as v', ['values']],
    ['keelson heal --int', ['--interactive']],
    ['keelson plan web --reu', ['--reuse-values']],
    ['keelson completion ', ['bash', 'zsh', 'fish']],
    ['keelson diff --kubeconfig contexts --context arn:a', ['aws:eks/live']],
    ['keelson diff --kubeconfig absent ', []],
  ])('completes "%s"', async ([line, expected], { expect }) => {
    expect(await tab(line)).toEqual(expected);
  });

  it('completes namespaces, releases and objects from the cluster', async ({ expect }) => {
    const { namespace } = await install(SETTINGS);
    expect(await tab(`keelson diff -n ${namespace.slice(0, -1)}`)).toEqual([namespace]);
    expect(await tab(`keelson heal -n ${namespace} `)).toEqual(['app']);
    expect(await tab(`keelson keep --as patch -n ${namespace} `)).toEqual(['app']);
    expect(await tab(`keelson heal app -n ${namespace} --only `)).toEqual(['configmap/settings']);
    expect(await tab(`keelson pause -n ${namespace} app con`)).toEqual(['configmap/settings']);
  });

  it('neither runs nor offers a name that means something to the shell', async ({ expect }) => {
    expect(await tab('keelson diff --kubeconfig contexts --context ')).toEqual(['arn:aws:eks/live']);
    expect(existsSync(path.join(folder, 'ran'))).toBe(false);
  });
});
