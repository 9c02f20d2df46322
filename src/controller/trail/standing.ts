import { OPT_OUT_KEYS } from '../../drift/bookkeeping.js';
import { stringifyJson } from '../../manifest/json-text.js';
import { describeRef, type ObjectRef, objectKey } from '../../manifest/object.js';
import { parsePointer } from '../../manifest/pointer.js';
import type { AuditLine } from '../../report/audit-line.js';
import type { Redactor } from '../../report/redact.js';
import type { ObjectReport, Remark, ReportedChange } from '../../report/report.js';
import { HIDDEN } from '../../report/spans.js';
import { groupBy } from '../../util/collections.js';
import type { DriftEvent, ReleaseView } from '../events.js';

/** A line, before it is placed in time and in a release. */
export type News = Omit<AuditLine, 'time' | 'release' | 'cluster'>;

interface Difference {
  readonly event: 'drift' | 'opted-out';
  readonly object: ObjectRef;
  readonly change: ReportedChange;
  readonly reason?: string;
}

/** `mended` is set once a line has told of its heal. */
type Told = Difference & { readonly revision: number; readonly mended?: boolean };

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

function newsOf(found: readonly (Omit<Difference, 'event'> & Pick<News, 'event'>)[]): News[] {
  const groups = groupBy(found, (one) =>
    stringifyJson([one.event, objectKey(one.object), one.reason, one.change.user]),
  );
  return [...groups.values()].map((group) => {
    const [{ event, object, reason, change }] = group;
    return { event, object, changes: group.map((one) => one.change), user: change.user, reason };
  });
}

/** The differences of one release that the trail has told of, so that each is told once, and so is its end. */
export class Standing {
  readonly #told = new Map<string, Told>();
  #started = false;

  /** What this view shows that the last did not, and what it no longer shows. */
  see({ report, unchecked = 0, ignoresOptOuts }: ReleaseView): News[] {
    const { objects, revision } = report;
    const differences = objects.flatMap((object) => differencesIn(object, ignoresOptOuts));
    const present = new Map(differences.map((one) => [placeOf(one.object, one.change), one]));
    const fresh = [...present].filter(([place, one]) => {
      const told = this.#told.get(place);
      return !told || identityOf(told) !== identityOf(one);
    });
    for (const [place, one] of fresh) this.#told.set(place, { ...one, revision });
    const atStart = this.#started ? undefined : true;
    const begun = newsOf(fresh.map(([, one]) => one)).map((news): News => ({ ...news, atStart }));
    // What has not been looked at is not gone.
    if (unchecked > 0 || report.checked === 0) return begun;
    this.#started = true;
    const reports = new Map(objects.map((object) => [objectKey(object), object]));
    const ended = [...this.#told].flatMap(([place, told]) => {
      const now = reports.get(objectKey(told.object));
      if (present.has(place) || now?.state === 'error') return [];
      this.#told.delete(place);
      // The fields of a deleted object have not come right.
      if (told.event !== 'drift' || told.mended || (now && differencesIn(now).some(isDeletion))) return [];
      const remark = [...(now?.exempt ?? []), ...(now?.notes ?? [])].find(({ field }) => field === told.change.field);
      const reason = remark?.reason ?? (revision === told.revision ? undefined : `gone by revision ${revision}`);
      return [{ ...told, event: 'resolved' as const, reason }];
    });
    // Who made a change is not who took it back.
    return [...newsOf(ended).map(({ user: _author, ...news }) => news), ...begun];
  }

  changesOn(object: ObjectRef): ReportedChange[] {
    return [...this.#told.values()]
      .filter((told) => told.event === 'drift' && objectKey(told.object) === objectKey(object))
      .map(({ change }) => change);
  }

  /** For the watch's own heal, which the next view already shows. */
  forget(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const change of changes) this.#told.delete(placeOf(object, change));
  }

  /** For a command's heal, which the views may show only later. */
  markMended(object: ObjectRef, changes: readonly ReportedChange[]): void {
    for (const place of changes.map((change) => placeOf(object, change))) {
      const told = this.#told.get(place);
      if (told) this.#told.set(place, { ...told, mended: true });
    }
  }

  maskAgain(redactor: Redactor): void {
    const all = [...this.#told.values()];
    this.#told.clear();
    for (const told of all) {
      const change = redactor.again(told.object, told.change);
      this.#told.set(placeOf(told.object, change), { ...told, change });
    }
  }
}

function isDeletion({ change }: Difference): boolean {
  return change.type === 'missing' || change.path === '/metadata/deletionTimestamp';
}

/** The line for what befell an object, on which `drift` stands. Drift itself is told from the release's view. */
export function objectNews(event: DriftEvent, drift: readonly ReportedChange[]): News | undefined {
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
