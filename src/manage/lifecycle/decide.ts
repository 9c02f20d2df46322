// These pure functions name the state of a release, and choose the next action for it.
import { digestOf } from '../../common/json-text.js';
import { changesNothing } from '../../helm/post-renderer.js';
import { isHeld, wasDeployed } from '../../helm/revision-ref.js';
import { configDigest, type Desired, type TestOptions } from './desired.js';
import { isInstalled, type Observed, UNINSTALLER } from './observe.js';
import type { ActionName, Progress, RecordedRevision, Snapshot } from './status.js';

const FORBIDDEN: Decision = { action: 'none', because: 'forbidden' };
const EXHAUSTED: Decision = { action: 'none', because: 'exhausted' };

type ReleaseAction = 'install' | 'upgrade';

type TestFilters = Pick<TestOptions, 'filters'>;

export interface Situation {
  readonly state: ReleaseState;
  readonly desired: Pick<Desired, 'install' | 'upgrade' | 'may' | 'force'>;
  readonly progress: Progress;
  readonly remediations: Remediations;
  readonly now: number;
}

export type Decision =
  | { readonly action: ActionName }
  | { readonly action: 'none'; readonly because: 'ready' | 'locked' | 'exhausted' | 'forbidden' }
  | { readonly action: 'none'; readonly because: 'retry-later'; readonly until: number };

/** Chooses the next action for a release, or says why there is none. */
export function decide(situation: Situation): Decision {
  const { state, desired } = situation;
  if (state.name === 'locked') return { action: 'none', because: 'locked' };
  if (state.name === 'interrupted' && state.during === 'release')
    return desired.may.upgrade ? { action: 'unlock' } : FORBIDDEN;
  if (state.name === 'interrupted' || state.name === 'other-chart')
    return mayReinstall(situation) ? { action: 'uninstall' } : FORBIDDEN;
  // Whatever is already there is upgraded, even if it has never worked, since a failed install may be uninstalled.
  const action = state.name === 'absent' ? 'install' : 'upgrade';
  if (desired.force) return release(situation, action);
  switch (state.name) {
    case 'in-sync':
      return { action: 'none', because: 'ready' };
    case 'untested':
      return { action: 'test' };
    case 'failed':
      return afterFailure(situation, state.at);
    default: {
      const { onFailure } = desired[action];
      const persists = onFailure.kind === 'remediate' && onFailure.untilStored;
      return isExhausted(situation, action) && !persists ? EXHAUSTED : release(situation, action);
    }
  }
}

function mayReinstall({ desired: { may } }: Situation): boolean {
  return may.upgrade && may.install;
}

function release({ state, desired: { may } }: Situation, action: ReleaseAction): Decision {
  return (state.name === 'absent' ? may.install : may.upgrade) ? { action } : FORBIDDEN;
}

/** Each action has its own count, so a release that was uninstalled after its last upgrade is still installed. */
function isExhausted({ desired, progress }: Situation, action: ReleaseAction): boolean {
  const { onFailure } = desired[action];
  return onFailure.kind === 'remediate' && onFailure.retries >= 0 && progress[`${action}Failures`] > onFailure.retries;
}

function afterFailure(situation: Situation, failedAt: number): Decision {
  const { desired, progress, remediations, now } = situation;
  const failed = progress.lastAction ?? 'upgrade';
  const { onFailure } = desired[failed];
  if (onFailure.kind === 'retry') {
    const until = failedAt + onFailure.intervalMs;
    return now < until ? { action: 'none', because: 'retry-later', until } : release(situation, failed);
  }
  const exhausted = isExhausted(situation, failed);
  const possible =
    onFailure.by === 'uninstall'
      ? remediations.mayUninstall && mayReinstall(situation)
      : remediations.rollBackTo !== undefined && desired.may.upgrade;
  if (possible && (!exhausted || onFailure.last)) return { action: onFailure.by };
  return exhausted ? EXHAUSTED : release(situation, 'upgrade');
}

export type ReleaseState =
  | { readonly name: 'absent' | 'outdated' | 'other-chart' | 'untested' | 'in-sync' }
  /**
   * Keelson, or the upstream controller, was stopped in the middle of an operation. An uninstall that the
   * object still calls for is finished. After anything else the release is unlocked and upgraded.
   */
  | { readonly name: 'interrupted'; readonly during: 'release' | 'uninstall' }
  /** Someone else's helm is at work, or was stopped. */
  | { readonly name: 'locked' }
  /** The present configuration has been tried, and it or its tests failed. */
  | { readonly name: 'failed'; readonly at: number };

/** Names the state of a release. `upstream` has the field managers of the upstream controller. */
export function stateOf(
  observed: Observed | undefined,
  desired: Desired,
  progress: Progress,
  history: readonly RecordedRevision[] | undefined,
  upstream: readonly string[],
): ReleaseState {
  if (!isInstalled(observed)) return { name: 'absent' };
  const { head, madeByKeelson, stored } = observed;
  const last = progress.lastAction ?? 'upgrade';
  const failures = progress[`${last}Failures`];
  const { onFailure } = desired[last];
  // helm takes no labels for a rollback or an uninstall, so only the reason for one shows that it is Keelson's.
  const remediation = failures > 0 && onFailure.kind === 'remediate' ? onFailure.by : undefined;
  const replacesChart = desired.reinstallOnNewChartName && hasChangedChart(head, desired, history);
  if (head.status === 'uninstalling') {
    const remediating =
      remediation === 'uninstall' && remediationsOf(observed, history, desired, progress).mayUninstall;
    if (remediating || replacesChart) return { name: 'interrupted', during: 'uninstall' };
    // The object wants the release, so what is left of it, such as its claims, must not be deleted.
    const isAbandoned = [UNINSTALLER, ...upstream].includes(observed.statusSetBy ?? '');
    return isAbandoned ? { name: 'interrupted', during: 'release' } : { name: 'locked' };
  }
  if (isHeld(head)) {
    const isOwn = head.status === 'pending-rollback' ? remediation === 'rollback' : madeByKeelson;
    // Nothing is managed while the upstream controller runs, so what that one left pending is abandoned.
    const isAbandoned = upstream.includes(stored.head.storedBy);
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

/** The remediations that are possible after a failure, if the object asks for one. */
export interface Remediations {
  /** The revision to go back to. */
  readonly rollBackTo?: number;
  readonly mayUninstall: boolean;
}

/** Returns the possible remediations. For an API that keeps no `history`, any revision that worked will do. */
export function remediationsOf(
  observed: Observed | undefined,
  history: readonly RecordedRevision[] | undefined,
  { upgrade }: Pick<Desired, 'upgrade'>,
  { lastAction }: Progress,
): Remediations {
  if (!observed) return { mayUninstall: false };
  const { head, madeByKeelson, lastGood, stored } = observed;
  // The failed revision's own entry may not show the failure yet.
  const earlier = history?.filter(({ revision }) => revision < head.revision);
  const isGood = (entry: RecordedRevision): boolean =>
    wasDeployed(entry) &&
    (!entry.testsFailed || upgrade.ignoreTestFailures === true) &&
    stored.revisions.some(({ revision }) => revision === entry.revision);
  return {
    rollBackTo: (earlier ? earlier.find(isGood) : lastGood)?.revision,
    mayUninstall: madeByKeelson && (lastAction === 'install' ? isInstall(head) : hasDeployedIn(earlier)),
  };
}

/** Checks whether an install made a revision, which its number does not show. Only then are the two times equal. */
export function isInstall({ firstDeployedAt, lastDeployedAt }: Snapshot): boolean {
  return firstDeployedAt === lastDeployedAt;
}

/** Checks whether the object has installed the release or had it working, which it has not during a takeover. */
function hasDeployedIn(history: readonly RecordedRevision[] = []): boolean {
  return history.some((entry) => entry.installed || (wasDeployed(entry) && !entry.testsFailed));
}

/** Checks for a change from a chart that the object itself asked for. Anyone else's is upgraded in place. */
function hasChangedChart(head: Snapshot, { chart }: Desired, history: readonly RecordedRevision[] = []): boolean {
  const latest = history[0];
  return (
    latest?.revision === head.revision &&
    latest.chartName === head.chartName &&
    head.chartName !== chart.name &&
    hasDeployedIn(history)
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

/** Checks whether the filters let a test run. */
export function isChosenTest(name: string, { filters }: TestFilters): boolean {
  const included = filters.filter(({ exclude }) => !exclude);
  return (
    !filters.some((filter) => filter.exclude && filter.name === name) &&
    (included.length === 0 || included.some((filter) => filter.name === name))
  );
}

/** Sums up those tests of a revision that the filters let run. */
export function testResult({ tests }: Snapshot, options: TestFilters): 'passed' | 'failed' | 'untested' {
  const chosen = tests.filter(({ name }) => isChosenTest(name, options));
  if (chosen.some(({ phase }) => phase === 'Failed')) return 'failed';
  return chosen.every(({ phase }) => phase === 'Succeeded') ? 'passed' : 'untested';
}
