import { KeelsonError } from '../manifest/failure.js';
import type { FieldPath, Step } from '../manifest/field-path.js';
import { entriesOf, field, type Json } from '../manifest/json.js';
import { formatPointer, parsePointer } from '../manifest/pointer.js';

/** A JSON Pointer whose segments may also be `*` or `[name=web]`. */
export type PathPattern = readonly string[];

const ITEM_SELECTOR = /^\[([^=\]]+)=(.*)\]$/s;

export function parsePathPattern(text: string): PathPattern {
  const problem = problemOf(text);
  if (!problem) return parsePointer(text);
  const repaired = repair(text);
  const hint = repaired !== text && repaired !== '' && !problemOf(repaired) ? ` Did you mean ${repaired}?` : '';
  throw new KeelsonError(`the path "${text}" ${problem}.${hint}`);
}

function problemOf(text: string): string | undefined {
  if (text === '') return undefined;
  if (!text.startsWith('/')) return 'must start with a slash';
  if (text === '/') return 'names nothing; write "" for the whole object';
  if (text !== text.trim()) return 'ends with a space';
  if (/~(?![01])/.test(text)) return 'has a stray ~; write ~1 for a slash and ~0 for a tilde';
  const segments = parsePointer(text);
  if (segments.includes('')) return 'has an empty segment';
  if (segments.some((segment) => /[[\]]/.test(segment) && !ITEM_SELECTOR.test(segment))) {
    return 'has a bracket outside a segment of the form [name=web]';
  }
  return keyStart(segments) < segments.length - 1
    ? 'has a slash inside a label or annotation key, where it is written ~1'
    : undefined;
}

/** Where a label or annotation key starts: nothing lies below one. */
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
  if (key) return String(field(step.item, key) ?? field(step.key, key)) === value;
  // An index may have been read off the manifest or off the live object.
  return segment === String(step.declaredIndex) || (step.present && segment === String(step.index));
}

function agrees(pattern: PathPattern, path: FieldPath): boolean {
  return path.every((step, i) => i >= pattern.length || matchesStep(pattern[i] ?? '', step));
}

export function covers(pattern: PathPattern, path: FieldPath): boolean {
  return pattern.length <= path.length && agrees(pattern, path);
}

export function reachesBelow(pattern: PathPattern, path: FieldPath): boolean {
  return pattern.length > path.length && agrees(pattern, path);
}

export function existsIn([segment, ...rest]: PathPattern, value: Json | undefined): boolean {
  if (segment === undefined) return value !== undefined;
  if (Array.isArray(value))
    return value.some((item, index) => matchesStep(segment, { index, item, present: true }) && existsIn(rest, item));
  return entriesOf(value).some(([name, inner]) => matchesStep(segment, name) && existsIn(rest, inner));
}
