import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ensureTools } from '../../scripts/tools/ensure.js';
import type { JsonObject } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { findHelm } from '../../src/helm/program.js';
import { editsIn } from '../../src/keep/search/edit.js';
import { valuesTarget } from '../../src/keep/write-values.js';
import { cluster } from '../support/shared-cluster.js';

const subject = { release: { name: 'app', namespace: 'shop' } };
const tools = await ensureTools();
const HELMS = {
  3: await findHelm({ command: join(tools, 'helm3'), env: process.env }),
  4: await findHelm({ command: join(tools, 'helm'), env: process.env }),
};

function saved(content: string | Buffer, name = 'values.yaml'): string {
  const file = join(cluster.folder(), name);
  writeFileSync(file, content);
  return file;
}

async function write(major: 3 | 4, file: string, values: JsonObject, released: JsonObject = {}) {
  const setting = { helm: HELMS[major], folder: cluster.folder(), signal: new AbortController().signal };
  return (await valuesTarget(file, subject, setting)).merge({ edits: editsIn(values), removals: [] }, released);
}

async function readBy(major: 3 | 4, file: string) {
  const chart = cluster.chart({ 'templates/all.yaml': '{{ toJson .Values }}' });
  return parseYaml(await cluster.helm(major, 'template', chart, '-f', file))[0] ?? {};
}

describe.each([3, 4] as const)('with Helm %i', (major) => {
  it.each([
    ['two documents', 'a: old\n---\nz: 1\n'],
    ['the value in the second document', 'z: 1\n---\na: old\n'],
    ['an empty first document', '---\n# header\n---\nz: 1\n'],
    ['a text without a last line break', 'z: |\n  text'],
    ['anchors and merge keys', 'base: &base {a: &old old, z: 1}\n<<: *base\ncopy: *old\n'],
    ['a large number, and words that are booleans', 'z: 9007199254740993\non: yes\n'],
  ])('sets a value and changes no other, in a file with %s', async (_, content) => {
    const file = saved(content);
    const before = await readBy(major, file);
    expect(await write(major, file, { a: 'new' })).toMatchObject({ written: true });
    expect(await readBy(major, file)).toEqual({ ...(before as JsonObject), a: 'new' });
  });
});

it.each<[string, 3 | 4, string, string | Buffer, JsonObject, RegExp]>([
  ['has the name of a template', 4, 'values.yaml.gotmpl', 'a: 1\n', { a: 2 }, /looks like a template \(its name/],
  ['was filled in', 4, 'values.yaml', 'tag: "{{ .Values.tag }}"\n', { a: 2 }, /lacks the placeholder in tag/],
  ['this helm cannot parse', 4, 'values.yaml', Buffer.from('\ufeffa: 1\n', 'utf16le'), { a: 2 }, /Helm 4 cannot parse/],
  ['is a helmfile', 3, 'apps.yaml', 'environments: {}\n---\nreleases: [{chart: ./c}]\n', { a: 2 }, /like a helmfile/],
  ["is a chart's description", 4, 'Chart.yaml', 'name: app\n', { a: 2 }, /like a chart's description/],
  ['has an item that is not deployed', 4, 'values.yaml', 'env: [new]\n', { env: ['fix'] }, /env has changes/],
  // The null hides m.z, which a map in its place would bring back.
  ['would get another value too', 4, 'values.yaml', 'm: {z: 1}\n---\nm: null\n', { m: { a: 2 } }, /would not read/],
  ['only seems to have the value', 3, 'values.yaml', 'a: |\n  text', { a: 'text\n' }, /would not read/],
])('leaves a file untouched that %s', async (_, major, name, content, values, message) => {
  const file = saved(content, name);
  await expect(write(major, file, values, { tag: '1.0' })).rejects.toThrow(message);
  expect(readFileSync(file)).toEqual(Buffer.from(content));
});

it("changes only the owner's document among manifests", async () => {
  const owner = 'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: app}\nspec:\n  values:\n';
  const other = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\n';
  const file = saved(`${other}${owner}    z: |\n      text`);
  await write(3, file, { a: 2 });
  expect(readFileSync(file, 'utf8')).toBe(`${other}${owner}    a: 2\n    z: |\n      text`);
});

it.each(['utf8', 'utf16le'] as const)(
  'keeps the link, the mode and the byte-order mark of a file in %s',
  async (encoding) => {
    const real = saved(Buffer.from('\ufeffa: 1\r\n', encoding), 'real');
    const link = join(real, '..', 'link');
    chmodSync(real, 0o640);
    symlinkSync(real, link);
    await write(3, link, { b: 2 });
    expect(readFileSync(real, encoding)).toBe('\ufeffa: 1\r\nb: 2\r\n');
    expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o640]);
    expect(readdirSync(join(real, '..'))).toEqual(['link', 'real']);
  },
);

it('creates a file that only its owner can read', async () => {
  const file = join(cluster.folder(), 'new.yaml');
  await write(4, file, { password: 'swordfish' });
  expect(statSync(file).mode & 0o777).toBe(0o600);
});
