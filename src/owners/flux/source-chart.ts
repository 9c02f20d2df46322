import { Blocked, type Inputs } from '../../lifecycle/managed-api.js';
import { type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import type { Chart } from '../../sources/chart-request.js';
import { needsSignature } from '../../sources/chart-request.js';
import { SourceError, VerificationError } from '../../sources/fetching.js';
import { KeelsonError } from '../../util/errors.js';
import { MIN_INTERVAL_MS, type Order, requestOf, withChartKeys } from './source-order.js';
import { referencedSource, sourceOfHelmChart } from './source-references.js';
import { titleOf } from './source-request.js';
import { SOURCES, sourceKind } from './source-schemas.js';
import {
  belongsToSourceController,
  FETCH_FAILED,
  isPublished,
  isSuspended,
  type Observation,
  sourceStatus,
  VERIFICATION_ERROR,
} from './source-status.js';

interface Fetched {
  readonly chart: Chart;
  /** How long until the source is due to be asked again. */
  readonly intervalMs: number;
}

/** Blocks the HelmRelease for one reason, and shows on the HelmChart as another. */
class FetchBlocked extends Blocked {
  constructor(
    reason: string,
    message: string,
    readonly reasonOnChart: string,
  ) {
    super(reason, message);
  }
}

/** The chart that a valid HelmRelease asks for. `ownChart` is the HelmChart that was made from its `spec.chart`. */
export async function chartOf(helmRelease: JsonObject, inputs: Inputs, ownChart?: JsonObject): Promise<Fetched> {
  const template = objectAt(helmRelease, 'spec', 'chart', 'spec');
  const orderOf = async (): Promise<Order> => ({
    helmRelease,
    template,
    source: await referencedSource(helmRelease, inputs),
  });
  if (ownChart && !belongsToSourceController(ownChart)) return fetchFor(ownChart, inputs, orderOf);
  const order = await orderOf();
  const { source } = order;
  if (source.kind === 'HelmChart' && !isPublished(source))
    return fetchFor(source, inputs, async () => ({
      helmRelease,
      template: objectAt(source, 'spec'),
      source: await sourceOfHelmChart(source, inputs),
    }));
  return fetchChart(order, inputs);
}

/** Fetches on behalf of a HelmChart, and puts the outcome in its status. */
async function fetchFor(helmChart: JsonObject, inputs: Inputs, orderOf: () => Promise<Order>): Promise<Fetched> {
  try {
    const order = await orderOf();
    const fetched = await fetchChart({ ...order, helmChart }, inputs);
    const { name, version } = fetched.chart;
    const reason = order.source.kind === 'HelmRepository' ? 'ChartPullSucceeded' : 'ChartPackageSucceeded';
    const success = { reason, message: `Keelson has version ${version} of the chart ${name}.` };
    const verified = order.template.verify ? `version ${version}` : undefined;
    // All who use a HelmChart share one chart, so a cached one is as good as a fetch.
    await report(helmChart, { success, verified, fetched: true }, inputs);
    return fetched;
  } catch (error) {
    if (error instanceof Blocked) {
      const reason = error instanceof FetchBlocked ? error.reasonOnChart : error.reason;
      await report(helmChart, { failure: { reason, message: error.message }, fetched: false }, inputs);
    }
    throw error;
  }
}

async function fetchChart(order: Order, inputs: Inputs): Promise<Fetched> {
  const { source } = order;
  const startedAt = inputs.now();
  const ofSource = await requestOf(order, inputs).catch(async (error: unknown) => {
    if (error instanceof Blocked) await report(source, { failure: error, fetched: false }, inputs);
    throw error;
  });
  // A signature that one chart asks for says nothing of the repository that it shares with others.
  const sourceVerifies = needsSignature(ofSource.source);
  const request = await withChartKeys(ofSource, order, inputs);
  const chart = await inputs.chart(request).catch(async (error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    const unsigned = error instanceof VerificationError;
    const reason = unsigned ? VERIFICATION_ERROR : FETCH_FAILED;
    const sourceFailed = unsigned ? sourceVerifies : error instanceof SourceError;
    const failure = sourceFailed ? { reason, message: error.message } : undefined;
    await report(source, { failure, fetched: false }, inputs);
    const hint =
      failure && isPublished(source)
        ? ' If source-controller is gone, remove status.artifact, and Keelson will fetch the source itself.'
        : '';
    const message = `${titleOf(source)}: ${error.message}${hint}`;
    throw new FetchBlocked(unsigned ? reason : failure ? 'SourceNotReady' : 'ArtifactFailed', message, reason);
  });
  const checkedAt = chart.checkedAt ?? inputs.now();
  const verified = sourceVerifies ? `revision ${chart.ociDigest}` : undefined;
  await report(source, { verified, fetched: checkedAt >= startedAt }, inputs);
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
