import { retry } from '../common/async.js';
import { ConflictError, KeelsonError, messageOf } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { type ObjectRef, objectKey, resourceVersionOf } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { templateDigestOf } from '../drift/health/workload.js';
import { overwrittenBy } from '../drift/overwritten.js';
import { ReleaseMovedError } from '../helm/storage.js';
import { ApiError, hasStatus, isUnanswered } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { ReleaseContext } from '../release/context.js';
import type { Verification } from '../release/state/careful-format.js';
import type { Change, JournalEntry } from '../release/state/journal-format.js';
import type { State } from '../release/state/state-format.js';
import { type Approval, objectionTo, pauseIn } from './preflight.js';

const MAX_SHOWN_VALUE = 65_536;
const MAX_VERIFICATIONS = 50;

/** A write that gets a journal entry of its own. */
export interface Intent {
  readonly action: JournalEntry['action'];
  readonly ref: ObjectRef;
  readonly changes: readonly Change[];
  /** The object before the write. A creation has none. For a deletion, it is what an undo would create. */
  readonly live?: JsonObject;
  /** Empty when the object is deleted. */
  readonly target: JsonObject;
  /** Present if a person asked for it. */
  readonly command?: { readonly user: string | undefined };
  /** Present if `watch` makes it. The holds that it went by must still be the stored ones, and it may follow the rollout. */
  readonly byWatch?: { readonly baseline: Omit<Verification, 'id'> | undefined };
}

/** An undo. It overwrites only what a heal wrote, so it marks the heal's entry and gets none of its own. */
interface Reversal {
  readonly action: 'undo';
  readonly id: number;
  readonly entry: JournalEntry;
  readonly user: string | undefined;
  /** For a take-back, the evidence that the heal has made pods fail. */
  readonly takenBackFor?: string;
}

/** The steps that differ from one kind of write to another. */
interface Write<Result> {
  readonly intent: Intent | Reversal;
  /** Sends the request once, and returns the object as written. A deletion returns an empty object. */
  send(writer: KubeClient): Promise<JsonObject>;
  /** Reads the object after `send` has failed, and returns it if the write was applied all the same. */
  readBack(): Promise<JsonObject | undefined>;
  /** Runs after the write, while its journal entry is being confirmed. `id` names that entry, if it is kept. */
  followUp(written: JsonObject, id: number | undefined): Promise<Result>;
}

/** A journal entry that has been saved for a write that has not been sent yet. */
interface OpenEntry {
  readonly id: number;
  confirm(written: JsonObject): Promise<void>;
  /** Removes the entry. Call it only if the write has surely changed nothing. */
  discard(): Promise<void>;
}

/** Is thrown when something that forbids a write has happened since the object was judged. */
export class PreconditionFailed extends ConflictError {}

/**
 * Saves what a write overwrites, sends it, and confirms the entry. If the server refuses, it discards the entry and
 * throws. If nobody can tell whether the write happened, it throws too, and the entry stays unconfirmed.
 */
export async function journalledWrite<Result>(
  context: ReleaseContext,
  approval: Approval,
  write: Write<Result>,
): Promise<Result> {
  const { intent } = write;
  const entry = intent.action === 'undo' ? reopenEntry(context, intent) : await openEntry(context, approval, intent);
  const written = await write.send(approval.writer).catch(async (error: unknown) => {
    // A proxy that repeats a deletion gets a refusal for the repetition, and the entry is then the object's only copy.
    const mayHaveHappened = isUnanswered(error) || (intent.action === 'delete' && error instanceof KeelsonError);
    const found = mayHaveHappened ? await retryAfterWrite(() => write.readBack()) : undefined;
    if (found) return found;
    if (error instanceof ApiError && !isUnanswered(error)) await entry.discard();
    throw error;
  });
  const changedNothing = intent.action === 'update' && resourceVersionOf(written) === resourceVersionOf(intent.live);
  const followingUp = write.followUp(written, changedNothing ? undefined : entry.id);
  const settling = changedNothing ? entry.discard() : entry.confirm(written);
  // The process may end with the result, so even a failed follow-up waits for the entry.
  const [result] = await Promise.all([followingUp.finally(() => settling), settling]);
  return result;
}

/** Retries a step that follows a write, beyond the client's own retries, since no later pass would make up for it. */
export function retryAfterWrite<T>(step: () => Promise<T>): Promise<T> {
  const on = (error: unknown): boolean =>
    isUnanswered(error) || hasStatus(error, 409, 429) || error instanceof ReleaseMovedError;
  return retry({ attempts: 5, waitMs: (attempt) => 100 * attempt, on }, step);
}

async function openEntry(
  context: ReleaseContext,
  approval: Approval,
  { ref, action, changes, live, target, command, byWatch }: Intent,
): Promise<OpenEntry> {
  const overwritten = (after: JsonObject): JournalEntry['overwritten'] => {
    if (!live) return [];
    return action === 'delete' ? [{ path: [], before: live, after: '' }] : overwrittenBy(live, after);
  };
  const entry: JournalEntry = {
    at: formatTime(context.cluster.now()),
    revision: context.release.head.ref.revision,
    object: ref,
    action,
    confirmed: false,
    actAs: approval.actAs,
    ...(command && { manual: true, healedBy: command.user }),
    changes: changes.map(abridge),
    overwritten: overwritten(target),
  };
  const { store } = context;
  const { result: id, state } = await store
    .update((current) => {
      // Pauses are stored in the same Secret, so one that was set since the preflight shows here.
      const objection = objectionTo({ ref }, { paused: pauseIn(context, current, ref) });
      if (objection) throw new PreconditionFailed(objection.refusal);
      if (byWatch && context.held.isBehind(current)) throw new PreconditionFailed('Its holds have just changed.');
      const id = current.putEntry(entry);
      // A person's heal has the last word, so no earlier heal of the object is taken back after it.
      const others = current.verifications.filter(
        (one) => one.revision === entry.revision && !(command && one.object === objectKey(ref)),
      );
      const added = byWatch?.baseline ? [{ ...byWatch.baseline, id }] : [];
      current.verifications = [...others, ...added].slice(-MAX_VERIFICATIONS);
      return id;
    }, approval.state)
    .catch((error: unknown) => {
      if (error instanceof PreconditionFailed) throw error;
      throw new KeelsonError(`Nothing was changed, because the journal could not be saved first: ${messageOf(error)}`);
    });
  // If either step fails the entry stays, unconfirmed, with every value in it.
  const settle = async (change: (current: State) => unknown): Promise<void> => {
    await store.update(change, state).catch(() => undefined);
  };
  return {
    id,
    confirm: (written) =>
      settle((current) => {
        const serial = command && current.nextSerial();
        current.putEntry({ ...entry, confirmed: true, serial, overwritten: overwritten(written) }, id);
        current.verifications = current.verifications.map((one) =>
          one.id === id ? { ...one, template: templateDigestOf(written) } : one,
        );
      }),
    discard: () =>
      settle((current) => {
        current.removeEntry(id);
        current.endVerification(id);
      }),
  };
}

function reopenEntry(
  { cluster, store }: ReleaseContext,
  { id, entry, user, takenBackFor: reason }: Reversal,
): OpenEntry {
  return {
    id,
    async confirm() {
      const at = formatTime(cluster.now());
      await store.update((state) => {
        state.putEntry({ ...entry, undoneAt: at, undoneBy: user }, id);
        state.record({ event: reason ? 'taken-back' : 'undone', at, user, object: entry.object, id, reason });
        state.endVerification(id);
      });
    },
    // The entry belongs to the heal, so it stays even if the undo fails.
    discard: async () => undefined,
  };
}

function abridge(change: Change): Change {
  const { expected, actual, ...rest } = change;
  return stringifyJson([expected, actual]).length > MAX_SHOWN_VALUE ? { ...rest, abridged: true } : change;
}
