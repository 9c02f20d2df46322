import { inScratchFolder } from '../../../files/private-folder.js';
import { unwrap } from '../../../helm/manifest.js';
import { runHelm } from '../../../helm/program.js';
import { isConditionTrue } from '../../../kube/conditions.js';
import { CRDS } from '../../../kube/resource.js';
import { type JsonObject, objectAt, stringAt } from '../../../manifest/json.js';
import { describeRef, groupOf, refOf, resourceVersionOf } from '../../../manifest/object.js';
import { parseYaml } from '../../../manifest/yaml.js';
import { compactYaml } from '../../../manifest/yaml-writer.js';
import { copyWithoutTemplates } from '../../../sources/files.js';
import { KeelsonError } from '../../../util/errors.js';
import { retry } from '../../../util/retry.js';
import type { Desired, ReleaseOptions } from '../../desired.js';
import type { ReleaseClient } from '../../release-client.js';

const POLL_MS = 100;

/**
 * Applies a chart's `crds/` folders. helm does so only on install, and Helm 4 then overwrites what is there. Returns a
 * warning for each object left out.
 */
export async function applyCrds(
  client: ReleaseClient,
  crds: () => Promise<readonly JsonObject[]>,
  options: ReleaseOptions,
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
  { crds, timeoutMs }: ReleaseOptions,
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
export async function crdsOf(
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
