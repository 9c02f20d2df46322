import type { Cluster } from '../../engine/cluster.js';
import { type AutoscalerSource, ReleaseContext } from '../../engine/context.js';
import { mayQuoteSecret } from '../../engine/inspect/may-show-secret.js';
import type { WriteOptions } from '../../engine/permit.js';
import { OverBudgetError, type ReleaseBudget } from '../../engine/release/budget.js';
import { readEarlierSecrets } from '../../engine/release/earlier-secrets.js';
import { LARGE_OBJECT_BYTES } from '../../engine/release/live-budget.js';
import { type RecordSource, type Release, resourceOf } from '../../engine/release/release.js';
import { activePauses, nextChange } from '../../engine/state/pauses.js';
import type { StateSummary } from '../../engine/state/state-format.js';
import { knownDriftIn, StoredObservations } from '../../engine/state/stored-observations.js';
import type { Declarers } from '../../engine/strays/declarers.js';
import { ignoredHistoryWarning, isHeld, releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { KindNotServedError } from '../../kube/discovery.js';
import type { Mode, Policy } from '../../policy/policy.js';
import { combine } from '../../policy/settings.js';
import { shownPauses, uncheckedReport } from '../../report/build.js';
import { Redactor } from '../../report/redact.js';
import type { ReleaseReport } from '../../report/report.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { type Events, type RecordAccess, type Subject, subjectKey } from '../events.js';
import type { EarlierReport } from '../publish/earlier-report.js';
import type { Surroundings } from '../strays/surroundings.js';
import type { FightRules } from './fights.js';
import { type KindWatches, problemOf, type Subscription } from './kind-watches.js';
import { ObjectGuard } from './object-guard.js';
import { initialState, isWaiting } from './object-state.js';
import { announceUninstall, recordAccess } from './record-access.js';
import { isLasting, ReleaseLoader } from './release-loader.js';
import { guardedReport, whyNotHealing } from './release-view.js';
import { weightOfReports } from './report-weight.js';

/** A pass that takes longer than this reports as it goes. Shorter ones write their report once. */
const PROGRESS_MS = 1000;

export interface GuardRules extends WriteOptions {
  readonly mode?: 'warn' | 'heal';
  readonly fights: FightRules;
}

/** What the guard of a cluster gives to the guard of each release. */
export interface ClusterScope {
  readonly cluster: Cluster;
  readonly rules: GuardRules;
  readonly kinds: KindWatches;
  readonly surroundings: Surroundings;
  readonly events: Events;
  readonly autoscalers: AutoscalerSource;
  readonly records: RecordSource;
  readonly budget: ReleaseBudget;
  readonly log: Logger;
  declarers(): Declarers;
  stepAside(release: Subject): Promise<void>;
  earlierReport(release: Subject): EarlierReport | undefined;
  policiesFor(release: Release): readonly Policy[];
  /** False while policies may be out of date. Nothing is judged then. */
  policiesKnown(): boolean;
}

interface Loaded {
  readonly context: ReleaseContext;
  readonly observations: StoredObservations;
  readonly guards: readonly ObjectGuard[];
  readonly subscriptions: readonly Subscription[];
}

/** Follows one release through its revisions, and looks at those of its objects that have changed. */
export class ReleaseGuard {
  readonly #loader: ReleaseLoader;
  #loaded: Loaded | undefined;
  /** It outlives revisions, as the values that it has learnt may. */
  #redactor = Redactor.create('watch');
  #access: RecordAccess | undefined;
  #maskedAt = 0;
  #outdated = false;
  #historyWarning: string | undefined;
  #pauses = '[]';
  #pausesChangeAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly scope: ClusterScope,
    readonly subject: Subject,
    private readonly wake: (urgent: boolean) => void,
  ) {
    this.#loader = new ReleaseLoader(scope, subject, this.#republish);
  }

  get guards(): readonly ObjectGuard[] {
    return this.#loaded?.guards ?? [];
  }

  get access(): RecordAccess | undefined {
    return this.#access;
  }

  get mode(): Mode {
    return this.#loaded?.context.permit.mode ?? this.scope.rules.mode ?? 'warn';
  }

  /** When a pass is next needed even if nothing happens. */
  get dueAt(): number | undefined {
    const soonest = this.guards.reduce(
      (time, { state: { dueAt = time } }) => Math.min(time, dueAt),
      this.#pausesChangeAt,
    );
    return Number.isFinite(soonest) ? soonest : undefined;
  }

  /** For when the kinds that the server serves have changed. */
  reload(): void {
    this.#outdated = true;
    this.wake(false);
  }

  close(): void {
    for (const subscription of this.#loaded?.subscriptions ?? []) this.scope.kinds.cancel(subscription);
    this.#loaded = undefined;
    this.scope.surroundings.setAside(this.subject);
  }

  /** For a resync. */
  retryIfOverBudget(): void {
    this.#loader.retryIfOverBudget();
  }

  /** For when the release is gone, or no longer guarded. */
  freeMemory(): void {
    this.#loader.close();
  }

  /** Throws if the pass should be repeated. */
  async reconcile(stored: StoredRelease, state: StateSummary | undefined): Promise<void> {
    this.#pausesChangeAt = Number.POSITIVE_INFINITY;
    this.#warnOfIgnoredHistory(stored);
    if (this.#loader.evicted) this.#unload();
    if (isHeld(stored.head)) {
      this.#setAside();
      this.#outdated = true;
      return this.#publishHeld(stored, state);
    }
    const loaded = await this.#load(stored);
    if (!loaded) return this.#publishState(state);
    const { context, observations } = loaded;
    context.applyState(state);
    await observations.restore().catch((error: unknown) => {
      this.#publish(uncheckedReport({ state: 'error', stored, error }));
      throw error;
    });
    const wasOff = this.mode === 'off';
    const newPolicies = context.applyPolicies(this.scope.policiesFor(context.release));
    this.#redactor.maskBy(context.settings.mask);
    const unknown = context.pauses.some(mayQuoteSecret) ? this.#redactor.unknownRevisions : [];
    if (unknown.length > 0)
      this.#redactor.learnEarlier(await readEarlierSecrets(context.cluster, unknown, context.release));
    const pauses = JSON.stringify(context.pauses);
    if (newPolicies || pauses !== this.#pauses)
      for (const guard of this.guards) if (guard.state.checked || (newPolicies && wasOff)) guard.requestRead();
    this.#pauses = pauses;
    this.#pausesChangeAt = nextChange(context.state?.pauses ?? [], context.settings, context.cluster.now());
    this.#publishState(state);
    const { mode } = this;
    if (mode === 'off') {
      this.#setAside();
      const reason = `${context.settings.mode?.setBy} turns drift detection off.`;
      return this.#publish(uncheckedReport({ state: 'skipped', stored, reason }));
    }
    // After a failure the cluster is a mix of revisions, and what to go back to is a person's decision.
    const heals = mode === 'heal' && stored.head.status === 'deployed';
    const storesHolds = (mode === 'heal' || this.scope.rules.mode === 'heal') && !context.permit.refusal;
    if (!(await this.#pass(loaded, heals).finally(() => storesHolds && observations.saveHolds())))
      return this.wake(true);
    if (storesHolds) await this.#saveWhatWasSeen(observations);
    if (heals && !context.permit.refusal) await this.#trimJournal(context);
    const unresolved = context.release.objects
      .map(resourceOf)
      .find((one) => one instanceof KeelsonError && !(one instanceof KindNotServedError));
    this.#outdated ||= unresolved !== undefined;
    if (unresolved) throw unresolved;
  }

  readonly #stepAside = async (): Promise<void> => {
    if (!this.guards.some(({ state }) => state.pending && !state.checking)) await this.scope.stepAside(this.subject);
  };

  readonly #republish = (): void => this.wake(false);

  #warnOfIgnoredHistory(stored: StoredRelease): void {
    const warning = ignoredHistoryWarning(stored);
    if (warning && warning !== this.#historyWarning)
      this.scope.log.warn({ release: subjectKey(this.subject) }, warning);
    this.#historyWarning = warning;
  }

  #setAside(): void {
    for (const guard of this.guards) guard.send({ type: 'set-aside' });
    this.scope.surroundings.setAside(this.subject);
  }

  /** Looks at each object that needs it, and says how far it is if that takes long. False if it has to start anew. */
  async #pass(loaded: Loaded, heals: boolean): Promise<boolean> {
    const { context, guards } = loaded;
    let overdue = false;
    const progress = setInterval(() => {
      overdue = true;
      this.#publishFindings(loaded, true);
    }, PROGRESS_MS);
    try {
      for (const guard of guards) {
        if (this.#loader.evicted) return false;
        if (overdue && heals) {
          for (const other of guards) await other.preview();
          this.#publishFindings(loaded, true);
          overdue = false;
        }
        // A pass over many objects is long, and the rest of it belongs to the new policies.
        if (guard.state.pending && heals && !(await context.permitHolds())) return false;
        await guard.check(heals);
        // Large reports add up to more than the budget within a second.
        if (weightOfReports([guard]) > LARGE_OBJECT_BYTES) this.#chargeFindings(guards);
      }
      if (!guards.every(({ state }) => state.checked)) return true;
      this.#publishFindings(loaded, false);
      this.scope.surroundings.follow({
        context,
        subject: this.subject,
        redactor: this.#redactor,
        overreaches: guards.some(({ state }) => state.withheld),
        wake: this.#republish,
      });
      return true;
    } catch (error) {
      if (!(error instanceof ReleaseMovedError)) this.#publishFindings(loaded, true, messageOf(error));
      throw error;
    } finally {
      clearInterval(progress);
    }
  }

  /** A pause outlasts an upgrade, so it is shown during one too. */
  async #publishHeld(stored: StoredRelease, state: StateSummary | undefined): Promise<void> {
    const context = this.#loaded?.context;
    context?.applyState(state);
    const set = (context ? context.state : state)?.pauses ?? [];
    const [settings, now] = [context?.settings ?? combine([]), this.scope.cluster.now()];
    this.#pausesChangeAt = nextChange(set, settings, now);
    this.#publishState(state);
    const pauses = activePauses(set, settings, now);
    const secrets = await readEarlierSecrets(this.scope.cluster, pauses.some(mayQuoteSecret) ? stored.revisions : []);
    this.#publish(uncheckedReport({ state: 'held', stored, pauses, secrets }));
  }

  /** Undefined for a release that is damaged or over budget. A change to its storage, or free memory, brings the next pass. */
  async #load(stored: StoredRelease): Promise<Loaded | undefined> {
    const { cluster, kinds, autoscalers, rules, events } = this.scope;
    const current = this.#loaded;
    const versionOf = ({ head, ignoredHead }: StoredRelease): string =>
      `${head.resourceVersion} ${ignoredHead?.resourceVersion}`;
    if (!this.#outdated && current && versionOf(current.context.release.stored) === versionOf(stored)) return current;
    this.#outdated = false;
    const release = await this.#loader.load(stored).catch((error: unknown) => {
      if (error instanceof OverBudgetError) this.#unload();
      else this.close();
      if (!(error instanceof ReleaseMovedError)) this.#publish(uncheckedReport({ state: 'error', stored, error }));
      if (isLasting(error)) return undefined;
      throw error;
    });
    if (!release) return undefined;
    const context = new ReleaseContext(cluster, release, {
      requester: { ...rules, purpose: 'watch' },
      policies: this.scope.policiesFor(release),
      policiesNow: () => (this.scope.policiesKnown() ? this.scope.policiesFor(release) : undefined),
      autoscalers,
      declarers: this.scope.declarers,
      users: current?.context.users,
    });
    const before = current?.context.release.head;
    const sameInstallation = before?.firstDeployedAt === release.head.firstDeployedAt;
    const sameRevision = sameInstallation && before.ref.revision === stored.head.revision;
    const observations = new StoredObservations(context);
    if (current && sameInstallation) observations.takeOver(current.observations, sameRevision);
    else context.seen.noteKnownDrift(knownDriftIn(this.scope.earlierReport(this.subject)?.objects ?? []));
    const earlier = new Map(
      current && sameRevision ? current.guards.map(({ object, state }) => [object.key, state]) : [],
    );
    const shared = {
      context,
      subject: this.subject,
      redactor: this.#redactor,
      events,
      wake: this.wake,
      stepAside: this.#stepAside,
    };
    const guards = release.objects.map(
      (object) => new ObjectGuard(object, shared, initialState(rules.fights, earlier.get(object.key))),
    );
    const subscriptions = guards.flatMap((guard) => {
      const resource = resourceOf(guard.object);
      if (!(resource instanceof KeelsonError)) return [kinds.subscribe(resource, guard)];
      // No watch will bring it. The pass that follows is its turn, so nothing is woken.
      guard.send({ type: 'unwatchable', at: performance.now() });
      return [];
    });
    // Only now, so that a watch which both revisions need stays open.
    this.close();
    this.#loaded = { context, observations, guards, subscriptions };
    this.#redactor.follow(release);
    this.scope.surroundings.declare(release);
    this.#followInstallation(release);
    return this.#loaded;
  }

  /** Lets go of everything that holds on to the release's objects. Its journal can still be read, without values. */
  #unload(): void {
    const { cluster, surroundings } = this.scope;
    this.close();
    surroundings.forget(releaseKey(this.subject));
    if (this.#access?.redactor === this.#redactor)
      this.#access = recordAccess(cluster, this.subject, this.#access.firstDeployedAt);
    this.#redactor = Redactor.create('watch');
    this.#maskedAt = 0;
  }

  #followInstallation({ head: { firstDeployedAt, ref } }: Release): void {
    const { cluster, events } = this.scope;
    const isSame = this.#access?.firstDeployedAt === firstDeployedAt;
    if (isSame && this.#access?.redactor === this.#redactor) return;
    // It was installed again between two passes. The new release's heals do not wait for the old one's records.
    if (this.#access && !isSame) void announceUninstall(events, this.subject, this.#access);
    const known = { redactor: this.#redactor, knownFrom: ref.revision };
    this.#access = recordAccess(cluster, this.subject, firstDeployedAt, known);
  }

  #publishState(summary: StateSummary | undefined): void {
    const access = this.#access;
    const state = summary?.firstDeployedAt === access?.firstDeployedAt ? summary : undefined;
    if (access) this.scope.events.emit({ kind: 'state-seen', subject: this.subject, access, state });
  }

  async #saveWhatWasSeen(observations: StoredObservations): Promise<void> {
    await observations.saveRemembered();
    await observations.saveAuthors().catch((error: unknown) => {
      const message = `Who made the release's drift could not be stored, so only this process knows it. ${messageOf(error)}`;
      this.scope.log.warn({ release: subjectKey(this.subject) }, message);
    });
  }

  async #trimJournal(context: ReleaseContext): Promise<void> {
    const dropped = await context.store.endPass();
    if (dropped) this.scope.log.warn({ release: subjectKey(this.subject) }, dropped);
  }

  #publishFindings({ context, guards, subscriptions }: Loaded, midPass: boolean, failure?: string): void {
    // First, since it may bring the Secrets of hooks.
    const around = this.scope.surroundings.reportOn(this.subject, this.#redactor);
    this.#maskAgain();
    this.#chargeFindings(guards);
    const waiting = guards.filter(({ state }) => midPass && isWaiting(state));
    const problems = [
      ...subscriptions.map(problemOf),
      this.scope.rules.mode === 'warn' ? undefined : context.settings.unreadable,
      failure && this.#redactor.message(failure),
    ].filter((problem) => problem !== undefined);
    this.#publish({ ...guardedReport(context, guards, waiting, problems), ...around }, waiting.length);
  }

  #chargeFindings(guards: readonly ObjectGuard[]): void {
    this.#loader.chargeFindings(weightOfReports(guards) + this.#redactor.weight);
  }

  /** A value can turn up in a Secret long after it was found somewhere else. */
  #maskAgain(): void {
    if (this.#maskedAt === this.#redactor.version) return;
    this.#maskedAt = this.#redactor.version;
    for (const guard of this.guards)
      if (guard.state.report) guard.send({ type: 'masked', report: this.#redactor.objectAgain(guard.state.report) });
    this.scope.events.emit({ kind: 'secrets-learnt', subject: this.subject, redactor: this.#redactor });
  }

  #publish(report: ReleaseReport, unchecked = 0): void {
    const { subject, mode } = this;
    const context = this.#loaded?.context;
    const view = {
      subject,
      report: { ...report, pauses: shownPauses(report.pauses, this.#redactor) },
      mode,
      notHealing: mode === 'heal' ? whyNotHealing(report, context?.settings ?? combine([])) : undefined,
      unchecked,
      contested: report.checked > 0 ? this.guards.flatMap(({ state }) => state.contested) : [],
      ignoresOptOuts: context?.settings.allowOptOut === false,
      usedRules: [...(context?.seen.usedRules ?? [])].map(({ label }) => label),
    };
    this.scope.events.emit({ kind: 'release-checked', view });
  }
}
