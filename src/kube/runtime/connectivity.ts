import { sleep } from '../../common/async.js';
import type { Connection } from '../connection.js';
import { Endpoint } from '../transport/endpoint.js';

/** The server is probed after the watches have been quiet for `quietMs`, and has `handshakeMs` to answer. */
const PROBE = { quietMs: 10_000, handshakeMs: 5000 };

/** What the metrics and the page show of the connection to one cluster. */
export interface ClusterHealth {
  /** The kubeconfig Secret of another cluster. It is absent for the controller's own. */
  readonly cluster?: string;
  readonly heardAt: number;
  /** Why what is shown of the cluster may be out of date. */
  readonly trouble?: string;
  /** The problem of each watch that polls or keeps failing. */
  readonly watchProblems?: readonly string[];
  /** When its resource versions were last seen to go back. */
  readonly rewoundAt?: number;
}

/** Tells an idle API server from a frozen one, by a TLS handshake when the watches are quiet. It sends no request. */
export class Connectivity {
  #heardAt = Date.now();
  #unanswered = false;
  #loginRefused = false;
  readonly #stopped = new AbortController();

  constructor(
    private readonly connection: Connection,
    private readonly probe = PROBE,
  ) {
    void this.#probeWhenQuiet();
  }

  get view(): ClusterHealth {
    const refusal = this.#loginRefused ? 'The API server refuses the login.' : undefined;
    return { heardAt: this.#heardAt, trouble: this.#unanswered ? 'The API server does not answer.' : refusal };
  }

  /** Records that the server has sent something. */
  recordActivity(): void {
    this.#heardAt = Date.now();
    this.#unanswered = false;
  }

  /** Takes the status of each request, or 0 for none. Open watches outlive a revoked login, so they do not show it. */
  answered(status: number): void {
    if (status === 401) this.#loginRefused = true;
    if (status < 200 || status >= 300) return;
    this.#loginRefused = false;
    this.recordActivity();
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #probeWhenQuiet(): Promise<void> {
    const { signal } = this.#stopped;
    const { quietMs, handshakeMs } = this.probe;
    let triedAt = 0;
    while (!signal.aborted) {
      const heardAt = this.#heardAt;
      const wait = Math.max(heardAt, triedAt) + quietMs - Date.now();
      if (wait > 0) {
        await sleep(Math.min(wait, quietMs), [signal]).catch(() => undefined);
        continue;
      }
      triedAt = Date.now();
      const ignored = await ignoresHandshake(this.connection, handshakeMs, signal);
      this.#unanswered = ignored && heardAt === this.#heardAt;
    }
  }
}

/**
 * Checks whether the API server leaves a TLS handshake unanswered, and so is frozen, not idle. That takes no request.
 * TCP does not show it, because the kernel keeps a frozen process's connections alive. A quick refusal is an answer.
 */
async function ignoresHandshake(connection: Connection, timeoutMs: number, stop: AbortSignal): Promise<boolean> {
  const startedAt = performance.now();
  try {
    const socket = await new Endpoint(connection, undefined, timeoutMs, stop).dial();
    socket.on('error', () => socket.destroy()).destroySoon();
    return false;
  } catch {
    // Timers may fire a little early.
    return performance.now() - startedAt >= timeoutMs * 0.9;
  }
}
