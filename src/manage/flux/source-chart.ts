import { KeelsonError } from '../../common/errors.js';
import { dig, type JsonObject, objectAt, stringAt, stringsAt } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import { conditionsOf } from '../../kube/conditions.js';
import type { Desired } from '../lifecycle/desired.js';
import { Blocked, type Inputs, notTrusted, Stalled } from '../lifecycle/managed-api.js';
import { type ChartRequest, needsSignature } from '../sources/chart-request.js';
import { SourceError, VerificationError } from '../sources/fetching.js';
import { belongsToSourceController, isPublished, isSuspended, titleOf } from './source.js';
import { assertUsable, chartSourceOf, trustedKeys } from './source-request.js';
import { sourceKind } from './source-schemas.js';
import { FETCH_FAILED, tokenOf, VERIFICATION_ERROR, writeStatus } from './source-status.js';

const DEFAULT_MS = 60_000;
const MIN_INTERVAL_MS = 1000;
const CREDENTIAL_FIELDS = ['secretRef', 'certSecretRef', 'proxySecretRef', 'serviceAccountName'];

/** The objects that together say which chart is wanted. */
interface ChartObjects {
  readonly helmRelease: JsonObject;
  /** The `spec` of a HelmChart, or `spec.chart.spec`. Empty if the source is itself the chart. */
  readonly template: JsonObject;
  /** The HelmChart that `chartRef` names, or the HelmRelease's own, unless source-controller builds it. */
  readonly helmChart?: JsonObject;
  readonly source: JsonObject;
}

/** A chart, and how long until its source is due to be asked again. */
type Fetched = Pick<Desired, 'chart' | 'intervalMs'>;

/** A HelmChart shows this failure as FetchFailed, whichever reason it gives the HelmRelease. */
class FetchBlocked extends Blocked {}

/** Fetches the chart that a valid HelmRelease asks for. `ownChart` is the HelmChart made from its `spec.chart`. */
export async function chartOf(helmRelease: JsonObject, inputs: Inputs, ownChart?: JsonObject): Promise<Fetched> {
  const template = objectAt(helmRelease, 'spec', 'chart', 'spec');
  if (ownChart && !belongsToSourceController(ownChart))
    return fetchFor({ helmRelease, template, helmChart: ownChart }, referencedSource(helmRelease, inputs), inputs);
  const source = await referencedSource(helmRelease, inputs);
  if (source.kind !== 'HelmChart' || isPublished(source)) return fetchChart({ helmRelease, template, source }, inputs);
  const objects = { helmRelease, template: objectAt(source, 'spec'), helmChart: source };
  return fetchFor(objects, sourceOfHelmChart(source, inputs), inputs);
}

/** Fetches on behalf of a HelmChart. Its status gets the outcome, even if that is a failure to read its source. */
async function fetchFor(
  known: Required<Omit<ChartObjects, 'source'>>,
  reading: Promise<JsonObject>,
  inputs: Inputs,
): Promise<Fetched> {
  const { helmChart, template } = known;
  try {
    const source = await reading;
    const fetched = await fetchChart({ ...known, source }, inputs);
    const { name, version } = fetched.chart;
    const reason = source.kind === 'HelmRepository' ? 'ChartPullSucceeded' : 'ChartPackageSucceeded';
    const success = { reason, message: `Keelson has version ${version} of the chart ${name}.` };
    const verified = template.verify ? `version ${version}` : undefined;
    // All who use a HelmChart share one chart, so a cached one is as good as a fetch.
    await writeStatus(helmChart, { success, verified, fetched: true }, inputs);
    return fetched;
  } catch (error) {
    if (error instanceof Blocked) {
      const reason = error instanceof FetchBlocked ? FETCH_FAILED : error.reason;
      await writeStatus(helmChart, { failure: { reason, message: error.message }, fetched: false }, inputs);
    }
    throw error;
  }
}

async function fetchChart(objects: ChartObjects, inputs: Inputs): Promise<Fetched> {
  const { source } = objects;
  const startedAt = inputs.now();
  // Only a reconcile that fetches takes a failure out of the source's status.
  if (conditionsOf(source).some(({ reason }) => reason === FETCH_FAILED)) inputs.reconcileAtInterval?.();
  const ofSource = await requestOf(objects, inputs).catch(async (error: unknown) => {
    if (error instanceof Blocked) await writeStatus(source, { failure: error, fetched: false }, inputs);
    throw error;
  });
  // A signature that one chart asks for says nothing of the repository that it shares with others.
  const sourceVerifies = needsSignature(ofSource.source);
  const request = await withChartKeys(ofSource, objects, inputs);
  const chart = await inputs.chart(request).catch(async (error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    const unsigned = error instanceof VerificationError;
    const reason = unsigned ? VERIFICATION_ERROR : FETCH_FAILED;
    const sourceFailed = unsigned ? sourceVerifies : error instanceof SourceError;
    const failure = sourceFailed ? { reason, message: error.message } : undefined;
    await writeStatus(source, { failure, fetched: false }, inputs);
    const hint =
      failure && isPublished(source)
        ? ' If source-controller is gone, remove status.artifact, and Keelson will fetch the source itself.'
        : '';
    const message = `${titleOf(source)}: ${error.message}${hint}`;
    if (unsigned) throw new Blocked(VERIFICATION_ERROR, message);
    throw new FetchBlocked(failure ? 'SourceNotReady' : 'ArtifactFailed', message);
  });
  const checkedAt = chart.checkedAt ?? inputs.now();
  const verified = sourceVerifies ? `revision ${chart.ociDigest}` : undefined;
  await writeStatus(source, { verified, fetched: checkedAt >= startedAt }, inputs);
  const left = request.frozen ? request.intervalMs : checkedAt + request.intervalMs - inputs.now();
  const published = source.kind === 'OCIRepository' ? stringAt(source, 'status', 'artifact', 'revision') : undefined;
  const ociDigest = chart.ociDigest ?? published?.split('@').at(-1);
  return { chart: { ...chart, ociDigest }, intervalMs: Math.max(left, MIN_INTERVAL_MS) };
}

async function requestOf(objects: ChartObjects, inputs: Inputs): Promise<ChartRequest> {
  const { helmRelease, template, helmChart, source } = objects;
  const from = await chartSourceOf(template, source, inputs);
  const durationAt = (object: JsonObject, ...keys: string[]): number | undefined =>
    parseDuration(stringAt(object, ...keys) ?? '');
  const ofChart = durationAt(template, 'interval') ?? durationAt(helmRelease, 'spec', 'interval');
  // A registry has no index to poll, so there the chart's interval counts.
  const interval = from.kind === 'registry' ? ofChart : durationAt(source, 'spec', 'interval');
  const isArtifact = source.kind === 'OCIRepository' || source.kind === 'ExternalArtifact';
  const followsRevision = isArtifact || (source.kind !== 'HelmRepository' && template.reconcileStrategy === 'Revision');
  // `valuesFile` is from v2beta1, where it comes first.
  const legacy = stringAt(template, 'valuesFile');
  const tokens = [source, helmRelease, helmChart].map((object) => object && tokenOf(object, 'requestedAt'));
  return {
    source: from,
    valuesFiles: [...(legacy ? [legacy] : []), ...stringsAt(template, 'valuesFiles')],
    ignoreMissingValuesFiles: template.ignoreMissingValuesFiles === true,
    reconcileStrategy: followsRevision ? 'Revision' : 'ChartVersion',
    intervalMs: Math.max(interval ?? DEFAULT_MS, MIN_INTERVAL_MS),
    timeoutMs: durationAt(source, 'spec', 'timeout') || DEFAULT_MS,
    refresh: tokens.some(Boolean) ? tokens.join(' ') : undefined,
    frozen: isSuspended(helmChart) || (isSuspended(source) && !isPublished(source)),
  };
}

/** Adds the signature that the chart's own `verify` asks for. */
async function withChartKeys(request: ChartRequest, objects: ChartObjects, inputs: Inputs): Promise<ChartRequest> {
  const { helmRelease, template, source } = objects;
  if (!template.verify) return request;
  const parent = dig(helmRelease, 'spec', 'chartRef') ? 'spec' : 'spec.chart.spec';
  if (request.source.kind !== 'registry')
    throw new Stalled(
      VERIFICATION_ERROR,
      `${parent}.verify needs a HelmRepository of type oci, which ${titleOf(source)} is not. Use one, or remove verify.`,
    );
  // Flux looks beside the HelmChart, which is beside the source.
  const publicKeys = await trustedKeys(template.verify, `${parent}.verify`, source, inputs);
  return { ...request, source: { ...request.source, publicKeys } };
}

/** Reads the source that a HelmRelease names, and throws if it may not use that source's credentials. */
async function referencedSource(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const source = await readSourceOf(helmRelease, inputs);
  const isForeign = refOf(source).namespace !== refOf(helmRelease).namespace;
  if (isForeign && !inputs.trust.trusted && (await isPrivate(source, inputs)))
    throw notTrusted(
      `${referenceIn(helmRelease).field} names ${titleOf(source)}, which uses the credentials of another namespace. ${inputs.trust.advice} to allow it.`,
    );
  return source;
}

/** Anyone could fetch what a source without credentials offers, so sharing that one gives nothing away. */
async function isPrivate(source: JsonObject, inputs: Inputs): Promise<boolean> {
  const origin = source.kind === 'HelmChart' ? await readSourceOf(source, inputs) : source;
  // Only an address shows where the content comes from. An ExternalArtifact has none.
  const hasAddress = Boolean(dig(origin, 'spec', 'url') ?? dig(origin, 'spec', 'endpoint'));
  const usesCloudIdentity = (stringAt(origin, 'spec', 'provider') ?? 'generic') !== 'generic';
  const hasUserInUrl = /^[^/]*\/\/[^/]*@/.test(stringAt(origin, 'spec', 'url') ?? '');
  return !hasAddress || usesCloudIdentity || hasUserInUrl || CREDENTIAL_FIELDS.some((key) => dig(origin, 'spec', key));
}

/** Reads the source to build a HelmChart from. It waits instead if source-controller has either of the two. */
async function sourceOfHelmChart(helmChart: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const leftToController = (claimed: JsonObject): Blocked =>
    new Stalled(
      'SourceNotReady',
      `${titleOf(helmChart)} has no artifact from source-controller yet. If that is gone, create ${titleOf(claimed)} again.`,
    );
  if (belongsToSourceController(helmChart)) throw leftToController(helmChart);
  assertUsable(helmChart);
  const source = await readSourceOf(helmChart, inputs);
  if (belongsToSourceController(source)) throw leftToController(source);
  return source;
}

/** Returns the reference from a HelmChart or a HelmRelease to its source. `field` names it for messages. */
function referenceIn(from: JsonObject): { ref: JsonObject; field: string } {
  if (from.kind === 'HelmChart')
    return { ref: objectAt(from, 'spec', 'sourceRef'), field: `spec.sourceRef of ${titleOf(from)}` };
  const field = dig(from, 'spec', 'chartRef') ? 'spec.chartRef' : 'spec.chart.spec.sourceRef';
  return { ref: objectAt(from, ...field.split('.')), field };
}

async function readSourceOf(from: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const { ref, field } = referenceIn(from);
  const own = stringAt(from, 'metadata', 'namespace');
  const [kind, name] = [stringAt(ref, 'kind') ?? '', stringAt(ref, 'name') ?? ''];
  const namespace = stringAt(ref, 'namespace') || own;
  const title = `${kind} ${namespace}/${name}`;
  if (inputs.noCrossNamespaceRefs && namespace !== own)
    throw new Stalled(
      'AccessDenied',
      `${field} names ${title}, and --no-cross-namespace-refs forbids that. Use a source in ${own}.`,
    );
  const source = await inputs.read(sourceKind(kind), { namespace, name });
  if (!source) throw new Blocked('SourceNotReady', `${title} does not exist. Create it, or correct ${field}.`);
  return { ...source, kind };
}
