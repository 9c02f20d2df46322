import { claimOf } from '../../helm/manifest.js';
import type { JsonObject } from '../../manifest/json.js';
import { KeelsonError } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import { claimBy } from '../heal/other-releases.js';
import { findStored } from '../release/catalog.js';
import { FreshReads } from './fresh-reads.js';

/**
 * True if deleting the object is another release's business: that one has taken it over, or declares it too and Helm is
 * at work on it. Helm deletes with no field manager, and whether or not the object is still its release's.
 */
export async function isDeletedForAnother(
  context: ReleaseContext,
  live: JsonObject,
  declaring: readonly ReleaseContext[],
): Promise<boolean> {
  const signs = await Promise.all([
    isTakenOver(context, live),
    ...declaring.map((other) => new FreshReads(other).helmHasBegun(true)),
  ]);
  return signs.includes(true);
}

/** The annotations can outlast the release that they name, and then protect nothing. */
async function isTakenOver({ cluster, release }: ReleaseContext, live: JsonObject): Promise<boolean> {
  const { name, namespace } = claimOf(live);
  if (!name || !namespace || `${namespace}/${name}` === claimBy(release)) return false;
  // An edit of the object passes on the annotations' word alone, and so does this where the release cannot be looked up.
  return findStored(cluster.client, { namespace, name }).then(
    (claimant) => claimant !== undefined && claimant.head.status !== 'uninstalled',
    answering(true),
  );
}

function answering(answer: boolean): (error: unknown) => boolean {
  return (error) => {
    if (error instanceof KeelsonError) return answer;
    throw error;
  };
}
