import { ensure, sum } from '../../common/collections.js';
import { stringifyJson } from '../../common/json-text.js';
import { weightOfText } from '../../common/memory.js';
import { isSecret } from '../../common/object.js';
import { recordRefOf } from '../../helm/storage.js';
import { combine, type Settings } from '../../policy/settings.js';
import { LARGE_OBJECT_BYTES } from '../../release/budget.js';
import type { Cluster } from '../../release/cluster.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Release } from '../../release/release.js';
import { mayQuoteSecret } from '../../release/state/pauses.js';
import type { StateSummary } from '../../release/state/state-format.js';
import { StateStore } from '../../release/state/state-store.js';
import { checkedReport, shownPauses, uncheckedReport } from '../../report/build.js';
import type { ControllerEventBus, GuardedReleaseId, JournalAccess, ReleaseView } from '../../report/events.js';
import { Redactor } from '../../report/masking/redactor.js';
import { learnPastSecrets } from '../../report/masking/redactor-for.js';
import { count } from '../../report/plain-text.js';
import type { ObjectReport, ReleaseReport } from '../../report/report.js';
import { announce } from './hotfix/announce.js';
import type { ManualChanges } from './hotfix/manual-changes.js';
import type { ObjectGuard } from './object-guard.js';
import { isWaiting } from './object-state.js';
import type { ReleaseLoader } from './release-loader.js';
import { ReleaseViews } from './release-views.js';
import { modeOf, type Revision } from './revision.js';
import type { ClusterScope } from './scope.js';

/** The object's state, its DriftReport and the audit trail each keep a copy of its report. */
const REPORT_COPIES = 3;

const weights = new WeakMap<ObjectReport, number>();

/** Masks what is found in one release, and emits it for the log, the DriftReport and the other subscribers. */
export class ReleasePublisher {
  readonly views: ReleaseViews;
  /** The redactor outlives a revision, because the Secret values that it has learnt may do so too. */
  redactor = Redactor.create('watch');
  access: JournalAccess | undefined;
  /** The version of the redactor by which the guards' reports were last masked. */
  #maskedAt = 0;
  /** Whether a failed revision kept the release from being healed at the last pass. It is undefined before the first. */
  #wasStopped: boolean | undefined;

  constructor(
    private readonly scope: ClusterScope,
    private readonly subject: GuardedReleaseId,
    private readonly loader: ReleaseLoader,
    private readonly revision: () => Revision | undefined,
    private readonly manualChanges: ManualChanges,
  ) {
    this.views = new ReleaseViews(scope.events, scope.reports().stored(subject), scope.reports().isInstalled);
  }

  /** Learns the Secrets of a revision that has been loaded, and notices a reinstall. */
  follow(release: Release): void {
    const { cluster, events } = this.scope;
    const { firstDeployedAt, ref } = release.head;
    this.redactor.follow(release);
    const isSame = this.access?.firstDeployedAt === firstDeployedAt;
    if (isSame && this.access?.redactor === this.redactor) return;
    // It was installed again between two passes. The new release's heals do not wait for the old one's records.
    if (this.access && !isSame) void announceUninstall(events, this.subject, this.access);
    if (!isSame) this.manualChanges.clear();
    this.access = recordAccess(cluster, this.subject, firstDeployedAt, this.redactor, ref.revision);
  }

  /** Drops the Secret values, to free their memory. The release's journal can still be read, without values. */
  forgetSecrets(): void {
    if (this.access?.redactor === this.redactor)
      this.access = recordAccess(this.scope.cluster, this.subject, this.access.firstDeployedAt);
    this.redactor = Redactor.create('watch');
    this.#maskedAt = 0;
  }

  /** Applies the policies' masks. It reads the Secrets of earlier revisions if the reason of a pause may quote one. */
  async prepareMasks(context: ReleaseContext): Promise<void> {
    this.redactor.maskBy(context.settings.mask);
    if (context.pauses.some(mayQuoteSecret)) await learnPastSecrets(context, this.redactor);
  }

  /** Charges a large report at once, since such reports add up to more than the budget within a second. */
  noteChecked(guard: ObjectGuard, { guards }: Revision): void {
    if (weightOfReports([guard]) > LARGE_OBJECT_BYTES) this.#charge(guards);
  }

  publishState(summary: StateSummary | undefined): void {
    const { access } = this;
    const state = summary?.firstDeployedAt === access?.firstDeployedAt ? summary : undefined;
    if (access) this.scope.events.emit({ kind: 'state-seen', subject: this.subject, access, state });
  }

  /** Announces that a failed revision stops healing. It does so once, however many more fail after it. */
  announceIfStopped({ release, permit }: ReleaseContext): void {
    const { ref } = release.head;
    const [wasStopped, isStopped] = [this.#wasStopped, permit.mode === 'heal' && ref.status === 'failed'];
    this.#wasStopped = isStopped;
    if (!isStopped || wasStopped) return;
    const reason = `Revision ${ref.revision} failed, so nothing is healed. Upgrade the release or roll it back.`;
    const atStart = wasStopped === undefined || undefined;
    announce(this.scope.events, this.subject, recordRefOf(ref), { event: 'failed', changes: [], reason, atStart });
  }

  /** Publishes why the release's objects are not being checked. */
  publishUnchecked(why: Parameters<typeof uncheckedReport>[0]): void {
    this.#publish(uncheckedReport(why));
  }

  /** Publishes what the guards know by now. `failure` says why a pass ended early. */
  publishFindings({ context, guards, watchProblems }: Revision, midPass: boolean, failure?: string): void {
    // This comes first, since it may teach the redactor the Secrets of hooks.
    const beyondManifest = this.scope.beyondManifest.reportOn(this.subject, this.redactor);
    this.#maskAgain(guards);
    this.#charge(guards);
    const waiting = guards.filter(({ state }) => midPass && isWaiting(state));
    const problems = [
      ...watchProblems,
      this.scope.rules.mode === 'warn' ? undefined : context.settings.unreadable,
      failure && this.redactor.message(failure),
    ].filter((problem) => problem !== undefined);
    this.#publish({ ...guardedReport(context, guards, waiting, problems), ...beyondManifest }, waiting.length);
  }

  #charge(guards: readonly ObjectGuard[]): void {
    this.loader.chargeFindings(weightOfReports(guards) + this.redactor.weight + this.manualChanges.weight);
  }

  /** A value can appear in a Secret long after it was found somewhere else. */
  #maskAgain(guards: readonly ObjectGuard[]): void {
    if (this.#maskedAt === this.redactor.version) return;
    this.#maskedAt = this.redactor.version;
    for (const guard of guards)
      if (guard.state.report) guard.send({ type: 'masked', report: this.redactor.remaskObject(guard.state.report) });
    this.scope.events.emit({ kind: 'secrets-learnt', subject: this.subject, redactor: this.redactor });
  }

  #publish(report: ReleaseReport, unchecked = 0): void {
    const revision = this.revision();
    const { context, guards = [] } = revision ?? {};
    const mode = modeOf(revision, this.scope);
    this.views.publish({
      subject: this.subject,
      report: { ...report, pauses: shownPauses(report.pauses, this.redactor) },
      mode,
      notHealing: mode === 'heal' ? whyNotHealing(report, context?.settings ?? combine([])) : undefined,
      unchecked,
      contested: report.checked > 0 ? guards.flatMap(({ state }) => state.contested) : [],
      ignoresOptOuts: context?.settings.allowOptOut === false,
      usedRules: [...(context?.seen.usedRules ?? [])].map(({ label }) => label),
    });
  }
}

/** Gives access to a release's stored records. Without its redactor, no value of the journal can be shown. */
export function recordAccess(
  cluster: Cluster,
  subject: GuardedReleaseId,
  firstDeployedAt: number,
  redactor = Redactor.create('watch'),
  knownFrom = Number.POSITIVE_INFINITY,
): JournalAccess {
  return { redactor, knownFrom, firstDeployedAt, store: new StateStore(cluster, subject, firstDeployedAt) };
}

/** Emits an uninstall, and resolves when every subscriber has read what it wants of the release's records. */
export async function announceUninstall(
  events: ControllerEventBus,
  subject: GuardedReleaseId,
  access: JournalAccess,
): Promise<void> {
  const reads: Promise<void>[] = [];
  events.emit({ kind: 'release-uninstalled', subject, access, keepUntil: (read) => void reads.push(read) });
  await Promise.all(reads);
}

/** Builds a release's report from the state of its guards. `waiting` are those that the pass has yet to check. */
function guardedReport(
  context: ReleaseContext,
  guards: readonly ObjectGuard[],
  waiting: readonly ObjectGuard[],
  problems: readonly string[],
): ReleaseReport {
  const { release, settings } = context;
  const withheld = guards.filter((guard) => guard.state.withheld).length;
  const errors = new Set(problems);
  if (withheld > 0) {
    errors.add(
      `${count(withheld, 'object')} outside the namespace ${release.namespace} cannot be shown to belong to this release. Pass --trust ${release.namespace} to guard them.`,
    );
  }
  if (settings.invalid) errors.add(`${settings.invalid} The release is not healed until that is fixed.`);
  // A Secret that has never been checked may hold any of the values that would be shown.
  const mayShow = !waiting.some(({ state, object }) => !state.checked && isSecret(object.ref));
  const objects = mayShow ? guards.flatMap((guard) => guard.state.report ?? []) : [];
  const report = checkedReport(context, objects, [...errors]);
  return waiting.length > 0 && report.state === 'in-sync' ? { ...report, state: 'checking' } : report;
}

/** Says why a release in heal mode is not healed. A pause is not among the reasons, since it is shown as one. */
function whyNotHealing({ state, status }: ReleaseReport, settings: Settings): ReleaseView['notHealing'] {
  const { suspendedBy, invalid, unreadable } = settings;
  if (state === 'held') return { reason: 'Held', message: `Nothing is healed while the release is ${status}.` };
  if (status === 'failed') {
    const message = 'Nothing is healed, since the last revision failed. Upgrade the release or roll it back.';
    return { reason: 'ReleaseFailed', message };
  }
  if (suspendedBy) return { reason: 'Suspended', message: `Nothing is healed while ${suspendedBy} is suspended.` };
  return invalid || unreadable
    ? { reason: 'PolicyUnusable', message: 'Nothing is healed until every policy can be read and used.' }
    : undefined;
}

/** Returns the memory that the reports on these objects take. They hold whatever values someone has written. */
function weightOfReports(guards: readonly ObjectGuard[]): number {
  return sum(guards, ({ state: { report } }) =>
    report ? ensure(weights, report, () => REPORT_COPIES * weightOfText(stringifyJson(report))) : 0,
  );
}
