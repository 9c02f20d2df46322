import { dig, type JsonObject, stringAt } from '../../manifest/json.js';
import type { Problem } from '../../policy/problem.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import { parseDuration } from '../../util/duration.js';
import { SOURCES } from './source-schemas.js';

/** The fields of `spec` that are set, and that Keelson cannot honour when it does the fetching. */
export function refusedFields(document: JsonObject): { readonly field: string; readonly wayOut: string }[] {
  const isSet = (field: string): boolean => {
    const value = dig(document, 'spec', field);
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const fields = (SOURCES.find(({ kind }) => kind === document.kind)?.refused ?? []).filter(isSet).map((field) => ({
    field,
    wayOut: field === 'accessFrom' ? 'Remove it.' : "Remove it, or let Flux's source-controller fetch this source.",
  }));
  if ((stringAt(document, 'spec', 'provider') ?? 'generic') === 'generic') return fields;
  return [...fields, { field: 'provider', wayOut: 'Use generic, with credentials in spec.secretRef.' }];
}

/** What is invalid or unsupported in a source that Keelson fetches itself. */
export function checkSource(document: JsonObject): Problem[] {
  const schema = SOURCES.find(({ kind }) => kind === document.kind)?.spec;
  if (!schema) return [];
  const checked = validate(schema, withoutNulls(document.spec ?? {}), ['spec']);
  if (!checked.ok) return checked.problems;
  const problems: Problem[] = refusedFields(document).map(({ field, wayOut }) => ({
    path: ['spec', field],
    message: `is not supported by Keelson. ${wayOut}`,
  }));
  const isOci = stringAt(document, 'spec', 'url')?.startsWith('oci://');
  if (document.kind === 'HelmRepository' && isOci !== (stringAt(document, 'spec', 'type') === 'oci'))
    problems.push({ path: ['spec', 'type'], message: 'must be oci exactly when the URL starts with oci://.' });
  if (parseDuration(stringAt(document, 'spec', 'timeout') ?? '') === 0)
    problems.push({ path: ['spec', 'timeout'], message: 'must be more than zero.' });
  return problems;
}
