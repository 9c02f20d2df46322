import { FLUX_NAMESPACE, isAdminUnder, namespacesBoundBy } from '../../engine/trust.js';
import { CLUSTER_ROLE_BINDINGS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { Component } from '../../runtime/component.js';
import { Informer } from '../../runtime/informer.js';
import { Debounce } from '../../runtime/queue.js';
import type { Watches } from '../../runtime/watches.js';
import { messageOf } from '../../util/errors.js';
import type { ControllerEvent, Events } from '../events.js';

/** Follows the ClusterRoleBindings, which show the rights that a namespace's accounts already have. */
export class BindingWatch implements Component {
  #informer: Informer<JsonObject> | undefined;
  /** A list brings all bindings at once, and they are gone through only once for it. */
  readonly #review: Debounce;
  #announced = '';

  /**
   * Most controllers never need the bindings.
   * Unless `always` is set, they are watched once Flux's namespace has an owner.
   */
  constructor(
    private readonly watches: Watches,
    private readonly events: Events,
    private readonly always: boolean,
  ) {
    this.#review = new Debounce(
      () => this.#announce(),
      (error) => watches.log.warn({}, messageOf(error)),
    );
  }

  start(): void {
    if (this.always) this.#watch();
  }

  async stop(): Promise<void> {
    this.#informer?.stop();
    await this.#review.stop();
  }

  get ready(): boolean {
    return this.#informer?.ready ?? true;
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'owner-changed' && refOf(event.object).namespace === FLUX_NAMESPACE) this.#watch();
  };

  isAdminNamespace(namespace: string): boolean {
    return isAdminUnder(namespace === FLUX_NAMESPACE ? this.#bindings : [], namespace);
  }

  /** False only if it is known that no account in the namespace has a ClusterRoleBinding. */
  mayHaveClusterRights(namespace: string): boolean {
    const bindings = this.#bindings;
    // Every cluster has some, so none means that they cannot be listed.
    return bindings.length === 0 || bindings.some((binding) => namespacesBoundBy(binding).includes(namespace));
  }

  get #bindings(): JsonObject[] {
    return this.#informer?.values() ?? [];
  }

  #watch(): void {
    if (this.#informer) return;
    this.#informer = new Informer<JsonObject>(
      this.watches,
      { resource: CLUSTER_ROLE_BINDINGS, vital: true },
      ({ roleRef, subjects }) => ({ roleRef, subjects }),
      () => this.#review.request(),
    );
    this.#informer.start();
  }

  #announce(): void {
    const bound = [...new Set(this.#bindings.flatMap(namespacesBoundBy))].sort();
    const state = JSON.stringify([this.ready, this.isAdminNamespace(FLUX_NAMESPACE), bound]);
    if (state === this.#announced) return;
    this.#announced = state;
    this.events.emit({ kind: 'policies-changed' });
  }
}
