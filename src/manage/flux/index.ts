import { messageOf } from '../../common/errors.js';
import { dig, type JsonObject, stringAt, stringifyJson } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import { federatedClusterIn, type KubeconfigRef } from '../../kube/config/remote-cluster.js';
import { serviceAccountUser } from '../../kube/identity.js';
import { destinationOf, HELM_RELEASES, ORIGIN_LABELS, releaseOf } from '../../release/owners/flux.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { Desired, ReleaseTarget } from '../lifecycle/desired.js';
import {
  Blocked,
  CONFIG_MAP_KIND,
  type Inputs,
  type ManagedApi,
  type Management,
  stalledBy,
} from '../lifecycle/managed-api.js';
import { actionsOf, uninstallOptions } from './action-options.js';
import { checkHelmRelease, checkSource, unsupportedIn, warningsAboutHelmRelease } from './check.js';
import { FLUX_CRDS } from './crds.js';
import { type HelmReleaseSpec, helmReleaseSpecSchema, parseHelmReleaseSpec } from './helm-release-schema.js';
import { checkDependencies, healthCheckOf, healthCheckProblems } from './readiness.js';
import { chartOf } from './source-chart.js';
import { keepOwnChart, ownChartOf } from './source-own-chart.js';
import { isRequested } from './source-status.js';
import { historyOf, lacksInventory, progressOf, recordedOf, statusOf } from './status.js';
import { valuesOf } from './values.js';

const HOOKS = { combined: undefined, nohooks: 'untouched', separate: 'apart' } as const;

export function postRenderingOf(helmRelease: JsonObject, spec: HelmReleaseSpec): PostRendering {
  const { name, namespace = '' } = refOf(helmRelease);
  return {
    kustomizations: kustomizationsOf(spec),
    hooks: HOOKS[spec.postRenderStrategy ?? 'combined'],
    labels: { ...spec.commonMetadata?.labels, [ORIGIN_LABELS.name]: name, [ORIGIN_LABELS.namespace]: namespace },
    annotations: spec.commonMetadata?.annotations ?? {},
  };
}

/** One kustomization for each post-renderer. The older patch forms go where kustomize would run them. */
export function kustomizationsOf(spec: Pick<HelmReleaseSpec, 'postRenderers'>): PostRendering['kustomizations'] {
  return (spec.postRenderers ?? []).flatMap(({ kustomize = {} }) => {
    const { patches: inline = [], patchesStrategicMerge = [], patchesJson6902 = [], images = [] } = kustomize;
    const patches = [
      ...patchesStrategicMerge.map((patch) => ({ patch: stringifyJson(patch) })),
      ...inline,
      ...patchesJson6902.map(({ patch, target }) => ({ patch: stringifyJson(patch), target })),
    ];
    return patches.length + images.length > 0 ? [{ patches, images }] : [];
  });
}

export async function recipeOf(helmRelease: JsonObject, inputs: Inputs): Promise<Recipe> {
  const parsed = parseHelmReleaseSpec(helmRelease);
  if (!parsed.ok) throw stalledBy(parsed.problems);
  const spec = parsed.value;
  const { namespace = '' } = refOf(helmRelease);
  return {
    valuesWith: async (values) => (await valuesOf(namespace, { ...spec, values }, inputs)).values,
    secrets: (await valuesOf(namespace, spec, inputs)).secrets,
    postRendering: postRenderingOf(helmRelease, spec),
    chart: async () => (await chartOf(helmRelease, inputs)).chart,
  };
}

const DEFAULT_HISTORY = 5;
const MIN_INTERVAL_MS = 100;

/** A missing ConfigMap is told of when it is needed, since it must not keep the object from being deleted. */
async function checkFederation(ref: KubeconfigRef, inputs: Inputs): Promise<void> {
  const configMap = await inputs.read(CONFIG_MAP_KIND, ref);
  try {
    if (configMap) federatedClusterIn(configMap, ref);
  } catch (error) {
    throw new Blocked('UnsupportedField', messageOf(error), true);
  }
}

async function targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget> {
  const destination = destinationOf(object);
  if (destination.kind === 'unknown') throw new Blocked('InvalidSpec', destination.reason, true);
  if (destination.kind === 'remote' && destination.secret.inConfigMap)
    await checkFederation(destination.secret, inputs);
  const account = stringAt(object, 'spec', 'serviceAccountName') || inputs.defaultServiceAccount;
  return {
    ...releaseOf(object),
    kubeconfig: destination.kind === 'remote' ? destination.secret : undefined,
    actAs: account && serviceAccountUser(refOf(object).namespace ?? '', account),
  };
}

async function desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired> {
  const parsed = parseHelmReleaseSpec(object);
  if (!parsed.ok) throw stalledBy(parsed.problems);
  const spec = parsed.value;
  const refused = unsupportedIn(spec, inputs.helmMajor);
  if (refused.length > 0) throw stalledBy(refused, { reason: 'UnsupportedField' });
  const invalid = healthCheckProblems(spec.healthCheckExprs);
  if (invalid.length > 0) throw stalledBy(invalid, { reason: 'InvalidCELExpression' });
  await checkDependencies(object, spec, inputs);
  const { namespace = '' } = refOf(object);
  const deployedDigest = stringAt(historyOf(object)[0], 'configDigest');
  const { values, secrets, warnings } = await valuesOf(namespace, spec, inputs, deployedDigest);
  const { chart, intervalMs } = await chartOf(object, inputs, await ownChartOf(object, inputs));
  return {
    chart,
    values,
    secrets,
    warnings: [...warningsAboutHelmRelease(spec), ...warnings],
    ...actionsOf(spec),
    postRendering: postRenderingOf(object, spec),
    healthCheck: healthCheckOf(spec.healthCheckExprs),
    maxHistory: spec.maxHistory ?? DEFAULT_HISTORY,
    reinstallOnNewChartName: spec.upgrade?.chartNameChangeStrategy !== 'InPlaceUpdate',
    may: { install: true, upgrade: true },
    force: isRequested(object, 'forceAt'),
    intervalMs: Math.max(MIN_INTERVAL_MS, Math.min(intervalMs, parseDuration(spec.interval ?? '') || intervalMs)),
  };
}

const api: ManagedApi = {
  kind: HELM_RELEASES,
  // Flux's own, so that either controller can finish what the other began.
  finalizer: 'finalizers.fluxcd.io',
  upstream: { manager: 'helm-controller', names: ['helm-controller'] },
  isSuspended: (object) => dig(object, 'spec', 'suspend') === true,
  targetOf,
  keepCompanions: keepOwnChart,
  desiredOf,
  progressOf,
  historyOf: (object) => historyOf(object).map(recordedOf),
  lastMadeOf: (object) => historyOf(object).map(recordedOf)[0]?.revision,
  statusOf,
  lacksInventory,
  installedAt(object, target) {
    const [latest] = historyOf(object);
    const [name, targetNamespace, namespace] = [
      stringAt(latest, 'name'),
      stringAt(latest, 'namespace'),
      stringAt(object, 'status', 'storageNamespace'),
    ];
    return name && targetNamespace && namespace ? { ...target, name, namespace, targetNamespace } : undefined;
  },
  removalOf(object) {
    const { shape } = helmReleaseSpecSchema;
    const read = <T>(schema: { safeParse(value: unknown): { data?: T } }, key: string): T | undefined =>
      schema.safeParse(dig(object, 'spec', key)).data;
    return uninstallOptions({
      timeout: read(shape.timeout, 'timeout'),
      waitStrategy: read(shape.waitStrategy, 'waitStrategy'),
      uninstall: read(shape.uninstall, 'uninstall'),
    });
  },
  vouchedFor: (object) => historyOf(object).flatMap((entry) => stringAt(entry, 'digest') ?? []),
};

export const management: Management = {
  apis: [api],
  crds: FLUX_CRDS,
  inputGroups: /\.toolkit\.fluxcd\.io$/,
  check: (document) => (document.kind === HELM_RELEASES.kind ? checkHelmRelease(document) : checkSource(document)),
  recipeOf,
  upstream: {
    title: "Flux's helm-controller",
    isDeployment: ({ name, images, label }) =>
      (label('app.kubernetes.io/part-of') === 'flux' && label('app.kubernetes.io/component') === 'helm-controller') ||
      images.some((image) => /flux(cd)?[/-]helm-controller($|[-:@])/.test(image)) ||
      // k3s and Rancher have a controller of the same name, for another API.
      (name === 'helm-controller' && !images.some((image) => /(^|\/)(rancher|k3s(-io)?)\//.test(image))),
    isLease: (name) => /(^|-)helm-controller-leader-election/.test(name),
    howToStop: ({ namespace, name }) =>
      `with "kubectl -n ${namespace} scale deployment ${name} --replicas=0", and in whatever installs it`,
  },
};
