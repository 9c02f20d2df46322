import { describe, expect, it } from 'vitest';
import { diffExitCode, type Failing, healExitCode } from '../../src/cli/output.js';
import { renderHtml, renderMarkdown, renderText } from '../../src/index.js';
import { driftStatusOf } from '../../src/manage/lifecycle/status.js';
import type { ReleaseView } from '../../src/report/events.js';
import { statesOf } from '../../src/report/page/rows.js';
import type { ObjectReport, ReleaseReport } from '../../src/report/report.js';
import { markIfStuck, reportOf } from '../../src/report/summary.js';
import { shown } from '../support/shown.js';

const BLANK: ObjectReport = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  name: 'web',
  state: 'in-sync',
  changes: [],
  notes: [],
  exempt: [],
};
const CHANGE = { path: '/data/a', field: 'data.a', type: 'changed', expected: shown(1), actual: shown(2) } as const;
const PAUSED: ObjectReport = { ...BLANK, exempt: [{ ...CHANGE, cause: 'paused', reason: 'paused until noon' }] };
const HEALED: ObjectReport = { ...BLANK, state: 'modified', changes: [CHANGE], heal: { result: 'healed' } };
const release = (more: Partial<ReleaseReport> = {}): ReleaseReport => ({
  name: 'web',
  namespace: 'shop',
  revision: 1,
  status: 'deployed',
  state: 'in-sync',
  pauses: [],
  errors: [],
  checked: 1,
  objects: [],
  ...more,
});
const heldFor = (minutes: number, status = 'pending-upgrade') =>
  markIfStuck(release({ state: 'held', status, checked: 0, heldSince: new Date(0).toISOString() }), minutes * 60_000);

describe('the closing line', () => {
  it.for<[string, ReleaseReport, string]>([
    ['a clean release', release(), 'No drift. Checked 1 object in 1 release.'],
    ['a whole heal', release({ state: 'healed', objects: [HEALED] }), 'Healed 1 object. No drift left. '],
    [
      'a heal of some changes',
      release({ state: 'healed', objects: [HEALED], unchosen: 4 }),
      'No drift left in what was chosen. 4 other changes not chosen.',
    ],
    [
      'skipped changes beside a choice and a pause',
      release({ objects: [PAUSED], unchosen: 3, skippedChanges: 2 }),
      'Drift left: 2 changes skipped. 1 paused change. 1 other change not chosen.',
    ],
    ['a paused change', release({ objects: [PAUSED] }), 'No drift apart from 1 paused change.'],
    [
      'a heal beside a pause',
      release({ state: 'healed', objects: [HEALED, PAUSED] }),
      'No drift left apart from 1 paused change.',
    ],
    ['a skipped release', release({ state: 'skipped', checked: 0 }), 'No drift in what was checked.'],
    [
      'a choice and an error',
      release({ state: 'error', errors: ['x'], unchosen: 0 }),
      'No drift in what was chosen and could be checked.',
    ],
    ['unlisted kinds', release({ unchecked: { strays: 'x' } }), 'Strays are partly unchecked in 1 release.'],
    [
      'an unread CRD',
      release({ unchecked: { outside: 'x' } }),
      'CRDs or hook objects are partly unchecked in 1 release.',
    ],
    ['a stuck release', heldFor(61), '1 release held, 1 for over an hour.'],
  ])('of %s is the same in every format', ([, one, line]) => {
    for (const render of [renderText, renderMarkdown, renderHtml]) expect(render(reportOf([one]))).toContain(line);
  });
});

it.for<[string, ReleaseReport, string]>([
  ['paused', release({ objects: [PAUSED] }), 'paused'],
  ['drifted in what was not chosen', release({ unchosen: 1 }), 'drifted'],
  ['held, unchecked', heldFor(61), 'held,unchecked'],
])('a release that is %s is called so, and not in sync', ([label, report, states]) => {
  for (const render of [renderText, renderMarkdown]) {
    const text = render(reportOf([report]), { verbose: true });
    expect(text).toMatch(new RegExp(`revision 1:? ${label}\n`));
    expect(text).not.toContain('in sync');
  }
  expect(statesOf({ report }).join()).toBe(states);
});

it.for<[string, ReleaseReport, Failing[], number, number]>([
  ['pending for an hour', heldFor(60), [], 0, 1],
  ['pending for longer', heldFor(61), [], 2, 1],
  ['uninstalling for longer', heldFor(61, 'uninstalling'), [], 2, 1],
  ['unchecked for strays, unasked', release({ unchecked: { strays: 'x' } }), ['risks', 'outside'], 0, 0],
  ['unchecked for strays', release({ unchecked: { strays: 'x' } }), ['strays'], 2, 0],
  ['unchecked for risks', release({ unchecked: { risks: 'x' } }), ['risks'], 2, 0],
  ['unchecked beyond the manifest', release({ unchecked: { outside: 'x' } }), ['outside'], 2, 0],
])('the exit codes of diff and heal for a release that is %s', ([, one, failOn, ...codes]) => {
  expect([diffExitCode(reportOf([one]), failOn), healExitCode(reportOf([one]))]).toEqual(codes);
});

it.for<[ReleaseReport, boolean | string, RegExp]>([
  [release(), false, /^No drift\.$/],
  [release({ objects: [PAUSED] }), false, /1 paused change/],
  [release({ state: 'error', errors: ['damaged'] }), 'Unknown', /could be checked/],
])("an owner's status speaks only of what was checked (%#)", ([report, drifted, message]) => {
  expect(driftStatusOf({ report } as ReleaseView)).toEqual({ drifted, message: expect.stringMatching(message) });
});
