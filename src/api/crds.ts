import type { JsonObject } from '../common/json.js';
import { blockYaml } from '../common/yaml/writer.js';
import { KEELSON_CRDS } from '../controller/publish/crds.js';
import { loadOwners } from '../manage/owners.js';

/** Returns the CRDs of the named sets. A name is `keelson`, `flux` or `crossplane`. */
export async function crdsOf(names: readonly string[]): Promise<JsonObject[]> {
  const owners = await loadOwners(names);
  return [...(names.includes('keelson') ? KEELSON_CRDS : []), ...owners.flatMap(({ crds }) => crds)];
}

/** Returns CRDs as YAML documents for `kubectl apply`. */
export function crdsAsYaml(crds: readonly JsonObject[]): string {
  return crds.map((crd) => `---\n${blockYaml(crd)}`).join('');
}
