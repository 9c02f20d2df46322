import { setTimeout as sleep } from 'node:timers/promises';
import { inScratchFolder } from '../helm/release-commands.js';
import { conditionsOf } from '../kube/conditions.js';
import { CRDS } from '../kube/resource.js';
import { KeelsonError } from '../manifest/failure.js';
import { isObject, type JsonObject, objectAt } from '../manifest/json.js';
import { refOf, resourceVersionOf } from '../manifest/object.js';
import { parseYaml } from '../manifest/yaml.js';
import type { Chart } from '../sources/chart.js';
import type { ReleaseOptions } from './desired.js';
import type { Site } from './site.js';

const POLL_MS = 100;

/** Applies a chart's `crds/` folders. helm does so only on install, and Helm 4 then overwrites what is there. */
export async function applyCrds(
  { client, setting, inTurn }: Site,
  chart: Chart,
  { crds, timeoutMs }: ReleaseOptions,
): Promise<void> {
  if (crds === 'Skip') return;
  const text = await inTurn(() =>
    inScratchFolder(setting, (folder) =>
      setting.helm.run(['show', 'crds', '--', chart.path], { folder, timeoutMs: 120_000, signal: setting.signal }),
    ),
  );
  const written: JsonObject[] = [];
  for (const crd of parseYaml(separated(text)).filter(isObject)) {
    if (crd.kind !== CRDS.kind)
      throw new KeelsonError(
        `The chart's crds/ folder holds a ${refOf(crd).kind}. Move it to templates/, or skip the CRDs.`,
      );
    const live = await client.get(CRDS, refOf(crd), { metadataOnly: true });
    const metadata = { ...objectAt(crd, 'metadata'), resourceVersion: resourceVersionOf(live) || undefined };
    if (!live || crds === 'CreateReplace')
      written.push(await client[live ? 'replace' : 'create'](CRDS, { ...crd, metadata }));
  }
  const isEstablished = (crd: JsonObject | undefined): boolean =>
    conditionsOf(crd).some(({ type, status }) => type === 'Established' && status === 'True');
  for (const crd of written.filter((one) => !isEstablished(one))) {
    for (let waited = 0; !isEstablished(await client.get(CRDS, refOf(crd))); waited += POLL_MS) {
      if (waited > timeoutMs)
        throw new KeelsonError(`The CRD ${refOf(crd).name} did not become established. See "kubectl describe crd".`);
      await sleep(POLL_MS);
    }
  }
}

/** Helm 3 prints the files with nothing between them, so a top-level key that repeats starts a new document. */
function separated(text: string): string {
  const seen = new Set<string>();
  return text.replace(/^(---|(?:apiVersion|kind|metadata|spec):)/gm, (start) => {
    const repeats = seen.has(start);
    if (repeats || start === '---') seen.clear();
    if (start !== '---') seen.add(start);
    return repeats ? `---\n${start}` : start;
  });
}
