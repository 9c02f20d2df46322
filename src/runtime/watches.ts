import type { KubeReader } from '../kube/client.js';
import { type Health, Watcher, type WatchHandler, type WatchSpec } from '../kube/watcher.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';
import { Contact } from './connectivity.js';

/** The open watches on one cluster. */
export class Watches {
  readonly contact: Contact;
  readonly #open = new Set<Watcher>();
  readonly #optional = new WeakSet<Watcher>();
  #closed = false;

  constructor(
    private readonly client: KubeReader,
    private readonly log: Logger,
    /** Called when a watch opens or fails, or turns out not to be needed. */
    readonly onChange: () => void,
  ) {
    this.contact = new Contact(client.connection);
  }

  get size(): number {
    return this.#open.size;
  }

  /** True once each is open, or has failed and says why. Optional ones are not waited for. */
  get tried(): boolean {
    return [...this.#open].every((watcher) => watcher.health.state !== 'starting' || this.#optional.has(watcher));
  }

  open(spec: WatchSpec, handler: WatchHandler): Watcher {
    let troubled = false;
    const onHealth = (health: Health): void => {
      const fields = { kind: spec.resource.kind, namespace: spec.namespace };
      if (spec.optional && health.state === 'refused') this.close(watcher);
      else if ('error' in health && !health.lasting)
        this.log.warn(fields, `A watch is down and will be retried. ${messageOf(health.error)}`);
      else if (troubled && health.state === 'open') this.log.info(fields, 'The watch is open again.');
      troubled = 'error' in health || (troubled && health.state !== 'open');
      handler.onHealth(health);
      this.onChange();
    };
    const watcher: Watcher = new Watcher(this.client, spec, {
      ...handler,
      onHealth,
      onHeard: () => this.contact.heard(),
    });
    if (this.#closed) return watcher;
    this.#open.add(watcher);
    if (spec.optional) this.#optional.add(watcher);
    watcher.start();
    return watcher;
  }

  close(watcher: Watcher): void {
    watcher.stop();
    this.#open.delete(watcher);
  }

  relist(): void {
    for (const watcher of this.#open) watcher.relist();
  }

  closeAll(): void {
    this.#closed = true;
    this.contact.stop();
    for (const watcher of this.#open) this.close(watcher);
  }
}
