import { type Json, listAt, stringAt } from '../common/json.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import { CLUSTER_ROLE_BINDINGS } from '../kube/resource.js';

/** The one namespace whose trust depends on a binding. */
export const FLUX_NAMESPACE = 'flux-system';

/**
 * Says whether someone who can write Secrets in a namespace is a cluster administrator already, since such a person
 * can have a token issued for any account there. Trusting the releases stored there then gives nobody a new right.
 *
 * That holds for `kube-system`, whose accounts run the control plane. It holds for `flux-system` only if an account in
 * it is bound to `cluster-admin`: anyone may have made a namespace of that name.
 */
export class AdminNamespaces {
  /** The binding that last made `flux-system` one. Reading it again is cheaper than listing them all. */
  #bindingName: string | undefined;

  constructor(private readonly client: KubeReader) {}

  /** It asks the server each time. */
  async includes(namespace: string): Promise<boolean> {
    if (namespace !== FLUX_NAMESPACE) return isAdminUnder([], namespace);
    try {
      const name = this.#bindingName;
      if (name && makesAdminIn(namespace, (await this.client.get(CLUSTER_ROLE_BINDINGS, { name })) ?? null))
        return true;
      const binding = (await this.client.list(CLUSTER_ROLE_BINDINGS)).find((one) => makesAdminIn(namespace, one));
      this.#bindingName = stringAt(binding, 'metadata', 'name');
      return binding !== undefined;
    } catch (error) {
      if (hasStatus(error, 403)) return false;
      throw error;
    }
  }
}

/** What `AdminNamespaces` says, for a caller that has the ClusterRoleBindings. */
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
