import { dig, type JsonObject, listAt, stringAt } from '../../common/json.js';
import { digestOf, digestOfBytes } from '../../common/json-text.js';
import { labelOf } from '../../common/object.js';
import { parseManifest } from '../../helm/manifest.js';
import { type FullRecord, parseFullRecord, parseRecord } from '../../helm/record.js';
import { type RevisionRef, type StoredRelease, wasDeployed } from '../../helm/revision-ref.js';
import { readStored } from '../../helm/storage.js';
import { rolledBackTo } from '../../helm/wording.js';
import type { KubeReader } from '../../kube/client.js';
import { findStored } from '../../release/catalog.js';
import type { ReleaseTarget } from './desired.js';
import { Stalled } from './managed-api.js';
import type { Snapshot } from './status.js';

/** Labels that Keelson has helm put on each revision. helm copies them to later ones, so they name the revision too. */
export const REVISION_LABELS = {
  owner: 'keelson.dev/owner',
  revision: 'keelson.dev/revision',
  config: 'keelson.dev/config',
} as const;

/** helm takes no labels for an uninstall, so Keelson recognises its own by this field manager. */
export const UNINSTALLER = 'keelson';

export interface Observed {
  readonly stored: StoredRelease;
  readonly head: Snapshot;
  readonly targetNamespace: string;
  readonly serverSideApply: boolean;
  /** The uid of the object that Keelson last released it for. */
  readonly owner?: string;
  /** True if Keelson made this very revision. */
  readonly madeByKeelson: boolean;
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

/** Reads the newest revision of a release from Helm's storage. Returns undefined if there is no such release. */
export async function observe(client: KubeReader, target: ReleaseTarget): Promise<Observed | undefined> {
  const stored = await findStored(client, target);
  if (!stored) return undefined;
  const { head: ref } = stored;
  if (ref.driver !== 'secret') {
    throw new Stalled(
      'UnsupportedStorage',
      `The release ${target.name} is stored in ConfigMaps, and Keelson manages only releases in Secrets. Migrate it, or choose another name.`,
    );
  }
  const { name, revision } = ref;
  const secret = await readStored(client, ref);
  const record = parseFullRecord(secret, ref);
  const head = snapshotOf(record, ref);
  const marked = Number(labelOf(secret, REVISION_LABELS.revision));
  const madeByKeelson = marked === revision;
  // A manual upgrade inherits the labels of the revision before it, and a rollback to it inherits them again.
  const hasMarkedConfig = madeByKeelson || marked === rolledBackTo(head.description);
  const older = stored.revisions.slice(0, -1);
  const since = older.slice(older.findLastIndex(({ status }) => status === 'uninstalled') + 1);
  const statusWriter = listAt(secret, 'metadata', 'managedFields').find((entry) =>
    dig(entry, 'fieldsV1', 'f:metadata', 'f:labels', 'f:status'),
  );
  const { targetNamespace, serverSideApply } = record;
  return {
    stored,
    head,
    targetNamespace,
    madeByKeelson,
    serverSideApply,
    owner: labelOf(secret, REVISION_LABELS.owner),
    config: hasMarkedConfig ? labelOf(secret, REVISION_LABELS.config) : undefined,
    statusSetBy: stringAt(statusWriter, 'manager'),
    settledAt: ref.modifiedAt ?? ref.createdAt,
    lastGood: since.findLast(({ status }) => status === 'deployed') ?? since.findLast(wasDeployed),
    // Inflated again, so that only the stored record is kept while helm runs.
    secrets: () =>
      parseManifest(parseRecord(secret, ref).manifest, name, targetNamespace).objects.filter(
        ({ kind }) => kind === 'Secret',
      ),
  };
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
    manifestDigest: digestOfBytes(record.manifest),
    firstDeployedAt: record.firstDeployedAt || createdAt,
    lastDeployedAt: record.lastDeployedAt || createdAt,
    tests: record.hooks
      .filter(({ events }) => events.includes('test'))
      .map(({ name, phase, startedAt, completedAt }) => ({ name, phase, startedAt, completedAt })),
  };
}

/** Checks whether a release exists, and is more than the history that an uninstall has kept. */
export function isInstalled(observed: Observed | undefined): observed is Observed {
  return observed !== undefined && observed.head.status !== 'uninstalled';
}
