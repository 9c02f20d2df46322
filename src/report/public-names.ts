import type { Release } from '../engine/release/release.js';
import { entriesOf, isObject, type Json } from '../manifest/json.js';

const NAMING_KEY = /^(image|name|namespace|kind|[a-z]+Name)$/;
const LABEL_MAPS = new Set(['labels', 'matchLabels', 'selector']);
/** Their keys are free, so one called `name` says nothing of its value. */
const FREE_MAPS = new Set(['data', 'stringData', 'binaryData', 'annotations']);

/** Whether the string at this place is an image, a name or a label. */
export function isNamingPlace(parent: string | undefined, key: string | undefined): boolean {
  return !FREE_MAPS.has(parent ?? '') && (LABEL_MAPS.has(parent ?? '') || NAMING_KEY.test(key ?? ''));
}

/** The names, images and labels that a release declares, and the words in them. Whoever can list pods sees those. */
export function publicNamesOf({ name, namespace, objects }: Release): Set<string> {
  const names = new Set([name, namespace]);
  const collect = (value: Json, parent?: string, key?: string): void => {
    if (Array.isArray(value)) for (const item of value) collect(item, key);
    else if (isObject(value)) for (const [inner, item] of entriesOf(value)) collect(item, key, inner);
    else if (typeof value === 'string' && isNamingPlace(parent, key))
      // A chart may put a generated password into a label, and that does not make it a word.
      for (const word of [value, ...value.split(/[/:@]/), ...value.split(/[^A-Za-z]+/)])
        if (/^[a-z][a-z./-]*$/.test(word)) names.add(word);
  };
  for (const { declarations } of objects) for (const { body } of declarations) collect(body);
  return names;
}
