import { type Finding, fingerprintOf, type Hold } from '../../drift/finding.js';
import type { HookRun } from '../../drift/timing.js';
import type { ReleaseContext } from '../context.js';
import { holding, type Inspection } from './inspection.js';

const WHOLE_OBJECT = 'missing';
const NOTHING: ReadonlySet<string> = new Set();

/**
 * Holds what a hook may have removed. The server records no author for a removal, a deletion or a scale to zero. So where
 * a Job or Pod ran after Helm had applied the objects, `watch` puts back only what it has seen in place since.
 */
export async function holdHookRemovals(context: ReleaseContext, inspection: Inspection): Promise<Inspection> {
  if (context.options.requester.purpose !== 'watch' || inspection.state === 'error') return inspection;
  const { key } = inspection.object;
  const earlier = context.seen.missingSinceHook.get(key);
  if (earlier?.size === 0) return inspection;
  // Creating the object would put back the fields that were missing from it, too.
  if (earlier && inspection.state !== 'compared' && 'verdict' in inspection && !earlier.has(WHOLE_OBJECT))
    return holding(
      inspection,
      { reason: 'a hook may have removed some of its fields before it was deleted' },
      () => true,
    );
  const gone = removalsIn(inspection).filter((fingerprint) => earlier?.has(fingerprint) ?? true);
  const run = gone.length > 0 ? await lastHookRun(context, inspection) : undefined;
  context.seen.noteMissingSinceHook(key, run ? new Set(gone) : NOTHING);
  if (!run) return inspection;
  const hold: Hold = {
    reason: `the hook ${run.hook} may have removed it, since it was already gone when Keelson first checked this revision`,
  };
  return holding(inspection, hold, (one) => gone.includes(fingerprintOf(one)));
}

function removalsIn(inspection: Inspection): string[] {
  if (inspection.state !== 'compared') return 'verdict' in inspection ? [WHOLE_OBJECT] : [];
  const hasNoAuthor = ({ by, type, verdict }: Finding): boolean =>
    by === undefined && verdict.kind !== 'server' && (type === 'removed' || type === 'changed');
  return inspection.findings.filter(hasNoAuthor).map(fingerprintOf);
}

/** An upgrade puts back what is missing, except that Helm 3 patches a custom resource only where the chart has changed. */
async function lastHookRun(context: ReleaseContext, { state, object }: Inspection): Promise<HookRun | undefined> {
  const { head } = context.release;
  const mayOutlastUpgrades =
    state === 'compared' &&
    !head.serverSideApply &&
    head.ref.revision > 1 &&
    !(await context.cluster.shapeOf(object.ref)).typed;
  const runs = mayOutlastUpgrades ? (await context.history()).hookRuns : head.hookRuns;
  return runs.findLast(({ runsCodeAfterApply }) => runsCodeAfterApply);
}
