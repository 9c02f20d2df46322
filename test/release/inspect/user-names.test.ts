import { expect, it } from 'vitest';
import { type Finding, fingerprintOf } from '../../../src/drift/finding.js';
import type { Inspection } from '../../../src/release/inspect/inspection.js';
import { type AdmittedWrite, DELETION, UserNames } from '../../../src/release/inspect/observations.js';

const object = { key: 'app' };
const finding = (actual: string) =>
  ({ at: { path: ['data', 'hello'] }, type: 'changed', actual }) as unknown as Finding;
const look = (resourceVersion: string, ...values: string[]) =>
  ({
    state: 'compared',
    object,
    live: { metadata: { resourceVersion } },
    findings: values.map(finding),
  }) as unknown as Inspection;
const gone = { state: 'missing', object, verdict: { kind: 'drift' } } as Inspection;
const attempt = (user: string | undefined, base: string, value: string, at = 0): AdmittedWrite => ({
  user,
  base,
  brings: [value === DELETION ? value : fingerprintOf(finding(value))],
  at,
});
const amending = (user: string, base: string, from: string, to: string): AdmittedWrite => ({
  ...attempt(user, base, to),
  amends: new Map([[fingerprintOf(finding(to)), fingerprintOf(finding(from))]]),
});

it.for<[string, (AdmittedWrite | Inspection)[], string | undefined]>([
  ['names a write that shows', [attempt('ann', '1', 'moon'), look('2', 'moon')], 'ann'],
  ['names nobody before it shows', [attempt('ann', '2', 'moon'), look('2', 'moon')], undefined],
  ['names nobody for another value', [attempt('ann', '1', 'moon'), look('2', 'mars')], undefined],
  [
    'prefers the later of two tries',
    [attempt('ann', '1', 'moon'), attempt('bo', '1', 'moon'), look('2', 'moon')],
    'bo',
  ],
  [
    'forgets a try that a controller overtook',
    [attempt('ann', '1', 'moon'), attempt(undefined, '1', 'moon'), look('2', 'moon')],
    undefined,
  ],
  ['forgets a try that never showed', [attempt('ann', '1', 'moon', -60_000), look('2', 'moon')], undefined],
  ['keeps the name while the value stays', [attempt('ann', '1', 'moon'), look('2', 'moon'), look('9', 'moon')], 'ann'],
  [
    'drops it once the value has gone',
    [attempt('ann', '1', 'moon'), look('2', 'moon'), look('3'), look('4', 'moon')],
    undefined,
  ],
  [
    'keeps the name on a change that another only amends',
    [attempt('ann', '1', 'moon'), look('2', 'moon'), amending('operator', '2', 'moon', 'Moon'), look('3', 'Moon')],
    'ann',
  ],
  [
    'does so if no look came in between',
    [attempt('ann', '1', 'moon'), amending('operator', '2', 'moon', 'Moon'), look('3', 'Moon')],
    'ann',
  ],
  [
    'does not blame who amends the change of an unknown',
    [amending('operator', '2', 'moon', 'Moon'), look('3', 'Moon')],
    undefined,
  ],
  ['names a deletion', [attempt('ann', '1', DELETION), gone], 'ann'],
  ['does not take an edit for the deletion', [attempt('ann', '1', 'moon'), gone], undefined],
])('%s', ([, steps, expected]) => {
  const names = new UserNames();
  const looks = steps.flatMap((step) => ('state' in step ? names.name(step, 0) : (names.expect('app', step) ?? [])));
  const last = looks.at(-1);
  expect(last?.state === 'compared' ? last.findings[0]?.user : last && 'user' in last && last.user).toBe(expected);
});
