import type { JsonObject } from '../manifest/json.js';
import { annotationOf } from '../manifest/object.js';

export function isHook(object: JsonObject): boolean {
  return annotationOf(object, 'helm.sh/hook') !== undefined;
}
