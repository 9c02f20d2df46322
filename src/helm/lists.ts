import { entriesOf, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';

export function isList(object: JsonObject): boolean {
  const { kind } = refOf(object);
  return kind === 'List' || (kind.endsWith('List') && (Array.isArray(object.items) || object.items === null));
}

/** The objects in a document. The items of a typed list, such as a ConfigMapList, may leave their type out. */
export function unwrap(document: Json): JsonObject[] {
  if (!isObject(document) || entriesOf(document).length === 0) return [];
  if (!isList(document)) return [document];
  const { apiVersion, kind } = refOf(document);
  const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return [document.items ?? []].flat().flatMap((item) => (isObject(item) ? unwrap({ ...implied, ...item }) : []));
}
