import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Signals } from '../util/abort.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import { ConnectionError } from './api-error.js';

/** Below the idle limits of common load balancers, so that a write seldom meets a socket that is being closed. */
export const IDLE_SOCKET_MS = 25_000;

export interface Exchange {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
  /** Completes "Could not ...". */
  readonly action: string;
  readonly signals: Signals;
  /** Makes this a watch, whose body may be silent for this long. */
  readonly quietMs?: number;
  /** An answer beyond this size, compressed or not, is given up with an `AnswerTooLargeError`. */
  readonly maxBytes?: number;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Must be read to its end, or else discarded. */
  readonly body: AsyncIterable<Buffer>;
  discard(): void;
}

/** An API server, as both versions of HTTP need to know it. */
export class Endpoint {
  readonly url: URL;

  constructor(
    private readonly server: string,
    /** How long it may stay silent. */
    readonly timeoutMs: number,
  ) {
    this.url = new URL(server);
  }

  pathOf({ path }: Exchange): string {
    return this.url.pathname.replace(/\/$/, '') + path;
  }

  interrupted({ action }: Exchange, error: unknown): KeelsonError {
    if (error instanceof KeelsonError) return error;
    return new ConnectionError(
      `Could not ${action}: the connection to ${this.server} broke (${messageOf(error).trim()}). Check the network and try again.`,
      'interrupted',
    );
  }

  stalled({ action }: Exchange, ms: number): ConnectionError {
    return new ConnectionError(
      `Could not ${action}: ${this.server} was silent for ${ms / 1000} s. Check the network and the cluster's health.`,
      'stalled',
    );
  }
}
