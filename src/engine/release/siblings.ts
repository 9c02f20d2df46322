import type { JsonObject } from '../../manifest/json.js';
import { groupKind } from '../../manifest/object.js';
import type { Release } from './release.js';

/** The objects of a `Kind.group` that the release cannot do without. */
export function declaredOfKind({ objects }: Release, kind: string): JsonObject[] {
  return objects
    .filter(({ ref, required }) => required && groupKind(ref) === kind)
    .map(({ declarations }) => declarations[0].body);
}
