import { retry } from '../common/async.js';
import { KeelsonError, NotFoundError } from '../common/errors.js';
import { describePath, formatPointer, getAt, positionsIn } from '../common/field-path.js';
import { equal, type JsonObject, objectAt } from '../common/json.js';
import { describeRef, isTerminating, objectKey, refOf } from '../common/object.js';
import { withoutManagedFields, writersOf } from '../drift/managed-fields.js';
import { UNDO_MANAGER } from '../drift/managers.js';
import { changedSince, type Overwritten, putBack } from '../drift/overwritten.js';
import { isHeld, releaseKey } from '../helm/revision-ref.js';
import { ReleaseMovedError } from '../helm/storage.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import type { ReleaseContext } from '../release/context.js';
import { Permit } from '../release/permit.js';
import type { Change, JournalEntry, ListedEntry, NumberedEntry } from '../release/state/journal-format.js';
import type { Pause } from '../release/state/pauses.js';
import { journalledWrite } from './journalled-write.js';
import { pause } from './pause.js';
import { type Approval, preflight } from './preflight.js';

const MAX_ATTEMPTS = 6;

/** Is thrown when a heal cannot be undone now. `changes` lists the fields that have changed again since the heal. */
export class UndoRefused extends KeelsonError {
  override readonly code = 'REFUSED';
  constructor(
    message: string,
    readonly changes: readonly Change[] = [],
  ) {
    super(message);
  }
}

/** Chooses the entry with the `wanted` id, or else the latest that can be undone. `journal` is newest first. */
export async function chooseUndo(
  context: ReleaseContext,
  journal: readonly ListedEntry[],
  wanted: number | undefined,
): Promise<Undo> {
  const { release, cluster, store } = context;
  const candidates = journal.filter(({ id, undoneAt }) => (wanted === undefined ? !undoneAt : id === wanted));
  const chosen = candidates.find((one) => !whyNotUndoable(context, one)) ?? candidates[0];
  const history = `"keelson history ${release.name} -n ${release.namespace}"`;
  if (wanted !== undefined && !chosen)
    throw new NotFoundError(`The journal of ${releaseKey(release)} has no entry ${wanted}. ${history} lists them.`);
  if (!chosen) throw new UndoRefused(`No heal of ${releaseKey(release)} is left to undo. See ${history}.`);
  const { id } = chosen;
  // The list leaves out what was overwritten. The whole entry is read and checked again, since that is what gets written.
  const entry = await store.entry(id);
  if (!entry) throw new UndoRefused(`Heal ${id} has just been dropped from the journal. See ${history}.`);
  const refusal = whyNotUndoable(context, { id, ...entry });
  if (refusal) throw new UndoRefused(refusal);
  if (isHeld(release.stored.head))
    throw new UndoRefused(`The release is ${release.stored.head.status}. Undo once Helm has finished.`);
  const resource = await cluster.discovery.resolve(entry.object.apiVersion, entry.object.kind);
  const access = await cluster.writer(await permitToUndo(context, entry), { ref: entry.object, resource });
  if ('refusal' in access) throw new UndoRefused(access.refusal);
  const passedOver = candidates.filter((one) => one.id > id).map((one) => one.id);
  return new Undo(context, id, entry, resource, passedOver);
}

/** Undoes the heal of one journal entry, or puts back what an upgrade wiped. */
class Undo {
  constructor(
    private readonly context: ReleaseContext,
    readonly id: number,
    readonly entry: JournalEntry,
    private readonly resource: Resource,
    /** The ids of later heals that cannot be undone. */
    readonly passedOver: readonly number[],
  ) {}

  /** Reads the object and builds the write. In `changes`, `expected` is the current value and `actual` the restored one. */
  async prepare(): Promise<{ target: JsonObject; changes: Change[] }> {
    const { id, entry } = this;
    const [what, writer] = [describeRef(entry.object), writerOf(id, entry)];
    const live = await this.context.cluster.client.get(this.resource, entry.object);
    if (entry.action === 'delete') {
      if (!live) return { target: savedStray(entry), changes: [] };
      throw new UndoRefused(
        isTerminating(live)
          ? `${what} is still being deleted. Undo once it is gone.`
          : `${what} exists, so what heal ${id} deleted was not brought back. To undo an earlier heal, give its id.`,
      );
    }
    if (!live || isTerminating(live))
      throw new UndoRefused(`${what} has been deleted since ${writer}. Heal the release first.`);
    if (entry.wiped && entry.overwritten.length === 0)
      throw new UndoRefused(
        `What ${writer} wiped from ${what} cannot be put back. Make the change by hand, after "keelson pause".`,
      );
    const stale = changedSince(live, entry.overwritten);
    if (stale.length === 0) {
      const target = withoutManagedFields(putBack(live, entry.overwritten));
      return { target, changes: entry.overwritten.map((one) => changeAt(live, one)) };
    }
    if (notRestored(live, entry).length === 0)
      throw new UndoRefused(
        `${what} already has the values that ${writer} overwrote. To undo an earlier heal, give its id.`,
      );
    const changes = stale.map((one): Change => {
      const keys = one.path.map((step) =>
        typeof step === 'string' ? `f:${step}` : `k:${JSON.stringify({ name: step.name })}`,
      );
      const author = writersOf(live).findLast(({ fields }) => fields.touches(keys));
      const { path, field, expected: actual } = changeAt(live, one);
      const expected = entry.changes.find((change) => change.field === field)?.expected;
      const type = actual === undefined ? 'removed' : 'changed';
      return { path, field, type, expected, actual, by: author?.manager, at: author?.time };
    });
    throw new UndoRefused(
      `${what} has changed again since ${writer}, so nothing was undone. Make the change by hand, after "keelson pause".`,
      changes,
    );
  }

  /** Pauses the object, so that the change stays, and then puts the values back. */
  async apply(forMs: number, reason = `undo of ${describeEntry(this.id, this.entry)}`): Promise<Pause> {
    const { context, id, entry, resource } = this;
    const creates = entry.action === 'delete';
    const send = (writer: KubeClient, target: JsonObject, dryRun: boolean): Promise<JsonObject> =>
      writer[creates ? 'create' : 'replace'](resource, target, { fieldManager: UNDO_MANAGER, dryRun });
    // A write that the server would refuse must not leave a pause behind.
    await this.#attempt(({ writer }, target) => send(writer, target, true));
    const [paused, user] = await Promise.all([
      pause(context, { object: entry.object, forMs, reason, atLeast: true }),
      context.cluster.whoAmI(),
    ]);
    const lost = await this.#attempt((approval, target) =>
      journalledWrite(context, approval, {
        intent: { action: 'undo', id, entry, user },
        send: (writer) => send(writer, target, false),
        readBack: () => this.#readBack(),
        followUp: async (written) => (creates ? [] : notRestored(written, entry)),
      }),
    );
    if (lost.length > 0)
      throw new UndoRefused(
        `The server took the write to ${describeRef(entry.object)} but did not keep ${lost.map(({ path }) => describePath(path)).join(', ')}. Look for a mutating webhook.`,
      );
    return paused;
  }

  /** Reads the object, runs the preflight and calls `write`. After a conflict it does all that again. */
  #attempt<T>(write: (approval: Approval, target: JsonObject) => Promise<T>): Promise<T> {
    const { context, entry, resource } = this;
    return retry({ attempts: MAX_ATTEMPTS, on: (error) => hasStatus(error, 409) }, async () => {
      const { target } = await this.prepare();
      // An undo sets a pause itself. Its values come from the journal, so policies decide only its permit, which is fresh.
      const planned = { ref: entry.object, resource, skip: ['pause', 'policies'] } as const;
      const approval = await preflight(context, planned, await permitToUndo(context, entry));
      if (!('refusal' in approval)) return write(approval, target);
      throw approval.cause === 'moved'
        ? new ReleaseMovedError(context.release.head.ref)
        : new UndoRefused(approval.refusal);
    });
  }

  /** Returns the live object if it shows that the undo has been applied. */
  async #readBack(): Promise<JsonObject | undefined> {
    const { context, entry, resource } = this;
    const live = await context.cluster.client.get(resource, entry.object);
    if (!live) return undefined;
    const isUndone =
      entry.action === 'delete'
        ? writersOf(live).some(({ manager }) => manager === UNDO_MANAGER)
        : notRestored(live, entry).length === 0;
    return isUndone ? live : undefined;
  }
}

function describeEntry(id: number, { wiped }: JournalEntry): string {
  return `${wiped ? 'wipe' : 'heal'} ${id}`;
}

/** Names what overwrote the values of an entry. */
function writerOf(id: number, { wiped, revision }: JournalEntry): string {
  return wiped ? `revision ${revision}` : `heal ${id}`;
}

/** Returns the reason if an entry cannot be undone, whatever the state of its live object. */
function whyNotUndoable({ release }: ReleaseContext, entry: NumberedEntry): string | undefined {
  const { id, object, action } = entry;
  const isDeclared = release.objects.some(({ key }) => key === objectKey(object));
  if (action === 'delete' && isDeclared)
    return `${describeRef(object)} is now part of the release, so the stray that heal ${id} deleted cannot come back.`;
  // What is created must be what the entry names, since that is what the trust rule judges.
  if (action === 'delete')
    return objectKey(refOf(savedStray(entry))) === objectKey(object)
      ? undefined
      : `Heal ${id} did not save ${describeRef(object)}, so it cannot be undone.`;
  // Whoever can write Secrets here can write the journal, so it may change nothing but the release's own objects.
  if (!isDeclared)
    return `${describeRef(object)} is no longer part of the release, so ${describeEntry(id, entry)} cannot be undone.`;
  return action === 'create'
    ? `Heal ${id} created ${describeRef(object)} again, and undo deletes nothing. Pause the object with "keelson pause", then delete it with kubectl.`
    : undefined;
}

/** Decides the permit by the current policies, and for the user that the heal acted as. */
async function permitToUndo({ release, options }: ReleaseContext, entry: JournalEntry): Promise<Permit> {
  const requester = { ...options.requester, purpose: 'undo', healedAs: entry.actAs } as const;
  return Permit.decide(release, (await options.policiesNow()) ?? options.policies, requester);
}

function savedStray({ overwritten: [saved] }: JournalEntry): JsonObject {
  return objectAt(saved?.before);
}

/** Returns the overwritten values that `object` does not have. */
function notRestored(object: JsonObject, { overwritten }: JournalEntry): Overwritten[] {
  return overwritten.filter(({ path, before }) => !equal(getAt(object, path), before));
}

function changeAt(live: JsonObject, { path, before }: Overwritten): Change {
  const pointer = formatPointer(positionsIn(live, path));
  const now = getAt(live, path);
  const type = before === undefined ? 'removed' : now === undefined ? 'added' : 'changed';
  return { path: pointer, field: describePath(path), type, expected: now, actual: before };
}
