import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { describeRef, groupOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import { didYouMean } from '../../util/suggest.js';
import type { Cluster } from '../cluster.js';
import type { PolicySource } from '../cluster-policies.js';
import { ReleaseContext } from '../context.js';
import { cachedAutoscalers } from '../inspect/autoscalers.js';
import type { Requester } from '../permit.js';
import { listCatalog } from './catalog.js';
import { unknownRelease } from './not-found.js';
import { type DeclaredObject, loadRelease, type Release, resourceOf } from './release.js';

const SHORT_NAMES = new Map(
  Object.entries({
    cj: 'cronjob',
    cm: 'configmap',
    crd: 'customresourcedefinition',
    deploy: 'deployment',
    ds: 'daemonset',
    hpa: 'horizontalpodautoscaler',
    ing: 'ingress',
    netpol: 'networkpolicy',
    ns: 'namespace',
    pdb: 'poddisruptionbudget',
    po: 'pod',
    pv: 'persistentvolume',
    pvc: 'persistentvolumeclaim',
    sa: 'serviceaccount',
    sts: 'statefulset',
    svc: 'service',
  }),
);

/** One release that a person has named, with what governs it if `source` is given. */
export async function openRelease(
  cluster: Cluster,
  id: ReleaseId,
  requester: Requester,
  source?: PolicySource,
): Promise<ReleaseContext> {
  const { client } = cluster;
  const { releases, states } = await listCatalog(client, { namespace: id.namespace, names: [id.name] });
  const [stored] = releases;
  if (!stored) throw await unknownRelease(client, id.name, id.namespace);
  if (stored.head.status === 'uninstalled')
    throw new KeelsonError(`The release ${releaseKey(id)} is uninstalled. Name one that "helm list" shows.`);
  const release = await loadRelease(cluster, stored);
  return new ReleaseContext(cluster, release, {
    requester,
    policies: (await source?.covering(release)) ?? [],
    policiesNow: () => source?.coveringNow(release),
    autoscalers: cachedAutoscalers(client, false),
    state: states.get(releaseKey(id)),
  });
}

/** Whether `KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind as kubectl takes it, means this object. */
export function isNamed(text: string, ref: DeclaredObject['ref'], plural = `${ref.kind.toLowerCase()}s`): boolean {
  const [type = '', ...place] = text.split('/');
  const [kind = '', ...group] = type.toLowerCase().split('.');
  const sameKind =
    [ref.kind.toLowerCase(), plural].includes(SHORT_NAMES.get(kind) ?? kind) &&
    (group.length === 0 || group.join('.') === groupOf(ref.apiVersion));
  return sameKind && [ref.name, `${ref.namespace}/${ref.name}`].includes(place.join('/'));
}

export function findObject(release: Release, text: string): DeclaredObject {
  const [found, other] = release.objects.filter((object) => {
    const resource = resourceOf(object);
    return isNamed(text, object.ref, resource instanceof KeelsonError ? undefined : resource.plural);
  });
  if (found && other)
    throw new KeelsonError(
      `"${text}" could be ${describeRef(found.ref)} or ${describeRef(other.ref)}. Write KIND.GROUP/NAMESPACE/NAME.`,
    );
  if (found) return found;
  const known = release.objects.map(({ ref }) => `${ref.kind.toLowerCase()}/${ref.name}`);
  const hint =
    didYouMean(text, known) || ` It has ${known.slice(0, 8).join(', ')}${known.length > 8 ? ' and more' : ''}.`;
  throw new KeelsonError(`The release ${releaseKey(release)} has no object "${text}" (KIND/NAME).${hint}`);
}
