import { ensureLoaded, groupBy, onFirstUse } from '../../common/collections.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { type JsonObject, numberAt, stringAt } from '../../common/json.js';
import { describeRef, groupKind, type ObjectRef, refOf } from '../../common/object.js';
import { type Autoscaler, autoscalerOf, scaledObjectOf, scaleKey } from '../../drift/autoscaling.js';
import { deletesClaimsWhenScaled } from '../../drift/data-loss.js';
import { type Finding, isDrift } from '../../drift/finding.js';
import { isAutoscaler, mayDeleteVolumes, scalesDown } from '../../drift/impact.js';
import { buildTarget } from '../../drift/target.js';
import { hasStatus, unlessForbidden } from '../../kube/api-error.js';
import type { KubeReader } from '../../kube/client.js';
import { KindNotServedError } from '../../kube/discovery.js';
import { builtIn } from '../../kube/resource.js';
import type { Cluster } from '../cluster.js';
import type { AutoscalerSource, ReleaseContext } from '../context.js';
import { declaredOfKind } from '../release.js';
import { type Inspection, withHoldOn } from './inspection.js';

export const AUTOSCALERS = builtIn('autoscaling/v2', 'HorizontalPodAutoscaler');
const SCALED_OBJECT = { group: 'keda.sh', kind: 'ScaledObject', versions: ['v1alpha1'] };

/** Returns a source that lists the autoscalers of a namespace each time it is asked. */
export function freshAutoscalers(client: KubeReader): AutoscalerSource {
  return async (namespace) => (await client.list(AUTOSCALERS, { namespace })).map(autoscalerOf);
}

/** Returns a source that lists autoscalers when first asked, once for the cluster or once for each namespace. */
export function cachedAutoscalers(client: KubeReader, clusterWide: boolean): AutoscalerSource {
  const byNamespace = new Map<string, Promise<readonly Autoscaler[]>>();
  const everywhere = onFirstUse(async () => {
    const all = clusterWide ? await unlessForbidden(client.list(AUTOSCALERS)) : undefined;
    return all && groupBy(all, (hpa) => refOf(hpa).namespace);
  });
  return (namespace) =>
    ensureLoaded(byNamespace, namespace, async () => {
      const all = await everywhere();
      return all ? (all.get(namespace) ?? []).map(autoscalerOf) : freshAutoscalers(client)(namespace);
    });
}

/**
 * Returns the autoscaler of a workload. `fresh` asks the server, since an earlier list or a watch can be behind.
 * `unexplainedZero` means that the workload has zero replicas and no manager set that.
 */
export async function autoscalerFor(
  { options: { autoscalers }, release, cluster }: ReleaseContext,
  ref: ObjectRef,
  fresh = false,
  unexplainedZero = false,
): Promise<Autoscaler | undefined> {
  if (ref.namespace === undefined) return undefined;
  const scalesIt = ({ target }: Autoscaler): boolean => target === scaleKey(ref);
  const unknown = (error: unknown): never => {
    throw new KeelsonError(`Its replicas differ, and whether an autoscaler sets them is unknown. ${messageOf(error)}`);
  };
  const live = await (fresh ? freshAutoscalers(cluster.client) : autoscalers)(ref.namespace).catch(unknown);
  // One that the release declares counts even while it is missing, since healing brings it back.
  const hpa = [...live, ...declaredOfKind(release, groupKind(AUTOSCALERS)).map(autoscalerOf)].find(scalesIt);
  if (hpa) return hpa;
  const declared = declaredOfKind(release, 'ScaledObject.keda.sh').map(scaledObjectOf).find(scalesIt);
  const needed = unexplainedZero && !declared?.allowsZero;
  return (await scaledObjectsIn(cluster, ref.namespace, needed).catch(unknown)).find(scalesIt) ?? declared;
}

/**
 * Lists KEDA's ScaledObjects. KEDA's writes name it as manager, except a scale to zero, so only then is a 403 an error.
 */
async function scaledObjectsIn(cluster: Cluster, namespace: string, needed: boolean): Promise<Autoscaler[]> {
  const resource = await cluster.find(SCALED_OBJECT);
  if (!resource) return [];
  const listing = cluster.client.list(resource, { namespace });
  return ((await (needed ? listing : unlessForbidden(listing))) ?? []).map(scaledObjectOf);
}

/** Holds the lowering of an autoscaler's bounds, or its creation, if scaling its target down would be held. */
export async function holdForcedScaleDown(
  { cluster, settings }: ReleaseContext,
  inspection: Inspection,
): Promise<Inspection> {
  if (!isAutoscaler(inspection.object.ref)) return inspection;
  const autoscaler =
    inspection.state === 'compared'
      ? buildTarget(inspection.live, inspection.findings, inspection.findings.filter(isDrift))
      : inspection.object.declarations[0].body;
  const lowers = (finding: Finding): boolean =>
    inspection.state === 'compared' && isDrift(finding) && scalesDown(finding, inspection.live, autoscaler);
  if (inspection.state === 'compared' && !inspection.findings.some(lowers)) return inspection;

  const ref = targetOf(autoscaler);
  const isOperated = mayDeleteVolumes(ref) && !settings.unattended.includes('scale-down');
  if (!isOperated && groupKind(ref) !== 'StatefulSet.apps') return inspection;
  const target = await readTarget(cluster, ref);
  if (target === 'forbidden')
    return withHoldOn(inspection, { reason: `it scales the ${describeRef(ref)}, which Keelson may not read` }, lowers);
  if (!target || (!isOperated && !deletesClaimsWhenScaled(target))) return inspection;
  if (inspection.state !== 'compared') {
    const replicas = numberAt(target, ...(await cluster.schemaOf(ref)).replicasPath) ?? 1;
    const most = numberAt(autoscaler, 'spec', 'maxReplicas') ?? numberAt(autoscaler, 'spec', 'maxReplicaCount');
    if (most === undefined || replicas <= most) return inspection;
  }
  const loss = isOperated ? 'its operator may delete volumes' : 'the claims of the pods that go are deleted';
  const reason = `restoring it can scale the ${describeRef(ref)} down, and then ${loss}`;
  return withHoldOn(inspection, { reason }, lowers);
}

function targetOf(autoscaler: JsonObject): ObjectRef {
  const [apiVersion, kind, name = ''] = ['apiVersion', 'kind', 'name'].map((key) =>
    stringAt(autoscaler, 'spec', 'scaleTargetRef', key),
  );
  const { namespace } = refOf(autoscaler);
  return { apiVersion: apiVersion || 'apps/v1', kind: kind || 'Deployment', namespace, name };
}

async function readTarget(cluster: Cluster, ref: ObjectRef): Promise<JsonObject | 'forbidden' | undefined> {
  try {
    return await cluster.client.get(await cluster.discovery.resolve(ref.apiVersion, ref.kind), ref);
  } catch (error) {
    if (hasStatus(error, 403)) return 'forbidden';
    if (error instanceof KindNotServedError) return undefined;
    throw error;
  }
}
