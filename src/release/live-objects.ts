import { ensure } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { objectKey, refOf } from '../common/object.js';
import { HELM_SELECTOR } from '../helm/manifest.js';
import { collect, type KubeReader } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { LiveBudget } from './budget.js';
import { type DeclaredObject, resourceOf, servedResource } from './release.js';

/** From this many objects of a kind on, one list is cheaper than reading each. */
export const WORTH_A_LIST = 8;
const PAGE_SIZE = 2000;
const EVERYWHERE = '';

interface Labelled {
  readonly objects: ReadonlyMap<string, JsonObject>;
  /** False if there was no room for some. */
  readonly complete: boolean;
}

/** A list resolves to undefined if it fails. Each object is then read by itself, and gets its own error. */
type Listed = Promise<Labelled | undefined>;

interface Kind {
  wanted: number;
  readonly lists: Map<string, Listed>;
}

/** Reads the live objects of a scan in few requests. */
export class LiveObjects {
  readonly #kinds = new Map<string, Kind>();
  readonly #budget = new LiveBudget();

  constructor(
    private readonly client: KubeReader,
    readonly clusterWide: boolean,
  ) {}

  /** Starts each list as soon as it is worth it, so that the server works while more manifests are being parsed. */
  expect(objects: readonly DeclaredObject[]): void {
    for (const object of objects) {
      const resource = resourceOf(object);
      if (resource instanceof KeelsonError || ++this.#kind(resource).wanted < WORTH_A_LIST) continue;
      void this.#list(resource, this.clusterWide ? EVERYWHERE : object.ref.namespace);
    }
  }

  /** An object that no list holds may only have lost Helm's label, or found no room, so it is then read by name. */
  async read(object: DeclaredObject): Promise<JsonObject | undefined> {
    const resource = servedResource(object);
    if (this.#kind(resource).wanted < WORTH_A_LIST) return this.client.get(resource, object.ref);
    const listed =
      (this.clusterWide && (await this.#list(resource, EVERYWHERE))) ||
      (await this.#list(resource, object.ref.namespace));
    return listed?.objects.get(object.key) ?? this.client.get(resource, object.ref);
  }

  /** Returns the objects with Helm's label, if they were listed in exactly this scope and all of them were kept. */
  async listed(resource: Resource, namespace = EVERYWHERE): Promise<Labelled['objects'] | undefined> {
    const listed = await this.#kind(resource).lists.get(namespace);
    return listed?.complete ? listed.objects : undefined;
  }

  #kind({ apiVersion, plural }: Resource): Kind {
    return ensure(this.#kinds, `${apiVersion}/${plural}`, () => ({ wanted: 0, lists: new Map() }));
  }

  #list(resource: Resource, namespace = EVERYWHERE): Listed {
    return ensure(this.#kind(resource).lists, namespace, () =>
      listLabelled(this.client, resource, namespace || undefined, this.#budget).catch(() => undefined),
    );
  }
}

/** Lists the objects with Helm's label, and keeps as many as the budget has room for. */
export async function listLabelled(
  client: KubeReader,
  resource: Resource,
  namespace: string | undefined,
  budget: LiveBudget,
): Promise<Labelled> {
  let complete = true;
  const pages = client.pages(resource, { namespace, labelSelector: HELM_SELECTOR, pageSize: PAGE_SIZE });
  const entries = await collect(pages, (item) => {
    if (budget.admits(item)) return [objectKey(refOf(item)), item] as const;
    complete = false;
    return undefined;
  });
  return { objects: new Map(entries), complete };
}
