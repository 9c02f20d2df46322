import pLimit from 'p-limit';
import type { Candidate } from '../../drift/strays/candidate.js';
import { releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import { ensureLoaded } from '../../util/collections.js';
import { KeelsonError } from '../../util/errors.js';
import type { Cluster } from '../cluster.js';
import { listCatalog, StorageForbiddenError } from '../release/catalog.js';
import { loadRelease, type Release } from '../release/release.js';

const CONCURRENCY = 8;

/** The releases around an object, selected or not. Each is read once, and only when it is asked for. */
export class Declarers {
  readonly #catalogs = new Map<string | undefined, Promise<readonly StoredRelease[] | undefined>>();
  readonly #releases = new Map<string, Promise<Release | undefined>>();
  readonly #limit = pLimit(CONCURRENCY);

  constructor(
    private readonly cluster: Cluster,
    known: readonly Release[] = [],
  ) {
    for (const release of known) this.#releases.set(releaseKey(release), Promise.resolve(release));
  }

  /** Asks the releases stored in `home` or beside the object, and those of the name that its annotations give. */
  async declares(candidate: Candidate, home: string): Promise<boolean> {
    const { ref, claim, key } = candidate;
    const near = await this.around(
      candidate,
      home,
      ({ namespace, name }) => namespace === home || namespace === ref.namespace || name === claim?.split('/')[1],
    );
    return near.releases.some(({ objects }) => objects.some((object) => object.key === key));
  }

  /** Without the right to list all releases, it looks in the namespaces that the object points to. */
  async around(
    { ref, claim }: Pick<Candidate, 'ref' | 'claim'>,
    home: string,
    isWanted: (stored: StoredRelease) => boolean = () => true,
  ): Promise<{ releases: Release[]; unreadable: StoredRelease[] }> {
    const namespaces = new Set([home, ref.namespace || home, claim?.split('/')[0] || home]);
    const stored =
      (await this.#catalog(undefined)) ?? (await Promise.all([...namespaces].map((one) => this.#catalog(one)))).flat();
    const wanted = stored
      .filter((one) => one !== undefined)
      .filter((one) => one.head.status !== 'uninstalled' && isWanted(one));
    const loaded = await Promise.all(wanted.map((one) => this.#load(one)));
    return {
      releases: loaded.filter((release) => release !== undefined),
      unreadable: wanted.filter((_, i) => loaded[i]?.problems.length !== 0),
    };
  }

  #catalog(namespace: string | undefined): Promise<readonly StoredRelease[] | undefined> {
    return ensureLoaded(this.#catalogs, namespace, () =>
      listCatalog(this.cluster.client, { namespace, names: [] }).then(
        ({ releases, forbidden }) => (namespace === undefined && forbidden.has('secret') ? undefined : releases),
        (error: unknown) => (error instanceof StorageForbiddenError ? undefined : Promise.reject(error)),
      ),
    );
  }

  #load(stored: StoredRelease): Promise<Release | undefined> {
    return ensureLoaded(this.#releases, releaseKey(stored), () =>
      this.#limit(() => loadRelease(this.cluster, stored)).catch((error: unknown) =>
        error instanceof KeelsonError ? undefined : Promise.reject(error),
      ),
    );
  }
}
