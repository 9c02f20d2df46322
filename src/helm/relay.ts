import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';

/**
 * Helm can only run a program, so this one hands the manifests to the process that started Helm. Its last argument is
 * that process's socket. The request is one line of base64, since a pipe on Windows cannot be half closed.
 */
export const RELAY = `const { buffer, json } = require('node:stream/consumers');
const socket = require('node:net').connect(process.argv.at(-1));
buffer(process.stdin).then((manifests) => socket.write(manifests.toString('base64') + '\\n'));
json(socket).then(({ manifests, failure }) => {
  if (failure === undefined) return process.stdout.write(manifests);
  process.stderr.write(failure);
  process.exitCode = 1;
});
`;

/** The single executable cannot be given a script to run, so it has the relay as a hidden command. */
export function runRelay(): void {
  compileFunction(RELAY, ['require'])(createRequire(process.execPath));
}
