import { serviceAccountUser } from '../../kube/identity.js';
import type { Target } from '../../lifecycle/desired.js';
import { Blocked, type Inputs, notTrusted, stalledBy } from '../../lifecycle/managed-api.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { checkProviderConfig } from './check.js';
import { destinationOf, providerConfigOf } from './destination.js';
import { releaseOf } from './owners.js';

export async function targetOf(object: JsonObject, inputs: Inputs): Promise<Target> {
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
