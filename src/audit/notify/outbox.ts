import { randomUUID } from 'node:crypto';
import { Counter, Gauge, type Registry } from 'prom-client';
import { backOff, sleep } from '../../common/async.js';
import { messageOf } from '../../common/errors.js';
import { retryAfterOf, send } from '../../common/io/http-client.js';
import { NetworkError } from '../../common/io/socket.js';
import type { Environment } from '../../common/io/subprocess.js';
import type { Logger } from '../../common/logger.js';
import { authIn, basicHeader } from '../../common/url.js';
import { type AuditLine, type SizedLine, shortenLine } from '../audit-line.js';
import type { Receiver } from './receivers.js';
import { reserveSlot, SERVICES } from './services.js';

export const MAX_LINE_BYTES = 64 << 10;
const SHORT_LINE_BYTES = 2 << 10;
const MAX_BACKLOG_BYTES = 8 << 20;
const ATTEMPTS = 10;
const MAX_RETRY_AFTER_MS = 3_600_000;
/** If events never stop coming, a message still goes out after so many quiet periods. */
const MAX_QUIET_PERIODS = 10;

export interface Timing {
  /** A message goes out once nothing has come for so long. It is also the least gap between two in a chat. */
  readonly quietMs: number;
  readonly answerMs: number;
  readonly retryMs: { readonly first: number; readonly most: number };
  readonly closeMs: number;
}

export interface NotifierHost {
  readonly env: Environment;
  readonly log: Logger;
  readonly now: () => number;
  readonly registry: Registry;
}

interface Failure {
  /** It holds nothing of the address, and nothing that the receiver said. */
  readonly reason: string;
  /** The receiver has answered 410, which asks for no more messages. */
  readonly gone?: true;
  readonly retryAfterMs?: number;
}

/** Gathers one receiver's events, and sends them in order, one request at a time. */
export class Outbox {
  failing = false;
  readonly #backlog = new Backlog();
  /** Ends all waiting, so that what is left goes out at once. */
  readonly #closing = new AbortController();
  readonly #abandoned = new AbortController();
  #running: Promise<void> | undefined;
  #lastArrival = 0;
  #inFlight = 0;
  /** How many dropped events no message has mentioned yet. */
  #unreportedDrops = 0;
  #reservedUntil = 0;
  #retryAfter = 0;
  /** The address that has answered 410. */
  #goneUrl: string | undefined;
  /** Ends the wait for a batch early, once a request is full. */
  #full = new AbortController();
  /** Ends the wait for a retry early, once the address has changed. */
  #addressChanged = new AbortController();

  constructor(
    public receiver: Receiver,
    private readonly host: NotifierHost,
    private readonly counters: NotifyCounters,
    private readonly timing: Timing,
  ) {}

  get pending(): number {
    return this.#backlog.length + this.#inFlight;
  }

  /** Takes a receiver of the same type. A new address is tried at once, whatever the old one asked for. */
  replaceReceiver(receiver: Receiver): void {
    const moved = receiver.url.href !== this.receiver.url.href;
    this.receiver = receiver;
    if (!moved) return;
    this.#retryAfter = 0;
    this.#addressChanged.abort();
    this.#addressChanged = new AbortController();
  }

  add(line: SizedLine): void {
    if (this.#isGone) {
      this.#countDropped(1);
      return;
    }
    this.#lastArrival = performance.now();
    const pushedOut = this.#backlog.add(line);
    if (pushedOut > 0) {
      if (this.#unreportedDrops === 0) this.#warn({}, 'too many notifications wait: dropping the oldest');
      this.#countDropped(pushedOut);
    }
    if (this.#isFull) this.#full.abort();
    this.#running ??= this.#run();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#abandoned.abort(), this.timing.closeMs);
    await this.#running;
    clearTimeout(timer);
  }

  get #isGone(): boolean {
    return this.#goneUrl === this.receiver.url.href;
  }

  get #isFull(): boolean {
    return this.#backlog.bytes >= (SERVICES[this.receiver.type].batchBytes ?? Number.POSITIVE_INFINITY);
  }

  async #run(): Promise<void> {
    do {
      await this.#waitForBatch();
      await this.#sendBatch();
    } while (this.#backlog.length > 0);
    this.#running = undefined;
  }

  async #waitForBatch(): Promise<void> {
    const { host, timing } = this;
    const started = performance.now();
    const latest = started + MAX_QUIET_PERIODS * timing.quietMs;
    const left = (): number =>
      Math.min(latest, Math.max(started, this.#lastArrival) + timing.quietMs) - performance.now();
    this.#full = new AbortController();
    while (left() > 0 && !this.#isFull && !this.#closing.signal.aborted) await this.#wait(left(), this.#full.signal);
    const { rateLimit } = SERVICES[this.receiver.type];
    const { waitMs, reservedUntil } = reserveSlot(rateLimit, this.#reservedUntil, host.now());
    this.#reservedUntil = reservedUntil;
    await this.#wait(waitMs);
  }

  async #sendBatch(): Promise<void> {
    const lines = this.#backlog.take(SERVICES[this.receiver.type].batchBytes);
    const reportedDrops = this.#unreportedDrops;
    this.#inFlight = lines.length;
    const reason = await this.#deliver(lines, reportedDrops).catch(messageOf);
    this.#inFlight = 0;
    if (reason === undefined) {
      this.#unreportedDrops -= reportedDrops;
      return;
    }
    const events = lines.length + (this.#closing.signal.aborted || this.#isGone ? this.#backlog.take().length : 0);
    this.#countDropped(events);
    this.#warn({ events, error: reason }, 'dropped notifications');
  }

  /** Sends one message, with retries. It returns the reason if it has to give up. */
  async #deliver(lines: readonly AuditLine[], drops: number): Promise<string | undefined> {
    const { now } = this.host;
    const id = `msg_${randomUUID()}`;
    const body = SERVICES[this.receiver.type].body(lines, drops);
    for (let attempt = 1; ; attempt++) {
      const pause = attempt === 1 ? 0 : backOff(attempt - 1, this.timing.retryMs) * (1 + Math.random() / 4);
      await this.#wait(Math.max(pause, this.#retryAfter - now()), this.#addressChanged.signal);
      const isClosing = this.#closing.signal.aborted;
      if (isClosing && (this.#abandoned.signal.aborted || this.#retryAfter > now()))
        return 'Keelson stopped before the receiver took them.';
      const failure = await this.#attempt(id, body);
      if (!failure || isClosing || this.#isGone || attempt === ATTEMPTS) return failure?.reason;
    }
  }

  async #attempt(id: string, body: string): Promise<Failure | undefined> {
    const { log, now } = this.host;
    const { url } = this.receiver;
    const failure = await this.#post(id, body).catch((error) =>
      networkFailureOf(error, this.#abandoned.signal.aborted),
    );
    this.counters[failure ? 'failures' : 'sent'].inc(labelsOf(this.receiver));
    if (failure && !this.failing) this.#warn({ error: failure.reason }, 'a notification receiver fails');
    if (!failure && this.failing) log.info(labelsOf(this.receiver), 'a notification receiver works again');
    this.failing = failure !== undefined;
    this.#goneUrl = failure?.gone && url.href;
    if (url.href === this.receiver.url.href)
      this.#retryAfter = now() + Math.min(failure?.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);
    return failure;
  }

  /** Sends a message once, and returns undefined if the receiver accepted it. It follows no redirect. */
  async #post(id: string, body: string): Promise<Failure | undefined> {
    const { type, url, signingKey } = this.receiver;
    const signed = SERVICES[type].headers?.(id, this.host.now(), body, signingKey);
    const { status, headers } = await send(url, {
      body,
      headers: { ...signed, 'content-type': 'application/json; charset=utf-8' },
      authorization: basicHeader(authIn(url)),
      env: this.host.env,
      timeoutMs: this.timing.answerMs,
      connectTimeoutMs: this.timing.answerMs,
      signal: this.#abandoned.signal,
    });
    return failureOf(status, String(headers['retry-after']));
  }

  async #wait(ms: number, early?: AbortSignal): Promise<void> {
    if (ms > 0) await sleep(ms, [this.#closing.signal, early]).catch(() => undefined);
  }

  #countDropped(events: number): void {
    this.#unreportedDrops += events;
    this.counters.dropped.inc(labelsOf(this.receiver), events);
  }

  #warn(fields: object, message: string): void {
    this.host.log.warn({ ...labelsOf(this.receiver), ...fields }, message);
  }
}

type Waiting = Omit<SizedLine, 'text'>;

/** Holds the lines that wait for one receiver. When it is full, lines lose their long values before any is dropped. */
export class Backlog {
  readonly #lines: Waiting[] = [];
  bytes = 0;

  get length(): number {
    return this.#lines.length;
  }

  /** Returns how many of the oldest lines had to make room. */
  add({ line, bytes }: Waiting): number {
    this.#lines.push({ line, bytes });
    this.bytes += bytes;
    for (const [index, waiting] of this.#lines.entries()) {
      if (this.bytes <= MAX_BACKLOG_BYTES) return 0;
      if (waiting.bytes <= SHORT_LINE_BYTES) continue;
      const short = shortenLine(waiting.line, SHORT_LINE_BYTES);
      this.#lines[index] = { line: short.line, bytes: short.bytes };
      this.bytes += short.bytes - waiting.bytes;
    }
    let dropped = 0;
    for (; this.bytes > MAX_BACKLOG_BYTES; dropped++) this.bytes -= this.#lines.shift()?.bytes ?? this.bytes;
    return dropped;
  }

  /** Removes and returns the oldest lines that fit, and at least one. */
  take(maxBytes = MAX_BACKLOG_BYTES): AuditLine[] {
    let total = 0;
    const over = this.#lines.findIndex(({ bytes }) => {
      total += bytes;
      return total > maxBytes;
    });
    const taken = this.#lines.splice(0, over < 0 ? this.length : Math.max(1, over));
    for (const { bytes } of taken) this.bytes -= bytes;
    return taken.map(({ line }) => line);
  }
}

/** Describes a request that got no answer. The text of a network error names the host, so only its code is used. */
function networkFailureOf(error: unknown, abandoned: boolean): Failure {
  const { code, failure, proxy }: Partial<NetworkError> = error instanceof NetworkError ? error : {};
  const broken = `the connection failed${code ? ` (${code})` : ''}`;
  const what = failure === 'stalled' || abandoned ? 'no answer in time' : broken;
  const advice = proxy ? 'the proxy in HTTPS_PROXY or HTTP_PROXY' : 'the network';
  return { reason: `${what}. Check the receiver, its url and ${advice}.` };
}

function failureOf(status: number, retryAfter: string): Failure | undefined {
  if (status < 300) return undefined;
  if (status === 410)
    return { reason: 'HTTP 410. It wants no more messages. Give it another url, or remove it.', gone: true };
  const retryAfterMs = retryAfterOf(retryAfter) || undefined;
  if (status < 400) return { reason: `HTTP ${status}, a redirect. Give its target as the url.`, retryAfterMs };
  if (status < 500 && status !== 408 && status !== 429)
    return { reason: `HTTP ${status}. Check the receiver's type, url and secret.`, retryAfterMs };
  return { reason: `HTTP ${status}. The receiver is busy or broken.`, retryAfterMs };
}

/** Gives the labels by which metrics and log lines name a receiver. Its address is a secret. */
export function labelsOf({ position, type }: Receiver): Record<string, string> {
  return { receiver: String(position), type };
}

type NotifyCounters = Record<'sent' | 'failures' | 'dropped', Counter>;

/** Registers the metrics of notifications. The gauges are read off the outboxes at each scrape. */
export function registerMetrics(registry: Registry, outboxes: () => readonly Outbox[]): NotifyCounters {
  const common = { labelNames: ['receiver', 'type'], registers: [registry] };
  const gauge = (name: string, help: string, read: (outbox: Outbox) => number): Gauge =>
    new Gauge({
      ...common,
      name,
      help,
      collect() {
        this.reset();
        for (const outbox of outboxes()) this.set(labelsOf(outbox.receiver), read(outbox));
      },
    });
  const counter = (name: string, help: string): Counter => new Counter({ ...common, name, help });
  gauge('keelson_notification_receiver_failing', '1 if the last attempt failed.', ({ failing }) => Number(failing));
  gauge('keelson_notification_pending_events', 'Events that wait or are being sent.', ({ pending }) => pending);
  return {
    sent: counter('keelson_notifications_sent_total', 'Messages that a receiver accepted.'),
    failures: counter('keelson_notification_failures_total', 'Attempts that failed or timed out.'),
    dropped: counter('keelson_notification_dropped_events_total', 'Events that were given up on.'),
  };
}
