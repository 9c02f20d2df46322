import { keysOf } from '../common/field-path.js';
import { type Json, type JsonObject, listAt, numberAt, stringAt, stringsAt } from '../common/json.js';
import { isCrd, refOf } from '../common/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';
import { someScalar } from './impact.js';
import { isCustom } from './special-kinds.js';
import { hasGrown } from './spelling.js';

const RETENTION = 'persistentVolumeClaimRetentionPolicy';

/** Fields that a person sets to keep data, just before deleting what holds it. */
const SAFEGUARDS: readonly (readonly string[])[] = [
  ['spec', RETENTION, 'whenScaled'],
  ['spec', RETENTION, 'whenDeleted'],
  ['spec', 'persistentVolumeReclaimPolicy'],
  ['spec', 'deletionPolicy'],
  ['deletionPolicy'],
];
/** Fields of custom resources, each with the values that keep data. */
const OPERATOR_SAFEGUARDS: readonly (readonly [field: RegExp, safe: RegExp])[] = [
  [/(deletion|reclaim|termination|retention|cleanup)Policy$/i, /^(retain|orphan|keep|halt|snapshot|doNotTerminate)$/i],
  [/^(delet(e|ion)Protection(Enabled)?|preventDestroy|keepAfterDeletion)$/i, /^true$/],
  [/^(deleteClaims?|deletePVCs?|forceDestroy|skipFinalSnapshot)$/i, /^false$/],
];
const STORAGE_SIZE = /^spec\b.*(storage|volume|persistence|disk).*(size|capacity)$|^spec\b.*\.storage$/i;
const DELETING = ['Delete', 'Recycle'];

/** Explains how correcting `difference`, by the write from `live` to `target`, would delete data, if it would. */
export function dataLossOf(difference: Difference, live: JsonObject, target: JsonObject): string | undefined {
  const { path } = difference.at;
  const movesOrdinals = isReplicaCount(difference) || (path[0] === 'spec' && path[1] === 'ordinals');
  if (movesOrdinals && deletesClaimsWhenScaled(target) && dropsPods(live, target))
    return 'deletes the volume claims of the pods that go, since whenScaled is Delete';

  const lifted = SAFEGUARDS.find(
    (field) =>
      path.every((step, i) => step === field[i]) &&
      DELETING.includes(stringAt(target, ...field) ?? '') &&
      !DELETING.includes(stringAt(live, ...field) ?? ''),
  );
  if (lifted) return `sets ${lifted.at(-1)} to ${stringAt(target, ...lifted)}, under which data is deleted`;

  const byOperator = isCustom(refOf(live)) ? lossByOperator(difference) : undefined;
  if (byOperator) return byOperator;

  return prunesCustomResources(difference, live) ? 'has the server drop what custom resources hold there' : undefined;
}

function dropsPods(live: JsonObject, target: JsonObject): boolean {
  const ordinals = (object: JsonObject): { from: number; to: number } => {
    const from = numberAt(object, 'spec', 'ordinals', 'start') ?? 0;
    return { from, to: from + (numberAt(object, 'spec', 'replicas') ?? 1) };
  };
  const [now, after] = [ordinals(live), ordinals(target)];
  return now.to > now.from && (after.from > now.from || after.to < now.to);
}

/** Checks whether scaling a StatefulSet down deletes the volume claims of the removed pods. */
export function deletesClaimsWhenScaled(workload: JsonObject): boolean {
  return stringAt(workload, 'spec', RETENTION, 'whenScaled') === 'Delete';
}

/** Checks whether deleting the workload with these DeleteOptions also deletes its volume claims. */
export function deletionTakesClaims(workload: JsonObject, options: JsonObject): boolean {
  if (stringAt(workload, 'spec', RETENTION, 'whenDeleted') !== 'Delete' || !hasClaims(workload)) return false;
  // The server goes by the first of these that is set.
  if (typeof options.orphanDependents === 'boolean') return !options.orphanDependents;
  const policy = stringAt(options, 'propagationPolicy');
  return policy ? policy !== 'Orphan' : !stringsAt(workload, 'metadata', 'finalizers').includes('orphan');
}

/** Checks whether the write from `old` to `next` removes pods and deletes their volume claims. */
export function scalingTakesClaims(old: JsonObject, next: JsonObject): boolean {
  return hasClaims(next) && deletesClaimsWhenScaled(next) && dropsPods(old, next);
}

function hasClaims(workload: JsonObject): boolean {
  return listAt(workload, 'spec', 'volumeClaimTemplates').length > 0;
}

/** No schema says what an operator deletes, so this goes by the names that operators share. */
function lossByOperator({ at, type, expected, actual }: Difference): string | undefined {
  const names = keysOf(at.path);
  const name = names.at(-1) ?? '';
  const protects = (value: Json | undefined): boolean =>
    OPERATOR_SAFEGUARDS.some(([field, safe]) => field.test(name) && safe.test(String(value)));
  if (protects(actual) && !protects(expected)) return `takes back ${name}: ${actual}, which protects data`;
  if (type === 'added') {
    const hasStorage = someScalar(
      actual,
      names,
      (size, path) => STORAGE_SIZE.test(path.join('.')) && hasGrown(0, size),
    );
    return hasStorage ? 'removes storage, whose volumes an operator may delete' : undefined;
  }
  // A volume cannot shrink in place. The server refuses that for a claim, but takes it for a custom resource.
  return STORAGE_SIZE.test(names.join('.')) && hasGrown(expected, actual)
    ? 'lowers a storage size, for which an operator may replace the volumes'
    : undefined;
}

/** The server keeps only the fields that a CRD's schema names. */
function prunesCustomResources({ type, at: { path } }: Difference, live: JsonObject): boolean {
  if (!isCrd(live) || path[1] !== 'versions') return false;
  if (path.at(-1) === 'x-kubernetes-preserve-unknown-fields') return type !== 'removed';
  if (type !== 'added') return false;
  const isVersion = path.length === 3;
  // Every field has a type, so a new one shows as that, where a new description or bound does not.
  return isVersion || (path[3] === 'schema' && ['type', 'x-kubernetes-int-or-string'].includes(String(path.at(-1))));
}
