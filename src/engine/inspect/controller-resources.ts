import type { Controller } from '../../drift/controller-settings.js';
import type { Hold } from '../../drift/finding.js';
import type { JsonObject } from '../../manifest/json.js';
import { type Cluster, unlessForbidden } from '../cluster.js';

/** The custom resources that put a controller to work in a namespace. If they may not be listed, it gives a hold. */
export async function resourcesOf(
  cluster: Cluster,
  { api }: Controller,
  namespace: string | undefined,
): Promise<JsonObject[] | { hold: Hold }> {
  const resource = namespace === undefined ? undefined : await cluster.findInstalled(api);
  if (!resource) return [];
  const reason = `a ${api.kind} may be at work on it, and Keelson may not list ${resource.plural}.${api.group}`;
  return (await unlessForbidden(cluster.client.list(resource, { namespace }))) ?? { hold: { reason } };
}
