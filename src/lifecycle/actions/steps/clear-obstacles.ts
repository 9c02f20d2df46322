import { isDrift } from '../../../drift/finding.js';
import type { ReleaseContext } from '../../../engine/context.js';
import { correct } from '../../../engine/heal/correct.js';
import type { Outcome } from '../../../engine/heal/write.js';
import { correctionOf, resourceFor } from '../../../engine/inspect/dry-run.js';
import { inspectAndRemember } from '../../../engine/inspect/inspect.js';
import { type Compared, hasDrift } from '../../../engine/inspect/inspection.js';
import { loadRelease } from '../../../engine/release/release.js';
import type { StoredRelease } from '../../../helm/revision-ref.js';
import { saysIsInvalid } from '../../../helm/wording.js';
import { hasStatus } from '../../../kube/api-error.js';
import { describeRef } from '../../../manifest/object.js';
import { retry } from '../../../util/retry.js';
import type { ReleaseClient } from '../../release-client.js';

/** A controller's write of the status, or a policy that has just changed, says nothing about the upgrade. */
const RETRIES = {
  attempts: 6,
  waitMs: 200,
  on: (error: unknown): boolean => hasStatus(error, 409),
  until: (outcome: Outcome | undefined): boolean => !(outcome && 'stale' in outcome && outcome.stale),
};

/**
 * Helm lays a chart over the live object, and the server refuses that if a manual addition contradicts it: a request
 * above the chart's limit, a second probe handler. Such objects are healed, and no others. `refusal` is the error of
 * an upgrade that has already failed; without one, a dry run finds them. Returns a line for each object healed.
 */
export async function clearObstacles(
  client: ReleaseClient,
  stored: StoredRelease,
  refusal?: string,
): Promise<string[]> {
  const release = await loadRelease(client.cluster, stored);
  let context = await client.contextFor(release);
  const cleared: string[] = [];
  for (const object of release.objects) {
    if (refusal !== undefined && !saysIsInvalid(refusal, object.ref)) continue;
    const outcome = await retry<Outcome | undefined>(RETRIES, async (attempt) => {
      if (attempt > 1) context = await client.contextFor(release);
      const inspection = await inspectAndRemember(context, object);
      if (inspection.state !== 'compared' || !hasDrift(inspection)) return undefined;
      if (refusal === undefined && !(await contradictsChart(context, inspection))) return undefined;
      return correct(context, inspection, { recreate: false });
    }).catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error)));
    if (outcome?.result === 'healed')
      cleared.push(
        `A manual change to ${describeRef(object.ref)} stood in the way of the upgrade, and was undone. "keelson history" has it.`,
      );
  }
  return cleared;
}

async function contradictsChart(context: ReleaseContext, inspection: Compared): Promise<boolean> {
  const drift = inspection.findings.filter(isDrift);
  const declared = drift.filter(({ type }) => type !== 'added');
  if (declared.length === 0 || declared.length === drift.length) return false;
  const overlaid = correctionOf(inspection, declared);
  return context.cluster.dryRun(context.permit, resourceFor(inspection), overlaid).then(
    () => false,
    (error: unknown) => (hasStatus(error, 409) ? Promise.reject(error) : hasStatus(error, 422)),
  );
}
