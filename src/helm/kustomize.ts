import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inScratchFolder } from '../files/private-folder.js';
import { entriesOf, isObject, type JsonObject, stringAt } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { objectKey, refOf } from '../manifest/object.js';
import { parseYaml } from '../manifest/yaml.js';
import { yamlStream } from '../manifest/yaml-writer.js';
import { ProgramError, type RunOptions, runProgram } from '../programs/subprocess.js';
import { HelmError } from '../util/errors.js';
import { type Kustomization, missOf } from './unmatched.js';

const TIMEOUT_MS = 120_000;
/** Not `path`, by which kustomize would read a file or a URL. */
const PATCH_KEYS = ['patch', 'target', 'options'];

export interface KustomizeOptions extends Pick<RunOptions, 'env' | 'signal'> {
  readonly folder: string;
}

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
    const wanted = patches.filter((patch) => patch.target || renames || !missOf(patch, batch));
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
    return parseYaml(await run({ cwd, env: { ...env, ...own }, signal, timeoutMs: TIMEOUT_MS, nested: true })).filter(
      isObject,
    );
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
