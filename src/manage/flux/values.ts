import { expectedFailure } from '../../common/errors.js';
import { equal, type Json, type JsonObject } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { type SetAs, setValue, setValueInPlace } from '../../helm/set-value.js';
import { mergeValues } from '../../helm/stored-chart.js';
import type { Desired } from '../lifecycle/desired.js';
import { Blocked, type Inputs } from '../lifecycle/managed-api.js';
import { checkReferencedSize, parseValues, readKey, stringsIn } from '../lifecycle/values.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

/** What a reference with a `targetPath` sets. */
interface Assignment {
  readonly path: string;
  readonly text: string;
  readonly as: SetAs;
}

/**
 * Merges the values as helm-controller does: `valuesFrom` in order, then `values`.
 *
 * Flux documents that a `targetPath` overrides the inline values too, but its code merges them once more at the end. The
 * reference wins only where it is set inside a map or list that the merge took from the inline values without copying
 * it. `mergeValues` copies just what Flux's merge does, so setting in place gives the same result.
 *
 * `deployedDigest` is the `configDigest` of the release's last revision.
 */
export async function valuesOf(
  namespace: string,
  spec: HelmReleaseSpec,
  inputs: Pick<Inputs, 'read'>,
  deployedDigest?: string,
): Promise<Pick<Desired, 'values' | 'secrets' | 'warnings'>> {
  let values: JsonObject = {};
  const inline: JsonObject = structuredClone(spec.values ?? {});
  const secrets: string[] = [];
  const overridden: Assignment[] = [];
  const referenced: Json[] = [];
  for (const { kind, name, valuesKey = 'values.yaml', targetPath, optional, literal } of spec.valuesFrom ?? []) {
    const source = `the key ${valuesKey} of ${kind} ${namespace}/${name}`;
    const content = (await readKey(inputs, kind, { namespace, name }, valuesKey))?.text;
    if (content === undefined) {
      if (optional) continue;
      const advice = 'Create it, or mark it optional.';
      throw new Blocked('ValuesError', `spec.valuesFrom needs ${source}, which does not exist. ${advice}`);
    }
    try {
      if (targetPath) {
        const { text, as, plain } = assignmentOf(content, literal);
        referenced.push(setValue({}, targetPath, text, as));
        values = mergeValues(values, inline);
        setValueInPlace(values, targetPath, text, as);
        if (!equal(mergeValues(values, inline), values)) overridden.push({ path: targetPath, text, as });
        // Helm sees the text with its escapes removed, and a list in pieces.
        if (kind === 'Secret')
          secrets.push(...new Set([plain, ...stringsIn(setValue({}, targetPath, text, 'string'))]));
      } else {
        const parsed = parseValues(content, source);
        referenced.push(parsed);
        values = mergeValues(values, parsed);
        if (kind === 'Secret') secrets.push(...stringsIn(parsed));
      }
      checkReferencedSize([referenced, secrets], 'that key');
    } catch (error) {
      throw new Blocked('ValuesError', `spec.valuesFrom cannot use ${source}. ${expectedFailure(error).message}`);
    }
  }
  values = mergeValues(values, inline);
  refuseToReplace(overridden, values, deployedDigest);
  const warnings = overridden.map(
    ({ path }) =>
      `spec.values overrides the targetPath ${path} of spec.valuesFrom, as it does under helm-controller. Remove one of the two.`,
  );
  return { values, secrets, warnings };
}

/** A release that runs with a referenced value, often a password, is not upgraded to an inline placeholder for it. */
function refuseToReplace(overridden: readonly Assignment[], values: JsonObject, deployedDigest?: string): void {
  if (overridden.length === 0 || deployedDigest === undefined) return;
  const referenced = overridden.reduce((all, { path, text, as }) => setValue(all, path, text, as), values);
  if (equal(referenced, values) || deployedDigest !== `sha256:${digestOf(referenced)}`) return;
  const paths = overridden.map(({ path }) => path).join(', ');
  throw new Blocked(
    'ValuesError',
    `The release has ${paths} from a targetPath of spec.valuesFrom, and an upgrade would replace that by what spec.values has there. Remove the one of the two that is not meant.`,
  );
}

/** Returns what Flux hands to `--set` or `--set-string`. A literal is escaped, so its path is read like any other. */
function assignmentOf(content: string, literal = false): { text: string; as: SetAs; plain: string } {
  if (literal) return { text: content.replace(/[\\,[\]{}]/g, '\\$&'), as: 'string', plain: content };
  const isQuoted = ['"', "'"].some((quote) => content.startsWith(quote) && content.endsWith(quote));
  const text = isQuoted ? content.replace(/^["']+|(?<!["'])["']+$/g, '') : content;
  return { text, as: isQuoted ? 'string' : 'typed', plain: text };
}
