import { hasStatus } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { type Json, listAt, stringAt } from '../manifest/json.js';

/** The one namespace whose trust depends on a binding. */
export const FLUX_NAMESPACE = 'flux-system';

export const CLUSTER_ROLE_BINDINGS: Resource = {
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
  try {
    return isAdminUnder(namespace === FLUX_NAMESPACE ? await client.list(CLUSTER_ROLE_BINDINGS) : [], namespace);
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}

/** The same, for a caller that has the ClusterRoleBindings. */
export function isAdminUnder(bindings: readonly Json[], namespace: string): boolean {
  if (namespace !== FLUX_NAMESPACE) return namespace === 'kube-system';
  return bindings.some((binding) => makesAdminIn(namespace, binding));
}

/** True for a ClusterRoleBinding that gives `cluster-admin` to a ServiceAccount of the namespace. */
export function makesAdminIn(namespace: string, binding: Json): boolean {
  return stringAt(binding, 'roleRef', 'name') === 'cluster-admin' && namespacesBoundBy(binding).includes(namespace);
}

/** The namespaces of the ServiceAccounts that a binding names, one by one or as a group. */
export function namespacesBoundBy(binding: Json): string[] {
  return listAt(binding, 'subjects').flatMap((subject) => {
    const [kind, name = ''] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
    if (kind === 'ServiceAccount') return stringAt(subject, 'namespace') ?? [];
    return (
      (kind === 'Group' ? /^system:serviceaccounts:(.+)$/ : /^system:serviceaccount:([^:]+):/).exec(name)?.[1] ?? []
    );
  });
}
