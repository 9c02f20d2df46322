import { setTimeout as sleep } from 'node:timers/promises';
import { describePath } from '../../common/field-path.js';
import type { JsonObject } from '../../common/json.js';
import { collectGarbageIfDue, roughWeight } from '../../common/memory.js';
import { isSecret, uidOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { changesPersonsEntry } from '../../drift/authorship.js';
import { isWorkload } from '../../drift/health/workload.js';
import { isCustom } from '../../drift/special-kinds.js';
import { claimOf } from '../../helm/manifest.js';
import { hasMoved, ReleaseMovedError } from '../../helm/storage.js';
import { type FreeMemory, LARGE_OBJECT_BYTES, LiveBudget } from '../../release/budget.js';
import type { ReleaseContext } from '../../release/context.js';
import { confirmDrift } from '../../release/inspect/dry-run.js';
import { inspect, inspectAndRemember, readLive } from '../../release/inspect/inspect.js';
import { hasDrift, type Inspection, mayShowSecret } from '../../release/inspect/inspection.js';
import type { DeclaredObject } from '../../release/release.js';
import type { Change } from '../../release/state/journal-format.js';
import { objectReport } from '../../report/build.js';
import type { ControllerEventBus, DriftDetail, GuardedReleaseId, Notice } from '../../report/events.js';
import type { Redactor } from '../../report/masking/redactor.js';
import { learnPastSecrets } from '../../report/masking/redactor-for.js';
import type { ObjectReport, ReportedChange } from '../../report/report.js';
import { coveredFields, holdIfPersonInsists, holdsByField, noteChanges } from '../../write/careful/changes.js';
import { verificationsOf } from '../../write/careful/verify.js';
import { correct } from '../../write/correct.js';
import type { Healing } from '../../write/heal.js';
import { noteHeldFields } from '../../write/holds.js';
import type { ManualChanges } from './hotfix/manual-changes.js';
import { belongs, isStale, step } from './object-machine.js';
import type { Effect, InspectionResult, ObjectEvent, ObjectState, Trigger } from './object-state.js';
import type { ReleaseViews } from './release-views.js';

/** A Secret is often rotated by deleting and creating it. Restoring it in between would make the creation fail. */
const SECRET_REPLACEMENT_MS = 3000;

/** A pod that was made in time can show its failure after the verification's end, as after a long pull of its image. */
const LATE_FAILURE_MS = 600_000;

/** The budget for objects that wait to be checked. Memory belongs to the process, so all clusters share it. */
const waitingBudget = new LiveBudget();

/** What the guard of a release gives to the guards of its objects. */
export interface ReleaseScope {
  readonly context: ReleaseContext;
  readonly subject: GuardedReleaseId;
  readonly redactor: Redactor;
  readonly events: ControllerEventBus;
  readonly views: ReleaseViews;
  readonly manualChanges: ManualChanges;
  wake(urgent: boolean): void;
  /** Lets the heals of other releases go first, unless this one has more objects to check. */
  stepAside(): Promise<void>;
}

type Work = Exclude<Effect, { type: 'wake' | 'announce' }>;

/** Holds the state of one object, and carries out the effects that `step` asks for. */
export class ObjectGuard {
  #state: ObjectState;
  #uid: string | undefined;
  /** Settles once the last state of the deleted object has been judged. */
  #lastStateJudged: Promise<void> | undefined;
  /** By `performance.now()`, until when a deleted Secret may be in the middle of being replaced. */
  #replaceableUntil = 0;
  #free: FreeMemory | undefined;
  /**
   * A state with a person's edit, which another write replaced before its check. Only it may name that person's tool.
   */
  #superseded: { readonly live: JsonObject; readonly free: FreeMemory } | undefined;

  constructor(
    readonly object: DeclaredObject,
    readonly scope: ReleaseScope,
    state: ObjectState,
  ) {
    this.#state = state;
  }

  get state(): ObjectState {
    return this.#state;
  }

  /** The object, as a Kubernetes Event names it. */
  get involved(): Notice['object'] {
    return { ...this.object.ref, uid: this.#uid };
  }

  /** Applies an event to the state. During a check, it returns the next step that needs a request. */
  send(event: ObjectEvent): Work | undefined {
    const { context, wake } = this.scope;
    const [state, ...effects] = step(this.#state, event, context.cluster.now());
    const waiting = this.#state.pending?.live;
    if (event.type === 'watched') this.#noteStatus(event.live);
    this.#state = state;
    if (event.type === 'watched' && waiting && state.pending?.live === event.live)
      this.#keepIfSuperseded(waiting, event.live);
    if (state.pending?.live !== waiting) this.#chargeWaiting(state.pending?.live);
    for (const effect of effects) {
      if (effect.type === 'wake') wake(effect.urgent);
      else if (effect.type === 'announce') this.announce(effect.detail);
      else return effect;
    }
    return undefined;
  }

  announce(detail: DriftDetail): void {
    const { views, subject } = this.scope;
    views.announce({ ...detail, subject, object: this.involved });
  }

  requestRead(urgent = false): void {
    this.send({ type: 'read-requested', urgent, at: performance.now() });
  }

  /** Asks for a pass if the rollout of one of this workload's heals is being followed. */
  wakeIfFollowed(): void {
    const { context, wake } = this.scope;
    const now = context.cluster.now();
    if (verificationsOf(context, this.object.key).some(({ until }) => now < until + LATE_FAILURE_MS)) wake(false);
  }

  /** Frees the memory of an object that waits to be checked. The check then reads it again. */
  dropWaitingObject(): void {
    this.#takeSuperseded();
    this.send({ type: 'evicted' });
  }

  /** Takes the object's last state. It is read again, since it may only have lost the label that the watch selects by. */
  noteDeletion(last: JsonObject): void {
    const { context } = this.scope;
    const { seen, permit, settings } = context;
    // Helm may have given it to another release just before it was deleted.
    seen.noteClaim(this.object.key, last);
    // An edit that is still waiting to be checked may be one that has to stay held.
    if (this.#state.pending)
      this.#lastStateJudged = inspect(context, this.object, async () => last).then(({ inspection }) =>
        noteHeldFields(context, inspection),
      );
    const mayBeReplaced =
      isSecret(this.object.ref) && permit.mode === 'heal' && !settings.unattended.includes('secret');
    if (mayBeReplaced) {
      this.#replaceableUntil = performance.now() + SECRET_REPLACEMENT_MS;
      setTimeout(() => this.requestRead(true), SECRET_REPLACEMENT_MS).unref();
    } else this.requestRead(true);
  }

  /** Checks the object if it has changed or is due. It throws if Helm has changed the release meanwhile. */
  async check(heals: boolean): Promise<void> {
    const superseded = this.#takeSuperseded();
    if (superseded) await this.#learnAuthorsFrom(superseded);
    let work = this.send({ type: 'check-started', at: performance.now() });
    if (work?.type !== 'inspect') return;
    const { trigger } = work;
    try {
      while (work) work = this.send(await this.#perform(work, trigger, heals));
    } catch (error) {
      this.send({ type: 'interrupted' });
      throw error;
    }
  }

  /** Reports on an object that is still waiting to be healed. It writes nothing. */
  async preview(): Promise<void> {
    const { pending: trigger, previewed, report } = this.#state;
    if (!trigger?.live || trigger === previewed || isStale(this.#state, trigger.live)) return;
    const result = await this.#inspect(trigger);
    await this.readyToShow(result.inspection);
    this.send({ ...result, type: 'previewed', trigger, report: this.#report(result.inspection, report?.heal) });
  }

  /**
   * Reads the Secrets of earlier revisions, if these findings could show one of their values. That takes a request for
   * each revision, once, so it comes after the write of a heal or the webhook's answer.
   */
  async readyToShow(inspection: Inspection): Promise<void> {
    const { context, redactor } = this.scope;
    if (mayShowSecret(inspection)) await learnPastSecrets(context, redactor);
  }

  /** A new status starts no check of a workload, but it may show that the rollout of a heal has failed. */
  #noteStatus(live: JsonObject): void {
    const { seen, cluster } = this.scope.context;
    if (!isWorkload(this.object.ref)) return;
    seen.noteWorkload(this.object.key, live, cluster.now());
    this.wakeIfFollowed();
  }

  #chargeWaiting(live: JsonObject | undefined): void {
    this.#free?.();
    this.#free = live && waitingBudget.take(this.scope.subject.namespace, roughWeight(live));
    if (live && !this.#free) this.dropWaitingObject();
  }

  /**
   * An operator writes its custom resource back within milliseconds, and becomes the manager of what a person added.
   */
  #keepIfSuperseded(waiting: JsonObject, next: JsonObject): void {
    const { context, subject } = this.scope;
    if (!isCustom(this.object.ref) || !changesPersonsEntry(waiting, next, context.settings.manualManagers)) return;
    this.#takeSuperseded();
    const free = waitingBudget.take(subject.namespace, roughWeight(waiting));
    this.#superseded = free && { live: waiting, free };
  }

  /** The present state may already have been judged without these authors, so it is read again. */
  async #learnAuthorsFrom(superseded: JsonObject): Promise<void> {
    const { context } = this.scope;
    const { observations } = await inspect(context, this.object, async () => superseded);
    const knownDrift = observations.at(-1)?.knownDrift;
    if (!knownDrift || knownDrift.isEmpty) return;
    context.seen.noteKnownDrift([[this.object.key, knownDrift]]);
    this.requestRead(true);
  }

  #takeSuperseded(): JsonObject | undefined {
    const superseded = this.#superseded;
    this.#superseded = undefined;
    superseded?.free();
    return superseded?.live;
  }

  async #perform(work: Work, trigger: Trigger, heals: boolean): Promise<ObjectEvent> {
    const { context, manualChanges } = this.scope;
    const { cluster, release } = context;
    const isContested = (field: string): boolean =>
      this.#state.fights.contestedUntil(field, cluster.now()) !== undefined;
    if (work.type === 'inspect') {
      // An event may still show the object from before the upgrade.
      const isUpgraded = manualChanges.awaitsJudgement(context, this.object.key);
      const { live, ...result } = await this.#inspect(isUpgraded ? { at: trigger.at } : trigger);
      await manualChanges.compare(this.scope, result.inspection, live, belongs(this.#state, result));
      if (heals && belongs(this.#state, result)) holdIfPersonInsists(context, result.inspection, isContested);
      return { ...result, type: 'inspected', heals, held: coveredFields(context, result.inspection) };
    }
    if (work.type === 'verify') {
      const { attempted, checksRelease, healing } = work;
      const after = attempted ? work.after : await confirmDrift(context, work.after);
      // Helm's write can arrive here before the watch on its storage shows the upgrade.
      if (checksRelease && hasDrift(after) && (await hasMoved(cluster.client, release.head.ref)))
        throw new ReleaseMovedError(release.head.ref);
      noteHeldFields(context, after);
      await noteChanges(context, after);
      manualChanges.remember(context, after);
      // The edit that began the fight may have come while the last one was being corrected.
      if (attempted && holdIfPersonInsists(context, after, isContested)) this.requestRead();
      // A hold is stored before it is announced, so that it outlasts a crash. The end of the pass reports a failure.
      if (heals && !context.permit.refusal) await context.held.save().catch(() => undefined);
      await this.readyToShow(after);
      const report = this.#report(after, healing);
      return { type: 'verified', inspection: after, attempted, report, seenAt: this.#timeOf(trigger) };
    }
    // The check may have come before the Secret's replacement. If it is back after the wait, the create conflicts.
    const early = work.inspection.state === 'missing' ? this.#replaceableUntil - performance.now() : 0;
    if (early > 0) await sleep(early);
    let seconds = 0;
    const held = coveredFields(context, work.inspection);
    const outcome = await correct(context, work.inspection, {
      recreate: false,
      probe: work.probe,
      byWatch: true,
      followMs: context.settings.verifyMs,
      spare: ({ at }) => isContested(describePath(at.path)) && !held.has(describePath(at.path)),
      onWritten: () => {
        seconds = (performance.now() - trigger.at) / 1000;
      },
    });
    if (outcome.result === 'moved') throw new ReleaseMovedError(release.head.ref);
    if (mayShowSecret(work.inspection) && this.scope.redactor.unknownRevisions.length > 0) await this.scope.stepAside();
    await this.readyToShow(work.inspection);
    const changes = outcome.result === 'healed' ? this.#maskedChanges(outcome.changes, work.inspection) : [];
    return { type: 'corrected', outcome, changes, seconds, held: holdsByField(context, outcome.after) };
  }

  /** Masks the healed changes. The journal has no risks, so they are taken from the inspection before the heal. */
  #maskedChanges(healed: readonly Change[], before: Inspection): ReportedChange[] {
    const risks = new Map(this.#report(before, undefined)?.changes.map(({ field, risk }) => [field, risk]));
    const paths = new Map(
      before.state === 'compared' ? before.findings.map(({ at }) => [describePath(at.path), at.path]) : [],
    );
    return healed.map((one) => {
      const change = this.scope.redactor.change(this.object.ref, one, paths.get(one.field));
      const risk = risks.get(change.field);
      return risk ? { ...change, risk } : change;
    });
  }

  async #inspect(trigger: Trigger): Promise<InspectionResult & { readonly live?: JsonObject }> {
    const { context, redactor } = this.scope;
    const { release, permit } = context;
    const { ref } = this.object;
    await this.#lastStateJudged;
    let live: JsonObject | undefined;
    const found = await inspectAndRemember(context, this.object, async () => {
      live = trigger.live ?? (await readLive(context, this.object));
      if (live && isWorkload(ref)) context.seen.noteWorkload(this.object.key, live, context.cluster.now());
      return live;
    });
    noteHeldFields(context, found);
    // A change is not healed while it is not known whether it is a rescue.
    const inspection = await noteChanges(context, found, Date.parse(this.#timeOf(trigger))).then(
      (): Inspection => found,
      (error: unknown): Inspection => ({ state: 'error', object: this.object, error }),
    );
    const { name, namespace } = claimOf(live);
    const namesRelease =
      live && inspection.state !== 'error' ? name === release.name && namespace === release.namespace : undefined;
    const given = permit.trusted || ref.namespace === release.namespace;
    const result: InspectionResult = {
      inspection,
      belongs: given ? 'given' : namesRelease,
      seenAt: this.#timeOf(trigger),
    };
    if (live && belongs(this.#state, result)) {
      if (isSecret(ref)) redactor.learnSecretData(live.data);
      else if (inspection.state === 'compared') redactor.learnFrom(ref, live);
    }
    this.#uid = uidOf(live);
    if (inspection.state === 'compared' && roughWeight(live) > LARGE_OBJECT_BYTES) await collectGarbageIfDue();
    return { ...result, live };
  }

  #report(inspection: Inspection, heal: Healing | undefined): ObjectReport | undefined {
    const { context, redactor } = this.scope;
    return inspection.state === 'untouched' ? undefined : objectReport(context, inspection, redactor, heal);
  }

  #timeOf({ at }: Trigger): string {
    return formatTime(this.scope.context.cluster.now() - (performance.now() - at));
  }
}
