import { isDrift } from '../../../drift/finding.js';
import type { ReleaseContext } from '../../../engine/context.js';
import { correct } from '../../../engine/heal/correct.js';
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
  const context = await client.contextFor(await loadRelease(client.cluster, stored));
  const cleared: string[] = [];
  for (const object of context.release.objects) {
    if (refusal !== undefined && !saysIsInvalid(refusal, object.ref)) continue;
    // A controller's write of the status makes the dry run conflict, and that says nothing about the upgrade.
    const inspection = await retry({ attempts: 6, on: (error) => hasStatus(error, 409) }, async () => {
      const found = await inspectAndRemember(context, object);
      if (found.state !== 'compared' || !hasDrift(found)) return undefined;
      return refusal !== undefined || (await contradictsChart(context, found)) ? found : undefined;
    }).catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error)));
    if (!inspection) continue;
    const { result } = await correct(context, inspection, { recreate: false });
    if (result === 'healed')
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
