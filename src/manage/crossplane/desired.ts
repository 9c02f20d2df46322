import { dig, type JsonObject, stringAt } from '../../common/json.js';
import { annotationOf, describeRef, refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import { serviceAccountUser } from '../../kube/identity.js';
import { allows, destinationOf, providerConfigOf, releaseOf } from '../../release/owners/crossplane.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { ActionOptions, Desired, InstallOptions, ReleaseTarget, UninstallOptions } from '../lifecycle/desired.js';
import { Blocked, type Inputs, notTrusted, stalledBy } from '../lifecycle/managed-api.js';
import type { Chart } from '../sources/chart-request.js';
import { chartSourceOf, checkProviderConfig, specOf, warningsAboutRelease } from './check.js';
import { References } from './references.js';
import type { Parameters } from './schemas.js';
import { REQUESTED_AT, recordOf } from './status.js';

export async function targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget> {
  const home = refOf(object).namespace;
  const { kind, ...ref } = providerConfigOf(object);
  // The upstream CRD takes any kind, and a misspelt one must not lead to another cluster.
  if (home && (stringAt(object, 'spec', 'providerConfigRef', 'kind') ?? kind.kind) !== kind.kind)
    throw stalledBy([
      { path: ['spec', 'providerConfigRef', 'kind'], message: 'must be ProviderConfig or ClusterProviderConfig.' },
    ]);
  const config = await inputs.read(kind, ref);
  const problems = config ? checkProviderConfig(config) : [];
  if (problems.length > 0) throw stalledBy(problems, { source: describeRef({ kind: kind.kind, ...ref }) });
  const destination = destinationOf(object, () => (config ? [config] : []));
  if (destination.kind === 'unknown') throw new Blocked('ProviderConfigError', destination.reason);

  const { name, namespace } = releaseOf(object);
  const leavesHome = home !== undefined && destination.kind === 'local' && namespace !== home;
  if (leavesHome && inputs.noCrossNamespaceRefs)
    throw new Blocked(
      'AccessDenied',
      `spec.forProvider.namespace names ${namespace}, which --no-cross-namespace-refs forbids. Remove it, or move the Release there.`,
      true,
    );
  // Even with a service account: nothing on the release would show that it is this Release's, so it could not govern it.
  if (leavesHome && !inputs.trust.trusted)
    throw notTrusted(
      `spec.forProvider.namespace names ${namespace}, and a Release in ${home} is trusted only with that namespace. ${inputs.trust.advice} to allow it.`,
    );
  const account = inputs.defaultServiceAccount;
  return {
    name,
    namespace,
    targetNamespace: namespace,
    ...(destination.kind === 'remote' && { kubeconfig: destination.secret }),
    ...(home && account && { actAs: serviceAccountUser(home, account) }),
  };
}

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
const FETCH_TIMEOUT_MS = 60_000;
const INTERVAL_MS = 10 * 60_000;

export async function desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired> {
  const spec = specOf(object);
  const { forProvider, rollbackLimit = 0 } = spec;
  const references = new References(object, inputs);
  const values = await references.values(forProvider);
  const postRendering = await postRenderingOf(forProvider, references);
  const chart = await chartOf(object, forProvider, references, inputs);
  const action = actionOptionsOf(object);
  const release = (by: 'uninstall' | 'rollback'): InstallOptions => ({
    ...action,
    // Like Helm itself, provider-helm installs CRDs only with the first revision.
    crds: forProvider.skipCRDs || by === 'rollback' ? 'Skip' : 'Create',
    otherKindsInCrds: true,
    takeOwnership: forProvider.takeOwnership === true && dig(object, 'status', 'atProvider', 'ownershipTaken') !== true,
    onFailure: { kind: 'remediate', retries: rollbackLimit, by, last: false, untilStored: true },
  });
  // A Release's own namespace exists, and a tenant's account would be refused for trying to create it.
  const { namespace, kubeconfig } = await targetOf(object, inputs);
  const atHome = !kubeconfig && namespace === refOf(object).namespace;
  return {
    chart,
    values,
    secrets: references.secrets,
    warnings: warningsAboutRelease(spec, inputs.helmMajor),
    postRendering,
    maxHistory: forProvider.maxHistory,
    install: { ...release('uninstall'), createNamespace: !forProvider.skipCreateNamespace && !atHome },
    upgrade: release('rollback'),
    rollback: action,
    uninstall: action,
    reinstallOnNewChartName: false,
    may: { install: allows(object, 'Create'), upgrade: allows(object, 'Update') },
    force: false,
    intervalMs: INTERVAL_MS,
  };
}

export async function recipeOf(object: JsonObject, inputs: Inputs): Promise<Recipe> {
  const { forProvider } = specOf(object);
  const references = new References(object, inputs);
  await references.values(forProvider);
  return {
    valuesWith: (inline) => new References(object, inputs).values(forProvider, inline),
    secrets: references.secrets,
    postRendering: await postRenderingOf(forProvider, references),
    chart: () => chartOf(object, forProvider, references, inputs),
  };
}

async function postRenderingOf(forProvider: Parameters, references: References): Promise<PostRendering> {
  const patches = await references.patches(forProvider);
  return { kustomizations: patches.length > 0 ? [{ patches }] : [], labels: {}, annotations: {} };
}

async function chartOf(
  object: JsonObject,
  forProvider: Parameters,
  references: References,
  inputs: Inputs,
): Promise<Chart> {
  return inputs.chart({
    source: chartSourceOf(forProvider, await references.login(forProvider), (name) => pinnedVersion(object, name)),
    intervalMs: INTERVAL_MS,
    timeoutMs: FETCH_TIMEOUT_MS,
    refresh: annotationOf(object, REQUESTED_AT),
  });
}

export function removalOf(object: JsonObject): UninstallOptions | undefined {
  const orphans = stringAt(object, 'spec', 'deletionPolicy') === 'Orphan' || !allows(object, 'Delete');
  return orphans ? undefined : actionOptionsOf(object);
}

/** It does without the schema, so that an invalid Release can be deleted. */
function actionOptionsOf(object: JsonObject): ActionOptions {
  return {
    wait: dig(object, 'spec', 'forProvider', 'wait') === true,
    forceConflicts: dig(object, 'spec', 'forProvider', 'ssaForceConflicts') !== false,
    timeoutMs: parseDuration(stringAt(object, 'spec', 'forProvider', 'waitTimeout') ?? '') || DEFAULT_TIMEOUT_MS,
  };
}

/** provider-helm writes the version that it chose into the spec. Keelson remembers it instead, and leaves the spec alone. */
function pinnedVersion(object: JsonObject, name: string): string | undefined {
  const { chart, version } = recordOf(object);
  if (chart === undefined) return stringAt(object, 'status', 'atProvider', 'version');
  return chart === name ? version : undefined;
}
