import { entriesOf, isObject, type Json, type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { isSecret, refOf } from '../../manifest/object.js';
import { matchesAnyGlob } from '../../util/glob.js';
import { isCustom } from '../special-kinds.js';

/** Labels and annotations in which tools describe an object itself. */
const SELF_DESCRIPTIONS = [
  ...['kubectl.kubernetes.io/*', 'kubernetes.io/change-cause', 'kubernetes.io/description', 'app.kubernetes.io/*'],
  ...['helm.sh/*', 'meta.helm.sh/*', 'helm.toolkit.fluxcd.io/*', 'keelson.dev/*'],
];

/** A string in an object, which may name another object. */
export interface Mention {
  readonly text: string;
  /** The keys that lead to it. The items of a list have the path of the list. */
  readonly path: readonly string[];
  /** The maps that it lies in, the nearest first. The object itself is not among them. */
  readonly holders: readonly JsonObject[];
}

/** The strings of an object that are `wanted`. In a custom resource, keys and the status count too. */
export function mentionsIn(object: JsonObject, isWanted: (text: string) => boolean): Mention[] {
  const custom = isCustom(refOf(object));
  const found: Mention[] = [];
  const visit = (value: Json, path: readonly string[], holders: readonly JsonObject[]): void => {
    if (typeof value === 'string' && isWanted(value)) found.push({ text: value, path, holders });
    if (Array.isArray(value)) for (const item of value) visit(item, path, holders);
    if (!isObject(value)) return;
    const inner = [value, ...holders];
    for (const [key, item] of entriesOf(value)) {
      if (/^(labels|annotations)$/.test(path.at(-1) ?? '') && matchesAnyGlob(SELF_DESCRIPTIONS, key)) continue;
      if (custom && isWanted(key)) found.push({ text: key, path, holders: [] });
      visit(item, [...path, key], inner);
    }
  };
  const { apiVersion: _version, kind: _kind, metadata, status, ...content } = object;
  visit(objectAt(metadata, 'annotations'), ['metadata', 'annotations'], []);
  for (const [key, value] of entriesOf(content))
    visit(key === 'data' && isSecret(refOf(object)) ? decoded(value) : value, [key], []);
  if (custom) {
    visit(status ?? null, ['status'], []);
    visit(objectAt(metadata, 'labels'), ['metadata', 'labels'], []);
    // Many operators look for the Secret that has the name of their resource.
    visit(stringAt(metadata, 'name') ?? '', ['metadata', 'name'], []);
  }
  return found;
}

function decoded(data: Json): JsonObject {
  return Object.fromEntries(
    entriesOf(data).map(([key, text]) => [key, Buffer.from(String(text), 'base64').toString()]),
  );
}
