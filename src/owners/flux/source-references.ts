import { Blocked, type Inputs, notTrusted } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { assertUsable, titleOf } from './source-request.js';
import { sourceKind } from './source-schemas.js';
import { belongsToSourceController } from './source-status.js';

const CREDENTIAL_FIELDS = ['secretRef', 'certSecretRef', 'proxySecretRef', 'serviceAccountName'];

/** What a HelmRelease names in `chartRef`, or else in its chart's `sourceRef`. */
export async function referencedSource(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const path = dig(helmRelease, 'spec', 'chartRef') ? ['spec', 'chartRef'] : ['spec', 'chart', 'spec', 'sourceRef'];
  const source = await follow(helmRelease, path, path.join('.'), inputs);
  const isForeign = refOf(source).namespace !== refOf(helmRelease).namespace;
  if (isForeign && !inputs.trust.trusted && (await isPrivate(source, inputs)))
    throw notTrusted(
      `${path.join('.')} names ${titleOf(source)}, which uses the credentials of another namespace. ${inputs.trust.advice} to allow it.`,
    );
  return source;
}

/** Anyone could fetch what a source without credentials offers, so sharing that one gives nothing away. */
async function isPrivate(source: JsonObject, inputs: Inputs): Promise<boolean> {
  const field = `spec.sourceRef of ${titleOf(source)}`;
  const origin = source.kind === 'HelmChart' ? await follow(source, ['spec', 'sourceRef'], field, inputs) : source;
  // Only an address shows where the content comes from. An ExternalArtifact has none.
  const hasAddress = Boolean(dig(origin, 'spec', 'url') ?? dig(origin, 'spec', 'endpoint'));
  const usesCloudIdentity = (stringAt(origin, 'spec', 'provider') ?? 'generic') !== 'generic';
  const hasUserInUrl = /^[^/]*\/\/[^/]*@/.test(stringAt(origin, 'spec', 'url') ?? '');
  return !hasAddress || usesCloudIdentity || hasUserInUrl || CREDENTIAL_FIELDS.some((key) => dig(origin, 'spec', key));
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
