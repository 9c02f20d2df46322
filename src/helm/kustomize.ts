import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { RE2JS } from 're2js';
import { HelmError } from '../common/errors.js';
import { inScratchFolder } from '../common/io/private-folder.js';
import { ProgramError, type RunOptions, runProgram } from '../common/io/subprocess.js';
import { entriesOf, isObject, type Json, type JsonObject, stringAt } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { objectKey, refOf } from '../common/object.js';
import { parseYaml, tryParseYaml } from '../common/yaml/reader.js';
import { yamlStream } from '../common/yaml/writer.js';
import { compileTarget, targetSchema } from '../policy/rules.js';

const TIMEOUT_MS = 120_000;
/** `path` is not allowed, since kustomize would read a file or a URL by it. */
const PATCH_KEYS = ['patch', 'target', 'options'];

/** The part of a kustomization that a post-renderer may set. */
export interface Kustomization {
  readonly patches?: readonly JsonObject[];
  readonly images?: readonly JsonObject[];
}

export type KustomizeOptions = Pick<RunOptions, 'env' | 'signal'> & { readonly folder: string };

/** Runs kustomize on objects, and returns them with the patches and images applied. */
export async function kustomize(
  objects: readonly JsonObject[],
  { patches = [], images = [] }: Kustomization,
  options: KustomizeOptions,
): Promise<JsonObject[]> {
  for (const [i, patch] of patches.entries()) {
    const [key] = entriesOf(patch).find(([name]) => !PATCH_KEYS.includes(name)) ?? [];
    if (key) throw new HelmError(`patch ${i + 1} has "${key}", which is not allowed. Write it inline, as "patch".`);
  }
  const renames = patches.some((patch) => patch.options || stringAt(patch, 'patch')?.includes('/metadata/name'));
  const results: JsonObject[][] = [];
  for (const batch of batchesOf(objects.filter((object) => refOf(object).name))) {
    // Kustomize would fail on a patch that has no target and finds no object. That is a warning here, like the others.
    const wanted = patches.filter((patch) => patch.target || renames || !whyUnmatched(patch, batch));
    results.push(await build(batch, { patches: wanted, images }, options));
  }
  // Kustomize refuses an object with a generated name.
  return [...results.flat(), ...objects.filter((object) => !refOf(object).name)];
}

/** Kustomize refuses two objects of one name, which a hook and an ordinary object may well be. */
function batchesOf(objects: readonly JsonObject[]): JsonObject[][] {
  const batches: JsonObject[][] = [];
  const seen = new Map<string, number>();
  for (const object of objects) {
    const ref = refOf(object);
    const key = objectKey({ ...ref, namespace: ref.namespace ?? 'default' });
    const index = seen.get(key) ?? 0;
    seen.set(key, index + 1);
    batches[index] ??= [];
    batches[index].push(object);
  }
  return batches;
}

function build(
  objects: readonly JsonObject[],
  kustomization: Kustomization,
  { folder, env, signal }: KustomizeOptions,
): Promise<JsonObject[]> {
  return inScratchFolder(folder, async (cwd) => {
    // Helm's order is the order of installation, so it is kept.
    const file = { ...kustomization, resources: ['chart.yaml'], sortOptions: { order: 'fifo' } };
    await writeFile(join(cwd, 'kustomization.yaml'), stringifyJson(file));
    await writeFile(join(cwd, 'chart.yaml'), yamlStream(objects));
    const own = { TMPDIR: cwd, KUBECONFIG: join(cwd, 'none'), KUBERC: 'off' };
    const output = await run({ cwd, env: { ...env, ...own }, signal, timeoutMs: TIMEOUT_MS, nested: true });
    return parseYaml(output).filter(isObject);
  });
}

async function run(options: RunOptions): Promise<string> {
  for (const [command, verb] of Object.entries({ kustomize: 'build', kubectl: 'kustomize' })) {
    try {
      return await runProgram(command, [verb, '.'], options);
    } catch (error) {
      if (!(error instanceof ProgramError && error.missing)) throw error;
    }
  }
  throw new HelmError('neither kustomize nor kubectl is on the PATH. Install one of them.');
}

/**
 * Warns of each patch and image that matches nothing, which kustomize does not. `objects` are those before and after
 * its run, since patches build on each other.
 */
export function unmatchedIn(
  { patches = [], images = [] }: Kustomization,
  objects: readonly JsonObject[],
  label: string,
): string[] {
  const used = new Set(objects.flatMap(imagesIn));
  return [
    ...patches.flatMap((patch, i) => {
      const why = whyUnmatched(patch, objects);
      return why ? `Patch ${i + 1} of ${label} matches no object ${why}` : [];
    }),
    ...images.flatMap((image, i) => {
      const name = stringAt(image, 'name') ?? '';
      const withAnyTag = `${name}(:[\\w.{}-]*)?(@sha256:[\\w.{}-]*)?`;
      if ([...used].some((one) => matches(withAnyTag, one))) return [];
      return `Image ${i + 1} of ${label} (${name}) matches no container. Give the name as the chart renders it, without its tag.`;
    }),
  ];
}

/** Explains why a patch matches nothing, unless it matches or is so malformed that kustomize will say so. */
function whyUnmatched(patch: JsonObject, objects: readonly JsonObject[]): string | undefined {
  const targets = isObject(patch.target) ? [patch.target] : impliedTargets(stringAt(patch, 'patch') ?? '');
  const parsed = targets.flatMap((target) => targetSchema().safeParse(target).data ?? []);
  const [first] = parsed;
  if (!first || parsed.length < targets.length) return undefined;
  const selected = (target: typeof first): string[] => {
    const selects = compileTarget(target);
    // Kustomize takes an object without a namespace to be in `default`.
    return objects
      .filter((object) => selects({ ...refOf(object), namespace: refOf(object).namespace ?? 'default' }, object))
      .map((object) => refOf(object).kind);
  };
  // Unlike an ignore rule, kustomize respects the letter case of a kind.
  if (parsed.some((target) => selected(target).some((kind) => matches(target.kind || '.*', kind)))) return undefined;
  const [kind] = selected(first);
  const hint = kind
    ? `Kinds are case-sensitive: did you mean "${kind}"?`
    : first.namespace && selected({ ...first, namespace: undefined }).length > 0
      ? 'The chart renders no such namespace on the object: leave the namespace out.'
      : 'Compare it with what the chart renders.';
  const described = entriesOf(first).map(([key, value]) => `${key}: ${value}`);
  return `(${described.join(', ') || 'any'}). ${hint}`;
}

/** A strategic merge patch without a target names its own objects. */
function impliedTargets(patch: string): JsonObject[] {
  const refs = (tryParseYaml(patch) ?? []).filter(isObject).map(refOf);
  return refs.filter(({ kind, name }) => kind && name).map(({ kind, name }) => ({ kind, name }));
}

function imagesIn(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  return entriesOf(value).flatMap(([key, inner]) => {
    if (key === 'volumes' && Array.isArray(inner))
      return inner.flatMap((volume) => stringAt(volume, 'image', 'reference') ?? []);
    if (!['containers', 'initContainers'].includes(key) || !Array.isArray(inner)) return imagesIn(inner);
    return inner.flatMap((container) => stringAt(container, 'image') ?? []);
  });
}

function matches(pattern: string, text: string): boolean {
  try {
    return RE2JS.compile(pattern).matches(text);
  } catch {
    return false;
  }
}
