// Regenerates the chart's copies of the CRDs.
import { writeFileSync } from 'node:fs';
import { CRD_SETS, crdsAsYaml } from '../src/library/crd-sets.js';

for (const [name, crds] of Object.entries(CRD_SETS)) {
  const chart = name === 'keelson' ? 'keelson' : `keelson/charts/${name}-crds`;
  writeFileSync(new URL(`../charts/${chart}/crds/${name}.yaml`, import.meta.url), crdsAsYaml(crds));
}
