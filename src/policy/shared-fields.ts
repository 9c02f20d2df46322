import * as z from 'zod';
import { onFirstUse } from '../common/collections.js';
import { parsePathPattern } from './path-pattern.js';
import { compileTarget, type IgnoreRule, pathsSchema, plainGlob, targetSchema } from './rules.js';

const globs = onFirstUse(() => z.array(plainGlob()).min(1, 'must not be empty.'));

export const sharedFieldSchema = onFirstUse(() =>
  z.strictObject({
    name: z.string().min(1, 'must not be empty.').describe('Shown in reports.'),
    managers: globs().describe("The field managers that may set it (globs). * is any program, but no person's tool."),
    target: targetSchema().optional(),
    paths: pathsSchema().min(1, 'must name a field.'),
    keys: globs().optional().describe('Only where the path ends in such a map key, or an item of such a name or key.'),
    values: globs().optional().describe('Only to such a value (globs).'),
    change: z
      .enum(['added', 'reordered', 'grown', 'respelled'])
      .optional()
      .describe('Only this kind of change. Without it, any at or below the path.'),
    recognisable: z
      .boolean()
      .optional()
      .describe("Such a value is the controller's even when another edit has taken over the list or map around it."),
    namedBy: z
      .string()
      .optional()
      .describe('Kind.group. The same, but only if an object of that kind in the release names this one.'),
  }),
);

interface SharedFieldRow extends z.infer<ReturnType<typeof sharedFieldSchema>> {
  /** Groups of fields of `spec`. The controller never leaves all of a group empty, so such a removal is not its own. */
  readonly neverEmpties?: readonly (readonly string[])[];
}

/** Who may set which field of a release's object, and when. */
export type SharedField = Omit<SharedFieldRow, 'paths' | 'target'> & Pick<IgnoreRule, 'paths' | 'targets'>;

/** Compiles a row of the built-in table, or one that a policy adds. */
export function compileSharedField({ paths, target, ...row }: SharedFieldRow): SharedField {
  let targets: SharedField['targets'] | undefined;
  return {
    ...row,
    paths: paths.map(parsePathPattern),
    // Most runs never ask, and compiling every built-in row would slow each start.
    targets(ref, declared) {
      targets ??= compileTarget(target);
      return targets(ref, declared);
    },
  };
}

// docs/shared-fields.md has the evidence for each row. A manager that sets no name is called after its program file.

const ROLLOUTS = ['rollouts-controller'];
/** Rollouts stores a plugin under the last part of the name that it is configured by. */
const ROLLOUTS_GATEWAY = ['gatewayAPI', 'gatewayapi-plugin*', 'rollouts-plugin-*', ...ROLLOUTS];
const FLAGGER = ['flagger'];
const ROLLOUT = 'Rollout.argoproj.io';
const HASH = 'rollouts-pod-template-hash';

const DEPLOYMENT = { group: 'apps', kind: 'Deployment' };
const SECRET = { group: '^$', kind: 'Secret' };
const SERVICE = { group: '^$', kind: 'Service' };
const INGRESS = { group: 'networking.k8s.io', kind: 'Ingress' };
const VIRTUAL_SERVICE = { group: 'networking.istio.io', kind: 'VirtualService' };
const DESTINATION_RULE = { group: 'networking.istio.io', kind: 'DestinationRule' };
const GATEWAY_ROUTE = { group: 'gateway.networking.k8s.io', kind: '(HTTP|GRPC|TCP|TLS)Route' };
const MESH_ROUTES =
  'VirtualService|DestinationRule|TrafficSplit|HTTPProxy|TraefikService|RouteTable|TrafficRoute|VirtualNode|VirtualRouter|ApisixRoute';
const FLAGGER_ROUTE = { kind: `HTTPRoute|${MESH_ROUTES}` };
const WEBHOOKS = { group: 'admissionregistration.k8s.io', kind: '(Validating|Mutating)WebhookConfiguration' };
const KNATIVE_WEBHOOKS = { managers: ['webhook'], target: WEBHOOKS };
const NAMESPACE_EXPRESSIONS = '/webhooks/*/namespaceSelector/matchExpressions';

/** Gives these rows the same field managers, unless a row names its own. */
function setBy(
  managers: string[],
  rows: readonly (Omit<SharedFieldRow, 'managers'> & Partial<SharedFieldRow>)[],
): SharedFieldRow[] {
  return rows.map((row) => ({ managers, ...row }));
}

const ROLLOUTS_ROWS = setBy(ROLLOUTS, [
  { name: 'rollouts-replicas', target: DEPLOYMENT, paths: ['/spec/replicas'] },
  {
    name: 'rollouts-hash',
    target: { group: '|networking.istio.io|appmesh.k8s.aws', kind: 'Service|DestinationRule|VirtualNode' },
    paths: [`/spec/selector/${HASH}`, `/spec/subsets/*/labels/${HASH}`, `/spec/podSelector/matchLabels/${HASH}`],
    recognisable: true,
  },
  {
    name: 'rollouts-istio-weights',
    target: VIRTUAL_SERVICE,
    paths: ['/spec/http/*/route/*/weight', '/spec/tls/*/route/*/weight', '/spec/tcp/*/route/*/weight'],
    namedBy: ROLLOUT,
  },
  {
    name: 'rollouts-istio-routes',
    target: VIRTUAL_SERVICE,
    paths: ['/spec/http/*'],
    change: 'added',
    namedBy: ROLLOUT,
  },
  {
    name: 'rollouts-istio-experiments',
    target: { ...DESTINATION_RULE, kind: 'VirtualService|DestinationRule' },
    paths: ['/spec/http/*/route/*', '/spec/tls/*/route/*', '/spec/tcp/*/route/*', '/spec/subsets/*'],
    change: 'added',
  },
  {
    name: 'rollouts-gateway-weights',
    managers: ROLLOUTS_GATEWAY,
    target: GATEWAY_ROUTE,
    paths: ['/spec/rules/*/backendRefs/*/weight'],
    namedBy: ROLLOUT,
  },
  {
    name: 'rollouts-gateway-routes',
    managers: ROLLOUTS_GATEWAY,
    target: GATEWAY_ROUTE,
    paths: ['/spec/rules/*', '/spec/rules/*/backendRefs/*'],
    change: 'added',
  },
  {
    name: 'rollouts-mesh-weights',
    target: { kind: 'TrafficSplit|TraefikService|ApisixRoute|VirtualRouter' },
    paths: [
      '/spec/backends/*/weight',
      '/spec/weighted/services/*/weight',
      '/spec/http/*/backends/*/weight',
      '/spec/routes/*/*/action/weightedTargets/*/weight',
    ],
    namedBy: ROLLOUT,
  },
  {
    name: 'rollouts-ingress-annotations',
    target: INGRESS,
    paths: ['/metadata/annotations/*'],
    keys: ['*/actions.*', '*/conditions.*', '*/canary', '*/canary-*'],
  },
  { name: 'rollouts-alb-paths', target: INGRESS, paths: ['/spec/rules/*/http/paths/*'], change: 'added' },
]);

const FLAGGER_ROWS = setBy(FLAGGER, [
  { name: 'flagger-replicas', target: DEPLOYMENT, paths: ['/spec/replicas'] },
  {
    name: 'flagger-daemon-set',
    target: { group: 'apps', kind: 'DaemonSet' },
    paths: ['/spec/template/spec/nodeSelector/flagger.app~1scale-to-zero'],
    recognisable: true,
  },
  {
    name: 'flagger-primary',
    target: SERVICE,
    paths: ['/spec/selector/*'],
    values: ['*-primary'],
    namedBy: 'Canary.flagger.app',
  },
  {
    name: 'flagger-service',
    target: SERVICE,
    paths: ['/spec/selector', '/spec/ports'],
    neverEmpties: [['selector'], ['ports']],
  },
  {
    name: 'flagger-routes',
    target: FLAGGER_ROUTE,
    paths: ['/spec'],
    // Each kind has its own name for where the traffic goes.
    neverEmpties: [['http', 'tcp', 'rules', 'routes', 'backends', 'weighted', 'conf', 'host']],
  },
  // It replaces these with the ones that the Canary gives, and so removes Helm's own.
  { name: 'flagger-route-labels', target: FLAGGER_ROUTE, paths: ['/metadata/labels'] },
  { name: 'flagger-route-annotations', target: { kind: MESH_ROUTES }, paths: ['/metadata/annotations'] },
  { name: 'flagger-ingress', target: INGRESS, paths: ['/metadata/annotations/*'], keys: ['*/canary', '*/canary-*'] },
  { name: 'flagger-knative', target: { group: 'serving.knative.dev', kind: 'Service' }, paths: ['/spec/traffic'] },
  {
    name: 'flagger-keda',
    target: { group: 'keda.sh', kind: 'ScaledObject' },
    paths: ['/metadata/annotations/autoscaling.keda.sh~1paused-replicas'],
  },
]);

const ROWS: readonly SharedFieldRow[] = [
  ...ROLLOUTS_ROWS,
  ...FLAGGER_ROWS,
  { name: 'keda-replicas', managers: ['keda'], paths: ['/spec/replicas'] },

  {
    name: 'istiod-failure-policy',
    managers: ['pilot-discovery'],
    target: { ...WEBHOOKS, kind: 'ValidatingWebhookConfiguration' },
    paths: ['/webhooks/*/failurePolicy'],
    values: ['Fail'],
  },
  {
    name: 'knative-rules',
    ...KNATIVE_WEBHOOKS,
    paths: ['/webhooks/*/rules', '/webhooks/*/clientConfig/service/path', '/webhooks/*/reinvocationPolicy'],
  },
  {
    name: 'knative-selectors',
    ...KNATIVE_WEBHOOKS,
    paths: [`${NAMESPACE_EXPRESSIONS}/*`, '/webhooks/*/objectSelector/matchExpressions/*'],
    keys: ['*knative.dev*'],
    recognisable: true,
  },
  { name: 'knative-selector-order', ...KNATIVE_WEBHOOKS, paths: [NAMESPACE_EXPRESSIONS], change: 'reordered' },
  {
    name: 'rotated-certificates',
    managers: ['gatekeeper', 'keda', 'cert-manager-certificates-issuing'],
    target: SECRET,
    paths: ['/data/*'],
    keys: ['tls.crt', 'tls.key', 'ca.crt', 'ca.key'],
  },
  {
    // It writes in one name for itself and for the people who use its UI.
    name: 'argocd-secret',
    managers: ['argocd-server'],
    target: { ...SECRET, name: 'argocd-secret' },
    paths: ['/data/*'],
    keys: ['server.secretkey', 'admin.*', 'accounts.*', 'tls.crt', 'tls.key'],
  },
  {
    name: 'external-secrets',
    managers: ['externalsecrets.external-secrets.io/*'],
    target: SECRET,
    paths: ['/data/*'],
  },
  {
    name: 'addon-resizer',
    managers: ['pod_nanny'],
    target: DEPLOYMENT,
    paths: ['/spec/template/spec/containers/*/resources'],
  },

  {
    name: 'aks-selectors',
    managers: ['admissionsenforcer'],
    target: WEBHOOKS,
    paths: [`${NAMESPACE_EXPRESSIONS}/*`],
    keys: ['control-plane', 'kubernetes.azure.com/*'],
    change: 'added',
    recognisable: true,
  },
  {
    name: 'openshift-pull-secrets',
    managers: ['openshift-controller-manager', 'openshift.io/image-registry-pull-secrets_*'],
    target: { group: '^$', kind: 'ServiceAccount' },
    paths: ['/imagePullSecrets/*'],
    keys: ['*-dockercfg-*'],
    change: 'added',
    recognisable: true,
  },
  {
    name: 'openshift-image-triggers',
    managers: ['openshift-controller-manager'],
    target: { annotationSelector: 'image.openshift.io/triggers' },
    paths: ['/spec/template/spec/*/*/image', '/spec/jobTemplate/spec/template/spec/*/*/image'],
  },

  {
    name: 'grown-claims',
    managers: ['*'],
    target: { group: '^$', kind: 'PersistentVolumeClaim' },
    paths: ['/spec/resources/requests/storage'],
    change: 'grown',
  },
  { name: 'respelled-values', managers: ['*'], paths: [''], change: 'respelled', recognisable: true },
];

export const BUILT_IN_SHARED_FIELDS: readonly SharedField[] = ROWS.map(compileSharedField);
