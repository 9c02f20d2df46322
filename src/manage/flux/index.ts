// This folder lets Keelson stand in for Flux's helm-controller, and for source-controller where that is not running.
// Start at `api` below, which translates a HelmRelease for lifecycle/. The source-*.ts files find its chart.
import { messageOf } from '../../common/errors.js';
import { type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import { federatedClusterIn, type KubeconfigRef } from '../../kube/config/remote-cluster.js';
import { serviceAccountUser } from '../../kube/identity.js';
import { destinationOf, HELM_RELEASES, releaseOf } from '../../release/owners/flux.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { Desired, ReleaseTarget } from '../lifecycle/desired.js';
import { CONFIG_MAP_KIND, type Inputs, type ManagedApi, type Management, Stalled } from '../lifecycle/managed-api.js';
import { stallOn, validSpec } from '../lifecycle/validation.js';
import { actionsOf, uninstallOptions } from './action-options.js';
import { checkHelmRelease, checkSource, unsupportedIn, warningsAboutHelmRelease } from './check.js';
import { FLUX_CRDS } from './crds.js';
import { type HelmReleaseSpec, helmReleaseSpecSchema, parseHelmReleaseSpec } from './helm-release-schema.js';
import { checkDependencies, healthCheckOf, healthCheckProblems } from './readiness.js';
import { isSuspended } from './source.js';
import { chartOf } from './source-chart.js';
import { HELM_CONTROLLER, originLabels, ownChartOf, syncOwnChart } from './source-own-chart.js';
import { isRequested } from './source-status.js';
import { historyOf, lacksInventory, progressOf, recordedOf, statusOf } from './status.js';
import { valuesOf } from './values.js';

const HOOKS = { combined: undefined, nohooks: 'untouched', separate: 'apart' } as const;
const DEFAULT_HISTORY = 5;
const MIN_INTERVAL_MS = 100;

const api: ManagedApi = {
  kind: HELM_RELEASES,
  // This is Flux's own finalizer, so that either controller can finish what the other began.
  finalizer: 'finalizers.fluxcd.io',
  upstreamManagers: [HELM_CONTROLLER],
  isSuspended,
  targetOf,
  syncDependents: syncOwnChart,
  desiredOf,
  progressOf,
  historyOf: (object) => historyOf(object).map(recordedOf),
  lastMadeOf: (object) => historyOf(object).map(recordedOf)[0]?.revision,
  statusOf,
  lacksInventory,
  installedAt(object, target) {
    const [latest] = historyOf(object);
    const [name, targetNamespace] = [stringAt(latest, 'name'), stringAt(latest, 'namespace')];
    const namespace = stringAt(object, 'status', 'storageNamespace');
    return name && targetNamespace && namespace ? { ...target, name, namespace, targetNamespace } : undefined;
  },
  removalOf(object) {
    // Each field is read by itself, so that a HelmRelease with another invalid field can be deleted.
    const { shape } = helmReleaseSpecSchema;
    const spec = objectAt(object, 'spec');
    return uninstallOptions({
      timeout: shape.timeout.safeParse(spec.timeout).data,
      waitStrategy: shape.waitStrategy.safeParse(spec.waitStrategy).data,
      uninstall: shape.uninstall.safeParse(spec.uninstall).data,
    });
  },
  releasedDigestsOf: (object) => historyOf(object).flatMap((entry) => stringAt(entry, 'digest') ?? []),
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

async function targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget> {
  const destination = destinationOf(object);
  if (destination.kind === 'unknown') throw new Stalled('InvalidSpec', destination.reason);
  if (destination.kind === 'remote' && destination.secret.inConfigMap)
    await checkFederation(destination.secret, inputs);
  const account = stringAt(object, 'spec', 'serviceAccountName') || inputs.defaultServiceAccount;
  return {
    ...releaseOf(object),
    kubeconfig: destination.kind === 'remote' ? destination.secret : undefined,
    actAs: account && serviceAccountUser(refOf(object).namespace ?? '', account),
  };
}

/** A missing ConfigMap is reported only when it is needed, since it must not block the object's deletion. */
async function checkFederation(ref: KubeconfigRef, inputs: Inputs): Promise<void> {
  const configMap = await inputs.read(CONFIG_MAP_KIND, ref);
  try {
    if (configMap) federatedClusterIn(configMap, ref);
  } catch (error) {
    throw new Stalled('UnsupportedField', messageOf(error));
  }
}

async function desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired> {
  const spec = validSpec(parseHelmReleaseSpec(object));
  stallOn(unsupportedIn(spec, inputs.helmMajor), { reason: 'UnsupportedField' });
  stallOn(healthCheckProblems(spec.healthCheckExprs), { reason: 'InvalidCELExpression' });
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

async function recipeOf(helmRelease: JsonObject, inputs: Inputs): Promise<Recipe> {
  const spec = validSpec(parseHelmReleaseSpec(helmRelease));
  const { namespace = '' } = refOf(helmRelease);
  return {
    valuesWith: async (values) => (await valuesOf(namespace, { ...spec, values }, inputs)).values,
    secrets: (await valuesOf(namespace, spec, inputs)).secrets,
    postRendering: postRenderingOf(helmRelease, spec),
    chart: async () => (await chartOf(helmRelease, inputs)).chart,
  };
}

function postRenderingOf(helmRelease: JsonObject, spec: HelmReleaseSpec): PostRendering {
  return {
    kustomizations: kustomizationsOf(spec),
    hooks: HOOKS[spec.postRenderStrategy ?? 'combined'],
    labels: { ...spec.commonMetadata?.labels, ...originLabels(helmRelease) },
    annotations: spec.commonMetadata?.annotations ?? {},
  };
}

/** Returns one kustomization for each post-renderer. The older patch forms go where kustomize would run them. */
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
