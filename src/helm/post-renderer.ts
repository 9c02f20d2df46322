// Helm hands a rendered chart to a small relay program, which passes it to this process to be patched by kustomize.

import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { HelmError, messageOf } from '../common/errors.js';
import { entriesOf, isObject, type JsonObject, listAt, objectAt } from '../common/json.js';
import { parseYaml } from '../common/yaml/reader.js';
import { yamlStream } from '../common/yaml/writer.js';
import { type Kustomization, type KustomizeOptions, kustomize, unmatchedIn } from './kustomize.js';
import { isHook, isList, unwrap } from './manifest.js';
import { openRelayProgram } from './relay-program.js';

// Helm splits a command at spaces before it expands variables, so paths go in variables.
const PLUGIN = {
  apiVersion: 'v1',
  name: 'keelson',
  version: '1.0.0',
  type: 'postrenderer/v1',
  runtime: 'subprocess',
  runtimeConfig: { platformCommand: [{ command: '$KEELSON_RELAY', args: ['$KEELSON_SCRIPT', '$KEELSON_ADDRESS'] }] },
};

/** What is done to a rendered chart before Helm applies it. */
export interface PostRendering {
  /** Each is one kustomize run, in order. */
  readonly kustomizations: readonly Kustomization[];
  /** Helm 4 hands over the hooks too. If this is absent, they are rendered together with the rest. */
  readonly hooks?: 'untouched' | 'apart';
  /** These are set last, on each object's own metadata. */
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
}

/** Checks whether the chart can be applied as it is rendered. */
export function changesNothing({ kustomizations, labels, annotations }: PostRendering): boolean {
  return kustomizations.length + Object.keys({ ...labels, ...annotations }).length === 0;
}

/**
 * Applies the patches, images, labels and annotations to rendered manifests. They are read as Helm reads them and
 * written without ambiguity, so no tool on the way changes a value.
 */
export async function postRender(
  manifests: string,
  rendering: PostRendering,
  options: KustomizeOptions,
): Promise<{ manifests: string; warnings: string[] }> {
  const all = parseYaml(manifests)
    .filter(isObject)
    .filter((object) => entriesOf(object).length > 0);
  const hooks = rendering.hooks ? all.filter(isHook) : [];
  const rest = rendering.hooks ? all.filter((object) => !isHook(object)) : all;
  // A hook may have the name of another object, which kustomize refuses within one run.
  let groups = rendering.hooks === 'apart' && hooks.length > 0 ? [hooks, rest] : [rest];
  const warnings: string[] = [];
  for (const [i, kustomization] of rendering.kustomizations.entries()) {
    const label = `post-renderer ${i + 1}`;
    const before = groups.map((group) => group.flatMap(unwrap));
    groups = await Promise.all(before.map((group) => kustomize(group, kustomization, options))).catch(
      (error: unknown) => {
        throw new HelmError(`Cannot apply ${label}: ${messageOf(error)}`);
      },
    );
    warnings.push(...unmatchedIn(kustomization, [...before, ...groups].flat(), label));
  }
  const objects = groups.flat().map((object) => withMetadata(object, rendering));
  if (rendering.hooks === 'untouched') objects.push(...hooks);
  // Helm treats empty output as a failure.
  return { manifests: yamlStream(objects) || '# No objects.\n', warnings };
}

function withMetadata(object: JsonObject, rendering: PostRendering): JsonObject {
  if (isList(object)) {
    const items = listAt(object, 'items').map((item) => (isObject(item) ? withMetadata(item, rendering) : item));
    return { ...object, items };
  }
  const metadata = { ...objectAt(object, 'metadata') };
  for (const key of ['labels', 'annotations'] as const) {
    if (Object.keys(rendering[key]).length > 0) metadata[key] = { ...objectAt(metadata, key), ...rendering[key] };
  }
  return { ...object, metadata };
}

/** What one `helm install` or `helm upgrade` needs in order to post-render. */
interface PostRenderer {
  readonly args: string[];
  readonly env: Record<string, string>;
  warnings(): string[];
  /** Why rendering failed, which Helm 4 does not pass on. It can quote the manifests. */
  failure(): unknown;
  close(): Promise<void>;
}

/** Listens for the manifests of one run of helm, and returns the flags and variables that make helm send them. */
export async function preparePostRenderer(
  rendering: PostRendering,
  { folder, env, major }: Pick<KustomizeOptions, 'folder' | 'env'> & { readonly major: 3 | 4 },
): Promise<PostRenderer> {
  let warnings: string[] = [];
  let failure: unknown;
  const results = { warnings: () => warnings, failure: () => failure };
  if (changesNothing(rendering)) return { ...results, args: [], env: {}, close: async () => undefined };

  const root = await mkdtemp(join(folder, 'r'));
  const plugin = join(root, 'plugin');
  await mkdir(plugin);
  await writeFile(join(plugin, 'plugin.yaml'), JSON.stringify(PLUGIN));

  const closing = new AbortController();
  const render = async (manifests: string): Promise<string | undefined> => {
    try {
      const rendered = await postRender(manifests, rendering, { folder: root, env, signal: closing.signal });
      [warnings, failure] = [rendered.warnings, undefined];
      return rendered.manifests;
    } catch (error) {
      if (!closing.signal.aborted) failure = error;
      return undefined;
    }
  };
  // This makes kustomize's memory count for the same namespace as helm's.
  const asCaller = AsyncLocalStorage.snapshot();
  let running: Promise<string | undefined> | undefined;
  const relay = await openRelayProgram(root, env, (manifests) => (running = asCaller(render, manifests)));
  const [program, script, address] = relay.command;

  return {
    ...results,
    args:
      major === 4
        ? [`--post-renderer=${PLUGIN.name}`]
        : [`--post-renderer=${program}`, ...[script, address].map((arg) => `--post-renderer-args=${arg}`)],
    env:
      major === 4
        ? { HELM_PLUGINS: root, KEELSON_RELAY: program, KEELSON_SCRIPT: script, KEELSON_ADDRESS: address }
        : {},
    async close() {
      closing.abort();
      relay.close();
      await running;
      await rm(root, { recursive: true, force: true });
    },
  };
}
