// Decides which of an object's drift is corrected now, which is held for a person, and which waits for `healAfter`.

import { releaseCommand } from '../common/command.js';
import { isSecret } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { type Finding, holdOn, isDrift, isHealable } from '../drift/finding.js';
import type { ReleaseContext } from '../release/context.js';
import { type Compared, findingsIn, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { delayOf, type Edit, editsIn, holdOnEdit, isRisky } from './careful/changes.js';
import { creationHeld, heldByWatch, heldByWatchAndHeal } from './holds.js';
import type { CorrectionOptions } from './send.js';

export interface SortOptions extends Pick<CorrectionOptions, 'attended' | 'byWatch' | 'spare'> {
  /** Also removes the additions that would be held or delayed for how they came about. */
  readonly withAdditions?: boolean;
}

export interface SortedDrift {
  /** The findings to correct now. A missing object has none, and is created unless it is `waiting`. */
  readonly undone: readonly Finding[];
  /** Says why some drift is not corrected now, and what to do. */
  readonly waiting?: string;
  /** True if some of it is left to a person. */
  readonly held?: boolean;
  /** The findings that wait for `healAfter`, and until when. */
  readonly delayed?: readonly Finding[];
  readonly until?: number;
}

/** Sorts the drift of one object by what a heal may do about it now. */
export function sortDrift(context: ReleaseContext, inspection: Inspection, options: SortOptions): SortedDrift {
  if (inspection.state !== 'compared')
    return options.attended || !hasDrift(inspection) ? { undone: [] } : sortDeletion(context, inspection, options);
  const drift = inspection.findings.filter((one) => isDrift(one) && !options.spare?.(one));
  const [leftAlone] = heldByWatchAndHeal(drift).values();
  if (options.attended || drift.length === 0) return { undone: drift.filter(isHealable), waiting: leftAlone };
  const held = heldIn(context, inspection, drift, options);
  const rest = drift.filter((one) => !held.has(one));
  const delay = delayOf(context, inspection, mayWait(inspection, rest, options));
  const delayed = new Set(delay?.edits.flatMap(({ finding }) => finding ?? []));
  const risks = rest.filter((one) => !delayed.has(one));
  // Correcting only the risks can have an impact that the whole correction does not have.
  const tooEarly = delay && heldByWatch(context, inspection, risks);
  const [first, reason] = [...held][0] ?? [];
  const endsByItself = first && holdOn(first)?.temporary;
  const waiting = endsByItself
    ? `${reason} It is healed once that has ended, or now by ${command(context, 'heal')}.`
    : reason && waitingForPerson(context, inspection, reason);
  return {
    undone: risks.filter((one) => !tooEarly?.has(one)),
    waiting:
      [leftAlone ?? waiting, delay && describeDelay(context, delay.until, held.size > 0)].filter(Boolean).join(' ') ||
      undefined,
    held: held.size > 0,
    delayed: [...delayed],
    until: delay?.until,
  };
}

/** Checks whether `watch` would remove a risk and leave an addition, on which the server may then refuse the write. */
export function leavesAdditionsBesideRisk(context: ReleaseContext, inspection: Inspection): boolean {
  const [now, more] = [false, true].map(
    (withAdditions) => sortDrift(context, inspection, { byWatch: true, withAdditions }).undone,
  );
  return (
    now?.length !== more?.length &&
    findingsIn(inspection).some((finding) => isDrift(finding) && isRisky(inspection, { finding }))
  );
}

function sortDeletion(context: ReleaseContext, inspection: Inspection, options: SortOptions): SortedDrift {
  const edits = mayWait(inspection, [], options);
  const [hold] = edits.flatMap((edit) => holdOnEdit(context, inspection, edit) ?? []);
  const reason = hold ? `It is missing: ${hold.reason}.` : creationHeld(context, inspection);
  if (reason) return { undone: [], waiting: waitingForPerson(context, inspection, reason), held: true };
  const until = delayOf(context, inspection, edits)?.until;
  return { undone: [], waiting: until === undefined ? undefined : describeDelay(context, until, false), until };
}

/** Returns the drift that is left to a person, each with the reason. The stored holds come first, for their evidence. */
function heldIn(
  context: ReleaseContext,
  inspection: Compared,
  drift: readonly Finding[],
  options: SortOptions,
): Map<Finding, string> {
  const stored = new Map<Finding, string>();
  for (const edit of mayWait(inspection, drift, options)) {
    const hold = holdOnEdit(context, inspection, edit);
    if (hold && edit.finding) stored.set(edit.finding, `${edit.field} stays, since ${hold.reason}.`);
  }
  const rest = drift.filter((one) => !stored.has(one));
  return new Map([...stored, ...heldByWatch(context, inspection, rest)]);
}

/** Returns those of these changes that can be held or delayed for how they came about. */
function mayWait(inspection: Inspection, drift: readonly Finding[], { byWatch, withAdditions }: SortOptions): Edit[] {
  const edits = byWatch ? editsIn(inspection, drift) : [];
  return withAdditions ? edits.filter(({ finding }) => finding?.type !== 'added') : edits;
}

function waitingForPerson(context: ReleaseContext, { object }: Inspection, reason: string): string {
  const keep = isSecret(object.ref)
    ? "put the new value into the release's values"
    : command(context, 'keep', '--as', 'values');
  return `${reason} That waits for a person: run ${command(context, 'heal')} to undo it, or ${keep} to keep it.`;
}

function describeDelay(context: ReleaseContext, until: number, isRest: boolean): string {
  return `${isRest ? 'The rest' : 'It'} is healed at ${formatTime(until)}. To prevent that, run ${command(context, 'pause', '--for', '1h')}.`;
}

function command({ release: { name, namespace }, options }: ReleaseContext, verb: string, ...flags: string[]): string {
  return `"${releaseCommand({ name, namespace, remote: options.isRemote }, verb, [], flags)}"`;
}
