import { describeItem, describePath, type FieldPath, parsePointer, type Step } from '../common/field-path.js';
import { entriesOf, field, type Json } from '../common/json.js';
import { type Finding, fingerprintOf, isDrift, type Verdict } from '../drift/finding.js';
import type { Inspection } from './inspect/inspection.js';

/** The arguments of `--only` and `--except`. Each is `KIND/NAME` or `KIND/NAME:FIELD`. */
export interface Choices {
  /** Without any, every change is meant. */
  readonly only?: readonly string[];
  readonly except?: readonly string[];
}

/** By object, the changes that a person has chosen: a set of `changeId`s, or all. Other objects are left out. */
export type Chosen = ReadonlyMap<string, ReadonlySet<string> | 'all'>;

const UNCHOSEN: Verdict = { kind: 'exempt', cause: 'unchosen', reason: 'it was not chosen' };

/** Identifies a change. In a list without keys the id includes the value, since another item can move into a position. */
export function changeId(finding: Finding): string {
  const { path } = finding.at;
  const isPositional = path.some((step) => typeof step !== 'string' && (!step.key || step.occurrence));
  return isPositional ? fingerprintOf(finding) : describePath(path);
}

/** Checks whether a change is exempt only because the person did not choose it. */
export function isUnchosen({ verdict }: { readonly verdict: Verdict }): boolean {
  return verdict === UNCHOSEN;
}

/** Returns the inspection with only the chosen changes counted as drift. */
export function narrow(inspection: Inspection, chosen: Chosen | undefined): Inspection {
  const changes = chosen ? chosen.get(inspection.object.key) : 'all';
  if (changes === 'all') return inspection;
  if ('verdict' in inspection)
    return inspection.verdict.kind === 'drift' ? { ...inspection, verdict: UNCHOSEN } : inspection;
  if (inspection.state !== 'compared') return inspection;
  const findings = inspection.findings.map((one) =>
    isDrift(one) && !changes?.has(changeId(one)) ? { ...one, verdict: UNCHOSEN } : one,
  );
  // The dry run of the whole correction says nothing about a part of it.
  const dryRun = findings.some(isUnchosen) ? undefined : inspection.dryRun;
  return { ...inspection, findings, dryRun, handBack: changes && inspection.handBack };
}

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
