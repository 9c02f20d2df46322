import { expect, it } from 'vitest';
import { objectExpression, readyExpression } from '../../../src/manage/flux/cel.js';

const dep = { metadata: { generation: 2, name: `${'a'.repeat(60)}!` }, status: { conditions: [{ type: 'Ready' }] } };

it.each([
  ['dep.metadata.generation + 1 == self.spec.n', true],
  ["dep.status.conditions.filter(c, c.type == 'Ready').all(c, c.type.matches('(?i)^ready'))", true],
  ["(dep.metadata.name).matches('^(a+)+$') || 'matches'.matches('x')", false],
  ['has(dep.status.absent)', false],
  ["dep.status.?absent.orValue('x') == 'x' && dep.metadata.generation < 2.5", true],
  ['dep.absent == 1 || true', true],
  ["'a-b-c'.replace('-', '$&') == 'a$&b$&c' && 'a-b-c'.replace('-', '', 1) == 'ab-c'", true],
  ["'ab'.replace('', '_') == '_a_b_' && 'ab'.replace('a', 'x', 0) == 'ab'", true],
  ["'añb'.charAt(1) == 'ñ' && 'ab'.charAt(2) == '' && 'ab'.reverse() == 'ba'", true],
  ["sets.contains(dep.status.conditions.map(c, c.type), ['Ready']) && sets.equivalent([1, 1], [1.0])", true],
  ["sets.intersects(['a'], ['b']) || sets.contains([], [1])", false],
  ["base64.encode(b'hi') == 'aGk=' && string(base64.decode('aGk=')) == 'hi'", true],
])('evaluates %s', (expression, expected) => {
  expect(readyExpression(expression)({ dep, self: { spec: { n: 3 } } })).toBe(expected);
});

it.each(['', 'dep.', 'other.x', '1 + 1', 'dep.x.unheardOf()', `[[1]]${'.map(a, a + a)'.repeat(3)} == []`])(
  'refuses "%s" as a readyExpr',
  (expression) => expect(() => readyExpression(expression)).toThrow('Cannot use the expression'),
);

it.each([
  ['dep.absent == 1', 'absent'],
  ['dep.metadata', 'neither true nor false'],
  ['dep.list.all(a, dep.list.all(b, dep.list.all(c, dep.list.all(d, true))))', 'timed out'],
  [`dep.metadata.name${".replace('', dep.metadata.name)".repeat(3)} == ''`, 'too long'],
])('fails to evaluate %s', (expression, message) => {
  const list = Array.from({ length: 1000 }, (_, i) => i);
  expect(() => readyExpression(expression)({ dep: { ...dep, list }, self: {} })).toThrow(message);
});

it('takes any top-level field of an object as a variable', () => {
  const holds = objectExpression("data.state == 'on' && kind == 'ConfigMap'");
  expect(['on', 'off'].map((state) => holds({ kind: 'ConfigMap', data: { state } }))).toEqual([true, false]);
  expect(() => holds({ kind: 'ConfigMap' })).toThrow('data');
});
