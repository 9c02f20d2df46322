import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { parseDriftPolicy } from '../../../src/policy/drift-policy.js';
import {
  autoscaler,
  configMap,
  deployment,
  hookPod,
  object,
  service,
  WEB,
  widgetCrd,
} from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';

const policies = (spec: JsonObject) => [
  parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', metadata: { name: 'test' }, spec })
    .policy,
];
const DEPLOY = 'deployment/app';

describe.concurrent('what is not drift', () => {
  it.each([3, 4] as const)("the server's spellings and defaults, to a reader (Helm %i)", async (major) => {
    const chart = [
      deployment({
        pod: 'hostNetwork: false, nodeSelector: {}, tolerations: [], affinity: null, volumes: [{name: v, secret: {secretName: s, defaultMode: 0644}}],',
        container:
          'imagePullPolicy: "", stdin: yes, resources: {limits: {cpu: 0.5, memory: 1024Mi}}, readinessProbe: {timeoutSeconds: 0, tcpSocket: {port: 1}},',
      }),
      service('clusterIP: "", type: NodePort,'),
      object(
        'networking.k8s.io/v1',
        'NetworkPolicy',
        'spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}], ports: [{port: 80}]}], egress: []}',
      ),
      object('v1', 'LimitRange', 'spec: {limits: [{type: Container, max: {cpu: 2000m}, min: {cpu: 0.0001}}]}'),
      object(
        'v1',
        'List',
        'items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}, data: {constructor: "1", __proto__: "2"}}]',
        '',
      ),
      object(
        'apps/v1',
        'StatefulSet',
        `spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}},
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}`,
      ),
    ];
    const app = await TestRelease.install(cluster, chart.join(''), major);
    expect((await app.diff({}, await app.reader())).releases).toMatchObject([
      { state: 'in-sync', checked: 6, objects: [] },
    ]);
  });

  it("a program's addition, unless the policy says so", async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', { data: { issued: 'x' } }, 'issuer');
    await app.merge('configmap/app', { data: { typed: 'x' } }, 'k9s');
    expect(objectsOf(await app.diff())).toMatchObject([
      { changes: [{ field: 'data.typed' }], notes: [{ field: 'data.issued', by: 'issuer' }] },
    ]);
    expect(fieldsOf(await app.diff({ policies: policies({ additions: 'none' }) }))).toEqual([]);
    expect(fieldsOf(await app.diff({ policies: policies({ additions: 'all' }) }))).toEqual([
      'data.issued',
      'data.typed',
    ]);
    expect(
      fieldsOf(await app.diff({ policies: policies({ manualManagers: ['iss*'], ignore: [{ managers: ['k9s'] }] }) })),
    ).toEqual(['data.issued']);
  });

  it('a filled placeholder, bookkeeping, and a finished Job with a TTL', async () => {
    const job = object(
      'batch/v1',
      'Job',
      'spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}',
    );
    const app = await TestRelease.install(cluster, configMap('{ca: "", own: ""}') + deployment() + job);
    await app.merge('configmap/app', { data: { ca: 'issued' } }, 'issuer');
    await app.merge('configmap/app', {
      data: { own: 'typed' },
      metadata: { finalizers: ['a.test/b'], annotations: { 'helm.sh/resource-policy': 'keep' } },
    });
    await app.kubectl('rollout', 'restart', DEPLOY);
    await app.kubectl('delete', 'job/app');
    expect(fieldsOf(await app.heal())).toEqual(['data.own']);
    expect(await app.get('configmap/app')).toMatchObject({
      data: { ca: 'issued', own: '' },
      metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } },
    });
    expect(await app.read(DEPLOY, '.spec.template.metadata.annotations')).toContain('restartedAt');
  });

  it("a hook's edit, in later revisions too, and after the same client edits again", async () => {
    const app = await TestRelease.prepare(cluster);
    const installing = app.deploy(configMap() + hookPod('post-install'));
    await until('the hook starts', () => app.read('pod/hook', '.metadata.name'), 60_000);
    await app.merge('configmap/app', { data: { token: 'issued' } });
    await cluster.markPod(app.namespace, 'hook', 'Succeeded');
    await installing;
    await nextSecond();
    await app.deploy(configMap());
    expect(objectsOf(await app.heal())).toMatchObject([
      { changes: [], exempt: [{ field: 'data.token', cause: 'hook' }] },
    ]);

    await app.merge('configmap/app', { data: { colour: 'red' } });
    expect(fieldsOf(await app.heal())).toEqual(['data.colour']);
    expect((await app.get('configmap/app')).data).toEqual({ hello: 'world', colour: 'blue', token: 'issued' });
  });

  it('an opted-out object, unless live opt-outs are forbidden', async () => {
    const app = await TestRelease.install(
      cluster,
      configMap() + configMap('{a: b}', 'name: free, labels: {keelson.dev/drift: disabled}'),
    );
    await app.merge('configmap/app', {
      metadata: { annotations: { 'keelson.dev/drift': 'disabled' } },
      data: { hello: 'moon' },
    });
    await app.kubectl('delete', 'configmap/free');
    expect(fieldsOf(await app.diff())).toEqual([]);
    expect(fieldsOf(await app.diff({ policies: policies({ allowOptOut: false }) }))).toEqual(['data.hello']);
  });

  it('an ignored item, wherever it stands in its list', async () => {
    const app = await TestRelease.install(
      cluster,
      deployment({ pod: 'tolerations: [{key: a}],', container: 'env: [{name: A, value: "1"}],' }),
    );
    await app.patch(DEPLOY, [
      ['add', '/spec/template/spec/tolerations/0', { key: 'spot' }],
      ['add', '/spec/template/spec/tolerations/-', { key: 'z' }],
    ]);
    await app.kubectl('set', 'env', DEPLOY, 'A=2', 'DEBUG=1');
    const paths = ['/spec/template/spec/tolerations/[key=spot]', '/spec/template/spec/containers/*/env/[name=DEBUG]'];
    await app.heal({ policies: policies({ ignore: [{ paths }] }) });
    expect(await app.read(DEPLOY, '..tolerations[*].key} {..env[*].value')).toBe('spot a 1 1');
  });
});

describe.concurrent('replicas', () => {
  it("are the autoscaler's, but zero switches it off", async () => {
    const app = await TestRelease.install(cluster, deployment({ spec: '' }) + autoscaler(3, 6));
    await until('it is scaled up', async () => (await app.read(DEPLOY, '.spec.replicas')) === '3', 60_000);
    expect(fieldsOf(await app.diff())).toEqual([]);
    await app.kubectl('scale', DEPLOY, '--replicas=0');
    expect(fieldsOf(await app.heal())).toEqual(['spec.replicas']);
    expect(await app.read(DEPLOY, '.spec.replicas')).toBe('3');
  });

  it('of a custom resource are the field that its scale subresource sets', async () => {
    const scale = 'subresources: {scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards}}';
    await cluster.apply(widgetCrd('scaled.test').replace('served: true', `served: true, ${scale}`));
    await cluster.crdsEstablished();
    const hpa = autoscaler(1, 6).replace('apps/v1, kind: Deployment', 'scaled.test/v1, kind: Widget');
    const app = await TestRelease.install(
      cluster,
      object('scaled.test/v1', 'Widget', 'spec: {shards: 1, replicas: 2}') + hpa,
    );
    const widget = 'widgets.scaled.test/app';
    await nextSecond();
    await app.kubectl('scale', widget, '--replicas=4');
    await app.merge(widget, { spec: { replicas: 3 } });
    expect(objectsOf(await app.heal())).toMatchObject([
      { changes: [{ field: 'spec.replicas' }], exempt: [{ field: 'spec.shards', cause: 'autoscaler' }] },
    ]);
    expect((await app.get(widget)).spec).toEqual({ shards: 4, replicas: 2 });
  });

  it('may be zero under KEDA', async () => {
    const app = await TestRelease.install(cluster, deployment());
    await cluster.apply(
      autoscaler(1, 6, 'name: keda-hpa-app, labels: {scaledobject.keda.sh/name: app}'),
      app.namespace,
    );
    await app.kubectl('scale', DEPLOY, '--replicas=0');
    expect(objectsOf(await app.diff())).toMatchObject([{ changes: [], exempt: [{ cause: 'autoscaler' }] }]);
  });
});

describe.concurrent('what is drift, and comes back exactly', () => {
  const chart =
    deployment({
      pod: 'automountServiceAccountToken: false, volumes: [{name: v, emptyDir: {}}],',
      container:
        'args: [a, b, c], env: [{name: A, value: "1"}, {name: B, value: $(A)}], livenessProbe: {httpGet: {port: 80}},',
    }) + service();
  const POD = '/spec/template/spec';
  const edits: [string, string, string, [string, string, unknown?][]][] = [
    ['a removed pointer that was false', DEPLOY, 'kubectl-edit', [['remove', `${POD}/automountServiceAccountToken`]]],
    [
      'reordered env',
      DEPLOY,
      'kubectl-edit',
      [
        [
          'replace',
          `${WEB}/env`,
          [
            { name: 'B', value: '$(A)' },
            { name: 'A', value: '1' },
          ],
        ],
      ],
    ],
    ['edited arguments', DEPLOY, 'script', [['replace', `${WEB}/args`, ['x', 'a', 'c', 'y']]]],
    [
      "a script's swap of a probe handler",
      DEPLOY,
      'script',
      [['replace', `${WEB}/livenessProbe`, { exec: { command: ['true'] } }]],
    ],
    [
      "a script's swap of a volume source",
      DEPLOY,
      'script',
      [['replace', `${POD}/volumes/0`, { name: 'v', secret: { secretName: 's' } }]],
    ],
    ["a script's renumbered port", 'service/app', 'script', [['replace', '/spec/ports/0/port', 81]]],
    [
      'an added probe and service account',
      DEPLOY,
      'kubectl-edit',
      [
        ['add', `${WEB}/readinessProbe`, { tcpSocket: { port: 1 } }],
        ['add', `${POD}/serviceAccountName`, 'other'],
      ],
    ],
    ['an added entry with an empty value', DEPLOY, 'kubectl-edit', [['add', `${POD}/nodeSelector`, { gpu: '' }]]],
    [
      "a Pod's default, spelled out in a template",
      DEPLOY,
      'kubectl-edit',
      [['add', `${POD}/enableServiceLinks`, true]],
    ],
    [
      'a default that an update would keep',
      'service/app',
      'kubectl-edit',
      [['replace', '/spec/ipFamilyPolicy', 'PreferDualStack']],
    ],
    ['an overridden strategy', DEPLOY, 'kubectl-edit', [['replace', '/spec/strategy', { type: 'Recreate' }]]],
    ['a service exposed', 'service/app', 'kubectl-edit', [['replace', '/spec/type', 'NodePort']]],
    ["an edit made under Helm's own name", DEPLOY, 'helm', [['replace', `${WEB}/image`, 'other']]],
  ];
  it.each(edits)('%s', async (_name, target, manager, operations) => {
    const app = await TestRelease.install(cluster, chart, 3);
    const { spec } = await app.get(target);
    await nextSecond();
    await app.patch(target, operations, manager);
    expect(fieldsOf(await app.diff({}, await app.reader()))).not.toEqual([]);
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 1, changes: 0 });
    expect((await app.get(target)).spec).toEqual(spec);
    expect(await app.managers(target)).toEqual(['helm/Update']);
  });

  it('a Secret that a person lists on a ServiceAccount, but not one that Kubernetes does', async () => {
    const app = await TestRelease.install(cluster, object('v1', 'ServiceAccount', ''));
    await nextSecond();
    await app.merge('serviceaccount/app', { secrets: [{ name: 'token' }] }, 'kube-controller-manager');
    await app.patch('serviceaccount/app', [['add', '/secrets/-', { name: 'mine' }]]);
    expect(fieldsOf(await app.heal())).toEqual(['secrets[mine]']);
    expect(await app.read('serviceaccount/app', '.secrets[*].name')).toBe('token');
  });

  it('says when cleared managedFields hide additions, and still restores declared fields', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', { metadata: { managedFields: [{}] } });
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    expect(objectsOf(await app.heal())).toMatchObject([
      { changes: [{ field: 'data.hello' }], notes: [{ cause: 'untracked' }] },
    ]);
    await app.deploy(configMap('{hello: sun}'));
    expect((await app.get('configmap/app')).data).toEqual({ hello: 'sun' });
  });

  it('in a release with ConfigMap storage', async () => {
    const app = await TestRelease.prepare(cluster);
    await cluster.run(
      ['helm', '-n', app.namespace, 'install', 'app', cluster.chart({ 'templates/all.yaml': configMap() })],
      { env: { HELM_DRIVER: 'configmap' } },
    );
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    expect((await app.heal()).summary.healedObjects).toBe(1);
  });
});
