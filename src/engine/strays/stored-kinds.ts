import pLimit from 'p-limit';
import { unlessNotFound } from '../../kube/api-error.js';
import type { KubeReader } from '../../kube/client.js';
import { groupVersionPath, type Resource } from '../../kube/resource.js';
import { field, listAt, stringAt, stringsAt } from '../../manifest/json.js';
import { groupKind } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';

const CONCURRENCY = 8;
const WRITES = ['create', 'update', 'patch', 'delete'];

/**
 * Every kind of which the server stores objects, each in one version. Read-only kinds, such as metrics, are computed
 * from those. It fails if any API does not answer, since that may hide kinds.
 */
export async function storedKinds(client: KubeReader): Promise<Resource[]> {
  // A kind can be missing from the preferred version of its group, so all versions are asked.
  const apiVersions = listAt(await client.getPath('/apis'), 'groups')
    .flatMap((group) => [field(group, 'preferredVersion'), ...listAt(group, 'versions')])
    .flatMap((version) => stringAt(version, 'groupVersion') ?? []);
  const found = await pLimit(CONCURRENCY).map(new Set(['v1', ...apiVersions]), (one) => kindsIn(client, one));
  const kinds = new Map<string, Resource>();
  for (const resource of found.flat()) if (!kinds.has(groupKind(resource))) kinds.set(groupKind(resource), resource);
  return [...kinds.values()];
}

async function kindsIn(client: KubeReader, apiVersion: string): Promise<Resource[]> {
  const list = await unlessNotFound(client.getPath(groupVersionPath(apiVersion))).catch((error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    throw new KeelsonError(
      `The API ${apiVersion} does not say which kinds it has; "kubectl get apiservices" shows whether it is down. ${error.message}`,
      { cause: error },
    );
  });
  return listAt(list, 'resources').flatMap((item) => {
    const [plural, kind, verbs] = [stringAt(item, 'name'), stringAt(item, 'kind'), stringsAt(item, 'verbs')];
    const isStored = verbs.includes('list') && verbs.some((verb) => WRITES.includes(verb));
    if (!plural || !kind || plural.includes('/') || !isStored) return [];
    return { apiVersion, kind, plural, namespaced: field(item, 'namespaced') === true };
  });
}
