import type { LimitFunction } from 'p-limit';
import { collectGarbageIfDue, roughWeight } from '../../common/memory.js';
import { LARGE_OBJECT_BYTES, OverBudgetError } from '../budget.js';
import type { ReleaseContext } from '../context.js';
import type { LiveObjects } from '../live-objects.js';
import { confirmDrift } from './dry-run.js';
import { inspectAndRemember } from './inspect.js';
import type { Inspection } from './inspection.js';

/** Inspects the objects of a release, and charges it for what is kept of them. It stops once that no longer fits. */
export async function inspectWithinBudget(
  context: ReleaseContext,
  live: LiveObjects,
  limit: LimitFunction,
): Promise<{ inspections: Inspection[]; bytes: number } | OverBudgetError> {
  const { objects, memory } = context.release;
  let bytes = 0;
  let refusal: OverBudgetError | undefined;
  const inspections = await limit.map(objects, async (object) => {
    if (refusal) return [];
    const inspection = await confirmDrift(context, await inspectAndRemember(context, object, () => live.read(object)));
    const weight = weightOf(inspection);
    bytes += weight;
    try {
      if (weight > 0 && !refusal) memory.set('findings', bytes);
    } catch (error) {
      if (!(error instanceof OverBudgetError)) throw error;
      refusal = error;
    }
    if (weight > LARGE_OBJECT_BYTES) await collectGarbageIfDue();
    return [inspection];
  });
  if (refusal) memory.set('findings', 0);
  return refusal ?? { inspections: inspections.flat(), bytes };
}

/** A compared object is kept until the scan ends, and the report makes two more copies of what differs. */
function weightOf(inspection: Inspection): number {
  if (inspection.state !== 'compared') return 0;
  const shown = inspection.findings.filter(({ verdict }) => verdict.kind !== 'server');
  return roughWeight(inspection.live) + 2 * roughWeight(shown.map(({ actual }) => actual));
}
