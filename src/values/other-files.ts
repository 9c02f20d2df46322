import { field, isObject, type Json, type JsonObject, listAt, stringAt } from '../manifest/json.js';

// These files are YAML maps too, and values that are added to one reach no release.

const BY_NAME: readonly (readonly [RegExp, string])[] = [
  [/^helmfile\.ya?ml$/, 'a helmfile'],
  [/^(Chart|requirements)\.(yaml|lock)$/, "a chart's description"],
  [/^kustomization\.ya?ml$/, 'a kustomization'],
  [/^fleet\.ya?ml$/, "Fleet's configuration"],
];

/**
 * What a file is, if it is plainly no values file. A chart may have values with any name, so a key that is among
 * `released`, the values that the release was given, proves nothing.
 */
export function otherKindOfFile(name: string, documents: readonly Json[], released: JsonObject): string | undefined {
  const kindOf = (document: Json): string | undefined => {
    const has = (...keys: string[]): boolean =>
      keys.every((key) => field(document, key) !== undefined) && keys.some((key) => field(released, key) === undefined);
    const listsCharts = listAt(document, 'releases').some((one) => isObject(one) && (one.chart || one.inherit));
    if ((listsCharts && has('releases')) || has('helmfiles') || has('helmDefaults')) return 'a helmfile';
    const apiVersion = stringAt(document, 'apiVersion') ?? '';
    if (/^v[12]$/.test(apiVersion) && has('apiVersion', 'name', 'version')) return "a chart's description";
    return has('apiVersion', 'kind') ? 'a manifest or the configuration of another tool' : undefined;
  };
  return BY_NAME.find(([pattern]) => pattern.test(name))?.[1] ?? documents.map(kindOf).find(Boolean);
}
