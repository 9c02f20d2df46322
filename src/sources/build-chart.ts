import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type HelmProgram, runHelm } from '../helm/program.js';
import { mergeValues } from '../helm/values.js';
import { isObject, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { parseFirstDocument } from '../manifest/yaml.js';
import { editYaml } from '../manifest/yaml-editor.js';
import { KeelsonError } from '../util/errors.js';
import { assemble } from './assemble.js';
import { parseMetadata } from './chart-metadata.js';
import type { Chart, ChartRequest } from './chart-request.js';
import type { Fetching, Offer } from './fetching.js';
import { inside, readToParse, unlessTooLarge } from './files.js';

const SHORT_REVISION = 12;

/** Makes the offered chart ready for helm, in the scratch folder. */
export async function buildChart(
  request: ChartRequest,
  offer: Offer,
  helm: HelmProgram,
  fetching: Fetching,
): Promise<Chart> {
  const { source, valuesFiles = [], reconcileStrategy } = request;
  const tree = await offer.open();
  const path = await assemble(tree, fetching);
  if (valuesFiles.length > 0) {
    const values = await valuesIn(tree.chartPath === undefined ? path : tree.root, request);
    await writeFile(join(path, 'values.yaml'), stringifyJson(values));
  }
  const hash = /[0-9a-f]{40,}$/.exec(offer.revision)?.[0].slice(0, SHORT_REVISION);
  if (hash && reconcileStrategy === 'Revision') await stampVersion(join(path, 'Chart.yaml'), hash);

  // What helm prints of it is parsed below.
  await readToParse(join(path, 'Chart.yaml'));
  // helm loads the whole chart for this, so a broken one fails here rather than in an upgrade.
  const { scratch: folder, timeoutMs, signal } = fetching;
  const { name, version, appVersion } = parseMetadata(
    await runHelm(helm, ['show', 'chart', path], { folder, timeoutMs, signal }),
  );
  const pinned = source.kind === 'oci' || (source.kind === 'registry' && source.digest);
  const digest = pinned && reconcileStrategy !== 'Revision' ? [offer.revision] : [];
  const identity = [`${name}@${version}`, ...digest, ...valuesFiles].join(' ');
  return { path, name, version, appVersion: appVersion ?? undefined, identity, ociDigest: offer.ociDigest };
}

async function stampVersion(file: string, hash: string): Promise<void> {
  const text = await readToParse(file);
  const version = `${parseMetadata(text).version.replace(/\+.*/, '')}+${hash}`;
  await writeFile(file, editYaml(text, ['version'], version, '\n').text);
}

async function valuesIn(
  root: string,
  { valuesFiles = [], ignoreMissingValuesFiles }: ChartRequest,
): Promise<JsonObject> {
  let values: JsonObject = {};
  for (const name of valuesFiles) {
    const file = await inside(root, name);
    if (!file && ignoreMissingValuesFiles) continue;
    if (!file) throw new KeelsonError(`There is no values file ${name}. Add it, or set ignoreMissingValuesFiles.`);
    const layer = await readToParse(file)
      .then((text) => parseFirstDocument(text) ?? {})
      .catch(unlessTooLarge(undefined));
    if (!isObject(layer)) throw new KeelsonError(`The values file ${name} is not a YAML mapping. Correct it.`);
    values = mergeValues(values, layer);
  }
  return values;
}
