import { entriesOf } from '../common/json.js';
import { isSecret, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import type { MaskRule } from '../policy/rules.js';
import type { EarlierSecrets } from '../release/earlier-secrets.js';
import { isCredential } from '../report/masking/credential-names.js';
import { Redactor } from '../report/masking/redactor.js';
import { withoutWords } from '../report/masking/secret-finder.js';
import { describeUpgradeProblem } from './advice.js';
import type { UpgradeDryRun } from './dry-run/upgrade.js';
import { type KeyedText, textsIn } from './dry-run/values-flags.js';
import type { UpgradeProblem } from './outcomes.js';

export type Masks = ReturnType<typeof masksFor>;

/**
 * Hides the Secret values and credentials that a dry run saw: stored, live, looked up, rendered, or made by a hook.
 * `given` are the values that helm was given.
 */
export function masksFor(
  dryRun: UpgradeDryRun,
  given: KeyedText[],
  earlier: EarlierSecrets,
  masks: readonly MaskRule[],
) {
  const { gateway, current, upgrade, targetNamespace, context, inspections } = dryRun;
  const declared = [current, gateway.record]
    .flatMap((record) => (record ? [record, ...record.hooks] : []))
    .flatMap(({ manifest }) => parseManifest(manifest, upgrade.name, targetNamespace).objects);
  const seen = [...dryRun.writes.live, ...dryRun.writes.all.flatMap(({ after }) => (after ? [after] : []))];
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
