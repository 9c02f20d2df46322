import { groupBy } from '../common/collections.js';
import { parsePointer } from '../common/field-path.js';
import { stringifyJson } from '../common/json.js';
import { describeRef, type ObjectRef, objectKey } from '../common/object.js';
import { OPT_OUT_KEYS } from '../drift/bookkeeping.js';
import type { DriftEvent, ReleaseView } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { HIDDEN } from '../report/masking/secret-finder.js';
import type { ObjectReport, Remark, ReportedChange } from '../report/report.js';
import type { AuditLine } from './audit-line.js';

/** An audit line without its time, release and cluster, which are added when it is written. */
export type AuditEntry = Omit<AuditLine, 'time' | 'release' | 'cluster'>;

interface Difference {
  readonly event: 'drift' | 'opted-out';
  readonly object: ObjectRef;
  readonly change: ReportedChange;
  readonly reason?: string;
}

/** A difference that a line has recorded. `healed` is set once another line has recorded its heal. */
type Recorded = Difference & { readonly revision: number; readonly healed?: boolean };

function bareRef({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return { apiVersion, kind, namespace, name };
}

/** The user behind these changes, if they all name the same. */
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
  return [...report.changes.map((change): Difference => ({ event: 'drift', object, change })), ...exempt];
}

function placeOf(object: ObjectRef, { field }: Pick<ReportedChange, 'field'>): string {
  return `${objectKey(object)} ${field}`;
}

/** Of a masked value, only the time of the write shows that it has changed again. */
function identityOf({ event, change: { type, actual, at } }: Difference): string {
  const value = stringifyJson([actual]);
  return stringifyJson([event, type, value, value.includes(HIDDEN) && at]);
}

function grouped(found: readonly (Omit<Difference, 'event'> & Pick<AuditEntry, 'event'>)[]): AuditEntry[] {
  const groups = groupBy(found, (one) =>
    stringifyJson([one.event, objectKey(one.object), one.reason, one.change.user]),
  );
  return [...groups.values()].map((group) => {
    const [{ event, object, reason, change }] = group;
    return { event, object, changes: group.map((one) => one.change), user: change.user, reason };
  });
}

/** Remembers the differences of one release that are in the trail, so that each gets one line, and so does its end. */
export class OpenDrift {
  readonly #recorded = new Map<string, Recorded>();
  #started = false;

  /** Gives the events for what this view shows that the last did not, and for what it no longer shows. */
  see({ report, unchecked = 0, ignoresOptOuts }: ReleaseView): AuditEntry[] {
    const { objects, revision } = report;
    const differences = objects.flatMap((object) => differencesIn(object, ignoresOptOuts));
    const present = new Map(differences.map((one) => [placeOf(one.object, one.change), one]));
    const fresh = [...present].filter(([place, one]) => {
      const recorded = this.#recorded.get(place);
      return !recorded || identityOf(recorded) !== identityOf(one);
    });
    for (const [place, one] of fresh) this.#recorded.set(place, { ...one, revision });
    const atStart = this.#started ? undefined : true;
    const begun = grouped(fresh.map(([, one]) => one)).map((event): AuditEntry => ({ ...event, atStart }));
    // What has not been looked at is not gone.
    if (unchecked > 0 || report.checked === 0) return begun;
    this.#started = true;
    const reports = new Map(objects.map((object) => [objectKey(object), object]));
    const ended = [...this.#recorded].flatMap(([place, recorded]) => {
      const now = reports.get(objectKey(recorded.object));
      if (present.has(place) || now?.state === 'error') return [];
      this.#recorded.delete(place);
      // The fields of a deleted object have not come right.
      if (recorded.event !== 'drift' || recorded.healed || (now && differencesIn(now).some(isDeletion))) return [];
      const remark = [...(now?.exempt ?? []), ...(now?.notes ?? [])].find(
        ({ field }) => field === recorded.change.field,
      );
      const reason = remark?.reason ?? (revision === recorded.revision ? undefined : `gone by revision ${revision}`);
      return [{ ...recorded, event: 'resolved' as const, reason }];
    });
    // Who made a change is not who took it back.
    return [...grouped(ended).map(({ user: _author, ...event }) => event), ...begun];
  }

  changesOn(object: ObjectRef): ReportedChange[] {
    return [...this.#recorded.values()]
      .filter((recorded) => recorded.event === 'drift' && objectKey(recorded.object) === objectKey(object))
      .map(({ change }) => change);
  }

  /** Takes a heal by `watch`, which the next view already shows. */
  forget(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const change of changes) this.#recorded.delete(placeOf(object, change));
  }

  /** Takes a heal by a command, which the views may show only later. */
  markHealed(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const place of changes.map((change) => placeOf(object, change))) {
      const recorded = this.#recorded.get(place);
      if (recorded) this.#recorded.set(place, { ...recorded, healed: true });
    }
  }

  maskAgain(redactor: Redactor): void {
    const all = [...this.#recorded.values()];
    this.#recorded.clear();
    for (const recorded of all) {
      const change = redactor.again(recorded.object, recorded.change);
      this.#recorded.set(placeOf(recorded.object, change), { ...recorded, change });
    }
  }
}

function isDeletion({ change }: Difference): boolean {
  return change.type === 'missing' || change.path === '/metadata/deletionTimestamp';
}

/** Gives the audit entry for a guard's event. `drift` is the object's open drift, whose own lines `OpenDrift` makes. */
export function auditEntryOf(event: DriftEvent, drift: readonly ReportedChange[]): AuditEntry | undefined {
  const about = (changes: readonly ReportedChange[]) => ({
    object: bareRef(event.object),
    changes,
    user: userOf(changes),
  });
  switch (event.kind) {
    case 'detected':
      return undefined;
    case 'corrected':
      return { event: 'healed', ...about(event.changes), id: event.id?.toString() };
    case 'failed':
      return event.repeated ? undefined : { event: 'failed', ...about(drift), reason: event.reason };
    case 'refused':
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
