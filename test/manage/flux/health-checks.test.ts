import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { healthCheckOf, healthCheckProblems } from '../../../src/manage/flux/readiness.js';

const WIDGET = { apiVersion: 'example.test/v1', kind: 'Widget' };
const check = healthCheckOf([
  { apiVersion: 'example.test/v1', current: 'false', failed: 'true' },
  { ...WIDGET, inProgress: 'status.busy', failed: 'status.broken', current: 'status.done' },
]);
const DONE = { busy: false, broken: false, done: true };

it.each<[string, JsonObject, string | undefined]>([
  ['is current when only that holds', { status: DONE }, 'current'],
  ['fails before it is current', { status: { ...DONE, broken: true } }, 'failed'],
  ['is in progress before it fails', { status: { ...DONE, broken: true, busy: true } }, 'inProgress'],
  ['is in progress when nothing holds', { status: { ...DONE, done: false } }, 'inProgress'],
  ['is in progress without a status', {}, 'inProgress'],
  ['is in progress if an earlier expression has no answer', { status: { done: true } }, 'inProgress'],
  ['does not fail by a stale status', { status: { ...DONE, broken: true, observedGeneration: 1 } }, 'inProgress'],
  ['is current at its own generation', { status: { ...DONE, observedGeneration: 2 } }, 'current'],
  ['may count generations in text', { status: { ...DONE, observedGeneration: 'abc' } }, 'current'],
  ['is matched in any version', { apiVersion: 'example.test/v9', status: DONE }, 'current'],
  ["of another kind takes its group's entry", { kind: 'Gadget', status: DONE }, 'failed'],
  ['of another group is left to helm', { apiVersion: 'other.test/v1', status: DONE }, undefined],
])('an object %s', (_name, fields, state) => {
  expect(check?.({ ...WIDGET, metadata: { name: 'a', generation: 2 }, ...fields })?.state).toBe(state);
});

it.each([
  [[{ ...WIDGET, current: 'true', failed: '' }], []],
  [[{ ...WIDGET, current: '' }], ['0.current']],
  [[{ ...WIDGET, current: 'true', inProgress: 'a ==', failed: '"text"' }], ['0.inProgress', '0.failed']],
  [[WIDGET, { ...WIDGET, apiVersion: 'example.test/v2' }].map((one) => ({ ...one, current: 'true' })), ['1']],
])('finds the faults of %j', (entries, places) => {
  expect(healthCheckProblems(entries).map(({ path }) => path.slice(2).join('.'))).toEqual(places);
});
