import { dig, digestOf, type JsonObject, listAt, stringAt } from '../../common/json.js';
import { labelOf } from '../../common/object.js';
import { parseManifest } from '../../helm/manifest.js';
import type { HelmSetting } from '../../helm/program.js';
import { type FullRecord, manifestDigestOf, parseFullRecord, parseRecord } from '../../helm/record.js';
import { type HelmCall, type HelmResult, runOnRelease } from '../../helm/release-commands.js';
import { type RevisionRef, type StoredRelease, storageName, wasDeployed } from '../../helm/revision-ref.js';
import { ReleaseMovedError, STORAGE, turnToParse } from '../../helm/storage.js';
import { rolledBackTo } from '../../helm/wording.js';
import type { KubeClient, KubeReader } from '../../kube/client.js';
import { findStored } from '../../release/catalog.js';
import type { Cluster } from '../../release/cluster.js';
import type { Confinement } from '../../release/confinement.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Release } from '../../release/release.js';
import type { ReleaseTarget } from './desired.js';
import { Blocked, type Snapshot, type Upstream } from './managed-api.js';

/** Labels that Keelson has helm put on each revision. helm copies them to later ones, so they name the revision too. */
export const MARKS = {
  owner: 'keelson.dev/owner',
  revision: 'keelson.dev/revision',
  config: 'keelson.dev/config',
} as const;

/** helm takes no labels for an uninstall, so Keelson's own are told by this field manager. */
export const UNINSTALLER = 'keelson';

export interface Observed {
  readonly stored: StoredRelease;
  readonly head: Snapshot;
  readonly targetNamespace: string;
  readonly serverSideApply: boolean;
  /** The uid of the object that Keelson last released it for. */
  readonly owner?: string;
  /** True if Keelson made this very revision. */
  readonly madeHere: boolean;
  /** The configuration that the revision has, if it is Keelson's or a rollback to one of Keelson's. */
  readonly config?: string;
  /** The field manager that gave the revision its status. During an uninstall, it names the program that began it. */
  readonly statusSetBy?: string;
  /** When helm last wrote the revision. */
  readonly settledAt: number;
  /** The revision to go back to. */
  readonly lastGood?: RevisionRef;
  /** The Secrets in its manifest, whose values an error may quote. */
  secrets(): JsonObject[];
}

export async function observe(client: KubeReader, target: ReleaseTarget): Promise<Observed | undefined> {
  const stored = await findStored(client, target);
  if (!stored) return undefined;
  const { head: ref } = stored;
  if (ref.driver !== 'secret') {
    throw new Blocked(
      'UnsupportedStorage',
      `The release ${target.name} is stored in ConfigMaps, and Keelson manages only releases in Secrets. Migrate it, or choose another name.`,
      true,
    );
  }
  const secret = await client.get(STORAGE.secret, {
    namespace: ref.namespace,
    name: storageName(ref.name, ref.revision),
  });
  if (!secret) throw new ReleaseMovedError(ref);
  await turnToParse(ref);
  const record = parseFullRecord(secret, ref);
  const head = snapshotOf(record, ref);
  const marked = Number(labelOf(secret, MARKS.revision));
  const madeHere = marked === ref.revision;
  // A manual upgrade inherits the labels of the revision before it, and a rollback to it inherits them again.
  const hasMarkedConfig = madeHere || marked === rolledBackTo(head.description);
  const older = stored.revisions.slice(0, -1);
  const since = older.slice(older.findLastIndex(({ status }) => status === 'uninstalled') + 1);
  const { targetNamespace, serverSideApply } = record;
  return {
    stored,
    head,
    targetNamespace,
    madeHere,
    serverSideApply,
    owner: labelOf(secret, MARKS.owner),
    config: hasMarkedConfig ? labelOf(secret, MARKS.config) : undefined,
    statusSetBy: statusWriterOf(secret),
    settledAt: ref.modifiedAt ?? ref.createdAt,
    lastGood: since.findLast(({ status }) => status === 'deployed') ?? since.findLast(wasDeployed),
    // Inflated again, so that only the stored record is kept while helm runs.
    secrets: () =>
      parseManifest(parseRecord(secret, ref).manifest, ref.name, targetNamespace).objects.filter(
        ({ kind }) => kind === 'Secret',
      ),
  };
}

function statusWriterOf(secret: JsonObject): string | undefined {
  const writer = listAt(secret, 'metadata', 'managedFields').find((entry) =>
    dig(entry, 'fieldsV1', 'f:metadata', 'f:labels', 'f:status'),
  );
  return stringAt(writer, 'manager');
}

function snapshotOf(record: FullRecord, { revision, status, createdAt }: RevisionRef): Snapshot {
  return {
    revision,
    status: record.status ?? status,
    description: record.description,
    chartName: record.chart.name,
    chartVersion: record.chart.version,
    appVersion: record.chart.appVersion,
    valuesDigest: digestOf(record.values),
    manifestDigest: manifestDigestOf(record.manifest),
    firstDeployedAt: record.firstDeployedAt || createdAt,
    lastDeployedAt: record.lastDeployedAt || createdAt,
    tests: record.hooks
      .filter(({ events }) => events.includes('test'))
      .map(({ name, phase, startedAt, completedAt }) => ({ name, phase, startedAt, completedAt })),
  };
}

/** One release's place, and the means to act there. */
export interface ReleaseClient {
  readonly target: ReleaseTarget;
  /** The uid of the object that the release is managed for. */
  readonly owner: string;
  readonly upstream: Upstream;
  /** Acts as the release's user. */
  readonly kube: KubeClient;
  /** Set if `kube` has Keelson's own rights, and is kept to one namespace. */
  readonly confinement?: Confinement;
  readonly cluster: Cluster;
  readonly setting: HelmSetting;
  /** For undoing edits that stand in an upgrade's way. */
  contextFor(release: Release): Promise<ReleaseContext>;
  /** Waits for a turn to run helm. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
}

export function helmAt(client: ReleaseClient, call: HelmCall): Promise<HelmResult> {
  return client.inTurn(() => runOnRelease(client.setting, client.kube, client.target, call));
}
