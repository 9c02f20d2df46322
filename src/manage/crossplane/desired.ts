import { dig, type JsonObject, stringAt } from '../../common/json.js';
import { describeRef, refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import { serviceAccountUser } from '../../kube/identity.js';
import { allows, destinationOf, providerConfigOf, releaseOf } from '../../release/owners/crossplane.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { ActionOptions, Desired, InstallOptions, ReleaseTarget, UninstallOptions } from '../lifecycle/desired.js';
import { Blocked, type Inputs, notTrusted, Stalled } from '../lifecycle/managed-api.js';
import { problemIf, stallOn } from '../lifecycle/validation.js';
import { checkProviderConfig, specOf, warningsAboutRelease } from './check.js';
import { INTERVAL_MS, References } from './references.js';

const DEFAULT_TIMEOUT_MS = 5 * 60_000;

/** Locates the release of a Release, and throws if the Release may not reach that far. */
export async function targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget> {
  const home = refOf(object).namespace;
  const { kind, ...ref } = providerConfigOf(object);
  // The upstream CRD takes any kind, and a misspelt one must not lead to another cluster.
  const isMisspelt = home && (stringAt(object, 'spec', 'providerConfigRef', 'kind') ?? kind.kind) !== kind.kind;
  stallOn(
    problemIf(isMisspelt, ['spec', 'providerConfigRef', 'kind'], 'must be ProviderConfig or ClusterProviderConfig.'),
  );
  const config = await inputs.read(kind, ref);
  if (config) stallOn(checkProviderConfig(config), { source: describeRef({ kind: kind.kind, ...ref }) });
  const destination = destinationOf(object, () => (config ? [config] : []));
  if (destination.kind === 'unknown') throw new Blocked('ProviderConfigError', destination.reason);

  const { name, namespace } = releaseOf(object);
  const leavesHome = home !== undefined && destination.kind === 'local' && namespace !== home;
  if (leavesHome && inputs.noCrossNamespaceRefs)
    throw new Stalled(
      'AccessDenied',
      `spec.forProvider.namespace names ${namespace}, which --no-cross-namespace-refs forbids. Remove it, or move the Release there.`,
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

/** Works out what a Release asks for, and fetches its chart. */
export async function desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired> {
  const spec = specOf(object);
  const { forProvider, rollbackLimit = 0 } = spec;
  const references = new References(object, inputs);
  const values = await references.values(forProvider);
  const postRendering = await references.postRendering(forProvider);
  const chart = await references.chart(forProvider);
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

/** Returns how a Release renders its release, for `plan` and `keep`. */
export async function recipeOf(object: JsonObject, inputs: Inputs): Promise<Recipe> {
  const { forProvider } = specOf(object);
  const references = new References(object, inputs);
  await references.values(forProvider);
  return {
    valuesWith: (inline) => new References(object, inputs).values(forProvider, inline),
    secrets: references.secrets,
    postRendering: await references.postRendering(forProvider),
    chart: () => references.chart(forProvider),
  };
}

/** Returns how to uninstall the release of a deleted Release, or undefined if it is to be orphaned. */
export function removalOf(object: JsonObject): UninstallOptions | undefined {
  const orphans = stringAt(object, 'spec', 'deletionPolicy') === 'Orphan' || !allows(object, 'Delete');
  return orphans ? undefined : actionOptionsOf(object);
}

/** Reads the options without the schema, so that an invalid Release can be deleted. */
function actionOptionsOf(object: JsonObject): ActionOptions {
  return {
    wait: dig(object, 'spec', 'forProvider', 'wait') === true,
    forceConflicts: dig(object, 'spec', 'forProvider', 'ssaForceConflicts') !== false,
    timeoutMs: parseDuration(stringAt(object, 'spec', 'forProvider', 'waitTimeout') ?? '') || DEFAULT_TIMEOUT_MS,
  };
}
