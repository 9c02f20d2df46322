import { type Condition, condition, type NewCondition } from '../../kube/conditions.js';
import { type Attempt, reasonOf, type StatusUpdate } from '../../lifecycle/managed-api.js';
import { testResult } from '../../lifecycle/release-state.js';

const outcomeOf = (attempt: Attempt, type: string): NewCondition =>
  condition(type, attempt.ok, reasonOf(attempt), attempt.message);

/** The conditions of a HelmRelease. Only the results of past actions carry over, so nothing else can stick. */
export function conditionsFor(update: StatusUpdate, previous: readonly Condition[]): NewCondition[] {
  const { phase, attempt, drift, desired, head, progress } = update;
  const kept = (type: string): NewCondition | undefined => previous.find((one) => one.type === type);
  const releases = attempt?.action === 'install' || attempt?.action === 'upgrade';
  const failures = (progress?.installFailures ?? 0) + (progress?.upgradeFailures ?? 0);
  const remediates = (attempt?.action === 'rollback' || attempt?.action === 'uninstall') && failures > 0;
  const startsOver =
    releases ||
    phase.kind === 'ready' ||
    (phase.kind === 'acting' && (phase.action === 'install' || phase.action === 'upgrade'));

  let released = releases ? outcomeOf(attempt, 'Released') : kept('Released');
  if (phase.kind === 'ready' && released?.status !== 'True') {
    released = condition(
      'Released',
      true,
      head?.revision === 1 ? 'InstallSucceeded' : 'UpgradeSucceeded',
      `Revision ${head?.revision} is as declared.`,
    );
  }
  const remediated = remediates ? outcomeOf(attempt, 'Remediated') : startsOver ? undefined : kept('Remediated');
  let tested =
    attempt?.action === 'test'
      ? outcomeOf(attempt, 'TestSuccess')
      : releases || (desired && !desired.test)
        ? undefined
        : kept('TestSuccess');
  if (
    phase.kind === 'ready' &&
    desired?.test &&
    head &&
    tested?.status !== 'True' &&
    testResult(head, desired.test) === 'passed'
  ) {
    tested = condition(
      'TestSuccess',
      true,
      'TestSucceeded',
      head.tests.length > 0 ? 'The tests have passed.' : 'The chart has no tests.',
    );
  }
  const driftReason =
    drift?.drifted === 'Unknown' ? 'CheckFailed' : drift?.drifted ? 'DriftDetected' : 'NoDriftDetected';
  const drifted = drift
    ? condition('Drifted', drift.drifted, driftReason, drift.message)
    : desired
      ? undefined
      : kept('Drifted');
  const results = { released, remediated, tested };
  return [...summary(update, results), released, tested, remediated, drifted].filter((one) => one !== undefined);
}

function summary(
  { phase }: StatusUpdate,
  { released, remediated, tested }: Record<'released' | 'remediated' | 'tested', NewCondition | undefined>,
): NewCondition[] {
  const failure = [released, tested].find((one) => one?.status === 'False');
  const notReady = (reason: string, message: string): NewCondition => {
    const story = [failure?.message, remediated?.message].filter(Boolean).join(' ');
    return condition('Ready', false, (remediated ?? failure)?.reason ?? reason, story || message);
  };
  const retrying = (message: string): NewCondition => condition('Reconciling', true, 'ProgressingWithRetry', message);
  switch (phase.kind) {
    case 'acting': {
      const message = `Running a Helm ${phase.action}.`;
      return [
        condition('Ready', 'Unknown', 'Progressing', message),
        condition('Reconciling', true, 'Progressing', message),
      ];
    }
    case 'waiting':
      return [
        phase.reason === 'Retrying'
          ? notReady(phase.reason, phase.message)
          : condition('Ready', false, phase.reason, phase.message),
        retrying(phase.message),
      ];
    case 'blocked':
      return [
        condition('Ready', false, phase.reason, phase.message),
        phase.stalled ? condition('Stalled', true, phase.reason, phase.message) : retrying(phase.message),
      ];
    case 'exhausted':
      return [notReady('RetriesExceeded', phase.message), condition('Stalled', true, 'RetriesExceeded', phase.message)];
    default: {
      const best = tested?.status === 'True' ? tested : released;
      return [condition('Ready', true, best?.reason ?? 'Succeeded', best?.message ?? '')];
    }
  }
}
