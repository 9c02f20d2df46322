import { describe, expect, it } from 'vitest';
import { describePath } from '../../src/common/field-path.js';
import type { JsonObject } from '../../src/common/json.js';
import { compare, type Difference } from '../../src/drift/compare.js';
import { Schema } from '../../src/drift/schema.js';
import { changesBetween, type Fate, fateOf } from '../../src/plan/changes.js';
import { conflictsAmong } from '../../src/plan/conflicts.js';

const keyed = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] };
// The server drops a field that the schema lacks, so its absence would be no change.
const schema = new Schema({}, { properties: { spec: { properties: { a: {}, env: keyed, ports: keyed } } } }, true);
const object = (spec: JsonObject): JsonObject => ({ spec });
/** `A=1 B=2` as a list of variables. */
const env = (text: string): JsonObject => ({
  env: text.split(' ').map((item) => ({ name: item[0], value: item.slice(2) })),
});
const differencesOf = (declared: JsonObject, live: JsonObject) =>
  compare(object(declared), object(live), schema, () => true);
const fieldOf = ({ at }: Pick<Difference, 'at'>) => describePath(at.path);

describe('the fate of a manual change', () => {
  type Spec = JsonObject | undefined;

  // The specs are those of the last revision, the live object, the new revision, and the server's dry run.
  it.each<[string, JsonObject, JsonObject, Spec, Spec, Fate]>([
    ['an edit that is set back', { a: 1 }, { a: 2 }, { a: 1 }, { a: 1 }, 'wiped'],
    ['an edit that gets a third value', { a: 1 }, { a: 2 }, { a: 3 }, { a: 3 }, 'wiped'],
    ['an edit that the patch leaves alone', { a: 1 }, { a: 2 }, { a: 1 }, { a: 2 }, 'kept'],
    ['an edit that the new revision has too', { a: 1 }, { a: 2 }, { a: 2 }, { a: 2 }, 'adopted'],
    ['an edit of a field that the new revision drops', { a: 1 }, { a: 2 }, {}, {}, 'wiped'],
    ['an addition that stays', {}, { a: 2 }, {}, { a: 2 }, 'kept'],
    ['an addition that a replacement drops', {}, { a: 2 }, {}, {}, 'wiped'],
    ['an addition that the new revision has too', {}, { a: 2 }, { a: 2 }, { a: 2 }, 'adopted'],
    ['a removal that comes back', { a: 1 }, {}, { a: 1 }, { a: 1 }, 'wiped'],
    ['a removal that stays', { a: 1 }, {}, { a: 1 }, {}, 'kept'],
    ['a removal that the new revision makes too', { a: 1 }, {}, {}, {}, 'adopted'],
    ['an edit of an object that stays outside the release', { a: 1 }, { a: 2 }, undefined, { a: 2 }, 'kept'],
    ['without a dry run, an edit of a declared field', { a: 1 }, { a: 2 }, { a: 1 }, undefined, 'wiped'],
    ['without a dry run, an edit that is declared', { a: 1 }, { a: 2 }, { a: 2 }, undefined, 'adopted'],
    ['without a dry run, an addition', {}, { a: 2 }, {}, undefined, 'kept'],
    ['an added item that moves', env('A=1'), env('A=1 X=9'), env('B=2 A=1'), env('B=2 A=1 X=9'), 'kept'],
    ['an edited item that moves', env('A=1'), env('A=2'), env('B=1 A=2'), env('B=1 A=2'), 'adopted'],
    ['an added item that gets another value', env('A=1'), env('A=1 X=9'), env('A=1 X=1'), env('A=1 X=1'), 'wiped'],
    ['a removed item that comes back', env('A=1 B=2'), env('A=1'), env('B=2 A=1'), env('B=2 A=1'), 'wiped'],
  ])('is right for %s', (_, last, live, declared, after, fate) => {
    const effect = {
      live: object(live),
      after: after && object(after),
      declared: declared && object(declared),
      differences: declared ? differencesOf(declared, live) : [],
    };
    const changes = differencesOf(last, live);
    expect(changes.map((change) => fateOf(change, { ...effect, conflicts: new Set() }))).toEqual([fate]);
    expect(changes.map((change) => fateOf(change, { ...effect, conflicts: new Set(changes) }))).toEqual(['conflict']);
  });
});

describe('a refusal', () => {
  const specOf = (value: number) => ({
    replicas: value,
    ...env(`A=0 B=${value}`),
    ports: [{ name: 'a', port: value }],
  });
  const differences = differencesOf(specOf(1), specOf(2));

  it.each<[string, boolean, string[]]>([
    ['.spec.replicas', false, ['spec.replicas']],
    ['.spec.env[name="B"].value', false, ['spec.env[B].value']],
    ['.spec.env[name="A"].value', false, []],
    ['.spec.replicasLimit', false, []],
    ['spec.env[1].value', false, ['spec.env[B].value']],
    ['spec.ports', false, ['spec.ports[a].port']],
    ['spec', false, []],
    ['spec.ports[1].name', false, []],
    ['spec.ports[1].name', true, ['spec.ports[a].port']],
    ['metadata.name', true, []],
  ])("of %s, where the chart's object is valid alone: %s, is put down to %j", (field, isValidAlone, blamed) => {
    const refusal = { status: 422, reason: '', message: '', causes: [{ reason: '', field, message: '' }] };
    expect([...conflictsAmong(differences, refusal, isValidAlone)].map(fieldOf)).toEqual(blamed);
  });
});

it.each<[string, JsonObject, JsonObject, unknown[][]]>([
  ['a changed value', object({ a: 1, b: 1 }), object({ a: 2, b: 1 }), [['spec.a', 1, 2]]],
  ['a new map, field by field', object({}), object({ a: { b: 1 } }), [['spec.a.b', undefined, 1]]],
  ['a new empty map', object({}), object({ a: {} }), [['spec.a', undefined, {}]]],
  ['a changed item', object(env('A=1 B=1')), object(env('A=1 B=2')), [['spec.env[B].value', '1', '2']]],
  [
    'a new item, and not those that it moves',
    object(env('A=1')),
    object(env('B=2 A=1')),
    [['spec.env[B]', undefined, { name: 'B', value: '2' }]],
  ],
  [
    'a reordered list as a whole',
    object(env('A=1 B=2')),
    object(env('B=2 A=1')),
    [['spec.env', env('A=1 B=2').env, env('B=2 A=1').env]],
  ],
  [
    'a label, and neither the status nor what the server counts',
    { metadata: { generation: 1, labels: { a: 'x' } }, status: { ready: 1 } },
    { metadata: { generation: 2, labels: { a: 'y' } }, status: { ready: 0 } },
    [['metadata.labels.a', 'x', 'y']],
  ],
])('lists %s', (_, before, after, expected) => {
  const changes = changesBetween(before, after, schema);
  expect(changes.map((change) => [fieldOf(change), change.before, change.after])).toEqual(expected);
});
