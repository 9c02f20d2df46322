import type { KubeClient } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { refOf } from '../../manifest/object.js';
import type { Logger } from '../../util/logger.js';
import type { AdmissionService } from './options.js';
import { Upkeep } from './upkeep.js';

const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };
const LABEL = 'keelson.dev/admission';

/** Keeps the label that the Service selects on this pod and off all others, since only the leader can judge. */
export function keepLeaderLabel(client: KubeClient, service: AdmissionService, pod: string, log: Logger): Upkeep {
  const { namespace } = service;
  const selection = { namespace, labelSelector: `${LABEL}=${service.name}`, metadataOnly: true };
  const label = (name: string, value: string | null): Promise<unknown> =>
    client.patch(PODS, { namespace, name }, 'merge', { metadata: { labels: { [LABEL]: value } } });
  return new Upkeep(client, { resource: PODS, ...selection }, log, async () => {
    const labelled = (await client.list(PODS, selection)).map((one) => refOf(one).name);
    const writes = labelled.filter((name) => name !== pod).map((name) => label(name, null));
    if (!labelled.includes(pod)) writes.push(label(pod, service.name));
    return (await Promise.all(writes)).length > 0;
  });
}
