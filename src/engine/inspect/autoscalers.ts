import { type Autoscaler, autoscalerOf, scaledObjectOf, scaleKey } from '../../drift/autoscaling.js';
import type { KubeReader } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { groupKind, type ObjectRef, refOf } from '../../manifest/object.js';
import { ensureLoaded, groupBy, onFirstUse } from '../../util/collections.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { type Cluster, unlessForbidden } from '../cluster.js';
import type { AutoscalerSource, ReleaseContext } from '../context.js';
import { declaredOfKind } from '../release/release.js';

export const AUTOSCALERS: Resource = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
};

const SCALED_OBJECT = { group: 'keda.sh', kind: 'ScaledObject', versions: ['v1alpha1'] };

export function freshAutoscalers(client: KubeReader): AutoscalerSource {
  return async (namespace) => (await client.list(AUTOSCALERS, { namespace })).map(autoscalerOf);
}

/** Lists autoscalers when first asked, once for the cluster or once for each namespace. */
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
 * `fresh` asks the server, since an earlier list or a watch can be behind. `tracelessZero` says that the
 * workload is at zero and nobody owns that.
 */
export async function autoscalerFor(
  { options: { autoscalers }, release, cluster }: ReleaseContext,
  ref: ObjectRef,
  fresh = false,
  tracelessZero = false,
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
  const needed = tracelessZero && !declared?.allowsZero;
  return (await scaledObjectsIn(cluster, ref.namespace, needed).catch(unknown)).find(scalesIt) ?? declared;
}

/** KEDA's writes carry its name, except a scale to zero. So only then must a refusal leave the question open. */
async function scaledObjectsIn(cluster: Cluster, namespace: string, needed: boolean): Promise<Autoscaler[]> {
  const resource = await cluster.find(SCALED_OBJECT);
  if (!resource) return [];
  const listing = cluster.client.list(resource, { namespace });
  return ((await (needed ? listing : unlessForbidden(listing))) ?? []).map(scaledObjectOf);
}
