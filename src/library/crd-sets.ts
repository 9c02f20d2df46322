import { KEELSON_CRDS } from '../controller/publish/crds.js';
import type { JsonObject } from '../manifest/json.js';
import { CROSSPLANE_CRDS } from '../owners/crossplane/crds.js';
import { FLUX_CRDS } from '../owners/flux/crds.js';
import { asYaml } from '../report/yaml.js';

export const CRD_SETS: Readonly<Record<'keelson' | 'flux' | 'crossplane', readonly JsonObject[]>> = {
  keelson: KEELSON_CRDS,
  flux: FLUX_CRDS,
  crossplane: CROSSPLANE_CRDS,
};

export function crdsAsYaml(crds: readonly JsonObject[]): string {
  return crds.map((crd) => `---\n${asYaml(crd)}`).join('');
}
