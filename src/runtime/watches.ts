import { ConnectionError } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import { type Health, isDown } from '../kube/watch-recovery.js';
import { Watcher, type WatchHandler, type WatchSpec } from '../kube/watcher.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';
import { Contact } from './connectivity.js';
import { causeOf, OutageLog } from './outage-log.js';

/** Each watch notices the same restore, within this time. */
const SAME_RESTORE_MS = 60_000;

/** Says why changes to a watcher's objects are not seen at once, if that is more than a hiccup. */
export function problemWith({ spec, health }: Watcher): string | undefined {
  if (!('error' in health && isDown(health))) return undefined;
  const how = health.state === 'polling' ? ', but only by repeated lists' : '';
  return `Changes to ${spec.resource.kind} objects are not seen as they happen${how}. ${messageOf(health.error)}`;
}

function fieldsOf({ spec }: Watcher): { kind: string; namespace?: string } {
  return { kind: spec.resource.kind, namespace: spec.namespace };
}

/** The open watches on one cluster. */
export class Watches {
  readonly contact: Contact;
  readonly #open = new Set<Watcher>();
  readonly #vital = new Set<Watcher>();
  readonly #outage: OutageLog<Watcher>;
  /** The watches whose trouble has had a line of its own in the log. */
  readonly #troubled = new WeakSet<Watcher>();
  #rewoundAt: number | undefined;
  #closed = false;

  constructor(
    private readonly client: KubeReader,
    private readonly log: Logger,
    /** Called when a watch opens or fails, or turns out not to be needed. */
    readonly onChange: () => void,
  ) {
    this.contact = new Contact(client.connection);
    this.#outage = new OutageLog(log, client.connection.server, (watcher) => this.#warnOf(watcher));
  }

  get size(): number {
    return this.#open.size;
  }

  /** True once each is open, or has failed and says why. Optional ones are not waited for. */
  get tried(): boolean {
    return [...this.#open].every((watcher) => watcher.health.state !== 'starting' || watcher.spec.optional);
  }

  /** The problem of each watch that polls or keeps failing. Whoever opened a watch reports its refusal. */
  get problems(): string[] {
    return [...this.#open].flatMap((watcher) => (watcher.health.state !== 'refused' && problemWith(watcher)) || []);
  }

  /** The problems of the watches that every release depends on. A server that is out of reach is reported by `contact`. */
  get vitalProblems(): string[] {
    const counts = ({ health }: Watcher): boolean =>
      'error' in health &&
      health.state !== 'refused' &&
      !(health.error instanceof ConnectionError && health.error.failure === 'unreachable');
    return [...this.#vital].filter(counts).flatMap((watcher) => problemWith(watcher) ?? []);
  }

  /** True while a vital watch polls, so that a new revision, pause or policy may not be known yet. */
  get lagging(): boolean {
    return [...this.#vital].some(({ health }) => health.state === 'polling');
  }

  /** When the server's resource versions were last seen to go back. */
  get rewoundAt(): number | undefined {
    return this.#rewoundAt;
  }

  /** Waits until each vital watch that polls has listed after `since`, a time by `performance.now()`. */
  async catchUp(since: number): Promise<void> {
    await Promise.all([...this.#vital].map((watcher) => watcher.catchUp(since)));
  }

  open(spec: WatchSpec, handler: WatchHandler): Watcher {
    const onHealth = (health: Health): void => {
      if (spec.optional && health.state === 'refused') this.close(watcher);
      else this.#logHealth(watcher);
      this.#outage.noteOpen([...this.#open].some((one) => one.health.state === 'open'));
      try {
        handler.onHealth(health);
      } finally {
        this.onChange();
      }
    };
    const watcher: Watcher = new Watcher(this.client, spec, {
      ...handler,
      onHealth,
      onHeard: () => this.contact.heard(),
      onRewind: () => {
        this.#noteRewind();
        handler.onRewind?.();
      },
    });
    if (this.#closed) return watcher;
    this.#open.add(watcher);
    if (spec.vital) this.#vital.add(watcher);
    watcher.start();
    return watcher;
  }

  close(watcher: Watcher): void {
    watcher.stop();
    const wasAwaited = this.#open.delete(watcher) && watcher.health.state === 'starting' && !watcher.spec.optional;
    this.#vital.delete(watcher);
    this.#outage.leave(watcher, false);
    if (wasAwaited && !this.#closed) this.onChange();
  }

  relist(): void {
    for (const watcher of this.#open) watcher.relist();
  }

  closeAll(): void {
    this.#closed = true;
    this.contact.stop();
    this.#outage.stop();
    for (const watcher of this.#open) this.close(watcher);
  }

  #logHealth(watcher: Watcher): void {
    const { health } = watcher;
    if (watcher.current) this.#outage.leave(watcher, true);
    if (health.state === 'open' && this.#troubled.delete(watcher))
      this.log.info(fieldsOf(watcher), 'The watch is open again.');
    if (!('error' in health) || (health.lasting && this.#troubled.has(watcher))) return;
    if (health.state === 'polling' || !this.#outage.failed(watcher, health.error)) this.#warnOf(watcher);
  }

  #warnOf(watcher: Watcher): void {
    const { health } = watcher;
    const cause = 'error' in health ? ` ${causeOf(health.error)}` : '';
    const polling = health.state === 'polling' && problemWith(watcher);
    this.#troubled.add(watcher);
    this.log.warn(fieldsOf(watcher), polling || `A watch is down and will be retried.${cause}`);
  }

  /** Every watch lists again, since one whose resource version is older than the backup does not notice a restore. */
  #noteRewind(): void {
    if (Date.now() - (this.#rewoundAt ?? 0) < SAME_RESTORE_MS) return;
    this.#rewoundAt = Date.now();
    this.log.warn({}, 'Resource versions have gone back, as after a restore of etcd. Everything is listed again.');
    this.relist();
  }
}
