import { createHash } from 'node:crypto';
import { backOff } from '../../common/async.js';
import { describePath } from '../../common/field-path.js';
import { field, type JsonObject, stringAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { isTerminating, resourceVersionOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { isDrift } from '../../drift/finding.js';
import { writersOf } from '../../drift/managed-fields.js';
import { contentOf } from '../../drift/overwritten.js';
import { RETRY_MS } from '../../kube/runtime/queue.js';
import {
  findingsIn,
  hasDrift,
  type Inspection,
  inspectedVersionOf,
  needsWrite,
} from '../../release/inspect/inspection.js';
import type { ContestedField, DriftDetail } from '../../report/events.js';
import type { Healing } from '../../write/heal.js';
import type { Outcome } from '../../write/send.js';
import {
  type CorrectionResult,
  type Effect,
  type InspectionResult,
  mapDrift,
  noteFirstSeen,
  type ObjectEvent,
  type ObjectState,
  type ReportedInspection,
  withFirstSeen,
} from './object-state.js';

/** The field by which a fight over managedFields is counted. */
const OWNERSHIP = 'metadata.managedFields';

/** How often drift is checked that is held while something else is under way, such as a rollout. */
const RECHECK_MS = 10_000;

type Next = readonly [ObjectState, ...Effect[]];
type On<Type> = Extract<ObjectEvent, { type: Type }>;

/**
 * Returns the next state, followed by its effects. A check goes through `check-started`, `inspected`, perhaps
 * `corrected`, and `verified`.
 */
export function step(state: ObjectState, event: ObjectEvent, now: number): Next {
  switch (event.type) {
    case 'watched':
      return watched(state, event);
    case 'read-requested':
      return readRequested(state, event.at, event.urgent);
    case 'unwatchable':
      return [{ ...state, pending: { at: event.at } }];
    case 'evicted':
      return [{ ...state, pending: state.pending && { at: state.pending.at } }];
    case 'resync':
      return [{ ...state, digest: undefined }];
    case 'suspended':
      return [{ ...state, pending: undefined, previewed: undefined, dueAt: undefined }];
    case 'interrupted':
      return [{ ...finished(state), pending: state.pending ?? (state.checking && { at: state.checking.at }) }];
    case 'masked':
      return [{ ...state, report: event.report }];
    case 'previewed':
      return [belongs(state, event) ? { ...withReport(state, event), previewed: event.trigger } : state];
    case 'check-started':
      return checkStarted(state, event.at, now);
    case 'inspected':
      return inspected(state, event, now);
    case 'corrected':
      return corrected(state, event, now);
    case 'verified':
      return verified(state, event, now);
  }
}

function watched(before: ObjectState, { live, fromEvent, at }: On<'watched'>): Next {
  if (fromEvent && isStale(before, live)) return [before];
  // After a restore of etcd a list brings a lower version, and the events that follow it are not stale.
  const listed = Number(resourceVersionOf(live));
  const state = listed < before.version ? { ...before, version: listed } : before;
  const { pending } = state;
  const digest = digestWithoutStatus(live);
  if (digest === state.digest && !pending) return [state];
  // The event may yet prove stale, and must not take a request to read with it.
  if (fromEvent && pending && !pending.fromEvent) return readRequested(state, at, true);
  const next = { ...state, digest, previewed: undefined, pending: { live, fromEvent, at: pending?.at ?? at } };
  return [next, { type: 'wake', urgent: fromEvent }];
}

function readRequested(state: ObjectState, at: number, urgent = false): Next {
  const next = { ...state, digest: undefined, previewed: undefined, pending: { at: state.pending?.at ?? at } };
  return [next, { type: 'wake', urgent }];
}

function checkStarted(before: ObjectState, at: number, now: number): Next {
  const trigger = before.pending ?? (before.dueAt !== undefined && before.dueAt <= now ? { at } : undefined);
  if (!trigger) return [before];
  const overtaken = trigger.fromEvent && trigger.live && isStale(before, trigger.live);
  const state = {
    ...before,
    pending: undefined,
    checking: overtaken ? undefined : trigger,
    isFirstCheck: !before.checked,
  };
  return overtaken ? [state] : [state, { type: 'inspect', trigger }];
}

function inspected(before: ObjectState, event: On<'inspected'>, now: number): Next {
  const { inspection, heals, seenAt, held } = event;
  const claimed = typeof event.belongs === 'boolean' ? event.belongs : before.claimed;
  const state = { ...before, claimed, checked: true, dueAt: undefined, withheld: !belongs(before, event) };
  if (state.withheld) {
    const hidden = { ...finished(state), report: undefined, contested: [] };
    return [inspection.state === 'error' ? backingOff(hidden, now) : hidden];
  }
  const verify: Effect = { type: 'verify', after: inspection, attempted: false, checksRelease: true };
  if (!heals || !needsWrite(inspection)) return [{ ...state, contested: [] }, verify];
  const fields = driftedFields(inspection).map(({ field }) => field);
  const fights = fields.reduce((all, one) => all.drifted(one, now), state.fights);
  const next = { ...state, fights, firstSeen: noteFirstSeen(state.firstSeen, inspection, seenAt) };
  if (fields.some((one) => held?.has(one) || fights.contestedUntil(one, now) === undefined))
    return [next, { type: 'correct', inspection, probe: state.failures > 0 }];
  return corrected(next, { outcome: { result: 'unneeded', after: inspection }, changes: [], seconds: 0 }, now);
}

function corrected(before: ObjectState, { outcome, changes, seconds, held }: CorrectionResult, now: number): Next {
  const { result, after } = outcome;
  // `changes` are masked, and a fight is counted by the true name of its field.
  const healed = outcome.result === 'healed' ? outcome.changes : [];
  const restored = result === 'handed-back' ? [OWNERSHIP] : healed.map(({ field }) => field);
  const left = driftedFields(after);
  const counted = restored.reduce((all, one) => all.corrected(one, now), before.fights);
  const fights = left.reduce((all, { field }) => all.drifted(field, now), counted);
  const givenUp = left.flatMap((one) => {
    const until = held?.has(one.field) ? undefined : fights.contestedUntil(one.field, now);
    return until === undefined ? [] : [{ ...one, until }];
  });
  const insisted = left.filter(({ field }) => held?.get(field)?.cause === 'insisted');
  const contested = [...givenUp.map(({ until, ...one }) => ({ ...one, retryAt: formatTime(until) })), ...insisted].map(
    (one): ContestedField => ({ ...after.object.ref, ...one }),
  );
  const retries = givenUp.map(({ until }) => until);
  if (outcome.result === 'refused' && outcome.temporary) retries.push(now + RECHECK_MS);
  if (outcome.result === 'refused' && outcome.until) retries.push(outcome.until);
  const dueAt = retries.length > 0 ? Math.min(...retries) : undefined;
  const details = contested
    .filter((one) => !before.contested.some(({ field, retryAt }) => field === one.field && retryAt === one.retryAt))
    .map((one): DriftDetail => ({ kind: 'contested', contested: one }));
  const stamped = changes.map((one) => withFirstSeen(before.firstSeen, one));
  if (outcome.result === 'healed') details.unshift({ kind: 'corrected', seconds, changes: stamped, id: outcome.id });
  const forgotten = result === 'healed' && { firstSeen: undefined, announced: '' };
  const state = { ...before, ...forgotten, fights, contested, dueAt };
  // The watch has not delivered the pause or the autoscaler yet, or the object changed during every attempt.
  if (outcome.result === 'refused' && outcome.stale)
    return [backingOff(finished(state), now), ...details.map(announce)];
  const healing = healingOf(outcome);
  // Drift that is left, even after a write, may be the work of a Helm that has just begun. A failure is reported at once.
  const checksRelease = result !== 'failed';
  const verify: Effect = { type: 'verify', after, attempted: true, checksRelease, healing };
  return [state, ...details.map(announce), verify];
}

function healingOf(outcome: Outcome): Healing | undefined {
  if (!('reason' in outcome)) return undefined;
  const { result, reason, held, until } = outcome;
  return { result, reason, ...(held && { held }), ...(until && { until: formatTime(until) }) };
}

function verified(before: ObjectState, event: On<'verified'>, now: number): Next {
  const { inspection: after, attempted, report } = event;
  // The event of an edit during a correction is dropped, because Keelson's later writes make it seem stale.
  const left = driftedFields(after).filter(({ field }) => !before.contested.some((one) => one.field === field));
  const driftedAgain = attempted && !report?.heal && left.length > 0;
  const failed = after.state === 'error' || report?.heal?.result === 'failed';
  let state = failed || driftedAgain ? backingOff(before, now) : { ...before, failures: 0 };
  if (driftedAgain && state.failures === 1) state = { ...state, dueAt: now };
  const ends = findingsIn(after).flatMap(({ verdict }) => (verdict.kind === 'exempt' && verdict.until) || []);
  if (ends[0]) state = { ...state, dueAt: Math.min(ends[0], state.dueAt ?? ends[0]) };
  state = withReport(finished(state), event);
  const version = inspectedVersionOf(after) ?? 0;
  // The digest is of an older state than the one judged, and would hide the same edit if it were made again.
  const digest = version > Number(resourceVersionOf(before.checking?.live)) ? undefined : state.digest;
  return announceReport({ ...state, version, digest });
}

/** Announces the drift in the state's report, and why it was not healed, unless that has already been said. */
function announceReport(state: ObjectState): Next {
  const { changes: drift = [], exempt = [], heal } = state.report ?? {};
  const paused = exempt.flatMap(({ type, ...remark }) =>
    remark.cause === 'paused' && type ? [{ ...remark, type }] : [],
  );
  const changes = [...drift, ...paused];
  const { reason, held, until }: Partial<Extract<Healing, { reason: string }>> = heal && 'reason' in heal ? heal : {};
  const announced =
    changes.length > 0 || reason
      ? JSON.stringify([changes.map(({ field, by, user }) => [field, by, user]), reason])
      : '';
  const repeated = announced === state.announced;
  const details: DriftDetail[] =
    !repeated && changes.length > 0 ? [{ kind: 'detected', changes, ...(until && { until }) }] : [];
  if (reason && heal?.result === 'failed') details.push({ kind: 'failed', reason, repeated });
  else if (reason && !repeated && (held || !until)) details.push({ kind: held ? 'held' : 'refused', reason });
  return [{ ...state, announced }, ...details.map(announce)];
}

/** Checks whether an object from a watch is no newer than the version that was last judged. */
export function isStale({ version }: ObjectState, live: JsonObject): boolean {
  return Number(resourceVersionOf(live)) <= version;
}

/**
 * Checks whether an object belongs to the release. A forged release can name any object, so one in another namespace
 * must name the release too.
 */
export function belongs({ claimed }: ObjectState, result: InspectionResult): boolean {
  return result.belongs === 'given' || (result.belongs ?? claimed);
}

function announce(detail: DriftDetail): Effect {
  return { type: 'announce', detail };
}

function finished(state: ObjectState): ObjectState {
  return { ...state, checking: undefined, previewed: undefined };
}

function backingOff(state: ObjectState, now: number): ObjectState {
  return { ...state, failures: state.failures + 1, dueAt: now + backOff(state.failures + 1, RETRY_MS) };
}

function withReport(state: ObjectState, { inspection, report, seenAt }: ReportedInspection): ObjectState {
  const firstSeen = noteFirstSeen(state.firstSeen, inspection, seenAt);
  return { ...state, firstSeen, report: report && mapDrift(report, (change) => withFirstSeen(firstSeen, change)) };
}

function driftedFields(inspection: Inspection): { field: string; manager?: string }[] {
  if (inspection.state !== 'compared') return hasDrift(inspection) ? [{ field: '' }] : [];
  const fields = inspection.findings
    .filter(isDrift)
    .map(({ at, by }) => ({ field: describePath(at.path), manager: by }));
  return fields.length === 0 && inspection.handBack
    ? [{ field: OWNERSHIP, manager: inspection.handBack.holders[0] }]
    : fields;
}

function digestWithoutStatus(live: JsonObject): string {
  const owners = writersOf(live)
    .filter(({ subresource }) => subresource !== 'status')
    .map(({ manager, operation, entry }) => [manager, operation, field(entry, 'fieldsV1')]);
  const text = stringifyJson([contentOf(live), owners, isTerminating(live), stringAt(live, 'metadata', 'uid')]);
  return createHash('sha256').update(text).digest('base64');
}
