import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import { riskOf, riskOfLoss } from '../../src/drift/risk/risk.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';

type Case = [name: string, declared: JsonObject, live: JsonObject, reason: RegExp | undefined];

const kind = (apiVersion: string, name: string) => (body: JsonObject) => ({
  apiVersion,
  kind: name,
  metadata: { name: 'app', namespace: 'shop' },
  ...body,
});
const web = { name: 'web', image: 'ghcr.io/shop/web:1' };
const pod = (spec: JsonObject = {}) =>
  kind('apps/v1', 'Deployment')({ spec: { template: { spec: { containers: [web], ...spec } } } });
const container = (fields: JsonObject) => pod({ containers: [{ ...web, ...fields }] });
const secured = (securityContext: JsonObject) => container({ securityContext });
const HARD = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
const CONFINED = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
const hardened = (own: JsonObject = {}, spec: JsonObject = {}) =>
  pod({ securityContext: CONFINED, containers: [{ ...web, securityContext: { ...HARD, ...own } }], ...spec });
const further = (list: string, securityContext?: JsonObject) => ({
  [list]: [{ ...web, name: 'x', securityContext }],
});
const custom = (spec: JsonObject) => kind('example.test/v1', 'Database')({ spec });
const role = (...rules: JsonObject[]) => kind('rbac.authorization.k8s.io/v1', 'Role')({ rules });
const rule = (verbs: string[], resources = ['pods'], more = {}) => ({ apiGroups: [''], resources, verbs, ...more });
const binding = (...names: string[]) =>
  kind(
    'rbac.authorization.k8s.io/v1',
    'RoleBinding',
  )({
    roleRef: { name: 'admin' },
    subjects: names.map((name) => ({ kind: 'User', name })),
  });
const service = (spec: JsonObject) => kind('v1', 'Service')({ spec });
const balancer = (...loadBalancerSourceRanges: string[]) => service({ type: 'LoadBalancer', loadBalancerSourceRanges });
const policy = (spec: JsonObject) => kind('networking.k8s.io/v1', 'NetworkPolicy')({ spec });
const from = (matchLabels: JsonObject, more = {}) =>
  policy({ ingress: [{ from: [{ podSelector: { matchLabels } }], ...more }] });
const webhooks = (...all: JsonObject[]) =>
  kind(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
  )({
    webhooks: all.map((one) => ({ name: 'check', ...one })),
  });
const namespace = (level: string) => ({
  ...kind('v1', 'Namespace')({}),
  metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } },
});

describe.for<[string, Case[]]>([
  [
    'pods',
    [
      ["the host's network", pod(), pod({ hostNetwork: true }), /hostNetwork: true/],
      ["leaving the host's network", pod({ hostNetwork: true }), pod(), undefined],
      ['a privileged container', pod(), secured({ privileged: true }), /privileged: true/],
      [
        'a privileged sidecar',
        pod(),
        pod({ containers: [web, { ...web, name: 'x', securityContext: { privileged: true } }] }),
        /privileged/,
      ],
      ['a dangerous capability', pod(), secured({ capabilities: { add: ['SYS_ADMIN'] } }), /SYS_ADMIN/],
      ['a baseline capability', pod(), secured({ capabilities: { add: ['NET_BIND_SERVICE'] } }), undefined],
      ['a host path', pod(), pod({ volumes: [{ name: 'root', hostPath: { path: '/etc' } }] }), /hostPath: \/etc/],
      ['an empty folder', pod(), pod({ volumes: [{ name: 'tmp', emptyDir: {} }] }), undefined],
      ['a host port', pod(), container({ ports: [{ containerPort: 80, hostPort: 80 }] }), /hostPort: 80/],
      ['an unsafe sysctl', pod(), pod({ securityContext: { sysctls: [{ name: 'kernel.msgmax' }] } }), /kernel\.msgmax/],
      ['no seccomp', pod(), secured({ seccompProfile: { type: 'Unconfined' } }), /seccompProfile\.type: Unconfined/],
      [
        'another seccomp profile',
        secured({ seccompProfile: { type: 'RuntimeDefault' } }),
        secured({ seccompProfile: { type: 'Localhost' } }),
        undefined,
      ],
      ['a security context that is gone', secured({ runAsNonRoot: true }), pod(), /runAsNonRoot: true no longer/],
      [
        'a writable root',
        secured({ readOnlyRootFilesystem: true }),
        secured({ readOnlyRootFilesystem: false }),
        /readOnlyRootFilesystem/,
      ],
      ['added hardening', pod(), secured({ runAsNonRoot: true, capabilities: { drop: ['ALL'] } }), undefined],
      ['capabilities that are kept', secured({ capabilities: { drop: ['ALL'] } }), secured({}), /no longer drops.*ALL/],
      ['root', secured({ runAsUser: 1000 }), secured({ runAsUser: 0 }), /runAsUser: 0/],
      ['another user', secured({ runAsUser: 1000 }), secured({ runAsUser: 2000 }), undefined],
      [
        'a hardened sidecar that is gone',
        pod({ containers: [web, { name: 'x', securityContext: { runAsNonRoot: true } }] }),
        pod(),
        undefined,
      ],
      ['another ServiceAccount', pod({ serviceAccountName: 'app' }), pod({ serviceAccountName: 'admin' }), /admin/],
      ['another registry', pod(), container({ image: 'evil/web:1' }), /evil\/web:1.*docker\.io/],
      ['another tag', pod(), container({ image: 'ghcr.io/shop/web:2' }), undefined],
      [
        'Docker Hub spelled out',
        container({ image: 'nginx' }),
        container({ image: 'docker.io/library/nginx' }),
        undefined,
      ],
      [
        'a ConfigMap with such a key',
        kind('v1', 'ConfigMap')({}),
        kind('v1', 'ConfigMap')({ data: { hostPID: 'true' } }),
        undefined,
      ],
    ],
  ],
  [
    'what containers run with',
    [
      ["overriding the pod's runAsNonRoot", hardened(), hardened({ runAsNonRoot: false }), /runAsNonRoot: true no/],
      ['losing what the pod also sets', hardened(CONFINED), hardened(), undefined],
      [
        'the pod losing what each container sets',
        hardened(CONFINED),
        hardened(CONFINED, { securityContext: {} }),
        undefined,
      ],
      [
        'the pod losing what a container inherits',
        hardened(),
        hardened({}, { securityContext: {} }),
        /NonRoot.*seccomp/,
      ],
      ['spelling out the default', pod(), secured({ runAsNonRoot: false }), undefined],
      ['no user, where root is still refused', hardened({ runAsUser: 1000 }), hardened(), undefined],
      ['no user, where root is not refused', secured({ runAsUser: 1000 }), pod(), /runAsUser: 1000 no longer/],
      ['a dropped capability', hardened(), hardened({ capabilities: { drop: ['ALL'], add: ['SETUID'] } }), /SETUID/],
      ['a low port', hardened(), hardened({ capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] } }), undefined],
      ['a capability that it had anyway', pod(), secured({ capabilities: { add: ['SETUID'] } }), undefined],
      ['a drop that ALL covers', hardened({ capabilities: { drop: ['ALL', 'KILL'] } }), hardened(), undefined],
      ['a bare init container', hardened(), hardened({}, further('initContainers')), /new container x runs without/],
      ['a bare ephemeral container', hardened(), hardened({}, further('ephemeralContainers')), /drop: ALL/],
      ['a hardened init container', hardened(), hardened({}, further('initContainers', HARD)), undefined],
      ['a bare container in a bare pod', pod(), pod(further('initContainers')), undefined],
      [
        'a bare sidecar, where only an init container is bare',
        hardened({}, further('initContainers')),
        hardened(
          {},
          {
            ...further('initContainers'),
            containers: [
              { ...web, securityContext: HARD },
              { ...web, name: 'y' },
            ],
          },
        ),
        /new container y/,
      ],
      ['a network volume', hardened(), hardened({}, { volumes: [{ name: 'a', nfs: { server: 'b' } }] }), /nfs/],
      ['a network volume in a bare pod', pod(), pod({ volumes: [{ name: 'a', nfs: { server: 'b' } }] }), undefined],
      [
        'an operator that builds the pod',
        custom({ podSecurityContext: CONFINED }),
        custom({}),
        /runAsNonRoot: true no/,
      ],
      [
        'one of several pods in a custom resource',
        custom({ pools: [{ name: 'a', securityContext: CONFINED, containers: [web] }] }),
        custom({
          pools: [
            {
              name: 'a',
              securityContext: CONFINED,
              containers: [{ ...web, securityContext: { runAsNonRoot: false } }],
            },
          ],
        }),
        /runAsNonRoot: true no/,
      ],
    ],
  ],
  [
    'RBAC',
    [
      ['a further verb', role(rule(['get'])), role(rule(['get', 'delete'])), /get, delete on pods/],
      ['a further rule', role(rule(['get'])), role(rule(['get']), rule(['get'], ['secrets'])), /get on secrets/],
      ['fewer verbs', role(rule(['get', 'list'])), role(rule(['get'])), undefined],
      ['what a wildcard allowed', role(rule(['*'])), role(rule(['get'])), undefined],
      ['two rules made one', role(rule(['get']), rule(['list'])), role(rule(['get', 'list'])), undefined],
      [
        'names that are gone',
        role(rule(['get'], ['pods'], { resourceNames: ['a'] })),
        role(rule(['get'])),
        /get on pods/,
      ],
      ['a further subject', binding('ann'), binding('ann', 'bo'), /admin to User bo/],
      ['a subject that is gone', binding('ann', 'bo'), binding('bo'), undefined],
    ],
  ],
  [
    'the network',
    [
      ['a load balancer', service({}), service({ type: 'LoadBalancer' }), /LoadBalancer/],
      ['closing one', service({ type: 'LoadBalancer' }), service({ type: 'ClusterIP' }), undefined],
      ['an external address', service({}), service({ externalIPs: ['192.0.2.1'] }), /192\.0\.2\.1/],
      ['no source ranges', balancer('10.0.0.0/8'), service({ type: 'LoadBalancer' }), /every address/],
      ['fewer source ranges', balancer('10.0.0.0/8', '192.0.2.0/24'), balancer('10.0.0.0/8'), undefined],
      ['a rule that allows all', policy({}), policy({ ingress: [{}] }), /more ingress/],
      ['a wider peer', from({ app: 'a', tier: 'b' }), from({ app: 'a' }), /more ingress/],
      ['a narrower peer', from({ app: 'a' }), from({ app: 'a', tier: 'b' }), undefined],
      ['all ports', from({ app: 'a' }, { ports: [{ port: 80 }] }), from({ app: 'a' }), /more ingress/],
      ['a rule that is gone', from({ app: 'a' }), policy({}), undefined],
      ['free egress', policy({ policyTypes: ['Ingress', 'Egress'] }), policy({ policyTypes: ['Ingress'] }), /Egress/],
      ['other pods', policy({ podSelector: {} }), policy({ podSelector: { matchLabels: { a: 'b' } } }), /covers only/],
    ],
  ],
  [
    'admission',
    [
      ['failing open', webhooks({ failurePolicy: 'Fail' }), webhooks({ failurePolicy: 'Ignore' }), /Ignore/],
      ['failing closed', webhooks({ failurePolicy: 'Ignore' }), webhooks({ failurePolicy: 'Fail' }), undefined],
      ['a webhook that is gone', webhooks({}, { name: 'other' }), webhooks({}), /other no longer/],
      ['a further webhook', webhooks({}), webhooks({}, { name: 'other', failurePolicy: 'Ignore' }), undefined],
      ['a selector', webhooks({}), webhooks({ objectSelector: { matchLabels: { a: 'b' } } }), /unchecked/],
      [
        'fewer operations',
        webhooks({ rules: [{ operations: ['CREATE', 'UPDATE'] }] }),
        webhooks({ rules: [{ operations: ['CREATE'] }] }),
        /UPDATE/,
      ],
      ['a laxer namespace', namespace('restricted'), namespace('privileged'), /privileged pods/],
      ['a stricter one', namespace('baseline'), namespace('restricted'), undefined],
    ],
  ],
])('the risk to %s', ([, cases]) => {
  it.for(cases)('of %s', ([, declared, live, expected]) => {
    const differences = compare(declared, live, UNKNOWN_SCHEMA, () => false);
    expect(differences).not.toEqual([]);
    const reasons = differences.flatMap((one) => riskOf(one, declared, live)?.reason ?? []).join('; ');
    expect(reasons).toMatch(expected ?? /^$/);
  });
});

it.for<[string, string, boolean]>([
  ['networking.k8s.io/v1', 'NetworkPolicy', true],
  ['admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', true],
  ['v1', 'ConfigMap', false],
])('the loss of a %s %s is a risk: %s', ([apiVersion, name, expected]) => {
  expect(riskOfLoss({ apiVersion, kind: name, name: 'app' }) !== undefined).toBe(expected);
});

it('names the whole key of an AppArmor annotation', () => {
  const key = 'container.apparmor.security.beta.kubernetes.io/web';
  const annotated = (value: string) =>
    kind('apps/v1', 'Deployment')({ spec: { template: { metadata: { annotations: { [key]: value } } } } });
  const [declared, live] = [annotated('runtime/default'), annotated('unconfined')];
  const reasons = compare(declared, live, UNKNOWN_SCHEMA, () => false).map(
    (one) => riskOf(one, declared, live)?.reason,
  );
  expect(reasons).toEqual([`${key}: unconfined lifts AppArmor`]);
});
