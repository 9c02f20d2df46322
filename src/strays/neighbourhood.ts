import pLimit from 'p-limit';
import { ensure } from '../common/collections.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { groupKind, type ObjectRef } from '../common/object.js';
import { isCustom } from '../drift/special-kinds.js';
import { parseObjects } from '../helm/manifest.js';
import { readParsedRecord } from '../helm/storage.js';
import { unlessNotFound } from '../kube/api-error.js';
import { collect, type ListOptions } from '../kube/client.js';
import { storedKinds } from '../kube/discovery.js';
import type { Resource } from '../kube/resource.js';
import { NOT_STORAGE } from '../release/catalog.js';
import type { Cluster } from '../release/cluster.js';
import type { Release } from '../release/release.js';
import { declaredNeighbour, type Neighbour, neighbourOf } from './obstacles.js';
import { isUsableFromOtherNamespaces } from './references.js';

const CONCURRENCY = 8;
/** Listing the whole cluster is costly, so deletions within this time of it share the lists. */
const MAX_AGE_MS = 10_000;
/** Events only record what has happened. */
const EVENTS = ['Event', 'Event.events.k8s.io'];
/** These repeat which pods a Service selects, so only their owner references matter. */
const ENDPOINTS = ['Endpoints', 'EndpointSlice.discovery.k8s.io'];
/** The built-in kinds that can refer to an object in another namespace. */
const FAR_REACHING = [
  ...['ConfigMap', 'Service', 'PersistentVolumeClaim', 'Ingress.networking.k8s.io', 'CronJob.batch'],
  ...['Pod', 'Job.batch'],
  ...['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'RoleBinding.rbac.authorization.k8s.io'],
];

/** Lists the objects that could depend on some strays. Each list is read once, until `renew` is called. */
export class Neighbourhood {
  readonly #limit = pLimit(CONCURRENCY);
  /** By namespace, or `undefined` for the whole cluster, and then by kind. A list that failed is not asked for again. */
  readonly #lists = new Map<string | undefined, Map<string, Promise<Neighbour[]>>>();
  readonly #manifests = new WeakMap<Release, Neighbour[]>();
  readonly #hooks = new WeakMap<Release, Promise<Neighbour[]>>();
  /** The UIDs of what has been deleted, or is left to the garbage collector. */
  readonly #gone = new Set<string>();
  #kinds: Promise<Resource[]> | undefined;
  #clusterReadAt = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly strays: readonly ObjectRef[],
  ) {}

  /** Returns the live objects that could use a stray, or be its parent or child. It fails if any kind cannot be listed. */
  async live(stray: ObjectRef): Promise<Neighbour[]> {
    const { namespace } = stray;
    this.#kinds ??= this.#timed(storedKinds(this.cluster.client));
    const kinds = (await this.#kinds).filter((kind) => !EVENTS.includes(groupKind(kind)));
    const inside = namespace === undefined ? kinds : kinds.filter(({ namespaced }) => namespaced);
    const outside = namespace !== undefined && isUsableFromOtherNamespaces(stray) ? kinds.filter(reachesFar) : [];
    const near = await Promise.all(inside.map((kind) => this.#list(kind, namespace)));
    const far = await Promise.all(outside.map((kind) => this.#list(kind, undefined)));
    const isGone = ({ uid = '' }: { readonly uid?: string }): boolean => this.#gone.has(uid);
    return [...near.flat(), ...far.flat().filter(({ ref }) => ref.namespace !== namespace)].filter(
      (one) => !isGone(one) && !(one.ownerReferences.length > 0 && one.ownerReferences.every(isGone)),
    );
  }

  /** Returns what a heal or the next upgrade will create: the manifests of `releases`, and the hooks of the stray's `own`. */
  async declared(releases: readonly Release[], own: Release): Promise<Neighbour[]> {
    const bodiesOf = ({ objects }: Release): JsonObject[] =>
      objects.flatMap(({ declarations }) => declarations.map(({ body }) => body));
    const manifests = releases.flatMap((release) =>
      ensure(this.#manifests, release, () => bodiesOf(release).map((body) => declaredNeighbour(body, this.strays))),
    );
    return [...manifests, ...(await ensure(this.#hooks, own, () => this.#readHooks(own)))];
  }

  /** Forgets the lists of a namespace, and those of the rest of the cluster too unless they have only just been read. */
  renew(namespace: string | undefined): void {
    if (namespace !== undefined) this.#lists.delete(namespace);
    if (this.cluster.now() - this.#clusterReadAt <= MAX_AGE_MS) return;
    this.#lists.clear();
    this.#kinds = undefined;
  }

  /** The pods of a deleted workload linger for a while, and are no reason to keep what they used. */
  forget(uids: readonly string[]): void {
    for (const uid of uids) this.#gone.add(uid);
  }

  #timed<T>(reading: Promise<T>): Promise<T> {
    return reading.finally(() => {
      this.#clusterReadAt = this.cluster.now();
    });
  }

  #list(kind: Resource, namespace: string | undefined): Promise<Neighbour[]> {
    const lists = ensure(this.#lists, namespace, () => new Map<string, Promise<Neighbour[]>>());
    return ensure(lists, groupKind(kind), async () => {
      const reading = this.#limit.map(queriesFor(kind, namespace), (query) => this.#read(kind, query));
      const lists = await (namespace === undefined ? this.#timed(reading) : reading);
      // Of an object that two queries bring, the later has the content.
      return [...new Map(lists.flat().map((one) => [one.key, one])).values()];
    });
  }

  /** Reads page by page, so that no more than one page of whole objects is held. */
  async #read(kind: Resource, query: ListOptions): Promise<Neighbour[]> {
    const reading = collect(this.cluster.client.pages(kind, query), (item) => neighbourOf(item, this.strays));
    // The kind's CRD may have just been deleted.
    return (await unlessNotFound(reading)) ?? [];
  }

  async #readHooks({ head }: Release): Promise<Neighbour[]> {
    const { hooks } = await readParsedRecord(this.cluster.client, head.ref);
    const bodies = hooks.flatMap(({ manifest }) => parseObjects(manifest).objects);
    return bodies.map((hook) => {
      const metadata = { namespace: head.targetNamespace, ...objectAt(hook, 'metadata') };
      return declaredNeighbour({ ...hook, metadata }, this.strays);
    });
  }
}

function reachesFar(kind: Resource): boolean {
  return !kind.namespaced || isCustom(kind) || FAR_REACHING.includes(groupKind(kind));
}

/** Helm's storage is large and refers to nothing. The values of Secrets are read only in a stray's own namespace. */
function queriesFor(resource: Resource, namespace: string | undefined): ListOptions[] {
  const kind = groupKind(resource);
  const metadata = { namespace, metadataOnly: true };
  if (ENDPOINTS.includes(kind) || (kind === 'Secret' && namespace === undefined)) return [metadata];
  return kind === 'Secret' || kind === 'ConfigMap'
    ? [metadata, { namespace, labelSelector: NOT_STORAGE }]
    : [{ namespace }];
}
