import { describeRef, type ObjectRef } from '../../common/object.js';
import type { Hook } from '../../helm/record.js';
import { condition, type NewCondition } from '../../kube/conditions.js';
import { driftedIn, errorsIn, type ReleaseView } from '../../report/events.js';
import { count } from '../../report/plain-text.js';
import { countPaused } from '../../report/summary.js';
import { countUntracked } from '../../report/wording.js';
import type { Desired, ReleaseTarget } from './desired.js';
// These types describe what the lifecycle reports to an API's status, and what it reads back from there.

export const NO_FAILURES: Progress = { installFailures: 0, upgradeFailures: 0 };

/** The input to an object's status. It is published before each action and at the end of each reconcile. */
export interface StatusUpdate {
  readonly phase: Phase;
  /** These are absent if the reconcile did not get that far. */
  readonly target?: ReleaseTarget;
  readonly desired?: Desired;
  readonly progress?: Progress;
  /** The highest revision; null if there is no release. */
  readonly head?: Snapshot | null;
  /** The action that has finished since the last update. */
  readonly attempt?: Attempt;
  /** The release's objects, when they have been listed anew. */
  readonly inventory?: readonly ObjectRef[];
  readonly drift?: { readonly drifted: boolean | 'Unknown'; readonly message: string };
  readonly warnings?: readonly string[];
}

export type Phase =
  | { readonly kind: 'ready' | 'suspended' }
  | { readonly kind: 'acting'; readonly action: ActionName }
  /** For a lock that another client holds, or until a pause ends or a retry is due. */
  | { readonly kind: 'waiting'; readonly reason: string; readonly message: string; readonly until?: number }
  | { readonly kind: 'blocked'; readonly reason: string; readonly message: string; readonly stalled: boolean }
  /** No retry is left. */
  | { readonly kind: 'exhausted'; readonly message: string }
  /** The release is absent or out of date, and `may` forbids changing that. */
  | { readonly kind: 'observing' };

/** What is remembered, in the object's status, of the attempts at the present configuration. */
export interface Progress {
  readonly installFailures: number;
  readonly upgradeFailures: number;
  readonly lastAction?: 'install' | 'upgrade';
}

/** A revision that the status lists as made for the object. */
export interface RecordedRevision {
  readonly revision: number;
  readonly status: string;
  readonly chartName: string;
  /** Whether an install made it. */
  readonly installed: boolean;
  readonly testsFailed: boolean;
}

export type ActionName = 'install' | 'upgrade' | 'test' | 'rollback' | 'uninstall' | 'unlock';

/** One stored revision. Times are in milliseconds. */
export interface Snapshot {
  readonly revision: number;
  readonly status: string;
  readonly description: string;
  readonly chartName: string;
  readonly chartVersion: string;
  readonly appVersion?: string;
  readonly valuesDigest: string;
  readonly manifestDigest: string;
  readonly firstDeployedAt: number;
  readonly lastDeployedAt: number;
  readonly tests: readonly Pick<Hook, 'name' | 'phase' | 'startedAt' | 'completedAt'>[];
}

export interface Attempt {
  readonly action: ActionName;
  readonly ok: boolean;
  readonly message: string;
  readonly durationMs: number;
  /** The revision that Keelson itself made by it, if it made one. */
  readonly made?: Snapshot;
}

/** Returns the reason of an attempt for Events and conditions, such as `UpgradeFailed`. */
export function reasonOf({ action, ok }: Attempt): string {
  return `${action.charAt(0).toUpperCase()}${action.slice(1)}${ok ? 'Succeeded' : 'Failed'}`;
}

/** Checks whether an action renders the chart into a new revision. */
export function isReleaseAction(action: unknown): action is 'install' | 'upgrade' {
  return action === 'install' || action === 'upgrade';
}

/** Counts the failed installs and upgrades together. */
export function failuresOf({ installFailures, upgradeFailures }: Progress = NO_FAILURES): number {
  return installFailures + upgradeFailures;
}

/** Summarises drift for an owner's status. It calls a release free of drift only if all of it was checked. */
export function driftStatusOf(view: ReleaseView): StatusUpdate['drift'] {
  const { report } = view;
  if (report.state === 'skipped' || report.state === 'held') return undefined;
  const drifted = driftedIn(view);
  if (drifted.length > 0) {
    const names = drifted.slice(0, 5).map(describeRef).join(', ');
    return { drifted: true, message: `${count(drifted.length, 'object')} drifted: ${names}.` };
  }
  if (errorsIn(view).length > 0)
    return { drifted: 'Unknown', message: 'Not all of the release could be checked. "keelson diff" says why.' };
  const paused = countPaused(report);
  const scope = countUntracked(report) > 0 ? ' in what could be checked' : '';
  return {
    drifted: false,
    message: `No drift${scope}${paused > 0 ? ` apart from ${count(paused, 'paused change')}` : ''}.`,
  };
}

/** Returns the Drifted condition, if drift is known. The APIs differ in the reason for no drift. */
export function driftCondition({ drift }: StatusUpdate, noDrift: string): NewCondition | undefined {
  if (drift?.drifted === 'Unknown') return condition('Drifted', 'Unknown', 'CheckFailed', drift.message);
  return drift && condition('Drifted', drift.drifted, drift.drifted ? 'DriftDetected' : noDrift, drift.message);
}
