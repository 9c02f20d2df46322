import { equal, field, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import type { Cursor } from './schema.js';

// OpenAPI has few of the defaults of built-in kinds. They matter where an editor owns them: in an atomic list that
// was edited, or after `kubectl replace --force`. A dry run settles any that this table lacks.
type Default = Json | ((parent: JsonObject) => Json | undefined);

function pullPolicy(image = ''): string {
  const tag = /:([^:/]+)$/.exec(image.split('@')[0] ?? '')?.[1];
  return tag === 'latest' || (tag === undefined && !image.includes('@')) ? 'Always' : 'IfNotPresent';
}

const FILE_MODE = { defaultMode: 0o644 };
const RBAC = 'rbac.authorization.k8s.io';
const MATCHING = { matchPolicy: 'Equivalent', namespaceSelector: {}, objectSelector: {} };
const WEBHOOK = { ...MATCHING, failurePolicy: 'Fail', timeoutSeconds: 10 };
const ROLLING = { type: 'RollingUpdate' };

const DEFAULTS: Record<string, Record<string, Default>> = {
  Container: {
    imagePullPolicy: (container) => pullPolicy(stringAt(container, 'image')),
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    resources: {},
  },
  PodSpec: {
    dnsPolicy: 'ClusterFirst',
    restartPolicy: 'Always',
    schedulerName: 'default-scheduler',
    securityContext: {},
    terminationGracePeriodSeconds: 30,
    serviceAccount: (pod) => pod.serviceAccountName,
  },
  Probe: { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 },
  HTTPGetAction: { path: '/', scheme: 'HTTP' },
  ObjectFieldSelector: { apiVersion: 'v1' },
  ResourceFieldSelector: { divisor: '0' },
  SecretVolumeSource: FILE_MODE,
  ConfigMapVolumeSource: FILE_MODE,
  DownwardAPIVolumeSource: FILE_MODE,
  ProjectedVolumeSource: FILE_MODE,
  HostPathVolumeSource: { type: '' },
  ImageVolumeSource: { pullPolicy: (source) => pullPolicy(stringAt(source, 'reference')) },
  ServiceAccountTokenProjection: { expirationSeconds: 3600 },
  DeploymentSpec: { replicas: 1, progressDeadlineSeconds: 600, revisionHistoryLimit: 10 },
  DeploymentStrategy: ROLLING,
  RollingUpdateDeployment: { maxSurge: '25%', maxUnavailable: '25%' },
  DaemonSetSpec: { revisionHistoryLimit: 10 },
  DaemonSetUpdateStrategy: ROLLING,
  RollingUpdateDaemonSet: { maxSurge: 0, maxUnavailable: 1 },
  StatefulSetSpec: { replicas: 1, podManagementPolicy: 'OrderedReady', revisionHistoryLimit: 10 },
  StatefulSetUpdateStrategy: ROLLING,
  RollingUpdateStatefulSetStrategy: { partition: 0, maxUnavailable: 1 },
  StatefulSetPersistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
  JobSpec: {
    backoffLimit: 6,
    completions: 1,
    parallelism: 1,
    completionMode: 'NonIndexed',
    suspend: false,
    manualSelector: false,
    podReplacementPolicy: (job) => (job.podFailurePolicy ? 'Failed' : 'TerminatingOrFailed'),
  },
  PodFailurePolicyOnPodConditionsPattern: { status: 'True' },
  CronJobSpec: { concurrencyPolicy: 'Allow', suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1 },
  ServiceSpec: {
    type: 'ClusterIP',
    sessionAffinity: 'None',
    internalTrafficPolicy: 'Cluster',
    externalTrafficPolicy: 'Cluster',
    allocateLoadBalancerNodePorts: true,
    ipFamilyPolicy: (service) =>
      service.clusterIP === 'None' && !service.selector ? 'RequireDualStack' : 'SingleStack',
  },
  ServicePort: { targetPort: (port) => port.port },
  ClientIPConfig: { timeoutSeconds: 10_800 },
  EndpointPort: { protocol: 'TCP' },
  LimitRangeItem: { default: (limit) => limit.max, defaultRequest: (limit) => limit.default },
  Secret: { type: 'Opaque' },
  PersistentVolumeClaim: { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
  PersistentVolumeClaimSpec: { volumeMode: 'Filesystem' },
  PersistentVolumeClaimStatus: { phase: 'Pending' },
  PersistentVolumeSpec: { volumeMode: 'Filesystem', persistentVolumeReclaimPolicy: 'Retain' },
  StorageClass: { reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' },
  CSIDriverSpec: {
    attachRequired: true,
    podInfoOnMount: false,
    storageCapacity: false,
    requiresRepublish: false,
    seLinuxMount: false,
    fsGroupPolicy: 'ReadWriteOnceWithFSType',
    volumeLifecycleModes: ['Persistent'],
  },
  PriorityClass: { preemptionPolicy: 'PreemptLowerPriority' },
  NetworkPolicySpec: {
    policyTypes: (spec) => (listAt(spec, 'egress').length > 0 ? ['Ingress', 'Egress'] : ['Ingress']),
  },
  NetworkPolicyPort: { protocol: 'TCP' },
  IngressClassParametersReference: { scope: 'Cluster' },
  HorizontalPodAutoscalerSpec: {
    minReplicas: 1,
    targetCPUUtilizationPercentage: 80,
    metrics: [{ type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } } }],
  },
  HPAScalingRules: { selectPolicy: 'Max' },
  RoleRef: { apiGroup: RBAC },
  Subject: { apiGroup: (subject) => (subject.kind === 'ServiceAccount' ? '' : RBAC) },
  ValidatingWebhook: WEBHOOK,
  MutatingWebhook: { ...WEBHOOK, reinvocationPolicy: 'Never' },
  RuleWithOperations: { scope: '*' },
  NamedRuleWithOperations: { scope: '*' },
  MatchResources: MATCHING,
  ValidatingAdmissionPolicySpec: { failurePolicy: 'Fail' },
  ServiceReference: { port: 443 },
  CustomResourceConversion: { strategy: 'None' },
  CustomResourceDefinitionNames: {
    listKind: (names) => `${stringAt(names, 'kind')}List`,
    singular: (names) => stringAt(names, 'kind')?.toLowerCase(),
  },
};

/** A Pod gets these, but a template does not. */
const OF_A_POD: Record<string, Default> = {
  ...DEFAULTS.PodSpec,
  enableServiceLinks: true,
  preemptionPolicy: 'PreemptLowerPriority',
  priority: 0,
};

const DEFAULTED_NAMES = new Set([...Object.values(DEFAULTS), OF_A_POD].flatMap(Object.keys));

/** Checks whether some built-in type has a default for a field of this name. */
export function mayBeDefaulted(name: string): boolean {
  return DEFAULTED_NAMES.has(name);
}

/** Checks whether an update that omits the field keeps its value, so that the default has to be sent. */
export function isKeptIfOmitted({ parent, step }: Cursor): boolean {
  return parent?.schema.typeName === 'ServiceSpec' && step === 'ipFamilyPolicy';
}

/** Returns the server's default for the field `name` of `parent`, where that is known. */
export function defaultOf(at: Cursor, name: string, parent: JsonObject): Json | undefined {
  const schema = at.schema;
  const ofType = schema.typeName === 'PodSpec' && at.path.length === 1 ? OF_A_POD : DEFAULTS[schema.typeName];
  const known = ofType && Object.hasOwn(ofType, name) ? ofType[name] : undefined;
  // The schema of a map's values has a default too, but the server adds no entries to a map.
  if (known === undefined) return schema.isStruct ? schema.field(name).default : undefined;
  return typeof known === 'function' ? known(parent) : known;
}

/**
 * Checks whether a place is in a list item that has the merge key of another, such as a UDP and a TCP port with one
 * number. Helm 3 sends a strategic merge patch, which takes the two for one item and mixes up their fields.
 */
export function sharesMergeKey(at: Cursor, declared: JsonObject): boolean {
  let value: Json | undefined = declared;
  for (const { step, parent } of [at, ...at.ancestors].reverse()) {
    if (step === undefined) continue;
    if (typeof step === 'string') {
      value = field(value, step);
      continue;
    }
    const items: readonly Json[] = listAt(value);
    const key = parent?.schema.mergeKey;
    if (key && items.filter((item) => equal(field(item, key), field(step.item, key))).length > 1) return true;
    value = step.declaredIndex === undefined ? undefined : items[step.declaredIndex];
  }
  return false;
}

/**
 * Gives a Service's port that is about to be restored the node port of its twin: the same number with another protocol.
 * Helm 3 writes a new twin over the old port, which keeps its node port. The two may share it, as after a fresh install.
 */
export function withTwinsNodePorts(target: JsonObject): JsonObject {
  const spec = objectAt(target, 'spec');
  const ports = listAt(spec, 'ports');
  const isService = target.apiVersion === 'v1' && target.kind === 'Service';
  if (!isService || ports.length < 2 || spec.allocateLoadBalancerNodePorts === false) return target;
  const protocolOf = (port: Json): string => stringAt(port, 'protocol') || 'TCP';
  const withNodePort = (port: Json): Json => {
    if (field(port, 'nodePort')) return port;
    const twin = ports.find((other) => field(other, 'nodePort') && equal(field(other, 'port'), field(port, 'port')));
    const nodePort = field(twin, 'nodePort');
    const isTaken = ports.some(
      (other) => field(other, 'nodePort') === nodePort && protocolOf(other) === protocolOf(port),
    );
    return nodePort && !isTaken ? { ...objectAt(port), nodePort } : port;
  };
  return { ...target, spec: { ...spec, ports: ports.map(withNodePort) } };
}
