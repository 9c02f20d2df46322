// These steps come before helm runs. They apply CRDs, heal edits that block an upgrade, and transfer fields.
import { retry } from '../../common/async.js';
import { groupBy } from '../../common/collections.js';
import { KeelsonError } from '../../common/errors.js';
import { inScratchFolder } from '../../common/io/private-folder.js';
import { type Json, type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { describeRef, isCrd, refOf, resourceVersionOf } from '../../common/object.js';
import { parseYaml } from '../../common/yaml/reader.js';
import { compactYaml } from '../../common/yaml/writer.js';
import { isDrift } from '../../drift/finding.js';
import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import { expectedInstaller, isHelmLike } from '../../drift/managers.js';
import { unwrap } from '../../helm/manifest.js';
import { runHelm } from '../../helm/program.js';
import type { StoredRelease } from '../../helm/revision-ref.js';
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
import type { Desired, InstallOptions } from './desired.js';
import type { ReleaseClient } from './managed-api.js';
import type { Observed } from './observe.js';

const POLL_MS = 100;
/** A controller's write of the status, or a policy that has just changed, says nothing about the upgrade. */
const RETRIES = {
  attempts: 6,
  waitMs: 200,
  on: (error: unknown): boolean => hasStatus(error, 409),
  until: (outcome: Outcome | undefined): boolean => !(outcome && 'stale' in outcome && outcome.stale),
};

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
  await establishCrds(client, objects.filter(isCrd), options);
  const others = objects.filter((object) => !isCrd(object));
  if (!options.otherKindsInCrds)
    return others.map(
      (object) =>
        `${describeRef(refOf(object))} in the chart's crds/ folder is no CRD, and was left out. Move it to templates/.`,
    );
  for (const object of others) await createIfAbsent(client, object);
  return [];
}

async function createIfAbsent({ kube, cluster, target }: ReleaseClient, object: JsonObject): Promise<void> {
  const ref = refOf(object);
  const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
  const namespace = resource.namespaced ? ref.namespace || target.targetNamespace : undefined;
  if (await kube.get(resource, { namespace, name: ref.name }, { metadataOnly: true })) return;
  await kube.create(resource, { ...object, metadata: { ...objectAt(object, 'metadata'), namespace } });
}

async function establishCrds(
  { kube, cluster, confinement }: ReleaseClient,
  wanted: readonly JsonObject[],
  { crds, timeoutMs }: InstallOptions,
): Promise<void> {
  const written: JsonObject[] = [];
  // A confined release may not write a CRD, but can use one that is there. Discovery shows those to every user.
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

/**
 * Returns the objects in the `crds/` folders of a chart. It renders a copy without templates, since only helm knows
 * which subcharts the values switch off, and templates may fail while their CRDs are missing.
 */
export async function crdsOfChart({ kube, setting, throttle }: ReleaseClient, desired: Desired): Promise<JsonObject[]> {
  if (desired.chart.lacksCrds) return [];
  const { helm, signal } = setting;
  const serverVersion = stringAt(await kube.getPath('/version'), 'gitVersion');
  const text = await throttle(() =>
    inScratchFolder(setting.folder, async (folder) => {
      const bare = await copyWithoutTemplates(desired.chart.path, folder, signal);
      const flags = ['--include-crds', '--skip-schema-validation', `--kube-version=${serverVersion}`, '--values=-'];
      const input = compactYaml(desired.values);
      return runHelm(helm, ['template', ...flags, '--', bare], { folder, input, timeoutMs: 120_000, signal });
    }),
  );
  return parseYaml(text).flatMap(unwrap);
}

/**
 * Heals the objects whose manual additions contradict the chart, such as a request above its limit, since the server
 * would refuse their upgrade. `refusal` is the error of an upgrade that has already failed; without one, a dry run
 * finds them. Returns a warning for each object healed.
 */
export async function healBlockingEdits(
  client: ReleaseClient,
  { stored }: Observed,
  refusal?: string,
): Promise<string[]> {
  const release = await loadRelease(client.cluster, stored);
  let context = await client.contextFor(release);
  const warnings: string[] = [];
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
      warnings.push(
        `A manual change to ${describeRef(object.ref)} stood in the way of the upgrade, and was undone. "keelson history" has it.`,
      );
  }
  return warnings;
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

/**
 * Returns the upstream controller's field manager, if that has written the release. helm goes on writing under that
 * name, so that the controller can take the release back at any time, even if Keelson is gone.
 */
export function upstreamManagerOf(client: ReleaseClient, observed: Observed | undefined): string | undefined {
  return observed?.stored.revisions.findLast(({ storedBy }) => client.upstreamManagers.includes(storedBy))?.storedBy;
}

/**
 * Gives one manager the fields of the release's other installers. The server keeps a field while any manager holds it,
 * so one that a later chart drops would otherwise stay for ever. `operation` is set if the release changes to
 * server-side apply, which drops only fields that were applied.
 */
export async function transferFields(
  { cluster, kube }: ReleaseClient,
  stored: StoredRelease,
  manager: string,
  operation?: 'Apply',
): Promise<void> {
  const release = await loadRelease(cluster, stored);
  const former = (await readInstaller(cluster, release)) ?? expectedInstaller(stored.head.storedBy);
  for (const object of release.objects) {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) continue;
    const live = await kube.get(resource, object.ref, { metadataOnly: true });
    const managedFields = live && mergeInstallers(live, former, manager, operation);
    if (managedFields)
      await kube.patch(resource, object.ref, 'merge', {
        metadata: { resourceVersion: resourceVersionOf(live), managedFields },
      });
  }
}

function mergeInstallers(live: JsonObject, former: string, to: string, newOperation?: 'Apply'): Json[] | undefined {
  const writers = writersOf(live);
  const installers = writers.filter(
    ({ manager, subresource }) => !subresource && (manager === former || isHelmLike(manager)),
  );
  if (installers.every(({ manager, operation }) => manager === to && operation === (newOperation ?? operation)))
    return undefined;
  const merged = [...groupBy(installers, ({ operation }) => newOperation ?? operation)].map(([operation, same]) => ({
    ...objectAt(same.at(-1)?.entry),
    manager: to,
    operation,
    fieldsV1: FieldSet.of(same.flatMap(({ fields }) => [...fields.members()])).toJson(),
  }));
  return [...merged, ...writers.filter((writer) => !installers.includes(writer)).map(({ entry }) => entry)];
}
