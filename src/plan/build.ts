import { unlessAborted } from '../common/async.js';
import { type ErrorCode, KeelsonError, messageOf } from '../common/errors.js';
import { describePath, pointerOf } from '../common/field-path.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import type { Environment } from '../common/io/subprocess.js';
import { entriesOf } from '../common/json.js';
import { describeRef, isSecret, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { compactYaml } from '../common/yaml/writer.js';
import { KEEP_POLICY, parseManifest } from '../helm/manifest.js';
import { pendingHooksOf } from '../helm/record.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { MaskRule } from '../policy/rules.js';
import { settingsFor } from '../policy/settings.js';
import type { Cluster } from '../release/cluster.js';
import {
  type EarlierSecrets,
  earlierRevisions,
  readEarlierSecrets,
  readPastSecrets,
  withTexts,
} from '../release/earlier-secrets.js';
import { readPolicies } from '../release/read-policies.js';
import { objectReport } from '../report/build.js';
import { isCredential } from '../report/masking/credential-names.js';
import { Redactor } from '../report/masking/redactor.js';
import { withoutWords } from '../report/masking/secret-finder.js';
import { adviceOn, adviceOnRelease, describeUpgradeProblem, needsDriver, notesOnEnvironment } from './advice.js';
import type { UpgradeChange } from './changes.js';
import { dryRunUpgrade, type UpgradeDryRun } from './dry-run/upgrade.js';
import { type KeyedText, readPipedValues, textsGivenBy, textsIn } from './dry-run/values-flags.js';
import { type ObjectOutcome, outcomesOf, type UpgradeProblem } from './outcomes.js';
import { summaryOf } from './summary.js';
import { hasFlag, parseUpgradeFlags } from './upgrade-flags.js';
import type {
  DeclaredValues,
  PlannedChange,
  PlannedManualChange,
  PlannedObject,
  PlanOptions,
  UpgradePlan,
} from './upgrade-plan.js';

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
  // A connection may be kept for long, and CRDs come and go.
  cluster.forget();
  return inPrivateFolder(async (folder) => {
    const input = declared && Buffer.from(compactYaml(declared.values));
    const { flags, piped } = await unlessAborted(readPipedValues(parsed, input), [signal]);
    const setting = { helm: { command, env, asUser: true }, folder, piped, signal };
    const policies = readPolicies(cluster, options.policies);
    const dryRun = await dryRunUpgrade(cluster, { ...setting, name, namespace, chart, flags, policies, onProgress });
    const given = dryRun.error ? await textsGivenBy(flags, piped) : [];
    const outcomes = await outcomesOf(cluster, dryRun);
    const stored = dryRun.stored ?? dryRun.unseen;
    const showsValues = dryRun.error || outcomes.some(({ changes, manual }) => changes.length + manual.length > 0);
    const revisions = stored && showsValues ? earlierRevisions(stored) : [];
    const earlier = await (dryRun.context && showsValues
      ? readPastSecrets(dryRun.context, revisions)
      : readEarlierSecrets(cluster, revisions));
    // Policies also cover a release that is yet to be installed.
    const all = [...(options.policies ?? []), ...(await policies.inCluster())];
    const { mask } = settingsFor({ name, namespace }, all);
    const masks = masksFor(dryRun, given, withTexts(earlier, declared?.secrets ?? []), mask);
    return buildPlan(dryRun, outcomes, masks, declared?.keepFlags ?? []);
  });
}

/** Puts the plan together. It throws if the dry run says nothing about the real upgrade. */
function buildPlan(
  dryRun: UpgradeDryRun,
  outcomes: readonly ObjectOutcome[],
  masks: Masks,
  keepFlags: readonly string[],
): UpgradePlan {
  const { upgrade, gateway, stored, context, inspections } = dryRun;
  const { redactor, helmError, earlier } = masks;
  assertConclusive(dryRun, outcomes, helmError);
  const notes = notesOnEnvironment(dryRun);
  const objects: PlannedObject[] = [];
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
  }
  const errors = objects.filter(({ error }) => error).length;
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
  return {
    name: upgrade.name,
    namespace: upgrade.namespace,
    outcome: error || errors > 0 ? 'fails' : 'succeeds',
    needsDriver: needsDriver(dryRun) ? 'configmap' : undefined,
    revision: stored?.head.revision,
    helm: dryRun.helmVersion,
    chart: record && { name: record.chart.name, version: record.chart.version },
    error,
    advice: error && adviceOnRelease(dryRun),
    objects,
    hooks: hooks.map(({ event, kind, name }) => ({ event, kind, name })),
    notes,
    unchecked: [...(context?.release.problems ?? []), ...unread].map((text) => redactor.message(text)),
    summary: summaryOf(objects, error),
  };
}

type Masks = ReturnType<typeof masksFor>;

/**
 * Hides the Secret values and credentials that a dry run saw: stored, live, looked up, rendered, or made by a hook.
 * `given` are the values that helm was given.
 */
function masksFor(dryRun: UpgradeDryRun, given: KeyedText[], earlier: EarlierSecrets, masks: readonly MaskRule[]) {
  const { gateway, current, upgrade, targetNamespace, context, inspections } = dryRun;
  const declared = [current, gateway.record]
    .flatMap((record) => (record ? [record, ...record.hooks] : []))
    .flatMap(({ manifest }) => parseManifest(manifest, upgrade.name, targetNamespace).objects);
  const seen = [...gateway.writes.live, ...gateway.writes.all.flatMap(({ after }) => (after ? [after] : []))];
  const secrets = [...[...declared, ...seen].filter((object) => isSecret(refOf(object))), ...gateway.listed].filter(
    ({ type }) => type !== 'helm.sh/release.v1',
  );

  const newRedactor = (): Redactor => {
    const redactor = Redactor.create({ release: context?.release, earlier, masks });
    for (const { data } of secrets) redactor.learnSecretData(data);
    // A manifest does not say whether its kind has namespaces, and the server's copy does.
    const seenKeys = new Set(seen.map((object) => objectKey(refOf(object))));
    for (const object of declared) {
      const ref = refOf(object);
      const unplaced = { ...ref, namespace: undefined };
      const placed = { ...ref, namespace: ref.namespace ?? targetNamespace };
      redactor.declare(seenKeys.has(objectKey(unplaced)) ? unplaced : placed, object);
    }
    redactor.learnFromInspections(inspections);
    for (const object of seen) redactor.learnFrom(refOf(object), object);
    return redactor;
  };
  const redactor = newRedactor();

  /** Masks the server's message about one object. For a Secret it may quote any value, however short or ordinary. */
  const refusal = (ref: ObjectRef, problem: UpgradeProblem): string => {
    const masked = redactor.message(describeUpgradeProblem(problem));
    if (!isSecret(ref)) return masked;
    const encoded = secrets
      .filter((secret) => refOf(secret).name === ref.name)
      .flatMap(({ data }) => entriesOf(data).flatMap(([, value]) => textsIn(value).map(([, text]) => text)));
    const values = encoded.flatMap((text) => [text, Buffer.from(text, 'base64').toString()]);
    // A value of the wrong type is quoted as Go prints it, which no search for the value would find.
    return withoutWords(masked, values).replace(/(got |Value:)[&{].*/g, '$1(hidden)');
  };
  const helmError = dryRun.error && maskHelmError(dryRun.error, [...given, ...textsIn(current?.values)], newRedactor());
  return { redactor, earlier, refusal, helmError };
}

/** Until a chart has rendered, nobody knows which values go into Secrets, so all are hidden in helm's error. */
function maskHelmError(message: string, values: readonly KeyedText[], redactor: Redactor): string {
  for (const [key, text] of values) redactor.learnSecretText(text, key);
  const passwords = values
    .filter(([key, text]) => /pass|pwd|secret|token|key|pin\b/i.test(key) || isCredential(key, text))
    .map(([, text]) => text)
    .filter(({ length }) => length > 2);
  return withoutWords(redactor.message(message), passwords);
}

function assertConclusive(
  { gateway, obstacle, upgrade }: UpgradeDryRun,
  outcomes: readonly ObjectOutcome[],
  helmError: string | undefined,
): void {
  const { record, recordRefusal, failedRead } = gateway;
  const failure = (why: string, code: ErrorCode = 'HELM'): KeelsonError =>
    new KeelsonError(`Could not plan the upgrade of ${releaseKey(upgrade)}: ${why}`, { code });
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
  const { ref, action, changes, problem, doubt } = outcome;
  return {
    ...ref,
    action,
    error: problem && masks.refusal(ref, problem),
    advice,
    unverified: doubt,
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

function plannedChange(ref: ObjectRef, { at, before, after }: UpgradeChange, redactor: Redactor): PlannedChange {
  const change = { path: pointerOf(at.path), field: describePath(at.path), expected: before, actual: after };
  const { path, field, expected, actual } = redactor.change(ref, { ...change, type: 'changed' }, at.path);
  return { path, field, before: expected, after: actual };
}
