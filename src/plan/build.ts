import { KeelsonError, messageOf } from '../common/errors.js';
import { describePath, pointerOf } from '../common/field-path.js';
import { entriesOf, type JsonObject } from '../common/json.js';
import { describeRef, isSecret, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { lacksRight } from '../helm/answers.js';
import { parseManifest } from '../helm/manifest.js';
import { pendingHooksOf } from '../helm/record.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { MaskRule } from '../policy/rules.js';
import type { EarlierSecrets } from '../release/earlier-secrets.js';
import { objectReport } from '../report/build.js';
import { isCredential } from '../report/masking/credential-names.js';
import { Redactor } from '../report/masking/redactor.js';
import { withoutWords } from '../report/masking/secret-finder.js';
import { adviceOn, adviceOnRelease, describeUpgradeProblem, needsDriver, notesOnEnvironment } from './advice.js';
import type { UpgradeChange } from './changes.js';
import { type KeyedText, textsIn } from './dry-run/values-flags.js';
import type { ObjectOutcome } from './objects.js';
import type { UpgradeDryRun } from './rehearse.js';
import { hasFlag } from './upgrade-flags.js';
import type { PlannedChange, PlannedManualChange, PlannedObject, UpgradePlan } from './upgrade-plan.js';

/** What masking needs beyond the rehearsal. */
export interface MaskSources {
  /** The values that helm was given. */
  readonly given: readonly KeyedText[];
  readonly earlier: EarlierSecrets;
  readonly masks: readonly MaskRule[];
}

/** Hides the Secret values and credentials that a rehearsal met: stored, live, looked up, rendered, or made by a hook. */
class Masks {
  readonly redactor: Redactor;
  readonly #secrets: readonly JsonObject[];
  readonly #declared: readonly JsonObject[];
  readonly #seen: readonly JsonObject[];

  constructor(
    private readonly rehearsal: UpgradeDryRun,
    private readonly extra: MaskSources,
  ) {
    const { gateway, current, upgrade, targetNamespace } = rehearsal;
    const declared = [current, gateway.record]
      .flatMap((record) => (record ? [record, ...record.hooks] : []))
      .flatMap(({ manifest }) => parseManifest(manifest, upgrade.name, targetNamespace).objects);
    const seen = [...gateway.writes.live, ...gateway.writes.all.flatMap(({ after }) => (after ? [after] : []))];
    this.#secrets = [...[...declared, ...seen].filter((object) => isSecret(refOf(object))), ...gateway.listed].filter(
      ({ type }) => type !== 'helm.sh/release.v1',
    );
    [this.#declared, this.#seen] = [declared, seen];
    this.redactor = this.#newRedactor();
  }

  /** For what the server says of one object. Of a Secret it may quote any value, however short or ordinary. */
  refusal(ref: ObjectRef, message: string): string {
    const masked = this.redactor.message(message);
    if (!isSecret(ref)) return masked;
    const encoded = this.#secrets
      .filter((secret) => refOf(secret).name === ref.name)
      .flatMap(({ data }) => entriesOf(data).flatMap(([, value]) => textsIn(value).map(([, text]) => text)));
    const values = encoded.flatMap((text) => [text, Buffer.from(text, 'base64').toString()]);
    // A value of the wrong type is quoted as Go prints it, which no search for the value would find.
    return withoutWords(masked, values).replace(/(got |Value:)[&{].*/g, '$1(hidden)');
  }

  /** For what helm says. Before a chart has rendered nobody knows which values go into Secrets, so all are hidden. */
  helmError(message: string): string {
    const { current } = this.rehearsal;
    const redactor = this.#newRedactor();
    const texts = [...this.extra.given, ...textsIn(current?.values)];
    for (const [key, text] of texts) redactor.learnSecretText(text, key);
    const passwords = texts
      .filter(([key, text]) => /pass|pwd|secret|token|key|pin\b/i.test(key) || isCredential(key, text))
      .map(([, text]) => text);
    return withoutWords(
      redactor.message(message),
      passwords.filter(({ length }) => length > 2),
    );
  }

  #newRedactor(): Redactor {
    const { context, inspections, targetNamespace } = this.rehearsal;
    const { earlier, masks } = this.extra;
    const redactor = Redactor.create({ release: context?.release, earlier, masks });
    for (const { data } of this.#secrets) redactor.learnSecretData(data);
    // A manifest does not say whether its kind has namespaces, and the server's copy does.
    const seen = new Set(this.#seen.map((object) => objectKey(refOf(object))));
    for (const object of this.#declared) {
      const ref = refOf(object);
      const unplaced = { ...ref, namespace: undefined };
      redactor.declare(
        seen.has(objectKey(unplaced)) ? unplaced : { ...ref, namespace: ref.namespace ?? targetNamespace },
        object,
      );
    }
    redactor.learnFromInspections(inspections);
    for (const object of this.#seen) redactor.learnFrom(refOf(object), object);
    return redactor;
  }
}

/** Throws where the rehearsal tells nothing of the real upgrade. */
export function buildPlan(
  rehearsal: UpgradeDryRun,
  outcomes: readonly ObjectOutcome[],
  sources: MaskSources,
): UpgradePlan {
  const { upgrade, gateway, stored, context, inspections } = rehearsal;
  const masks = new Masks(rehearsal, sources);
  const helmError = rehearsal.error && masks.helmError(rehearsal.error);
  assertTelling(rehearsal, outcomes, helmError);
  // Helm 3 passes over a deletion that is refused.
  const isPassedOver = ({ action, problem }: ObjectOutcome): boolean => action === 'delete' && !!problem && !helmError;
  const objects = outcomes
    .map((one) =>
      plannedObject(isPassedOver(one) ? { ...one, action: 'none', problem: undefined } : one, rehearsal, masks),
    )
    .filter(({ action, manual, error }) => action !== 'none' || manual.length > 0 || error);
  const errors = objects.filter(({ error }) => error).length;
  const { record, recordRefusal } = gateway;
  const unstorable =
    recordRefusal && `Helm cannot store the revision: ${masks.redactor.message(recordRefusal.message)}`;
  const blocked = recordRefusal && !lacksRight(recordRefusal) ? unstorable : undefined;
  const error = blocked ?? (errors === 0 ? helmError : undefined);
  const withheld = [
    ...new Set(upgrade.flags.filter(({ flag }) => flag.afterWrites).map(({ flag }) => `--${flag.name}`)),
  ];
  const counted = [
    ...objects.map(({ action }) => action),
    ...objects.flatMap(({ manual }) => manual.map(({ fate }) => fate)),
  ];
  const tally = (word: string): number => counted.filter((one) => one === word).length;
  return {
    name: upgrade.name,
    namespace: upgrade.namespace,
    outcome: error || errors > 0 ? 'fails' : 'succeeds',
    needsDriver: needsDriver(rehearsal) ? 'configmap' : undefined,
    revision: stored?.head.revision,
    helm: rehearsal.helmVersion,
    chart: record && { name: record.chart.name, version: record.chart.version },
    error,
    advice: error && adviceOnRelease(rehearsal),
    objects,
    hooks:
      !record || hasFlag(upgrade.flags, 'no-hooks')
        ? []
        : pendingHooksOf(record).map(({ event, kind, name }) => ({ event, kind, name })),
    notes: [
      ...notesOnEnvironment(rehearsal),
      ...outcomes.flatMap((one) => {
        if (one.leftBehind)
          return `${describeRef(one.ref)} leaves the release, and stays in the cluster: it has helm.sh/resource-policy: keep.`;
        if (!one.problem || !isPassedOver(one)) return [];
        return `${describeRef(one.ref)} leaves the release, and stays in the cluster: ${masks.refusal(one.ref, describeUpgradeProblem(one.problem))}`;
      }),
      ...(sources.earlier.problem
        ? [`Values are hidden, since the Secrets of earlier revisions are not known: ${sources.earlier.problem}`]
        : []),
      ...(unstorable && !blocked ? [`The upgrade needs another user than this one. ${unstorable}`] : []),
      ...(withheld.length > 0
        ? [
            `Not tried: ${withheld.join(', ')}. A plan ends with the writes, and cannot know whether workloads become ready.`,
          ]
        : []),
    ],
    unchecked: [
      ...(context?.release.problems ?? []),
      ...inspections.flatMap((one) =>
        one.state === 'error' ? `${describeRef(one.object.ref)}: ${messageOf(one.error)}` : [],
      ),
    ].map((text) => masks.redactor.message(text)),
    summary: {
      create: tally('create'),
      update: tally('update'),
      delete: tally('delete'),
      wiped: tally('wiped'),
      kept: tally('kept'),
      adopted: tally('adopted'),
      conflict: tally('conflict'),
      errors: errors + (error ? 1 : 0),
    },
  };
}

function assertTelling(
  { gateway, obstacle, upgrade }: UpgradeDryRun,
  outcomes: readonly ObjectOutcome[],
  helmError: string | undefined,
): void {
  const { record, recordRefusal, failedRead } = gateway;
  const failure = (why: string): KeelsonError =>
    new KeelsonError(`Could not plan the upgrade of ${releaseKey(upgrade)}: ${why}`);
  const denied = outcomes.find(({ problem }) => problem?.kind === 'refused' && lacksRight(problem.refusal));
  // Whoever may not store a revision is not the one who will upgrade.
  if (denied && recordRefusal && lacksRight(recordRefusal))
    throw failure(
      `this user may not ${denied.action} ${describeRef(denied.ref)}. A dry run needs the same rights as the upgrade; use the context that will run it.`,
    );
  if (!helmError) {
    if (!record) throw failure(`${upgrade.helm.command} stored no revision. Name the real helm with --helm.`);
    return;
  }
  const unread = failedRead && helmError.includes(failedRead.message);
  if (unread || (!record && !obstacle)) throw failure(`helm says: ${helmError.replace(/\s*\n\s*/g, ' ')}`);
}

function plannedObject(outcome: ObjectOutcome, rehearsal: UpgradeDryRun, masks: Masks): PlannedObject {
  const { ref, action, changes, problem, doubt } = outcome;
  return {
    ...ref,
    action,
    error: problem && masks.refusal(ref, describeUpgradeProblem(problem)),
    advice: adviceOn(outcome, rehearsal),
    unverified: doubt,
    changes: changes.map((change) => plannedChange(ref, change, masks)),
    manual: manualChanges(outcome, rehearsal, masks),
  };
}

/** The risks are taken from the object's report, so that `plan` and `diff` agree on them. */
function manualChanges(
  { ref, manual }: ObjectOutcome,
  { context, inspections }: UpgradeDryRun,
  { redactor }: Masks,
): PlannedManualChange[] {
  if (manual.length === 0) return [];
  const inspection = inspections.find(({ object }) => object.key === objectKey(ref));
  const report = context && inspection && objectReport(context, inspection, redactor);
  const reported = report ? [...report.changes, ...report.exempt] : [];
  return manual.map(({ change, fate, exempt }) => {
    const shown = redactor.change(ref, change);
    const { risk } =
      reported.find(({ path, field, type }) => path === shown.path && field === shown.field && type === shown.type) ??
      {};
    return { ...shown, ...(risk && { risk }), fate, exempt };
  });
}

function plannedChange(ref: ObjectRef, { at, before, after }: UpgradeChange, { redactor }: Masks): PlannedChange {
  const place = { path: pointerOf(at.path), field: describePath(at.path) };
  const { path, field, expected, actual } = redactor.change(
    ref,
    { ...place, type: 'changed', expected: before, actual: after },
    at.path,
  );
  return { path, field, before: expected, after: actual };
}
