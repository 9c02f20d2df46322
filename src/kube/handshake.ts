import type { Connection } from './connection.js';
import { dial, secureContextOf } from './dial.js';

/**
 * Whether the server leaves a TLS handshake unanswered. That takes no request, and tells a frozen server from a quiet
 * one, which TCP cannot: the kernel keeps a frozen process's connections alive. A quick refusal is an answer.
 */
export async function ignoresHandshake(connection: Connection, timeoutMs: number, stop: AbortSignal): Promise<boolean> {
  const startedAt = performance.now();
  try {
    const socket = await dial(connection, secureContextOf(connection, undefined), timeoutMs, stop);
    socket.on('error', () => socket.destroy()).destroySoon();
    return false;
  } catch {
    // Timers may fire a little early.
    return performance.now() - startedAt >= timeoutMs * 0.9;
  }
}
