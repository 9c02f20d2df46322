import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import type { DriftReportStatus } from '../../src/controller/publish/crds.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { freePort } from '../support/free-port.js';
import { autoscaler, configMap, deployment, object, widgetCrd } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { startWatch, type Watching } from '../support/watching.js';

const MANIFEST =
  configMap() +
  deployment({ container: 'env: [{name: A, value: a}], args: [one, two],' }) +
  object('v1', 'Secret', 'stringData: {password: first-s3cret}') +
  object('v1', 'PersistentVolumeClaim', 'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}') +
  object('v1', 'Secret', 'stringData: {tls.crt: unused}', 'name: argocd-secret') +
  configMap('{hello: world}', 'name: spare') +
  object('review.test/v1', 'Widget', 'spec: {size: 1}') +
  object('review.test/v1', 'Widget', 'spec: {size: 1}', 'name: spare');

let plane: ControlPlane;
let cluster: TestCluster;
let watch: Watching;
let strict: TestRelease;
let healed: TestRelease;
let reported: TestRelease;
let autoscaled: TestRelease;
let paused: TestRelease;
let spared: TestRelease;

const govern = ({ namespace }: TestRelease, spec: string) =>
  cluster.apply(
    object(
      'keelson.dev/v1alpha1',
      'DriftPolicy',
      `spec: {releases: [${namespace}/app], ${spec}}`,
      `name: ${namespace}`,
    ),
  );
const merge = (target: string, patch: object) => ['patch', target, '--type=merge', '-p', JSON.stringify(patch)];
const greet = (hello: string | null) => merge('configmap/app', { data: { hello } });
const byHand = ({ namespace }: TestRelease, args: string[], input?: string) =>
  cluster.run(['kubectl', '-n', namespace, '--as=ann', ...args], { input, env: { KUBE_EDITOR: 'sed -i s/blue/red/' } });
const byAccount = ({ namespace }: TestRelease, name: string, args: string[]) =>
  cluster.run(['kubectl', '-n', namespace, `--as=system:serviceaccount:tools:${name}`, ...args]);
const scaleTo = (replicas: number) => [...merge('deployment/app', { spec: { replicas } }), '--subresource=scale'];
const DRY = '--dry-run=server';
const changesIn = async ({ namespace }: TestRelease) => {
  const url = `/apis/keelson.dev/v1alpha1/namespaces/${namespace}/driftreports/app`;
  const { body } = await cluster.api<{ status: DriftReportStatus }>('GET', url);
  return body.status.objects.flatMap(({ changes }) => changes);
};

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  ({ cluster } = plane);
  await cluster.apply((await cluster.keelson(['crds'])).stdout + widgetCrd('review.test'));
  await cluster.kubectl('create', 'clusterrolebinding', 'ann', '--clusterrole=cluster-admin', '--user=ann');
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'tools',
    '--clusterrole=cluster-admin',
    '--group=system:serviceaccounts:tools',
  );
  await cluster.kubectl('wait', 'crd', '--all', '--for=condition=Established');
  [strict, healed, reported, autoscaled, paused, spared] = await Promise.all([
    TestRelease.install(cluster, MANIFEST),
    TestRelease.install(cluster, configMap() + deployment() + object('v1', 'Secret', 'stringData: {key: old}'), 3),
    TestRelease.install(cluster, configMap() + deployment()),
    TestRelease.install(cluster, deployment() + autoscaler(1, 9)),
    TestRelease.install(cluster, configMap() + deployment()),
    TestRelease.install(cluster, configMap(), 3),
  ]);
  await govern(
    strict,
    'admission: {allow: ["sre-*"]}, ignore: [{paths: [/data/note]}, {paths: [/spec/replicas], managers: [night]}]',
  );
  for (const release of [healed, spared]) await govern(release, 'mode: heal, admission: {mode: warn}');
  await govern(reported, 'admission: {mode: warn}');
  watch = await startWatch(cluster, ['-A', '--admission=deny', `--admission-listen=127.0.0.1:${await freePort()}`]);
});

afterAll(async () => {
  await watch?.stop();
  await plane.stop();
});

describe('under deny', () => {
  it.for<[string, string[], string]>([
    ['an edit', ['edit', 'configmap/app'], 'changes data.colour'],
    ['a removal', greet(null), 'changes data.hello'],
    ['a scale', ['scale', 'deployment/app', '--replicas=5'], 'changes spec.replicas'],
    ['a scale to zero', ['scale', 'deployment/app', '--replicas=0'], 'changes spec.replicas'],
    ['an added variable', ['set', 'env', 'deployment/app', 'DEBUG=1'], 'env[DEBUG]'],
    ["the removal of Helm's label", ['label', 'configmap/app', 'app.kubernetes.io/managed-by-'], 'managed-by'],
    ['an edit of a custom resource', merge('widget/app', { spec: { size: 2 } }), 'changes spec.size'],
    ['an edit of a Secret', merge('secret/app', { stringData: { password: 'next-s3cret' } }), 'changes data.password'],
    ['a deletion', ['delete', 'pvc/app', '--wait=false'], 'deletes an object'],
    ['the deletion of a collection', ['delete', '--raw', '/api/v1/namespaces/NS/persistentvolumeclaims'], 'deletes'],
    ["the deletion of the release's namespace", ['delete', 'namespace', 'NS', '--wait=false'], 'deletes objects'],
    ['the deletion of a CRD that it uses', ['delete', 'crd', 'widgets.review.test', '--wait=false'], 'deletes objects'],
  ])('refuses %s', async ([, args, deed]) => {
    const { code, stderr } = await byHand(
      strict,
      args.map((arg) => arg.replace('NS', strict.namespace)),
    );
    expect(stderr).toContain(deed);
    expect(stderr).toMatch(new RegExp(`release ${strict.namespace}/app.*keelson pause app .*-n ${strict.namespace}`));
    expect(stderr).not.toMatch(/s3cret|czNjcmV0|MzY3JldA/);
    expect(code).toBe(1);
  });

  it('refuses an apply, from the client and on the server', async () => {
    for (const flags of [[], ['--server-side', '--force-conflicts']]) {
      const { code, stderr } = await byHand(strict, ['apply', '-f-', ...flags], configMap('{hello: moon}'));
      expect([code, stderr]).toEqual([1, expect.stringContaining('changes data.hello')]);
    }
  });

  it.for<[string, string[]]>([
    ['a restart', ['rollout', 'restart', 'deployment/app']],
    ['a write that changes nothing', greet('world')],
    ['an ignored field', merge('configmap/app', { data: { note: 'hi' } })],
    ["a controller's annotation", ['annotate', 'configmap/app', 'seen=yes', '--field-manager=reloader']],
    ['a status', [...merge('deployment/app', { status: { replicas: 1 } }), '--subresource=status']],
    ['an object of no release', ['create', 'configmap', 'other']],
  ])('is silent on %s', async ([, args]) => {
    expect(await byHand(strict, args)).toMatchObject({ code: 0, stderr: '' });
  });

  it("is silent on a scale within an autoscaler's range", async () => {
    const { code, stderr } = await byHand(autoscaled, ['scale', 'deployment/app', '--replicas=5']);
    expect([code, stderr]).toEqual([0, '']);
  });

  it('only warns an allowed group, whose drift then blocks neither another edit nor the way back', async () => {
    const allowed = await byHand(strict, [...greet('moon'), '--as-group=sre-night']);
    expect([allowed.code, allowed.stderr]).toEqual([
      0,
      expect.stringMatching(/^Warning: .*may overwrite it.*keelson keep app/),
    ]);
    for (const args of [merge('configmap/app', { data: { note: 'again' } }), greet('world')])
      expect(await byHand(strict, args)).toMatchObject({ code: 0, stderr: '' });
  });

  it.for<[string, string, string[], number]>([
    ["a program's edit", 'operator', [...greet('moon'), '--field-manager=operator', DRY], 0],
    ["a program's scale", 'operator', [...scaleTo(0), '--field-manager=operator', DRY], 0],
    ["a program's deletion", 'operator', ['delete', 'widget/spare'], 0],
    ["kubectl under a program's account", 'operator', [...greet('moon'), DRY], 1],
    ["kubectl's scale under a program's account", 'operator', [...scaleTo(5), DRY], 1],
    ["a deletion in Argo CD's console", 'argocd-server', ['delete', 'configmap/app'], 1],
    ["a program's deletion of a claim", 'operator', ['delete', 'pvc/app', '--wait=false'], 1],
    ["a program's deletion of a Namespace", 'operator', ['delete', 'namespace', 'NS', '--wait=false'], 1],
  ])('answers %s', async ([, name, args, code]) => {
    const answer = await byAccount(
      strict,
      name,
      args.map((arg) => arg.replace('NS', strict.namespace)),
    );
    expect([answer.code, answer.stderr]).toEqual([code, expect.stringContaining('keelson pause app')]);
  });

  it('lets Argo CD make its keys, and drop a certificate that it does not use', async () => {
    const keys = { data: { 'tls.crt': null }, stringData: { 'server.secretkey': 'made', 'admin.password': 'made' } };
    const args = [...merge('secret/argocd-secret', keys), '--field-manager=argocd-server'];
    expect(await byAccount(strict, 'argocd-server', args)).toMatchObject({ code: 0 });
  });

  it('lets a scaler through that a policy allows, and warns it that a zero is drift', async () => {
    const scale = (replicas: number) => byHand(strict, [...scaleTo(replicas), '--field-manager=night', DRY]);
    expect(await scale(5)).toMatchObject({ code: 0, stderr: '' });
    expect(await scale(0)).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Warning: /) });
    expect((await byHand(strict, [...scaleTo(0), DRY])).code).toBe(1);
  });

  it("refuses a person's opt-out, also beside a program's or in a new object, and lets it be removed", async () => {
    const refusal = { code: 1, stderr: expect.stringMatching(/This opt-out.*keelson pause app configmap\/spare/) };
    const flux = 'helm.toolkit.fluxcd.io/driftDetection';
    const annotate = (text: string) => ['annotate', 'configmap/spare', '--overwrite', text];
    const withEdit = { metadata: { labels: { 'keelson.dev/drift': 'disabled' } }, data: { hello: 'moon' } };
    expect(await byHand(strict, merge('configmap/spare', withEdit))).toMatchObject(refusal);
    const byFlagger = [...annotate(`${flux}=disabled`), '--field-manager=flagger'];
    expect(await byAccount(strict, 'flagger', byFlagger)).toMatchObject({ code: 0, stderr: '' });
    for (const text of ['keelson.dev/drift=disabled', `${flux}=Disabled`])
      expect(await byHand(strict, annotate(text))).toMatchObject(refusal);
    expect(await byHand(strict, annotate(`${flux}-`))).toMatchObject({ code: 0, stderr: '' });

    await byAccount(strict, 'operator', ['delete', 'configmap/spare']);
    for (const labels of ['', 'app.kubernetes.io/managed-by: Helm']) {
      const made = configMap('{hello: moon}', `name: spare, labels: {${labels}}, annotations: {${flux}: disabled}`);
      expect(await byHand(strict, ['create', '-f-'], made)).toMatchObject(refusal);
    }
    const unrelated = configMap('{}', 'name: unrelated, labels: {keelson.dev/drift: disabled}');
    expect(await byHand(strict, ['create', '-f-'], unrelated)).toMatchObject({ code: 0, stderr: '' });
  });

  it('mentions admission.allow to an unknown client, and not to kubectl', async () => {
    const refusalOf = async (...flags: string[]) => (await byHand(strict, [...greet('moon'), DRY, ...flags])).stderr;
    expect(await refusalOf('--field-manager=operator')).toMatch(/refuses that.*admission\.allow/);
    expect(await refusalOf()).toContain('refuses that. To make room');
  });

  it('tells in an Event what was refused', async () => {
    const targets = ['pvc/app', `namespace/${strict.namespace}`, 'crd/widgets.review.test'];
    for (const args of [greet('moon'), ...targets.map((target) => ['delete', target, '--wait=false'])])
      expect((await byHand(strict, args)).code).toBe(1);
    const messages = () =>
      strict.kubectl('get', 'events', '--field-selector=reason=WriteDenied', '-o=jsonpath={.items[*].message}');
    for (const expected of [
      'A write by ann',
      `A deletion of PersistentVolumeClaim ${strict.namespace}/app of the release app by ann was refused.`,
      `A deletion of Namespace ${strict.namespace} by ann was refused.`,
      'A deletion of CustomResourceDefinition widgets.review.test by ann was refused.',
    ])
      await vi.waitFor(async () => expect(await messages()).toContain(expected), 30_000);
  });

  it('lets a paused object through at once, and no other', async () => {
    await cluster.keelson(['pause', 'app', 'configmap/app', '-n', paused.namespace, '--for=5m']);
    for (const args of [greet('moon'), ['label', 'configmap/app', 'keelson.dev/drift=disabled']])
      expect(await byHand(paused, args)).toMatchObject({ code: 0, stderr: '' });
    expect((await byHand(paused, ['scale', 'deployment/app', '--replicas=5'])).code).toBe(1);
  });
});

describe('under warn', () => {
  it('warns once that the edit will be undone, and names the person in the journal and the Event', async () => {
    const edits = [
      greet(null),
      ['scale', 'deployment/app', '--replicas=0'],
      ['delete', 'configmap/app', '--wait=false'],
    ];
    for (const [done, args] of edits.entries()) {
      const { code, stderr } = await byHand(healed, args);
      expect([code, stderr]).toEqual([0, expect.stringMatching(/^Warning: .*Keelson will undo that.*\n$/)]);
      await vi.waitFor(async () => {
        const { entries } = await healed.using((one) => one.history({ release: 'app', namespace: healed.namespace }));
        expect(entries).toMatchObject(Array(done + 1).fill({ confirmed: true, changes: [{ user: 'ann' }] }));
      }, 30_000);
    }
    const messages = () => healed.kubectl('get', 'events', '-o=jsonpath={.items[*].message}');
    await vi.waitFor(async () => expect(await messages()).toContain('it was deleted by ann'), 30_000);
  });

  it('offers to make room only if some of the write will be undone', async () => {
    const warningOn = async (patch: object) => (await byHand(healed, [...merge('secret/app', patch), DRY])).stderr;
    const held = { stringData: { key: 'new' } };
    expect(await warningOn(held)).toContain('The next Helm upgrade may overwrite it. To keep it');
    expect(await warningOn({ ...held, metadata: { labels: { 'app.kubernetes.io/managed-by': 'me' } } })).toContain(
      'Keelson will undo part of that. To make room',
    );
  });

  it('names the user of a deletion that is spared for its precondition', async () => {
    const uid = await spared.kubectl('get', 'configmap/app', '-o=jsonpath={.metadata.uid}');
    const args = ['delete', '--raw', `/api/v1/namespaces/${spared.namespace}/configmaps/app`, '-f-'];
    const options = JSON.stringify({ apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid } });
    expect(await byHand(spared, args, options)).toMatchObject({ code: 0, stderr: '' });
    await vi.waitFor(async () => {
      const { entries } = await spared.using((one) => one.history({ release: 'app', namespace: spared.namespace }));
      expect(entries[0]).toMatchObject({ id: 1, changes: [{ type: 'missing', user: 'ann' }] });
    }, 30_000);
  });

  it('names the person whose write went through, and not one who only tried it', async () => {
    const tried = await byHand(reported, [...greet('moon'), '--dry-run=server']);
    expect(tried.stderr).toMatch(/^Warning: .*may overwrite it.*keelson keep app/);
    await reported.kubectl(...greet('moon'));
    await byHand(reported, merge('configmap/app', { data: { colour: null } }));
    await vi.waitFor(async () => {
      const users = Object.fromEntries((await changesIn(reported)).map(({ field, user }) => [field, user]));
      expect(users).toEqual({ 'data.hello': 'admin', 'data.colour': 'ann' });
    }, 30_000);
  });
});
