import type { Resource } from '../kube/resource.js';
import { type Json, listAt, stringsAt } from '../manifest/json.js';
import { groupOf } from '../manifest/object.js';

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

/** `rules` are those of the `edit` ClusterRole; none if it cannot be read. */
export function editMayWrite(rules: readonly Json[], { apiVersion, plural }: Resource): boolean {
  return ['update', 'create'].every((verb) =>
    (rules.length > 0 ? rules : STOCK_EDIT_RULES).some((rule) => {
      const has = (key: string, value: string): boolean =>
        stringsAt(rule, key).some((one) => one === '*' || one === value);
      return (
        has('apiGroups', groupOf(apiVersion)) &&
        has('resources', plural) &&
        has('verbs', verb) &&
        listAt(rule, 'resourceNames').length === 0
      );
    }),
  );
}
