import { ensure } from '../common/collections.js';
import { expectedFailure } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { DamagedReleaseError, parseFullRecord } from '../helm/record.js';
import { type RevisionRef, releaseKey, type StoredRelease } from '../helm/revision-ref.js';
import { ReleaseMovedError, readStored, waitToParse } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { type Selection, storedInBulk } from '../release/catalog.js';
import type { RevisionAuthor } from '../release/state/revision-authors.js';
import type { RevisionReport } from '../report/revisions.js';
import { type MaskSettings, RevisionLog } from './describe.js';

/** What Helm's storage does not say of a release. */
interface RevisionFacts {
  readonly settings: MaskSettings;
  readonly authors: readonly RevisionAuthor[];
}

/** Reads these revisions of one release, oldest first, unless they are `listed`. It returns what each changed, newest first. */
export async function readRevisions(
  client: KubeReader,
  revisions: readonly RevisionRef[],
  { settings, authors }: RevisionFacts,
  listed?: ReadonlyMap<number, JsonObject>,
): Promise<RevisionReport[]> {
  const log = new RevisionLog(settings);
  for (const ref of revisions) {
    try {
      const known = listed?.get(ref.revision);
      if (known) await waitToParse(ref);
      log.add(ref, parseFullRecord(known ?? (await readStored(client, ref)), ref));
    } catch (error) {
      if (error instanceof DamagedReleaseError) log.addDamaged(ref, error.message);
      // Helm may have pruned it just now.
      else if (!(error instanceof ReleaseMovedError)) throw error;
    }
  }
  return log.report(authors);
}

/** Does what `readRevisions` does for many releases, in one list. Each release's records are dropped once all have come. */
export async function revisionsInBulk(
  client: KubeReader,
  selection: Selection,
  releases: readonly StoredRelease[],
  factsOf: (release: StoredRelease) => RevisionFacts,
): Promise<{ found: { release: StoredRelease; revisions: RevisionReport[] }[]; errors: string[] }> {
  const waiting = new Map(releases.map((release) => [releaseKey(release), release]));
  const listed = new Map<string, Map<number, JsonObject>>();
  const found: { release: StoredRelease; revisions: RevisionReport[] }[] = [];
  const errors: string[] = [];
  const describe = async (release: StoredRelease): Promise<void> => {
    const key = releaseKey(release);
    waiting.delete(key);
    try {
      found.push({
        release,
        revisions: await readRevisions(client, release.revisions, factsOf(release), listed.get(key)),
      });
    } catch (error) {
      errors.push(`The revisions of ${key} could not be read: ${expectedFailure(error).message}`);
    }
    listed.delete(key);
  };
  const note = async (stored: JsonObject, ref: RevisionRef): Promise<void> => {
    const release = waiting.get(releaseKey(ref));
    if (!release?.revisions.some((one) => one.driver === ref.driver && one.revision === ref.revision)) return;
    const { size } = ensure(listed, releaseKey(ref), () => new Map()).set(ref.revision, stored);
    if (size === release.revisions.length) await describe(release);
  };
  const states = new Set(releases.flatMap(({ revisions }) => revisions.map(({ status }) => status)));
  if (states.size > 0) await storedInBulk(client, selection, [...states].join(), note);
  // The list may have failed, or been behind.
  for (const release of [...waiting.values()]) await describe(release);
  return { found, errors };
}
