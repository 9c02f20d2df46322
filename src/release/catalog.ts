import { groupBy } from '../common/collections.js';
import { didYouMean, InputError, KeelsonError, NotFoundError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { labelOf, refOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import { type ParsedRecord, parseRecord } from '../helm/record.js';
import {
  type Driver,
  type ReleaseId,
  type RevisionRef,
  releaseKey,
  revisionRefOf,
  type StoredRelease,
  storedReleases,
} from '../helm/revision-ref.js';
import { STORAGE, waitToParse } from '../helm/storage.js';
import { hasStatus, unlessForbidden } from '../kube/api-error.js';
import { collect, type KubeReader } from '../kube/client.js';
import { NAMESPACES } from '../kube/resource.js';
import { LiveBudget } from './budget.js';
import { type StateSummary, summaryOf } from './state/state-format.js';

/** The values of the `owner` label on Helm's storage and on Keelson's state, which come in one list. */
const OWNER_LABELS = ['helm', 'keelson'];
export const STORAGE_SELECTOR = `owner in (${OWNER_LABELS})`;
export const NOT_STORAGE = `owner notin (${OWNER_LABELS})`;
const RELEASE_NAME = /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/;
const MOST_NAMED = 5;

export interface Selection {
  /** Absent for all namespaces. */
  readonly namespace?: string;
  /** Empty for all releases. */
  readonly names: readonly string[];
  /** With it, `listCatalog` finds only the histories in this storage, as helm does. */
  readonly onlyIn?: Driver;
}

export interface Catalog {
  readonly releases: readonly StoredRelease[];
  readonly states: ReadonlyMap<string, StateSummary>;
  /** Drivers whose storage may not be listed. */
  readonly forbidden: ReadonlyMap<Driver, KeelsonError>;
  /** From `listAmong`: the namespaces whose storage may not be listed. */
  readonly unlisted?: ReadonlyMap<string, KeelsonError>;
  /** The metadata of all other Secrets and ConfigMaps, by kind, if it was asked for and fits into memory. */
  readonly others: ReadonlyMap<string, readonly JsonObject[]>;
}

/** Is thrown when the Secrets or ConfigMaps that hold Helm's releases may not be listed. */
export class StorageForbiddenError extends KeelsonError {
  override readonly code = 'FORBIDDEN';
}

/** Is thrown when a namespace that the user named does not exist. */
export class NoSuchNamespaceError extends NotFoundError {}

export type StorageItem = RevisionRef | StateSummary;

/** Reads the metadata of a Secret or ConfigMap, if that holds one of Helm's revisions or a release's state. */
export function storageItemOf(object: JsonObject, driver: Driver): StorageItem | undefined {
  return revisionRefOf(object, driver) ?? (driver === 'secret' ? summaryOf(object) : undefined);
}

/**
 * Lists every revision of the selected releases, as metadata only. The server scans all Secrets for that, so
 * `withOthers` also keeps the rest, to save a second list. Use it only for a selection without names.
 */
export async function listCatalog(client: KubeReader, selection: Selection, withOthers = false): Promise<Catalog> {
  const labelSelector = withOthers ? undefined : selectorFor(STORAGE_SELECTOR, selection);
  const query = { namespace: selection.namespace, labelSelector, metadataOnly: true, pageSize: 5000 };
  const refs: RevisionRef[] = [];
  const states = new Map<string, StateSummary>();
  const forbidden = new Map<Driver, KeelsonError>();
  const others = new Map<string, JsonObject[]>();
  const budget = new LiveBudget();
  const read = async (driver: Driver): Promise<void> => {
    let keepsOthers = withOthers;
    try {
      const entries = await collect(client.pages(STORAGE[driver], query), (object) => {
        if (OWNER_LABELS.includes(labelOf(object, 'owner') ?? '')) return { item: storageItemOf(object, driver) };
        keepsOthers &&= budget.admits(object);
        return keepsOthers ? { other: object } : undefined;
      });
      const kept = entries.flatMap(({ other }) => (other ? [other] : []));
      if (keepsOthers) others.set(STORAGE[driver].kind, kept);
      for (const item of entries.flatMap(({ item }) => item ?? [])) {
        if (!('revision' in item)) states.set(releaseKey(item), item);
        else if (driver === (selection.onlyIn ?? driver)) refs.push(item);
      }
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      forbidden.set(driver, error);
    }
  };
  await Promise.all([read('secret'), read('configmap')]);
  const needed = selection.onlyIn ?? 'secret';
  const refusal = forbidden.get(needed);
  if (refusal && refs.length === 0)
    throw new StorageForbiddenError(`Helm keeps its releases in ${STORAGE[needed].kind}s. ${refusal.message}`);
  const releases = storedReleases(refs).sort((a, b) => (releaseKey(a) < releaseKey(b) ? -1 : 1));
  return { releases, states, forbidden, others };
}

/** Lists the revisions of these releases, namespace by namespace, so that no right beyond those namespaces is needed. */
export async function listAmong(client: KubeReader, releases: readonly ReleaseId[]): Promise<Catalog> {
  const unlisted = new Map<string, KeelsonError>();
  const listIn = (namespace: string, some: readonly ReleaseId[]): Promise<Catalog | never[]> =>
    listCatalog(client, { namespace, names: some.map(({ name }) => name) }).catch((error: unknown) => {
      if (!(error instanceof StorageForbiddenError)) throw error;
      unlisted.set(namespace, error);
      return [];
    });
  const byNamespace = [...groupBy(releases, ({ namespace }) => namespace)];
  const parts = (await Promise.all(byNamespace.map(([namespace, some]) => listIn(namespace, some)))).flat();
  const [refusal] = unlisted.values();
  if (refusal && parts.length === 0) throw refusal;
  return {
    releases: parts.flatMap((part) => part.releases),
    states: new Map(parts.flatMap(({ states }) => [...states])),
    forbidden: new Map(parts.flatMap(({ forbidden }) => [...forbidden])),
    unlisted,
    others: new Map(),
  };
}

/** Returns the stored revisions of one release, or undefined if it has none. */
export async function findStored(
  client: KubeReader,
  id: ReleaseId,
  onlyIn?: Driver,
): Promise<StoredRelease | undefined> {
  return (await listCatalog(client, { namespace: id.namespace, names: [id.name], onlyIn })).releases[0];
}

/** Checks whether Helm's storage can hold a release of this name. */
export function isReleaseName(name: string): boolean {
  return RELEASE_NAME.test(name);
}

/** Adds the selected release names to a label selector, and throws if one is not a valid name. */
export function selectorFor(base: string, { names }: Selection): string {
  const invalid = names.find((name) => !isReleaseName(name));
  if (invalid === undefined) return names.length > 0 ? `${base},name in (${names.join(',')})` : base;
  throw new InputError(
    `"${invalid}" is not a release name. Give the name that "helm list" shows, and the namespace with -n.`,
  );
}

/** Throws if the namespace does not exist. If it may not be read, the caller's own request names the missing right. */
export async function assertNamespaceExists(client: KubeReader, name: string): Promise<void> {
  const exists = await unlessForbidden(client.get(NAMESPACES, { name }, { metadataOnly: true }).then(Boolean));
  if (exists === false)
    throw new NoSuchNamespaceError(
      `The namespace ${name} does not exist. "helm list -A" shows the releases and their namespaces.`,
    );
}

/** Lists the Secrets and ConfigMaps of the revisions in these states, and returns whether it could read all Secrets. */
export async function storedInBulk(
  client: KubeReader,
  selection: Selection,
  states: string,
  onStored: (stored: JsonObject, ref: RevisionRef) => Promise<void> | void,
  signal?: AbortSignal,
): Promise<boolean> {
  const labelSelector = selectorFor(`owner=helm,status in (${states})`, selection);
  const query = { namespace: selection.namespace, labelSelector, pageSize: 250, mayBeStale: true, signal };
  const read = async (driver: Driver): Promise<void> => {
    for await (const { items } of client.pages(STORAGE[driver], query)) {
      for (const stored of items) {
        const ref = revisionRefOf(stored, driver);
        if (ref) await onStored(stored, ref);
      }
    }
  };
  const [secrets] = await Promise.allSettled([read('secret'), read('configmap')]);
  return secrets.status === 'fulfilled';
}

/** Parses a listed revision. It skips a damaged one, which fails again, for its own release alone, when that is loaded. */
export async function parseListed(stored: JsonObject, ref: RevisionRef): Promise<ParsedRecord | undefined> {
  await waitToParse(ref);
  try {
    return parseRecord(stored, ref);
  } catch {
    return undefined;
  }
}

/** Builds the error for a release that was not found, with a hint at a similar name or another namespace. */
export async function unknownRelease(client: KubeReader, name: string, namespace?: string): Promise<KeelsonError> {
  const list = (selection: Selection) => listCatalog(client, selection).catch(() => ({ releases: [] }));
  const [inNamespace, sameName] = await Promise.all([list({ namespace, names: [] }), list({ names: [name] })]);
  const elsewhere = sameName.releases.slice(0, MOST_NAMED).map((release) => `-n ${release.namespace}`);
  if (elsewhere.length === 0 && namespace !== undefined) await assertNamespaceExists(client, namespace);
  const known = inNamespace.releases.map((release) => release.name);
  const hint = elsewhere.length > 0 ? ` Try ${elsewhere.join(' or ')}.` : didYouMean(name, known);
  return new NotFoundError(
    `No Helm release "${name}" is stored in ${namespace ? `the namespace ${namespace}` : 'any namespace'}.${hint || ' "helm list -A" shows the releases; -n is the namespace that stores one.'}`,
  );
}

/** Explains where the releases of a namespace that stores none may be. It throws if there is no such namespace. */
export async function explainEmptyNamespace(client: KubeReader, namespace: string): Promise<string> {
  await assertNamespaceExists(client, namespace);
  const found = new Map<string, RevisionRef>();
  const sawAll = await storedInBulk(client, { names: [] }, 'deployed,failed', async (stored, ref) => {
    const record = await parseListed(stored, ref);
    if (record && hasObjectsIn(record, namespace)) found.set(releaseKey(ref), ref);
  });
  const hints = [...groupBy(found.values(), (ref) => ref.namespace)].slice(0, MOST_NAMED).map(([home, refs]) => {
    const names = refs.slice(0, MOST_NAMED).map(({ name }) => name);
    return ` It has objects of ${names.join(', ')}, stored in ${home}: use -n ${home}.`;
  });
  const otherwise = sawAll ? '' : ' Other namespaces could not be searched for one whose objects are there.';
  return `The namespace ${namespace} stores no Helm release.${hints.join('') || otherwise}`;
}

function hasObjectsIn({ manifest, targetNamespace, id }: ParsedRecord, namespace: string): boolean {
  if (targetNamespace === namespace) return true;
  // Parsing every manifest of a large cluster would take seconds.
  if (!manifest.includes(namespace)) return false;
  return parseManifest(manifest, id.name, targetNamespace).objects.some((one) => refOf(one).namespace === namespace);
}
