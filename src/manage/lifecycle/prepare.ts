import { retry } from '../../common/async.js';
import { groupBy } from '../../common/collections.js';
import { KeelsonError } from '../../common/errors.js';
import { inScratchFolder } from '../../common/io/private-folder.js';
import { type Json, type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { describeRef, groupOf, refOf, resourceVersionOf } from '../../common/object.js';
import { parseYaml } from '../../common/yaml/reader.js';
import { compactYaml } from '../../common/yaml/writer.js';
import { isDrift } from '../../drift/finding.js';
import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import { expectedInstaller, isHelmLike } from '../../drift/managers.js';
import { parseObjects, unwrap } from '../../helm/manifest.js';
import { runHelm } from '../../helm/program.js';
import type { Hook, ParsedRecord } from '../../helm/record.js';
import type { HelmCall } from '../../helm/release-commands.js';
import type { StoredRelease } from '../../helm/revision-ref.js';
import { readParsedRecord } from '../../helm/storage.js';
import { saysIsInvalid } from '../../helm/wording.js';
import { hasStatus } from '../../kube/api-error.js';
import { isConditionTrue } from '../../kube/conditions.js';
import { CRDS } from '../../kube/resource.js';
import type { ReleaseContext } from '../../release/context.js';
import { readInstaller } from '../../release/history.js';
import { correctionOf, resourceFor } from '../../release/inspect/dry-run.js';
import { inspectAndRemember } from '../../release/inspect/inspect.js';
import { type Compared, hasDrift } from '../../release/inspect/inspection.js';
import { loadRelease, resourceOf } from '../../release/release.js';
import { correct } from '../../write/correct.js';
import type { Outcome } from '../../write/send.js';
import { copyWithoutTemplates } from '../sources/files.js';
import type { ActionOptions, Desired, InstallOptions } from './desired.js';
import type { Observed, ReleaseClient } from './observe.js';

const POLL_MS = 100;

/**
 * Applies a chart's `crds/` folders. helm does so only on install, and Helm 4 then overwrites what is there. Returns a
 * warning for each object left out.
 */
export async function applyCrds(
  client: ReleaseClient,
  crds: () => Promise<readonly JsonObject[]>,
  options: InstallOptions,
): Promise<string[]> {
  if (options.crds === 'Skip') return [];
  const objects = await crds();
  await establish(client, objects.filter(isCrd), options);
  const others = objects.filter((object) => !isCrd(object));
  if (!options.otherKindsInCrds)
    return others.map(
      (object) =>
        `${describeRef(refOf(object))} in the chart's crds/ folder is no CRD, and was left out. Move it to templates/.`,
    );
  for (const object of others) await createIfAbsent(client, object);
  return [];
}

function isCrd(object: JsonObject): boolean {
  const { apiVersion, kind } = refOf(object);
  return kind === CRDS.kind && groupOf(apiVersion) === groupOf(CRDS.apiVersion);
}

async function createIfAbsent({ kube, cluster, target }: ReleaseClient, object: JsonObject): Promise<void> {
  const ref = refOf(object);
  const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
  const namespace = resource.namespaced ? ref.namespace || target.targetNamespace : undefined;
  if (await kube.get(resource, { namespace, name: ref.name }, { metadataOnly: true })) return;
  await kube.create(resource, { ...object, metadata: { ...objectAt(object, 'metadata'), namespace } });
}

async function establish(
  { kube, cluster, confinement }: ReleaseClient,
  wanted: readonly JsonObject[],
  { crds, timeoutMs }: InstallOptions,
): Promise<void> {
  const written: JsonObject[] = [];
  // A confined release may not write a CRD, but can use one that is there. Discovery tells every user which those are.
  const reader = confinement ? cluster.client : kube;
  for (const crd of wanted) {
    const live = await reader.get(CRDS, refOf(crd), { metadataOnly: true });
    const metadata = { ...objectAt(crd, 'metadata'), resourceVersion: resourceVersionOf(live) || undefined };
    if (!live || crds === 'CreateReplace')
      written.push(await kube[live ? 'replace' : 'create'](CRDS, { ...crd, metadata }));
  }
  const isEstablished = (crd: JsonObject | undefined): boolean => isConditionTrue(crd, 'Established');
  const polling = { attempts: timeoutMs / POLL_MS + 2, waitMs: POLL_MS, until: isEstablished };
  for (const crd of written.filter((one) => !isEstablished(one)))
    if (!isEstablished(await retry(polling, () => kube.get(CRDS, refOf(crd)))))
      throw new KeelsonError(`The CRD ${refOf(crd).name} did not become established. See "kubectl describe crd".`);
}

/** Only rendering tells which subcharts the values switch off, and templates may fail while their CRDs are missing. */
export async function crdsOfChart(
  { kube, setting, inTurn }: ReleaseClient,
  { chart, values }: Desired,
): Promise<JsonObject[]> {
  const { helm, signal } = setting;
  const serverVersion = stringAt(await kube.getPath('/version'), 'gitVersion');
  const text = await inTurn(() =>
    inScratchFolder(setting.folder, async (folder) => {
      const bare = await copyWithoutTemplates(chart.path, folder, signal);
      const flags = ['--include-crds', '--skip-schema-validation', `--kube-version=${serverVersion}`, '--values=-'];
      const input = compactYaml(values);
      return runHelm(helm, ['template', ...flags, '--', bare], { folder, input, timeoutMs: 120_000, signal });
    }),
  );
  return parseYaml(text).flatMap(unwrap);
}

// A confined client refuses each request that reaches too far, but helm would then stop half way, with a failed revision
// to remediate. These checks refuse the whole action before it changes anything.

/** Picks the manifests of the objects that an action writes from a stored revision. */
export type Written = (record: ParsedRecord) => string[];

export function manifestAndHooks(
  event: 'install' | 'upgrade' | 'rollback' | 'delete',
  { disableHooks }: Pick<ActionOptions, 'disableHooks'>,
): Written {
  const runs = hooksWhere(({ events }) => events.some((one) => one.endsWith(`-${event}`)));
  return (record) => [...manifestOnly(record), ...(disableHooks ? [] : runs(record))];
}

export const manifestOnly: Written = ({ manifest }) => [manifest];

export function hooksWhere(runs: (hook: Hook) => boolean): Written {
  return ({ hooks }) => hooks.filter(runs).map(({ manifest }) => manifest);
}

/** For the revision that helm is about to store. */
export function newRecordCheck(client: ReleaseClient, written: Written): HelmCall['checkRecord'] {
  return client.confinement && ((record) => checkManifests(client, written(record)));
}

/** For the newest stored revision. */
export async function checkStored(client: ReleaseClient, { stored }: Observed, written: Written): Promise<void> {
  if (client.confinement) await checkManifests(client, written(await readParsedRecord(client.kube, stored.head)));
}

async function checkManifests({ cluster, confinement, target }: ReleaseClient, manifests: string[]): Promise<void> {
  for (const { apiVersion, kind, name, namespace } of manifests.flatMap((one) =>
    parseObjects(one).objects.map(refOf),
  )) {
    const resource = await cluster.discovery.find(groupOf(apiVersion), kind);
    // helm cannot write a kind that is not served either, and says so itself.
    if (!resource) continue;
    const home = resource.namespaced ? namespace || target.targetNamespace : undefined;
    await confinement?.assertMayWrite({ apiVersion, plural: resource.plural, namespace: home, name });
  }
}

/** A controller's write of the status, or a policy that has just changed, says nothing about the upgrade. */
const RETRIES = {
  attempts: 6,
  waitMs: 200,
  on: (error: unknown): boolean => hasStatus(error, 409),
  until: (outcome: Outcome | undefined): boolean => !(outcome && 'stale' in outcome && outcome.stale),
};

/**
 * Helm lays a chart over the live object, and the server refuses that if a manual addition contradicts it: a request
 * above the chart's limit, a second probe handler. Such objects are healed, and no others. `refusal` is the error of
 * an upgrade that has already failed; without one, a dry run finds them. Returns a line for each object healed.
 */
export async function clearObstacles(
  client: ReleaseClient,
  stored: StoredRelease,
  refusal?: string,
): Promise<string[]> {
  const release = await loadRelease(client.cluster, stored);
  let context = await client.contextFor(release);
  const cleared: string[] = [];
  for (const object of release.objects) {
    if (refusal !== undefined && !saysIsInvalid(refusal, object.ref)) continue;
    const outcome = await retry<Outcome | undefined>(RETRIES, async (attempt) => {
      if (attempt > 1) context = await client.contextFor(release);
      const inspection = await inspectAndRemember(context, object);
      if (inspection.state !== 'compared' || !hasDrift(inspection)) return undefined;
      if (refusal === undefined && !(await contradictsChart(context, inspection))) return undefined;
      return correct(context, inspection, { recreate: false });
    }).catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error)));
    if (outcome?.result === 'healed')
      cleared.push(
        `A manual change to ${describeRef(object.ref)} stood in the way of the upgrade, and was undone. "keelson history" has it.`,
      );
  }
  return cleared;
}

async function contradictsChart(context: ReleaseContext, inspection: Compared): Promise<boolean> {
  const drift = inspection.findings.filter(isDrift);
  const declared = drift.filter(({ type }) => type !== 'added');
  if (declared.length === 0 || declared.length === drift.length) return false;
  const overlaid = correctionOf(inspection, declared);
  return context.cluster.dryRun(context.permit, resourceFor(inspection), overlaid).then(
    () => false,
    (error: unknown) => (hasStatus(error, 409) ? Promise.reject(error) : hasStatus(error, 422)),
  );
}

export const HELM = 'helm';

/**
 * The field manager that helm writes as. A release that came from the real controller stays under that one's name, so
 * that it can go back at any time, whether or not Keelson is there to see it.
 */
export function managerFor({ upstream }: Pick<ReleaseClient, 'upstream'>, stored: StoredRelease | undefined): string {
  return stored?.revisions.findLast(({ storedBy }) => upstream.names.includes(storedBy))?.storedBy ?? HELM;
}

export interface Heir {
  readonly manager: string;
  /** Set if the release changes to server-side apply, which drops only fields that were applied. */
  readonly operation?: 'Apply';
}

/**
 * Gives one manager the fields of the release's other installers. The server keeps a field while any manager holds it,
 * so one that a later chart drops would otherwise stay for ever.
 */
export async function passFields({ cluster, kube }: ReleaseClient, stored: StoredRelease, heir: Heir): Promise<void> {
  const release = await loadRelease(cluster, stored);
  const former = (await readInstaller(cluster, release)) ?? expectedInstaller(stored.head.storedBy);
  for (const object of release.objects) {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) continue;
    const live = await kube.get(resource, object.ref, { metadataOnly: true });
    const managedFields = live && renamed(live, former, heir);
    if (managedFields)
      await kube.patch(resource, object.ref, 'merge', {
        metadata: { resourceVersion: resourceVersionOf(live), managedFields },
      });
  }
}

function renamed(live: JsonObject, former: string, heir: Heir): Json[] | undefined {
  const writers = writersOf(live);
  const installers = writers.filter(
    ({ manager, subresource }) => !subresource && (manager === former || isHelmLike(manager)),
  );
  if (
    installers.every(
      ({ manager, operation }) => manager === heir.manager && operation === (heir.operation ?? operation),
    )
  )
    return undefined;
  const merged = [...groupBy(installers, ({ operation }) => heir.operation ?? operation)].map(([operation, same]) => ({
    ...objectAt(same.at(-1)?.entry),
    manager: heir.manager,
    operation,
    fieldsV1: FieldSet.of(same.flatMap(({ fields }) => [...fields.members()])).toJson(),
  }));
  return [...merged, ...writers.filter((writer) => !installers.includes(writer)).map(({ entry }) => entry)];
}
