import { expect, it } from 'vitest';
import { driftReportStatusSchema } from '../../../src/controller/publish/crds.js';
import { reportStatusOf } from '../../../src/controller/publish/report-status.js';
import { renderHtml, renderMarkdown, renderText } from '../../../src/index.js';
import { combine } from '../../../src/policy/settings.js';
import { activePauses, pauseOn, reminderTime } from '../../../src/release/state/pauses.js';
import { summaryOf } from '../../../src/release/state/state-format.js';
import { reportOf } from '../../../src/report/summary.js';

const time = (clock: string) => `2030-01-01T${clock}Z`;
const at = time('10:00:00');

it.each([
  ['10:00:20', '10:00:10'],
  ['10:20:00', '10:10:00'],
  ['12:00:00', '11:50:00'],
])('a pause from 10:00 until %s is reminded of at %s', (until, reminder) => {
  expect(reminderTime({ at, until: time(until) })).toBe(Date.parse(time(reminder)));
});

it('a pause until adopted shows as such, and ends at its time all the same', () => {
  const until = time('11:00:00');
  const activeAt = (now: string) =>
    activePauses([{ at, until, untilAdopted: true, revision: 3, reminded: true }], combine([]), Date.parse(now));
  expect(activeAt(at)).toEqual([{ until, untilAdopted: true, source: 'pause' }]);
  expect(pauseOn(activeAt(at), { apiVersion: 'v1', kind: 'Secret', name: 'web' })).toBe(
    `paused until a revision adopts the changes, at most until ${until}`,
  );
  expect(activeAt(until)).toEqual([]);
});

it('every format says that a pause lasts until adopted', () => {
  const subject = { name: 'web', namespace: 'shop' };
  const pauses = [{ until: time('11:00:00'), untilAdopted: true, source: 'pause' as const }];
  const release = {
    ...subject,
    revision: 1,
    status: 'deployed',
    state: 'in-sync' as const,
    pauses,
    errors: [],
    checked: 1,
    objects: [],
  };
  const report = reportOf([release], [], []);
  const view = { subject, report: release, mode: 'heal' as const, contested: [], usedRules: [] };
  const status = driftReportStatusSchema.parse(reportStatusOf(view, { conditions: [] }, 0));
  expect(status.pauses).toEqual(pauses);
  for (const text of [
    renderText(report),
    renderMarkdown(report),
    renderHtml(report),
    JSON.stringify(status.conditions),
  ])
    expect(text).toContain('until a revision adopts the changes');
});

it.each(['[{}]', '{', '7'])('lists a state whose pauses are damaged: %s', (pauses) => {
  const labels = { owner: 'keelson', name: 'web' };
  const metadata = { name: 'keelson.state.web', labels, annotations: { 'keelson.dev/pauses': pauses } };
  expect(summaryOf({ metadata })).toMatchObject({ name: 'web', pauses: [] });
});
