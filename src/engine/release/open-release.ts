import { type Driver, type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { NotFoundError } from '../../util/errors.js';
import type { Choices } from '../choice/chosen.js';
import type { Cluster } from '../cluster.js';
import type { PolicySource } from '../cluster-policies.js';
import { ReleaseContext } from '../context.js';
import { cachedAutoscalers } from '../inspect/autoscalers.js';
import type { Requester } from '../permit.js';
import { listCatalog, unknownRelease } from './catalog.js';
import { loadRelease } from './release.js';

/** One release that a person has named, with what governs it if `source` is given. */
export async function openRelease(
  cluster: Cluster,
  id: ReleaseId & { readonly driver?: Driver },
  requester: Requester,
  source?: PolicySource,
  choices?: Choices,
): Promise<ReleaseContext> {
  const { client } = cluster;
  const { releases, states } = await listCatalog(client, {
    namespace: id.namespace,
    names: [id.name],
    onlyIn: id.driver,
  });
  const [stored] = releases;
  if (!stored) throw await unknownRelease(client, id.name, id.namespace);
  if (stored.head.status === 'uninstalled')
    throw new NotFoundError(`The release ${releaseKey(id)} is uninstalled. Name one that "helm list" shows.`);
  const release = await loadRelease(cluster, stored);
  return new ReleaseContext(cluster, release, {
    requester,
    choices,
    policies: (await source?.covering(release)) ?? [],
    policiesNow: () => source?.coveringNow(release),
    autoscalers: cachedAutoscalers(client, false),
    state: states.get(releaseKey(id)),
  });
}
