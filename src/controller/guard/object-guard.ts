import { type Finding, isDrift } from '../../drift/finding.js';
import type { ReleaseContext } from '../../engine/context.js';
import { correct, type Outcome } from '../../engine/heal/correct.js';
import { confirmDrift } from '../../engine/inspect/dry-run.js';
import { inspect, readLive } from '../../engine/inspect/inspect.js';
import { hasDrift, type Inspection, needsWrite } from '../../engine/inspect/inspection.js';
import type { DeclaredObject } from '../../engine/release/release.js';
import { claimOf } from '../../helm/manifest.js';
import { hasMoved } from '../../helm/storage.js';
import { describePath } from '../../manifest/field-path.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import { resourceVersionOf } from '../../manifest/object.js';
import { objectReport } from '../../report/build.js';
import { isSecret, type Redactor } from '../../report/redact.js';
import type { Healing, ObjectReport } from '../../report/report.js';
import { RETRY_MS } from '../../runtime/queue.js';
import { backOff } from '../../util/delay.js';
import { formatTime } from '../../util/duration.js';
import type { Contested, Happening, Subject } from '../events.js';
import { type FightRules, Fights } from './fights.js';
import { FirstSeen } from './first-seen.js';

/** Handing ownership back can be fought over too. */
const OWNERSHIP = 'metadata.managedFields';

/** What one pass over a release gives to its objects. */
export interface Pass {
  readonly context: ReleaseContext;
  readonly subject: Subject;
  readonly heals: boolean;
  readonly redactor: Redactor;
  readonly fightRules: FightRules;
  tell(happening: Happening): void;
}

/** A reason to look at an object: a state that a watch brought, or none, to read it afresh. */
export interface Sighting {
  readonly live?: JsonObject;
  readonly fromEvent?: boolean;
  /** On the clock of `performance.now()`. */
  readonly at: number;
}

/** Guards one object of one revision. Between passes it keeps a digest and a redacted report, never the object. */
export class ObjectGuard {
  pending: Sighting | undefined;
  /** Of the object as a watch last brought it, without its status. */
  digest: string | undefined;
  report: ObjectReport | undefined;
  contested: readonly Contested[] = [];
  /** When to look again even if nothing happens. */
  dueAt: number | undefined;
  checked = false;
  /** True if nothing may be published of it, since nothing shows that it belongs to this release. */
  withheld = false;
  #claimed = false;
  #version = 0;
  #failures = 0;
  #told = '';
  #fights: Fights | undefined;
  #firstSeen = new FirstSeen();
  /** The sighting that is being checked, and the one that `report` shows ahead of its check. */
  #checking: Sighting | undefined;
  #previewed: Sighting | undefined;

  /** `earlier` guarded the same object of the same revision, before the release was read again. */
  constructor(
    readonly object: DeclaredObject,
    earlier?: ObjectGuard,
  ) {
    if (!earlier) return;
    this.contested = earlier.contested;
    this.#claimed = earlier.#claimed;
    this.#told = earlier.#told;
    this.#fights = earlier.#fights;
    this.#firstSeen = earlier.#firstSeen;
  }

  /** True while `report` may be behind the object. A routine list is no reason to think so. */
  get waiting(): boolean {
    const sighting = this.pending ?? this.#checking;
    if (!sighting) return !this.checked;
    const isRoutine = this.checked && sighting.live !== undefined && !sighting.fromEvent;
    return sighting !== this.#previewed && !isRoutine;
  }

  /** True for an event that Keelson's own writes have already overtaken. */
  isStale(live: JsonObject): boolean {
    return Number(resourceVersionOf(live)) <= this.#version;
  }

  /** Reports on an object that is still waiting for its turn to be healed. It writes nothing. */
  async preview(pass: Pass): Promise<void> {
    const { pending: sighting, object } = this;
    const live = sighting?.live;
    if (!sighting || !live || sighting === this.#previewed || this.isStale(live)) return;
    const inspection = await inspect(pass.context, object, async () => live);
    if (!this.#belongs(pass.context, live, inspection)) return;
    if (isSecret(object.ref)) pass.redactor.learn(live);
    this.#previewed = sighting;
    this.#show(pass, inspection, this.report?.heal, sighting);
  }

  /** Returns false if Helm has moved the release, so that nothing can be said by this revision. */
  async check(pass: Pass, sighting: Sighting): Promise<boolean> {
    this.#checking = sighting;
    try {
      return await this.#check(pass, sighting);
    } finally {
      this.#checking = undefined;
      this.#previewed = undefined;
    }
  }

  async #check(pass: Pass, sighting: Sighting): Promise<boolean> {
    const { context } = pass;
    let live: JsonObject | undefined;
    let inspection = await inspect(context, this.object, async () => {
      live = sighting.live ?? (await readLive(context, this.object));
      return live;
    });
    this.checked = true;
    this.dueAt = undefined;
    this.withheld = !this.#belongs(context, live, inspection);
    if (this.withheld) return this.#withhold(inspection, context.cluster.now());
    if (live && isSecret(this.object.ref)) pass.redactor.learn(live);

    const target = { ...this.object.ref, uid: stringAt(live, 'metadata', 'uid') };
    const outcome =
      pass.heals && needsWrite(inspection) ? await this.#heal(pass, inspection, sighting, target) : undefined;
    if (outcome?.result === 'moved') return false;
    if (outcome?.result === 'refused' && outcome.stale) {
      // The watch that tells of the pause, or of the autoscaler, is a moment behind.
      this.dueAt = context.cluster.now() + backOff(++this.#failures, RETRY_MS);
      return true;
    }
    if (!outcome) this.contested = [];
    if (!outcome) inspection = await confirmDrift(context, inspection);
    const after = outcome?.after ?? inspection;
    // Helm's write can arrive here before the news that it is upgrading.
    if (
      (outcome?.result ?? 'unneeded') === 'unneeded' &&
      hasDrift(after) &&
      (await hasMoved(context.cluster.client, context.release.head.ref))
    )
      return false;
    const healing = outcome && 'reason' in outcome ? { result: outcome.result, reason: outcome.reason } : undefined;
    const driftedAgain = outcome !== undefined && !healing && this.#hasUncontestedDrift(after);
    this.#scheduleRetry(after.state === 'error' || healing?.result === 'failed', driftedAgain, context.cluster.now());
    this.#show(pass, after, healing, sighting);
    this.#record(pass, after, target);
    // The digest is of an older state than the one judged, and would hide the same edit if it were made again.
    if (this.#version > Number(resourceVersionOf(sighting.live))) this.digest = undefined;
    return true;
  }

  /** A forged release can name any object, so one elsewhere must name this release in turn. */
  #belongs({ trusted, release }: ReleaseContext, live: JsonObject | undefined, { state }: Inspection): boolean {
    if (trusted || this.object.ref.namespace === release.namespace) return true;
    const { name, namespace } = claimOf(live);
    if (live && state !== 'error') this.#claimed = name === release.name && namespace === release.namespace;
    return this.#claimed;
  }

  #withhold(inspection: Inspection, now: number): true {
    this.report = undefined;
    this.contested = [];
    if (inspection.state === 'error') this.dueAt = now + backOff(++this.#failures, RETRY_MS);
    return true;
  }

  async #heal(
    pass: Pass,
    inspection: Inspection,
    sighting: Sighting,
    object: Happening['object'],
  ): Promise<Outcome | undefined> {
    const { context, subject } = pass;
    const { now } = context.cluster;
    this.#fights ??= new Fights(pass.fightRules);
    const fights = this.#fights;
    const spared = (field: string): boolean => fights.contestedUntil(field, now()) !== undefined;
    const fields = driftedFields(inspection);
    this.#firstSeen.note(inspection, seenAt(sighting, now()));
    let seconds = 0;
    const outcome: Outcome = fields.every(({ field }) => spared(field))
      ? { result: 'unneeded', after: inspection }
      : await correct(context, inspection, {
          recreate: false,
          probe: this.#failures > 0,
          spare: ({ at }: Finding) => spared(describePath(at.path)),
          onWritten: () => {
            seconds = (performance.now() - sighting.at) / 1000;
          },
        });
    if (outcome.result === 'handed-back') fights.corrected(OWNERSHIP, now());
    if (outcome.result === 'healed') {
      for (const { field } of outcome.changes) fights.corrected(field, now());
      pass.tell({
        kind: 'corrected',
        subject,
        object,
        seconds,
        changes: outcome.changes.map((change) => this.#firstSeen.stamp(pass.redactor.change(object, change))),
      });
      this.#firstSeen.clear();
      this.#told = '';
    }

    const before = this.contested;
    this.contested = driftedFields(outcome.after).flatMap(({ field, manager }) => {
      const until = fights.contestedUntil(field, now());
      if (until !== undefined) this.dueAt = Math.min(this.dueAt ?? until, until);
      return until === undefined ? [] : [{ ...this.object.ref, field, manager, retryAt: formatTime(until) }];
    });
    for (const contested of this.contested) {
      if (!before.some(({ field, retryAt }) => field === contested.field && retryAt === contested.retryAt))
        pass.tell({ kind: 'contested', subject, object, contested });
    }
    return outcome;
  }

  #hasUncontestedDrift(inspection: Inspection): boolean {
    return driftedFields(inspection).some(({ field }) => !this.contested.some((one) => one.field === field));
  }

  /** No event tells of an edit that came in the middle of a correction: Keelson's later writes make it look stale. */
  #scheduleRetry(failed: boolean, driftedAgain: boolean, now: number): void {
    this.#failures = failed || driftedAgain ? this.#failures + 1 : 0;
    if (this.#failures > 0)
      this.dueAt = driftedAgain && this.#failures === 1 ? now : now + backOff(this.#failures, RETRY_MS);
  }

  #show({ context, redactor }: Pass, inspection: Inspection, heal: Healing | undefined, sighting: Sighting): void {
    this.#firstSeen.note(inspection, seenAt(sighting, context.cluster.now()));
    this.report =
      inspection.state === 'untouched'
        ? undefined
        : this.#firstSeen.stampAll(objectReport(context, inspection, redactor, heal));
  }

  #record(pass: Pass, after: Inspection, object: Happening['object']): void {
    const { subject } = pass;
    this.#version = Number(
      after.state === 'compared'
        ? resourceVersionOf(after.live)
        : after.state === 'untouched'
          ? after.resourceVersion
          : 0,
    );

    const { changes: drift = [], exempt = [], heal: shown } = this.report ?? {};
    const changes = [
      ...drift,
      ...exempt.flatMap(({ type, ...remark }) => (remark.cause === 'paused' && type ? [{ ...remark, type }] : [])),
    ];
    const reason = shown && 'reason' in shown ? shown.reason : undefined;
    const news =
      changes.length > 0 || reason ? JSON.stringify([changes.map(({ field, by }) => [field, by]), reason]) : '';
    const repeated = news === this.#told;
    this.#told = news;
    if (!repeated && changes.length > 0) pass.tell({ kind: 'detected', subject, object, changes });
    if (reason && shown?.result === 'failed') pass.tell({ kind: 'failed', subject, object, reason, repeated });
    else if (reason && !repeated) pass.tell({ kind: 'refused', subject, object, reason });
  }
}

function seenAt({ at }: Sighting, now: number): string {
  return formatTime(now - (performance.now() - at));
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
