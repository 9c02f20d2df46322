import { digestOf } from '../../common/json.js';
import { changesNothing } from '../../helm/post-renderer.js';
import { isHeld, wasDeployed } from '../../helm/revision-ref.js';
import { configDigest, type Desired, type TestOptions } from './desired.js';
import type { Progress, Recorded, Snapshot, Upstream } from './managed-api.js';
import { type Observed, UNINSTALLER } from './observe.js';

/** What may be done about a failure, if the object asks for it. */
export interface Remedies {
  /** The revision to go back to. */
  readonly rollBackTo?: number;
  readonly mayUninstall: boolean;
}

/** `history` is absent for an API that keeps none, and there any earlier revision that worked will do. */
export function remediesOf(
  observed: Observed | undefined,
  history: readonly Recorded[] | undefined,
  { upgrade }: Pick<Desired, 'upgrade'>,
  { lastAction }: Progress,
): Remedies {
  if (!observed) return { mayUninstall: false };
  const { head, madeHere, lastGood, stored } = observed;
  // The failed revision's own entry may not show the failure yet.
  const earlier = history?.filter(({ revision }) => revision < head.revision);
  const isGood = (entry: Recorded): boolean =>
    wasDeployed(entry) &&
    (!entry.testsFailed || upgrade.ignoreTestFailures === true) &&
    stored.revisions.some(({ revision }) => revision === entry.revision);
  return {
    rollBackTo: (earlier ? earlier.find(isGood) : lastGood)?.revision,
    mayUninstall: madeHere && (lastAction === 'install' ? isInstall(head) : isSettledIn(earlier)),
  };
}

/** helm stamps both times at once only when it installs. The revision's number may continue an uninstalled release. */
export function isInstall({ firstDeployedAt, lastDeployedAt }: Snapshot): boolean {
  return firstDeployedAt === lastDeployedAt;
}

/** False while a release is being taken over: the object has neither installed it nor had it working. */
function isSettledIn(history: readonly Recorded[] = []): boolean {
  return history.some((entry) => entry.installed || (wasDeployed(entry) && !entry.testsFailed));
}

export type ReleaseState =
  | { readonly name: 'absent' | 'outdated' | 'other-chart' | 'untested' | 'in-sync' }
  /**
   * Keelson, or the controller that it stands in for, was stopped in the middle of an operation. An uninstall that the
   * object still calls for is finished. After anything else the release is unlocked and upgraded.
   */
  | { readonly name: 'interrupted'; readonly during: 'release' | 'uninstall' }
  /** Someone else's helm is at work, or was stopped. */
  | { readonly name: 'locked' }
  /** The present configuration has been tried, and it or its tests failed. */
  | { readonly name: 'failed'; readonly at: number };

/** Who has worked on the release before. */
export interface EarlierAttempts {
  readonly history: readonly Recorded[] | undefined;
  readonly upstream: Upstream;
}

export function stateOf(
  observed: Observed | undefined,
  desired: Desired,
  progress: Progress,
  past: EarlierAttempts,
): ReleaseState {
  if (!observed || observed.head.status === 'uninstalled') return { name: 'absent' };
  const { head, madeHere, stored } = observed;
  const last = progress.lastAction ?? 'upgrade';
  const failures = progress[`${last}Failures`];
  const { onFailure } = desired[last];
  // helm takes no labels for a rollback or an uninstall, so only the reason for one tells that it is Keelson's.
  const remedy = failures > 0 && onFailure.kind === 'remediate' ? onFailure.by : undefined;
  const replacesChart = desired.reinstallOnNewChartName && hasChangedChart(head, desired, past);
  if (head.status === 'uninstalling') {
    const remediating = remedy === 'uninstall' && remediesOf(observed, past.history, desired, progress).mayUninstall;
    if (remediating || replacesChart) return { name: 'interrupted', during: 'uninstall' };
    // The object wants the release, so what is left of it, such as its claims, must not be deleted.
    const isAbandoned = [UNINSTALLER, ...past.upstream.names].includes(observed.statusSetBy ?? '');
    return isAbandoned ? { name: 'interrupted', during: 'release' } : { name: 'locked' };
  }
  if (isHeld(head)) {
    const isOwn = head.status === 'pending-rollback' ? remedy === 'rollback' : madeHere;
    // Nothing is managed while the real controller runs, so what that one left pending is abandoned.
    const isAbandoned = past.upstream.names.includes(stored.head.storedBy);
    return isOwn || isAbandoned ? { name: 'interrupted', during: 'release' } : { name: 'locked' };
  }
  if (replacesChart) return { name: 'other-chart' };
  if (!isCurrent(observed, desired)) return { name: 'outdated' };
  const tests = desired.test ? testResult(head, desired.test) : 'passed';
  const testsFailed = tests === 'failed' && !desired[last].ignoreTestFailures;
  // Without a counted failure it was interrupted, or the count was reset: either way it gets a fresh try.
  if (head.status !== 'deployed' || testsFailed)
    return failures > 0 ? { name: 'failed', at: observed.settledAt } : { name: 'outdated' };
  return { name: tests === 'untested' ? 'untested' : 'in-sync' };
}

/** True only if the object itself asked for the chart that runs. Anyone else's is upgraded in place. */
function hasChangedChart(head: Snapshot, { chart }: Desired, { history }: EarlierAttempts): boolean {
  const latest = history?.[0];
  return (
    latest?.revision === head.revision &&
    latest.chartName === head.chartName &&
    head.chartName !== chart.name &&
    isSettledIn(history)
  );
}

/** A release that someone else made is taken as it is if nothing about it can be seen to differ. */
function isCurrent({ config, head, owner }: Observed, desired: Desired): boolean {
  if (config !== undefined) return config === configDigest(desired);
  const { chart, values, postRendering } = desired;
  return (
    owner === undefined &&
    changesNothing(postRendering) &&
    head.chartName === chart.name &&
    head.chartVersion === chart.version &&
    head.valuesDigest === digestOf(values)
  );
}

export function isChosenTest(name: string, { filters }: Pick<TestOptions, 'filters'>): boolean {
  const included = filters.filter(({ exclude }) => !exclude);
  return (
    !filters.some((filter) => filter.exclude && filter.name === name) &&
    (included.length === 0 || included.some((filter) => filter.name === name))
  );
}

export function testResult(
  { tests }: Snapshot,
  options: Pick<TestOptions, 'filters'>,
): 'passed' | 'failed' | 'untested' {
  const chosen = tests.filter(({ name }) => isChosenTest(name, options));
  if (chosen.some(({ phase }) => phase === 'Failed')) return 'failed';
  return chosen.every(({ phase }) => phase === 'Succeeded') ? 'passed' : 'untested';
}

type ReleaseAction = 'install' | 'upgrade';

export type Decision =
  | { readonly action: ReleaseAction | 'test' | 'rollback' | 'uninstall' | 'unlock' }
  | { readonly action: 'rest'; readonly because: 'ready' | 'locked' | 'exhausted' | 'forbidden' }
  | { readonly action: 'rest'; readonly because: 'retry-later'; readonly until: number };

export interface Situation {
  readonly state: ReleaseState;
  readonly desired: Pick<Desired, 'install' | 'upgrade' | 'may' | 'force'>;
  readonly progress: Progress;
  readonly remedies: Remedies;
  readonly now: number;
}

const rest = (because: 'ready' | 'locked' | 'exhausted' | 'forbidden'): Decision => ({ action: 'rest', because });

export function decide(situation: Situation): Decision {
  const { state, desired } = situation;
  if (state.name === 'locked') return rest('locked');
  if (state.name === 'interrupted') return finish(situation, state.during);
  if (state.name === 'other-chart') return mayReinstall(situation) ? { action: 'uninstall' } : rest('forbidden');
  // Whatever is already there is upgraded, even if it has never worked, since a failed install may be uninstalled.
  const action = state.name === 'absent' ? 'install' : 'upgrade';
  if (desired.force) return release(situation, action);
  switch (state.name) {
    case 'in-sync':
      return rest('ready');
    case 'untested':
      return { action: 'test' };
    case 'failed':
      return afterFailure(situation, state.at);
    default: {
      const { onFailure } = desired[action];
      const persists = onFailure.kind === 'remediate' && onFailure.untilStored;
      return isExhausted(situation, action) && !persists ? rest('exhausted') : release(situation, action);
    }
  }
}

function finish(situation: Situation, interrupted: 'release' | 'uninstall'): Decision {
  const { may } = situation.desired;
  if (interrupted === 'uninstall') return mayReinstall(situation) ? { action: 'uninstall' } : rest('forbidden');
  return may.upgrade ? { action: 'unlock' } : rest('forbidden');
}

function mayReinstall({ desired: { may } }: Situation): boolean {
  return may.upgrade && may.install;
}

function release({ state, desired: { may } }: Situation, action: ReleaseAction): Decision {
  return (state.name === 'absent' ? may.install : may.upgrade) ? { action } : rest('forbidden');
}

/** Each action has its own count, so a release that was uninstalled after its last upgrade is still installed. */
function isExhausted({ desired, progress }: Situation, action: ReleaseAction): boolean {
  const { onFailure } = desired[action];
  return onFailure.kind === 'remediate' && onFailure.retries >= 0 && progress[`${action}Failures`] > onFailure.retries;
}

function afterFailure(situation: Situation, failedAt: number): Decision {
  const { desired, progress, remedies, now } = situation;
  const failed = progress.lastAction ?? 'upgrade';
  const { onFailure } = desired[failed];
  if (onFailure.kind === 'retry') {
    const until = failedAt + onFailure.intervalMs;
    return now < until ? { action: 'rest', because: 'retry-later', until } : release(situation, failed);
  }
  const exhausted = isExhausted(situation, failed);
  const possible =
    onFailure.by === 'uninstall'
      ? remedies.mayUninstall && mayReinstall(situation)
      : remedies.rollBackTo !== undefined && desired.may.upgrade;
  if (possible && (!exhausted || onFailure.last)) return { action: onFailure.by };
  return exhausted ? rest('exhausted') : release(situation, 'upgrade');
}
