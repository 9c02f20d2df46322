import { changesNothing } from '../helm/post-rendering.js';
import { isHeld } from '../helm/revision-ref.js';
import { digestOf } from '../manifest/json-text.js';
import { configDigest, type Desired, type TestOptions } from './desired.js';
import type { Progress, Snapshot } from './managed-api.js';
import type { Observed } from './observe.js';

export type ReleaseState =
  | { readonly name: 'absent' | 'outdated' | 'other-chart' | 'untested' | 'in-sync' }
  /** Keelson was stopped in the middle of this operation. */
  | { readonly name: 'interrupted'; readonly during: 'release' | 'uninstall' }
  /** Someone else's helm is at work, or was stopped. */
  | { readonly name: 'locked' }
  /** The present configuration has been tried, and it or its tests failed. */
  | { readonly name: 'failed'; readonly at: number };

export function stateOf(observed: Observed | undefined, desired: Desired, progress: Progress): ReleaseState {
  if (!observed || observed.head.status === 'uninstalled') return { name: 'absent' };
  const { head, madeHere, owner } = observed;
  const failures = progress.installFailures + progress.upgradeFailures;
  if (isHeld(head)) {
    // helm takes no labels for a rollback or an uninstall, but Keelson starts one only to remediate a failure.
    const remediating = failures > 0 && owner !== undefined;
    if (head.status === 'uninstalling')
      return remediating ? { name: 'interrupted', during: 'uninstall' } : { name: 'locked' };
    const isOwn = head.status === 'pending-rollback' ? failures > 0 : madeHere;
    return isOwn ? { name: 'interrupted', during: 'release' } : { name: 'locked' };
  }
  if (head.chartName !== desired.chart.name && desired.reinstallOnNewChartName) return { name: 'other-chart' };
  if (!isCurrent(observed, desired)) return { name: 'outdated' };
  const tests = desired.test ? testResult(head, desired.test) : 'passed';
  const testsFailed = tests === 'failed' && !desired[progress.lastAction ?? 'upgrade'].ignoreTestFailures;
  // Without a counted failure it was interrupted, or the count was reset: either way it gets a fresh try.
  if (head.status !== 'deployed' || testsFailed)
    return failures > 0 ? { name: 'failed', at: observed.settledAt } : { name: 'outdated' };
  return { name: tests === 'untested' ? 'untested' : 'in-sync' };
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

export function testResult(
  { tests }: Snapshot,
  { filters }: Pick<TestOptions, 'filters'>,
): 'passed' | 'failed' | 'untested' {
  const included = filters.filter(({ exclude }) => !exclude);
  const chosen = tests.filter(
    ({ name }) =>
      !filters.some((filter) => filter.exclude && filter.name === name) &&
      (included.length === 0 || included.some((filter) => filter.name === name)),
  );
  if (chosen.some(({ phase }) => phase === 'Failed')) return 'failed';
  return chosen.every(({ phase }) => phase === 'Succeeded') ? 'passed' : 'untested';
}
