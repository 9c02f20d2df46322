// This folder keeps a heal from making things worse. `changes.ts` holds or delays a change because of how it came about,
// and `rescue.ts` finds out whether the release was failing then. `verify.ts` follows the rollout that a heal starts,
// and `take-back.ts` reverts a heal whose pods fail.

import { describePath } from '../../common/field-path.js';
import { specVersionOf } from '../../common/object.js';
import { isReplicaCount } from '../../drift/autoscaling.js';
import { type Finding, fingerprintOf, isDrift, isExemptFor } from '../../drift/finding.js';
import { isPersonsTool, isProgramsUser, isUsedByPeople } from '../../drift/managers.js';
import { riskOf, riskOfLoss } from '../../drift/risk/risk.js';
import type { ReleaseContext } from '../../release/context.js';
import { findingsIn, type Inspection, inspectedVersionOf } from '../../release/inspect/inspection.js';
import type { SeenChange } from '../../release/inspect/observations.js';
import type { HeldChange } from '../../release/state/careful-format.js';
import { holdCovering } from '../../release/state/held-changes.js';
import { workloadsOf } from '../../release/workloads.js';
import { findRescues } from './rescue.js';

const NO_CHANGES: ReadonlyMap<string, SeenChange> = new Map();

/** One change to an object: a finding, or without one the object's deletion, whose field is empty. */
export interface Edit extends Pick<Finding, 'by' | 'user'> {
  readonly field: string;
  readonly finding?: Finding;
}

/** Returns the changes that are drift, or will be once a pause has ended. */
export function editsIn(inspection: Inspection, findings: readonly Finding[] = findingsIn(inspection)): Edit[] {
  const counts = (one: Pick<Finding, 'verdict'>): boolean => isDrift(one) || isExemptFor(one, 'paused');
  if ('verdict' in inspection) return counts(inspection) ? [{ field: '', user: inspection.user }] : [];
  return findings
    .filter(counts)
    .map((finding) => ({ field: describePath(finding.at.path), finding, by: finding.by, user: finding.user }));
}

/**
 * Judges each new change of an object once, and holds it if it is a rescue. It also ends the holds on changes that are
 * gone. `seenAt` is when the event came. It sends no request while the pods and the workloads are watched.
 */
export async function noteChanges(
  context: ReleaseContext,
  inspection: Inspection,
  seenAt: number = context.cluster.now(),
): Promise<void> {
  if (inspection.state === 'error') return;
  const { seen, held } = context;
  const { key } = inspection.object;
  endHoldsThatAreOver(context, inspection);
  const known = seen.changes.get(key);
  const edits = editsIn(inspection).map((edit) => ({
    ...edit,
    fingerprint: edit.finding ? fingerprintOf(edit.finding) : '',
  }));
  const fresh = edits.filter(({ field, fingerprint }) => known?.get(field)?.fingerprint !== fingerprint);
  held.add(await rescuesAmong(context, inspection, fresh, known && seenAt));
  const changes = edits.map(({ field, fingerprint, finding }): [string, SeenChange] => {
    // A restart of `watch` must not start `healAfter` again.
    const writtenAt = known ? undefined : Date.parse(finding?.writtenAt ?? '');
    return [field, { fingerprint, since: known?.get(field)?.since ?? Math.min(writtenAt || Infinity, seenAt) }];
  });
  seen.noteChanges(key, changes.length > 0 ? new Map(changes) : NO_CHANGES);
}

/**
 * Returns a hold for each of these changes that a person made while the release was failing. `madeAt` is their time, if
 * they were seen as they happened.
 */
export async function rescuesAmong(
  context: ReleaseContext,
  inspection: Inspection,
  edits: readonly Edit[],
  madeAt: number | undefined,
): Promise<HeldChange[]> {
  const { settings, held, release } = context;
  const { key: object } = inspection.object;
  if (edits.length === 0 || settings.unattended.includes('rescue') || workloadsOf(release).length === 0) return [];
  // Nothing names the author of a removal, and a program seldom makes one.
  const mayBeByPerson = ({ by, user }: Edit): boolean =>
    by === undefined ? !isProgramsUser(user ?? '') : isUsedByPeople(by, settings.manualManagers);
  const candidates = edits
    .filter((edit) => mayBeByPerson(edit) && !holdCovering(held.on(object), edit.field))
    .filter((edit) => !isRisky(inspection, edit));
  const rescues = candidates.length > 0 ? await findRescues(context, inspection, candidates, madeAt) : [];
  return rescues.map(({ edit: { field }, evidence }) => {
    const reason = `it was ${field ? 'changed' : 'deleted'} while the release was failing (${evidence})`;
    return { object, field, cause: 'rescue', reason };
  });
}

/** Holds the contested changes that a person makes, since a timer must not overrule them. It returns whether there are any. */
export function holdIfPersonInsists(
  context: ReleaseContext,
  inspection: Inspection,
  isContested: (field: string) => boolean,
): boolean {
  const isByPerson = ({ by, user, finding }: Edit): boolean => {
    if (by !== undefined) return isPersonsTool(by, context.settings.manualManagers);
    // `kubectl scale` leaves no manager behind a count of zero.
    return user === undefined ? finding !== undefined && isReplicaCount(finding) : !isProgramsUser(user);
  };
  const insisted = editsIn(inspection)
    .filter((edit) => isContested(edit.field) && isByPerson(edit))
    .filter((edit) => !holdOnEdit(context, inspection, edit) && !isRisky(inspection, edit));
  const reason = 'a person has made this change again and again';
  context.held.add(insisted.map(({ field }) => ({ object: inspection.object.key, field, cause: 'insisted', reason })));
  return insisted.length > 0;
}

/** Returns the stored hold that keeps `watch` from undoing a change. A risk is never held for how it came about. */
export function holdOnEdit(
  { held, settings }: ReleaseContext,
  inspection: Inspection,
  edit: Edit,
): HeldChange | undefined {
  const holds = held.on(inspection.object.key);
  const inForce = settings.unattended.includes('rescue') ? holds.filter(({ cause }) => cause !== 'rescue') : holds;
  const hold = holdCovering(inForce, edit.field);
  return hold && !isRisky(inspection, edit) ? hold : undefined;
}

/** Returns the holds on an object's changes, by their fields. */
export function holdsByField(context: ReleaseContext, inspection: Inspection): Map<string, HeldChange> {
  return byField(context, inspection, (edit) => holdOnEdit(context, inspection, edit));
}

/** Returns the stored holds by the fields that they cover, even where a risk overrules them. No fight's timer delays those. */
export function coveredFields(context: ReleaseContext, inspection: Inspection): Map<string, HeldChange> {
  return byField(context, inspection, ({ field }) => holdCovering(context.held.on(inspection.object.key), field));
}

function byField(
  { held }: ReleaseContext,
  inspection: Inspection,
  holdOn: (edit: Edit) => HeldChange | undefined,
): Map<string, HeldChange> {
  const edits = held.on(inspection.object.key).length > 0 ? editsIn(inspection) : [];
  return new Map(
    edits.flatMap((edit) => {
      const hold = holdOn(edit);
      return hold ? [[edit.field, hold]] : [];
    }),
  );
}

/**
 * Returns the changes that have to wait for `healAfter`, and until when. They wait for the latest of them, since the
 * first half of a fix may be of no use without the second.
 */
export function delayOf(
  { settings, seen, cluster }: ReleaseContext,
  inspection: Inspection,
  edits: readonly Edit[],
): { readonly edits: readonly Edit[]; readonly until: number } | undefined {
  if (settings.healAfterMs === 0) return undefined;
  const [known, now] = [seen.changes.get(inspection.object.key), cluster.now()];
  const waiting = edits.filter((edit) => !isRisky(inspection, edit));
  const latest = waiting.reduce((time, { field }) => Math.max(time, known?.get(field)?.since ?? now), -Infinity);
  // The time is shown in whole seconds.
  const until = Math.ceil((latest + settings.healAfterMs) / 1000) * 1000;
  return until > now ? { edits: waiting, until } : undefined;
}

/** Checks whether a change weakens security. */
export function isRisky(inspection: Inspection, { finding }: Pick<Edit, 'finding'>): boolean {
  if (inspection.state !== 'compared' || !finding) return riskOfLoss(inspection.object.ref) !== undefined;
  return riskOf(finding, inspection.declaration.body, inspection.live) !== undefined;
}

/** Ends the holds on the fields that are as declared again. A missing object keeps all of them. */
export function endHoldsThatAreOver({ held }: ReleaseContext, inspection: Inspection): void {
  const { key } = inspection.object;
  if ((inspection.state !== 'compared' && inspection.state !== 'untouched') || held.on(key).length === 0) return;
  const generation =
    inspection.state === 'compared'
      ? specVersionOf(inspection.live)
      : (inspection.generation ?? inspectedVersionOf(inspection));
  const differing = findingsIn(inspection).flatMap(({ at, verdict }) =>
    verdict.kind === 'server' ? [] : describePath(at.path),
  );
  held.end(key, (hold) => {
    const isYetToBeWritten = hold.generation !== undefined && (generation ?? 0) <= hold.generation;
    return !isYetToBeWritten && !differing.some((field) => holdCovering([hold], field));
  });
}
