import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseJson } from '../../src/common/json-text.js';
import { newStore } from '../manage/sources/store.js';
import { serve } from '../support/chart-servers.js';
import { storeRecord, times } from '../support/forged.js';
import { configMap, object, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const nested = (depth: number, inner = '1'): string => `${'{"a":'.repeat(depth)}${inner}${'}'.repeat(depth)}`;
const aliases = (levels: number): string =>
  `a0: &a0 x\n${times(levels, (i) => `a${i + 1}: &a${i + 1} [${times(10, () => `*a${i}`, ',')}]\n`)}`;
/** Gzip members in a row inflate as one stream. */
const inflating = (mebibytes: number): Buffer => Buffer.concat(Array(mebibytes).fill(gzipSync(Buffer.alloc(1 << 20))));
const withManifest =
  (manifest: string) =>
  (name: string): Buffer =>
    gzipSync(JSON.stringify({ name, manifest }));

const REFUSED: [name: string, record: (name: string) => Buffer, message: string][] = [
  ['inflating', () => inflating(500), 'inflates to more than 24 MiB'],
  ['deep-record', (name) => gzipSync(`{"name":"${name}","config":${nested(100_000)}}`), 'is nested more than 250 deep'],
  [
    'wide-record',
    (name) => gzipSync(`{"name":"${name}","config":[${'{},'.repeat(1e6)}1]}`),
    'holds more than 500000 values',
  ],
  ['deep-manifest', withManifest(nested(100_000)), 'nested more than 200 deep'],
  ['aliases', withManifest(aliases(12)), 'more than 500000 values'],
  ['spread-aliases', withManifest(`---\n${aliases(4)}`.repeat(1000)), 'more than 500000 values'],
  ['long-aliases', withManifest(aliases(4).replace('x', 'x'.repeat(100_000))), 'aliases expand to more than 16 MiB'],
  ['long-namespace', (name) => gzipSync(JSON.stringify({ name, namespace: 'x'.repeat(64) })), 'no valid namespace'],
  ['long-manifest', withManifest('#'.repeat(17 << 20)), 'more than 16 MiB of text'],
  ['long-document', withManifest('#'.repeat(7 << 20)), 'more than 6 MiB in one document'],
  ['lines', withManifest(`a: |\n${' x\n'.repeat(1e6)}`), 'more than 1000000 lines and escapes'],
  ['gaps', withManifest(`[${'{999: a},'.repeat(50_000)}]`), 'more than 500000 values'],
  ['documents', withManifest('---\n'.repeat(1e6)), 'more than 50000 documents'],
  ['objects', withManifest(configMap('{}').repeat(20_000)), 'more than 10000 objects'],
  ['kinds', withManifest(times(5000, (i) => object(`g${i}.test/v1`, 'Thing', ''))), 'more than 250 kinds'],
];

describe('releases beyond a limit', () => {
  let sound: TestRelease;
  let secrets: string;
  let widget: string;

  beforeAll(async () => {
    sound = await TestRelease.install(cluster, configMap());
    secrets = `/api/v1/namespaces/${sound.namespace}/secrets`;
    const group = `${sound.namespace}.test`;
    widget = `/apis/${group}/v1/namespaces/${sound.namespace}/widgets/app`;
    const chart = {
      'crds/widget.yaml': widgetCrd(group),
      'templates/all.yaml': object(`${group}/v1`, 'Widget', 'spec: {a: 1}'),
    };
    await sound.helm('install', 'deep-live', cluster.chart(chart));
    const deep = `{"spec":{"a":${'['.repeat(400)}9007199254740993${']'.repeat(400)}}}`;
    expect((await cluster.api('PATCH', widget, deep)).status).toBe(200);
    for (const [name, record] of REFUSED) await storeRecord(cluster, sound.namespace, name, record(name));
  });

  // Other tests look at every namespace.
  afterAll(() => cluster.api('DELETE', secrets));

  it('are each refused by diff, which checks the others', async () => {
    await sound.merge('configmap/app', { data: { hello: 'edited' } });
    const report = await sound.diff({ releases: [] });
    const about = (name: string): string => JSON.stringify(report.releases.find((release) => release.name === name));
    for (const [name, , message] of REFUSED) expect(about(name)).toContain(message);
    expect(about('deep-live')).toContain('is nested more than 250 deep');
    expect(fieldsOf(report)).toEqual(['data.hello']);
  });

  it('are named by watch, which heals the others', async ({ onTestFinished }) => {
    const watch = await startWatch(cluster, ['-n', sound.namespace, '--mode=heal']);
    onTestFinished(async () => void (await watch.stop()));
    await cluster.api('PATCH', widget, { spec: { b: 1 } });
    await sound.merge('configmap/app', { data: { colour: 'red' } });
    await until('the edit is healed', async () => (await sound.read('configmap/app', '.data.colour')) === 'blue');
    for (const [, , message] of REFUSED) expect.soft(watch.output()).toContain(message);
    expect(watch.output()).not.toContain('call stack');
  });
});

it('keeps a long integer exact at any depth', () => {
  expect(() => parseJson(nested(9000, '9007199254740993'))).not.toThrow();
  expect(parseJson(nested(2, '[9007199254740993]'))).toEqual({ a: { a: [9007199254740993n] } });
});

it('refuses a chart archive that inflates without end', async ({ onTestFinished }) => {
  const server = await serve((_request, response) => response.end(inflating(5000)));
  onTestFinished(() => server.stop());
  const { get } = newStore({ limits: { chartBytes: 1 << 20, chartFiles: 10 } });
  await expect(get({ kind: 'archive', url: server.url })).rejects.toThrow('is larger than 1 MiB');
});

it('finds and heals an edit in 4 MB of CRDs', async () => {
  const release = await TestRelease.prepare(cluster);
  const group = `${release.namespace}.test`;
  const fields = times(
    400,
    (i) =>
      `              f${i}:\n                type: string\n                description: ${'Says what it is for. '.repeat(45)}${i}\n`,
  );
  const crd = (i: number): string =>
    object(
      'apiextensions.k8s.io/v1',
      'CustomResourceDefinition',
      `spec:
  group: ${group}
  scope: Namespaced
  names: {kind: K${i}, plural: k${i}s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
            type: object
            properties:\n${fields}`,
      `name: k${i}s.${group}`,
    );
  const manifest = times(10, crd);
  expect(manifest.length).toBeGreaterThan(4e6);
  await release.deploy(manifest);
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/f7/type';
  await release.patch(`crd/k3s.${group}`, [['replace', path, 'integer']]);
  expect(fieldsOf(await release.heal())).toEqual(['spec.versions[v1].schema.openAPIV3Schema.properties.f7.type']);
  expect(await release.read(`crd/k3s.${group}`, '.spec.versions[0].schema.openAPIV3Schema.properties.f7.type')).toBe(
    'string',
  );
  await release.helm('uninstall', 'app');
});
