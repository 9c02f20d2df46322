// Helm hands a rendered chart to a small relay program, which passes it to this process to be patched by kustomize.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { isSea } from 'node:sea';
import { compileFunction } from 'node:vm';
import { HelmError, messageOf } from '../common/errors.js';
import { entriesOf, isObject, type JsonObject, listAt, objectAt } from '../common/json.js';
import { parseYaml } from '../common/yaml/reader.js';
import { yamlStream } from '../common/yaml/writer.js';
import { type Kustomization, type KustomizeOptions, kustomize, unmatchedIn } from './kustomize.js';
import { isHook, isList, unwrap } from './manifest.js';

/** The system silently truncates a longer path. */
const MAX_SOCKET_PATH = 103;
// Helm splits a command at spaces before it expands variables, so paths go in variables.
const PLUGIN = {
  apiVersion: 'v1',
  name: 'keelson',
  version: '1.0.0',
  type: 'postrenderer/v1',
  runtime: 'subprocess',
  runtimeConfig: { platformCommand: [{ command: '$KEELSON_NODE', args: ['$KEELSON_RELAY', '$KEELSON_SOCKET'] }] },
};

/**
 * Helm can only run a program, so this one hands the manifests to the process that started Helm. Its last argument is
 * that process's socket. The request is one line of base64, since a pipe on Windows cannot be half closed.
 */
const RELAY = `const { buffer, json } = require('node:stream/consumers');
const socket = require('node:net').connect(process.argv.at(-1));
buffer(process.stdin).then((manifests) => socket.write(manifests.toString('base64') + '\\n'));
json(socket).then(({ manifests, failure }) => {
  if (failure === undefined) return process.stdout.write(manifests);
  process.stderr.write(failure);
  process.exitCode = 1;
});
`;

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

/** Runs the relay. The single executable cannot be given a script to run, so it has this as a hidden command. */
export function runRelay(): void {
  compileFunction(RELAY, ['require'])(createRequire(process.execPath));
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
  const address = process.platform === 'win32' ? `\\\\.\\pipe\\keelson-${randomUUID()}` : join(root, 's');
  if (Buffer.byteLength(address) > MAX_SOCKET_PATH)
    throw new HelmError(`Cannot post-render: ${folder} is too long a path for a socket. Set TMPDIR to a shorter one.`);
  const plugin = join(root, 'plugin');
  await mkdir(plugin);
  const relay = isSea() ? '__relay' : join(plugin, 'relay.cjs');
  if (!isSea()) await writeFile(relay, RELAY);
  await writeFile(join(plugin, 'plugin.yaml'), JSON.stringify(PLUGIN));

  const closing = new AbortController();
  const answers = new Map<Socket, Promise<void>>();
  const answer = async (socket: Socket): Promise<void> => {
    try {
      const lines = createInterface(socket).on('error', () => undefined);
      const [request] = await once(lines, 'line', { signal: closing.signal });
      const options = { folder: root, env, signal: closing.signal };
      const rendered = await postRender(Buffer.from(request, 'base64').toString(), rendering, options);
      [warnings, failure] = [rendered.warnings, undefined];
      socket.end(JSON.stringify({ manifests: rendered.manifests }));
    } catch (error) {
      if (closing.signal.aborted) return;
      failure = error;
      socket.end(JSON.stringify({ failure: messageOf(error) }));
    }
  };
  // This makes kustomize's memory count for the same namespace as helm's.
  const asCaller = AsyncLocalStorage.snapshot();
  const server = createServer((socket) => {
    // If the relay goes away, Helm says so.
    socket.on('error', () => undefined);
    answers.set(socket, asCaller(answer, socket));
  });
  await once(server.listen(address), 'listening');

  return {
    ...results,
    args:
      major === 4
        ? [`--post-renderer=${PLUGIN.name}`]
        : [`--post-renderer=${process.execPath}`, ...[relay, address].map((arg) => `--post-renderer-args=${arg}`)],
    env:
      major === 4
        ? { HELM_PLUGINS: root, KEELSON_NODE: process.execPath, KEELSON_RELAY: relay, KEELSON_SOCKET: address }
        : {},
    async close() {
      closing.abort();
      server.close();
      for (const socket of answers.keys()) socket.destroy();
      await Promise.all(answers.values());
      await rm(root, { recursive: true, force: true });
    },
  };
}
