import { describe, expect, test } from 'vitest';
import { ReleaseViews } from '../../../src/controller/guard/release-views.js';
import { reportStatusOf } from '../../../src/controller/publish/report-status.js';
import { EventBus } from '../../../src/kube/runtime/component.js';
import type { ControllerEvent, ReleaseView } from '../../../src/report/events.js';
import type { ReleaseReport, ReportedChange } from '../../../src/report/report.js';

const subject = { namespace: 'shop', name: 'web' };
const ref = { apiVersion: 'v1', kind: 'ConfigMap', ...subject };
const [BEFORE, AFTER, LATER] = ['2026-01-05T10:00:00Z', '2026-01-05T11:00:00Z', '2026-01-05T12:00:00Z'];
const edit = { path: '/data/a', field: 'data.a', type: 'changed', actual: 'red', by: 'kubectl', at: BEFORE };
const long = { ...edit, actual: 'x'.repeat(5000) };
const deletion = { path: '', field: '', type: 'missing' };

function viewOf(changes: object[], more: Partial<ReleaseReport> = {}, unchecked = 0): ReleaseView {
  const object = { ...ref, state: 'modified', changes: changes as ReportedChange[], notes: [], exempt: [] } as const;
  const state = changes.length > 0 ? 'drifted' : 'in-sync';
  const blank = { revision: 1, status: 'deployed', pauses: [], errors: [], checked: 1 };
  const report = { ...subject, ...blank, state, objects: changes.length > 0 ? [object] : [], ...more } as const;
  return { subject, report, mode: 'warn', unchecked, contested: [], usedRules: [] };
}

/** Views of a process that starts after another has stored a report of ann's change. */
function restarted(stored: object = edit) {
  const status = reportStatusOf(viewOf([{ ...stored, user: 'ann', firstSeenAt: BEFORE }]), { conditions: [] }, 0);
  const [events, seen] = [new EventBus<ControllerEvent>(), [] as ControllerEvent[]];
  events.subscribe((event) => seen.push(event));
  const views = new ReleaseViews(events, status);
  const publish = (view: ReleaseView) => {
    views.publish(view);
    const last = seen.at(-1);
    const change = last?.kind === 'release-checked' ? last.view.report.objects[0]?.changes[0] : undefined;
    return [change?.user, change?.firstSeenAt];
  };
  return { views, seen, publish };
}

test('a broken watch shows on the last findings, until it works again', () => {
  const { views, seen, publish } = restarted();
  publish(viewOf([]));
  for (const problems of [['It is down.'], ['It is down.'], []]) views.setProblems(problems);
  expect(seen).toMatchObject([
    { view: { report: { state: 'in-sync' } } },
    { view: { report: { state: 'error', errors: ['It is down.'] } } },
    { view: { report: { state: 'in-sync', errors: [] } } },
  ]);
});

describe('after a restart', () => {
  test.for([
    ['the same write', edit, edit, ['ann', BEFORE]],
    ['a value that the report shortened', long, long, ['ann', BEFORE]],
    ['a deletion', deletion, deletion, ['ann', BEFORE]],
    ['the same value in a later write', edit, { ...edit, at: AFTER }, [undefined, BEFORE]],
    ['the same value from another client', edit, { ...edit, by: 'k9s' }, [undefined, BEFORE]],
    ['another value', edit, { ...edit, actual: 'green' }, [undefined, AFTER]],
  ] as const)('the name and time of %s', ([, stored, found, wanted]) => {
    expect(restarted(stored).publish(viewOf([{ ...found, firstSeenAt: AFTER }]))).toEqual(wanted);
  });

  const found = { ...edit, firstSeenAt: AFTER };

  test.for([
    ['outlast a pass that has not reached the object', viewOf([], {}, 1), ['ann', BEFORE]],
    ['outlast a check that failed', viewOf([], { errors: ['It could not be read.'] }), ['ann', BEFORE]],
    ['end with the change', viewOf([]), [undefined, AFTER]],
    ['end with the revision', viewOf([found], { revision: 2 }), [undefined, AFTER]],
  ] as const)('they %s', ([, between, wanted]) => {
    const { publish } = restarted();
    publish(between);
    expect(publish(viewOf([found]))).toEqual(wanted);
  });

  test('another edit that looks the same once it is shortened does not inherit them', () => {
    const { publish } = restarted(long);
    publish(viewOf([{ ...long, firstSeenAt: AFTER }]));
    expect(publish(viewOf([{ ...long, actual: `${long.actual}y`, firstSeenAt: LATER }]))).toEqual([undefined, LATER]);
  });

  test('the event of a heal has them too', () => {
    const { views, seen } = restarted();
    views.announce({ kind: 'corrected', subject, object: ref, seconds: 0, changes: [found as ReportedChange] });
    expect(seen).toMatchObject([{ changes: [{ user: 'ann', firstSeenAt: BEFORE }] }]);
  });
});
