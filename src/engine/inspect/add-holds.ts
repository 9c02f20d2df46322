import type { ReleaseContext } from '../context.js';
import { holdForcedScaleDown } from './autoscaler-targets.js';
import { withControllersValues } from './controller-fields.js';
import { hasDrift, holding, type Inspection } from './inspection.js';
import { holdDuringRollouts } from './rollouts-in-progress.js';

/** Adds the holds that depend on something other than the object itself. Without drift it reads nothing. */
export async function addHolds(context: ReleaseContext, found: Inspection): Promise<Inspection> {
  if (!hasDrift(found)) return found;
  let inspection = await holdForcedScaleDown(context, holdForOtherHistory(context, found));
  if (inspection.state === 'missing') inspection = await withControllersValues(context, inspection);
  return inspection.state === 'compared' ? holdDuringRollouts(context.cluster, inspection) : inspection;
}

/** Helm's own writes have no author, so they cannot be told from drift where it has also run with the other storage driver. */
function holdForOtherHistory({ release }: ReleaseContext, inspection: Inspection): Inspection {
  const { head, ignoredHead } = release.stored;
  if (!ignoredHead || Number(ignoredHead.resourceVersion) < Number(head.resourceVersion)) return inspection;
  const reason = "Helm may have done that for the release's second history, which is newer";
  return holding(inspection, { reason }, ({ by }) => by === undefined);
}
