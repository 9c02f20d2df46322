import { Blocked, type Inputs, unsupported } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject, stringAt } from '../../manifest/json.js';
import type { Chart } from '../../sources/chart.js';
import type { ChartRequest } from '../../sources/chart-request.js';
import { SourceError } from '../../sources/fetching.js';
import { KeelsonError } from '../../util/errors.js';
import { MIN_INTERVAL_MS, type Order, requestOf } from './source-order.js';
import { referencedSource, sourceOfHelmChart } from './source-references.js';
import { titleOf } from './source-request.js';
import { SOURCES, sourceKind } from './source-schemas.js';
import { FETCH_FAILED, isPublished, isSuspended, type Observation, sourceStatus } from './source-status.js';

interface Fetched {
  readonly chart: Chart;
  /** How long until the source is due to be asked again. */
  readonly intervalMs: number;
}

/** The chart that a valid HelmRelease asks for. */
export async function chartOf(helmRelease: JsonObject, inputs: Inputs): Promise<Fetched> {
  if (dig(helmRelease, 'spec', 'chart', 'spec', 'verify')) throw unsupported('spec.chart.spec.verify');
  const referenced = await referencedSource(helmRelease, inputs);
  if (referenced.kind !== 'HelmChart' || isPublished(referenced))
    return fetchChart({ helmRelease, source: referenced }, inputs);
  try {
    const source = await sourceOfHelmChart(referenced, inputs);
    const fetched = await fetchChart({ helmRelease, helmChart: referenced, source }, inputs);
    const { name, version } = fetched.chart;
    const reason = source.kind === 'HelmRepository' ? 'ChartPullSucceeded' : 'ChartPackageSucceeded';
    const success = { reason, message: `Keelson has version ${version} of the chart ${name}.` };
    // All who use a HelmChart share one chart, so a cached one is as good as a fetch.
    await report(referenced, { success, fetched: true }, inputs);
    return fetched;
  } catch (error) {
    if (error instanceof Blocked) {
      const reason = error instanceof FetchBlocked ? FETCH_FAILED : error.reason;
      await report(referenced, { failure: { reason, message: error.message }, fetched: false }, inputs);
    }
    throw error;
  }
}

/** The objects are in order, and the fetch failed. */
class FetchBlocked extends Blocked {}

async function fetchChart(order: Order, inputs: Inputs): Promise<Fetched> {
  const { source } = order;
  const startedAt = inputs.now();
  let request: ChartRequest;
  let chart: Chart;
  try {
    request = await requestOf(order, inputs);
  } catch (error) {
    if (error instanceof Blocked) await report(source, { failure: error, fetched: false }, inputs);
    throw error;
  }
  try {
    chart = await inputs.chart(request);
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    const failure = error instanceof SourceError ? { reason: FETCH_FAILED, message: error.message } : undefined;
    await report(source, { failure, fetched: false }, inputs);
    const hint =
      failure && isPublished(source)
        ? ' If source-controller is gone, remove status.artifact, and Keelson will fetch the source itself.'
        : '';
    throw new FetchBlocked(
      failure ? 'SourceNotReady' : 'ArtifactFailed',
      `${titleOf(source)}: ${error.message}${hint}`,
    );
  }
  const checkedAt = chart.checkedAt ?? inputs.now();
  await report(source, { fetched: checkedAt >= startedAt }, inputs);
  const left = request.frozen ? request.intervalMs : checkedAt + request.intervalMs - inputs.now();
  const published = source.kind === 'OCIRepository' ? stringAt(source, 'status', 'artifact', 'revision') : undefined;
  const ociDigest = chart.ociDigest ?? published?.split('@').at(-1);
  return { chart: { ...chart, ociDigest }, intervalMs: Math.max(left, MIN_INTERVAL_MS) };
}

async function report(source: JsonObject, observation: Observation, inputs: Inputs): Promise<void> {
  const fetchedHere = SOURCES.find(({ kind }) => kind === source.kind);
  if (!fetchedHere || isSuspended(source)) return;
  const status = sourceStatus(source, observation, inputs.now());
  if (status) await inputs.setStatus(sourceKind(fetchedHere.kind), source, status);
}
