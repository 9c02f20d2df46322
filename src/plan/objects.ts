// Puts together what the dry run did to one object and what people had done to it. Pure.

import { dig, entriesOf, isObject, type Json, type JsonObject, objectAt } from '../common/json.js';
import { groupKind, type ObjectRef, refOf, uidOf } from '../common/object.js';
import { compare } from '../drift/compare.js';
import { type Finding, isShared } from '../drift/finding.js';
import { Writer } from '../drift/managed-fields.js';
import { roleOf } from '../drift/managers.js';
import type { Schema } from '../drift/schema.js';
import type { Refusal } from '../helm/answers.js';
import { changeOf, type Inspection, missing } from '../release/inspect/inspection.js';
import type { Change } from '../release/state/journal-format.js';
import { changesBetween, conflictsAmong, type Fate, fateOf, isPlaceOf, type UpgradeChange } from './changes.js';
import type { DryRunWrite } from './dry-run/writes.js';

export type PlannedAction = 'create' | 'update' | 'delete' | 'none';

export type UpgradeProblem =
  | { readonly kind: 'refused'; readonly refusal: Refusal }
  | { readonly kind: 'foreign'; readonly owner: { readonly name?: string; readonly namespace?: string } }
  | { readonly kind: 'unserved' };

/** A controller that shares the field with the chart, a person's tool, or any other program. */
type ConflictHolder = 'controller' | 'person' | 'program';

export interface ManualChange {
  readonly change: Change;
  readonly fate: Fate;
  /** Why `diff` does not count it. */
  readonly exempt?: string;
}

/** It holds Secret values. */
export interface ObjectOutcome {
  readonly ref: ObjectRef;
  readonly action: PlannedAction;
  readonly changes: readonly UpgradeChange[];
  readonly manual: readonly ManualChange[];
  readonly problem?: UpgradeProblem;
  /** Whose the fields are on which a server-side apply conflicts. */
  readonly conflictsWith?: readonly ConflictHolder[];
  readonly doubt?: string;
  /** The new revision drops it, and helm leaves it in the cluster. */
  readonly leftBehind?: true;
}

export interface DryRunResults {
  readonly ref: ObjectRef;
  readonly shape: Schema;
  readonly write?: DryRunWrite;
  readonly inspection?: Inspection;
  /** The object in the new revision. */
  readonly declared?: JsonObject;
  readonly manualManagers: readonly string[];
  /** True if the server refuses the write as invalid, but would take `declared` as it is. */
  readonly isValidAlone: boolean;
}

export function outcomeOf(evidence: DryRunResults): ObjectOutcome {
  const { ref, shape, write, declared } = evidence;
  const { verb, before, after, refusal, doubt } = write ?? {};
  let changes: UpgradeChange[] = [];
  if (verb === 'delete') changes = refusal || !before ? [] : changesBetween(before, {}, shape);
  else if (after) changes = changesBetween(before ?? {}, withoutGuesses(after, before, declared), shape);
  else if (write && declared)
    changes = before ? wantedChanges(declared, before, shape) : changesBetween({}, declared, shape);
  const idle = verb === 'update' && changes.length === 0 && !refusal;
  return {
    ref,
    action: verb === undefined || idle ? 'none' : verb,
    changes,
    manual: manualChanges(evidence),
    problem: refusal && { kind: 'refused', refusal },
    conflictsWith: refusal && conflictHolders(refusal, evidence),
    doubt: idle ? undefined : doubt,
  };
}

function conflictHolders({ causes }: Refusal, { inspection, manualManagers }: DryRunResults): ConflictHolder[] {
  const findings = inspection?.state === 'compared' ? inspection.findings : [];
  const sharers = findings.flatMap(({ verdict, by }) =>
    verdict.kind === 'exempt' && (verdict.cause === 'shared' || verdict.cause === 'autoscaler') ? [by] : [],
  );
  // After a person's edit of the list or map around a controller's value, the server names that person alone.
  const hidesController = findings.some(
    (one) => isShared(one) && one.at.atomicRoot && causes.some(({ field }) => isPlaceOf(one, field)),
  );
  const holders = causes.flatMap(({ message }): ConflictHolder | [] => {
    const manager = /^conflict with "(.*?)"/.exec(message)?.[1];
    if (manager === undefined) return [];
    if (isPerson(manager, manualManagers)) return 'person';
    return sharers.includes(manager) ? 'controller' : 'program';
  });
  return hidesController ? ['controller', ...holders] : holders;
}

function isPerson(manager: string, manualManagers: readonly string[]): boolean {
  return roleOf(new Writer({ manager }), { manager: 'helm', operation: 'Update' }, manualManagers) === 'manual';
}

/** For an object of which the server would not say what it becomes. */
function wantedChanges(declared: JsonObject, live: JsonObject, shape: Schema): UpgradeChange[] {
  return compare(declared, live, shape, () => false)
    .filter(({ type }) => type !== 'added')
    .map(({ at, expected, actual }) => ({ at, before: actual, after: expected }));
}

function manualChanges(evidence: DryRunResults): ManualChange[] {
  const { inspection, write, declared, shape, manualManagers, isValidAlone } = evidence;
  const exemptionOf = ({ verdict }: Pick<Finding, 'verdict'>): string | undefined =>
    verdict.kind === 'exempt' ? verdict.cause : undefined;
  const isManual = (finding: Pick<Finding, 'verdict' | 'by'>): boolean => {
    const cause = exemptionOf(finding);
    if (cause !== 'ignored' && cause !== 'opted-out') return finding.verdict.kind === 'drift' || cause === 'paused';
    // Rules are mostly there for what a program writes, and that is nobody's hotfix.
    return !finding.by || isPerson(finding.by, manualManagers);
  };
  if (inspection?.state === 'missing' && isManual(inspection))
    return [{ change: missing(inspection), fate: declared ? 'wiped' : 'adopted', exempt: exemptionOf(inspection) }];
  if (inspection?.state !== 'compared') return [];
  const { live, findings } = inspection;
  const differences = declared ? compare(declared, live, shape, () => false) : [];
  const deleted = write?.verb === 'delete' && !write.refusal;
  const after = write && write.verb !== 'delete' ? write.after : live;
  const made = findings.filter(({ verdict }) => verdict.kind !== 'server');
  const conflicts = write?.refusal ? conflictsAmong(made, write.refusal, isValidAlone) : new Set<Finding>();
  return findings.filter(isManual).map((finding) => ({
    change: changeOf(finding),
    fate: deleted ? 'wiped' : fateOf(finding, { live, after, declared, differences, conflicts }),
    exempt: exemptionOf(finding),
  }));
}

const ALLOCATED = ['clusterIP', 'clusterIPs', 'nodePort', 'healthCheckNodePort'];

/** Leaves out the addresses, ports and ids that a dry run makes up, since the real write gets others. */
function withoutGuesses(
  after: JsonObject,
  before: JsonObject | undefined,
  declared: JsonObject | undefined,
): JsonObject {
  const isService = groupKind(refOf(after)) === 'Service';
  if (before && !isService) return after;
  const leavesOf = (value: Json | undefined): Json[] =>
    typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value ?? null];
  const known = new Set(isService ? leavesOf([dig(before, 'spec') ?? null, dig(declared, 'spec') ?? null]) : []);
  const uid = uidOf(after);
  const isGuess = (name: string, value: Json): boolean =>
    value === uid || (isService && ALLOCATED.includes(name) && leavesOf(value).some((leaf) => !known.has(leaf)));
  const strip = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(strip);
    if (!isObject(value)) return value;
    const entries = entriesOf(value).filter(([name, inner]) => !isGuess(name, inner));
    return Object.fromEntries(entries.map(([name, inner]) => [name, strip(inner)]));
  };
  return { ...after, spec: after.spec && objectAt(strip(after.spec)) };
}
