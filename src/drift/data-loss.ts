import { type JsonObject, numberAt, stringAt } from '../manifest/json.js';
import { groupKind, refOf } from '../manifest/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';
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
const STORAGE_SIZE = /^spec\b.*(storage|volume|persistence|disk).*(size|capacity)$|^spec\b.*\.storage$/i;
const DELETING = ['Delete', 'Recycle'];

/** Says how putting `difference` right, in the write that makes `live` into `target`, has Kubernetes delete data. */
export function dataLossOf(difference: Difference, live: JsonObject, target: JsonObject): string | undefined {
  const { path } = difference.at;
  const movesOrdinals = isReplicaCount(difference) || (path[0] === 'spec' && path[1] === 'ordinals');
  if (movesOrdinals && stringAt(target, 'spec', RETENTION, 'whenScaled') === 'Delete' && dropsPods(live, target))
    return 'deletes the volume claims of the pods that go, since whenScaled is Delete';

  const lifted = SAFEGUARDS.find(
    (field) =>
      path.every((step, i) => step === field[i]) &&
      DELETING.includes(stringAt(target, ...field) ?? '') &&
      !DELETING.includes(stringAt(live, ...field) ?? ''),
  );
  if (lifted) return `sets ${lifted.at(-1)} to ${stringAt(target, ...lifted)}, under which data is deleted`;

  if (shrinksStorage(difference)) return 'lowers a storage size, for which an operator may replace the volumes';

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

/** A volume cannot shrink in place. The server refuses that for a claim, but takes it for a custom resource. */
function shrinksStorage({ at, expected, actual }: Difference): boolean {
  const names = at.path.filter((step) => typeof step === 'string').join('.');
  return !at.shape.typed && STORAGE_SIZE.test(names) && hasGrown(expected, actual);
}

/** The server keeps only the fields that a CRD's schema names. */
function prunesCustomResources({ type, at: { path } }: Difference, live: JsonObject): boolean {
  if (groupKind(refOf(live)) !== 'CustomResourceDefinition.apiextensions.k8s.io' || path[1] !== 'versions')
    return false;
  if (path.at(-1) === 'x-kubernetes-preserve-unknown-fields') return type !== 'removed';
  if (type !== 'added') return false;
  const isVersion = path.length === 3;
  // Every field has a type, so a new one shows as that, where a new description or bound does not.
  return isVersion || (path[3] === 'schema' && ['type', 'x-kubernetes-int-or-string'].includes(String(path.at(-1))));
}
