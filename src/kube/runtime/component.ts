// kube/runtime/ has the parts that a controller is made of: informers, work queues and leader election. Start with
// `Component` in this file, and then read informer.ts and queue.ts.
import { callEach } from '../../common/collections.js';

/**
 * A part of `watch` that runs until it is stopped, such as an informer, a guard or a server. Its constructor only
 * wires it up, so the parts can refer to one another before any of them sends a request.
 */
export interface Component {
  /** Begins the work and returns, without waiting for `ready`. It throws only for what no retry can fix. */
  start(): void | Promise<void>;
  /** Begins nothing more, and lets the work under way finish. It is also called if `start` was not, or threw. */
  stop(): void | Promise<void>;
  /** True while the component can be relied on. `/readyz` answers with 200 when all are ready. */
  readonly ready: boolean;
}

/**
 * Runs a list of components as one. The stages start in the order given and stop in reverse, so a component can use
 * those of earlier stages for as long as it runs.
 *
 * @example
 * // The recorder stops last, so it still writes the Events of a guard's last heal.
 * const all = new Components([recorder], [guard, reports]);
 * await all.start();
 * await once(signal, 'abort');
 * await all.stop();
 */
export class Components implements Component {
  readonly #stages: readonly (readonly Component[])[];

  /** The components of a stage start and stop together. An undefined one is a feature that is turned off. */
  constructor(...stages: readonly (readonly (Component | undefined)[])[]) {
    this.#stages = stages.map((stage) => stage.filter((component) => component !== undefined));
  }

  get ready(): boolean {
    return this.#stages.flat().every((component) => component.ready);
  }

  async start(): Promise<void> {
    for (const stage of this.#stages) await Promise.all(stage.map((component) => component.start()));
  }

  async stop(): Promise<void> {
    for (const stage of this.#stages.toReversed()) await Promise.all(stage.map((component) => component.stop()));
  }
}

export type Subscriber<Event> = (event: Event) => void;

/** Carries events between components. Subscribers are called at once and in order, so they must only note what to do. */
export class EventBus<Event> {
  readonly #subscribers = new Set<Subscriber<Event>>();

  /** Returns the function that unsubscribes. */
  subscribe(subscriber: Subscriber<Event>): () => void {
    this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  /** If a subscriber throws, the others still get the event, and the first error is thrown afterwards. */
  emit(event: Event): void {
    callEach(this.#subscribers, (subscriber) => subscriber(event));
  }
}
