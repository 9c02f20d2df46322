import { KEELSON_CRDS } from './controller/crds.js';
import { CROSSPLANE_CRDS } from './crossplane/crds.js';
import { FLUX_CRDS } from './flux/crds.js';
import type { JsonObject } from './manifest/json.js';
import { asYaml } from './report/yaml.js';

export const CRD_SETS: Readonly<Record<'keelson' | 'flux' | 'crossplane', readonly JsonObject[]>> = {
  keelson: KEELSON_CRDS,
  flux: FLUX_CRDS,
  crossplane: CROSSPLANE_CRDS,
};

export function crdsAsYaml(crds: readonly JsonObject[]): string {
  return crds.map((crd) => `---\n${asYaml(crd)}`).join('');
}
