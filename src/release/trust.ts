import { type Json, listAt, stringAt } from '../common/json.js';

/** The one namespace whose trust depends on a binding. */
export const FLUX_NAMESPACE = 'flux-system';

/**
 * Checks whether someone who can write Secrets in a namespace is a cluster administrator already, since such a person
 * can have a token issued for any account there. Trusting the releases stored there then gives nobody a new right.
 *
 * That holds for `kube-system`, whose accounts run the control plane. It holds for `flux-system` only if one of the
 * `bindings` gives `cluster-admin` to an account in it: anyone may have made a namespace of that name.
 */
export function isAdminUnder(bindings: readonly Json[], namespace: string): boolean {
  if (namespace !== FLUX_NAMESPACE) return namespace === 'kube-system';
  return bindings.some((binding) => makesAdminIn(namespace, binding));
}

/** Checks whether a ClusterRoleBinding gives `cluster-admin` to a ServiceAccount of the namespace. */
export function makesAdminIn(namespace: string, binding: Json): boolean {
  return stringAt(binding, 'roleRef', 'name') === 'cluster-admin' && namespacesBoundBy(binding).includes(namespace);
}

/** Returns the namespaces of the ServiceAccounts that a binding names, one by one or as a group. */
export function namespacesBoundBy(binding: Json): string[] {
  return listAt(binding, 'subjects').flatMap((subject) => {
    const [kind, name = ''] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
    if (kind === 'ServiceAccount') return stringAt(subject, 'namespace') ?? [];
    const pattern = kind === 'Group' ? /^system:serviceaccounts:(.+)$/ : /^system:serviceaccount:([^:]+):/;
    return pattern.exec(name)?.[1] ?? [];
  });
}
