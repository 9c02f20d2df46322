import { changesNothing } from '../helm/post-renderer.js';
import { isHeld } from '../helm/revision-ref.js';
import { digestOf } from '../manifest/json-text.js';
import { configDigest, type Desired, type TestOptions } from './desired.js';
import type { Progress, Recorded, Snapshot, Upstream } from './managed-api.js';
import { type Observed, UNINSTALLER } from './observe.js';
import { isSettledIn, remediesOf } from './remedies.js';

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
export interface Past {
  readonly history: readonly Recorded[] | undefined;
  readonly upstream: Upstream;
}

export function stateOf(
  observed: Observed | undefined,
  desired: Desired,
  progress: Progress,
  past: Past,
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
function hasChangedChart(head: Snapshot, { chart }: Desired, { history }: Past): boolean {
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
