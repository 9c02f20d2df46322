import type { ReleaseId } from '../helm/revision-ref.js';
import type { ObjectRef } from '../manifest/object.js';
import type { HistoryEntry, HistoryEvent } from './journal.js';
import type { ReportedChange } from './report.js';

export const AUDIT_EVENTS = [
  'drift',
  'healed',
  'failed',
  'denied',
  'resolved',
  'contested',
  'paused',
  'resumed',
  'undone',
  'opted-out',
  'uninstalled',
] as const;

export type AuditEvent = (typeof AUDIT_EVENTS)[number];

/** One thing that happened to a release. It is already redacted. */
export interface AuditLine {
  readonly time: string;
  readonly event: AuditEvent;
  readonly release: ReleaseId;
  /** The kubeconfig Secret, for a release on another cluster. */
  readonly cluster?: string;
  /** Absent if it is about the whole release. */
  readonly object?: ObjectRef;
  readonly changes: readonly ReportedChange[];
  /** Who made the changes, or ran the command. */
  readonly user?: string;
  /** Why a heal failed, what a pause is for, or which Namespace or CRD somebody tried to delete. */
  readonly reason?: string;
  /** When a pause ends. */
  readonly until?: string;
  /** The number of a heal's journal entry, as in `keelson undo RELEASE ID`. */
  readonly id?: string;
  /** On a heal that `keelson heal` made. `user` ran it, and `changes` name who made them. */
  readonly manual?: true;
  /** It was already so when `watch` first looked at the release, so an earlier run may have told of it. */
  readonly atStart?: true;
  /** Of a release that was uninstalled: its heals, and its pauses, resumes and undos, newest first. */
  readonly journal?: readonly HistoryEntry[];
  readonly commands?: readonly HistoryEvent[];
}
