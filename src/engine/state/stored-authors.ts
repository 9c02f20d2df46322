import { KnownDrift } from '../../drift/known-drift.js';
import { isUsedByPeople } from '../../drift/managers.js';
import { DRIFT_REPORTS } from '../../kube/resource.js';
import { type Json, listAt, stringAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { objectKey } from '../../manifest/object.js';
import { groupBy } from '../../util/collections.js';
import { unlessForbidden } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import type { StoredAuthors } from './state-format.js';

// `watch` has seen who made the drift that still stands. It passes that on, to its next start and to commands, in the
// release's state. Where it may not write that, the DriftReport has the changes whose values can be shown.

/** The state shares its Secret with the journal. */
const MOST = { changes: 200, fieldLength: 500 } as const;

/** Gives what `watch` has seen as drift, by the keys of the objects. */
export async function readDriftSeenByWatch(context: ReleaseContext): Promise<Map<string, KnownDrift>> {
  const { cluster, release } = context;
  const [resource, authors] = await Promise.all([cluster.find(DRIFT_REPORTS), readAuthors(context)]);
  const report =
    resource &&
    (await unlessForbidden(cluster.client.get(resource, { namespace: release.namespace, name: release.name })));
  const known = new Map(listAt(report, 'status', 'objects').map(listedIn));
  addTo(known, authors);
  return known;
}

/** Takes over the authors that an earlier `watch` stored. It reads them once. */
export async function restoreAuthors(context: ReleaseContext): Promise<void> {
  const { seen } = context;
  if (seen.storedAuthors) return;
  const authors = await readAuthors(context);
  addTo(seen.knownDrift, authors);
  seen.storedAuthors = { digest: digestUnlessEmpty(authors) };
}

/** Stores the authors if they have changed. Those of programs' changes are left out, since programs write often. */
export async function saveAuthors(context: ReleaseContext): Promise<void> {
  const { seen, store, settings } = context;
  const authors = [...(seen.knownDrift.size > 0 ? context.ownObjectKeys : [])]
    .flatMap(
      (object) =>
        seen.knownDrift
          .get(object)
          ?.toStored()
          .map((change) => ({ object, ...change })) ?? [],
    )
    .filter(({ by, field }) => isUsedByPeople(by, settings.manualManagers) && field.length <= MOST.fieldLength)
    .slice(0, MOST.changes);
  const digest = digestUnlessEmpty(authors);
  if (digest === seen.storedAuthors?.digest) return;
  // A failure, such as a full quota, is not tried again until they change.
  seen.storedAuthors = { digest };
  await store.update((state) => {
    state.authors = authors;
  });
}

async function readAuthors({ state, store }: ReleaseContext): Promise<StoredAuthors> {
  return state?.hasAuthors ? (await store.read()).authors : [];
}

function addTo(known: Map<string, KnownDrift>, authors: StoredAuthors): void {
  for (const [key, changes] of groupBy(authors, ({ object }) => object))
    known.set(key, KnownDrift.stored(changes).plus(known.get(key)));
}

function digestUnlessEmpty(authors: StoredAuthors): string | undefined {
  return authors.length > 0
    ? digestOf(authors.map(({ object, field, by, at, digests }) => [object, field, by, at ?? null, [...digests]]))
    : undefined;
}

function listedIn(object: Json): [string, KnownDrift] {
  const [apiVersion = '', kind = '', name = '', namespace] = ['apiVersion', 'kind', 'name', 'namespace'].map((key) =>
    stringAt(object, key),
  );
  const changes = listAt(object, 'changes').map((change) => {
    const [field = '', actual, by, at] = ['field', 'actual', 'by', 'at'].map((key) => stringAt(change, key));
    return { field, actual, by, at };
  });
  return [objectKey({ apiVersion, kind, name, namespace }), KnownDrift.listed(changes)];
}
