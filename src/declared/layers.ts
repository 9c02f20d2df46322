// Makes the layers of a release's values, and answers questions about them.

import { InputError } from '../common/errors.js';
import { type FieldPath, getAt } from '../common/field-path.js';
import { entriesOf, field, isObject, type Json, type JsonObject, scalarsIn } from '../common/json.js';
import { tryParseYaml } from '../common/yaml/reader.js';
import { type SetAs, setValue } from '../helm/set-value.js';
import { mergeValues } from '../helm/stored-chart.js';
import type { DeclaredRelease, Layer } from './release.js';

/** Reads a layer of YAML. Helm 3 reads only its first document. The error does not quote the text, which may be a secret. */
export function yamlLayer(label: string, text: string, major: 3 | 4): Layer {
  const documents = tryParseYaml(text)?.slice(0, major === 3 ? 1 : undefined);
  if (!documents?.every((one) => one === null || isObject(one)))
    throw new InputError(`The ${label} is not a YAML map. Correct it there.`);
  return { label, values: documents.filter(isObject).reduce(mergeValues, {}) };
}

/** Makes the layer of one `--set` or `--set-string`. */
export function setLayer(label: string, path: string, text: string, as: SetAs): Layer {
  const set = (values: JsonObject): JsonObject => setValue(values, path, text, as);
  return { label, values: set({}), set };
}

/** Returns the strings and numbers in a value, as text. */
export function scalarsAsText(value: Json | undefined): string[] {
  return scalarsIn(value).flatMap((one) => (one === null || one === '' || typeof one === 'boolean' ? [] : `${one}`));
}

/** Returns the values that Helm is given. */
export function mergeLayers(layers: readonly Layer[]): JsonObject {
  return layers.reduce<JsonObject>((values, layer) => layer.set?.(values) ?? mergeValues(values, layer.values), {});
}

/** Returns a release's values, and a `--set` for each integer that a `set` gives, since Helm makes a float of one in a file. */
export function upgradeValuesOf({ layers }: DeclaredRelease): { values: JsonObject; flags: string[] } {
  const values = mergeLayers(layers);
  const integers = layers.flatMap((layer) => (layer.set ? integersIn(layer.values, []) : []));
  const spell = (path: FieldPath<number>): string =>
    path
      .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step.replace(/[\\.,=[]/g, '\\$&')}`))
      .join('')
      .slice(1);
  const standing = integers.filter(([path, value]) => getAt(values, path) === value);
  return { values, flags: standing.map(([path, value]) => `--set=${spell(path)}=${value}`) };
}

function integersIn(value: Json, path: FieldPath<number>): [FieldPath<number>, number | bigint][] {
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isInteger(value))) return [[path, value]];
  const inner: [string | number, Json][] = Array.isArray(value) ? [...value.entries()] : entriesOf(value);
  return inner.flatMap(([step, one]) => integersIn(one, [...path, step]));
}

/** Checks whether a layer sets this path or a value inside it, or puts anything but a map in the place of a parent. */
export function touches({ values, unknown }: Layer, path: readonly string[]): boolean {
  const sets = (value: Json | undefined, [key, ...rest]: readonly string[]): boolean => {
    if (!isObject(value)) return value !== undefined;
    return key === undefined ? entriesOf(value).length > 0 : sets(field(value, key), rest);
  };
  return unknown === 'places' || sets(values, path);
}

/** Returns the last layer that sets a path. */
export function overridingLayer(layers: readonly Layer[], path: readonly string[]): Layer | undefined {
  return layers.findLast((layer) => touches(layer, path));
}
