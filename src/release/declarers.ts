import { createHash } from 'node:crypto';
import { fairLimit } from '../common/async.js';
import { ensureLoaded } from '../common/collections.js';
import { expectedFailure, KeelsonError, TooLargeError } from '../common/errors.js';
import { Quota } from '../common/memory.js';
import { type ObjectRef, objectKey, refOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import type { ReleaseRecord } from '../helm/record.js';
import { type ReleaseId, releaseKey, revisionsInForce, type StoredRelease } from '../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../helm/storage.js';
import { ApiError, ConnectionError } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import { ReleaseBudget } from './budget.js';
import { listCatalog, StorageForbiddenError } from './catalog.js';
import type { Cluster } from './cluster.js';
import { loadRelease, type Release } from './release.js';

/** Allows twice the objects of one manifest, each with and without its namespace. Failed revisions can add more. */
const MAX_DIGESTS = 40_000;
const DIGEST_BYTES = 64;
const EMPTY_INDEX_BYTES = 512;
/** How many releases are read at once: in all, and in one namespace. */
const CONCURRENCY = [8, 6] as const;
/** The memory for cached indexes. A release whose index does not fit is read again for each question. */
const INDEX_BYTES = 8 << 20;

/** A release that declares an object, with the facts that show which of two releases claimed it last. */
export interface Declarer extends ReleaseId {
  readonly head: Pick<ReleaseRecord, 'ref' | 'targetNamespace' | 'startedAt'>;
}

/** Which objects a release declares, without the objects. */
interface DeclarationIndex {
  readonly declarer: Declarer;
  readonly bytes: number;
  declares(ref: ObjectRef): boolean;
}

/** An object, and the release that its annotations name, as `namespace/name`. */
interface ClaimedObject {
  readonly ref: ObjectRef;
  readonly claim: string | undefined;
}

export interface Unreadable {
  readonly stored: StoredRelease;
  readonly error: KeelsonError;
}

type IsWanted = (stored: StoredRelease) => boolean;

/** Finds out which releases declare an object, whether they were selected or not. It reads each only when needed. */
export class Declarers {
  readonly #catalogs = new Map<string | undefined, Promise<readonly StoredRelease[] | undefined>>();
  readonly #known: ReadonlyMap<string, Release>;
  readonly #releases = new Map<string, Promise<Release | undefined>>();
  readonly #indexes = new Map<string, Promise<DeclarationIndex | KeelsonError>>();
  readonly #indexQuota = new Quota(INDEX_BYTES);
  readonly #budget = new ReleaseBudget();
  readonly #limit = fairLimit(...CONCURRENCY);

  constructor(
    private readonly cluster: Cluster,
    known: readonly Release[] = [],
  ) {
    this.#known = new Map(known.map((release) => [releaseKey(release), release]));
  }

  /** Checks whether a release declares the object: one stored in `home` or beside the object, or one that it names. */
  async declares(object: ClaimedObject, home: string): Promise<boolean> {
    const { ref, claim } = object;
    const isRelated: IsWanted = ({ namespace, name }) =>
      namespace === home || namespace === ref.namespace || name === claim?.split('/')[1];
    return (await this.declaring(object, home, isRelated)).declarers.length > 0;
  }

  /** Returns the releases that declare the object. It keeps no manifests, so it takes little memory. */
  async declaring(
    object: ClaimedObject,
    home: string,
    isWanted: IsWanted,
  ): Promise<{ declarers: Declarer[]; unreadable: Unreadable[] }> {
    const key = objectKey(object.ref);
    const ask = async (stored: StoredRelease): Promise<(Declarer | Unreadable)[]> => {
      const known = this.#known.get(releaseKey(stored));
      if (known) return known.objects.some((one) => one.key === key) ? [known] : [];
      const index = await this.#index(stored);
      if (index instanceof KeelsonError) return [{ stored, error: index }];
      return index.declares(object.ref) ? [index.declarer] : [];
    };
    const answers = (await Promise.all((await this.#storedNear(object, home)).filter(isWanted).map(ask))).flat();
    return { declarers: answers.filter((one) => 'head' in one), unreadable: answers.filter((one) => 'error' in one) };
  }

  /** Loads all releases that might declare the object. One that does not fit into the budget counts as unreadable. */
  async loadCandidates(
    object: ClaimedObject,
    home: string,
  ): Promise<{ releases: Release[]; unreadable: StoredRelease[] }> {
    const wanted = await this.#storedNear(object, home);
    // In two steps, since a release that is loaded early may have to make room for a later one.
    await Promise.all(wanted.map((one) => this.#load(one).then(() => undefined)));
    const loaded = await Promise.all(wanted.map((one) => this.#load(one)));
    return {
      releases: loaded.filter((release) => release !== undefined),
      unreadable: wanted.filter((_, i) => loaded[i]?.problems.length !== 0),
    };
  }

  /** Lists all releases. Without the right to do so, it lists the namespaces that the object points to. */
  async #storedNear({ ref, claim }: ClaimedObject, home: string): Promise<StoredRelease[]> {
    const namespaces = new Set([home, ref.namespace || home, claim?.split('/')[0] || home]);
    const stored =
      (await this.#catalog(undefined)) ?? (await Promise.all([...namespaces].map((one) => this.#catalog(one)))).flat();
    return stored.filter((one) => one !== undefined).filter((one) => one.head.status !== 'uninstalled');
  }

  #catalog(namespace: string | undefined): Promise<readonly StoredRelease[] | undefined> {
    return ensureLoaded(this.#catalogs, namespace, () =>
      listCatalog(this.cluster.client, { namespace, names: [] }).then(
        ({ releases, forbidden }) => (namespace === undefined && forbidden.has('secret') ? undefined : releases),
        (error: unknown) => (error instanceof StorageForbiddenError ? undefined : Promise.reject(error)),
      ),
    );
  }

  #index(stored: StoredRelease): Promise<DeclarationIndex | KeelsonError> {
    const key = releaseKey(stored);
    return ensureLoaded(this.#indexes, key, async () => {
      const index = await this.#read(stored, () => readDeclarationIndex(this.cluster.client, stored));
      if (!(index instanceof KeelsonError) && !this.#indexQuota.take(index.bytes)) this.#indexes.delete(key);
      return index;
    });
  }

  async #load(stored: StoredRelease): Promise<Release | undefined> {
    const key = releaseKey(stored);
    const load = async (): Promise<Release | undefined> => {
      const onEvicted = (): void => void this.#releases.set(key, Promise.resolve(undefined));
      const memory = this.#budget.reserve(stored, { onEvicted });
      const release = await this.#read(stored, () => loadRelease(this.cluster, stored, undefined, memory));
      if (!(release instanceof KeelsonError)) return release;
      memory.close();
      return undefined;
    };
    return this.#known.get(key) ?? ensureLoaded(this.#releases, key, load);
  }

  #read<T>({ namespace }: StoredRelease, read: () => Promise<T>): Promise<T | KeelsonError> {
    return this.#limit(namespace, read).catch(expectedFailure);
  }
}

/** Returns `namespace/name` as Helm writes them into the annotations of the release's objects. */
export function claimBy({ name, head }: Declarer): string {
  return `${head.targetNamespace}/${name}`;
}

/** Checks whether reading a release again may succeed after this error. */
export function isTemporary(error: KeelsonError): boolean {
  return [ApiError, ConnectionError, ReleaseMovedError].some((type) => error instanceof type);
}

/** Hashes an object's key, since a forged name can be of any length. */
function digestOfRef(ref: ObjectRef): string {
  return createHash('sha256').update(objectKey(ref)).digest().toString('base64', 0, 12);
}

/** Reads which objects the revisions in force declare, and keeps only a digest of each name. */
export async function readDeclarationIndex(client: KubeReader, stored: StoredRelease): Promise<DeclarationIndex> {
  const { namespace, name } = stored;
  const digests = new Set<string>();
  const add = ({ manifest, ref, targetNamespace, startedAt }: ReleaseRecord): Declarer['head'] => {
    for (const declared of parseManifest(manifest, name, targetNamespace).objects.map(refOf)) {
      // Whether the kind is namespaced is not known here, so both forms are indexed.
      digests.add(digestOfRef({ ...declared, namespace: declared.namespace ?? targetNamespace }));
      digests.add(digestOfRef({ ...declared, namespace: undefined }));
    }
    if (digests.size > MAX_DIGESTS) throw new TooLargeError(`The release ${namespace}/${name} has too many objects.`);
    return { ref, targetNamespace, startedAt };
  };
  for (const ref of revisionsInForce(stored).slice(0, -1)) await readRecord(client, ref).then(add);
  const head = await readRecord(client, stored.head).then(add);
  return {
    declarer: { namespace, name, head },
    bytes: EMPTY_INDEX_BYTES + digests.size * DIGEST_BYTES,
    declares: (ref) => digests.has(digestOfRef(ref)),
  };
}
