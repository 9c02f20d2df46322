import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { isSea } from 'node:sea';
import { KeelsonError, messageOf } from '../util/errors.js';
import { postRender } from './post-render.js';
import { changesNothing, type PostRendering } from './post-rendering.js';
import { RELAY } from './relay.js';
import type { RunOptions } from './subprocess.js';

export interface PostRendererOptions {
  /** A private folder, and the only place that is written to. */
  readonly folder: string;
  readonly major: 3 | 4;
  /** For kustomize. */
  readonly env: RunOptions['env'];
}

/** What one `helm install` or `helm upgrade` needs in order to post-render. */
export interface PostRenderer {
  readonly args: string[];
  readonly env: Record<string, string>;
  warnings(): Promise<string[]>;
  /** Why rendering failed, which Helm 4 does not pass on. It can quote the manifests. */
  failure(): unknown;
  close(): Promise<void>;
}

/** Longer ones are cut short without a word. */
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

function socketIn(folder: string): string {
  return process.platform === 'win32' ? `\\\\.\\pipe\\keelson-${randomUUID()}` : join(folder, 's');
}

/** The argument that makes `process.execPath` run the relay. */
async function relayIn(folder: string): Promise<string> {
  if (isSea()) return '__relay';
  const script = join(folder, 'relay.cjs');
  await writeFile(script, RELAY);
  return script;
}

export async function preparePostRenderer(
  rendering: PostRendering,
  { folder, major, env }: PostRendererOptions,
): Promise<PostRenderer> {
  let warnings: string[] = [];
  let failure: unknown;
  const results = { warnings: async () => warnings, failure: () => failure };
  if (changesNothing(rendering)) return { ...results, args: [], env: {}, close: async () => undefined };

  const root = await mkdtemp(join(folder, 'r'));
  const [address, plugin] = [socketIn(root), join(root, 'plugin')];
  if (Buffer.byteLength(address) > MAX_SOCKET_PATH)
    throw new KeelsonError(
      `Cannot post-render: ${folder} is too long a path for a socket. Set TMPDIR to a shorter one.`,
    );
  await mkdir(plugin);
  const relay = await relayIn(plugin);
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
  // So that kustomize's memory counts for the same namespace as helm's.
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
