import { dig, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { annotationOf } from '../manifest/object.js';
import type { Problem } from '../policy/validate.js';

/** An owner's ignore rules stay in memory, compiled, at many times the size of their text. */
const MAX_RULES_LENGTH = 32 << 10;
/** Is kept in place of rules that are too long, so that they are still refused. */
const TOO_LONG = '(too long)';

/** A page of owners is parsed whole, and values can take twenty times the size of their text. */
export const MAX_OWNER_PAGE_BYTES = 4 << 20;

/** `true` stands for a field that holds a string, a number or a boolean. */
interface Fields {
  readonly [key: string]: true | Fields;
}

/** A copy with only the named fields. A value of the wrong type keeps its type, so that it is still refused. */
export function pickFields(object: Json | undefined, fields: Fields): JsonObject {
  const entries = Object.entries(fields).flatMap(([key, inner]): [string, Json][] => {
    const value = dig(object, key);
    if (value === undefined) return [];
    if (isObject(value)) return [[key, inner === true ? {} : pickFields(value, inner)]];
    return [[key, Array.isArray(value) ? [] : value]];
  });
  return Object.fromEntries(entries);
}

/** An object's identity, with this spec and these annotations in place of its own. */
export function withSpec(object: JsonObject, spec: JsonObject, annotations: JsonObject = {}): JsonObject {
  const metadata = pickFields(object.metadata, { name: true, namespace: true, uid: true });
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: { ...metadata, annotations }, spec };
}

export function pickAnnotations(object: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(names.map((name) => [name, annotationOf(object, name)]));
}

export function areTooLong(rules: Json | undefined): boolean {
  if (rules === undefined) return false;
  return rules === TOO_LONG || (typeof rules === 'string' ? rules : stringifyJson(rules)).length > MAX_RULES_LENGTH;
}

export function rulesToKeep(rules: Json | undefined): Json | undefined {
  return areTooLong(rules) ? TOO_LONG : rules;
}

export function tooLongAt(path: readonly string[]): Problem {
  const message = `is longer than ${MAX_RULES_LENGTH >> 10} KiB. Use fewer ignore rules, or move them to a DriftPolicy.`;
  return { path: [...path], message };
}
