import type { ApiKind, Resource } from '../../kube/resource.js';

/** How much of each object a list must bring. `metadata first` is for kinds of which controllers own nearly all. */
type Depth = 'whole' | 'metadata first' | 'metadata';

export interface CandidateKind {
  readonly resource: Resource;
  readonly depth: Depth;
}

const RBAC = 'rbac.authorization.k8s.io/v1';

function kind(apiVersion: string, name: string, depth: Depth, namespaced = true): CandidateKind {
  const plural = `${name.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
  return { resource: { apiVersion, kind: name, plural, namespaced }, depth };
}

/** Every cluster serves these. Those of depth `metadata` can be tied to a release only by its annotations. */
export const CANDIDATE_KINDS: readonly CandidateKind[] = [
  ...['Deployment', 'StatefulSet', 'DaemonSet'].map((name) => kind('apps/v1', name, 'whole')),
  kind('apps/v1', 'ReplicaSet', 'metadata first'),
  kind('batch/v1', 'CronJob', 'whole'),
  kind('batch/v1', 'Job', 'metadata first'),
  kind('v1', 'Pod', 'metadata first'),
  kind('v1', 'Service', 'whole'),
  kind('autoscaling/v2', 'HorizontalPodAutoscaler', 'whole'),
  kind('policy/v1', 'PodDisruptionBudget', 'whole'),
  ...['NetworkPolicy', 'Ingress'].map((name) => kind('networking.k8s.io/v1', name, 'whole')),
  kind(RBAC, 'RoleBinding', 'whole'),
  kind(RBAC, 'ClusterRoleBinding', 'whole', false),
  kind(RBAC, 'Role', 'metadata'),
  ...['ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim'].map((name) => kind('v1', name, 'metadata')),
];

/** A candidate kind of depth `whole`, where it is installed. */
export const HTTP_ROUTE: ApiKind = {
  group: 'gateway.networking.k8s.io',
  kind: 'HTTPRoute',
  versions: ['v1', 'v1beta1'],
};

/** Says whether a stray of the kind with this plural can be a security risk. */
export function mayBeRisk(plural: string): boolean {
  if (['horizontalpodautoscalers', 'poddisruptionbudgets'].includes(plural)) return false;
  return (
    plural === 'httproutes' || CANDIDATE_KINDS.some((one) => one.resource.plural === plural && one.depth !== 'metadata')
  );
}
