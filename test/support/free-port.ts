import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { codeOf } from '../../src/common/errors.js';

/** These lie below the ports that the kernel hands out, where any new connection could take one before it is used. */
const PORTS = [10_000, 32_768] as const;

/** A loopback port that was free a moment ago. Where you can, listen on port 0 instead. */
export async function freePort(): Promise<number> {
  const port = randomInt(...PORTS);
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch (error) {
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    return freePort();
  }
  await once(server.close(), 'close');
  return port;
}
