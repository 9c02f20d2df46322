import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { rewriteRecord } from '../support/forged.js';
import { EACH_HELM } from '../support/long-run.js';
import { configMap, deployment, hookPod, object, service, WEB, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { chartOf, errorsIn, fatesIn, HELMS, judged, plan } from './judged.js';

const named = (name: string, metadata = ''): string => configMap('{a: b}', `name: ${name}, ${metadata}`);

describe.each(EACH_HELM ? ([3, 4] as const) : ([4] as const))('a plan under Helm %i', (major) => {
  it('tells what is deleted, what stays behind and what comes back, and runs no hook', async () => {
    const kept = named('kept', 'annotations: {helm.sh/resource-policy: keep}');
    const release = await TestRelease.install(cluster, named('old') + kept + named('lost'), major);
    await release.kubectl('delete', 'configmap/lost');
    const hooked = await plan(release.namespace, major, chartOf(named('lost') + hookPod('pre-upgrade')), ['--atomic']);
    expect(hooked.hooks).toEqual([{ event: 'pre-upgrade', kind: 'Pod', name: 'hook' }]);
    expect(hooked.notes).toEqual([expect.stringMatching(/kept .* stays/), expect.stringContaining('--atomic')]);
    expect(await release.read('pod/hook', '.kind')).toBe('');
    const { result } = await judged(release.namespace, major, chartOf(named('lost') + service('type: NodePort,')));
    expect(fatesIn(result)).toEqual(['ConfigMap  wiped']);
    expect(result.summary).toMatchObject({ create: 2, delete: 1 });
  });

  it('names every object that fails, and why', async () => {
    const limited = (memory: string): string => deployment({ container: `resources: {limits: {memory: ${memory}}},` });
    const frozen = (value: string): string => object('v1', 'ConfigMap', `immutable: true\ndata: {a: ${value}}`);
    const release = await TestRelease.install(cluster, limited('900Mi') + frozen('one'), major);
    await release.patch('deployment/app', [['add', `${WEB}/resources/requests`, { memory: '500Mi' }]]);
    await cluster.apply(
      named('nobodys') + named('theirs', 'annotations: {meta.helm.sh/release-name: other}'),
      release.namespace,
    );
    const next = limited('200Mi') + frozen('two') + named('nobodys') + named('theirs') + named('Bad_Name');
    const { result } = await judged(release.namespace, major, chartOf(next));
    expect(errorsIn(result)).toEqual({
      'ConfigMap/app': expect.stringContaining('immutable'),
      'ConfigMap/nobodys': expect.stringContaining('no release'),
      'ConfigMap/theirs': expect.stringContaining('/other'),
      'ConfigMap/Bad_Name': expect.stringContaining('Invalid value'),
      'Deployment/app': expect.stringContaining('memory limit'),
    });
    expect(fatesIn(result)).toEqual([expect.stringMatching(/requests.memory conflict$/)]);
  });

  it('plans a first install with its namespace, CRD and service account', async () => {
    const [namespace, group] = [`first-plan-${major}`, `first-plan-${major}.example.test`];
    const pod = object('v1', 'Pod', 'spec: {serviceAccountName: app, containers: [{name: a, image: a}]}');
    const manifest =
      configMap() + object('v1', 'ServiceAccount', '') + pod + object(`${group}/v1`, 'Widget', 'spec: {size: 1}');
    const chart = chartOf(manifest, { 'crds/widget.yaml': widgetCrd(group) });
    expect(await plan(namespace, major, chartOf(configMap()), ['--install'])).toMatchObject({
      outcome: 'fails',
      advice: expect.stringContaining('--create-namespace'),
    });
    const flags = ['--install', '--create-namespace'];
    expect(errorsIn(await plan(namespace, major, chartOf(named('Bad_Name')), flags))).toHaveProperty(
      'ConfigMap/Bad_Name',
    );
    const { result } = await judged(namespace, major, chart, flags);
    expect(result.objects.map(({ kind, action }) => `${action} ${kind}`).sort()).toEqual(
      ['ConfigMap', 'CustomResourceDefinition', 'Namespace', 'Pod', 'ServiceAccount', 'Widget'].map(
        (kind) => `create ${kind}`,
      ),
    );
    expect(result.objects.find(({ kind }) => kind === 'Widget')?.unverified).toContain('CRD');
  });

  it('fails on a kind that is not served, and on a held release', async () => {
    const release = await TestRelease.install(cluster, configMap(), major);
    const { result } = await judged(release.namespace, major, chartOf(object('absent.example.test/v1', 'Gadget', '')));
    expect(errorsIn(result)).toEqual({ 'Gadget/app': expect.stringContaining('does not serve') });
    await rewriteRecord(release, () => ({ info: { status: 'pending-upgrade' } }));
    const held = await judged(release.namespace, major, chartOf(configMap()));
    expect(held.result).toMatchObject({ outcome: 'fails', advice: expect.stringContaining('helm rollback') });
  });

  it('follows lookups and ConfigMap storage, and counts a paused change', async () => {
    const namespace = await cluster.namespace();
    const chart = chartOf(configMap(`{copy: '{{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data.a }}'}`));
    await cluster.apply(named('source'), namespace);
    await cluster.run([HELMS[major], 'install', 'app', chart, '-n', namespace], { env: { HELM_DRIVER: 'configmap' } });
    await cluster.keelson(['pause', 'app', '-n', namespace, '--for=1h']);
    const edit = (name: string, data: object): Promise<unknown> =>
      cluster.api('PATCH', `/api/v1/namespaces/${namespace}/configmaps/${name}?fieldManager=kubectl-edit`, { data });
    await Promise.all([edit('source', { a: 'new' }), edit('app', { copy: 'fix' })]);
    const { objects } = await plan(namespace, major, undefined);
    expect(objects).toMatchObject([
      {
        changes: [{ path: '/data/copy', before: 'fix', after: 'new' }],
        manual: [{ fate: major === 4 ? 'conflict' : 'wiped', exempt: 'paused' }],
      },
    ]);
    expect(await cluster.kubectl('get', 'configmaps', '-n', namespace, '-l=owner=helm', '-o=name')).not.toContain(
      '.v2',
    );
  });

  it('plans for the target namespace of a release that is stored in another', async () => {
    const release = await TestRelease.install(cluster, configMap('{a: {{ .Values.a | default "b" }} }'), major);
    const home = await cluster.namespace();
    const { data, metadata } = await release.get(RECORD);
    const moved = {
      metadata: { name: 'sh.helm.release.v1.app.v1', labels: metadata.labels },
      type: 'helm.sh/release.v1',
      data,
    };
    await cluster.api('POST', `/api/v1/namespaces/${home}/secrets`, moved);
    await release.kubectl('delete', RECORD);
    const { objects } = await plan(home, major, undefined, ['--set', 'a=c']);
    expect(objects).toMatchObject([{ namespace: release.namespace, action: 'update', changes: [{ after: 'c' }] }]);
  });
});

it('runs the post-renderer, and starts from the last good revision of a failed release', async () => {
  const release = await TestRelease.install(cluster, configMap() + named('old'), 3);
  await expect(release.deploy(configMap('{hello: half}') + service('type: Wrong,'))).rejects.toThrow();
  const renderer = join(cluster.folder({ render: '#!/bin/sh\nsed s/world/$1/\n' }), 'render');
  chmodSync(renderer, 0o755);
  const { result } = await judged(release.namespace, 3, chartOf(configMap()), [
    '--post-renderer',
    renderer,
    '--post-renderer-args=moon',
  ]);
  expect(result.objects[0]?.changes).toContainEqual({
    path: '/data/hello',
    field: 'data.hello',
    before: 'half',
    after: 'moon',
  });
});

it('drops what a Helm 3 release no longer declares when Helm 4 first applies it on the server', async () => {
  const probed = (probe: string): string => deployment({ container: `livenessProbe: {${probe}: {port: 80}},` });
  const release = await TestRelease.install(cluster, probed('httpGet') + configMap(), 3);
  const { result } = await judged(release.namespace, 4, chartOf(probed('tcpSocket') + configMap('{hello: moon}')), [
    '--server-side=true',
  ]);
  expect(result.summary).toMatchObject({ update: 2, errors: 0 });
});

const RECORD = 'secret/sh.helm.release.v1.app.v1';

it("takes the change that makes Helm 3's merge invalid for a conflict, but none for a fault of the chart", async () => {
  const probed = (more = '') => deployment({ container: `livenessProbe: {httpGet: {port: 80}}, ${more}` });
  const release = await TestRelease.install(cluster, service() + probed(), 3);
  await release.patch('service/app', [['replace', '/spec/ports/0/port', 81]]);
  await release.patch('deployment/app', [['add', `${WEB}/workingDir`, '/tmp']]);
  const fates = async (manifest: string, kind: string) => {
    const { objects } = await plan(release.namespace, 3, chartOf(manifest));
    const { manual = [], error } = objects.find((one) => one.kind === kind) ?? {};
    expect(error).toBeDefined();
    return manual.map(({ field, fate }) => `${field.split('.').at(-1)} ${fate}`).sort();
  };
  expect(await fates(service() + probed(), 'Service')).toEqual(['ports[80/TCP] conflict', 'ports[81/TCP] conflict']);
  expect(await fates(service() + probed('imagePullPolicy: Sometimes,'), 'Deployment')).toEqual(['workingDir kept']);
  await release.patch('deployment/app', [['replace', `${WEB}/livenessProbe`, { tcpSocket: { port: 80 } }]]);
  expect(await fates(service() + probed(), 'Deployment')).toEqual([
    'httpGet wiped',
    'port conflict',
    'workingDir kept',
  ]);
});

it('advises on a conflict by whose the field is', async () => {
  const withValue = (value: string) =>
    ['person', 'program'].map((name) => configMap(`{a: ${value}}`, `name: ${name}`)).join('');
  const release = await TestRelease.install(cluster, service() + withValue('old'));
  await release.merge(
    'service/app',
    { spec: { selector: { 'rollouts-pod-template-hash': 'abc' } } },
    'rollouts-controller',
  );
  for (const a of ['edited', 'old']) {
    await release.merge('configmap/person', { data: { a } });
    await release.merge('configmap/program', { data: { a } }, 'operator');
  }
  const { objects } = await plan(release.namespace, 4, chartOf(service() + withValue('new')));
  expect(Object.fromEntries(objects.map(({ name, advice }) => [name, advice]))).toEqual({
    app: expect.stringContaining('--server-side=false'),
    person: expect.stringContaining('keelson heal'),
    program: expect.stringContaining('--force-conflicts'),
  });
});
