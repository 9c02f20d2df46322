import { serviceAccountUser } from '../../kube/service-account.js';
import type { Target } from '../../lifecycle/desired.js';
import { Blocked, type Inputs, stalledBy } from '../../lifecycle/managed-api.js';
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
  if (home && inputs.noCrossNamespaceRefs && destination.kind === 'local' && namespace !== home)
    throw new Blocked(
      'AccessDenied',
      `spec.forProvider.namespace names ${namespace}, which --no-cross-namespace-refs forbids. Remove it, or move the Release there.`,
      true,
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
