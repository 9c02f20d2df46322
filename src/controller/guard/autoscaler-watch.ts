import { type Autoscaler, autoscalerOf } from '../../drift/autoscaling.js';
import type { AutoscalerSource } from '../../engine/context.js';
import { AUTOSCALERS, freshAutoscalers } from '../../engine/inspect/autoscalers.js';
import type { KubeReader } from '../../kube/client.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { Component } from '../../runtime/component.js';
import { Informer, type InformerEvent } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';

type Placed = Autoscaler & { readonly namespace?: string };

function project(hpa: JsonObject): Placed {
  return { ...autoscalerOf(hpa), namespace: refOf(hpa).namespace };
}

/** Follows every autoscaler, whoever made it: in the whole cluster, or in each namespace that is asked about. */
export class AutoscalerWatch implements Component {
  /** Nothing waits for it, since autoscalers are listed afresh while their watch is not open. */
  readonly ready = true;
  readonly #informers = new Map<string | undefined, Informer<Placed>>();

  /** `onChange` is given the `scaleKey` of each workload whose autoscaler has changed. */
  constructor(
    private readonly client: KubeReader,
    private readonly watches: Watches,
    private readonly onChange: (target: string) => void,
  ) {}

  start(): void {
    this.#informerOf(this.watches.namespace);
  }

  stop(): void {
    for (const informer of this.#informers.values()) informer.stop();
  }

  readonly inNamespace: AutoscalerSource = async (namespace) => {
    const informer = this.#informerOf(this.watches.namespace === undefined ? undefined : namespace);
    if (informer.health.state !== 'open') return freshAutoscalers(this.client)(namespace);
    return informer.values().filter((autoscaler) => autoscaler.namespace === namespace);
  };

  #informerOf(namespace: string | undefined): Informer<Placed> {
    return ensure(this.#informers, namespace, () => {
      const informer = new Informer(this.watches, { resource: AUTOSCALERS, namespace }, project, this.#receive);
      informer.start();
      return informer;
    });
  }

  readonly #receive = (event: InformerEvent<Placed>): void => {
    if (event.type !== 'changed') return;
    for (const target of new Set([event.now?.target, event.before?.target])) if (target) this.onChange(target);
  };
}
