import { describeItem, type FieldPath, parsePointer, type Step } from '../common/field-path.js';
import { entriesOf, field, type Json } from '../common/json.js';

/** A key, or a list item as the report names it. A pointer's segment can be either. */
interface Segment {
  readonly text: string;
  readonly as: 'key' | 'item' | 'pointer';
}

/** A field as the text report prints it, or a JSON Pointer. It covers all below it. */
export type FieldSelector = readonly Segment[];

const SEGMENT = /(?:^|\.)([\w-]+)|\[("(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-f]{4})*")\]|\[([^\]]+)\]/gy;

/** Parses a field as the report prints it, or a JSON Pointer. It returns undefined for any other text. */
export function parseFieldSelector(text: string): FieldSelector | undefined {
  if (text.startsWith('/')) return parsePointer(text).map((segment) => ({ text: segment, as: 'pointer' }));
  if (text === '' || /\p{Cc}/u.test(text) || text.replace(SEGMENT, '') !== '') return undefined;
  return [...text.matchAll(SEGMENT)].map(([, bare, quoted, item]): Segment => {
    if (item !== undefined) return { text: item, as: 'item' };
    return { text: quoted === undefined ? (bare ?? '') : JSON.parse(quoted), as: 'key' };
  });
}

function namesStep({ text, as }: Segment, step: Step): boolean {
  if (typeof step === 'string') return as !== 'item' && text === step;
  if (as === 'pointer') return text === String(step.present ? step.index : (step.declaredIndex ?? step.index));
  return as === 'item' && text === describeItem(step);
}

/** Returns `covers` if the path is the selected field or lies below it, and `inside` if the field lies below the path. */
export function relate(selector: FieldSelector, path: FieldPath): 'covers' | 'inside' | undefined {
  const agree = selector.every((segment, i) => path[i] === undefined || namesStep(segment, path[i]));
  if (!agree) return undefined;
  return selector.length <= path.length ? 'covers' : 'inside';
}

/**
 * Checks whether an object has the field. It uses no schema, so a list item matches by position or by any of its
 * values.
 */
export function selectsFieldOf([segment, ...rest]: FieldSelector, value: Json | undefined): boolean {
  if (segment === undefined || value === undefined) return value !== undefined;
  if (!Array.isArray(value)) return segment.as !== 'item' && selectsFieldOf(rest, field(value, segment.text));
  const names = [segment.text, segment.text.split(/[/#]/)[0]];
  const isNamed = (item: Json, index: number): boolean =>
    segment.text === String(index) ||
    (segment.as === 'item' && entriesOf(item).some(([, inner]) => names.includes(String(inner))));
  return segment.as !== 'key' && value.some((item, index) => isNamed(item, index) && selectsFieldOf(rest, item));
}
