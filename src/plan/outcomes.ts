// Combines what the dry run did to each object with the manual changes that the object has.

import { describePath } from '../common/field-path.js';
import { dig, entriesOf, isObject, type Json, type JsonObject, objectAt, scalarsIn } from '../common/json.js';
import { groupKind, labelOf, type ObjectRef, objectKey, refOf, resourceVersionOf, uidOf } from '../common/object.js';
import { compare } from '../drift/compare.js';
import { type Finding, isShared } from '../drift/finding.js';
import { Writer } from '../drift/managed-fields.js';
import { roleOf } from '../drift/managers.js';
import { type Schema, UNKNOWN_SCHEMA } from '../drift/schema.js';
import type { Refusal } from '../helm/answers.js';
import { claimOf, MANAGED_BY, parseManifest } from '../helm/manifest.js';
import type { ParsedRecord } from '../helm/record.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { unservedIn } from '../helm/wording.js';
import { ApiError } from '../kube/api-error.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { resourceFor } from '../release/inspect/dry-run.js';
import { type Compared, changeOf, type Inspection, missingChange } from '../release/inspect/inspection.js';
import type { Change } from '../release/state/journal-format.js';
import { changesBetween, type Fate, fateOf, type UpgradeChange, valuesAt, withRandomMarked } from './changes.js';
import { conflictsAmong, isPlaceOf } from './conflicts.js';
import { mergeApplied } from './dry-run/server-side-apply.js';
import type { DryRunWrite } from './dry-run/try-write.js';
import type { UpgradeDryRun } from './dry-run/upgrade.js';
import { hasFlag } from './upgrade-flags.js';

const ALLOCATED = ['clusterIP', 'clusterIPs', 'nodePort', 'healthCheckNodePort'];

export type PlannedAction = 'create' | 'update' | 'delete' | 'none';

export type UpgradeProblem =
  | { readonly kind: 'refused'; readonly refusal: Refusal }
  | { readonly kind: 'foreign'; readonly claim: Partial<ReleaseId> }
  | { readonly kind: 'unserved' }
  /** A hook's object is still there. */
  | { readonly kind: 'leftover' };

/** A controller that shares the field with the chart, a person's tool, or any other program. */
type ConflictHolder = 'controller' | 'person' | 'program';

export interface ManualChange {
  readonly change: Change;
  readonly fate: Fate;
  /** Why `diff` does not count it. */
  readonly exempt?: string;
}

/** What the upgrade does to one object. It holds Secret values. */
export interface ObjectOutcome {
  readonly ref: ObjectRef;
  readonly action: PlannedAction;
  /** The object as it is, and as the write leaves it. They are absent where nothing is written. */
  readonly before?: JsonObject;
  readonly after?: JsonObject;
  readonly warnings?: readonly string[];
  readonly changes: readonly UpgradeChange[];
  readonly manual: readonly ManualChange[];
  readonly problem?: UpgradeProblem;
  /** Who manages the fields on which a server-side apply conflicts. */
  readonly conflictsWith?: readonly ConflictHolder[];
  readonly doubt?: string;
  /** The new revision drops it, and helm leaves it in the cluster. */
  readonly leftBehind?: true;
}

interface ObjectEvidence {
  readonly ref: ObjectRef;
  readonly schema: Schema;
  readonly write?: DryRunWrite;
  readonly inspection?: Inspection;
  /** The object in the new revision. */
  readonly declared?: JsonObject;
  /** The same in a second render. */
  readonly again?: JsonObject;
  /** True if a server-side apply has not been tried, and will not take fields from other managers. */
  readonly isUntriedApply: boolean;
  readonly manualManagers: readonly string[];
  /** True if the server refuses the write as invalid, but would take `declared` as it is. */
  readonly isValidAlone: boolean;
}

/** Returns what happens to each object that the release has or will have, in the order in which helm writes them. */
export async function outcomesOf(cluster: Cluster, dryRun: UpgradeDryRun): Promise<ObjectOutcome[]> {
  const { upgrade, gateway, inspections, context, error, targetNamespace } = dryRun;
  const writes = new Map(dryRun.writes.all.map((write) => [objectKey(write.ref), write]));
  if (!gateway.record && writes.size === 0) {
    const unserved = unservedIn(error ?? '').map((ref) => ({ ...ref, namespace: ref.namespace ?? targetNamespace }));
    return unserved.map((ref) => ({ ref, action: 'create', changes: [], manual: [], problem: { kind: 'unserved' } }));
  }
  const inspected = new Map(inspections.map((inspection) => [inspection.object.key, inspection]));
  const live = new Map(dryRun.writes.live.map((object) => [objectKey(refOf(object)), object]));
  const [next, current] = [declarationsOf(gateway.record, dryRun), declarationsOf(dryRun.current, dryRun)];
  const again = declarationsOf(dryRun.secondRender, dryRun);
  const isUntriedApply =
    Boolean(upgrade.readOnly && gateway.record?.serverSideApply) && !hasFlag(upgrade.flags, 'force-conflicts');
  const written = [...writes.values()].map(({ ref }) => ref);
  // A first install creates the objects of one kind at once, so they arrive in any order.
  if (!dryRun.stored) written.sort((one, other) => next.positionOf(one) - next.positionOf(other));
  const refs = [
    ...written,
    ...inspections.map(({ object }) => object.ref),
    ...[...live.values()].map(refOf).filter((ref) => next.get(ref)),
  ];
  const unique = new Map(refs.map((ref) => [objectKey(ref), writes.get(objectKey(ref))?.ref ?? ref]));
  return Promise.all(
    [...unique].map(async ([key, ref]): Promise<ObjectOutcome> => {
      const [write, inspection, declared] = [writes.get(key), inspected.get(key), next.get(ref)];
      // The schema only serves to pair list items, and is slow to load.
      const isIdle =
        write?.before && write.after && changesBetween(write.before, write.after, UNKNOWN_SCHEMA).length === 0;
      const pairsItems =
        inspection?.state === 'compared' || (write && (write.verb === 'update' ? !isIdle : ref.kind === 'Service'));
      const schema = pairsItems ? await cluster.schemaOf(ref) : UNKNOWN_SCHEMA;
      const manualManagers = context?.settings.manualManagers ?? [];
      const isValidAlone =
        write?.refusal?.status === 422 &&
        inspection?.state === 'compared' &&
        context !== undefined &&
        declared !== undefined &&
        (await wouldReplace(context, inspection, declared));
      const outcome = outcomeOf({
        ref,
        schema,
        write,
        inspection,
        declared,
        again: again.get(ref),
        isUntriedApply,
        manualManagers,
        isValidAlone,
      });
      const isNew = declared && (!context || current.get(ref)?.apiVersion !== declared.apiVersion);
      const found = dryRun.obstacle === 'foreign-object' && isNew ? live.get(key) : undefined;
      const claim = found && claimOf(found);
      const isOwn = claim?.name === upgrade.name && claim.namespace === targetNamespace;
      if (claim && !(isOwn && labelOf(found, MANAGED_BY) === 'Helm'))
        return { ...outcome, problem: { kind: 'foreign', claim } };
      const stays = !declared && !write && live.has(key) && current.get(ref) !== undefined;
      return stays ? { ...outcome, leftBehind: true } : outcome;
    }),
  );
}

function outcomeOf(evidence: ObjectEvidence): ObjectOutcome {
  const { ref, schema, write, declared, again } = evidence;
  const { verb, before, after, refusal, doubt, warnings } = write ?? {};
  let changes: UpgradeChange[] = [];
  if (verb === 'delete') changes = refusal || !before ? [] : changesBetween(before, {}, schema);
  else if (after) changes = changesBetween(before ?? {}, withoutAllocated(after, before, declared), schema);
  else if (write && declared)
    // The server did not say what the object becomes, so the chart's own fields stand in.
    changes = before
      ? compare(declared, before, schema, () => false)
          .filter(({ type }) => type !== 'added')
          .map(({ at, expected, actual }) => ({ at, before: actual, after: expected }))
      : changesBetween({}, declared, schema);
  const idle = verb === 'update' && changes.length === 0 && !refusal;
  return {
    ref,
    action: verb === undefined || idle ? 'none' : verb,
    before,
    after:
      after ?? (write && declared && verb !== 'delete' ? objectAt(mergeApplied(before, declared, schema)) : undefined),
    warnings,
    changes: withRandomMarked(changes, declared, again, schema),
    manual: manualChanges(evidence),
    problem: refusal && { kind: 'refused', refusal },
    conflictsWith: refusal && conflictHolders(refusal, evidence),
    doubt: idle ? undefined : doubt,
  };
}

/** Checks whether the server would accept the chart's object in place of the live one, with nothing merged. */
async function wouldReplace(context: ReleaseContext, inspection: Compared, declared: JsonObject): Promise<boolean> {
  const { object, live } = inspection;
  const place = { namespace: object.ref.namespace, resourceVersion: resourceVersionOf(live) };
  const replacement = { ...declared, metadata: { ...objectAt(declared, 'metadata'), ...place } };
  try {
    await context.cluster.dryRun(context.permit, resourceFor(inspection), replacement);
    return true;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

interface Declarations {
  get(ref: ObjectRef): JsonObject | undefined;
  /** Gives the object's index in the manifest, or -1. */
  positionOf(ref: ObjectRef): number;
}

function declarationsOf(record: ParsedRecord | undefined, { upgrade, targetNamespace }: UpgradeDryRun): Declarations {
  const { objects } = parseManifest(record?.manifest ?? '', upgrade.name, targetNamespace);
  const placeOf = (ref: ObjectRef): string => objectKey({ ...ref, namespace: ref.namespace ?? targetNamespace });
  const placed = new Map(objects.map((object, index) => [placeOf(refOf(object)), index]));
  // The server ignores a namespace on an object that has none.
  const unplaced = new Map(
    objects.map((object, index) => [objectKey({ ...refOf(object), namespace: undefined }), index]),
  );
  const positionOf = (ref: ObjectRef): number => (ref.namespace ? placed : unplaced).get(objectKey(ref)) ?? -1;
  return { positionOf, get: (ref) => objects[positionOf(ref)] };
}

function conflictHolders({ causes }: Refusal, { inspection, manualManagers }: ObjectEvidence): ConflictHolder[] {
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

function manualChanges(evidence: ObjectEvidence): ManualChange[] {
  const { inspection, write, declared, schema, manualManagers, isValidAlone } = evidence;
  const exemptionOf = ({ verdict }: Pick<Finding, 'verdict'>): string | undefined =>
    verdict.kind === 'exempt' ? verdict.cause : undefined;
  const isManual = (finding: Pick<Finding, 'verdict' | 'by'>): boolean => {
    const cause = exemptionOf(finding);
    if (cause !== 'ignored' && cause !== 'opted-out')
      return finding.verdict.kind === 'drift' || cause === 'paused' || cause === 'released-by-hand';
    // Rules are mostly there for what a program writes, and that is nobody's hotfix.
    return !finding.by || isPerson(finding.by, manualManagers);
  };
  if (inspection?.state === 'missing' && isManual(inspection))
    return [
      { change: missingChange(inspection), fate: declared ? 'wiped' : 'adopted', exempt: exemptionOf(inspection) },
    ];
  if (inspection?.state !== 'compared') return [];
  const { live, findings } = inspection;
  const differences = declared ? compare(declared, live, schema, () => false) : [];
  const deleted = write?.verb === 'delete' && !write.refusal;
  const after = write && write.verb !== 'delete' ? write.after : live;
  const made = findings.filter(({ verdict }) => verdict.kind !== 'server');
  // Whoever has changed a field manages it, and an apply of another value conflicts with that.
  const placeOf = ({ at }: Pick<Finding, 'at'>): string => describePath((at.atomicRoot ?? at).path);
  const isContested = (finding: Finding): boolean =>
    (finding.by !== undefined || finding.at.atomicRoot !== undefined) &&
    valuesAt(finding.at.atomicRoot ?? finding.at, live, declared ?? {})[1] !== undefined &&
    differences.some((one) => placeOf(one) === placeOf(finding) && (one.type === 'changed' || one.at.atomicRoot));
  const conflicts = write?.refusal
    ? conflictsAmong(made, write.refusal, isValidAlone)
    : new Set(evidence.isUntriedApply ? made.filter(isContested) : []);
  return findings.filter(isManual).map((finding) => ({
    change: changeOf(finding),
    fate: deleted ? 'wiped' : fateOf(finding, { live, after, declared, differences, conflicts }),
    exempt: exemptionOf(finding),
  }));
}

/** Leaves out the addresses, ports and ids that a dry run makes up, since the real write gets others. */
function withoutAllocated(after: JsonObject, before?: JsonObject, declared?: JsonObject): JsonObject {
  const isService = groupKind(refOf(after)) === 'Service';
  if (before && !isService) return after;
  const known = new Set(isService ? scalarsIn([dig(before, 'spec') ?? null, dig(declared, 'spec') ?? null]) : []);
  const uid = uidOf(after);
  const isAllocated = (name: string, value: Json): boolean =>
    value === uid || (isService && ALLOCATED.includes(name) && scalarsIn(value).some((leaf) => !known.has(leaf)));
  const strip = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(strip);
    if (!isObject(value)) return value;
    const entries = entriesOf(value).filter(([name, inner]) => !isAllocated(name, inner));
    return Object.fromEntries(entries.map(([name, inner]) => [name, strip(inner)]));
  };
  return { ...after, spec: after.spec && objectAt(strip(after.spec)) };
}
