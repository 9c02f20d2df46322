import { LruCache } from '../../common/collections.js';
import { entriesOf, isObject, type Json } from '../../common/json.js';
import { isSecret } from '../../common/object.js';
import { type RevisionRef, revisionsInForce } from '../../helm/revision-ref.js';
import { type EarlierSecrets, MAX_MASKED_SIZE, revisionsToMask, sizeToMask } from '../../release/earlier-secrets.js';
import type { Release } from '../../release/release.js';
import { SecretFinder } from './secret-finder.js';
import { formsOf, MIN_EMBEDDED, publicNamesOf, type SecretForms } from './secret-forms.js';

const MAX_TEMPORARY = 1000;

/** A finder takes many times the size of its values, and is soon built again. So only those used last are kept. */
const finders = new LruCache<SecretFinder>(2 << 20);
/** When all text is hidden anyway, only the names of fields are searched, and only for values of up to this length. */
const MAX_LENGTH_IN_NAMES = 4096;
const NOTHING_KNOWN = new SecretFinder([]);

interface SecretValue {
  readonly key: string | undefined;
  readonly encoded: string;
}

/** A release that is installed again counts from 1 again. */
const idOf = ({ revision, createdAt }: RevisionRef): string => `${revision}@${createdAt}`;

/** Remembers the values of one release's Secrets: declared, live, and of earlier revisions. */
export class KnownSecrets {
  readonly #known = new Map<string, SecretValue>();
  /** The values that were seen live, or in a replaced revision. `watch` runs for long, so it forgets the oldest. */
  readonly #temporary = new Set<string>();
  /** The stored revisions whose values have been learnt, and those that had too many. */
  #revisions = new Map<string, 'learnt' | 'too-large'>();
  #readFailed = false;
  #release: Release | undefined;
  /** This is the key in `finders`, which must not keep the release alive. */
  readonly #token = Symbol();
  #size = 0;
  /** True if there were more values than can be looked for. Any text may then hold one of those left out. */
  overfull = false;
  /** Grows with each value learnt. */
  version = 0;

  /** The memory that the values take. Each is kept twice, as a key and as a value. */
  get weight(): number {
    return 2 * this.#size;
  }

  /** Built on first use, since most releases never have anything to mask. */
  get finder(): SecretFinder {
    if (this.#known.size === 0) return NOTHING_KNOWN;
    return finders.ensure(this.#token, this.#size, () => new SecretFinder(this.#forms()));
  }

  *#forms(): Generator<SecretForms> {
    const names = this.#release ? publicNamesOf(this.#release) : new Set();
    for (const { encoded, key } of this.#known.values())
      if (!this.overfull || encoded.length <= MAX_LENGTH_IN_NAMES)
        yield formsOf(encoded, key, (text) => names.has(text));
  }

  /** Checks whether a text is one of the values, or a part of one that is too long to be there by chance. */
  contain(text: string): boolean {
    return [...this.#known.values()].some(({ encoded }) => {
      const value = Buffer.from(encoded, 'base64').toString();
      return text.length >= MIN_EMBEDDED ? value.includes(text) || encoded === text : text !== '' && value === text;
    });
  }

  get unknownRevisions(): RevisionRef[] {
    return this.#release ? revisionsToMask(this.#release).filter((ref) => !this.#revisions.has(idOf(ref))) : [];
  }

  /** True if earlier revisions were needed and could not be learnt. Any text may then be one of their values. */
  get incomplete(): boolean {
    return this.overfull || this.#readFailed || [...this.#revisions.values()].includes('too-large');
  }

  /** Moves on to another revision. The values of the last one stay known, but become temporary. */
  follow(release: Release): void {
    if (this.#release) for (const id of this.#known.keys()) this.#temporary.add(id);
    this.#release = release;
    finders.delete(this.#token);
    const stored = new Set(release.stored.revisions.map(idOf));
    this.#revisions = new Map([...this.#revisions].filter(([id]) => stored.has(id)));
    const toMask = new Set(revisionsToMask(release).map(idOf));
    for (const ref of revisionsInForce(release.stored))
      if (!toMask.has(idOf(ref))) this.#revisions.set(idOf(ref), 'learnt');
    this.#readFailed &&= this.unknownRevisions.length > 0;
    for (const { ref, declarations } of release.objects) {
      if (isSecret(ref)) for (const { body } of declarations) this.learnPermanently(body.data);
    }
    this.#forgetOldest();
  }

  learnPermanently(encoded: Json | undefined, key?: string): void {
    for (const [id, known] of valuesIn(encoded, key)) {
      this.#add(id, known);
      this.#temporary.delete(id);
    }
  }

  learnTemporarily(data: Json | undefined): void {
    for (const [id, known] of valuesIn(data, undefined)) {
      const isTemporary = !this.#known.has(id) || this.#temporary.delete(id);
      this.#add(id, known);
      if (isTemporary && this.#known.has(id)) this.#temporary.add(id);
    }
    this.#forgetOldest();
  }

  learnEarlier({ revisions, data, problem }: EarlierSecrets): void {
    for (const values of data) this.learnPermanently(values);
    for (const ref of revisions) this.#revisions.set(idOf(ref), problem ? 'too-large' : 'learnt');
    this.#readFailed = problem !== undefined && revisions.length === 0;
  }

  /** Records that some of the release's values cannot be learnt. */
  markOverfull(): void {
    if (!this.overfull) this.version++;
    this.overfull = true;
  }

  #add(id: string, known: SecretValue): void {
    if (this.#known.has(id)) return;
    if (this.#size + sizeToMask(id) > MAX_MASKED_SIZE) {
      this.markOverfull();
      return;
    }
    this.#size += sizeToMask(id);
    this.#known.set(id, known);
    finders.delete(this.#token);
    this.version++;
  }

  #forgetOldest(): void {
    for (const oldest of [...this.#temporary].slice(0, -MAX_TEMPORARY)) {
      this.#temporary.delete(oldest);
      this.#known.delete(oldest);
      this.#size -= sizeToMask(oldest);
    }
  }
}

function valuesIn(encoded: Json | undefined, key: string | undefined): [id: string, SecretValue][] {
  if (isObject(encoded)) return entriesOf(encoded).flatMap(([name, inner]) => valuesIn(inner, name));
  return typeof encoded === 'string' ? [[`${key ?? ''}=${encoded}`, { key, encoded }]] : [];
}
