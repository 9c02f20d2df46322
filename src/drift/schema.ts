import { ensure } from '../common/collections.js';
import type { FieldPath, ItemStep, Step } from '../common/field-path.js';
import {
  canonicalJson,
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
import { groupOf, versionOf } from '../common/object.js';

export type ListStyle =
  { readonly kind: 'atomic' | 'set' } | { readonly kind: 'keyed'; readonly keys: readonly string[] };

const BUILT_IN = /^io\.k8s\.(api|apimachinery|apiextensions-apiserver|kube-aggregator)\./;
/** How the pattern starts that code generators give to quantities in CRDs. */
const QUANTITY_PATTERN = '^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|';

function referenceOf(node: JsonObject): string | undefined {
  return (stringAt(node, '$ref') ?? stringAt(listAt(node, 'allOf')[0], '$ref'))?.split('/').pop();
}

/** What the server's OpenAPI v3 document says of one value. */
export class Schema {
  /** The Go type's name, such as `Container`; empty inside a custom resource. */
  readonly typeName: string;
  /** True where the server decodes into a Go type, and so drops zero values. */
  readonly typed: boolean;
  /** Of a whole object: the field that its scale subresource sets. */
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
    return name
      ? new Schema(schemas, {}, referenceOf(objectAt(node, 'properties', 'spec')) !== undefined, name)
      : undefined;
  }

  field(name: string): Schema {
    if (this.#names(name)) return this.#child(`.${name}`, () => objectAt(this.#node, 'properties', name));
    return this.isMap ? this.#child('*', () => objectAt(this.#node, 'additionalProperties')) : UNKNOWN_SCHEMA;
  }

  get items(): Schema {
    return this === UNKNOWN_SCHEMA ? this : this.#child('[]', () => objectAt(this.#node, 'items'));
  }

  /** True if the server does not store a field of this name. */
  prunes(name: string): boolean {
    const open = this.isMap || this.#node['x-kubernetes-preserve-unknown-fields'] === true;
    return this.isStruct && !open && !this.#names(name);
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

  /** The one field by which a strategic merge patch tells the items of this list apart. */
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

  #names(name: string): boolean {
    return dig(this.#node, 'properties', name) !== undefined;
  }

  #child(key: string, node: () => JsonObject): Schema {
    return ensure(this.#children, key, () => new Schema(this.#schemas, node(), this.typed));
  }
}

export const UNKNOWN_SCHEMA: Schema = new Schema({}, {}, false);

/** A place in an object, with what the schema says of it. */
export class Cursor {
  private constructor(
    readonly shape: Schema,
    readonly path: FieldPath,
    readonly parent: Cursor | undefined,
    /** The list or object around this place that has one owner for all of it. */
    readonly atomicRoot: Cursor | undefined,
  ) {}

  static root(shape: Schema): Cursor {
    return new Cursor(shape, [], undefined, undefined);
  }

  get step(): Step | undefined {
    return this.path.at(-1);
  }

  /** The places around this one, innermost first. Within one comparison, one place is one cursor. */
  get ancestors(): Cursor[] {
    const found: Cursor[] = [];
    for (let at = this.parent; at; at = at.parent) found.push(at);
    return found;
  }

  field(name: string): Cursor {
    return this.#child(name, this.shape.field(name), this.shape.isAtomicObject);
  }

  item(step: ItemStep): Cursor {
    return this.#child(step, this.shape.items, this.shape.listStyle.kind === 'atomic');
  }

  /** The keys under which `managedFields` records who owns this place. */
  get ownershipKeys(): string[] {
    return (this.atomicRoot ?? this).path.map((step) => {
      if (typeof step === 'string') return `f:${step}`;
      return step.key ? `k:${canonicalJson(step.key)}` : `v:${canonicalJson(step.item)}`;
    });
  }

  #child(step: Step, shape: Schema, atomic: boolean): Cursor {
    return new Cursor(shape, [...this.path, step], this, this.atomicRoot ?? (atomic ? this : undefined));
  }
}

const NOT_COMPARED = new Set(['apiVersion', 'kind', 'status']);
const COMPARED_METADATA = new Set(['labels', 'annotations']);

/** False for the object's identity, its status, and the metadata that belongs to the server and to controllers. */
export function isCompared(at: Cursor, name: string, value: Json): boolean {
  if (value === null) return false;
  if (at.path.length === 0) return !NOT_COMPARED.has(name);
  return at.path.length > 1 || at.step !== 'metadata' || COMPARED_METADATA.has(name);
}
