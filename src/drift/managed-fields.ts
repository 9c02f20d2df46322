import { ensure } from '../common/collections.js';
import { entriesOf, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { canonicalJson, parseJson } from '../common/json-text.js';

export const MAX_UPDATE_ENTRIES = 10;
/** Beyond that many, the server merges the oldest entries for updates into one of this name, whoever wrote them. */
export const MERGED_MANAGER = 'ancient-changes';

/** Holds a `fieldsV1` tree. A node is a member if it has no children, or has the child `.`. */
export class FieldSet {
  #member = false;
  readonly #children = new Map<string, FieldSet>();

  static parse(fields: Json | undefined): FieldSet {
    const set = new FieldSet();
    for (const [key, value] of entriesOf(fields)) {
      if (key === '.') set.#member = true;
      else {
        const child = FieldSet.parse(value);
        child.#member ||= child.#children.size === 0;
        set.#children.set(/^[kv]:/.test(key) ? key.slice(0, 2) + canonicalJson(parseJson(key.slice(2))) : key, child);
      }
    }
    return set;
  }

  get isEmpty(): boolean {
    return !this.#member && [...this.#children.values()].every((child) => child.isEmpty);
  }

  has(keys: readonly string[]): boolean {
    const node = this.#find(keys);
    return node ? node.#member : false;
  }

  /** Checks whether the set has this path, or one below it. */
  touches(keys: readonly string[]): boolean {
    return this.#find(keys)?.isEmpty === false;
  }

  *members(prefix: readonly string[] = []): Generator<readonly string[]> {
    if (this.#member) yield prefix;
    for (const [key, child] of this.#children) yield* child.members([...prefix, key]);
  }

  toJson(): JsonObject {
    const children = [...this.#children].map(([key, child]) => [key, child.toJson()]);
    return Object.fromEntries(this.#member && children.length > 0 ? [['.', {}], ...children] : children);
  }

  static of(paths: Iterable<readonly string[]>): FieldSet {
    const set = new FieldSet();
    for (const keys of paths) {
      const node = keys.reduce((parent, key) => ensure(parent.#children, key, () => new FieldSet()), set);
      node.#member = true;
    }
    return set;
  }

  #find(keys: readonly string[]): FieldSet | undefined {
    return keys.reduce<FieldSet | undefined>((node, key) => (node ? node.#children.get(key) : undefined), this);
  }
}

/** Wraps one entry of `metadata.managedFields`. */
export class Writer {
  readonly manager: string;
  readonly operation: string;
  readonly subresource: string;
  readonly time: string | undefined;
  #fields: FieldSet | undefined;

  constructor(readonly entry: Json) {
    this.manager = stringAt(entry, 'manager') ?? '';
    this.operation = stringAt(entry, 'operation') ?? '';
    this.subresource = stringAt(entry, 'subresource') ?? '';
    // A merged entry has the time of its newest part, which says nothing of the others.
    this.time = this.manager === MERGED_MANAGER ? undefined : stringAt(entry, 'time');
  }

  /** It is NaN for an entry without a time, so that every comparison with it is false. */
  get writtenAt(): number {
    return Date.parse(this.time ?? '');
  }

  get fields(): FieldSet {
    this.#fields ??= FieldSet.parse(objectAt(this.entry, 'fieldsV1'));
    return this.#fields;
  }

  /** Checks whether it manages this label or annotation. */
  wrote(section: string, key: string): boolean {
    return this.fields.has(['f:metadata', `f:${section}`, `f:${key}`]);
  }
}

/** Returns the entries of an object's `managedFields`. */
export function writersOf(object: JsonObject): Writer[] {
  return listAt(object, 'metadata', 'managedFields').map((entry) => new Writer(entry));
}

/** Removes `managedFields` from an object that is sent as an update, so that the server keeps its own. */
export function withoutManagedFields(object: JsonObject): JsonObject {
  return { ...object, metadata: { ...objectAt(object, 'metadata'), managedFields: undefined } };
}
