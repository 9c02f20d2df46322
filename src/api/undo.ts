import { expectedFailure, KeelsonError } from '../common/errors.js';
import type { ObjectRef } from '../common/object.js';
import type { ReleaseContext } from '../release/context.js';
import type { Change } from '../release/state/journal-format.js';
import type { Pause } from '../release/state/pauses.js';
import { redactorFor } from '../report/masking/redactor-for.js';
import type { ReportedChange } from '../report/report.js';
import { chooseUndo, UndoRefused } from '../write/undo.js';

export type UndoPlan =
  | {
      readonly possible: true;
      readonly id: number;
      /** The ids of later heals that cannot be undone. */
      readonly passedOver: readonly number[];
      readonly object: ObjectRef;
      /** True if the object is a pruned stray, which is created again whole. It then has no `changes`. */
      readonly creates: boolean;
      /** The revision that wiped the changes, if it was no heal that overwrote them. */
      readonly wipedBy?: number;
      /** `expected` is the present value, and `actual` the one that will be put back. */
      readonly changes: readonly ReportedChange[];
      /** Pauses the object, then writes. The pause lasts an hour unless `forMs` says otherwise. */
      apply(options?: { readonly forMs?: number; readonly reason?: string }): Promise<Pause>;
    }
  /** `changes` are the fields that have changed again, with their present values as `actual`. */
  | { readonly possible: false; readonly reason: string; readonly changes: readonly ReportedChange[] };

const UNDO_PAUSE_MS = 3_600_000;

/** Says what undoing a heal would write, with its values masked. Without `id`, it takes the latest that is left. */
export async function planUndo(context: ReleaseContext, id: number | undefined): Promise<UndoPlan> {
  const journal = await context.store.records();
  const redactor = await redactorFor(context, journal);
  let object: ObjectRef | undefined;
  const show = (changes: readonly Change[]): ReportedChange[] =>
    changes.flatMap((change) => (object ? [redactor.change(object, change)] : []));
  try {
    const undo = await chooseUndo(context, journal.entries, id);
    ({ object } = undo.entry);
    redactor.learnFromChanges(object, undo.entry.changes, undo.entry.overwritten);
    const { changes } = await undo.prepare();
    redactor.learnFromChanges(object, changes);
    const apply = ({ forMs = UNDO_PAUSE_MS, reason }: { forMs?: number; reason?: string } = {}): Promise<Pause> =>
      undo.apply(forMs, reason && redactor.reason(reason)).catch((error: unknown) => {
        const { message, code } = expectedFailure(error);
        throw new KeelsonError(redactor.message(message), { code });
      });
    const creates = undo.entry.action === 'delete';
    const wiped = undo.entry.wiped ? { wipedBy: undo.entry.revision } : {};
    return {
      possible: true,
      id: undo.id,
      passedOver: undo.passedOver,
      object,
      creates,
      ...wiped,
      changes: show(changes),
      apply,
    };
  } catch (error) {
    if (!(error instanceof UndoRefused)) throw error;
    return { possible: false, reason: error.message, changes: show(error.changes) };
  }
}
