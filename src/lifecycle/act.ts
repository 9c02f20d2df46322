import { NotTrustedError } from '../kube/api-error.js';
import { ProgramMemoryError } from '../programs/program-memory.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import type { Action, ActionContext } from './actions/actions.js';
import { release, rollBack, runTests, uninstall, unlock } from './actions/actions.js';
import { clearObstacles } from './actions/steps/clear-obstacles.js';
import { type ActionName, type Attempt, Blocked, notTrusted, type Progress, reasonOf } from './managed-api.js';
import { type Observed, observe } from './observe.js';
import { testResult } from './release-state.js';

const ACTIONS: Readonly<Record<ActionName, Action>> = {
  install: (context) => release('install', context),
  upgrade: (context) => release('upgrade', context),
  test: runTests,
  rollback: rollBack,
  uninstall,
  unlock,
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
  action: ActionName,
  context: Omit<ActionContext, 'warn'>,
  progress: Progress,
): Promise<Acted> {
  const { client, desired, observed: before } = context;
  const warnings: string[] = [];
  let manifestDigest = '';
  let failure: string | undefined;
  let isRefused = false;
  const releases = action === 'install' || action === 'upgrade';
  const began = client.cluster.now();
  try {
    manifestDigest = (await ACTIONS[action]({ ...context, warn: (more) => warnings.push(...more) })) ?? '';
  } catch (error) {
    client.setting.signal.throwIfAborted();
    // A killed helm has recorded no outcome. The next pass takes it up as it would after Keelson itself was killed.
    if (!(error instanceof KeelsonError) || error instanceof ProgramMemoryError) throw error;
    failure = messageOf(error);
    isRefused = error instanceof NotTrustedError;
  }
  const durationMs = client.cluster.now() - began;
  const observed = await observe(client.kube, client.target);
  const isNew =
    observed !== undefined &&
    observed.head.revision !== before?.head.revision &&
    (observed.madeHere || action === 'rollback');
  const { name, version } = desired.chart;
  const what = `Helm ${action} of ${client.target.targetNamespace}/${client.target.name}${releases ? ` with the chart ${name}@${version}` : ''}`;
  const message = failure === undefined ? `${what} succeeded.` : `${what} failed: ${failure}`;
  const made = isNew ? { ...observed.head, manifestDigest } : undefined;
  const attempt: Attempt = { action, ok: failure === undefined, message, made, durationMs };
  if (failure === undefined) return { attempt, observed, warnings, progress };

  const testsFailed =
    action === 'test' && observed && desired.test && testResult(observed.head, desired.test) === 'failed';
  if (!isNew && !testsFailed) {
    const blocked = isRefused ? notTrusted(message) : new Blocked(reasonOf(attempt), message);
    return { attempt, observed, warnings, progress, blocked };
  }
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
