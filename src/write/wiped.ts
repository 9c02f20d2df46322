import { expectedFailure } from '../common/errors.js';
import type { ObjectRef } from '../common/object.js';
import { formatTime } from '../common/units.js';
import type { ReleaseContext } from '../release/context.js';
import type { JournalEntry } from '../release/state/journal-format.js';

/** What an upgrade or a rollback has overwritten in one object. */
export type Wiped = Pick<JournalEntry, 'changes' | 'overwritten'>;

/**
 * Saves wiped changes in the journal, so that `undo` can put them back as it does those of a heal. It returns the id of
 * the entry, or why there is none.
 */
export async function journalWiped(
  { cluster, permit, release, store }: ReleaseContext,
  ref: ObjectRef,
  wiped: Wiped,
): Promise<{ readonly id: number } | { readonly refusal: string }> {
  try {
    // The journal shows values to whoever can read the release, so it takes only those that a heal could overwrite.
    const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
    const access = await cluster.writer(permit, { ref, resource });
    if ('refusal' in access) return access;
    if (permit.actAs) await access.writer.get(resource, ref, { metadataOnly: true });
    const entry: JournalEntry = {
      at: formatTime(cluster.now()),
      revision: release.head.ref.revision,
      object: ref,
      action: 'update',
      wiped: true,
      confirmed: true,
      actAs: permit.actAs,
      ...wiped,
    };
    return { id: (await store.update((state) => state.putEntry(entry))).result };
  } catch (error) {
    return { refusal: expectedFailure(error).message };
  }
}
