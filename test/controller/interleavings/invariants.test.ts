import { expect, test } from 'vitest';
import { broughtRiskBack, mustBeHealthy, type Spec, takenBackTwice } from './invariants.js';

const spec = (by: Spec['by'], tag: string, more: Partial<Spec> = {}): Spec => ({
  by,
  tag,
  declared: 'crash-1',
  wasHealthy: false,
  ...more,
});
const hotfix = spec('other', 'fix-2', { wasHealthy: true });
const [heal, takeBack] = [spec('heal', 'crash-1'), spec('take-back', 'fix-2')];

test.for<[string, Spec[], boolean]>([
  ['a heal of a healthy workload', [hotfix, heal], true],
  ['its take-back', [hotfix, heal, takeBack], true],
  ['a harmless edit after it', [hotfix, heal, spec('other', 'crash-1', { note: 'note-3' })], true],
  ['a heal of a risk beside a hotfix', [{ ...hotfix, privileged: true }, heal], true],
  ['a heal of a risk that it needs', [{ ...hotfix, tag: 'root-1', privileged: true }, spec('heal', 'root-1')], false],
  ['a heal of a failing workload', [{ ...hotfix, wasHealthy: false }, heal], false],
  ['a later bad image', [hotfix, heal, takeBack, spec('other', 'crash-3')], false],
])('whether Keelson answers for the health after %s', ([, history, expected]) => {
  expect(mustBeHealthy(history)).toBe(expected);
});

test('a value may be brought back once under each revision', () => {
  expect(takenBackTwice([hotfix, heal, takeBack, heal, { ...takeBack, declared: 'crash-3' }])).toEqual([]);
  expect(takenBackTwice([takeBack, heal, takeBack])).toEqual([]);
  expect(takenBackTwice([hotfix, heal, takeBack, heal, takeBack])).toEqual(['fix-2 under crash-1']);
});

test('only a person may make a workload privileged', () => {
  expect(broughtRiskBack([hotfix, { ...hotfix, privileged: true }, heal, takeBack])).toBe(false);
  expect(broughtRiskBack([hotfix, heal, { ...takeBack, privileged: true }])).toBe(true);
});
