import { deployment, object } from './manifests.js';

export type Edit = [op: string, path: string, value?: unknown][];

/** One object that a controller shares with the release. */
export interface Neighbour {
  readonly name: string;
  readonly manager: string;
  /** Its collection, as `group/version/plural` or `v1/plural`. */
  readonly resource: string;
  /** Every object in it is named `app`. */
  readonly manifest: string;
  readonly edit: Edit;
  /** A person's later edit of another part of the same list or map. */
  readonly beside?: Edit;
}

export const CUSTOM_KINDS = [
  ['argoproj.io', 'v1alpha1', 'Rollout'],
  ['flagger.app', 'v1beta1', 'Canary'],
  ['keda.sh', 'v1alpha1', 'ScaledObject'],
  ['networking.istio.io', 'v1', 'VirtualService'],
  ['networking.istio.io', 'v1', 'DestinationRule'],
  ['gateway.networking.k8s.io', 'v1', 'HTTPRoute'],
  ['split.smi-spec.io', 'v1alpha3', 'TrafficSplit'],
  ['example.test', 'v1', 'Widget'],
] as const;

export function crdOf([group, version, kind]: readonly string[]): string {
  const plural = `${kind?.toLowerCase()}s`;
  const schema = '{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}';
  return object(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    `spec: {group: ${group}, scope: Namespaced, names: {kind: ${kind}, plural: ${plural}},
  versions: [{name: ${version}, served: true, storage: true, schema: ${schema}}]}`,
    `name: ${plural}.${group}, annotations: {api-approved.kubernetes.io: unapproved}`,
  );
}

const ROLLOUTS = 'rollouts-controller';
const HASH = 'rollouts-pod-template-hash';
const rollout = object(
  'argoproj.io/v1alpha1',
  'Rollout',
  'spec: {routing: {name: app, managedRoutes: [{name: beta}]}}',
);
const service = object('v1', 'Service', 'spec: {selector: {app: web}, ports: [{name: http, port: 80}]}');
export const SERVICE = { resource: 'v1/services', manifest: service };
export const VIRTUAL_SERVICE = {
  resource: 'networking.istio.io/v1/virtualservices',
  manifest: object(
    'networking.istio.io/v1',
    'VirtualService',
    'spec: {http: [{name: main, route: [{destination: {host: stable}, weight: 100}, {destination: {host: canary}}]}]}',
  ),
};
export const SHIFT: Edit = [
  ['replace', '/spec/http/0/route/0/weight', 60],
  ['add', '/spec/http/0/route/1/weight', 40],
];
export const OTHER_HOST: Edit = [['replace', '/spec/http/0/route/0/destination/host', 'other']];
const DEPLOYMENT = { resource: 'apps/v1/deployments', manifest: deployment() };
const PARK: Edit = [['replace', '/spec/replicas', 0]];
const EXPRESSIONS = '/webhooks/0/namespaceSelector/matchExpressions';
const absent = (key: string) => ({ key, operator: 'DoesNotExist' });
const rule = (resource: string) => ({
  apiGroups: ['none.test'],
  apiVersions: ['v1'],
  operations: ['CREATE'],
  resources: [resource],
});
const webhook = (selector = `namespaceSelector: {matchExpressions: [${JSON.stringify(absent('skip'))}]},`) => ({
  resource: 'admissionregistration.k8s.io/v1/validatingwebhookconfigurations',
  manifest: object(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    `webhooks: [{${selector} name: a.example.test, failurePolicy: Ignore, sideEffects: None, admissionReviewVersions: [v1],
  clientConfig: {url: "https://127.0.0.1:1"}, rules: [${JSON.stringify(rule('things'))}]}]`,
  ),
});
const account = (body: string) => ({ resource: 'v1/serviceaccounts', manifest: object('v1', 'ServiceAccount', body) });

export const NEIGHBOURS: readonly Neighbour[] = [
  { name: 'rollouts-parks', manager: ROLLOUTS, ...DEPLOYMENT, edit: PARK },
  {
    name: 'rollouts-pins',
    manager: ROLLOUTS,
    ...SERVICE,
    edit: [['add', `/spec/selector/${HASH}`, 'abc']],
    beside: [['replace', '/spec/selector/app', 'other']],
  },
  {
    name: 'rollouts-shifts',
    manager: ROLLOUTS,
    ...VIRTUAL_SERVICE,
    manifest: VIRTUAL_SERVICE.manifest + rollout,
    edit: SHIFT,
    beside: OTHER_HOST,
  },
  {
    name: 'rollouts-routes-by-header',
    manager: ROLLOUTS,
    ...VIRTUAL_SERVICE,
    manifest: VIRTUAL_SERVICE.manifest + rollout,
    edit: [['add', '/spec/http/0', { name: 'beta', match: [{ headers: { beta: { exact: 'yes' } } }] }]],
    beside: [['add', '/spec/http/-', { name: 'stray' }]],
  },
  {
    name: 'rollouts-labels-a-subset',
    manager: ROLLOUTS,
    resource: 'networking.istio.io/v1/destinationrules',
    manifest: object('networking.istio.io/v1', 'DestinationRule', 'spec: {subsets: [{name: a, labels: {app: web}}]}'),
    edit: [['add', `/spec/subsets/0/labels/${HASH}`, 'abc']],
    beside: [['replace', '/spec/subsets/0/labels/app', 'other']],
  },
  {
    name: 'rollouts-gateway',
    manager: 'gatewayAPI',
    resource: 'gateway.networking.k8s.io/v1/httproutes',
    manifest:
      object(
        'gateway.networking.k8s.io/v1',
        'HTTPRoute',
        'spec: {rules: [{backendRefs: [{name: a, port: 1, weight: 1}]}]}',
      ) + rollout,
    edit: [['replace', '/spec/rules/0/backendRefs/0/weight', 70]],
    beside: [['replace', '/spec/rules/0/backendRefs/0/port', 2]],
  },
  {
    name: 'rollouts-smi',
    manager: ROLLOUTS,
    resource: 'split.smi-spec.io/v1alpha3/trafficsplits',
    manifest: object('split.smi-spec.io/v1alpha3', 'TrafficSplit', 'spec: {backends: [{service: a, weight: 100}]}'),
    edit: [['replace', '/spec/backends/0/weight', 70]],
  },
  {
    name: 'rollouts-alb',
    manager: ROLLOUTS,
    resource: 'networking.k8s.io/v1/ingresses',
    manifest: object(
      'networking.k8s.io/v1',
      'Ingress',
      'spec: {defaultBackend: {service: {name: root, port: {name: use-annotation}}}}',
      'name: app, annotations: {alb.ingress.kubernetes.io/actions.root: stable}',
    ),
    edit: [['replace', '/metadata/annotations/alb.ingress.kubernetes.io~1actions.root', 'split']],
  },
  { name: 'flagger-parks', manager: 'flagger', ...DEPLOYMENT, edit: PARK },
  {
    name: 'flagger-takes-the-service',
    manager: 'flagger',
    ...SERVICE,
    manifest: service + object('flagger.app/v1beta1', 'Canary', 'spec: {targetRef: {name: app}}'),
    edit: [
      ['replace', '/spec/selector/app', 'web-primary'],
      ['replace', '/spec/ports/0/port', 9898],
    ],
    beside: [['add', '/spec/selector/track', 'debug']],
  },
  {
    name: 'flagger-drops-a-port',
    manager: 'flagger',
    ...SERVICE,
    manifest: service.replace('80}', '80}, {name: metrics, port: 9090}'),
    edit: [
      ['replace', '/spec/selector/app', 'web-primary'],
      ['remove', '/spec/ports/1'],
    ],
  },
  {
    name: 'external-secrets-merges',
    manager: 'externalsecrets.external-secrets.io/app',
    resource: 'v1/secrets',
    manifest: object('v1', 'Secret', 'stringData: {password: changeme, user: shop}'),
    edit: [['replace', '/data/password', btoa('synced')]],
    beside: [['replace', '/data/user', btoa('root')]],
  },
  {
    name: 'the-addon-resizer-resizes',
    manager: 'pod_nanny',
    ...DEPLOYMENT,
    manifest: deployment({ container: 'resources: {limits: {memory: 64Mi}},' }),
    edit: [['replace', '/spec/template/spec/containers/0/resources/limits/memory', '300Mi']],
  },
  {
    name: 'argocd-secret',
    manager: 'argocd-server',
    resource: 'v1/secrets',
    manifest: object('v1', 'Secret', 'type: Opaque'),
    edit: [['add', '/data', { 'server.secretkey': btoa('signing'), 'admin.password': btoa('hash') }]],
    beside: [['add', '/data/other', btoa('mine')]],
  },
  {
    name: 'istiod-fails-closed',
    manager: 'pilot-discovery',
    ...webhook(),
    edit: [['replace', '/webhooks/0/failurePolicy', 'Fail']],
  },
  {
    name: 'knative-sets-rules',
    manager: 'webhook',
    ...webhook(),
    edit: [
      ['replace', '/webhooks/0/rules', [rule('routes'), rule('revisions')]],
      ['add', `${EXPRESSIONS}/0`, absent('webhooks.knative.dev/exclude')],
    ],
    beside: [['replace', `${EXPRESSIONS}/1/operator`, 'Exists']],
  },
  {
    name: 'aks-extends-a-selector',
    manager: 'admissionsenforcer',
    ...webhook(),
    edit: [['add', `${EXPRESSIONS}/-`, absent('control-plane')]],
    beside: [['remove', `${EXPRESSIONS}/0`]],
  },
  {
    name: 'aks-starts-a-selector',
    manager: 'admissionsenforcer',
    ...webhook(''),
    edit: [['add', EXPRESSIONS, [absent('kubernetes.azure.com/managedby')]]],
    beside: [['add', `${EXPRESSIONS}/0`, absent('mine')]],
  },
  {
    name: 'openshift-extends-pull-secrets',
    manager: 'openshift.io/image-registry-pull-secrets_service-account-controller',
    ...account('imagePullSecrets: [{name: registry}]'),
    edit: [['add', '/imagePullSecrets/-', { name: 'app-dockercfg-x7' }]],
    beside: [['replace', '/imagePullSecrets/0/name', 'other']],
  },
  {
    name: 'openshift-starts-pull-secrets',
    manager: 'openshift-controller-manager',
    ...account(''),
    edit: [['add', '/imagePullSecrets', [{ name: 'app-dockercfg-x7' }]]],
    beside: [['add', '/imagePullSecrets/-', { name: 'mine' }]],
  },
  {
    name: 'gatekeeper-rotates',
    manager: 'gatekeeper',
    resource: 'v1/secrets',
    manifest: object('v1', 'Secret', 'stringData: {tls.crt: first}'),
    edit: [['replace', '/data/tls.crt', btoa('second')]],
  },
  {
    name: 'an-operator-respells',
    manager: 'operator',
    resource: 'example.test/v1/widgets',
    manifest: object('example.test/v1', 'Widget', 'spec: {ttl: 8760h, parts: [{size: 1024Mi, cpu: 0.5, colour: red}]}'),
    edit: [
      ['replace', '/spec/ttl', '8760h0m0s'],
      ['replace', '/spec/parts/0/size', '1Gi'],
      ['replace', '/spec/parts/0/cpu', '500m'],
    ],
    beside: [['replace', '/spec/parts/0/colour', 'blue']],
  },
];
