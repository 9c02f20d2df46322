import { hasStatus } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { type Json, listAt, stringAt } from '../manifest/json.js';

const CLUSTER_ROLE_BINDINGS: Resource = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRoleBinding',
  plural: 'clusterrolebindings',
  namespaced: false,
};

/**
 * Says whether someone who can write Secrets in the namespace is a cluster administrator already, since such a person
 * can have a token issued for any account there. Trusting the releases stored there then gives nobody a new right.
 *
 * That holds for `kube-system`, whose accounts run the control plane. It holds for `flux-system` only if an account in
 * it is bound to `cluster-admin`: anyone may have made a namespace of that name.
 */
export async function isAdminNamespace(client: KubeReader, namespace: string): Promise<boolean> {
  if (namespace !== 'flux-system') return namespace === 'kube-system';
  try {
    return (await client.list(CLUSTER_ROLE_BINDINGS)).some((binding) => makesAdminIn(namespace, binding));
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}

/** True for a ClusterRoleBinding that gives `cluster-admin` to a ServiceAccount of the namespace. */
export function makesAdminIn(namespace: string, binding: Json): boolean {
  if (stringAt(binding, 'roleRef', 'name') !== 'cluster-admin') return false;
  return listAt(binding, 'subjects').some((subject) => {
    const [kind, name = ''] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
    if (kind === 'ServiceAccount') return stringAt(subject, 'namespace') === namespace;
    return kind === 'Group'
      ? name === `system:serviceaccounts:${namespace}`
      : name.startsWith(`system:serviceaccount:${namespace}:`);
  });
}
