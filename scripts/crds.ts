// Regenerates the chart's copies of the CRDs.
import { existsSync, writeFileSync } from 'node:fs';
import { crdsAsYaml, crdsOf } from '../src/api/crds.js';
import { OWNER_TYPES } from '../src/release/owners/owner-index.js';

for (const name of ['keelson', ...OWNER_TYPES.map((type) => type.name)]) {
  const chart = name === 'keelson' ? 'keelson' : `keelson/charts/${name}-crds`;
  const folder = new URL(`../charts/${chart}/crds/`, import.meta.url);
  // An owner need not have a subchart.
  if (existsSync(folder)) writeFileSync(new URL(`${name}.yaml`, folder), crdsAsYaml(await crdsOf([name])));
}
