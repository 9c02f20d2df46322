// This folder runs the real `helm upgrade` without changing anything. helm talks to a local gateway (gateway.ts), which
// sends each write to the API server as a dry run and remembers the result (writes.ts). Start at `dryRunUpgrade`.

import pLimit from 'p-limit';
import { onFirstUse } from '../../common/collections.js';
import { InputError, NotFoundError } from '../../common/errors.js';
import { checkVersion, dependsOnVersion, findHelm, knowsFlag, requireFlag } from '../../helm/program.js';
import type { FullRecord, ParsedRecord } from '../../helm/record.js';
import { isHeld, releaseKey, type StoredRelease, storageDriver, upgradeBaseOf } from '../../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError, readFullRecord, STORAGE } from '../../helm/storage.js';
import { writeStoredChart } from '../../helm/stored-chart.js';
import { blockerIn, type UpgradeBlocker } from '../../helm/wording.js';
import { objectPath } from '../../kube/resource.js';
import { findStored, StorageForbiddenError, unknownRelease } from '../../release/catalog.js';
import type { Cluster } from '../../release/cluster.js';
import type { ReleaseContext } from '../../release/context.js';
import { inspectAndConfirm } from '../../release/inspect/dry-run.js';
import { inspectAndRemember } from '../../release/inspect/inspect.js';
import type { Inspection } from '../../release/inspect/inspection.js';
import { openRelease } from '../../release/open-release.js';
import type { PolicySource } from '../../release/read-policies.js';
import { hasFlag } from '../upgrade-flags.js';
import { estimateWrites } from './estimate.js';
import { type DryRunSetting, type DryRunTarget, type GatewayRun, runThroughGateway } from './gateway.js';
import { Reads } from './reads.js';
import { placedObjectsOf } from './revision-objects.js';
import type { PlannedWrites } from './writes.js';

const CONCURRENCY = 16;

export interface Upgrade extends DryRunSetting {
  /** The default is the one that the release stores. */
  readonly chart?: string;
  readonly policies: PolicySource;
}

interface StoredHistories {
  /** The history that helm upgrades. */
  readonly stored?: StoredRelease;
  /** A history of the same name that helm does not see, since `HELM_DRIVER` names the other storage. */
  readonly unseen?: StoredRelease;
  /** The stored revision that helm upgrades from. */
  readonly current?: FullRecord;
}

interface Inspected {
  readonly context?: ReleaseContext;
  readonly inspections: readonly Inspection[];
}

/** What the dry run of an upgrade showed, and the release before it. It holds Secret values. */
export interface UpgradeDryRun extends GatewayRun, StoredHistories, Inspected {
  readonly upgrade: Upgrade;
  readonly helmVersion: string;
  readonly targetNamespace: string;
  readonly writes: PlannedWrites;
  /** The new revision as a second render gives it, if it differs from the stored one. */
  readonly secondRender?: ParsedRecord;
  /** What stopped helm before its first write. */
  readonly obstacle?: UpgradeBlocker;
}

/** Runs the upgrade as a dry run, and meanwhile looks for manual changes. */
export async function dryRunUpgrade(cluster: Cluster, upgrade: Upgrade): Promise<UpgradeDryRun> {
  const { namespace, helm, flags, onProgress } = upgrade;
  const misplaced = upgrade.chart === undefined && flags.find(({ flag }) => flag.needsChart);
  if (misplaced) throw new InputError(`--${misplaced.flag.name} needs a chart. Name one after the release.`);
  // helm is slow to start, so it is asked for its version only where that matters.
  const checkedHelm = onFirstUse(() => findHelm(helm, upgrade.signal));
  for (const { flag } of flags) if (dependsOnVersion(flag.name)) requireFlag(await checkedHelm(), flag.name);
  const { stored, unseen, current } = await readCurrent(cluster, upgrade);
  const operand = await operandOf(upgrade, current);
  const targetNamespace = current?.targetNamespace ?? namespace;
  const relay = cluster.dryRunRelay();
  const reads = new Reads((request) => relay.send(request, upgrade.signal));
  const target: DryRunTarget = {
    ...upgrade,
    operand,
    targetNamespace,
    driver: stored?.head.driver ?? storageDriver(helm.env),
    relay,
    reads,
    openApi: cluster.helmOpenApi,
    schemaOf: (ref) => cluster.schemaOf(ref),
  };
  let rendering: Promise<ParsedRecord | undefined> | undefined;
  // A render that equals the stored one has nothing random in it.
  const renderAgain = (record: ParsedRecord | undefined): void => {
    if (!record || upgrade.rollback !== undefined || (current && textOf(record) === textOf(current))) return;
    const again = { ...target, readOnly: true, claimsAll: true, onProgress: undefined };
    // It only marks changes, so the plan does without it if it fails.
    rendering ??= runThroughGateway(again).then(
      ({ gateway }) => gateway.record,
      () => undefined,
    );
  };
  const onRecord = (record: ParsedRecord): void => {
    // A failure shows when helm asks for the same.
    prefetchObjects(cluster, reads, [record, current]).catch(() => undefined);
    renderAgain(record);
  };
  const run = async (): Promise<GatewayRun & Pick<UpgradeDryRun, 'obstacle'>> => {
    const first = await runThroughGateway({ ...target, onRecord });
    const obstacle = first.error && !first.gateway.record ? blockerIn(first.error) : undefined;
    if (obstacle !== 'foreign-object') return { ...first, obstacle };
    // helm names only the first such object. Let past them, it shows the others, and all else that would go wrong.
    const second = knowsFlag(await checkedHelm(), 'take-ownership')
      ? await runThroughGateway({ ...target, onRecord }, ['--take-ownership'])
      : await runThroughGateway({ ...target, onRecord, claimsAll: true });
    return { gateway: (second.gateway.record ? second : first).gateway, error: first.error, obstacle };
  };
  onProgress?.('Rendering the chart');
  // Both are waited for, so that helm has ended when its folder is removed.
  const [ran, inspected] = await Promise.allSettled([run(), inspect(cluster, upgrade, stored ?? unseen)]);
  if (ran.status === 'fulfilled') renderAgain(ran.value.gateway.record);
  const secondRender = await rendering;
  if (ran.status === 'rejected') throw ran.reason;
  upgrade.signal.throwIfAborted();
  if (inspected.status === 'rejected') throw inspected.reason;
  if (stored && (await hasMoved(cluster.client, stored.head, Boolean(helm.env.HELM_DRIVER))))
    throw new ReleaseMovedError(stored.head);
  const reported = ran.value.gateway.helmVersion;
  const { version: helmVersion } = reported ? checkVersion(helm, reported) : await checkedHelm();
  const writes = await writesOf(cluster, upgrade, ran.value, current);
  const found = { upgrade, helmVersion, targetNamespace, writes, secondRender, stored, unseen, current };
  return { ...ran.value, ...inspected.value, ...found };
}

/** Reads the objects of these revisions all at once, where helm would read one after another. */
async function prefetchObjects(
  { discovery }: Cluster,
  reads: Reads,
  records: readonly (ParsedRecord | undefined)[],
): Promise<void> {
  const objects = await Promise.all(records.map((record) => placedObjectsOf(discovery, record)));
  await reads.prefetch(
    objects.flat().flatMap(({ ref, resource }) => (resource && ref.name ? objectPath(resource, ref) : [])),
  );
}

async function operandOf(upgrade: Upgrade, current: FullRecord | undefined): Promise<string> {
  if (upgrade.rollback === 0 && current?.id.revision === 1)
    throw new NotFoundError(`${releaseKey(upgrade)} has only its first revision, so there is none to roll back to.`);
  if (upgrade.rollback !== undefined) return `${upgrade.rollback}`;
  if (upgrade.chart !== undefined) return upgrade.chart;
  if (current) return writeStoredChart(current, upgrade.folder, 'Name the chart after the release.');
  throw new NotFoundError(`${releaseKey(upgrade)} is not installed, so it has no stored chart. Name a chart.`);
}

function textOf({ manifest, hooks }: ParsedRecord): string {
  return [manifest, ...hooks.map((hook) => hook.manifest)].join();
}

/** Returns what helm has written as dry runs, or in a read-only plan what it would write. */
async function writesOf(
  cluster: Cluster,
  { readOnly, flags }: Upgrade,
  { gateway: { record, writes } }: GatewayRun,
  current: FullRecord | undefined,
): Promise<PlannedWrites> {
  if (!readOnly || !record) return writes;
  const isForced = hasFlag(flags, 'force') || hasFlag(flags, 'force-replace');
  const method = isForced ? 'replace' : record.serverSideApply ? 'apply' : 'patch';
  const estimated = await estimateWrites(cluster, current, record, method);
  return { all: [...writes.all, ...estimated.all], live: [...writes.live, ...estimated.live] };
}

/** An install takes over the objects of a history that helm does not see, so that one is inspected too. */
async function inspect(cluster: Cluster, upgrade: Upgrade, stored: StoredRelease | undefined): Promise<Inspected> {
  if (!stored || isHeld(stored.head) || stored.head.status === 'uninstalled') return { inspections: [] };
  const id = { ...upgrade, driver: stored.head.driver };
  const context = await openRelease(cluster, id, { purpose: 'heal', named: true }, upgrade.policies);
  // helm will ask for these one after another.
  for (const apiVersion of new Set(context.release.objects.map(({ ref }) => ref.apiVersion)))
    cluster.openApi.document(apiVersion).catch(() => undefined);
  const inspections = await pLimit(CONCURRENCY).map(context.release.objects, (object) =>
    (upgrade.readOnly ? inspectAndRemember : inspectAndConfirm)(context, object),
  );
  return { context, inspections };
}

/** Looks only where `HELM_DRIVER` says, as helm does. If that is unset, it looks in both storages, as `diff` does. */
async function readCurrent({ client }: Cluster, upgrade: Upgrade): Promise<StoredHistories> {
  const { env } = upgrade.helm;
  const driver = env.HELM_DRIVER ? storageDriver(env) : undefined;
  const [stored, unseen] = await Promise.all([
    findStored(client, upgrade, driver),
    driver &&
      findStored(client, upgrade, driver === 'secret' ? 'configmap' : 'secret').catch((error: unknown) =>
        error instanceof StorageForbiddenError ? undefined : Promise.reject(error),
      ),
  ]);
  if (!stored && !hasFlag(upgrade.flags, 'install')) {
    if (unseen)
      throw new InputError(
        `helm will not find the release ${releaseKey(upgrade)}: HELM_DRIVER is ${env.HELM_DRIVER}, and it is stored in ${STORAGE[unseen.head.driver].kind}s. Set HELM_DRIVER=${unseen.head.driver} for the plan and the upgrade.`,
      );
    const { message } = await unknownRelease(client, upgrade.name, upgrade.namespace);
    throw new NotFoundError(
      upgrade.rollback === undefined ? `${message} To plan a first install, pass --install.` : message,
    );
  }
  // A rollback starts from the last revision, even if that has failed.
  const base = stored && (upgrade.rollback === undefined ? upgradeBaseOf(stored) : stored.head);
  return { stored, unseen, current: base && (await readFullRecord(client, base)) };
}
