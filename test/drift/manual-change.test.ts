import { describe, expect, it } from 'vitest';
import type { FieldPath } from '../../src/common/field-path.js';
import type { Json, JsonObject } from '../../src/common/json.js';
import { DELETED, hasChange, markChange, withChange } from '../../src/drift/manual-change.js';

const named = (name: string, index = 0, present = true) => ({ index, present, key: { name }, item: { name } });
const unkeyed = (value: Json, present = true) => ({ index: 0, present, item: value });
const item = (name: string) => ({ name, value: name });
const [a, b, c] = [item('a'), item('b'), item('c')];
const fixed = { name: 'a', value: 'fixed' };

describe('a marked change', () => {
  it.each<[string, JsonObject, FieldPath, adopted: JsonObject, wiped: JsonObject, restored: JsonObject | undefined]>([
    ['a value', { x: 1 }, ['x'], { x: 1, y: 2 }, { x: 3, y: 2 }, { x: 1, y: 2 }],
    ['a removed key', {}, ['x'], { y: 2 }, { x: 3, y: 2 }, { y: 2 }],
    ['a key of a new map', { m: { x: 1 } }, ['m', 'x'], { m: { x: 1 } }, {}, { m: { x: 1 } }],
    [
      'an item that moves',
      { l: [fixed] },
      ['l', named('a'), 'value'],
      { l: [b, fixed] },
      { l: [b, a] },
      { l: [b, fixed] },
    ],
    ['an added item', { l: [a, b] }, ['l', named('b', 1)], { l: [b] }, { l: [a, c] }, { l: [a, b, c] }],
    ['an item of a new list', { l: [a] }, ['l', named('a')], { l: [a] }, {}, { l: [a] }],
    ['a removed item', { l: [b] }, ['l', named('a', 0, false)], { l: [c] }, { l: [a, c] }, { l: [c] }],
    ['a field of an item that goes', { l: [fixed] }, ['l', named('a'), 'value'], { l: [fixed] }, { l: [b] }, undefined],
    ['an argument', { l: ['-a', '-v'] }, ['l', unkeyed('-v')], { l: ['-b', '-v'] }, { l: ['-a'] }, { l: ['-a', '-v'] }],
    [
      'a repeated argument',
      { l: ['-v', '-v'] },
      ['l', unkeyed('-v')],
      { l: ['-v', '-v'] },
      { l: ['-v'] },
      { l: ['-v', '-v'] },
    ],
    [
      'a removed argument',
      { l: ['-a'] },
      ['l', unkeyed('-v', false)],
      { l: ['-a'] },
      { l: ['-a', '-v'] },
      { l: ['-a'] },
    ],
  ])('is found again, and put back: %s', (_name, live, path, adopted, wiped, restored) => {
    const marked = markChange(live, path);
    const mark = JSON.parse(JSON.stringify(marked.mark));
    expect([live, adopted, wiped, undefined].map((one) => hasChange(one, mark))).toEqual([true, true, false, false]);
    expect(withChange(wiped, marked)).toEqual(restored);
  });

  it('that deleted the object stands while that is gone, and is never put back', () => {
    expect([undefined, {}].map((live) => hasChange(live, DELETED.mark))).toEqual([true, false]);
    expect(withChange({}, DELETED)).toBeUndefined();
  });
});
