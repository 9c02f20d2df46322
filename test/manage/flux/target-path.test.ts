import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { digestOf } from '../../../src/common/json-text.js';
import { valuesOf } from '../../../src/manage/flux/values.js';

type Entry = [text: string, targetPath?: string];

function compose(values: JsonObject, entries: Entry[], deployed?: JsonObject) {
  const valuesFrom = entries.map(([, targetPath], i) => ({ kind: 'ConfigMap' as const, name: `${i}`, targetPath }));
  return valuesOf(
    'team',
    { interval: '1m', values, valuesFrom },
    { read: async (_kind, { name }) => ({ data: { 'values.yaml': entries[Number(name)]?.[0] ?? '' } }) },
    deployed && `sha256:${digestOf(deployed)}`,
  );
}

const ref = (path: string): Entry => ['ref', path];

// The expected values follow from ChartValuesFromReferences in github.com/fluxcd/pkg/chartutil.
it.each<[string, JsonObject, Entry[], JsonObject, string[]]>([
  ['a top-level key', { a: 'in' }, [ref('a')], { a: 'in' }, ['a']],
  ['a key in a map', { a: { b: 'in' } }, [ref('a.b')], { a: { b: 'ref' } }, []],
  ['a map that a file has too', { a: { b: 'in' } }, [['a: {c: 1}'], ref('a.b')], { a: { b: 'in', c: 1 } }, ['a.b']],
  ['a map below that one', { a: { b: { c: 'in' } } }, [['a: {}'], ref('a.b.c')], { a: { b: { c: 'ref' } } }, []],
  ['a second targetPath', { a: { b: 'in', c: 'in' } }, [ref('a.b'), ref('a.c')], { a: { b: 'ref', c: 'in' } }, ['a.c']],
  ['a list item', { a: ['in', 'in'] }, [ref('a[0]'), ref('a[1]')], { a: ['ref', 'ref'] }, []],
  ['a map in a list', { a: [{ b: 'in' }] }, [ref('x'), ref('a[0].b')], { x: 'ref', a: [{ b: 'ref' }] }, []],
  ['a top-level list that grows', { a: ['in'] }, [ref('a[1]')], { a: ['in'] }, ['a[1]']],
  ['a nested list that grows', { a: { b: ['in'] } }, [ref('a.b[1]')], { a: { b: ['in', 'ref'] } }, []],
  ['a new key, and a later file', { a: { b: 1 } }, [ref('a.c'), ['a: {c: 2}']], { a: { b: 1, c: 'ref' } }, []],
  ['the same value', { a: 'ref' }, [ref('a')], { a: 'ref' }, []],
])('gives what helm-controller gives for %s', async (_, inline, entries, expected, overridden) => {
  const untouched = structuredClone(inline);
  const { values, warnings } = await compose(inline, entries);
  expect(values).toEqual(expected);
  expect(warnings).toEqual(overridden.map((path) => expect.stringContaining(`overrides the targetPath ${path} `)));
  expect(inline).toEqual(untouched);
});

it('does not replace a referenced value that is deployed by an inline one', async () => {
  const inline = { password: 'placeholder' };
  await expect(compose(inline, [ref('password')], { password: 'ref' })).rejects.toThrow(
    'The release has password from a targetPath',
  );
  expect((await compose(inline, [ref('password')], inline)).values).toEqual(inline);
});
