import { KeelsonError } from '../../common/errors.js';
import { dig, type JsonObject, numberAt, objectAt, stringAt, stringsAt } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import { isConditionTrue } from '../../kube/conditions.js';
import { Blocked, type Inputs, notTrusted, Stalled } from '../lifecycle/managed-api.js';
import {
  type ArtifactSource,
  type Chart,
  type ChartRequest,
  type ChartSource,
  needsSignature,
} from '../sources/chart-request.js';
import { SourceError, VerificationError } from '../sources/fetching.js';
import { assertUsable, directSource, titleOf, trustedKeys } from './source-request.js';
import { SOURCES, sourceKind } from './source-schemas.js';
import {
  belongsToSourceController,
  FETCH_FAILED,
  isPublished,
  isSuspended,
  readyOf,
  SOURCE_VERIFIED,
  type SourceState,
  sourceStatus,
  tokenOf,
  VERIFICATION_ERROR,
} from './source-status.js';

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

interface Fetched {
  readonly chart: Chart;
  /** How long until the source is due to be asked again. */
  readonly intervalMs: number;
}

/** A failed fetch has one reason on the HelmRelease, and another on the HelmChart. */
class FetchBlocked extends Blocked {
  constructor(
    reason: string,
    message: string,
    readonly reasonOnChart: string,
  ) {
    super(reason, message);
  }
}

/** Fetches the chart that a valid HelmRelease asks for. `ownChart` is the HelmChart made from its `spec.chart`. */
export async function chartOf(helmRelease: JsonObject, inputs: Inputs, ownChart?: JsonObject): Promise<Fetched> {
  const template = objectAt(helmRelease, 'spec', 'chart', 'spec');
  const readObjects = async (): Promise<ChartObjects> => {
    return { helmRelease, template, source: await referencedSource(helmRelease, inputs) };
  };
  if (ownChart && !belongsToSourceController(ownChart)) return fetchFor(ownChart, inputs, readObjects);
  const objects = await readObjects();
  const { source } = objects;
  if (source.kind === 'HelmChart' && !isPublished(source))
    return fetchFor(source, inputs, async () => ({
      helmRelease,
      template: objectAt(source, 'spec'),
      source: await sourceOfHelmChart(source, inputs),
    }));
  return fetchChart(objects, inputs);
}

/** Fetches on behalf of a HelmChart, and puts the outcome in its status. */
async function fetchFor(
  helmChart: JsonObject,
  inputs: Inputs,
  readObjects: () => Promise<ChartObjects>,
): Promise<Fetched> {
  try {
    const objects = await readObjects();
    const fetched = await fetchChart({ ...objects, helmChart }, inputs);
    const { name, version } = fetched.chart;
    const reason = objects.source.kind === 'HelmRepository' ? 'ChartPullSucceeded' : 'ChartPackageSucceeded';
    const success = { reason, message: `Keelson has version ${version} of the chart ${name}.` };
    const verified = objects.template.verify ? `version ${version}` : undefined;
    // All who use a HelmChart share one chart, so a cached one is as good as a fetch.
    await writeStatus(helmChart, { success, verified, fetched: true }, inputs);
    return fetched;
  } catch (error) {
    if (error instanceof Blocked) {
      const reason = error instanceof FetchBlocked ? error.reasonOnChart : error.reason;
      await writeStatus(helmChart, { failure: { reason, message: error.message }, fetched: false }, inputs);
    }
    throw error;
  }
}

async function fetchChart(objects: ChartObjects, inputs: Inputs): Promise<Fetched> {
  const { source } = objects;
  const startedAt = inputs.now();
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
    throw new FetchBlocked(unsigned ? reason : failure ? 'SourceNotReady' : 'ArtifactFailed', message, reason);
  });
  const checkedAt = chart.checkedAt ?? inputs.now();
  const verified = sourceVerifies ? `revision ${chart.ociDigest}` : undefined;
  await writeStatus(source, { verified, fetched: checkedAt >= startedAt }, inputs);
  const left = request.frozen ? request.intervalMs : checkedAt + request.intervalMs - inputs.now();
  const published = source.kind === 'OCIRepository' ? stringAt(source, 'status', 'artifact', 'revision') : undefined;
  const ociDigest = chart.ociDigest ?? published?.split('@').at(-1);
  return { chart: { ...chart, ociDigest }, intervalMs: Math.max(left, MIN_INTERVAL_MS) };
}

async function writeStatus(source: JsonObject, state: SourceState, inputs: Inputs): Promise<void> {
  const fetchedHere = SOURCES.find(({ kind }) => kind === source.kind);
  if (!fetchedHere || isSuspended(source)) return;
  const status = sourceStatus(source, state, inputs.now());
  if (status) await inputs.setStatus(sourceKind(fetchedHere.kind), source, status);
}

async function requestOf(
  { helmRelease, template, helmChart, source }: ChartObjects,
  inputs: Inputs,
): Promise<ChartRequest> {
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
  const publicKeys = await trustedKeys(template.verify, { parent, namespace: refOf(source).namespace }, inputs);
  return { ...request, source: { ...request.source, publicKeys } };
}

async function chartSourceOf(template: JsonObject, source: JsonObject, inputs: Inputs): Promise<ChartSource> {
  const chart = stringAt(template, 'chart');
  const artifact = artifactOf(source);
  if (artifact && source.kind !== 'HelmRepository') return { kind: 'artifact', ...artifact, path: chart };
  const direct = await directSource(source, { chart: chart ?? '.', version: stringAt(template, 'version') }, inputs);
  // The artifact of a HelmRepository is only its index.
  return artifact && direct.kind === 'repository' ? { ...direct, index: artifact } : direct;
}

function artifactOf(source: JsonObject): Omit<ArtifactSource, 'kind'> | undefined {
  const artifact = (key: string): string | undefined => stringAt(source, 'status', 'artifact', key);
  const [url, digest = '', revision] = [artifact('url'), artifact('digest'), artifact('revision')];
  if (!url) return undefined;
  const notReady = (why: string): Blocked => new Blocked('SourceNotReady', `${titleOf(source)} ${why}`);
  if (isSuspended(source)) {
    if (!dig(source, 'spec', 'verify') || isConditionTrue(source, SOURCE_VERIFIED)) return { url, digest, revision };
    throw notReady('is suspended with an artifact that is not verified. Resume it.');
  }
  const ready = readyOf(source);
  if (ready?.status === 'False') throw notReady(`is not ready: ${ready.message ?? ready.reason}`);
  const observed = numberAt(source, 'status', 'observedGeneration');
  if (observed !== undefined && observed < (numberAt(source, 'metadata', 'generation') ?? 0))
    throw notReady('has changed since source-controller published it. If that is gone, remove status.artifact.');
  return { url, digest, revision };
}

/** Reads the source that a HelmRelease names in `chartRef`, or else in its chart's `sourceRef`. */
async function referencedSource(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const path = dig(helmRelease, 'spec', 'chartRef') ? ['spec', 'chartRef'] : ['spec', 'chart', 'spec', 'sourceRef'];
  const source = await readSourceAt(helmRelease, path, path.join('.'), inputs);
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
  const origin =
    source.kind === 'HelmChart' ? await readSourceAt(source, ['spec', 'sourceRef'], field, inputs) : source;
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
  const source = await readSourceAt(
    helmChart,
    ['spec', 'sourceRef'],
    `spec.sourceRef of ${titleOf(helmChart)}`,
    inputs,
  );
  if (belongsToSourceController(source)) throw leftToController(source);
  return source;
}

async function readSourceAt(
  from: JsonObject,
  path: readonly string[],
  field: string,
  inputs: Inputs,
): Promise<JsonObject> {
  const ref = objectAt(from, ...path);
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
