import fc from 'fast-check';
import { expect, it } from 'vitest';
import { changedCharacters } from '../../../src/report/page/side-by-side.js';

it.each([
  ['nginx:1.25.3', 'nginx:1.26.3', 'nginx:1.2«5».3', 'nginx:1.2«6».3'],
  ['true', 'false', '«true»', '«false»'],
  ['a=1 b=2 c=3', 'a=7 b=2 c=8', 'a=«1» b=2 c=«3»', 'a=«7» b=2 c=«8»'],
  ['\tgo', '  go', '«\t»go', '«  »go'],
  ['ok 😀', 'ok 😁', 'ok «😀»', 'ok «😁»'],
])('marks what differs between %j and %j', (was, is, ...expected) => {
  const marked = changedCharacters(was, is).map((pieces) =>
    pieces.map(({ text, changed }) => (changed && text ? `«${text}»` : text)).join(''),
  );
  expect(marked).toEqual(expected);
});

it('loses no character, and leaves the same text unmarked on both sides', () => {
  const line = fc.string({ unit: fc.constantFrom(...'ab1 .\t😀'), maxLength: 200, size: 'max' });
  const holds = fc.property(line, line, (was, is) => {
    const sides = changedCharacters(was, is);
    expect(sides.map((pieces) => pieces.map(({ text }) => text).join(''))).toEqual([was, is]);
    const [left, right] = sides.map((pieces) => pieces.map(({ text, changed }) => (changed ? '' : text)).join(''));
    expect(left).toBe(right);
  });
  fc.assert(holds, { seed: 1 });
});
