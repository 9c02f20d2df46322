import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { identityDifferences } from '../../src/declared/chart.js';
import { differencesOf } from '../../src/declared/compare.js';
import { mergeLayers, overridingLayer, upgradeValuesOf } from '../../src/declared/layers.js';
import { releasesIn } from '../../src/declared/terraform.js';

function declared(after: JsonObject, change: JsonObject = {}, plan: JsonObject = {}) {
  const resource = { address: 'helm_release.web', mode: 'managed', type: 'helm_release', name: 'web' };
  const whole = { actions: ['update'], after: { name: 'web', namespace: 'shop', chart: 'web', ...after }, ...change };
  const [release] = releasesIn({ resource_changes: [{ ...resource, change: whole }], ...plan }, () => undefined).slice(
    -1,
  );
  if (!release) throw new Error('The plan declares no release.');
  return release;
}
const set = (name: string, value: string | string[], type?: string) => ({ name, value, type });

describe('a helm_release', () => {
  it.each<[JsonObject, JsonObject]>([
    [{ values: ['a: {x: 1}', '', 'a: {z: 2}'] }, { a: { x: 1, z: 2 } }],
    [
      { values: ['a: 1'], set: [set('a', '2'), set('b', '3', 'string')] },
      { a: 2, b: '3' },
    ],
    [{ values: ['l: [1, 2]'], set: [set('l[1]', 'x')] }, { l: [1, 'x'] }],
    [{ set_sensitive: [set('a', 'last')], set_list: [set('a', ['x', '1'])] }, { a: 'last' }],
    [{ set: [set('a.b', '[1]', 'literal')] }, { 'a.b': [1] }],
  ])('has the values of %j', (after, values) => expect(mergeLayers(declared(after).layers)).toEqual(values));

  it.each<[JsonObject, string, string[]]>([
    [
      { repository: 'oci://example.test/charts/', version: '1.0.0' },
      'oci://example.test/charts/web',
      ['--version=1.0.0'],
    ],
    [
      { repository: 'https://example.test', reuse_values: true },
      'web',
      ['--reuse-values', '--repo=https://example.test'],
    ],
    [{ repository: 'stable' }, 'stable/web', []],
  ])('has the chart of %j', (after, ref, flags) => expect(declared(after)).toMatchObject({ chart: { ref }, flags }));

  it('keeps the integers of a set, which a file would make floats', () => {
    const release = declared({ values: ['a: 1'], set: [set('b\\.c[1]', '2'), set('d', '3'), set('d', 'x')] });
    expect(upgradeValuesOf(release).flags).toEqual(['--set=b\\.c[1]=2']);
  });

  it('has what is marked sensitive as its secrets, before and after', () => {
    const change = { before: { set_sensitive: [set('a', 'old')] }, after_sensitive: { values: [false, true] } };
    expect(declared({ values: ['a: plain', 'b: [new]'] }, change).secrets).toEqual(
      expect.arrayContaining(['old', 'new']),
    );
    expect(declared({ values: ['a: plain'] }, change).secrets).not.toContain('plain');
  });

  it("has its provider's context", () => {
    const kubernetes = { constant_value: { config_context: 'prod' } };
    const resources = [{ address: 'helm_release.web', provider_config_key: 'helm.prod' }];
    const configuration = {
      provider_config: { 'helm.prod': { expressions: { kubernetes } } },
      root_module: { resources },
    };
    expect(declared({}, {}, { configuration }).context).toBe('prod');
  });

  it.each([
    [['a', 'x'], undefined, 'values[1]'],
    [['a', 'x'], 1, undefined],
    [['a', 'z'], 0, undefined],
    [['b', 'deep'], 0, 'set b'],
    [['a'], 0, 'values[1]'],
  ])('says what overrides %j after layer %s', (path, after, label) => {
    const release = declared({ values: ['a: {x: 1, z: 1}', 'a: {x: 2}'], set: [set('b', 'flat')] });
    expect(overridingLayer(release.layers.slice((after ?? -1) + 1), path)?.label).toBe(label);
  });

  it.each<[string, JsonObject, JsonObject, string[]]>([
    ['every value', { values: ['a: 1'] }, {}, ['a', 'b']],
    ['no value that is unknown', { set: [{ name: 'a' }] }, { set: [{ value: true }] }, ['b']],
    ['only what follows an unknown file', { values: [null], set: [set('a', '1')] }, { values: [true] }, ['a']],
    ['nothing under set_wo', { values: ['a: 1'], set_wo_revision: 1 }, {}, []],
    ['no value that it reuses', { values: ['a: 1'], reuse_values: true }, {}, ['a']],
  ])('is compared in %s', (_, after, unknown, fields) => {
    const { counted } = differencesOf(declared(after, { after_unknown: unknown }), {
      values: { a: 2, b: 2, empty: {} },
    });
    expect(counted.map(({ path }) => path.join())).toEqual(fields);
  });
});

it.each([
  [undefined, true],
  ['1.2.3', true],
  ['~1.2', true],
  ['>=1.0, <2', true],
  ['1.2.4', false],
  ['^2', false],
])('the version %s fits 1.2.3: %s', async (version, fits) => {
  expect(await identityDifferences({ version }, { name: 'web', version: '1.2.3' })).toHaveLength(fits ? 0 : 1);
});
