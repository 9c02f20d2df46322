import { type Autoscaler, autoscalerOf, scaleKey } from '../drift/autoscaling.js';
import type { KubeClient } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { ensureLoaded, groupBy, lazy } from '../manifest/collections.js';
import { KeelsonError, messageOf } from '../manifest/failure.js';
import { groupKind, type ObjectRef, refOf } from '../manifest/object.js';
import { unlessForbidden } from './cluster.js';
import type { AutoscalerSource, ReleaseContext } from './context.js';

export const AUTOSCALERS: Resource = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
};

export function freshAutoscalers(client: KubeClient): AutoscalerSource {
  return async (namespace) => (await client.list(AUTOSCALERS, { namespace })).map(autoscalerOf);
}

/** Lists autoscalers when first asked, once for the cluster or once for each namespace. */
export function cachedAutoscalers(client: KubeClient, clusterWide: boolean): AutoscalerSource {
  const byNamespace = new Map<string, Promise<readonly Autoscaler[]>>();
  const everywhere = lazy(async () => {
    const all = clusterWide ? await unlessForbidden(client.list(AUTOSCALERS)) : undefined;
    return all && groupBy(all, (hpa) => refOf(hpa).namespace);
  });
  return (namespace) =>
    ensureLoaded(byNamespace, namespace, async () => {
      const all = await everywhere();
      return all ? (all.get(namespace) ?? []).map(autoscalerOf) : freshAutoscalers(client)(namespace);
    });
}

/** `fresh` asks the server, since an earlier list or a watch can be behind. */
export async function autoscalerFor(
  { autoscalers, release, cluster }: ReleaseContext,
  ref: ObjectRef,
  fresh = false,
): Promise<Autoscaler | undefined> {
  if (ref.namespace === undefined) return undefined;
  const live = await (fresh ? freshAutoscalers(cluster.client) : autoscalers)(ref.namespace).catch((error: unknown) => {
    throw new KeelsonError(`Its replicas differ, and whether an autoscaler sets them is unknown. ${messageOf(error)}`);
  });
  // One that the release declares counts even while it is missing, since healing brings it back.
  const declared = release.objects
    .filter((object) => groupKind(object.ref) === groupKind(AUTOSCALERS) && object.required)
    .map(({ declarations }) => autoscalerOf(declarations[0].body));
  return [...live, ...declared].find(({ target }) => target === scaleKey(ref));
}
