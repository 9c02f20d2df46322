import { ensure } from '../common/collections.js';
import type { FieldPath, ItemStep, Step } from '../common/field-path.js';
import {
  dig,
  entriesOf,
  field,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  stringAt,
  stringsAt,
} from '../common/json.js';
import { canonicalJson } from '../common/json-text.js';
import { groupOf, versionOf } from '../common/object.js';

type ListStyle = { readonly kind: 'atomic' | 'set' } | { readonly kind: 'keyed'; readonly keys: readonly string[] };

const NOT_COMPARED = new Set(['apiVersion', 'kind', 'status']);
const COMPARED_METADATA = new Set(['labels', 'annotations']);

const BUILT_IN = /^io\.k8s\.(api|apimachinery|apiextensions-apiserver|kube-aggregator)\./;
/** How the pattern starts that code generators give to quantities in CRDs. */
const QUANTITY_PATTERN = '^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|';

function referenceOf(node: JsonObject): string | undefined {
  return (stringAt(node, '$ref') ?? stringAt(listAt(node, 'allOf')[0], '$ref'))?.split('/').pop();
}

/** Describes one value by the server's OpenAPI v3 document. */
export class Schema {
  /** The Go type's name, such as `Container`; empty inside a custom resource. */
  readonly typeName: string;
  /** True where the server decodes into a Go type, and so drops zero values. */
  readonly typed: boolean;
  /** In the schema of a whole object, this is the field that the scale subresource sets. */
  replicasPath: readonly string[] = ['spec', 'replicas'];
  readonly #node: JsonObject;
  readonly #schemas: JsonObject;
  readonly #children = new Map<string, Schema>();

  constructor(schemas: JsonObject, node: JsonObject, typed: boolean, name = referenceOf(node)) {
    this.#schemas = schemas;
    this.#node = name ? { ...objectAt(schemas, name), ...node } : node;
    this.typed = typed || BUILT_IN.test(name ?? '');
    this.typeName = (this.typed && name?.split('.').pop()) || '';
  }

  static ofKind(document: JsonObject | undefined, apiVersion: string, kind: string): Schema | undefined {
    const schemas = objectAt(document, 'components', 'schemas');
    const wanted = (gvk: Json): boolean =>
      field(gvk, 'kind') === kind &&
      field(gvk, 'version') === versionOf(apiVersion) &&
      field(gvk, 'group') === groupOf(apiVersion);
    const [name, node] =
      entriesOf(schemas).find(([, schema]) => listAt(schema, 'x-kubernetes-group-version-kind').some(wanted)) ?? [];
    // A CRD's schema is inline, so a reference marks the Go type of an aggregated API.
    const typed = referenceOf(objectAt(node, 'properties', 'spec')) !== undefined;
    return name ? new Schema(schemas, {}, typed, name) : undefined;
  }

  field(name: string): Schema {
    if (this.#hasProperty(name)) return this.#child(`.${name}`, () => objectAt(this.#node, 'properties', name));
    return this.isMap ? this.#child('*', () => objectAt(this.#node, 'additionalProperties')) : UNKNOWN_SCHEMA;
  }

  get items(): Schema {
    return this === UNKNOWN_SCHEMA ? this : this.#child('[]', () => objectAt(this.#node, 'items'));
  }

  /** Checks whether the server drops a field of this name. */
  prunes(name: string): boolean {
    const open = this.isMap || this.#node['x-kubernetes-preserve-unknown-fields'] === true;
    return this.isStruct && !open && !this.#hasProperty(name);
  }

  get isStruct(): boolean {
    return isObject(this.#node.properties);
  }

  get isMap(): boolean {
    return Boolean(this.#node.additionalProperties);
  }

  /** True if one manager owns the whole of this object. */
  get isAtomicObject(): boolean {
    return this.#node['x-kubernetes-map-type'] === 'atomic';
  }

  get listStyle(): ListStyle {
    const type = this.#node['x-kubernetes-list-type'];
    if (type === 'map') return { kind: 'keyed', keys: stringsAt(this.#node, 'x-kubernetes-list-map-keys') };
    if (type === 'set' || type === 'atomic') return { kind: type };
    if (this.mergeKey) return { kind: 'keyed', keys: [this.mergeKey] };
    return { kind: this.#node['x-kubernetes-patch-strategy'] === 'merge' ? 'set' : 'atomic' };
  }

  /** The field by which a strategic merge patch identifies the items of this list. */
  get mergeKey(): string | undefined {
    return stringAt(this.#node, 'x-kubernetes-patch-merge-key');
  }

  /** `quantity`, `byte`, `date-time` or another OpenAPI format. */
  get format(): string | undefined {
    const isQuantity = this.typeName === 'Quantity' || stringAt(this.#node, 'pattern')?.startsWith(QUANTITY_PATTERN);
    return isQuantity ? 'quantity' : stringAt(this.#node, 'format');
  }

  get default(): Json | undefined {
    return this.#node.default;
  }

  #hasProperty(name: string): boolean {
    return dig(this.#node, 'properties', name) !== undefined;
  }

  #child(key: string, node: () => JsonObject): Schema {
    return ensure(this.#children, key, () => new Schema(this.#schemas, node(), this.typed));
  }
}

export const UNKNOWN_SCHEMA: Schema = new Schema({}, {}, false);

/** Points at a place in an object, and has the schema of that place. */
export class Cursor {
  private constructor(
    readonly schema: Schema,
    readonly path: FieldPath,
    readonly parent: Cursor | undefined,
    /** The enclosing list or object that one manager owns as a whole. */
    readonly atomicRoot: Cursor | undefined,
  ) {}

  static root(schema: Schema): Cursor {
    return new Cursor(schema, [], undefined, undefined);
  }

  get step(): Step | undefined {
    return this.path.at(-1);
  }

  /** The enclosing places, innermost first. Within one comparison, each place has one cursor. */
  get ancestors(): Cursor[] {
    const found: Cursor[] = [];
    for (let at = this.parent; at; at = at.parent) found.push(at);
    return found;
  }

  field(name: string): Cursor {
    return this.#child(name, this.schema.field(name), this.schema.isAtomicObject);
  }

  item(step: ItemStep): Cursor {
    return this.#child(step, this.schema.items, this.schema.listStyle.kind === 'atomic');
  }

  /** The keys under which `managedFields` records who owns this place. */
  get ownershipKeys(): string[] {
    return (this.atomicRoot ?? this).path.map((step) => {
      if (typeof step === 'string') return `f:${step}`;
      return step.key ? `k:${canonicalJson(step.key)}` : `v:${canonicalJson(step.item)}`;
    });
  }

  #child(step: Step, schema: Schema, atomic: boolean): Cursor {
    return new Cursor(schema, [...this.path, step], this, this.atomicRoot ?? (atomic ? this : undefined));
  }
}

/** Checks whether a field is compared. The object's identity, its status and most of its metadata are not. */
export function isCompared(at: Cursor, name: string, value: Json): boolean {
  if (value === null) return false;
  if (at.path.length === 0) return !NOT_COMPARED.has(name);
  return at.path.length > 1 || at.step !== 'metadata' || COMPARED_METADATA.has(name);
}
