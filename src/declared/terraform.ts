// Reads the `helm_release` resources of a Terraform or OpenTofu plan, for versions 2 and 3 of the Helm provider.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onFirstUse } from '../common/collections.js';
import { expectedFailure, InputError, messageOf } from '../common/errors.js';
import { decodeFile } from '../common/io/text-file.js';
import {
  dig,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  scalarsIn,
  stringAt,
  stringsAt,
} from '../common/json.js';
import { tryParseJson } from '../common/json-text.js';
import { tryParseYaml } from '../common/yaml/reader.js';
import { scalarsAsText, setLayer, yamlLayer } from './layers.js';
import type { DeclarationReader, DeclaredRelease, Layer } from './release.js';

const TO_JSON = 'Save it as JSON first: "terraform show -json PLAN > plan.json", or the same with tofu.';
const SWITCHES = {
  create_namespace: 'create-namespace',
  dependency_update: 'dependency-update',
  disable_openapi_validation: 'disable-openapi-validation',
  disable_webhooks: 'no-hooks',
  force_update: 'force',
  reset_values: 'reset-values',
  reuse_values: 'reuse-values',
  skip_crds: 'skip-crds',
  take_ownership: 'take-ownership',
  devel: 'devel',
  pass_credentials: 'pass-credentials',
};
const TO_FETCH = {
  version: 'version',
  repository_username: 'username',
  repository_password: 'password',
  repository_ca_file: 'ca-file',
  repository_cert_file: 'cert-file',
  repository_key_file: 'key-file',
};
const SETS = ['set', 'set_list', 'set_sensitive'] as const;
/** A plan is read once for each context, and twice by `keep --write`. */
const readStandardInput = onFirstUse(() => buffer(process.stdin));

export const read: DeclarationReader = async ({ path, environment, selectors = [] }) => {
  if (environment !== undefined || selectors.length > 0)
    throw new InputError(`${path} is a Terraform plan, which has no environment and no selector. Leave those out.`);
  const bytes = await (path === '-' ? readStandardInput() : readFile(path)).catch((error: unknown) => {
    throw new InputError(`Cannot read the Terraform plan ${path}: ${messageOf(error)}. Check the path.`);
  });
  if (bytes.toString('latin1', 0, 2) === 'PK') throw new InputError(`${path} is a binary Terraform plan. ${TO_JSON}`);
  const plan = tryParseJson(decodeFile(bytes, path));
  if (!isObject(plan) || plan.format_version === undefined || plan.planned_values === undefined)
    throw new InputError(
      `${path} is not a Terraform plan in JSON${dig(plan, 'values') ? ', but a state' : ''}. ${TO_JSON}`,
    );
  if (plan.errored === true)
    throw new InputError(`Terraform did not finish the plan ${path}. Mend its errors, and plan again.`);
  return releasesIn(plan, (local) => [resolve(local), resolve(dirname(path), local)].find(existsSync));
};

/** Returns the releases of a plan. `find` gives the absolute path of a local file, since a plan does not say where it was made. */
export function releasesIn(plan: JsonObject, find: (path: string) => string | undefined): DeclaredRelease[] {
  const resources = listAt(plan, 'resource_changes').filter(
    (one) => stringAt(one, 'type') === 'helm_release' && stringAt(one, 'mode') === 'managed' && !dig(one, 'deposed'),
  );
  return resources.flatMap((resource) => {
    const change = objectAt(resource, 'change');
    const actions = stringsAt(change, 'actions');
    const about = (state: Json | undefined) => ({
      name: stringAt(state, 'name') ?? '',
      namespace: stringAt(state, 'namespace') || 'default',
      source: `Terraform ${stringAt(resource, 'address')}`,
      context: contextOf(plan, resource),
      secrets: [
        ...secretsIn(change.before, change.before_sensitive),
        ...secretsIn(change.after, change.after_sensitive),
      ],
      layers: [],
      flags: [],
    });
    const [old, next] = [about(change.before), about(change.after)];
    const hasMoved = old.name !== next.name || old.namespace !== next.namespace;
    const removed: DeclaredRelease[] = actions.includes('delete') && hasMoved ? [{ ...old, action: 'uninstall' }] : [];
    if (!isObject(change.after)) return removed;
    const action = actionOf(removed.length > 0 ? ['create'] : actions, change.after);
    try {
      return [...removed, { ...next, action, mergesAsHelm3: true, layers: layersOf(change), ...chartOf(change, find) }];
    } catch (error) {
      return [...removed, { ...next, action, problem: expectedFailure(error).message }];
    }
  });
}

function actionOf(actions: readonly string[], after: JsonObject): DeclaredRelease['action'] {
  if (actions.includes('delete')) return 'replace';
  if (actions.includes('create'))
    return after.upgrade_install === true || after.replace === true ? 'upgrade' : 'install';
  return actions.includes('update') ? 'upgrade' : 'none';
}

/** Gives the layers in the provider's order. */
function layersOf({ after, after_unknown: unknown }: JsonObject): Layer[] {
  const unknownLayer = (label: string): Layer => ({ label, values: {}, unknown: 'places' });
  const each = (key: string, layerOf: (item: Json, isUnknown: Json | undefined, index: number) => Layer): Layer[] => {
    if (dig(unknown, key) === true) return [unknownLayer(key)];
    return listAt(after, key).map((item, index) => layerOf(item, listAt(unknown, key)[index], index));
  };
  const files = each('values', (text, isUnknown, index) =>
    isUnknown === true
      ? unknownLayer(`values[${index}]`)
      : { ...yamlLayer(`values[${index}]`, typeof text === 'string' ? text : '', 3), mayBeFile: true },
  );
  const sets = SETS.flatMap((key) =>
    each(key, (item, isUnknown, index) => {
      const name = stringAt(item, 'name');
      if (name === undefined) return unknownLayer(`${key}[${index}]`);
      const label = `${key} ${name}`;
      if (scalarsIn(isUnknown).includes(true)) return { ...setLayer(label, name, '', 'string'), unknown: 'values' };
      const [type, text] = [stringAt(item, 'type'), textOf(item)];
      // The provider reads a literal as YAML, and does not split its name.
      if (type === 'literal') return yamlLayer(label, `${name}: ${text}`, 3);
      return setLayer(label, name, text, type === 'string' ? 'string' : 'typed');
    }),
  );
  const isWriteOnly = typeof dig(after, 'set_wo_revision') === 'number' && dig(after, 'set_wo_revision') !== 0;
  return [...files, ...sets, ...(isWriteOnly ? [{ ...unknownLayer('set_wo'), isWriteOnly }] : [])];
}

function textOf(set: Json): string {
  return Array.isArray(dig(set, 'value')) ? `{${stringsAt(set, 'value').join()}}` : (stringAt(set, 'value') ?? '');
}

function chartOf(
  change: JsonObject,
  find: (path: string) => string | undefined,
): Pick<DeclaredRelease, 'chart' | 'flags'> {
  const after = objectAt(change, 'after');
  const unknown = ['namespace', 'chart', 'repository'].find((key) => dig(change, 'after_unknown', key) === true);
  if (unknown) throw new InputError(`Its ${unknown} is unknown until the apply. Check again after that.`);
  const [chart, repository] = [stringAt(after, 'chart')?.trim() ?? '', stringAt(after, 'repository') ?? ''];
  const isUrl = /^https?:\/\//.test(repository);
  const joined = repository.startsWith('oci://') || (repository && !isUrl && !chart.includes('/'));
  const name = joined ? `${repository.replace(/\/$/, '')}/${chart}` : chart;
  const local = isUrl ? undefined : find(name);
  const renderer = [after.postrender].flat()[0];
  const program = stringAt(renderer, 'binary_path');
  const flags = [
    ...Object.entries(SWITCHES).flatMap(([key, flag]) => (after[key] === true ? `--${flag}` : [])),
    ...Object.entries(local ? {} : TO_FETCH).flatMap(([key, flag]) => (after[key] ? `--${flag}=${after[key]}` : [])),
    ...(isUrl ? [`--repo=${repository}`] : []),
    ...(program ? [`--post-renderer=${program.includes('/') ? (find(program) ?? program) : program}`] : []),
    ...stringsAt(renderer, 'args').map((one) => `--post-renderer-args=${one}`),
  ];
  // A local chart that is not found has a name of its own, which its path does not show.
  const ref = local ?? (/^\.{0,2}\//.test(name) ? resolve(name) : name);
  return { chart: { ref, version: stringAt(after, 'version') }, flags };
}

/** Returns what `set_sensitive` holds, and the values that Terraform has marked since a sensitive variable went into them. */
function secretsIn(state: Json | undefined, marks: Json | undefined): string[] {
  const marked = (key: string): Json[] =>
    listAt(state, key).filter(
      (_, index) =>
        key === 'set_sensitive' || dig(marks, key) === true || scalarsIn(listAt(marks, key)[index]).includes(true),
    );
  const ofSets = SETS.flatMap(marked).flatMap((item) => {
    const texts = scalarsAsText(dig(item, 'value'));
    // Helm's rules drop backslashes, and split a list at its commas.
    const parts = texts.flatMap((text) => (/^\{.*\}$/s.test(text) ? text.slice(1, -1).split(/(?<!\\),/) : text));
    return [...texts, ...parts.map((text) => text.replace(/\\(.)/gs, '$1'))];
  });
  const ofFiles = marked('values').flatMap((text) => scalarsAsText(typeof text === 'string' ? tryParseYaml(text) : []));
  return [...ofSets, ...ofFiles, ...scalarsAsText(dig(state, 'repository_password'))];
}

/** Returns the kubeconfig context of a resource's provider, where that is a constant. */
function contextOf(plan: JsonObject, resource: Json): string | undefined {
  const calls = [
    ...(stringAt(resource, 'module_address') ?? '').matchAll(/module\.([^.[]+)(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?/g),
  ];
  const module = calls.reduce(
    (parent, [, name = '']) => objectAt(parent, 'module_calls', name, 'module'),
    objectAt(plan, 'configuration', 'root_module'),
  );
  const address = `helm_release.${stringAt(resource, 'name')}`;
  const key = stringAt(
    listAt(module, 'resources').find((one) => stringAt(one, 'address') === address),
    'provider_config_key',
  );
  const kubernetes = dig(plan, 'configuration', 'provider_config', key ?? '', 'expressions', 'kubernetes');
  return (
    stringAt(kubernetes, 'constant_value', 'config_context') ??
    stringAt(listAt(kubernetes)[0], 'config_context', 'constant_value')
  );
}
