import { sleep } from '../../common/async.js';
import type { Connection } from '../connection.js';
import { ignoresHandshake } from '../transport/transport.js';

export interface Patience {
  /** How long the watches may be quiet before the server is tried. */
  readonly quietMs: number;
  readonly handshakeMs: number;
}

const PATIENCE: Patience = { quietMs: 10_000, handshakeMs: 5000 };

/** What the metrics and the page show of the connection to one cluster. */
export interface ClusterHealth {
  /** Only for another cluster: its kubeconfig Secret. */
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
  #heardAt: number;
  #unanswered = false;
  #loginRefused = false;
  readonly #over = new AbortController();

  constructor(
    private readonly connection: Connection,
    private readonly now: () => number = Date.now,
    private readonly patience: Patience = PATIENCE,
  ) {
    this.#heardAt = now();
    void this.#listen();
  }

  get view(): ClusterHealth {
    const refusal = this.#loginRefused ? 'The API server refuses the login.' : undefined;
    return { heardAt: this.#heardAt, trouble: this.#unanswered ? 'The API server does not answer.' : refusal };
  }

  heard(): void {
    this.#heardAt = this.now();
    this.#unanswered = false;
  }

  /** Takes the status of each request, or 0 for none. Open watches outlive a revoked login, so they cannot tell. */
  answered(status: number): void {
    if (status === 401) this.#loginRefused = true;
    if (status < 200 || status >= 300) return;
    this.#loginRefused = false;
    this.heard();
  }

  stop(): void {
    this.#over.abort();
  }

  async #listen(): Promise<void> {
    const { signal } = this.#over;
    const { quietMs, handshakeMs } = this.patience;
    let triedAt = 0;
    while (!signal.aborted) {
      const heardAt = this.#heardAt;
      const wait = Math.max(heardAt, triedAt) + quietMs - this.now();
      if (wait > 0) {
        await sleep(Math.min(wait, quietMs), [signal]).catch(() => undefined);
        continue;
      }
      triedAt = this.now();
      const ignored = await ignoresHandshake(this.connection, handshakeMs, signal);
      this.#unanswered = ignored && heardAt === this.#heardAt;
    }
  }
}
