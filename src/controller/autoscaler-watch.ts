import { type Autoscaler, autoscalerOf } from '../drift/autoscaling.js';
import { AUTOSCALERS, freshAutoscalers } from '../engine/autoscalers.js';
import type { AutoscalerSource } from '../engine/context.js';
import type { KubeClient } from '../kube/client.js';
import { ensure } from '../manifest/collections.js';
import { refOf } from '../manifest/object.js';
import { Mirror } from './mirror.js';
import type { Watches } from './watches.js';

type Placed = Autoscaler & { readonly namespace?: string };

/** Every autoscaler, whoever made it: in the whole cluster, or in each namespace that is asked about. */
export function watchAutoscalers(
  client: KubeClient,
  watches: Watches,
  home: string | undefined,
  onChange: (target: string) => void,
): AutoscalerSource {
  const mirrors = new Map<string | undefined, Mirror<Placed>>();
  const mirrorOf = (namespace: string | undefined): Mirror<Placed> =>
    ensure(
      mirrors,
      namespace,
      () =>
        new Mirror<Placed>(
          watches,
          { resource: AUTOSCALERS, namespace },
          {
            project: (hpa) => ({ ...autoscalerOf(hpa), namespace: refOf(hpa).namespace }),
            onChange: (now, before) => {
              for (const target of new Set([now?.target, before?.target])) if (target) onChange(target);
            },
          },
        ),
    );
  mirrorOf(home);
  return async (namespace) => {
    const mirror = mirrorOf(home === undefined ? undefined : namespace);
    if (mirror.watcher.health.state !== 'open') return freshAutoscalers(client)(namespace);
    return mirror.values().filter((autoscaler) => autoscaler.namespace === namespace);
  };
}
