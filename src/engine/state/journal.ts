import { overwrittenBy } from '../../drift/overwritten.js';
import { restorable } from '../../drift/strays/saved.js';
import type { JsonObject } from '../../manifest/json.js';
import { stringifyJson } from '../../manifest/json-text.js';
import type { ObjectRef } from '../../manifest/object.js';
import { formatTime } from '../../util/duration.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import type { Change, JournalEntry } from './journal-format.js';
import { activePauses, pauseOn } from './pauses.js';
import type { State } from './state-format.js';

const MAX_SHOWN_VALUE = 65_536;

export interface Intent {
  readonly ref: ObjectRef;
  readonly action: JournalEntry['action'];
  readonly changes: readonly Change[];
  /** Absent when the object is created. */
  readonly live?: JsonObject;
  /** Empty when the object is deleted. */
  readonly target: JsonObject;
  /** Present if a person asked for it. */
  readonly command?: { readonly user: string | undefined };
}

/** An entry that is saved, for a write that is yet to happen. */
export interface OpenEntry {
  readonly id: number;
  confirm(written: JsonObject): Promise<void>;
  /** Only for a write that surely did not happen. */
  discard(): Promise<void>;
}

/** Since the object was judged, something has happened that speaks against writing it. */
export class PreconditionFailed extends KeelsonError {}

export function assertNotPaused({ settings, cluster }: ReleaseContext, state: State, ref: ObjectRef): void {
  const paused = pauseOn(activePauses(state.pauses, settings, cluster.now()), ref);
  if (paused) throw new PreconditionFailed(`It has just been ${paused}.`);
}

export async function openEntry(
  context: ReleaseContext,
  known: State,
  { ref, action, changes, live, target, command }: Intent,
): Promise<OpenEntry> {
  const overwritten = (after: JsonObject): JournalEntry['overwritten'] =>
    live && action === 'delete'
      ? [{ path: [], before: restorable(live), after: '' }]
      : overwrittenBy(live ?? {}, after).filter(() => live !== undefined);
  const entry: JournalEntry = {
    at: formatTime(context.cluster.now()),
    revision: context.release.head.ref.revision,
    object: ref,
    action,
    confirmed: false,
    actAs: context.permit.actAs,
    ...(command && { manual: true, healedBy: command.user }),
    changes: changes.map(abridge),
    overwritten: overwritten(target),
  };
  const { store } = context;
  const { result: id, state } = await store
    .update((current) => {
      assertNotPaused(context, current, ref);
      return current.putEntry(entry);
    }, known)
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
      }),
    discard: () => settle((current) => current.removeEntry(id)),
  };
}

function abridge(change: Change): Change {
  const { expected, actual, ...rest } = change;
  return stringifyJson([expected, actual]).length > MAX_SHOWN_VALUE ? { ...rest, abridged: true } : change;
}
