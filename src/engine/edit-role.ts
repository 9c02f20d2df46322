import type { Resource } from '../kube/resource.js';
import { type Json, listAt, stringsAt } from '../manifest/json.js';
import { groupOf } from '../manifest/object.js';

const stockRules = (verbs: string[], byGroup: Record<string, string>): Json[] =>
  Object.entries(byGroup).map(([group, resources]) => ({ apiGroups: [group], resources: resources.split(' '), verbs }));

/** What `edit` may do in a stock cluster, for when the ClusterRole itself cannot be read. */
const STOCK_EDIT_RULES: Json[] = [
  ...stockRules(['*'], {
    '': 'configmaps persistentvolumeclaims pods replicationcontrollers secrets serviceaccounts services',
    apps: 'daemonsets deployments replicasets statefulsets',
    autoscaling: 'horizontalpodautoscalers',
    batch: 'cronjobs jobs',
    'coordination.k8s.io': 'leases',
    'networking.k8s.io': 'ingresses networkpolicies',
    policy: 'poddisruptionbudgets',
  }),
  ...stockRules(['get', 'list', 'watch'], {
    '': 'endpoints events limitranges namespaces pods/log resourcequotas',
    apps: 'controllerrevisions',
    'discovery.k8s.io': 'endpointslices',
  }),
];

type Served = Pick<Resource, 'apiVersion' | 'plural'>;

/** `rules` are those of the `edit` ClusterRole; none if it cannot be read. */
export function editMayWrite(rules: readonly Json[], resource: Served): boolean {
  return ['update', 'create'].every((verb) => editMay(rules, verb, resource));
}

export function editMay(rules: readonly Json[], verb: string, { apiVersion, plural }: Served): boolean {
  return (rules.length > 0 ? rules : STOCK_EDIT_RULES).some((rule) => {
    const has = (key: string, value: string): boolean =>
      stringsAt(rule, key).some((one) => one === '*' || one === value);
    return (
      has('apiGroups', groupOf(apiVersion)) &&
      has('resources', plural) &&
      has('verbs', verb) &&
      listAt(rule, 'resourceNames').length === 0
    );
  });
}
