import { Blocked, type Inputs, unsupported } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject, numberAt, objectAt, stringAt, stringsAt } from '../../manifest/json.js';
import type { Chart } from '../../sources/chart.js';
import type { ChartRequest, ChartSource } from '../../sources/chart-request.js';
import { SourceError } from '../../sources/fetching.js';
import { parseDuration } from '../../util/duration.js';
import { KeelsonError } from '../../util/errors.js';
import { tokenOf } from './requests.js';
import { directSource, titleOf } from './source-request.js';
import { sourceKind } from './source-schemas.js';
import { FETCH_FAILED, type Observation, readyOf, sourceStatus } from './source-status.js';

const DEFAULT_MS = 60_000;
const MIN_INTERVAL_MS = 1000;
const FETCHED_BY_KEELSON = ['HelmRepository', 'OCIRepository', 'GitRepository'];

/** The chart that a valid HelmRelease asks for, and how long until its source is due to be asked again. */
export async function chartOf(helmRelease: JsonObject, inputs: Inputs): Promise<{ chart: Chart; intervalMs: number }> {
  if (dig(helmRelease, 'spec', 'chart', 'spec', 'verify')) throw unsupported('spec.chart.spec.verify');
  const source = await sourceOf(helmRelease, inputs);
  const kind = stringAt(source, 'kind') ?? '';
  const suspended = dig(source, 'spec', 'suspend') === true;
  const report = async (observation: Observation): Promise<void> => {
    if (suspended || !FETCHED_BY_KEELSON.includes(kind)) return;
    const status = sourceStatus(source, observation, inputs.now());
    if (status) await inputs.setStatus(sourceKind(kind), source, status);
  };

  const startedAt = inputs.now();
  let request: ChartRequest;
  let chart: Chart;
  try {
    request = await requestOf(helmRelease, source, inputs);
  } catch (error) {
    if (error instanceof Blocked)
      await report({ failure: { reason: error.reason, message: error.message }, fetched: false });
    throw error;
  }
  try {
    chart = await inputs.chart(request);
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    const failure = error instanceof SourceError ? { reason: FETCH_FAILED, message: error.message } : undefined;
    await report({ failure, fetched: false });
    const hint =
      failure && stringAt(source, 'status', 'artifact', 'url')
        ? ' If source-controller is gone, remove status.artifact, and Keelson will fetch the source itself.'
        : '';
    throw new Blocked(failure ? 'SourceNotReady' : 'ArtifactFailed', `${titleOf(source)}: ${error.message}${hint}`);
  }
  const checkedAt = chart.checkedAt ?? inputs.now();
  await report({ fetched: checkedAt >= startedAt });
  const left = request.frozen ? request.intervalMs : checkedAt + request.intervalMs - inputs.now();
  const published = kind === 'OCIRepository' ? stringAt(source, 'status', 'artifact', 'revision') : undefined;
  const ociDigest = chart.ociDigest ?? published?.split('@').at(-1);
  return { chart: { ...chart, ociDigest }, intervalMs: Math.max(left, MIN_INTERVAL_MS) };
}

async function sourceOf(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject> {
  const path = dig(helmRelease, 'spec', 'chartRef') ? ['spec', 'chartRef'] : ['spec', 'chart', 'spec', 'sourceRef'];
  const ref = objectAt(helmRelease, ...path);
  const own = stringAt(helmRelease, 'metadata', 'namespace');
  const [kind, name] = [stringAt(ref, 'kind') ?? '', stringAt(ref, 'name') ?? ''];
  const namespace = stringAt(ref, 'namespace') || own;
  const title = `${kind} ${namespace}/${name}`;
  if (inputs.noCrossNamespaceRefs && namespace !== own)
    throw new Blocked(
      'AccessDenied',
      `${path.join('.')} names ${title}, and --no-cross-namespace-refs forbids that. Use a source in ${own}.`,
      true,
    );
  const source = await inputs.read(sourceKind(kind), { namespace, name });
  if (!source) throw new Blocked('SourceNotReady', `${title} does not exist. Create it, or correct ${path.join('.')}.`);
  return { ...source, kind };
}

async function requestOf(helmRelease: JsonObject, source: JsonObject, inputs: Inputs): Promise<ChartRequest> {
  const template = objectAt(helmRelease, 'spec', 'chart', 'spec');
  const from = await chartSourceOf(template, source, inputs);
  const durationAt = (object: JsonObject, ...keys: string[]): number | undefined =>
    parseDuration(stringAt(object, ...keys) ?? '');
  const ofChart = durationAt(template, 'interval') ?? durationAt(helmRelease, 'spec', 'interval');
  // A registry has no index to poll, so there the chart's interval counts.
  const interval = from.kind === 'registry' ? ofChart : durationAt(source, 'spec', 'interval');
  const followsRevision =
    source.kind === 'OCIRepository' ||
    source.kind === 'ExternalArtifact' ||
    (source.kind !== 'HelmRepository' && template.reconcileStrategy === 'Revision');
  // `valuesFile` is from v2beta1, where it comes first.
  const legacy = stringAt(template, 'valuesFile');
  const tokens = [tokenOf(source, 'requestedAt'), tokenOf(helmRelease, 'requestedAt')];
  return {
    source: from,
    valuesFiles: [...(legacy ? [legacy] : []), ...stringsAt(template, 'valuesFiles')],
    ignoreMissingValuesFiles: template.ignoreMissingValuesFiles === true,
    reconcileStrategy: followsRevision ? 'Revision' : 'ChartVersion',
    intervalMs: Math.max(interval ?? DEFAULT_MS, MIN_INTERVAL_MS),
    timeoutMs: durationAt(source, 'spec', 'timeout') || DEFAULT_MS,
    refresh: tokens.some(Boolean) ? tokens.join(' ') : undefined,
    frozen: dig(source, 'spec', 'suspend') === true && !stringAt(source, 'status', 'artifact', 'url'),
  };
}

async function chartSourceOf(template: JsonObject, source: JsonObject, inputs: Inputs): Promise<ChartSource> {
  const chart = stringAt(template, 'chart');
  const artifact = artifactOf(source);
  if (artifact && source.kind !== 'HelmRepository') return { kind: 'artifact', ...artifact, path: chart };
  const direct = await directSource(source, { chart: chart ?? '.', version: stringAt(template, 'version') }, inputs);
  // The artifact of a HelmRepository is only its index.
  return artifact && direct.kind === 'repository' ? { ...direct, index: artifact } : direct;
}

function artifactOf(source: JsonObject): { url: string; digest: string; revision?: string } | undefined {
  const [url, digest = '', revision] = ['url', 'digest', 'revision'].map((key) =>
    stringAt(source, 'status', 'artifact', key),
  );
  if (!url) return undefined;
  if (dig(source, 'spec', 'suspend') === true) return { url, digest, revision };
  const ready = readyOf(source);
  if (ready?.status === 'False')
    throw new Blocked('SourceNotReady', `${titleOf(source)} is not ready: ${ready.message ?? ready.reason}`);
  const observed = numberAt(source, 'status', 'observedGeneration');
  if (observed !== undefined && observed < (numberAt(source, 'metadata', 'generation') ?? 0))
    throw new Blocked(
      'SourceNotReady',
      `${titleOf(source)} has changed since source-controller published it. If that is gone, remove status.artifact.`,
    );
  return { url, digest, revision };
}
