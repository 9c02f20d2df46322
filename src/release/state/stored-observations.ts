import { groupBy } from '../../common/collections.js';
import { type Json, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { objectKey, refOf } from '../../common/object.js';
import { KnownDrift } from '../../drift/known-drift.js';
import { isUsedByPeople } from '../../drift/managers.js';
import { unlessForbidden } from '../../kube/api-error.js';
import { DRIFT_REPORTS } from '../../kube/resource.js';
import type { ReleaseContext } from '../context.js';
import { claimBy } from '../declarers.js';
import type { StoredAuthors, StoredHolds } from './observation-format.js';
import type { StateKey } from './state-format.js';

// Some of what `watch` has seen cannot be seen again: what it holds, what hooks wrote, and who made the current drift.
// It saves that in the release's state, for its next start and for commands. Where it may not write the state, the
// DriftReport has the authors of the changes whose values can be shown.

/** The state shares its Secret with the journal. */
const MOST_AUTHORS = { changes: 200, fieldLength: 500 } as const;

/** Restores and saves what `watch` has seen of one release. It sends no request while that stays the same. */
export class StoredObservations {
  /** By key of the state, the digest of what this process last read or wrote there. */
  readonly #digests = new Map<StateKey, string>();

  constructor(private readonly context: ReleaseContext) {}

  /** Continues from before the release was loaded again. Holds end with their revision. */
  takeOver(earlier: StoredObservations, sameRevision: boolean): void {
    this.context.seen.takeOver(earlier.context.seen, sameRevision);
    if (sameRevision) this.context.held.takeOver(earlier.context.held);
    for (const [key, digest] of earlier.#digests) if (sameRevision || key !== 'holds') this.#digests.set(key, digest);
  }

  /** Reads the holds and authors that an earlier `watch` stored. It does so once, and only if the state has any. */
  async restore(): Promise<void> {
    const { seen, state, store, release } = this.context;
    const { revision } = release.head.ref;
    const readsHolds = !this.#digests.has('holds') && state?.holdsRevision === revision;
    const readsAuthors = !this.#digests.has('authors') && state?.hasAuthors;
    const stored = readsHolds || readsAuthors ? await store.read() : undefined;
    if (!this.#digests.has('holds')) {
      const holds = readsHolds ? stored?.holds : undefined;
      if (holds?.revision === revision) seen.restoreHolds(holds);
      this.#digests.set('holds', digestOf(holds));
    }
    if (!this.#digests.has('authors')) {
      const authors = (readsAuthors && stored?.authors) || [];
      seen.noteKnownDrift(withAuthors(seen.knownDrift, authors));
      this.#digests.set('authors', digestOf(authors));
    }
  }

  /** Saves the holds if they have changed, or if the state has lost them. */
  async saveHolds(): Promise<void> {
    const { state, store, held } = this.context;
    await held.save();
    const holds = holdsOf(this.context);
    if (holds && state?.holdsRevision !== holds.revision) this.#digests.set('holds', 'lost');
    await this.#ifChanged('holds', holds, () =>
      store.update((current) => {
        current.holds = holds;
      }),
    );
  }

  /** Saves the authors if they have changed. A failure, such as a full quota, is not tried again until they change. */
  async saveAuthors(): Promise<void> {
    const authors = authorsOf(this.context);
    await this.#ifChanged('authors', authors, () => {
      this.#digests.set('authors', digestOf(authors));
      return this.context.store.update((current) => {
        current.authors = authors;
      });
    });
  }

  /** Saves what hooks were seen to write, if that has changed. */
  async saveRemembered(): Promise<void> {
    const { remembered } = this.context.seen;
    await this.#ifChanged('remembered', Object.fromEntries(remembered), () => mergeRemembered(this.context));
  }

  async #ifChanged(key: StateKey, value: Json | undefined, save: () => Promise<unknown>): Promise<void> {
    const digest = digestOf(value);
    if (digest === this.#digests.get(key)) return;
    await save();
    this.#digests.set(key, digest);
  }
}

/** Adds what this process has seen hooks write to the state, if the state does not have it yet. */
export async function mergeRemembered(context: ReleaseContext): Promise<void> {
  const { seen, release, store } = context;
  if (seen.remembered.size === 0) return;
  const own = context.ownObjectKeys;
  await store.updateKey('remembered', (stored) =>
    Object.fromEntries(
      release.objects.flatMap(({ key }) => {
        const marks = (own.has(key) && seen.remembered.get(key)) || stored[key];
        return marks && Object.keys(marks).length > 0 ? [[key, marks]] : [];
      }),
    ),
  );
}

/** Ends the stored holds on objects that no longer differ from the release, since `watch` may not be running to see that. */
export async function endHolds(
  { state, store, release }: ReleaseContext,
  objectKeys: ReadonlySet<string>,
): Promise<void> {
  if (state?.holdsRevision !== release.head.ref.revision) return;
  const stays = ({ object }: { readonly object: string }): boolean => !objectKeys.has(object);
  await store.updateKey(
    'holds',
    (holds) =>
      holds && {
        ...holds,
        fields: holds.fields.filter(stays),
        claims: holds.claims.filter(stays),
        missingSinceHook: holds.missingSinceHook.map((one) => (stays(one) ? one : { ...one, fingerprints: [] })),
      },
  );
}

/** Reads, for a command, what `watch` has seen as drift, by the keys of the objects. */
export async function readDriftSeenByWatch(context: ReleaseContext): Promise<Map<string, KnownDrift>> {
  const { state, store } = context;
  const [status, stored] = await Promise.all([readReportStatus(context), state?.hasAuthors ? store.read() : undefined]);
  return withAuthors(knownDriftIn(listAt(status, 'objects')), stored?.authors ?? []);
}

/** Reads the status of the release's DriftReport. It is empty if there is none, or this user may not read it. */
export async function readReportStatus({ cluster, release: { namespace, name } }: ReleaseContext): Promise<JsonObject> {
  const resource = await cluster.find(DRIFT_REPORTS);
  return objectAt(resource && (await unlessForbidden(cluster.client.get(resource, { namespace, name }))), 'status');
}

/** Returns the key of an entry in the `status.objects` of a DriftReport. */
export function reportedKeyOf(entry: Json): string {
  return objectKey(refOf({ ...objectAt(entry), metadata: entry }));
}

/** Returns the drift that the `status.objects` of a DriftReport list, by the keys of the objects. */
export function knownDriftIn(objects: readonly Json[]): Map<string, KnownDrift> {
  return new Map(
    objects.map((object) => {
      const changes = listAt(object, 'changes').map((change) => {
        const [field = '', actual, by, at] = ['field', 'actual', 'by', 'at'].map((key) => stringAt(change, key));
        return { field, actual, by, at };
      });
      return [reportedKeyOf(object), KnownDrift.listed(changes)];
    }),
  );
}

function withAuthors(known: ReadonlyMap<string, KnownDrift>, authors: StoredAuthors): Map<string, KnownDrift> {
  const all = new Map(known);
  for (const [key, changes] of groupBy(authors, ({ object }) => object))
    all.set(key, KnownDrift.stored(changes).plus(known.get(key)));
  return all;
}

/** Leaves out the changes of programs, since programs write often. */
function authorsOf(context: ReleaseContext): StoredAuthors {
  const { seen, settings } = context;
  if (seen.knownDrift.size === 0) return [];
  return [...context.ownObjectKeys]
    .flatMap((object) => (seen.knownDrift.get(object)?.toStored() ?? []).map((change) => ({ object, ...change })))
    .filter(({ by, field }) => isUsedByPeople(by, settings.manualManagers) && field.length <= MOST_AUTHORS.fieldLength)
    .slice(0, MOST_AUTHORS.changes);
}

/** Returns the holds to store, or undefined if a restarted `watch` would decide the same without them. */
function holdsOf(context: ReleaseContext): StoredHolds | undefined {
  const { seen, release } = context;
  const own = context.ownObjectKeys;
  const ofOwn = <T>(byObject: ReadonlyMap<string, T>): [string, T][] => [...byObject].filter(([key]) => own.has(key));
  const fields = ofOwn(seen.heldFields).flatMap(([object, held]) =>
    [...held].map(([field, causes]) => ({ object, field, causes: [...causes] })),
  );
  const claims = ofOwn(seen.claims).flatMap(([object, claimant]) =>
    claimant === claimBy(release) ? [] : { object, release: claimant },
  );
  const followsHook = release.head.hookRuns.some(({ runsCodeAfterApply }) => runsCodeAfterApply);
  const checked = ofOwn(seen.missingSinceHook).flatMap(([object, gone]) =>
    followsHook || gone.size > 0 ? { object, fingerprints: [...gone] } : [],
  );
  return fields.length + claims.length + checked.length > 0
    ? { revision: release.head.ref.revision, fields, claims, missingSinceHook: checked }
    : undefined;
}
