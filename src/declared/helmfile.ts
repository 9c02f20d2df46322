// Reads what a helmfile declares. `helmfile build` lists the releases, and `helmfile diff` gives each one's chart, flags
// and rendered values, as helmfile-run.ts records them.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, relative, resolve } from 'node:path';
import { onFirstUse } from '../common/collections.js';
import { expectedFailure, HelmError, InputError, messageOf } from '../common/errors.js';
import { decodeFile } from '../common/io/text-file.js';
import {
  dig,
  entriesOf,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  stringAt,
  stringsAt,
} from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { tryParseYaml } from '../common/yaml/reader.js';
import { findHelm } from '../helm/program.js';
import { withoutSecrets } from '../report/masking/redactor-for.js';
import { type DiffCall, runHelmfile } from './helmfile-run.js';
import { scalarsAsText, setLayer, yamlLayer } from './layers.js';
import type { DeclarationReader, DeclarationSource, DeclaredRelease, Layer, ReadSetting } from './release.js';

/** Flags that only helm-diff knows, that say where the release is, or that change nothing in the result. */
const LEFT_OUT =
  /^--(disable-validation|kube-version|api-versions|suppress-output-line-regex|(no-)?color|dry-run|namespace|kube-context|kubeconfig|debug|qps|burst-limit)$/;
const NAMES_A_FILE = /^--(post-renderer|keyring|(ca|cert|key)-file)$/;
/** helm applies its flags for values in this order, wherever they stand. */
const VALUE_FLAGS = ['--values', '--set-json', '--set', '--set-string', '--set-file', '--set-literal'];
/** With one of these, helmfile renders the chart itself before it calls helm. */
const PATCHES = ['jsonPatches', 'strategicMergePatches', 'transformers', 'dependencies', 'forceNamespace'];
const FETCHES_SECRET = /ref\+\w+:\/\/|fetchSecretValue|expandSecretRefs/;

/** One release, and the state file that has it, as `helmfile build` prints them. */
interface Listed {
  readonly file: string;
  readonly state: JsonObject;
  readonly spec: JsonObject;
}

/** What `helmfile diff` gave for one release. */
interface Outcome {
  readonly call?: DiffCall;
  readonly failure?: string;
}

export const read: DeclarationReader = async (source, setting) => {
  if (process.platform === 'win32') throw new InputError('--helmfile needs a POSIX shell. Run Keelson under WSL.');
  if (!existsSync(source.path)) throw new InputError(`There is no helmfile at ${source.path}. Check the path.`);
  const placeOf = ({ spec }: Listed) => ({
    name: stringAt(spec, 'name') ?? '',
    namespace: stringAt(spec, 'namespace') || setting.namespace,
  });
  const all = await listReleases(source, setting);
  const listed = all.filter((one) => setting.wants(placeOf(one)));
  const helm = setting.helm ?? stringAt(listed[0]?.state, 'helmBinary') ?? 'helm';
  const major = onFirstUse(async () => (await findHelm({ command: helm, env: setting.env }, setting.signal)).major);
  const installed = listed.filter(({ spec }) => spec.installed !== false);
  const selectors = listed.length === all.length ? source.selectors : installed.map(selectorOf);
  const { outcomes, secrets: decrypted } = await diffReleases({ ...source, selectors }, installed, helm, setting);
  const environment = source.environment ?? (setting.env.HELMFILE_ENVIRONMENT || 'default');
  const describe = async (one: Listed): Promise<DeclaredRelease> => {
    const { call, failure } = outcomes.get(one) ?? {};
    const base = {
      ...placeOf(one),
      source: `helmfile ${relative('', one.file)}`,
      context: contextOf(one, environment),
      helm,
    };
    const secrets = [...decrypted, ...(await fetchedSecrets(one, call))];
    const blank = { ...base, secrets, layers: [], flags: [] };
    if (one.spec.installed === false) return { ...blank, action: 'uninstall' };
    const unknown = sourcesOf(one).map(({ label, file }): Layer => ({ label, file, values: {}, unknown: 'places' }));
    const failed = (problem: string): DeclaredRelease => ({ ...blank, action: 'upgrade', layers: unknown, problem });
    if (!call) return failed(`helmfile says: ${failure}.`);
    try {
      return { ...blank, action: 'upgrade', ...(await upgradeOf(one, call, await major())) };
    } catch (error) {
      return failed(expectedFailure(error).message);
    }
  };
  return Promise.all(listed.map(describe));
};

async function listReleases(source: DeclarationSource, setting: ReadSetting): Promise<Listed[]> {
  const args = [...(source.selectors ?? []).map((one) => `--selector=${one}`), 'build'];
  // Without the script, helmfile says which helm it would run.
  const first = await runHelmfile(
    source,
    args,
    setting,
    setting.helm === undefined ? undefined : { helm: setting.helm },
  );
  if (first.failure) {
    // Only the script sees the decrypted values, which the message may quote.
    const { secrets } = await runHelmfile(source, args, setting, { helm: setting.helm ?? 'helm' });
    throw new HelmError(`helmfile cannot load ${source.path}: ${withoutSecrets(first.failure, secrets)}.`);
  }
  const [, ...parts] = first.stdout.split(/^---\n# {2}Source: (.*)\n/m);
  return parts.flatMap((file, index) => {
    if (index % 2 === 1) return [];
    const [state] = tryParseYaml(parts[index + 1] ?? '') ?? [];
    if (!isObject(state))
      throw new HelmError(`Cannot read what "helmfile build" prints for ${file}. Run it to see why.`);
    return listAt(state, 'releases')
      .filter(isObject)
      .map((spec) => ({ file, state, spec }));
  });
}

/** Runs `helmfile diff`. One release that fails stops all of its file, so the others are then tried in halves. */
async function diffReleases(
  source: DeclarationSource,
  releases: readonly Listed[],
  helm: string,
  setting: ReadSetting,
): Promise<{ outcomes: Map<Listed, Outcome>; secrets: string[] }> {
  const outcomes = new Map<Listed, Outcome>();
  const secrets = new Set<string>();
  const copiesCharts = releases.some(({ state, spec }) => state.hooks || spec.hooks);
  const rendersCharts = releases.some(
    ({ state, spec }) =>
      PATCHES.some((key) => spec[key]) || listAt(state, 'repositories').some((one) => dig(one, 'oci')),
  );
  const attempt = async (some: readonly Listed[], selectors = some.map(selectorOf)): Promise<void> => {
    if (some.length === 0) return;
    const skip = setting.needsCharts || rendersCharts ? [] : ['--skip-deps'];
    const args = [...selectors.map((one) => `--selector=${one}`), 'diff', ...skip];
    const run = await runHelmfile(source, args, setting, { helm, copiesCharts });
    for (const secret of run.secrets) secrets.add(secret);
    const failure = run.failure ?? 'it did not hand the release to helm';
    for (const one of some) outcomes.set(one, { call: run.calls.find((call) => isCallFor(call, one)), failure });
    const left = some.filter((one) => !outcomes.get(one)?.call);
    if (some.length === 1 && selectors.length > 0) return;
    const half = Math.ceil(left.length / 2);
    await attempt(left.slice(0, half));
    await attempt(left.slice(half));
  };
  await attempt(releases, [...(source.selectors ?? [])]);
  return { outcomes, secrets: [...secrets] };
}

function selectorOf({ spec: { name, namespace } }: Listed): string {
  return `name=${name}${namespace ? `,namespace=${namespace}` : ''}`;
}

function contextOf({ spec, state }: Listed, environment: string): string | undefined {
  const places = [spec, dig(state, 'environments', environment), state.helmDefaults];
  return places.map((one) => stringAt(one, 'kubeContext')).find(Boolean);
}

function isCallFor({ words }: DiffCall, { spec }: Listed): boolean {
  const after = (flag: string): string => (words.includes(flag) ? (words[words.lastIndexOf(flag) + 1] ?? '') : '');
  const isSameContext = !spec.kubeContext || after('--kube-context') === spec.kubeContext;
  return after('--allow-unreleased') === spec.name && after('--namespace') === (spec.namespace ?? '') && isSameContext;
}

/** Turns a call of `helm diff upgrade` into the `helm upgrade` that `helmfile sync` would run. */
async function upgradeOf(
  listed: Listed,
  call: DiffCall,
  major: 3 | 4,
): Promise<Pick<DeclaredRelease, 'chart' | 'flags' | 'layers' | 'context'>> {
  const { state, spec } = listed;
  const defaults = objectAt(state, 'helmDefaults');
  const setting = (key: string): Json | undefined => spec[key] ?? defaults[key];
  const argsOf = (key: string): Flag[] =>
    flagsIn(
      stringsAt(defaults, key).flatMap((one) => one.split(/\s+/)),
      -Infinity,
    );
  const start = call.words.indexOf('--allow-unreleased') + 3;
  const recorded = flagsIn(call.words.slice(start), start);
  for (const { name, value } of argsOf('diffArgs')) {
    const index = recorded.findLastIndex((one) => one.name === name && one.value === value);
    if (index >= 0) recorded.splice(index, 1);
  }
  const all = [...argsOf('syncArgs'), ...recorded];
  const others = all.filter(({ name }) => !VALUE_FLAGS.includes(name) && !LEFT_OUT.test(name));
  const spell = ({ name, value }: Flag): string => {
    if (value === undefined) return name;
    return `${name}=${NAMES_A_FILE.test(name) && value.includes('/') ? resolve(call.cwd, value) : value}`;
  };
  const switches = { force: 'force', forceConflicts: 'force-conflicts', plainHttp: 'plain-http' };
  const flags = [
    ...others.map(spell),
    ...Object.entries(switches).flatMap(([key, flag]) => (setting(key) === true ? `--${flag}` : [])),
    ...(setting('createNamespace') === false ? [] : ['--create-namespace']),
  ];
  const named = call.words[start - 1] ?? '';
  const isPath = /^\.{0,2}\//.test(stringAt(spec, 'chart') ?? '') || existsSync(resolve(call.cwd, named));
  const chart = {
    ref: call.chart ?? (isPath ? resolve(call.cwd, named) : named),
    version: all.findLast(({ name }) => name === '--version')?.value,
    isRendered: PATCHES.some((key) => spec[key]),
  };
  const context = flagsIn(call.words, 0).findLast(({ name }) => name === '--kube-context')?.value;
  return { chart, flags, context, layers: await layersOf(listed, call, all, major) };
}

interface Flag {
  readonly name: string;
  readonly value?: string;
  /** Where its value stands among the words of the call. */
  readonly index: number;
}

function flagsIn(words: readonly string[], offset: number): Flag[] {
  return words.flatMap((word, index) => {
    const [, name, attached] = /^(--[\w-]+|-f)(?:=(.*))?$/s.exec(word) ?? [];
    const next = words[index + 1];
    const value = attached ?? (next?.startsWith('-') ? undefined : next);
    return name ? { name: name === '-f' ? '--values' : name, value, index: offset + index + 1 } : [];
  });
}

/** Returns the release's values and secrets that helmfile makes a file of. It skips a missing one if it is told to. */
function sourcesOf({ file, spec }: Listed): { label: string; file?: string; inline?: Json }[] {
  return ['values', 'secrets'].flatMap((key) =>
    listAt(spec, key).flatMap((one, index) => {
      if (typeof one !== 'string') return { label: `inline ${key}[${index}]`, inline: one };
      const path = resolve(dirname(file), `${stringAt(spec, 'valuesPathPrefix') ?? ''}${one}`);
      const isUrl = one.includes('://');
      return existsSync(path) || isUrl ? { label: `${key} file ${isUrl ? one : relative('', path)}`, file: path } : [];
    }),
  );
}

async function layersOf(listed: Listed, call: DiffCall, flags: readonly Flag[], major: 3 | 4): Promise<Layer[]> {
  const sources = sourcesOf(listed);
  const generated = [...call.files.keys()].sort((a, b) => a - b);
  const readText = (path: string): Promise<string> =>
    readFile(resolve(call.cwd, path)).then(
      (bytes) => decodeFile(bytes, path),
      (error: unknown) => Promise.reject(new InputError(`Cannot read ${path}: ${messageOf(error)}. Check the path.`)),
    );
  const layerOf = async ({ name, value = '', index }: Flag): Promise<Layer> => {
    const copy = call.files.get(index);
    if (name === '--values') {
      const fallback = copy
        ? { label: `values file ${generated.indexOf(index) + 1}` }
        : { label: `values file ${value}`, file: resolve(call.cwd, value) };
      const { label, file } = (generated.length >= sources.length && sources[generated.indexOf(index)]) || {
        file: undefined,
        ...fallback,
      };
      return { ...yamlLayer(label, copy ? decodeFile(copy, label) : await readText(value), major), file };
    }
    const [, path = '', text = ''] = /^((?:[^=\\]|\\.)*)=(.*)$/s.exec(value) ?? [];
    const label = `${name === '--set-string' ? 'setString' : 'set'} ${path}`;
    const escaped = (literal: string): string => literal.replace(/[\\,{]/g, '\\$&');
    if (name === '--set-json') throw new InputError(`Keelson cannot read --set-json ${path}. Move it into values.`);
    if (name === '--set-file') return setLayer(label, path, escaped(await readText(text)), 'string');
    if (name === '--set-literal') return setLayer(label, path, escaped(text), 'string');
    return setLayer(label, path, text, name === '--set' ? 'typed' : 'string');
  };
  return Promise.all(VALUE_FLAGS.flatMap((kind) => flags.filter(({ name }) => name === kind)).map(layerOf));
}

/** Returns what helmfile may have fetched from a secret store: the texts that no source spells out, if any refers to one. */
async function fetchedSecrets(listed: Listed, call: DiffCall | undefined): Promise<string[]> {
  const { file, state, spec } = listed;
  const environments = entriesOf(state.environments).flatMap(([, one]) => stringsAt(one, 'values'));
  const files = [
    file,
    ...environments.map((one) => resolve(dirname(file), one)),
    ...sourcesOf(listed).flatMap((one) => one.file ?? []),
  ];
  const texts = await Promise.all(files.map((one) => readFile(one, 'utf8').catch(() => '')));
  const written = texts.join('\n');
  if (!FETCHES_SECRET.test(written + stringifyJson(spec))) return [];
  const values = [...(call?.files.values() ?? [])].map((content) => tryParseYaml(content.toString()) ?? []);
  const sets = flagsIn(call?.words ?? [], 0)
    .filter(({ name }) => name === '--set' || name === '--set-string')
    .map(({ value = '' }) => value.slice(value.indexOf('=') + 1).replace(/\\(.)/gs, '$1'));
  return scalarsAsText([state.renderedvalues ?? null, values, sets]).filter((text) => !written.includes(text));
}
