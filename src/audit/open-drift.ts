import { groupBy } from '../common/collections.js';
import { formatPointer, parsePointer } from '../common/field-path.js';
import { stringifyJson } from '../common/json-text.js';
import { bareRef, describeRef, fieldKey, type ObjectRef, objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { OPT_OUT_KEYS, PAUSE_KEYS } from '../drift/bookkeeping.js';
import { endOfObjectPause } from '../release/state/pauses.js';
import type { DriftEvent, ReleaseView } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { HIDDEN } from '../report/masking/secret-finder.js';
import type { ObjectReport, Remark, ReportedChange } from '../report/report.js';
import type { AuditLine } from './audit-line.js';

/** An audit line without its time, release and cluster, which are added when it is written. */
export type AuditEntry = Omit<AuditLine, 'time' | 'release' | 'cluster'>;

interface Difference {
  readonly event: 'drift' | 'opted-out' | 'paused';
  readonly object: ObjectRef;
  readonly change: ReportedChange;
  readonly reason?: string;
  /** When `healAfter` or the pause ends. */
  readonly until?: string;
}

/** A difference that a line has recorded. `healed` is set once another line has recorded its heal. */
type Recorded = Difference & { readonly revision: number; readonly healed?: boolean };

/**
 * Returns the audit entry for a guard's event, where `drift` is the object's open drift. A repeated failure has none, and
 * neither has new drift, whose lines `OpenDrift` makes.
 */
export function auditEntryOf(event: DriftEvent, drift: readonly ReportedChange[]): AuditEntry | undefined {
  const about = (changes: readonly ReportedChange[]) => ({
    object: bareRef(event.object),
    changes,
    user: userOf(changes),
  });
  switch (event.kind) {
    // A take-back gets its line from the release's state, as one that `heal --wait` makes does.
    case 'taken-back':
    case 'detected':
      return undefined;
    case 'held':
      return { event: 'held', ...about(drift), reason: event.reason };
    case 'corrected':
      return { event: 'healed', ...about(event.changes), id: event.id?.toString() };
    case 'failed':
    case 'refused':
      if (event.kind === 'failed' && event.repeated) return undefined;
      return { event: 'failed', ...about(drift), reason: event.reason };
    case 'denied': {
      const { holder, user } = event;
      if (!holder) return { event: 'denied', ...about(event.changes), user };
      // `object` is for the release's own objects, so this line is about the whole release.
      const reason = `deleting ${describeRef(holder)} would have deleted objects of the release`;
      return { event: 'denied', changes: [], user, reason };
    }
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = event.contested;
      const reason = `${manager} keeps ${field ? `changing ${field}` : 'deleting it'}`;
      return { event: 'contested', ...about(drift.filter((one) => one.field === field)), reason, until: retryAt };
    }
  }
}

/** Remembers the differences of a release that have been recorded, so that each gets one line, and one when it ends. */
export class OpenDrift {
  readonly #recorded = new Map<string, Recorded>();
  /** True once a view has shown every object checked. */
  #started = false;

  /** Gives the events for what this view shows that the last did not, and for what it no longer shows. */
  update({ report, unchecked = 0, ignoresOptOuts }: ReleaseView, time: number): AuditEntry[] {
    const { objects, revision } = report;
    const differences = objects.flatMap((object) => [
      ...(ignoresOptOuts ? [] : pauseIn(object, time)),
      ...differencesIn(object, ignoresOptOuts),
    ]);
    const present = new Map(differences.map((one) => [fieldKey(one.object, one.change), one]));
    const newOrChanged = [...present].filter(([key, one]) => {
      const recorded = this.#recorded.get(key);
      const isPutOff = one.until !== undefined && one.until !== recorded?.until;
      return !recorded || identityOf(recorded) !== identityOf(one) || isPutOff;
    });
    for (const [key, one] of newOrChanged) this.#recorded.set(key, { ...one, revision });
    const { atStart } = this;
    const begun = toEntries(newOrChanged.map(([, one]) => one)).map((event): AuditEntry => ({ ...event, atStart }));
    // A difference is not gone just because its object has not been checked.
    if (unchecked > 0 || report.checked === 0) return begun;
    this.#started = true;
    const reports = new Map(objects.map((object) => [objectKey(object), object]));
    const ended = [...this.#recorded].flatMap(([key, recorded]) => {
      const now = reports.get(objectKey(recorded.object));
      // What a failed revision declares is not adopted yet, and a rollback would wipe it.
      const isUndecided = report.status === 'failed' && revision !== recorded.revision;
      if (present.has(key) || now?.state === 'error' || isUndecided) return [];
      this.#recorded.delete(key);
      // Deleting an object does not resolve the drift in its fields.
      if (recorded.event !== 'drift' || recorded.healed || (now && differencesIn(now).some(isDeletion))) return [];
      const remark = [...(now?.exempt ?? []), ...(now?.notes ?? [])].find(
        ({ field }) => field === recorded.change.field,
      );
      const reason = remark?.reason ?? (revision === recorded.revision ? undefined : `gone by revision ${revision}`);
      return [{ ...recorded, event: 'resolved' as const, reason, until: undefined }];
    });
    // The user is left out, since it is the one who made the change and not the one who reverted it.
    return [...toEntries(ended).map(({ user: _author, ...event }) => event), ...begun];
  }

  /** True while what is found may have been there before `watch` started. */
  get atStart(): true | undefined {
    return this.#started ? undefined : true;
  }

  changesOn(object: ObjectRef): ReportedChange[] {
    return [...this.#recorded.values()]
      .filter((recorded) => recorded.event === 'drift' && objectKey(recorded.object) === objectKey(object))
      .map(({ change }) => change);
  }

  /** Forgets the changes that `watch` has healed. The next view no longer shows them. */
  forget(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const change of changes) this.#recorded.delete(fieldKey(object, change));
  }

  /** Marks the changes that a command has healed. The views may show that only later. */
  markHealed(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const key of changes.map((change) => fieldKey(object, change))) {
      const recorded = this.#recorded.get(key);
      if (recorded) this.#recorded.set(key, { ...recorded, healed: true });
    }
  }

  maskAgain(redactor: Redactor): void {
    const all = [...this.#recorded.values()];
    this.#recorded.clear();
    for (const recorded of all) {
      const change = redactor.remaskChange(recorded.object, recorded.change);
      this.#recorded.set(fieldKey(recorded.object, change), { ...recorded, change });
    }
  }
}

/** Returns the user behind these changes, if they all name the same one. */
function userOf(changes: readonly ReportedChange[]): string | undefined {
  return changes.every(({ user }) => user === changes[0]?.user) ? changes[0]?.user : undefined;
}

/** The label or annotation that opts an object out is itself no drift, and may be all that has changed. */
function optOutKey({ path, type, actual }: Remark): string | undefined {
  const [metadata, , key, ...deeper] = parsePointer(path);
  const sets = metadata === 'metadata' && deeper.length === 0 && type === 'added';
  return sets && String(actual).toLowerCase() === 'disabled' ? OPT_OUT_KEYS.find((one) => one === key) : undefined;
}

function differencesIn(report: ObjectReport, ignoresOptOuts = false): Difference[] {
  const object = bareRef(report);
  const exempt = report.exempt.flatMap((remark): Difference[] => {
    const { cause, reason, type, ...change } = remark;
    const key = ignoresOptOuts ? undefined : optOutKey(remark);
    if (key && type)
      return [{ event: 'opted-out', object, reason: `opted out by ${key} on the object`, change: { ...change, type } }];
    const event = cause === 'paused' ? 'drift' : cause === 'opted-out' ? cause : undefined;
    return event && type ? [{ event, object, reason, change: { ...change, type } }] : [];
  });
  const { heal } = report;
  const delay = heal && 'reason' in heal && heal.until ? { until: heal.until, reason: heal.reason } : undefined;
  return [...report.changes.map((change): Difference => ({ event: 'drift', object, change, ...delay })), ...exempt];
}

/** A pause that is set on the object itself leaves no record in the release's state. */
function pauseIn(report: ObjectReport, now: number): Difference[] {
  const annotation = (key: string): Remark | undefined =>
    report.exempt.find(({ path }) => path === formatPointer(['metadata', 'annotations', key]));
  const [mark, reason] = [annotation(PAUSE_KEYS.until), annotation(PAUSE_KEYS.reason)?.actual];
  const end = endOfObjectPause(String(mark?.actual), now);
  if (!mark?.type || !end) return [];
  const { cause: _cause, reason: _reason, ...change } = mark;
  const given = typeof reason === 'string' ? reason : undefined;
  return [
    {
      event: 'paused',
      object: bareRef(report),
      change: { ...change, type: mark.type },
      reason: given,
      until: formatTime(end),
    },
  ];
}

/** Returns a text that changes when the difference does. For a masked value, only the time of the write shows that. */
function identityOf({ event, change: { type, actual, at } }: Difference): string {
  const value = stringifyJson([actual]);
  return stringifyJson([event, type, value, value.includes(HIDDEN) && at]);
}

function toEntries(found: readonly (Omit<Difference, 'event'> & Pick<AuditEntry, 'event'>)[]): AuditEntry[] {
  const groups = groupBy(found, ({ event, object, reason, change }) =>
    stringifyJson([event, objectKey(object), reason, change.user]),
  );
  return [...groups.values()].map((group) => {
    const [{ event, object, reason, until, change }] = group;
    return { event, object, changes: group.map((one) => one.change), user: change.user, reason, until };
  });
}

function isDeletion({ change }: Difference): boolean {
  return change.type === 'missing' || change.path === '/metadata/deletionTimestamp';
}
