import { type Autoscaler, autoscalerOf } from '../../drift/autoscaling.js';
import type { AutoscalerSource } from '../../engine/context.js';
import { AUTOSCALERS, freshAutoscalers } from '../../engine/inspect/autoscalers.js';
import type { KubeReader } from '../../kube/client.js';
import { refOf } from '../../manifest/object.js';
import { Informer, type InformerHandler } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';

type Placed = Autoscaler & { readonly namespace?: string };

/** Every autoscaler, whoever made it: in the whole cluster, or in each namespace that is asked about. */
export function watchAutoscalers(
  client: KubeReader,
  watches: Watches,
  home: string | undefined,
  onChange: (target: string) => void,
): AutoscalerSource {
  const informers = new Map<string | undefined, Informer<Placed>>();
  const handler: InformerHandler<Placed> = {
    project: (hpa) => ({ ...autoscalerOf(hpa), namespace: refOf(hpa).namespace }),
    onChange: (now, before) => {
      for (const target of new Set([now?.target, before?.target])) if (target) onChange(target);
    },
  };
  const informerOf = (namespace: string | undefined): Informer<Placed> =>
    ensure(informers, namespace, () => new Informer(watches, { resource: AUTOSCALERS, namespace }, handler));
  informerOf(home);
  return async (namespace) => {
    const informer = informerOf(home === undefined ? undefined : namespace);
    if (informer.watcher.health.state !== 'open') return freshAutoscalers(client)(namespace);
    return informer.values().filter((autoscaler) => autoscaler.namespace === namespace);
  };
}
