import { KeelsonError, messageOf } from '../../common/errors.js';
import { ignoredHistoryWarning, isHeld, releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { KindNotServedError } from '../../kube/discovery.js';
import type { Mode } from '../../policy/policy.js';
import { combine } from '../../policy/settings.js';
import { OverBudgetError } from '../../release/budget.js';
import type { ReleaseContext } from '../../release/context.js';
import { readEarlierSecrets } from '../../release/earlier-secrets.js';
import { resourceOf } from '../../release/release.js';
import { activePauses, mayQuoteSecret, nextChange } from '../../release/state/pauses.js';
import type { StateSummary } from '../../release/state/state-format.js';
import { type GuardedReleaseId, guardedReleaseKey } from '../../report/events.js';
import { RevisionAnnouncer } from '../../revisions/index.js';
import { ManualChanges } from './hotfix/manual-changes.js';
import { PauseFollower } from './hotfix/pause-follower.js';
import type { ObjectGuard } from './object-guard.js';
import { isLasting, ReleaseLoader } from './release-loader.js';
import { ReleasePublisher } from './release-publisher.js';
import { modeOf, Revision } from './revision.js';
import type { ClusterScope } from './scope.js';

/** A pass that takes longer than this reports as it goes. Shorter ones write their report once. */
const PROGRESS_MS = 1000;

/**
 * Runs the passes over one release. A pass loads the revision if it is new, applies the policies and pauses, and checks
 * each object that has changed. `ReleaseLoader` reads the records, and `ReleasePublisher` masks and emits the findings.
 */
export class ReleaseGuard {
  readonly loader: ReleaseLoader;
  readonly publisher: ReleasePublisher;
  readonly #pauseFollower: PauseFollower;
  readonly #manualChanges: ManualChanges;
  readonly #announcer: RevisionAnnouncer;
  #revision: Revision | undefined;
  /** True if the next pass has to load the revision again, even if its records are as they were. */
  #outdated = false;
  #historyWarning: string | undefined;
  #pauses = '[]';
  #pausesChangeAt = Number.POSITIVE_INFINITY;
  #verifierDueAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly scope: ClusterScope,
    readonly subject: GuardedReleaseId,
    private readonly wake: (urgent: boolean) => void,
    /** When `watch` started, if the release has appeared since. */
    appearedAfter: number | undefined,
  ) {
    this.#announcer = new RevisionAnnouncer(scope.events, subject, appearedAfter);
    this.loader = new ReleaseLoader(scope, subject, this.#republish);
    this.#pauseFollower = new PauseFollower(scope, subject);
    this.#manualChanges = new ManualChanges(this.#pauseFollower.noteUpgraded);
    this.publisher = new ReleasePublisher(scope, subject, this.loader, () => this.#revision, this.#manualChanges);
  }

  get guards(): readonly ObjectGuard[] {
    return this.#revision?.guards ?? [];
  }

  get context(): ReleaseContext | undefined {
    return this.#revision?.context;
  }

  get mode(): Mode {
    return modeOf(this.#revision, this.scope);
  }

  /** When a pass is next needed even if nothing happens. */
  get dueAt(): number | undefined {
    const soonest = this.guards.reduce(
      (time, { state: { dueAt = time } }) => Math.min(time, dueAt),
      Math.min(this.#pausesChangeAt, this.#verifierDueAt),
    );
    return Number.isFinite(soonest) ? soonest : undefined;
  }

  /** Has the revision loaded again, as when the kinds that the server serves have changed. */
  reload(): void {
    this.#outdated = true;
    this.wake(false);
  }

  closeRevision(): void {
    this.#revision?.close();
    this.#revision = undefined;
    this.scope.beyondManifest.suspend(this.subject);
  }

  /** Has every object judged again at the next list, and retries what could not be loaded. */
  resync(): void {
    if (this.guards.some(({ state }) => state.report?.state === 'error')) this.reload();
    this.loader.retryIfOverBudget();
    for (const guard of this.guards) guard.send({ type: 'resync' });
  }

  /** Runs one pass over the release. It throws if the pass should be repeated. */
  async reconcile(stored: StoredRelease, state: StateSummary | undefined): Promise<void> {
    this.#pausesChangeAt = this.#verifierDueAt = Number.POSITIVE_INFINITY;
    this.#warnOfIgnoredHistory(stored);
    this.#announcer.begin(stored);
    if (this.loader.evicted) this.#unload();
    if (isHeld(stored.head)) {
      this.#suspend();
      this.#outdated = true;
      return this.#publishHeld(stored, state);
    }
    const revision = await this.#load(stored);
    if (!revision) return this.publisher.publishState(state);
    const { context, observations } = revision;
    context.applyState(this.#pauseFollower.inForce(state));
    await this.#restore(revision).catch((error: unknown) => {
      this.publisher.publishUnchecked({ state: 'error', stored, error });
      throw error;
    });
    await this.#applyPolicies(revision);
    this.publisher.publishState(state);
    this.publisher.announceIfStopped(context);
    const { mode } = this;
    if (mode === 'off') {
      this.#manualChanges.clear();
      this.#suspend();
      const reason = `${context.settings.mode?.setBy} turns drift detection off.`;
      return this.publisher.publishUnchecked({ state: 'skipped', stored, reason });
    }
    // After a failure the cluster is a mix of revisions, and what to go back to is a person's decision.
    const heals = mode === 'heal' && stored.head.status === 'deployed';
    const storesHolds = (mode === 'heal' || this.scope.rules.mode === 'heal') && !context.permit.refusal;
    if (!(await this.#pass(revision, heals).finally(() => storesHolds && observations.saveHolds())))
      return this.wake(true);
    if (storesHolds) await this.#saveWhatWasSeen(revision);
    const followAt = await this.#pauseFollower.follow(context, revision.guards, storesHolds);
    this.#pausesChangeAt = Math.min(this.#pausesChangeAt, followAt);
    await this.#announcer.announce(context, storesHolds);
    const droppedEntries = heals && !context.permit.refusal && (await context.store.endPass());
    if (droppedEntries) this.#warn(droppedEntries);
    const unresolved = context.release.objects
      .map(resourceOf)
      .find((one) => one instanceof KeelsonError && !(one instanceof KindNotServedError));
    this.#outdated ||= unresolved !== undefined;
    if (unresolved) throw unresolved;
  }

  /** Reads what the state has that this process does not know yet. `keelson heal` can add and end holds at any time. */
  async #restore({ context, observations, guards }: Revision): Promise<void> {
    await observations.restore();
    const held = await context.held.refresh(context.state);
    for (const guard of guards) if (guard.state.checked && held.includes(guard.object.key)) guard.requestRead();
  }

  /** Has the objects read again if the policies or the pauses have changed. */
  async #applyPolicies({ context, guards }: Revision): Promise<void> {
    const wasOff = this.mode === 'off';
    const newPolicies = context.applyPolicies(this.scope.policiesFor(context.release));
    await this.publisher.prepareMasks(context);
    const pauses = JSON.stringify(context.pauses);
    if (newPolicies || pauses !== this.#pauses)
      for (const guard of guards) if (guard.state.checked || (newPolicies && wasOff)) guard.requestRead();
    this.#pauses = pauses;
    this.#pausesChangeAt = nextChange(context.state?.pauses ?? [], context.settings, context.cluster.now());
  }

  readonly #stepAside = async (): Promise<void> => {
    if (!this.guards.some(({ state }) => state.pending && !state.checking)) await this.scope.stepAside(this.subject);
  };

  readonly #republish = (): void => this.wake(false);

  #warnOfIgnoredHistory(stored: StoredRelease): void {
    const warning = ignoredHistoryWarning(stored);
    if (warning && warning !== this.#historyWarning) this.#warn(warning);
    this.#historyWarning = warning;
  }

  #suspend(): void {
    for (const guard of this.guards) guard.send({ type: 'suspended' });
    this.scope.beyondManifest.suspend(this.subject);
  }

  /** Checks each object that needs it, and publishes progress if that takes long. It returns false to start over. */
  async #pass(revision: Revision, heals: boolean): Promise<boolean> {
    const { context, guards } = revision;
    let overdue = false;
    const progress = setInterval(() => {
      overdue = true;
      this.publisher.publishFindings(revision, true);
    }, PROGRESS_MS);
    try {
      const { subject, scope, publisher } = this;
      await this.#manualChanges.compareDropped({
        context,
        subject,
        events: scope.events,
        redactor: publisher.redactor,
      });
      for (const guard of guards) {
        if (this.loader.evicted) return false;
        if (overdue && heals) {
          for (const other of guards) await other.preview();
          this.publisher.publishFindings(revision, true);
          overdue = false;
        }
        // A pass over many objects is long, and the rest of it belongs to the new policies.
        if (guard.state.pending && heals && !(await context.permitHolds())) return false;
        await guard.check(heals);
        this.publisher.noteChecked(guard, revision);
      }
      if (heals) this.#verifierDueAt = await revision.verifier.check();
      if (!guards.every(({ state }) => state.checked)) return true;
      this.publisher.publishFindings(revision, false);
      this.scope.beyondManifest.follow({
        context,
        subject: this.subject,
        overreaches: guards.some(({ state }) => state.withheld),
        wake: this.#republish,
      });
      return true;
    } catch (error) {
      if (!(error instanceof ReleaseMovedError)) this.publisher.publishFindings(revision, true, messageOf(error));
      throw error;
    } finally {
      clearInterval(progress);
    }
  }

  /** A pause outlasts an upgrade, so it is shown during one too. */
  async #publishHeld(stored: StoredRelease, state: StateSummary | undefined): Promise<void> {
    const context = this.#revision?.context;
    const inForce = this.#pauseFollower.inForce(state);
    context?.applyState(inForce);
    const set = (context ? context.state : inForce)?.pauses ?? [];
    const [settings, now] = [context?.settings ?? combine([]), this.scope.cluster.now()];
    this.#pausesChangeAt = nextChange(set, settings, now);
    this.publisher.publishState(state);
    const pauses = activePauses(set, settings, now);
    const secrets = await readEarlierSecrets(this.scope.cluster, pauses.some(mayQuoteSecret) ? stored.revisions : []);
    this.publisher.publishUnchecked({ state: 'held', stored, pauses, secrets });
  }

  /**
   * Returns undefined for a release that is damaged or over budget. A storage change or free memory brings a new pass.
   */
  async #load(stored: StoredRelease): Promise<Revision | undefined> {
    const previous = this.#revision;
    if (!this.#outdated && previous?.matches(stored)) return previous;
    this.#outdated = false;
    const release = await this.loader.load(stored).catch((error: unknown) => {
      if (error instanceof OverBudgetError) this.#unload();
      else this.closeRevision();
      if (!(error instanceof ReleaseMovedError)) this.publisher.publishUnchecked({ state: 'error', stored, error });
      if (isLasting(error)) return undefined;
      throw error;
    });
    if (!release) return undefined;
    const { subject, wake, scope } = this;
    const { redactor, views } = this.publisher;
    const shared = { subject, wake, redactor, views, manualChanges: this.#manualChanges, stepAside: this.#stepAside };
    const revision = new Revision(scope, release, shared, previous);
    // Only now, so that a watch which both revisions need stays open.
    this.closeRevision();
    this.#revision = revision;
    this.publisher.follow(release);
    this.scope.beyondManifest.declare(release);
    this.scope.pods.follow(release);
    return revision;
  }

  /** Drops every reference to the release's objects, so that their memory is freed. */
  #unload(): void {
    this.closeRevision();
    this.scope.beyondManifest.forget(releaseKey(this.subject));
    this.#manualChanges.clear();
    this.publisher.forgetSecrets();
  }

  async #saveWhatWasSeen({ observations }: Revision): Promise<void> {
    await observations.saveRemembered();
    await observations.saveAuthors().catch((error: unknown) => {
      this.#warn(
        `Who made the release's drift could not be stored, so only this process knows it. ${messageOf(error)}`,
      );
    });
  }

  #warn(message: string): void {
    this.scope.log.warn({ release: guardedReleaseKey(this.subject) }, message);
  }
}
