// Helm can only run a program as its post-renderer. The programs here hand the manifests to the process that started helm.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { constants, openSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { createServer, Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { isSea } from 'node:sea';
import { text } from 'node:stream/consumers';
import { compileFunction } from 'node:vm';
import { HelmError } from '../common/errors.js';
import { type Environment, spawnProgram } from '../common/io/subprocess.js';

/** The system silently truncates a longer path. */
const MAX_SOCKET_PATH = 103;

/**
 * Its argument is the folder of two named pipes. The first line of the answer says whether the rest is the manifests.
 * Opening a pipe would block for ever if this process had been killed.
 */
const SHELL_RELAY = `kill -0 ${process.pid} && exec 3<"$1/out" && cat >"$1/in" && read -r outcome <&3 && [ "$outcome" = ok ] && exec cat <&3`;

/** Its last argument is a socket. The request is one line of base64, since a pipe on Windows cannot be half closed. */
const NODE_RELAY = `const { buffer, json } = require('node:stream/consumers');
const socket = require('node:net').connect(process.argv.at(-1));
buffer(process.stdin).then((manifests) => socket.write(manifests.toString('base64') + '\\n'));
json(socket).then(({ manifests }) => {
  if (manifests === undefined) process.exitCode = 1;
  else process.stdout.write(manifests);
});
`;

export interface RelayProgram {
  readonly command: readonly [program: string, script: string, address: string];
  close(): void;
}

/** Post-renders the manifests. It resolves to undefined if that fails. */
type Render = (manifests: string) => Promise<string | undefined>;

/** Listens for the manifests of one run of helm. Starting Node would add a fifth to that run, so Linux uses a shell. */
export async function openRelayProgram(folder: string, env: Environment, render: Render): Promise<RelayProgram> {
  const pipes = [join(folder, 'in'), join(folder, 'out')] as const;
  const made = process.platform === 'linux' && (await spawnProgram('mkfifo', pipes, { env, maxOutput: 1024 }));
  return made && !made.failure ? shellRelay(folder, pipes, render) : nodeRelay(folder, render);
}

async function shellRelay(
  folder: string,
  [from, to]: readonly [string, string],
  render: Render,
): Promise<RelayProgram> {
  const script = join(folder, 'relay.sh');
  await writeFile(script, SHELL_RELAY);
  // With these flags, Linux opens a named pipe without waiting for its other end.
  const request = new Socket({ fd: openSync(from, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const answer = new Socket({ fd: openSync(to, constants.O_RDWR | constants.O_NONBLOCK), readable: false });
  const close = (): void => {
    for (const pipe of [request, answer]) pipe.destroy();
    // The pipes serve one call. A second then fails, and does not wait.
    rmSync(script, { force: true });
  };
  answer.on('error', close);
  void text(request)
    .then(render)
    .then((manifests) => answer.write(manifests === undefined ? 'failed\n' : `ok\n${manifests}`, close), close);
  return { command: ['/bin/sh', script, folder], close };
}

async function nodeRelay(folder: string, render: Render): Promise<RelayProgram> {
  const address = process.platform === 'win32' ? `\\\\.\\pipe\\keelson-${randomUUID()}` : join(folder, 's');
  if (Buffer.byteLength(address) > MAX_SOCKET_PATH)
    throw new HelmError(`Cannot post-render: ${folder} is too long a path for a socket. Set TMPDIR to a shorter one.`);
  const script = isSea() ? '__relay' : join(folder, 'relay.cjs');
  if (!isSea()) await writeFile(script, NODE_RELAY);
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    // If the relay goes away, Helm says so.
    sockets.add(socket.on('error', () => undefined));
    createInterface(socket)
      .on('error', () => undefined)
      .once('line', async (line) =>
        socket.end(JSON.stringify({ manifests: await render(Buffer.from(line, 'base64').toString()) })),
      );
  });
  await once(server.listen(address), 'listening');
  const close = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { command: [process.execPath, script, address], close };
}

/** Runs the relay. The single executable cannot be given a script to run, so it has this as a hidden command. */
export function runRelay(): void {
  compileFunction(NODE_RELAY, ['require'])(createRequire(process.execPath));
}
