import { unlessAborted } from '../common/async.js';
import { type ErrorCode, KeelsonError, messageOf } from '../common/errors.js';
import { describePath, pointerOf } from '../common/field-path.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import type { Environment } from '../common/io/subprocess.js';
import { describeRef, type ObjectRef, objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { compactYaml } from '../common/yaml/writer.js';
import { KEEP_POLICY } from '../helm/manifest.js';
import { pendingHooksOf } from '../helm/record.js';
import { releaseKey } from '../helm/revision-ref.js';
import { settingsFor } from '../policy/settings.js';
import type { Cluster } from '../release/cluster.js';
import { earlierRevisions, readEarlierSecrets, readPastSecrets, withTexts } from '../release/earlier-secrets.js';
import { readPolicies } from '../release/read-policies.js';
import { objectReport } from '../report/build.js';
import type { Redactor } from '../report/masking/redactor.js';
import { adviceOn, adviceOnRelease, needsDriver, notesOnEnvironment, warningsOn } from './advice.js';
import type { UpgradeChange } from './changes.js';
import { contentsOf } from './contents.js';
import { unappliedCrds } from './crds.js';
import { dangersOf, type Transition } from './dangers.js';
import { dryRunUpgrade, type UpgradeDryRun } from './dry-run/upgrade.js';
import { readPipedValues, textsGivenBy } from './dry-run/values-flags.js';
import { writtenDespiteFailure } from './half-done.js';
import { type HookOutcome, hookOutcomesOf } from './hooks.js';
import { type Masks, masksFor } from './masks.js';
import { type ObjectOutcome, outcomesOf } from './outcomes.js';
import { withSummary } from './summary.js';
import { checkRollback, hasFlag, parseUpgradeFlags } from './upgrade-flags.js';
import type {
  DeclaredValues,
  PlannedChange,
  PlannedHook,
  PlannedManualChange,
  PlannedObject,
  PlanOptions,
  UpgradePlan,
} from './upgrade-plan.js';

const HOLDS_DATA = /^(PersistentVolume(Claim)?|Namespace)$/;

/** Dry-runs an upgrade, and returns what it would do, with Secret values masked. */
export function makePlan(
  cluster: Cluster,
  env: Environment,
  options: PlanOptions,
  declared?: DeclaredValues,
): Promise<UpgradePlan> {
  const { release: name, chart, helm: command = 'helm', signal = new AbortController().signal, onProgress } = options;
  const namespace = options.namespace || cluster.client.connection.namespace;
  const parsed = parseUpgradeFlags([...(declared ? ['--values=-'] : []), ...(options.flags ?? [])]);
  const { rollback, readOnly } = options;
  if (rollback !== undefined) checkRollback(rollback, chart, parsed);
  // A connection may be kept for long, and CRDs come and go.
  cluster.forget();
  return inPrivateFolder(async (folder) => {
    const input = declared && Buffer.from(compactYaml(declared.values));
    const { flags, piped } = await unlessAborted(readPipedValues(parsed, input), [signal]);
    const setting = { helm: { command, env, asUser: true }, folder, piped, rollback, readOnly, signal };
    const policies = readPolicies(cluster, options.policies);
    const dryRun = await dryRunUpgrade(cluster, { ...setting, name, namespace, chart, flags, policies, onProgress });
    const given = dryRun.error ? await textsGivenBy(flags, piped) : [];
    const [outcomes, hooks, crds] = await Promise.all([
      outcomesOf(cluster, dryRun),
      hookOutcomesOf(cluster, dryRun),
      unappliedCrds(cluster, dryRun),
    ]);
    const stored = dryRun.stored ?? dryRun.unseen;
    const showsValues =
      dryRun.error || [...outcomes, ...hooks].some(({ changes, manual }) => changes.length + manual.length > 0);
    const revisions = stored && showsValues ? earlierRevisions(stored) : [];
    const earlier = await (dryRun.context && showsValues
      ? readPastSecrets(dryRun.context, revisions)
      : readEarlierSecrets(cluster, revisions));
    // Policies also cover a release that is yet to be installed.
    const all = [...(options.policies ?? []), ...(await policies.inCluster())];
    const { mask } = settingsFor({ name, namespace }, all);
    const masks = masksFor(dryRun, given, withTexts(earlier, declared?.secrets ?? []), mask);
    assertConclusive(dryRun, outcomes, masks.helmError);
    const dangers = await dangersOf(
      transitionsOf(outcomes, hooks),
      (holder) => contentsOf(cluster.client, holder),
      masks.redactor,
    );
    const made = { context: cluster.client.connection.context, at: formatTime(cluster.now()), dangers };
    return withSummary({ ...buildPlan(dryRun, { outcomes, hooks, crds }, masks, declared?.keepFlags ?? []), ...made });
  });
}

/** A deletion that is refused does not happen. A hook that runs counts with what it changes, and with the object that it replaces. */
function transitionsOf(outcomes: readonly ObjectOutcome[], hooks: readonly HookOutcome[]): Transition[] {
  return [
    ...outcomes.filter(({ action, problem }) => action !== 'none' && !(action === 'delete' && problem)),
    ...hooks.filter(({ action, runsAt }) => runsAt && action !== 'none'),
    ...hooks.flatMap(({ ref, replaces }) => (replaces && HOLDS_DATA.test(ref.kind) ? { ref, before: replaces } : [])),
  ];
}

interface Findings {
  readonly outcomes: readonly ObjectOutcome[];
  readonly hooks: readonly HookOutcome[];
  /** The names of the CRDs in `crds/` that will not be applied. */
  readonly crds: readonly string[];
}

function buildPlan(
  dryRun: UpgradeDryRun,
  { outcomes, hooks: hookOutcomes, crds }: Findings,
  masks: Masks,
  keepFlags: readonly string[],
): Omit<UpgradePlan, 'context' | 'at' | 'dangers' | 'summary'> {
  const { upgrade, gateway, stored, context, inspections } = dryRun;
  const { redactor, helmError, earlier } = masks;
  const notes = notesOnEnvironment(dryRun);
  const objects: PlannedObject[] = [];
  const warnings = warningsOn(crds, outcomes, hookOutcomes);
  for (const outcome of outcomes) {
    const { ref, action, problem } = outcome;
    const stays = `${describeRef(ref)} leaves the release, and stays in the cluster`;
    // Helm 3 skips a deletion that is refused, and goes on.
    const isSkipped = action === 'delete' && problem !== undefined && !helmError;
    if (outcome.leftBehind) notes.push(`${stays}: it has ${KEEP_POLICY}.`);
    else if (isSkipped) notes.push(`${stays}: ${masks.refusal(ref, problem)}`);
    const effective: ObjectOutcome = isSkipped ? { ...outcome, action: 'none', problem: undefined } : outcome;
    const object = plannedObject(effective, dryRun, masks, adviceOn(effective, dryRun, keepFlags));
    if (object.action !== 'none' || object.manual.length > 0 || object.error) objects.push(object);
    else warnings.push(...(object.warnings ?? []).map((text) => `${describeRef(ref)}: ${text}`));
  }
  const hookObjects = hookOutcomes
    .map(
      (hook): PlannedHook => ({
        ...plannedObject(hook, dryRun, masks, adviceOn(hook, dryRun, keepFlags)),
        events: hook.events,
        runsAt: hook.runsAt,
      }),
    )
    .filter(({ action, error, warnings, unverified }) => action !== 'none' || error || warnings || unverified);
  const errors = [...objects, ...hookObjects].filter(({ error }) => error).length;
  const { record, recordRefusal } = gateway;
  const unstorable = recordRefusal && `Helm cannot store the revision: ${redactor.message(recordRefusal.message)}`;
  const blocked = recordRefusal && recordRefusal.kind !== 'lacks-right' ? unstorable : undefined;
  const error = blocked ?? (errors === 0 ? helmError : undefined);

  if (earlier.problem)
    notes.push(
      `Values are hidden, since the Secrets of earlier revisions or the journal are not known: ${earlier.problem}`,
    );
  if (unstorable && !blocked) notes.push(`The upgrade needs another user than this one. ${unstorable}`);
  const withheld = new Set(upgrade.flags.filter(({ flag }) => flag.afterWrites).map(({ flag }) => `--${flag.name}`));
  if (withheld.size > 0)
    notes.push(
      `Not tried: ${[...withheld].join(', ')}. A plan ends with the writes, and cannot know whether workloads become ready.`,
    );

  const hooks = record && !hasFlag(upgrade.flags, 'no-hooks') ? pendingHooksOf(record) : [];
  const unread = inspections.flatMap((one) =>
    one.state === 'error' ? `${describeRef(one.object.ref)}: ${messageOf(one.error)}` : [],
  );
  const fails = Boolean(error) || errors > 0;
  const rollsBack = ['atomic', 'rollback-on-failure'].some((flag) => hasFlag(upgrade.flags, flag));
  const reachesWrites = record && !dryRun.obstacle && !blocked;
  const onFailure = {
    cleansUp: stored !== undefined && hasFlag(upgrade.flags, 'cleanup-on-fail'),
    createsAll: !stored && !outcomes.some(({ ref, before }) => before && ref.kind !== 'Namespace'),
  };
  return {
    name: upgrade.name,
    namespace: upgrade.namespace,
    rollbackTo: upgrade.rollback === undefined ? undefined : upgrade.rollback || (stored?.head.revision ?? 1) - 1,
    outcome: fails ? 'fails' : upgrade.readOnly ? 'unknown' : 'succeeds',
    warnings,
    halfDone: fails && reachesWrites && !rollsBack ? writtenDespiteFailure(objects, hookObjects, onFailure) : undefined,
    needsDriver: needsDriver(dryRun) ? 'configmap' : undefined,
    revision: stored?.head.revision,
    helm: dryRun.helmVersion,
    chart: record && { name: record.chart.name, version: record.chart.version },
    error,
    advice: error && adviceOnRelease(dryRun),
    objects,
    hooks: hooks.map(({ event, kind, name }) => ({ event, kind, name })),
    hookObjects,
    notes,
    unchecked: [...(context?.release.problems ?? []), ...unread].map((text) => redactor.message(text)),
  };
}

/** Throws if the dry run says nothing about the real upgrade. */
function assertConclusive(
  { gateway, obstacle, upgrade }: UpgradeDryRun,
  outcomes: readonly ObjectOutcome[],
  helmError: string | undefined,
): void {
  const { record, recordRefusal, failedRead } = gateway;
  const failure = (why: string, code: ErrorCode = 'HELM'): KeelsonError =>
    new KeelsonError(
      `Could not plan the ${upgrade.rollback === undefined ? 'upgrade' : 'rollback'} of ${releaseKey(upgrade)}: ${why}`,
      { code },
    );
  const denied = outcomes.find(({ problem }) => problem?.kind === 'refused' && problem.refusal.kind === 'lacks-right');
  // Whoever may not store a revision is not the one who will upgrade.
  if (denied && recordRefusal?.kind === 'lacks-right')
    throw failure(
      `this user may not ${denied.action} ${describeRef(denied.ref)}. A dry run needs the same rights as the upgrade; use the context that will run it.`,
      'FORBIDDEN',
    );
  if (!helmError && !record)
    throw failure(`${upgrade.helm.command} stored no revision. Name the real helm with --helm.`);
  const unread = failedRead && helmError?.includes(failedRead.message);
  if (helmError && (unread || (!record && !obstacle)))
    throw failure(`helm says: ${helmError.replace(/\s*\n\s*/g, ' ')}`);
}

function plannedObject(outcome: ObjectOutcome, dryRun: UpgradeDryRun, masks: Masks, advice?: string): PlannedObject {
  const { ref, action, changes, problem, doubt, warnings = [] } = outcome;
  return {
    ...ref,
    action,
    error: problem && masks.refusal(ref, problem),
    advice,
    unverified: doubt,
    warnings: warnings.length > 0 ? warnings.map((text) => masks.redactor.message(text)) : undefined,
    changes: changes.map((change) => plannedChange(ref, change, masks.redactor)),
    manual: manualChanges(outcome, dryRun, masks.redactor),
  };
}

/** The risks are taken from the object's report, so that `plan` and `diff` agree on them. */
function manualChanges(
  { ref, manual }: ObjectOutcome,
  dryRun: UpgradeDryRun,
  redactor: Redactor,
): PlannedManualChange[] {
  if (manual.length === 0) return [];
  const { context, inspections } = dryRun;
  const inspection = inspections.find(({ object }) => object.key === objectKey(ref));
  const report = context && inspection && objectReport(context, inspection, redactor);
  const reported = report ? [...report.changes, ...report.exempt] : [];
  return manual.map(({ change, fate, exempt }) => {
    const shown = redactor.change(ref, change);
    const same = reported.find(
      (one) => one.path === shown.path && one.field === shown.field && one.type === shown.type,
    );
    return { ...shown, ...(same?.risk && { risk: same.risk }), fate, exempt };
  });
}

function plannedChange(
  ref: ObjectRef,
  { at, before, after, random }: UpgradeChange,
  redactor: Redactor,
): PlannedChange {
  const change = { path: pointerOf(at.path), field: describePath(at.path), expected: before, actual: after };
  const { path, field, expected, actual } = redactor.change(ref, { ...change, type: 'changed' }, at.path);
  return { path, field, before: expected, after: actual, random };
}
