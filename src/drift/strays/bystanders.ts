import { dig, entriesOf, type Json, type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { describeRef, groupKind, objectKey, refOf } from '../../manifest/object.js';
import { hasFinished } from './candidate.js';
import { describeTarget, podOf, reachOf } from './reach.js';
import { matches, picksOut } from './selector.js';

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'CronJob', 'Job', 'Pod'];
/** By kind, the fields of a pod's spec that name such an object. */
const MENTIONS: Readonly<Record<string, RegExp>> = {
  ConfigMap: /\.configMap(Ref|KeyRef)?\.name$/,
  Secret: /(\.secret(Ref|KeyRef)?\.name|\.secretName|\.imagePullSecrets\.name)$/,
  ServiceAccount: /^\.serviceAccountName$/,
};

/** The kinds among which `harmOfDeleting` has to look. */
export function kindsAround(live: JsonObject): string[] {
  const [kind, type] = [groupKind(refOf(live)), reachOf(live)?.type];
  if (live.kind === 'Role' || live.kind === 'ClusterRole')
    return live.kind === 'Role' ? ['RoleBinding'] : ['RoleBinding', 'ClusterRoleBinding'];
  if (kind === 'Service') return [...WORKLOADS, 'Ingress'];
  if (type === 'selects' || kind in MENTIONS) return WORKLOADS;
  return type === 'runs' ? ['Service'] : [];
}

/**
 * Says what else depends on a stray. `own` holds the keys of the release's objects, and `going` those of the strays that
 * are deleted with it.
 */
export function harmOfDeleting(
  live: JsonObject,
  around: readonly JsonObject[],
  own: ReadonlySet<string>,
  going: ReadonlySet<string>,
): string | undefined {
  if (stringAt(live, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete')
    return 'its volume claims would go with it, since whenDeleted is Delete';
  const [ref, reach] = [refOf(live), reachOf(live)];
  const foreign = reach && 'targets' in reach && reach.targets.find((key) => !own.has(key) && !going.has(key));
  if (foreign) return `it also acts on ${describeTarget(foreign)}, which is outside the release`;

  const byKey = new Map(around.map((object) => [objectKey(refOf(object)), object]));
  for (const other of around.filter((object) => !hasFinished(object))) {
    const lineage = lineageOf(other, byKey);
    if (lineage.some((key) => going.has(key))) continue;
    const what = describeRef(refOf(other));
    const theirs = reachOf(other);
    const isOwn = lineage.some((key) => own.has(key));
    // The release's own pods change to what the manifest says, but its workloads must not be left without what they use.
    if (uses(other, live) && !(isOwn && lineage.length > 1)) return `${what} uses it`;
    if (isOwn || refOf(other).namespace !== ref.namespace) continue;
    if (reach?.type === 'selects' && theirs?.type === 'runs' && matches(reach.selector, theirs.labels))
      return `it also selects ${what}, which is outside the release`;
    if (reach?.type === 'runs' && theirs?.type === 'selects' && picksOut(theirs.selector, reach.labels))
      return `its pods also serve ${what}, which is outside the release`;
  }
  return undefined;
}

/** The keys of an object, of its controller, of that one's controller, and so on. */
function lineageOf(object: JsonObject, byKey: ReadonlyMap<string, JsonObject>): string[] {
  const ref = refOf(object);
  const keys = [objectKey(ref)];
  for (let at: JsonObject | undefined = object; at; ) {
    const owner = listAt(at, 'metadata', 'ownerReferences').find((one) => dig(one, 'controller') === true);
    const text = (field: string): string => stringAt(owner, field) ?? '';
    const key = objectKey({
      apiVersion: text('apiVersion'),
      kind: text('kind'),
      name: text('name'),
      namespace: ref.namespace,
    });
    if (!owner || keys.includes(key)) break;
    keys.push(key);
    at = byKey.get(key);
  }
  return keys;
}

function uses(user: JsonObject, used: JsonObject): boolean {
  const [ref, reach] = [refOf(used), reachOf(user)];
  if (reach?.type === 'routes') return reach.targets.includes(objectKey(ref));
  if (reach?.type === 'grants')
    return stringAt(user, 'roleRef', 'kind') === ref.kind && stringAt(user, 'roleRef', 'name') === ref.name;
  const field = MENTIONS[groupKind(ref)];
  const mentions = (value: Json | undefined, path: string): boolean => {
    if (Array.isArray(value)) return value.some((item) => mentions(item, path));
    if (value === ref.name) return field?.test(path) === true;
    return entriesOf(value).some(([key, inner]) => mentions(inner, `${path}.${key}`));
  };
  return field !== undefined && mentions(podOf(user)?.spec, '');
}
