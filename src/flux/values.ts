import { mergeValues } from '../helm/values.js';
import { Blocked, type Inputs } from '../lifecycle/managed-api.js';
import { setValue } from '../lifecycle/set-value.js';
import { parseValues, readKey, stringsIn } from '../lifecycle/values.js';
import { KeelsonError } from '../manifest/failure.js';
import type { JsonObject } from '../manifest/json.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

/** `valuesFrom` in order, then `values`. A reference with a `targetPath` overrides even those. */
export async function valuesOf(
  namespace: string,
  spec: HelmReleaseSpec,
  inputs: Inputs,
): Promise<{ values: JsonObject; secrets: string[] }> {
  let values: JsonObject = {};
  let inline = spec.values ?? {};
  const secrets: string[] = [];
  for (const { kind, name, valuesKey = 'values.yaml', targetPath, optional, literal } of spec.valuesFrom ?? []) {
    const source = `the key ${valuesKey} of ${kind} ${namespace}/${name}`;
    const found = await readKey(inputs, kind, { namespace, name }, valuesKey);
    if (found.found !== 'key') {
      if (optional) continue;
      throw new Blocked(
        'ValuesError',
        `spec.valuesFrom needs ${source}, which does not exist. Create it, or mark it optional.`,
      );
    }
    try {
      if (targetPath) {
        const [, , quoted] = literal ? [] : (/^(["'])(.*)\1$/s.exec(found.text) ?? []);
        values = setValue(
          mergeValues(values, inline),
          targetPath,
          quoted ?? found.text,
          literal ? 'literal' : quoted === undefined ? 'typed' : 'string',
        );
        inline = {};
        if (kind === 'Secret') secrets.push(quoted ?? found.text);
      } else {
        const parsed = parseValues(found.text, source);
        values = mergeValues(values, parsed);
        if (kind === 'Secret') secrets.push(...stringsIn(parsed));
      }
    } catch (error) {
      throw error instanceof KeelsonError
        ? new Blocked('ValuesError', `spec.valuesFrom cannot use ${source}. ${error.message}`)
        : error;
    }
  }
  return { values: mergeValues(values, inline), secrets };
}
