import { groupBy } from '../common/collections.js';
import { InputError } from '../common/errors.js';
import type { Environment } from '../common/io/subprocess.js';
import { dig, type JsonObject, listAt, stringAt } from '../common/json.js';
import { createdAtOf, labelOf, refOf, resourceVersionOf } from '../common/object.js';

/** Helm does not take this long. Its process has most likely died, and the release stays held until someone acts. */
export const STUCK_MS = 3_600_000;

export type Driver = 'secret' | 'configmap';

/** `namespace` is the one that stores the release. */
export interface ReleaseId {
  readonly namespace: string;
  readonly name: string;
}

/** What the metadata of a storage object says of one revision. */
export interface RevisionRef extends ReleaseId {
  readonly driver: Driver;
  readonly revision: number;
  readonly status: string;
  readonly resourceVersion: string;
  readonly createdAt: number;
  /** When Helm last changed the record, in whole seconds. */
  readonly modifiedAt?: number;
  /** The field manager that stored it. */
  readonly storedBy: string;
}

export interface StoredRelease extends ReleaseId {
  /** The highest revision. It decides, since an older one can still read `deployed`. */
  readonly head: RevisionRef;
  /** Oldest first. */
  readonly revisions: readonly RevisionRef[];
  /** The latest revision of a history of the same name in the other storage driver, which is ignored. */
  readonly ignoredHead?: RevisionRef;
}

/** Returns `namespace/name`, which identifies a release in one cluster. */
export function releaseKey({ namespace, name }: ReleaseId): string {
  return `${namespace}/${name}`;
}

/** Returns the name of the Secret or ConfigMap in which Helm stores a revision. */
export function storageName(name: string, revision: number): string {
  return `sh.helm.release.v1.${name}.v${revision}`;
}

/** Returns the number at the end of a record's name, or NaN. */
export function revisionIn(recordName: string | undefined): number {
  return Number(/\d+$/.exec(recordName ?? '')?.[0]);
}

/** Reads a revision from the metadata of a Secret or ConfigMap, if that is one of Helm's records. */
export function revisionRefOf(object: JsonObject, driver: Driver): RevisionRef | undefined {
  const [name, revision] = [labelOf(object, 'name'), Number(labelOf(object, 'version'))];
  const { name: objectName, namespace = '' } = refOf(object);
  if (labelOf(object, 'owner') !== 'helm' || !name || objectName !== storageName(name, revision)) return undefined;
  return {
    driver,
    namespace,
    name,
    revision,
    status: labelOf(object, 'status') ?? 'unknown',
    resourceVersion: resourceVersionOf(object),
    createdAt: createdAtOf(object),
    modifiedAt: modifiedAtOf(object),
    storedBy: stringAt(listAt(object, 'metadata', 'managedFields')[0], 'manager') ?? '',
  };
}

/** Helm 4 copies its `modifiedAt` label from each revision to the next and never renews it, so the server is asked too. */
function modifiedAtOf(object: JsonObject): number | undefined {
  const labelled = Number(labelOf(object, 'modifiedAt')) * 1000;
  if (!labelled) return undefined;
  const writer = listAt(object, 'metadata', 'managedFields').find((entry) =>
    dig(entry, 'fieldsV1', 'f:data', 'f:release'),
  );
  const recorded = stringAt(writer, 'time') ?? stringAt(object, 'metadata', 'creationTimestamp');
  return Math.max(labelled, Date.parse(recorded ?? '') || 0);
}

/** Groups revisions into releases. Each storage driver has a history of its own, and only one of the two counts. */
export function storedReleases(refs: Iterable<RevisionRef>): StoredRelease[] {
  return [...groupBy(refs, releaseKey).values()].flatMap((group) => {
    const byDriver = groupBy(
      group.toSorted((a, b) => a.revision - b.revision),
      ({ driver }) => driver,
    );
    const [secrets = [], configMaps = []] = [byDriver.get('secret'), byDriver.get('configmap')];
    const [revisions, ignored] = prefersSecrets(secrets.at(-1), configMaps.at(-1))
      ? [secrets, configMaps]
      : [configMaps, secrets];
    const head = revisions.at(-1);
    return head ? [{ namespace: head.namespace, name: head.name, head, revisions, ignoredHead: ignored.at(-1) }] : [];
  });
}

/** Helm reads Secrets by default. They give way only to a release that was installed after theirs was uninstalled. */
function prefersSecrets(inSecrets: RevisionRef | undefined, inConfigMaps: RevisionRef | undefined): boolean {
  if (!inSecrets || !inConfigMaps) return inSecrets !== undefined;
  return (
    inSecrets.status !== 'uninstalled' || !(inConfigMaps.createdAt >= (inSecrets.modifiedAt ?? inSecrets.createdAt))
  );
}

/** Returns the warning for a release that has a second history, with the command that removes it. */
export function ignoredHistoryWarning({ name, namespace, ignoredHead }: StoredRelease): string | undefined {
  if (!ignoredHead) return undefined;
  const kinds = ignoredHead.driver === 'secret' ? 'Secrets' : 'ConfigMaps';
  const command = `kubectl delete ${kinds.toLowerCase()} -n ${namespace} -l owner=helm,name=${name}`;
  return `The release ${namespace}/${name} has a second history in ${kinds}, which is ignored. Remove the one that is not in use; for this one, run "${command}".`;
}

/** Checks whether Helm is at work on the release, or was when it was stopped. */
export function isHeld({ status }: { status: string }): boolean {
  return !['deployed', 'superseded', 'failed', 'uninstalled'].includes(status);
}

/** Returns the revision that an upgrade starts from. After a failed upgrade, that is the last one that was deployed. */
export function upgradeBaseOf({ revisions, head }: StoredRelease): RevisionRef {
  return revisions.findLast(({ status }) => status === 'deployed') ?? head;
}

/** Checks whether Helm once deployed a revision with success. */
export function wasDeployed({ status }: { status: string }): boolean {
  return status === 'deployed' || status === 'superseded';
}

/** Returns the revisions that the cluster may be made of, oldest first: after a failure, all since the last good one. */
export function revisionsInForce({ head, revisions }: StoredRelease): RevisionRef[] {
  if (head.status !== 'failed') return [head];
  // A failed rollback marks the failed revision before it `superseded`, so one that reads `deployed` is preferred.
  const deployed = revisions.findLastIndex(({ status }) => status === 'deployed');
  const good = deployed >= 0 ? deployed : revisions.findLastIndex(wasDeployed);
  const uninstalled = revisions.findLastIndex(({ status }) => status === 'uninstalled');
  return revisions.slice(Math.max(good, uninstalled + 1));
}

/** Returns the storage that helm uses in this environment. Throws if Keelson cannot read it, as with `sql` or `memory`. */
export function storageDriver(env: Environment): Driver {
  const driver = (env.HELM_DRIVER || 'secret').replace(/s$/, '');
  if (driver === 'secret' || driver === 'configmap') return driver;
  throw new InputError(
    `HELM_DRIVER is ${env.HELM_DRIVER}, and Keelson reads only releases that are stored in Secrets or ConfigMaps, so nothing was checked. Unset it to work on the releases that are stored there.`,
  );
}
