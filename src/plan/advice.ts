// Says why an upgrade fails, and what the user can do about it.

import { groupBy } from '../common/collections.js';
import { releaseCommand } from '../common/command.js';
import { isSecret } from '../common/object.js';
import { STORAGE } from '../helm/storage.js';
import { IMMUTABLE_FIELD } from '../kube/resource.js';
import type { UpgradeDryRun } from './dry-run/upgrade.js';
import type { HookOutcome } from './hooks.js';
import type { ManualChange, ObjectOutcome, UpgradeProblem } from './outcomes.js';

/** These say how helm checks the server's certificate. A plan connects as the kubeconfig says. */
const TLS_VARIABLES = ['HELM_KUBECAFILE', 'HELM_KUBETLS_SERVER_NAME', 'HELM_KUBEINSECURE_SKIP_TLS_VERIFY'];

/** Says why the upgrade fails on one object. */
export function describeUpgradeProblem(problem: UpgradeProblem): string {
  if (problem.kind === 'unserved') return 'The cluster does not serve this kind in this API version.';
  if (problem.kind === 'leftover') return 'It exists already, and Helm will not delete it before the hook runs.';
  if (problem.kind === 'foreign') {
    const { name, namespace } = problem.claim;
    return name
      ? `It exists, and its ownership metadata is not this release's: it names the release ${namespace ?? '?'}/${name}.`
      : 'It exists, and belongs to no release, so Helm will not import it.';
  }
  const { refusal } = problem;
  if (refusal.kind !== 'field-conflict') return refusal.message;
  return [...groupBy(refusal.causes, ({ message }) => message.replace(/ using \S+( at \S+)?$/, ''))]
    .map(([conflict, causes]) => `${conflict} on ${causes.map(({ field }) => field.slice(1)).join(', ')}`)
    .join('; ');
}

/** Says how to get past an object's problem, or how to keep a manual change that the upgrade will wipe. */
export function adviceOn(
  outcome: ObjectOutcome,
  { upgrade }: UpgradeDryRun,
  keepFlags: readonly string[],
): string | undefined {
  const { ref, problem, manual, action, conflictsWith = [] } = outcome;
  const keep = `"${releaseCommand(upgrade, 'keep', [], ['--as', 'values', ...keepFlags])}"`;
  const heal = `"${releaseCommand(upgrade, 'heal')}"`;
  // keep never prints the value of a Secret.
  const isSecretValue = ({ change }: ManualChange): boolean =>
    isSecret(ref) && /^\/data(\/|$)/.test(change.path) && change.actual !== undefined;
  if (!problem) {
    const wiped = action === 'update' ? manual.filter(({ fate }) => fate === 'wiped') : [];
    const advice = wiped.map((one) =>
      isSecretValue(one)
        ? "To keep a changed value of the Secret, put the new value into the chart's values."
        : `To keep a manual change, add what ${keep} prints to the upgrade's values.`,
    );
    return [...new Set(advice)].join(' ') || undefined;
  }
  if (problem.kind === 'unserved')
    return 'Install its CRD first, or use a chart that has an API version which is served.';
  if (problem.kind === 'leftover') return 'Delete it, or add before-hook-creation to its helm.sh/hook-delete-policy.';
  if (problem.kind === 'foreign') return 'Rename it in the chart, delete the live object, or pass --take-ownership.';
  const { refusal } = problem;
  const conflicts = manual.filter(({ fate }) => fate === 'conflict');
  const byHand = conflicts.length > 0;
  if (refusal.kind === 'field-conflict') {
    if (conflictsWith.includes('controller'))
      return 'A controller shares this field, and forcing the conflict would overwrite its value. Upgrade with --server-side=false, which leaves what the controller added.';
    const keepIt = conflicts.every(isSecretValue)
      ? "put the new value into the chart's values"
      : `keep it with ${keep}`;
    if (conflicts.some(({ exempt }) => exempt === 'released-by-hand'))
      return "The manual change repairs a revision that was made by hand. Upgrade with the deployer's values, or overwrite it with --force-conflicts.";
    if (byHand) return `Undo the manual change with ${heal}, ${keepIt}, or overwrite it with --force-conflicts.`;
    return conflictsWith.includes('program')
      ? 'Leave the field to that manager by dropping it from the chart, or take it with --force-conflicts.'
      : `A person's tool still holds the field. Give it back to Helm with ${heal}, and plan again.`;
  }
  if (refusal.kind === 'lacks-right') return 'Ask for that right, or upgrade as a user who has it.';
  if (refusal.message.includes('failed calling webhook')) return 'Repair the webhook, or remove its configuration.';
  if (/admission webhook|ValidatingAdmissionPolicy/.test(refusal.message) || refusal.status === 403)
    return 'Change the values so that admission accepts the object, or ask for an exception.';
  if (IMMUTABLE_FIELD.test(refusal.message))
    return 'That field cannot be changed in place. Keep its value, give the object a new name, or delete the object just before the upgrade.';
  if (refusal.status === 404) return 'Create what it needs first, or have the chart create it.';
  return byHand || (refusal.status === 422 && manual.some(({ fate }) => fate === 'kept'))
    ? `The chart merged with the manual changes is not valid. Undo them with ${heal}, or change the values to fit.`
    : 'Correct the chart or its values.';
}

/** Says what to do about a failure of the upgrade as a whole. */
export function adviceOnRelease({ obstacle, upgrade, gateway }: UpgradeDryRun): string {
  if (obstacle === 'held')
    return `Wait for that operation. If Helm is no longer running, "helm rollback ${upgrade.name} -n ${upgrade.namespace}" unlocks the release.`;
  if (obstacle === 'not-deployed') return 'Pass --install, or roll back to a revision that was deployed.';
  if (obstacle === 'unbuildable')
    return 'Correct the chart, or install the CRDs that it needs. For a removed API in the stored release, run "helm mapkubeapis".';
  if (gateway.recordRefusal?.status === 404) return 'Create the namespace, or pass --create-namespace.';
  return 'Put right what the message names, and plan again.';
}

/** Warns of the CRDs that will not be applied, and of a hook that may make a refused write work. */
export function warningsOn(
  crds: readonly string[],
  outcomes: readonly ObjectOutcome[],
  hooks: readonly HookOutcome[],
): string[] {
  const before = hooks.filter(({ runsAt, runsCode, problem }) => runsAt?.startsWith('pre-') && runsCode && !problem);
  const names = before.map(({ ref }) => `${ref.kind} ${ref.name}`).join(', ');
  const isRefused = outcomes.some(({ problem }) => problem?.kind === 'refused');
  return [
    crds.length > 0 &&
      `Helm only creates what crds/ has, at an install, and never updates it. So the cluster will not get the chart's version of: ${crds.join(', ')}. Apply them first, from "helm show crds".`,
    isRefused &&
      names &&
      `The writes were tried without what the hooks before them do, which may make them work: ${names}.`,
  ].flatMap((warning) => warning || []);
}

/** Says whether the plan is of a release in ConfigMaps, which helm will not find while `HELM_DRIVER` is unset. */
export function needsDriver({ stored, upgrade }: UpgradeDryRun): boolean {
  return stored?.head.driver === 'configmap' && !upgrade.helm.env.HELM_DRIVER;
}

/** Says where Helm's variables make the real upgrade differ from what the user may expect. */
export function notesOnEnvironment(dryRun: UpgradeDryRun): string[] {
  const { stored, unseen, upgrade } = dryRun;
  const { env } = upgrade.helm;
  const untried = TLS_VARIABLES.filter((name) => env[name] && env[name] !== 'false');
  const notes: string[] = [];
  if (needsDriver(dryRun))
    notes.push(
      'The release is stored in ConfigMaps, so run the upgrade with HELM_DRIVER=configmap. Without that, helm fails, or with --install starts a second history in Secrets.',
    );
  if (unseen) {
    const { driver } = unseen.head;
    notes.push(
      `The release has a history in ${STORAGE[driver].kind}s, which helm does not see under HELM_DRIVER=${env.HELM_DRIVER}${stored ? '' : ', so this install starts a second one'}. To upgrade from it, set HELM_DRIVER=${driver}.`,
    );
  }
  if (untried.length > 0)
    notes.push(`Not tried: ${untried.join(', ')}. A plan checks the server's certificate as the kubeconfig says.`);
  return notes;
}
