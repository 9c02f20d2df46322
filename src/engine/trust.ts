import type { Resource } from '../kube/resource.js';
import { type Json, listAt, stringsAt } from '../manifest/json.js';
import { groupOf, type ObjectRef } from '../manifest/object.js';
import type { Settings } from '../policy/settings.js';
import { matchesAnyGlob } from '../util/glob.js';
import type { ReleaseContext } from './context.js';

const DEFAULT_TRUST = ['kube-system', 'flux-system'] as const;

/** What `edit` may write in a stock cluster, for when the ClusterRole itself cannot be read. */
const STOCK_EDIT_RULES: Json[] = Object.entries({
  '': 'configmaps persistentvolumeclaims pods replicationcontrollers secrets serviceaccounts services',
  apps: 'daemonsets deployments replicasets statefulsets',
  autoscaling: 'horizontalpodautoscalers',
  batch: 'cronjobs jobs',
  'coordination.k8s.io': 'leases',
  'networking.k8s.io': 'ingresses networkpolicies',
  policy: 'poddisruptionbudgets',
}).map(([group, resources]) => ({ apiGroups: [group], resources: resources.split(' '), verbs: ['*'] }));

export function isTrusted(namespace: string, named: boolean, trust: readonly string[], settings: Settings): boolean {
  return named || (settings.trusted ?? matchesAnyGlob([...DEFAULT_TRUST, ...trust], namespace));
}

/** Whoever can write Secrets can forge a release, so an untrusted one gets only what such a person could do anyway. */
export async function distrustOf(
  { cluster, release, trusted, settings }: ReleaseContext,
  ref: ObjectRef,
  resource: Resource,
): Promise<string | undefined> {
  if (trusted) return undefined;
  const wayOut =
    settings.trusted === false
      ? 'A policy sets trusted: false; change that to allow it.'
      : `Pass --trust ${release.namespace} to allow it.`;
  if (ref.namespace !== release.namespace)
    return `The release is not trusted to write outside the namespace ${release.namespace}. ${wayOut}`;
  const rules = await cluster.editRules();
  const allows = (verb: string): boolean =>
    (rules.length > 0 ? rules : STOCK_EDIT_RULES).some((rule) => {
      const has = (key: string, value: string): boolean =>
        stringsAt(rule, key).some((one) => one === '*' || one === value);
      return (
        has('apiGroups', groupOf(resource.apiVersion)) &&
        has('resources', resource.plural) &&
        has('verbs', verb) &&
        listAt(rule, 'resourceNames').length === 0
      );
    });
  return allows('update') && allows('create')
    ? undefined
    : `The release is not trusted to write a ${ref.kind}, which the "edit" ClusterRole may not. ${wayOut}`;
}
