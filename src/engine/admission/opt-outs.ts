import { OPT_OUT_KEYS } from '../../drift/bookkeeping.js';
import { describePath, pointerOf } from '../../manifest/field-path.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import type { Change } from '../state/state-format.js';

/** The opt-out labels and annotations that a write sets. Respelling one counts, since that makes a controller's the writer's. */
export function optOutsSetBy(old: JsonObject | undefined, next: JsonObject | undefined): Change[] {
  const paths = ['labels', 'annotations'].flatMap((section) => OPT_OUT_KEYS.map((key) => ['metadata', section, key]));
  return paths.flatMap((path): Change | [] => {
    const [expected, actual] = [stringAt(old, ...path), stringAt(next, ...path)];
    if (actual?.toLowerCase() !== 'disabled' || actual === expected) return [];
    const type = expected === undefined ? 'added' : 'changed';
    return { path: pointerOf(path), field: describePath(path), type, expected, actual };
  });
}
