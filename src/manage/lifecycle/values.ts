import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { fairLimit } from '../../common/async.js';
import { KeelsonError } from '../../common/errors.js';
import { equal, isObject, type Json, type JsonObject, scalarsIn, stringAt } from '../../common/json.js';
import { roughWeight } from '../../common/memory.js';
import { parseFirstDocument, parseYaml, YamlError } from '../../common/yaml/reader.js';
import { mergeValues } from '../../helm/stored-chart.js';
import type { Target } from '../../kube/resource.js';
import { CONFIG_MAP_KIND, type Inputs, SECRET_KIND } from './managed-api.js';

/** Many objects can refer to one ConfigMap, and each holds its own parsed copy while it is reconciled. */
const MAX_REFERENCED_BYTES = 4 << 20;
const LONG_TEXT = 64 << 10;

const parsingLimit = fairLimit(1);

/**
 * Reads a values file as helm-controller and provider-helm do. They skip all but the first document, which Helm 4 does
 * not, so a file in which that matters is refused. `source` names it in errors, which never quote the text.
 */
export function parseValues(text: string, source: string): JsonObject {
  const documents = documentsOf(text, source);
  if (!documents.every(isObject))
    throw new KeelsonError(`${source} is not a YAML map. Write it as "key: value" lines.`);
  const values = documents.reduce(mergeValues, {});
  if (equal(values, parseFirstDocument(text) ?? {})) return values;
  throw new KeelsonError(
    `${source} has values after its first YAML document, which Flux and Crossplane do not read. Move them into the first document, or remove them.`,
  );
}

/** Throws if all that one object has read from ConfigMaps and Secrets is too large. `source` names the last. */
export function checkReferencedSize(referenced: Json, source: string): void {
  if (roughWeight(referenced) <= MAX_REFERENCED_BYTES) return;
  throw new KeelsonError(
    `With ${source}, the referenced values take more than ${MAX_REFERENCED_BYTES >> 20} MiB of memory. Use fewer values, or move them into the chart.`,
  );
}

function documentsOf(text: string, source: string): Json[] {
  try {
    return parseYaml(text);
  } catch (error) {
    // The parser's reason can name an alias or a tag, which is what a password starting with * or ! looks like.
    const where = error instanceof YamlError ? ` at line ${error.line}` : '';
    throw new KeelsonError(`${source} is not valid YAML${where}. Correct it there.`);
  }
}

/** Reads a key of a Secret or ConfigMap. Returns undefined if the object is missing, and no text if the key is. */
export async function readKey(
  inputs: Pick<Inputs, 'read'>,
  kind: 'Secret' | 'ConfigMap',
  { namespace, name }: Required<Target>,
  key: string,
): Promise<{ readonly text?: string } | undefined> {
  const object = await inputs.read(kind === 'Secret' ? SECRET_KIND : CONFIG_MAP_KIND, { namespace, name });
  const data = stringAt(object, 'data', key);
  if (data === undefined) return object && {};
  // The caller parses it next. Many long texts in a row would block the event loop for seconds.
  if (data.length > LONG_TEXT) await parsingLimit(namespace, () => yieldToEventLoop());
  return { text: kind === 'Secret' ? Buffer.from(data, 'base64').toString() : data };
}

/** Returns the strings anywhere in a value that are not empty. */
export function stringsIn(value: Json): string[] {
  return scalarsIn(value).flatMap((one) => (typeof one === 'string' && one !== '' ? one : []));
}
