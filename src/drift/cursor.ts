import type { FieldPath, ItemStep, Step } from '../manifest/field-path.js';
import type { Json } from '../manifest/json.js';
import { canonicalJson } from '../manifest/json-text.js';
import type { Shape } from './shape.js';

/** A place in an object, with what the schema says of it. */
export class Cursor {
  private constructor(
    readonly shape: Shape,
    readonly path: FieldPath,
    readonly parent: Cursor | undefined,
    /** The list or object around this place that has one owner for all of it. */
    readonly atomicRoot: Cursor | undefined,
  ) {}

  static root(shape: Shape): Cursor {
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

  #child(step: Step, shape: Shape, atomic: boolean): Cursor {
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
