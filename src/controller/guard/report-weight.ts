import { stringifyJson } from '../../manifest/json-text.js';
import { weightOfText } from '../../manifest/weight.js';
import type { ObjectReport } from '../../report/report.js';
import { ensure } from '../../util/collections.js';
import type { ObjectGuard } from './object-guard.js';

/** The object's state, its DriftReport and the audit trail each keep a form of it. */
const COPIES = 3;

const weights = new WeakMap<ObjectReport, number>();

/** The memory that the reports on these objects take. They hold whatever values someone has written there. */
export function weightOfReports(guards: readonly ObjectGuard[]): number {
  return guards.reduce(
    (sum, { state: { report } }) =>
      sum + (report ? ensure(weights, report, () => COPIES * weightOfText(stringifyJson(report))) : 0),
    0,
  );
}
