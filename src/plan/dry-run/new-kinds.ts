// An install creates the CRDs of crds/ and then looks their kinds up. After a dry run the server has not heard of them.
import { type Json, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';

export function asEstablished(crd: JsonObject): JsonObject {
  const conditions = ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' }));
  return { ...crd, status: { ...objectAt(crd, 'status'), conditions } };
}

function apiVersionsOf(crd: JsonObject): string[] {
  return listAt(crd, 'spec', 'versions')
    .filter((version) => objectAt(version).served)
    .map((version) => `${stringAt(crd, 'spec', 'group')}/${stringAt(version, 'name')}`);
}

/** The discovery document at `path` as it will be with `crds`. Undefined if they do not change it. */
export function withNewKinds(
  path: string,
  document: JsonObject | undefined,
  crds: readonly JsonObject[],
): JsonObject | undefined {
  if (path === '/apis')
    return { ...document, groups: crds.flatMap(apiVersionsOf).reduce(withVersion, listAt(document, 'groups')) };
  const groupVersion = path.replace(/^\/apis\//, '');
  const added = crds
    .filter((crd) => apiVersionsOf(crd).includes(groupVersion))
    .map((crd) => ({
      name: stringAt(crd, 'spec', 'names', 'plural'),
      singularName: stringAt(crd, 'spec', 'names', 'singular'),
      kind: stringAt(crd, 'spec', 'names', 'kind'),
      namespaced: stringAt(crd, 'spec', 'scope') === 'Namespaced',
      verbs: ['create', 'delete', 'get', 'list', 'patch', 'update'],
    }));
  const resources = [...listAt(document, 'resources'), ...added];
  return added.length > 0 ? { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources } : undefined;
}

function withVersion(groups: Json[], groupVersion: string): Json[] {
  const [name, version] = groupVersion.split('/');
  const entry = { groupVersion, version };
  const known = groups.find((group) => stringAt(group, 'name') === name);
  const versions = listAt(known, 'versions');
  if (versions.some((one) => stringAt(one, 'version') === version)) return groups;
  const group = { name, preferredVersion: entry, ...objectAt(known), versions: [...versions, entry] };
  return [...groups.filter((one) => one !== known), group];
}
