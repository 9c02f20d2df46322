import { dig, entriesOf, equal, type Json, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { isTerminating, labelOf, refOf, uidOf } from '../../common/object.js';
import { unlessForbidden } from '../../kube/api-error.js';
import type { Resource, Target } from '../../kube/resource.js';
import { withoutNulls } from '../../policy/validate.js';
import type { Cluster } from '../../release/cluster.js';
import { ORIGIN_LABELS } from '../../release/owners/flux.js';
import { Blocked, type Dependents, type Inputs, notTrusted } from '../lifecycle/managed-api.js';
import { parseHelmReleaseSpec } from './helm-release-schema.js';
import { sourceKind } from './source-schemas.js';

const HELM_CHARTS = sourceKind('HelmChart');
export const HELM_CONTROLLER = 'helm-controller';

/**
 * Keeps the HelmChart that Flux makes from `spec.chart`. Keelson needs none to fetch a chart, so it makes one only
 * to carry `chart.metadata` or the SourceVerified condition. One that is there already is kept up to date.
 */
export async function syncOwnChart(helmRelease: JsonObject, inputs: Inputs, dependents: Dependents): Promise<void> {
  const { home, client, record } = dependents;
  const isDeleted = isTerminating(helmRelease);
  if (!isDeleted && !parseHelmReleaseSpec(helmRelease).ok) return;
  const place = placeOf(helmRelease, inputs);
  const [namespace, name] = stringAt(helmRelease, 'status', 'helmChart')?.split('/') ?? [];
  const recorded = namespace && name ? { namespace, name } : undefined;
  const remove = async (where: Required<Target>): Promise<void> => {
    const old = await inputs.read(HELM_CHARTS, where);
    if (old && isOwnedBy(helmRelease, old))
      await client.delete(await helmChartsIn(home), refOf(old), { uid: uidOf(old) });
  };
  if (recorded && !equal(recorded, place)) {
    await remove(recorded);
    await record({ helmChart: undefined });
  }
  if (!place) return;
  if (isDeleted) return remove(place);

  const present = await inputs.read(HELM_CHARTS, place);
  if (!present && !needsOwnChart(helmRelease)) return record({ helmChart: undefined });
  const helmChart = `${place.namespace}/${place.name}`;
  if (present && !isOwnedBy(helmRelease, present))
    throw new Blocked('HelmChartTaken', `HelmChart ${helmChart} is not this HelmRelease's. Rename one of the two.`);
  const wanted = ownChartFor(helmRelease, place);
  if (!present || !isUpToDate(present, wanted)) {
    if (!inputs.trust.trusted && place.namespace !== refOf(helmRelease).namespace)
      throw notTrusted(
        `HelmChart ${helmChart} is not written, since it is in another namespace. ${inputs.trust.advice} to allow it.`,
      );
    const resource = await helmChartsIn(home);
    const body = { ...wanted, apiVersion: resource.apiVersion, kind: resource.kind };
    await client.patch(resource, place, 'apply', body, { fieldManager: HELM_CONTROLLER, force: true });
  }
  await record({ helmChart });
}

/** Returns the HelmChart that `syncOwnChart` keeps, if there is one. */
export async function ownChartOf(helmRelease: JsonObject, inputs: Inputs): Promise<JsonObject | undefined> {
  const place = placeOf(helmRelease, inputs);
  // syncOwnChart has warned of a refusal, and the release does not depend on the HelmChart.
  const found = place && (await unlessForbidden(inputs.read(HELM_CHARTS, place)));
  return found && isOwnedBy(helmRelease, found) ? found : undefined;
}

async function helmChartsIn(home: Cluster): Promise<Resource> {
  const resource = await home.find(HELM_CHARTS);
  if (resource) return resource;
  throw new Blocked('CRDMissing', 'No HelmChart can be made without its CRD. Apply those of "keelson crds" again.');
}

function needsOwnChart(helmRelease: JsonObject): boolean {
  const chart = objectAt(helmRelease, 'spec', 'chart');
  const carried = [dig(chart, 'metadata', 'labels'), dig(chart, 'metadata', 'annotations')].flatMap(entriesOf);
  return carried.length > 0 || Boolean(dig(chart, 'spec', 'verify'));
}

/** Locates the HelmChart beside its source, under Flux's name for it, unless none is needed or may be read there. */
function placeOf(helmRelease: JsonObject, { noCrossNamespaceRefs }: Inputs): Required<Target> | undefined {
  if (!dig(helmRelease, 'spec', 'chart')) return undefined;
  if (!needsOwnChart(helmRelease) && !stringAt(helmRelease, 'status', 'helmChart')) return undefined;
  const { namespace: own = '', name } = refOf(helmRelease);
  const namespace = stringAt(helmRelease, 'spec', 'chart', 'spec', 'sourceRef', 'namespace') || own;
  return noCrossNamespaceRefs && namespace !== own ? undefined : { namespace, name: `${own}-${name}` };
}

/** Returns the labels with which Flux marks what it makes for a HelmRelease. */
export function originLabels(helmRelease: JsonObject): Record<string, string> {
  const { namespace = '', name } = refOf(helmRelease);
  return { [ORIGIN_LABELS.name]: name, [ORIGIN_LABELS.namespace]: namespace };
}

function isOwnedBy(helmRelease: JsonObject, helmChart: JsonObject): boolean {
  return Object.entries(originLabels(helmRelease)).every(([key, value]) => labelOf(helmChart, key) === value);
}

function ownChartFor(helmRelease: JsonObject, place: Required<Target>): JsonObject {
  const chart = objectAt(withoutNulls(objectAt(helmRelease, 'spec')), 'chart');
  const { valuesFile, ...spec } = objectAt(chart, 'spec');
  const { kind, name } = objectAt(spec, 'sourceRef');
  const valuesFiles = [...(valuesFile ? [valuesFile] : []), ...listAt(spec, 'valuesFiles')];
  return {
    metadata: {
      ...place,
      labels: { ...objectAt(chart, 'metadata', 'labels'), ...originLabels(helmRelease) },
      annotations: dig(chart, 'metadata', 'annotations'),
    },
    spec: {
      ...spec,
      sourceRef: { kind, name },
      interval: spec.interval ?? dig(helmRelease, 'spec', 'interval'),
      valuesFiles: valuesFiles.length > 0 ? valuesFiles : undefined,
      verify: spec.verify && { provider: 'cosign', ...objectAt(spec, 'verify') },
    },
  };
}

/** Checks that an apply would change nothing: every wanted value is there, and none is left from an earlier one. */
function isUpToDate(present: JsonObject, wanted: JsonObject): boolean {
  const applied: Json | undefined = listAt(present, 'metadata', 'managedFields').find(
    (entry) => stringAt(entry, 'manager') === HELM_CONTROLLER && stringAt(entry, 'operation') === 'Apply',
  );
  return [['metadata', 'labels'], ['metadata', 'annotations'], ['spec']].every((path) => {
    const entries = entriesOf(dig(wanted, ...path));
    const owned = Object.keys(objectAt(applied, 'fieldsV1', ...path.map((key) => `f:${key}`)));
    return (
      entries.every(([key, value]) => equal(dig(present, ...path, key), value)) &&
      owned.every((field) => field === '.' || entries.some(([key]) => field === `f:${key}`))
    );
  });
}
