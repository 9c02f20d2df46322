import pLimit from 'p-limit';
import type { KubeReader } from '../../kube/client.js';
import { apiVersionsIn, readKinds } from '../../kube/discovery.js';
import type { Resource } from '../../kube/resource.js';
import { listAt } from '../../manifest/json.js';
import { groupKind } from '../../manifest/object.js';

const CONCURRENCY = 8;
const WRITES = ['create', 'update', 'patch', 'delete'];

/**
 * Every kind of which the server stores objects, each in one version. Read-only kinds, such as metrics, are computed
 * from those. It fails if any API does not answer, since that may hide kinds.
 */
export async function storedKinds(client: KubeReader): Promise<Resource[]> {
  // A kind can be missing from the preferred version of its group, so all versions are asked.
  const apiVersions = listAt(await client.getPath('/apis'), 'groups').flatMap(apiVersionsIn);
  const found = await pLimit(CONCURRENCY).map(['v1', ...apiVersions], (one) => readKinds(client, one));
  const kinds = new Map<string, Resource>();
  for (const { resource, verbs } of found.flatMap((served) => served ?? [])) {
    const isStored = verbs.includes('list') && verbs.some((verb) => WRITES.includes(verb));
    if (isStored && !kinds.has(groupKind(resource))) kinds.set(groupKind(resource), resource);
  }
  return [...kinds.values()];
}
