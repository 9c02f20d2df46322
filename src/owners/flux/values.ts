import { mergeValues } from '../../helm/values.js';
import { Blocked, type Inputs } from '../../lifecycle/managed-api.js';
import { type SetAs, setValue } from '../../lifecycle/set-value.js';
import { parseValues, readKey, stringsIn } from '../../lifecycle/values.js';
import { entriesOf, field, isObject, type JsonObject, setField } from '../../manifest/json.js';
import { KeelsonError } from '../../util/errors.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

/** `valuesFrom` in order, then `values`. A reference with a `targetPath` overrides even those, at that path. */
export async function valuesOf(
  namespace: string,
  spec: HelmReleaseSpec,
  inputs: Pick<Inputs, 'read'>,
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
        const { text, as, plain } = assignmentOf(found.text, literal);
        const before = mergeValues(values, inline);
        values = setValue(before, targetPath, text, as);
        inline = carriedOver(inline, before, values);
        // Helm sees the text with its escapes removed, and a list in pieces.
        if (kind === 'Secret')
          secrets.push(...new Set([plain, ...stringsIn(setValue({}, targetPath, text, 'string'))]));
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

/** What Flux hands to `--set` or `--set-string`. A literal is escaped, so its path is read like any other. */
function assignmentOf(content: string, literal = false): { text: string; as: SetAs; plain: string } {
  if (literal) return { text: content.replace(/[\\,[\]{}]/g, '\\$&'), as: 'string', plain: content };
  const isQuoted = ['"', "'"].some((quote) => content.startsWith(quote) && content.endsWith(quote));
  const text = isQuoted ? content.replace(/^["']+|(?<!["'])["']+$/g, '') : content;
  return { text, as: isQuoted ? 'string' : 'typed', plain: text };
}

/** The inline values, which are merged once more at the end, with what a `targetPath` has changed in them. */
function carriedOver(inline: JsonObject, before: JsonObject, after: JsonObject): JsonObject {
  const result: JsonObject = {};
  for (const [key, own] of entriesOf(inline)) {
    const [merged, set] = [field(before, key), field(after, key)];
    const isShared = merged !== own && isObject(own) && isObject(merged) && isObject(set);
    setField(result, key, isShared ? carriedOver(own, merged, set) : (set ?? null));
  }
  return result;
}
