import type { Rehearsal } from '../../engine/plan/rehearse.js';
import type { EarlierSecrets } from '../../engine/release/earlier-secrets.js';
import { type KeyedText, textsIn } from '../../helm/dry-run/values-flags.js';
import { parseManifest } from '../../helm/manifest.js';
import { entriesOf, type JsonObject } from '../../manifest/json.js';
import { isSecret, type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import type { MaskRule } from '../../policy/mask-rule.js';
import { isCredential } from '../credentials/names.js';
import { Redactor } from '../redact.js';
import { withoutWords } from '../spans.js';

/** What masking needs beyond the rehearsal. */
export interface MaskSources {
  /** The values that helm was given. */
  readonly given: readonly KeyedText[];
  readonly earlier: EarlierSecrets;
  readonly masks: readonly MaskRule[];
}

/** Hides the Secret values and credentials that a rehearsal met: stored, live, looked up, rendered, or made by a hook. */
export class Masks {
  readonly redactor: Redactor;
  readonly #secrets: readonly JsonObject[];
  readonly #declared: readonly JsonObject[];
  readonly #seen: readonly JsonObject[];

  constructor(
    private readonly rehearsal: Rehearsal,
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
