import { InputError } from '../common/errors.js';
import { type FieldPath, formatPointer, type ItemStep, parsePointer, type Step } from '../common/field-path.js';
import { entriesOf, field, type Json } from '../common/json.js';
import { digestOf } from '../common/json-text.js';

/** A JSON Pointer whose segments may also be `*`, `[name=web]`, `[#=DIGEST]` or, at the end, `[order]`. */
export type PathPattern = readonly string[];

const ITEM_SELECTOR = /^\[([^=\]]+)=(.*)\]$/s;
const DIGEST_KEY = '#';
const ORDER = '[order]';
/** Their keys can hold no `*`. Elsewhere one may be a host name such as `*.example.com`. */
const PLAIN_KEYED = ['data', 'binaryData', 'stringData', 'labels', 'annotations'];

/** Parses a path of a rule. For a wrong one it throws an error that suggests the right spelling. */
export function parsePathPattern(text: string): PathPattern {
  const problem = problemOf(text);
  if (!problem) return parsePointer(text);
  const repaired = repair(text);
  const hint = repaired !== text && repaired !== '' && !problemOf(repaired) ? ` Did you mean ${repaired}?` : '';
  throw new InputError(`the path "${text}" ${problem}.${hint}`);
}

function problemOf(text: string): string | undefined {
  if (text === '') return undefined;
  if (!text.startsWith('/')) return 'must start with a slash';
  if (text === '/') return 'names nothing; write "" for the whole object';
  if (text !== text.trim()) return 'ends with a space';
  if (/~(?![01])/.test(text)) return 'has a stray ~; write ~1 for a slash and ~0 for a tilde';
  const segments = parsePointer(text);
  if (segments.includes('')) return 'has an empty segment';
  const named = segments.at(-1) === ORDER ? segments.slice(0, -1) : segments;
  if (named.length === 0 || named.some((segment) => /[[\]]/.test(segment) && !ITEM_SELECTOR.test(segment))) {
    return 'has a bracket outside a segment of the form [name=web]';
  }
  if (segments.some((segment, i) => isPartWildcard(segment, segments[i - 1])))
    return 'has a * that is not a whole segment, and so would match nothing; name each key, or write * alone for all';
  return keyStart(segments) < segments.length - 1
    ? 'has a slash inside a label or annotation key, where it is written ~1'
    : undefined;
}

function isPartWildcard(segment: string, parent = ''): boolean {
  const name = ITEM_SELECTOR.exec(segment)?.[2] ?? segment;
  const mayBeHost = /^\*\.[^*]+$/.test(name) && !PLAIN_KEYED.includes(parent);
  return segment !== '*' && name.includes('*') && !mayBeHost;
}

/** Finds the segment where a label or annotation key starts. Nothing lies below such a key. */
function keyStart(segments: readonly string[]): number {
  const at = segments.findIndex(
    (segment, i) => segments[i - 1] === 'metadata' && ['labels', 'annotations'].includes(segment),
  );
  return at < 0 ? segments.length : at + 1;
}

function repair(text: string): string {
  const slashed = text.includes('/') ? text.trim() : text.trim().replace(/^\$/, '').replaceAll('.', '/');
  const bracketed = slashed.replace(/\[([^\]]*)\]/g, (_, inner: string) => {
    if (/^(\d+|\*)$/.test(inner)) return `/${inner}`;
    return inner.includes('=') ? `/[${inner}]` : `/[name=${inner}]`;
  });
  const segments = parsePointer(`/${bracketed}`).filter(Boolean);
  const key = segments.splice(keyStart(segments)).join('/');
  return formatPointer(key ? [...segments, key] : segments);
}

function matchesStep(segment: string, step: Step): boolean {
  if (segment === '*') return true;
  if (typeof step === 'string') return segment === step;
  const [, key, value] = ITEM_SELECTOR.exec(segment) ?? [];
  if (key === DIGEST_KEY) return digestOfItem(step) === value;
  if (key) return String(field(step.item, key) ?? field(step.key, key)) === value;
  // An index may have been read off the manifest or off the live object.
  return segment === String(step.declaredIndex) || (step.present && segment === String(step.index));
}

function agrees(pattern: PathPattern, path: FieldPath): boolean {
  return path.every((step, i) => i >= pattern.length || matchesStep(pattern[i] ?? '', step));
}

function digestOfItem({ item }: ItemStep): string {
  return digestOf(item).slice(0, 24);
}

/**
 * Returns the narrowest pattern for a field or for the order of a list, or undefined if a key cannot be written in
 * one. An item without a key is named by its content, since another can land on its position.
 */
export function patternFor(path: FieldPath, orderOnly: boolean): string | undefined {
  if (path.some((step) => typeof step === 'string' && (step === '*' || step === ORDER))) return undefined;
  const segments = path.map((step) => {
    if (typeof step === 'string') return step;
    const [key] = entriesOf(step.key);
    const byKey = key && !step.occurrence ? `[${key[0]}=${key[1]}]` : undefined;
    return byKey && !isPartWildcard(byKey) ? byKey : `[${DIGEST_KEY}=${digestOfItem(step)}]`;
  });
  const text = formatPointer(orderOnly ? [...segments, ORDER] : segments);
  return problemOf(text) ? undefined : text;
}

/** Checks whether a pattern names this field, or a map or list that holds it. */
export function covers(pattern: PathPattern, path: FieldPath): boolean {
  const fits = pattern.at(-1) === ORDER ? pattern.length === path.length + 1 : pattern.length <= path.length;
  return fits && agrees(pattern, path);
}

/** Checks whether a pattern names something inside this field. */
export function reachesBelow(pattern: PathPattern, path: FieldPath): boolean {
  return pattern.length > path.length && agrees(pattern, path);
}

/** Checks whether a pattern matches any field of a value. */
export function existsIn([segment, ...rest]: PathPattern, value: Json | undefined): boolean {
  if (segment === undefined) return value !== undefined;
  if (segment === ORDER) return Array.isArray(value);
  if (Array.isArray(value))
    return value.some((item, index) => matchesStep(segment, { index, item, present: true }) && existsIn(rest, item));
  return entriesOf(value).some(([name, inner]) => matchesStep(segment, name) && existsIn(rest, inner));
}
