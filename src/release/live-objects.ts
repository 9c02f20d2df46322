import { ensure } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { type ObjectRef, objectKey, refOf, resourceVersionOf } from '../common/object.js';
import { HELM_SELECTOR } from '../helm/manifest.js';
import { collect, type KubeReader } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { LiveBudget } from './budget.js';
import type { Catalog } from './catalog.js';
import { type DeclaredObject, resourceOf, servedResource } from './release.js';
import { SharedLists } from './shared-lists.js';

/** From this many objects of a kind on, one list is cheaper than reading each. */
export const WORTH_A_LIST = 8;
const PAGE_SIZE = 2000;
const EVERYWHERE = '';

interface Labelled {
  readonly objects: ReadonlyMap<string, JsonObject>;
  /** False if some may be missing. */
  readonly complete: boolean;
}

const kindOf = ({ apiVersion, plural }: Resource): string => `${apiVersion}/${plural}`;

/** Reads the live objects of a scan in few requests. */
export class LiveObjects {
  /** By kind, how many objects will be read. */
  readonly #wanted = new Map<string, number>();
  /** A list resolves to undefined if it fails. Each object is then read by itself, and gets its own error. */
  readonly #lists = new Map<string, Promise<Labelled | undefined>>();
  readonly #budget = new LiveBudget();
  /** For the finders, which look beyond the objects with Helm's label. */
  readonly lists: SharedLists;

  constructor(
    private readonly client: KubeReader,
    readonly clusterWide: boolean,
    /** By kind, the metadata of all objects, where a consistent list has just given that. */
    private readonly known?: Catalog['others'],
  ) {
    this.lists = new SharedLists(client);
  }

  /** Starts each list as soon as it is worth it, so that the server works while more manifests are being parsed. */
  expect(objects: readonly DeclaredObject[]): void {
    for (const object of objects) {
      const resource = resourceOf(object);
      if (resource instanceof KeelsonError) continue;
      const wanted = (this.#wanted.get(kindOf(resource)) ?? 0) + 1;
      this.#wanted.set(kindOf(resource), wanted);
      if (wanted >= WORTH_A_LIST) void this.#list(resource, this.clusterWide ? EVERYWHERE : object.ref.namespace);
    }
  }

  async read(object: DeclaredObject): Promise<JsonObject | undefined> {
    const resource = servedResource(object);
    if ((this.#wanted.get(kindOf(resource)) ?? 0) < WORTH_A_LIST) return this.client.get(resource, object.ref);
    return this.readFromList(resource, object.ref);
  }

  /** An object that no list holds may only have lost Helm's label, changed or found no room, so it is then read by name. */
  async readFromList(resource: Resource, ref: ObjectRef): Promise<JsonObject | undefined> {
    const listed =
      (this.clusterWide && (await this.#list(resource, EVERYWHERE))) || (await this.#list(resource, ref.namespace));
    return listed?.objects.get(objectKey(ref)) ?? this.client.get(resource, ref);
  }

  /** Returns the objects with Helm's label, if they were listed in exactly this scope and all of them were kept. */
  async listed(resource: Resource, namespace = EVERYWHERE): Promise<Labelled['objects'] | undefined> {
    const listed = await this.#lists.get(`${kindOf(resource)} ${namespace}`);
    return listed?.complete ? listed.objects : undefined;
  }

  /**
   * Lists the objects with Helm's label once, and keeps as many as the budget has room for. A consistent list of Secrets
   * or ConfigMaps can make the server read all of Helm's records from etcd. So where the versions are known, its
   * cache may answer.
   */
  #list(resource: Resource, namespace = EVERYWHERE): Promise<Labelled | undefined> {
    const list = async (): Promise<Labelled> => {
      let complete = true;
      const known = resource.apiVersion === 'v1' ? this.known?.get(resource.kind) : undefined;
      const versions = known && new Map(known.map((one) => [objectKey(refOf(one)), resourceVersionOf(one)]));
      const query = { namespace: namespace || undefined, labelSelector: HELM_SELECTOR, pageSize: PAGE_SIZE };
      const entries = await collect(
        this.client.pages(resource, { ...query, mayBeStale: Boolean(versions) }),
        (item) => {
          const key = objectKey(refOf(item));
          const isCurrent = !versions || versions.get(key) === resourceVersionOf(item);
          if (isCurrent && this.#budget.admits(item)) return [key, item] as const;
          complete = false;
          return undefined;
        },
      );
      return { objects: new Map(entries), complete: complete && !versions };
    };
    return ensure(this.#lists, `${kindOf(resource)} ${namespace}`, () => list().catch(() => undefined));
  }
}
