import { entriesOf, equal, isObject, type Json } from '../manifest/json.js';

/**
 * Whether replacing a file's list, map or text of several lines by `wanted` would undo a change to one of its parts
 * that the release does not have yet. A single value has no other parts, and to replace it is what was asked for.
 */
export function undoesUndeployed(inFile: Json | undefined, released: Json | undefined, wanted: Json): boolean {
  const isText = (value: Json | undefined): boolean => typeof value === 'string' && value.trim().includes('\n');
  const hasParts = Array.isArray(inFile) || isObject(inFile) || isText(inFile);
  if (!hasParts) return false;
  const [file, before, after] = [partsOf(inFile), partsOf(released), partsOf(wanted)];
  const has = (parts: readonly Json[], part: Json): boolean => parts.some((one) => equal(one, part));
  const dropsAddition = file.some((part) => !has(before, part) && !has(after, part));
  const restoresRemoval = before.some((part) => !has(file, part) && has(after, part));
  return dropsAddition || restoresRemoval;
}

function partsOf(value: Json | undefined): readonly Json[] {
  if (Array.isArray(value)) return value;
  return typeof value === 'string' ? value.trim().split('\n') : entriesOf(value);
}
