import { FLUX_NAMESPACE, isAdminUnder, namespacesBoundBy } from '../../engine/trust.js';
import { CLUSTER_ROLE_BINDINGS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { Informer } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
import type { Events } from '../events.js';

/** Follows the ClusterRoleBindings, which show the rights that a namespace's accounts already have. */
export class BindingWatch {
  #informer: Informer<JsonObject> | undefined;
  #told = '';
  #isDue = false;

  constructor(
    private readonly watches: Watches,
    private readonly events: Events,
  ) {}

  /** Most controllers never need the bindings, so they are watched only from the first call. */
  start(): void {
    this.#informer ??= new Informer<JsonObject>(
      this.watches,
      { resource: CLUSTER_ROLE_BINDINGS, vital: true },
      {
        project: ({ roleRef, subjects }) => ({ roleRef, subjects }),
        onChange: () => this.#changed(),
        onHealth: () => this.#changed(),
      },
    );
  }

  get settled(): boolean {
    return this.#informer?.watcher.settled ?? true;
  }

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

  /** A list brings all bindings at once, and they are gone through only once for it. */
  #changed(): void {
    if (!this.#isDue) queueMicrotask(() => this.#announce());
    this.#isDue = true;
  }

  #announce(): void {
    this.#isDue = false;
    const bound = [...new Set(this.#bindings.flatMap(namespacesBoundBy))].sort();
    const state = JSON.stringify([this.settled, this.isAdminNamespace(FLUX_NAMESPACE), bound]);
    if (state === this.#told) return;
    this.#told = state;
    this.events.emit({ kind: 'policies-changed' });
  }
}
