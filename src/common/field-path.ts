// The one type for a place in a JSON value, with the ways to write it down, to read it and to change it. The parsers
// of other systems' syntaxes, such as Helm's `--set` and Crossplane's `fieldPath`, return this type too.
import {
  entriesOf,
  field,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  setField,
  stringAt,
} from './json.js';
import { canonicalJson } from './json-text.js';

/** A list item as a comparison of a manifest with a live object found it. */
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

/** A list item that is known by its `name` field, and so is found again after the list has changed. */
export interface NamedItem {
  readonly name: string;
}

/** The ways to point at a list item. A number is its position. */
type Item = number | NamedItem | ItemStep;

export type Step<I extends Item = ItemStep> = string | I;

/** The keys and list items that lead to a field. `I` says how the items are given. */
export type FieldPath<I extends Item = ItemStep> = readonly Step<I>[];

/** Writes a path as a JSON Pointer into the live object. An item that is not there has its position in the manifest. */
export function pointerOf(path: FieldPath): string {
  const position = (step: ItemStep): number => (step.present ? step.index : (step.declaredIndex ?? step.index));
  return formatPointer(path.map((step) => (typeof step === 'string' ? step : position(step))));
}

/** Writes a path as a JSON Pointer into the manifest. */
export function declaredPointer(path: FieldPath): string {
  return formatPointer(declaredPositions(path));
}

/** Writes a path as reports do: `containers[web].env[DEBUG]`. Items go by key, so the text stays the same as lists change. */
export function describePath(path: FieldPath<Item>): string {
  return path
    .map((step) => {
      if (typeof step !== 'string') return `[${describeItem(step)}]`;
      return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
    })
    .join('')
    .replace(/^\./, '');
}

/** Returns what `describePath` puts between the brackets for an item. */
export function describeItem(item: Item): string {
  if (typeof item === 'number') return String(item);
  if ('name' in item) return item.name;
  const { key, occurrence, declaredIndex, index } = item;
  if (!key) return String(declaredIndex ?? index);
  const name = entriesOf(key)
    .map(([, value]) => (typeof value === 'string' ? value : canonicalJson(value)))
    .join('/');
  return occurrence ? `${name}#${occurrence + 1}` : name;
}

/** Writes a path as the API server's validation does, with positions and without quotes: `spec.ports[0].port`. */
export function dottedPath(path: FieldPath<number>): string {
  return path
    .map((step) => (typeof step === 'string' ? `.${step}` : `[${step}]`))
    .join('')
    .slice(1);
}

/** Returns the keys of a path, without its list items. */
export function keysOf(path: FieldPath<Item>): string[] {
  return path.filter((step) => typeof step === 'string');
}

/** Gives each item of a path its position in the live object. */
export function livePositions(path: FieldPath): FieldPath<number> {
  return path.map((step) => (typeof step === 'string' ? step : step.index));
}

/** Gives each item of a path its position in the manifest, or its live one if it is not declared. */
export function declaredPositions(path: FieldPath): FieldPath<number> {
  return path.map((step) => (typeof step === 'string' ? step : (step.declaredIndex ?? step.index)));
}

/** Gives each named item of a path the position that it has in `root`, or -1 if it is not there. */
export function positionsIn(root: Json | undefined, path: FieldPath<NamedItem>): FieldPath<number> {
  return path.map((step, depth) =>
    typeof step === 'string' ? step : positionOf(step, getAt(root, path.slice(0, depth))),
  );
}

/** Checks whether a path begins with another. Use it on paths of one comparison, where the same item is the same step. */
export function startsWith(path: FieldPath, prefix: FieldPath): boolean {
  return prefix.length <= path.length && prefix.every((step, i) => step === path[i]);
}

/** Reads a segment of a syntax that writes keys and positions alike, as a JSON Pointer does. */
export function stepOf(segment: string): Step<number> {
  return /^(0|[1-9]\d{0,8})$/.test(segment) ? Number(segment) : segment;
}

/** Returns the value at a path. A position that meets a map is read as a key, since `stepOf` cannot tell the two apart. */
export function getAt(root: Json | undefined, path: FieldPath<number | NamedItem>): Json | undefined {
  return path.reduce<Json | undefined>((value, step) => {
    if (typeof step === 'object') return listAt(value)[positionOf(step, value)];
    return typeof step === 'number' && Array.isArray(value) ? value[step] : field(value, String(step));
  }, root);
}

/**
 * Returns a copy of `root` with a value at a path, which shares everything that is not on the path. It makes the maps that are
 * missing on the way, but adds no list item. The value `undefined` removes the key or the item.
 */
export function setAt(root: JsonObject, path: FieldPath<number>, value: Json | undefined): JsonObject {
  return objectAt(replaced(root, path, value));
}

function replaced(
  old: Json | undefined,
  [step, ...rest]: FieldPath<number>,
  value: Json | undefined,
): Json | undefined {
  if (step === undefined) return value;
  if (value === undefined && !(typeof step === 'number' ? Array.isArray(old) : isObject(old))) return old;
  if (typeof step === 'number')
    return listAt(old)
      .map((item, index) => (index === step ? replaced(item, rest, value) : item))
      .filter((item) => item !== undefined);
  const result = { ...objectAt(old) };
  const next = replaced(field(old, step), rest, value);
  if (next === undefined) delete result[step];
  else setField(result, step, next);
  return result;
}

function positionOf({ name }: NamedItem, list: Json | undefined): number {
  return listAt(list).findIndex((item) => stringAt(item, 'name') === name);
}

/** Writes keys and positions as a JSON Pointer. */
export function formatPointer(tokens: FieldPath<number>): string {
  return tokens.map((token) => `/${String(token).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** Returns the tokens of a JSON Pointer, which is empty or starts with a slash. */
export function parsePointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((token) => token.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** Checks whether two fields, as `describePath` writes them, are the same, or one lies inside the other. */
export function fieldsOverlap(one: string, other: string): boolean {
  const isWithin = (inner: string, outer: string): boolean =>
    inner.startsWith(outer) && /^[.[]?$/.test(inner.charAt(outer.length));
  return isWithin(one, other) || isWithin(other, one);
}
