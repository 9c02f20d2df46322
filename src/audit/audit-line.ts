import { stringifyJson } from '../common/json-text.js';
import type { ObjectRef } from '../common/object.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { HistoryEntry, HistoryEvent } from '../report/history.js';
import { TOO_LONG } from '../report/masking/redactor.js';
import { plain } from '../report/plain-text.js';
import type { PodReport, ReportedChange, Shown, StrayReport } from '../report/report.js';
import type { RevisionReport } from '../report/revisions.js';

const LONG_VALUE = 1024;

export const AUDIT_EVENTS = [
  'drift',
  'healed',
  'failed',
  'held',
  'taken-back',
  'denied',
  'resolved',
  'wiped',
  'adopted',
  'contested',
  'paused',
  'expiring',
  'resumed',
  'undone',
  'opted-out',
  'pod',
  'risk',
  'stray',
  'released',
  'uninstalled',
] as const;

export type AuditEvent = (typeof AUDIT_EVENTS)[number];

/** One thing that happened to a release. It is already redacted. Only `released` has the keys of a revision, and `risk` has `risks`. */
export interface AuditLine extends Partial<RevisionReport> {
  readonly time: string;
  readonly event: AuditEvent;
  readonly release: ReleaseId;
  /** The kubeconfig Secret, for a release on another cluster. */
  readonly cluster?: string;
  /** It is absent if the line is about the whole release. */
  readonly object?: ObjectRef;
  readonly changes: readonly ReportedChange[];
  /** Who made the changes, or ran the command. */
  readonly user?: string;
  /** Why a heal failed, was held or was taken back, what a pause is for, or which Namespace or CRD somebody tried to delete. */
  readonly reason?: string;
  /** When a pause or a fight ends, or when drift that waits for `healAfter` is healed. */
  readonly until?: string;
  /** It is set on a pause that ends before `until` once a revision adopts its changes. */
  readonly untilAdopted?: boolean;
  /** It is set on an undo that put back what an upgrade had wiped. */
  readonly wiped?: boolean;
  /** The number of a heal's or a wipe's journal entry, as in `keelson undo RELEASE ID`. */
  readonly id?: string;
  /** It is set on a heal that `keelson heal` made. `user` ran it, and `changes` name who made them. */
  readonly manual?: true;
  /** It was already so when `watch` first looked at the release, so an earlier run may have recorded it. */
  readonly atStart?: true;
  /** With `atStart`: no DriftReport of an earlier run has it, so nobody has been told of it. */
  readonly missed?: true;
  /** For the event `stray`, the finding as a report has it. */
  readonly stray?: StrayReport;
  /** For the event `pod`, the finding as a report has it. */
  readonly pod?: PodReport;
  /** For an uninstall, these are the release's heals and its pauses, resumes and undos, newest first. */
  readonly journal?: readonly HistoryEntry[];
  readonly commands?: readonly HistoryEvent[];
}

/** Where audit lines go. */
export interface AuditSink {
  /** It never waits and never throws, since a heal calls it. */
  write(line: AuditLine): void;
  /** Writes or sends what is left, within a few seconds. */
  close(): Promise<void>;
}

type Line = AuditLine & { readonly truncated?: true };

export interface SizedLine {
  readonly line: Line;
  /** The line as JSON, without a line break. */
  readonly text: string;
  readonly bytes: number;
}

/** Fits a line's JSON into `maxBytes`. A longer one loses its long values, then the ends of its lists, and says so. */
export function shortenLine(whole: AuditLine, maxBytes: number): SizedLine {
  const unshortened = fitting(whole, maxBytes);
  if (unshortened) return unshortened;
  const { changes, journal, commands, values, risks, reason, user } = whole;
  const line: Line = {
    ...whole,
    changes: changes.map(withShortValues),
    journal: journal?.map((entry) => ({ ...entry, changes: entry.changes.map(withShortValues) })),
    values: values?.map((one) => ({ ...one, before: shortValue(one.before), after: shortValue(one.after) })),
    reason: reason?.slice(0, LONG_VALUE),
    user: user?.slice(0, LONG_VALUE),
    truncated: true,
  };
  let kept = Math.max(...[changes, journal, commands, values, risks].map((list) => list?.length ?? 0));
  for (; ; kept = Math.floor(kept * 0.75)) {
    const cut = <Item>(list?: readonly Item[]): Item[] | undefined => list?.slice(0, kept);
    const lists = { changes: line.changes.slice(0, kept), journal: cut(line.journal), commands: cut(commands) };
    const shorter = fitting({ ...line, ...lists, values: cut(line.values), risks: cut(risks) }, maxBytes);
    if (shorter) return shorter;
    if (kept === 0) break;
  }
  // Only a forged record names an object at such length.
  const { time, event, release, cluster } = whole;
  return sized({ time, event, release, cluster, changes: [], truncated: true });
}

function fitting(line: Line, maxBytes: number): SizedLine | undefined {
  const json = stringifyJson(line);
  const result = json.length > maxBytes ? undefined : sized(line, json);
  return result && result.bytes <= maxBytes ? result : undefined;
}

function sized(line: Line, json: string = stringifyJson(line)): SizedLine {
  // JSON leaves some control characters as they are. Their escapes are JSON's own.
  const text = plain(json);
  return { line, text, bytes: Buffer.byteLength(text) };
}

function withShortValues(change: ReportedChange): ReportedChange {
  return { ...change, expected: shortValue(change.expected), actual: shortValue(change.actual) };
}

function shortValue(value: Shown | undefined): Shown | undefined {
  return stringifyJson([value]).length > LONG_VALUE ? TOO_LONG : value;
}
