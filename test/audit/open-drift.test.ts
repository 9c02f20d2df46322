import { describe, expect, it } from 'vitest';
import { auditEntryOf, OpenDrift } from '../../src/audit/open-drift.js';
import type { DriftDetail, DriftEvent, ReleaseView } from '../../src/report/events.js';
import type { ObjectReport, ReleaseReport, ReportedChange } from '../../src/report/report.js';
import { shown } from '../support/shown.js';

const ref = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
const subject = { namespace: 'shop', name: 'web' };
const change = (key: string, actual = 'x', more = {}): ReportedChange => ({
  path: `/data/${key}`,
  field: key,
  type: 'changed',
  actual: shown(actual),
  ...more,
});
const view = (object?: Partial<ObjectReport>, report: Partial<ReleaseReport> = {}, more = {}): ReleaseView => ({
  subject,
  mode: 'warn',
  contested: [],
  usedRules: [],
  ...more,
  report: {
    ...subject,
    revision: 1,
    status: 'deployed',
    state: 'drifted',
    pauses: [],
    errors: [],
    checked: 1,
    objects: object ? [{ ...ref, state: 'modified', changes: [], notes: [], exempt: [], ...object }] : [],
    ...report,
  },
});
const drifted = (...changes: ReportedChange[]) => view({ changes });
const exempt = (cause: string, one = change('a')) => ({ exempt: [{ ...one, cause, reason: cause }] });
const [a, b] = [change('a'), change('b')];
const label = change('label', 'disabled', { type: 'added', path: '/metadata/labels/keelson.dev~1drift' });
const hiddenAt = (at: string) => drifted(change('a', '(hidden)', { at }));

describe('the trail tells of', () => {
  it.each<[string, ReleaseView[], string[]]>([
    ['drift once', [drifted(a), drifted(a)], ['drift a']],
    ['only the new field', [drifted(a), drifted(a, b)], ['drift a', 'drift b']],
    ['another value in the same field', [drifted(a), drifted(change('a', 'y'))], ['drift a', 'drift a']],
    ['another hidden value', [hiddenAt('1'), hiddenAt('1'), hiddenAt('2')], ['drift a', 'drift a']],
    ["each person's changes apart", [drifted(change('a', 'x', { user: 'ann' }), b)], ['drift a ann', 'drift b']],
    ['an end without an author', [drifted(change('a', 'x', { user: 'ann' })), view()], ['drift a ann', 'resolved a']],
    ['drift that outlives an upgrade once', [drifted(a), view({ changes: [a] }, { revision: 2 })], ['drift a']],
    ['an end by upgrade', [drifted(a), view(undefined, { revision: 2 })], ['drift a', 'resolved a gone by revision 2']],
    ['no end by a failed upgrade', [drifted(a), view(undefined, { revision: 2, status: 'failed' })], ['drift a']],
    ['no end while the release is held', [drifted(a), view(undefined, { checked: 0 }), drifted(a)], ['drift a']],
    ['no end in the middle of a pass', [drifted(a), view(undefined, {}, { unchecked: 1 })], ['drift a']],
    ['no end if the object cannot be read', [drifted(a), view({ state: 'error' })], ['drift a']],
    ['no end by deletion', [drifted(a), drifted(change('', '', { type: 'missing' }))], ['drift a', 'drift']],
    ['no end by a pause', [drifted(a), view(exempt('paused')), drifted(a)], ['drift a']],
    ['a change under a pause', [view(exempt('paused'))], ['drift a paused']],
    ['an end by an ignore rule', [drifted(a), view(exempt('ignored'))], ['drift a', 'resolved a ignored']],
    [
      'a change under an opt-out',
      [drifted(a), view(exempt('opted-out')), view()],
      ['drift a', 'opted-out a opted-out'],
    ],
    [
      'an opt-out alone',
      [view(exempt('bookkeeping', label))],
      ['opted-out label opted out by keelson.dev/drift on the object'],
    ],
    ['no opt-out that does not count', [view(exempt('bookkeeping', label), {}, { ignoresOptOuts: true })], []],
  ])('%s', (_name, views, told) => {
    const open = new OpenDrift();
    const lines = views.flatMap((one) => open.update(one, 0));
    expect(
      lines.map(({ event, changes, user, reason }) =>
        [event, ...changes.map(({ field }) => field), user, reason].filter(Boolean).join(' '),
      ),
    ).toEqual(told);
  });

  it('what it found at its start as such', () => {
    const open = new OpenDrift();
    const lines = [drifted(a), drifted(a, b)].flatMap((one) => open.update(one, 0));
    expect(lines.map(({ atStart }) => atStart)).toEqual([true, undefined]);
  });

  it.each(['forget', 'markHealed'] as const)('no end after a heal: %s', (heal) => {
    const open = new OpenDrift();
    open.update(drifted(a), 0);
    open[heal](ref, [a]);
    expect(open.update(view(), 0)).toEqual([]);
  });
});

describe('what befalls an object', () => {
  const contested = { ...ref, field: 'b', manager: 'operator', retryAt: 'soon' };
  it.each<[DriftDetail, object | undefined]>([
    [
      { kind: 'corrected', changes: [a], seconds: 1, id: 7 },
      { event: 'healed', changes: [a], id: '7' },
    ],
    [
      { kind: 'failed', reason: 'no', repeated: false },
      { event: 'failed', changes: [a, b], reason: 'no' },
    ],
    [{ kind: 'failed', reason: 'no', repeated: true }, undefined],
    [
      { kind: 'refused', reason: 'no' },
      { event: 'failed', changes: [a, b], reason: 'no' },
    ],
    [
      { kind: 'denied', changes: [a], user: 'ann' },
      { event: 'denied', changes: [a], user: 'ann' },
    ],
    [
      { kind: 'contested', contested },
      { event: 'contested', changes: [b], reason: 'operator keeps changing b', until: 'soon' },
    ],
  ])('becomes its line: %j', (detail, line) => {
    const event: DriftEvent = { ...detail, subject, object: { ...ref, uid: '1' } };
    expect(auditEntryOf(event, [a, b])).toEqual(line && { ...line, object: ref });
  });
});
