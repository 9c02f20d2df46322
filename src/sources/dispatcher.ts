import type { ConnectionOptions } from 'node:tls';
import { Agent } from 'undici';
import type { Environment } from '../kube/connection.js';
import { proxyFromEnvironment } from '../kube/proxy-choice.js';
import { openSocket } from '../kube/socket.js';

interface Connecting {
  readonly env: Environment;
  readonly tls?: ConnectionOptions;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

/** Reaches one server, through the proxy that the environment names for it. The caller destroys the dispatcher. */
export function dispatcherFor(
  server: URL,
  { env, tls = {}, timeoutMs, signal }: Connecting,
): { readonly dispatcher: Agent; readonly proxy?: URL } {
  const address = proxyFromEnvironment(server, env);
  const proxy = address ? new URL(address) : undefined;
  const dispatcher = new Agent({
    connect: (_options, done) =>
      void openSocket({ server, proxy, tls }, timeoutMs, signal).then(
        (socket) => done(null, socket),
        (error: Error) => {
          // The error itself is kept, for its code.
          if (proxy) error.message += ` (through the proxy ${proxy.host})`;
          done(error, null);
        },
      ),
  });
  return { dispatcher, proxy };
}
