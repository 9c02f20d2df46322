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

/** Calls `call` for every item, even if it throws for some, and then throws the first error. */
export function callEach<T>(items: Iterable<T>, call: (item: T) => void): void {
  let failure: { readonly error: unknown } | undefined;
  for (const item of items) {
    try {
      call(item);
    } catch (error) {
      failure ??= { error };
    }
  }
  if (failure) throw failure.error;
}
