import { setImmediate as nextTurn } from 'node:timers/promises';
import { mergeValues } from '../helm/values.js';
import { entriesOf, equal, isObject, type Json, type JsonObject, stringAt } from '../manifest/json.js';
import { roughWeight } from '../manifest/weight.js';
import { parseFirstDocument, parseYaml, YamlError } from '../manifest/yaml.js';
import { fairLimit } from '../runtime/fair-limit.js';
import { KeelsonError } from '../util/errors.js';
import { CONFIG_MAP_KIND, type Inputs, SECRET_KIND } from './managed-api.js';

/** Many objects can refer to one ConfigMap, and each holds its own parsed copy while it is reconciled. */
const MAX_REFERENCED_BYTES = 4 << 20;
const LONG_TEXT = 64 << 10;
const parsingTurns = fairLimit(1);

export type KeyLookup = { readonly found: 'nothing' | 'object' } | { readonly found: 'key'; readonly text: string };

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

/** `referenced` is all that one object has read from ConfigMaps and Secrets so far, and `source` the last of them. */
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

/** `found` says how far the lookup got: `object` means that the object exists but lacks the key. */
export async function readKey(
  inputs: Pick<Inputs, 'read'>,
  kind: 'Secret' | 'ConfigMap',
  ref: { readonly namespace: string; readonly name: string },
  key: string,
): Promise<KeyLookup> {
  const { namespace, name } = ref;
  const object = await inputs.read(kind === 'Secret' ? SECRET_KIND : CONFIG_MAP_KIND, { namespace, name });
  if (!object) return { found: 'nothing' };
  const data = stringAt(object, 'data', key);
  if (data === undefined) return { found: 'object' };
  // The caller parses it next. Many long texts in one turn of the event loop would hold up all else for seconds.
  if (data.length > LONG_TEXT) await parsingTurns(namespace, () => nextTurn());
  return { found: 'key', text: kind === 'Secret' ? Buffer.from(data, 'base64').toString() : data };
}

/** The non-empty strings among the leaves. */
export function stringsIn(value: Json): string[] {
  if (typeof value === 'string') return value === '' ? [] : [value];
  return (Array.isArray(value) ? value : entriesOf(value).map(([, item]) => item)).flatMap(stringsIn);
}
