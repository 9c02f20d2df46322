import { isConditionTrue } from '../../kube/conditions.js';
import { Blocked, type Inputs } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject, numberAt, stringAt, stringsAt } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { ChartRequest, ChartSource } from '../../sources/chart-request.js';
import { parseDuration } from '../../util/duration.js';
import { tokenOf } from './requests.js';
import { directSource, titleOf } from './source-request.js';
import { isPublished, isSuspended, readyOf, SOURCE_VERIFIED, VERIFICATION_ERROR } from './source-status.js';
import { trustedKeys } from './source-verify.js';

const DEFAULT_MS = 60_000;
export const MIN_INTERVAL_MS = 1000;

/** The objects that together say which chart is wanted. */
export interface Order {
  readonly helmRelease: JsonObject;
  /** The `spec` of a HelmChart, or `spec.chart.spec`. Empty if the source is itself the chart. */
  readonly template: JsonObject;
  /** The one in `chartRef` or the HelmRelease's own, unless source-controller builds it. */
  readonly helmChart?: JsonObject;
  readonly source: JsonObject;
}

export async function requestOf(
  { helmRelease, template, helmChart, source }: Order,
  inputs: Inputs,
): Promise<ChartRequest> {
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
export async function withChartKeys(request: ChartRequest, order: Order, inputs: Inputs): Promise<ChartRequest> {
  const { helmRelease, template, source } = order;
  if (!template.verify) return request;
  const parent = dig(helmRelease, 'spec', 'chartRef') ? 'spec' : 'spec.chart.spec';
  if (request.source.kind !== 'registry')
    throw new Blocked(
      VERIFICATION_ERROR,
      `${parent}.verify needs a HelmRepository of type oci, which ${titleOf(source)} is not. Use one, or remove verify.`,
      true,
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

function artifactOf(source: JsonObject): { url: string; digest: string; revision?: string } | undefined {
  const [url, digest = '', revision] = ['url', 'digest', 'revision'].map((key) =>
    stringAt(source, 'status', 'artifact', key),
  );
  if (!url) return undefined;
  if (isSuspended(source)) {
    if (!dig(source, 'spec', 'verify') || isConditionTrue(source, SOURCE_VERIFIED)) return { url, digest, revision };
    throw new Blocked(
      'SourceNotReady',
      `${titleOf(source)} is suspended with an artifact that is not verified. Resume it.`,
    );
  }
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
