import { entriesOf, type Json, type JsonObject } from './json.js';
import { canonicalJson } from './json-text.js';
import { formatPointer } from './pointer.js';

export interface ItemStep {
  /** The position in the live list; for an item that is not there, the position to insert it at. */
  readonly index: number;
  /** The position in the manifest, if it is declared. */
  readonly declaredIndex?: number;
  readonly present: boolean;
  /** The fields that identify the item, in a list that has keys. */
  readonly key?: JsonObject;
  /** How many earlier items have the same key. */
  readonly occurrence?: number;
  /** The live item, else the declared one. */
  readonly item: Json;
}

export type Step = string | ItemStep;
export type FieldPath = readonly Step[];

export function pointerOf(path: FieldPath): string {
  const position = (step: ItemStep): number => (step.present ? step.index : (step.declaredIndex ?? step.index));
  return formatPointer(path.map((step) => (typeof step === 'string' ? step : position(step))));
}

/** Names list items by key, as in `containers[web].env[DEBUG]`, so it also identifies a field as lists change. */
export function describePath(path: FieldPath): string {
  return path
    .map((step) => {
      if (typeof step !== 'string') return `[${describeItem(step)}]`;
      return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
    })
    .join('')
    .replace(/^\./, '');
}

export function describeItem({ key, occurrence, declaredIndex, index }: ItemStep): string {
  if (!key) return String(declaredIndex ?? index);
  const name = entriesOf(key)
    .map(([, value]) => (typeof value === 'string' ? value : canonicalJson(value)))
    .join('/');
  return occurrence ? `${name}#${occurrence + 1}` : name;
}

/** For paths of one comparison, where the same item is the same step. */
export function startsWith(path: FieldPath, prefix: FieldPath): boolean {
  return prefix.length <= path.length && prefix.every((step, i) => step === path[i]);
}
