import type { Rehearsal } from '../../engine/plan/rehearse.js';
import { type KeyedText, textsIn } from '../../helm/dry-run/values-flags.js';
import { parseManifest } from '../../helm/manifest.js';
import { entriesOf, type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { type ObjectRef, refOf } from '../../manifest/object.js';
import { isSecret, Redactor } from '../redact.js';

const encode = (text: string): string => Buffer.from(text).toString('base64');

/** Hides the values of every Secret that a rehearsal met: stored, live, looked up, rendered, or made by a hook. */
export class Masks {
  readonly redactor: Redactor;
  readonly #secrets: readonly JsonObject[];

  constructor(private readonly rehearsal: Rehearsal) {
    const { gateway, current, upgrade, targetNamespace } = rehearsal;
    const declared = [current, gateway.record]
      .flatMap((record) => [record, ...listAt(record, 'hooks')])
      .flatMap((part) => parseManifest(stringAt(part, 'manifest') ?? '', upgrade.name, targetNamespace).objects);
    const seen = [...gateway.writes.live, ...gateway.writes.all.flatMap(({ after }) => (after ? [after] : []))];
    this.#secrets = [...[...declared, ...seen].filter((object) => isSecret(refOf(object))), ...gateway.listed].filter(
      ({ type }) => type !== 'helm.sh/release.v1',
    );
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
  helmError(message: string, given: readonly KeyedText[]): string {
    const { current } = this.rehearsal;
    const redactor = this.#newRedactor();
    const texts = [...given, ...textsIn(current?.config)];
    for (const [key, text] of texts) redactor.learnForGood(encode(text), key);
    const passwords = texts.filter(([key]) => /pass|pwd|secret|token|key|pin\b/i.test(key)).map(([, text]) => text);
    return withoutWords(
      redactor.message(message),
      passwords.filter(({ length }) => length > 2),
    );
  }

  #newRedactor(): Redactor {
    const redactor = new Redactor(this.rehearsal.context?.release, this.rehearsal.inspections);
    for (const { data } of this.#secrets) redactor.learnForGood(data);
    return redactor;
  }
}

function withoutWords(text: string, words: readonly string[]): string {
  return words
    .filter((word) => word.trim() && text.includes(word))
    .sort((a, b) => b.length - a.length)
    .reduce((masked, word) => {
      const escaped = word.replace(/[^\w\s]/g, '\\$&');
      return masked.replace(new RegExp(`(?<![A-Za-z0-9])${escaped}(?![A-Za-z0-9])`, 'g'), '(hidden)');
    }, text);
}
