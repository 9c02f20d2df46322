import { callEach } from '../util/collections.js';

export type Subscriber<Event> = (event: Event) => void;

/** One stream of events. Subscribers are called at once and in order, so they must only note what to do. */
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
