import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import { setAt } from '../../manifest/field-path.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';

/** The object as a write to its scale subresource will leave it. The server records no owner for a zero. */
export function scaled(live: JsonObject, path: readonly string[], replicas: number, writer: JsonObject): JsonObject {
  const keys = path.map((name) => `f:${name}`);
  const others = writersOf(live).map(({ entry, fields }) => ({
    ...objectAt(entry),
    fieldsV1: FieldSet.of([...fields.members()].filter((member) => String(member) !== String(keys))).toJson(),
  }));
  const own = { ...writer, operation: 'Update', subresource: 'scale', fieldsV1: FieldSet.of([keys]).toJson() };
  const managedFields = replicas === 0 ? others : [...others, own];
  return { ...setAt(live, path, replicas), metadata: { ...objectAt(live, 'metadata'), managedFields } };
}
