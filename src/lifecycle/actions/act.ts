import { KeelsonError, messageOf } from '../../util/errors.js';
import type { Desired } from '../desired.js';
import { type ActionName, type Attempt, Blocked, type Progress } from '../managed-api.js';
import { type Observed, observe } from '../observe.js';
import type { ReleaseClient } from '../release-client.js';
import { testResult } from '../release-state.js';
import type { Remedies } from '../remedies.js';
import { clearObstacles } from './clear-obstacles.js';
import { release } from './release.js';
import { rollBack } from './rollback.js';
import { runTests } from './run-tests.js';
import { uninstall } from './uninstall.js';
import { unlock } from './unlock.js';

export const FAILURE_REASONS: Readonly<Record<ActionName, string>> = {
  install: 'InstallFailed',
  upgrade: 'UpgradeFailed',
  test: 'TestFailed',
  rollback: 'RollbackFailed',
  uninstall: 'UninstallFailed',
  unlock: 'UnlockFailed',
};

export interface Acted {
  readonly attempt: Attempt;
  readonly observed: Observed | undefined;
  readonly progress: Progress;
  readonly warnings: readonly string[];
  /** Set if it failed and left no trace in storage, so that the same action would be chosen again at once. */
  readonly blocked?: Blocked;
}

/** Carries out one decision, looks at the result, and counts a failure. */
export async function act(
  client: ReleaseClient,
  action: ActionName,
  desired: Desired,
  before: Observed | undefined,
  progress: Progress,
  remedies: Remedies,
): Promise<Acted> {
  const warnings: string[] = [];
  let manifestDigest = '';
  let failure: string | undefined;
  const releases = action === 'install' || action === 'upgrade';
  try {
    if (releases) {
      if (before && before.head.status !== 'uninstalled')
        warnings.push(...(await clearObstacles(client, before.stored)));
      const released = await release(client, desired, desired[action], before);
      warnings.push(...released.warnings);
      ({ manifestDigest } = released);
    } else await maintain(client, action, desired, before, remedies);
  } catch (error) {
    client.setting.signal.throwIfAborted();
    if (!(error instanceof KeelsonError)) throw error;
    failure = messageOf(error);
  }
  const observed = await observe(client.kube, client.target);
  const isNew =
    observed !== undefined &&
    observed.head.revision !== before?.head.revision &&
    (observed.madeHere || action === 'rollback');
  const { name, version } = desired.chart;
  const what = `Helm ${action} of ${client.target.targetNamespace}/${client.target.name}${releases ? ` with the chart ${name}@${version}` : ''}`;
  const message = failure === undefined ? `${what} succeeded.` : `${what} failed: ${failure}`;
  const attempt: Attempt = {
    action,
    ok: failure === undefined,
    message,
    made: isNew ? { ...observed.head, manifestDigest } : undefined,
  };
  if (failure === undefined) return { attempt, observed, warnings, progress };

  const testsFailed =
    action === 'test' && observed && desired.test && testResult(observed.head, desired.test) === 'failed';
  if (!isNew && !testsFailed)
    return { attempt, observed, warnings, progress, blocked: new Blocked(FAILURE_REASONS[action], message) };
  // A failure that an edit caused is not the configuration's, and is tried again at once.
  const cleared =
    releases && observed?.head.status === 'failed' ? await clearObstacles(client, observed.stored, failure) : [];
  const blamed = progress.lastAction ?? 'upgrade';
  const counts = releases ? cleared.length === 0 : action === 'test' && !desired[blamed].ignoreTestFailures;
  const counter = `${blamed}Failures` as const;
  return {
    attempt,
    observed,
    warnings: [...warnings, ...cleared],
    progress: counts ? { ...progress, [counter]: progress[counter] + 1 } : progress,
  };
}

async function maintain(
  client: ReleaseClient,
  action: ActionName,
  desired: Desired,
  observed: Observed | undefined,
  { rollBackTo }: Remedies,
): Promise<void> {
  if (action === 'uninstall') return uninstall(client, desired.uninstall);
  if (action === 'test' && desired.test) return runTests(client, desired.test);
  if (action === 'rollback' && observed && rollBackTo) return rollBack(client, desired, observed.stored, rollBackTo);
  if (action === 'unlock' && observed) return unlock(client, observed.stored.head);
  throw new Error(`${action} was chosen for a release that it does not apply to`);
}
