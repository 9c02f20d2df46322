import { loadRelease } from '../engine/release/release.js';
import type { ActivePause } from '../engine/state/pauses.js';
import type { Upstream } from './managed-api.js';
import type { Observed } from './observe.js';
import type { ReleaseClient } from './release-client.js';

/**
 * True if a person's `helm upgrade` or `helm rollback` made the newest revision. A rollback bears no mark of who ran it,
 * so `lastMade`, the newest revision that the object's status records as Keelson's, has to tell.
 */
export function isManual(
  { head, madeHere, stored }: Observed,
  lastMade: number | undefined,
  { names }: Upstream,
): boolean {
  return !madeHere && head.revision !== lastMade && !names.includes(stored.head.storedBy);
}

/** Of the pauses and no-heal windows that cover the whole release, the one that ends last. */
export async function pauseOfRelease(client: ReleaseClient, { stored }: Observed): Promise<ActivePause | undefined> {
  const { pauses } = await client.contextFor(await loadRelease(client.cluster, stored));
  return pauses.filter(({ object }) => !object).sort((a, b) => Date.parse(b.until) - Date.parse(a.until))[0];
}
