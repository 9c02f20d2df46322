import { Blocked, type Inputs } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { assertUsable, titleOf } from './source-request.js';
import { sourceKind } from './source-schemas.js';
import { belongsToSourceController } from './source-status.js';

/** What a HelmRelease names in `chartRef`, or else in its chart's `sourceRef`. */
export function referencedSource(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const path = dig(helmRelease, 'spec', 'chartRef') ? ['spec', 'chartRef'] : ['spec', 'chart', 'spec', 'sourceRef'];
  return follow(helmRelease, path, path.join('.'), inputs);
}

/** What Keelson builds a HelmChart from. Where source-controller is at work, that is its job, and is waited for. */
export async function sourceOfHelmChart(helmChart: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const leftTo = (claimed: JsonObject): Blocked =>
    new Blocked(
      'SourceNotReady',
      `${titleOf(helmChart)} has no artifact from source-controller yet. If that is gone, create ${titleOf(claimed)} again.`,
      true,
    );
  if (belongsToSourceController(helmChart)) throw leftTo(helmChart);
  assertUsable(helmChart);
  const source = await follow(helmChart, ['spec', 'sourceRef'], `spec.sourceRef of ${titleOf(helmChart)}`, inputs);
  if (belongsToSourceController(source)) throw leftTo(source);
  return source;
}

async function follow(from: JsonObject, path: readonly string[], field: string, inputs: Inputs): Promise<JsonObject> {
  const ref = objectAt(from, ...path);
  const own = stringAt(from, 'metadata', 'namespace');
  const [kind, name] = [stringAt(ref, 'kind') ?? '', stringAt(ref, 'name') ?? ''];
  const namespace = stringAt(ref, 'namespace') || own;
  const title = `${kind} ${namespace}/${name}`;
  if (inputs.noCrossNamespaceRefs && namespace !== own)
    throw new Blocked(
      'AccessDenied',
      `${field} names ${title}, and --no-cross-namespace-refs forbids that. Use a source in ${own}.`,
      true,
    );
  const source = await inputs.read(sourceKind(kind), { namespace, name });
  if (!source) throw new Blocked('SourceNotReady', `${title} does not exist. Create it, or correct ${field}.`);
  return { ...source, kind };
}
