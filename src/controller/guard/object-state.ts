import { describePath } from '../../common/field-path.js';
import type { JsonObject } from '../../common/json.js';
import { fingerprintOf } from '../../drift/finding.js';
import type { Inspection } from '../../release/inspect/inspection.js';
import type { HeldChange } from '../../release/state/careful-format.js';
import type { ContestedField, DriftDetail } from '../../report/events.js';
import type { ObjectReport, Remark, ReportedChange } from '../../report/report.js';
import type { Healing } from '../../write/heal.js';
import type { Outcome } from '../../write/send.js';

const MAX_PAUSE_MS = 3_600_000;

/** The reason for a check. It holds the object as a watch delivered it, or no object if it has to be read. */
export interface Trigger {
  readonly live?: JsonObject;
  readonly fromEvent?: boolean;
  /** On the clock of `performance.now()`. */
  readonly at: number;
}

/** All that is known of one object of one revision. Between passes it holds a digest and a masked report, never the object. */
export interface ObjectState {
  readonly pending?: Trigger;
  /** The trigger that is being checked, and the one that `report` shows ahead of its check. */
  readonly checking?: Trigger;
  /** True if the check under way is the object's first, and so has no report yet. */
  readonly isFirstCheck?: boolean;
  readonly previewed?: Trigger;
  /** The digest of the object as a watch last delivered it, without its status. */
  readonly digest?: string;
  /** The `resourceVersion` that was last judged. */
  readonly version: number;
  /** When to check again even if nothing happens. */
  readonly dueAt?: number;
  readonly failures: number;
  readonly checked: boolean;
  /** Whether the object last named this release. */
  readonly claimed: boolean;
  /** True if nothing may be published of it, since nothing shows that it belongs to this release. */
  readonly withheld: boolean;
  readonly report?: ObjectReport;
  /** What was last announced, so that it is not said twice. */
  readonly announced: string;
  readonly fights: Fights;
  readonly contested: readonly ContestedField[];
  readonly firstSeen: FirstSeen;
}

export interface InspectionResult {
  readonly inspection: Inspection;
  /** `given` if the release is trusted or the object is in its namespace. Else whether the object names it, if that is known. */
  readonly belongs: 'given' | boolean | undefined;
  /** When the trigger of the inspection came. */
  readonly seenAt: string;
}

export type ReportedInspection = Omit<InspectionResult, 'belongs'> & { readonly report?: ObjectReport };

/** `changes` are masked. */
export interface CorrectionResult extends HeldFields {
  readonly outcome: Outcome;
  readonly changes: readonly ReportedChange[];
  readonly seconds: number;
}

interface HeldFields {
  /** The stored holds on the object's changes, by their fields. No timer ends these. */
  readonly held?: ReadonlyMap<string, Pick<HeldChange, 'cause'>>;
}

export type ObjectEvent =
  | { readonly type: 'watched'; readonly live: JsonObject; readonly fromEvent: boolean; readonly at: number }
  | { readonly type: 'read-requested'; readonly urgent?: boolean; readonly at: number }
  | { readonly type: 'unwatchable'; readonly at: number }
  /** The next list is to be judged, even if the object has not changed. */
  | { readonly type: 'resync' }
  /** The release is not being checked, or the check has failed. */
  | { readonly type: 'suspended' | 'interrupted' }
  /** There is no memory to keep the pending object, so it has to be read when it is checked. */
  | { readonly type: 'evicted' }
  | { readonly type: 'masked'; readonly report: ObjectReport }
  | (InspectionResult & ReportedInspection & { readonly type: 'previewed'; readonly trigger: Trigger })
  | { readonly type: 'check-started'; readonly at: number }
  | (InspectionResult & HeldFields & { readonly type: 'inspected'; readonly heals: boolean })
  | (CorrectionResult & { readonly type: 'corrected' })
  | (ReportedInspection & { readonly type: 'verified'; readonly attempted: boolean });

export type Effect = Readonly<
  | { type: 'wake'; urgent: boolean }
  | { type: 'announce'; detail: DriftDetail }
  | { type: 'inspect'; trigger: Trigger }
  /** `probe` tries it as a dry run first. */
  | { type: 'correct'; inspection: Inspection; probe: boolean }
  /** Without `attempted`, drift is confirmed by a dry run. `checksRelease` makes sure that Helm has not moved it. */
  | { type: 'verify'; after: Inspection; attempted: boolean; checksRelease: boolean; healing?: Healing }
>;

/** Returns the state of an unchecked object. `earlier` is its state before the same revision was loaded again. */
export function initialState(rules: FightRules, earlier?: ObjectState): ObjectState {
  const { claimed = false, announced = '', fights = new Fights(rules), contested = [], firstSeen } = earlier ?? {};
  return { version: 0, failures: 0, checked: false, withheld: false, claimed, announced, fights, contested, firstSeen };
}

/** Checks whether the object's report may be out of date. A routine list is no reason to think so. */
export function isWaiting({ pending, checking, previewed, checked, isFirstCheck }: ObjectState): boolean {
  const trigger = pending ?? checking;
  if (!trigger) return !checked;
  const isRoutine = checked && !(checking && isFirstCheck) && trigger.live !== undefined && !trigger.fromEvent;
  return trigger !== previewed && !isRoutine;
}

export interface FightRules {
  /** This many corrections of one field within `windowMs` make its next drift a fight. */
  readonly limit: number;
  readonly windowMs: number;
  /** The first pause. Each one after it is twice as long. */
  readonly pauseMs: number;
}

/** Returns the rules for fights, with defaults for those that are not given. */
export function fightRules({ limit = 3, windowMs = 300_000, pauseMs = 60_000 }: Partial<FightRules> = {}): FightRules {
  return { limit, windowMs, pauseMs };
}

interface FieldHistory {
  readonly corrections: readonly number[];
  readonly rounds: number;
  readonly pausedUntil: number;
}

const NO_HISTORIES: ReadonlyMap<string, FieldHistory> = new Map();

/** Decides, for the fields of one object, when to stop correcting and when to try again. It is immutable. */
export class Fights {
  constructor(
    private readonly rules: FightRules,
    private readonly histories: ReadonlyMap<string, FieldHistory> = NO_HISTORIES,
  ) {}

  /** Returns the time until which a drifted field is left alone, or undefined if it is to be corrected. */
  contestedUntil(field: string, now: number): number | undefined {
    const { pausedUntil = 0 } = this.drifted(field, now).histories.get(field) ?? {};
    return now < pausedUntil ? pausedUntil : undefined;
  }

  /** Begins a pause, if the field has been corrected too often. */
  drifted(field: string, now: number): Fights {
    const history = this.histories.get(field);
    if (!history || now < history.pausedUntil) return this;
    const { limit, windowMs, pauseMs } = this.rules;
    const recent = history.corrections.filter((at) => now - at < windowMs).length;
    // After a pause it gets one correction: if that does not hold either, the fight is still on.
    if (recent < (history.rounds > 0 ? 1 : limit)) return this;
    const pausedUntil = now + Math.max(pauseMs, Math.min(MAX_PAUSE_MS, pauseMs * 2 ** history.rounds));
    const paused = { corrections: [], rounds: history.rounds + 1, pausedUntil };
    return new Fights(this.rules, new Map(this.histories).set(field, paused));
  }

  corrected(field: string, now: number): Fights {
    const { limit, windowMs } = this.rules;
    const recent = new Map(
      [...this.histories].filter(([, one]) => now - Math.max(one.pausedUntil, ...one.corrections) < windowMs),
    );
    const { corrections = [], rounds = 0, pausedUntil = 0 } = recent.get(field) ?? {};
    recent.set(field, { corrections: [...corrections, now].slice(-limit), rounds, pausedUntil });
    return new Fights(this.rules, recent);
  }
}

/** By field, when each difference was first seen. `managedFields` moves its time with the client's next write. */
type FirstSeen = ReadonlyMap<string, { readonly fingerprint: string; readonly at: string }> | undefined;

/** Adds the new differences and forgets those that are gone. A field with yet another value counts as new. */
export function noteFirstSeen(known: FirstSeen, inspection: Inspection, now: string): FirstSeen {
  if (inspection.state === 'error') return known;
  const entries = differencesOf(inspection).map(([field, fingerprint]) => {
    const before = known?.get(field);
    return [field, before?.fingerprint === fingerprint ? before : { fingerprint, at: now }] as const;
  });
  return entries.length > 0 ? new Map(entries) : undefined;
}

/** Gives a change the time at which it was first seen. */
export function withFirstSeen<One extends ReportedChange | Remark>(known: FirstSeen, change: One): One {
  return { ...change, firstSeenAt: known?.get(change.field)?.at };
}

/** Maps every change of a report. Paused ones too, which are drift once the pause is over. */
export function mapDrift(
  report: ObjectReport,
  map: <One extends ReportedChange | Remark>(one: One) => One,
): ObjectReport {
  const exempt = report.exempt.map((remark) => (remark.cause === 'paused' ? map(remark) : remark));
  return { ...report, changes: report.changes.map(map), exempt };
}

function differencesOf(inspection: Inspection): [field: string, fingerprint: string][] {
  if (inspection.state !== 'compared') return inspection.state === 'missing' ? [['', 'missing']] : [];
  return inspection.findings
    .filter(({ verdict }) => verdict.kind === 'drift' || (verdict.kind === 'exempt' && verdict.cause === 'paused'))
    .map((finding) => [describePath(finding.at.path), fingerprintOf(finding)]);
}
