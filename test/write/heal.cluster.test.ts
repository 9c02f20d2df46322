import { describe, expect, it } from 'vitest';
import { autoscaler, configMap, deployment, object, service, WEB, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../support/test-release.js';

describe.concurrent.each([3, 4] as const)('under Helm %i', (major) => {
  const installer = major === 3 ? 'helm/Update' : 'helm/Apply';

  it('restores an autoscaler, and leaves a generated secret alone', async () => {
    const secret = object('v1', 'Secret', 'data: {key: {{ randAlphaNum 24 | b64enc | quote }}}');
    const app = await TestRelease.install(cluster, deployment({ spec: '' }) + autoscaler(1, 6) + secret, major);
    await app.merge('hpa/app', { spec: { maxReplicas: 2 } });
    expect(objectsOf(await app.diff())).toMatchObject([
      { state: 'modified', changes: [{ path: '/spec/maxReplicas', expected: 6, actual: 2, by: 'kubectl-patch' }] },
    ]);
    await app.heal();
    expect(await app.read('hpa/app', '.spec.maxReplicas')).toBe('6');
  });

  it('writes real values, never masks, to a ConfigMap and a Secret', async () => {
    const secret = object('v1', 'Secret', 'stringData: {password: first-passphrase}');
    const app = await TestRelease.install(
      cluster,
      configMap('{config.yaml: "a: 1\\nb: first-passphrase\\n"}') + secret,
      major,
    );
    await app.merge('configmap/app', { data: { 'config.yaml': 'a: 2\n' } }, 'kubectl-edit');
    await app.merge('secret/app', { stringData: { password: 'second-passphrase' } });
    expect(JSON.stringify(await app.heal())).not.toContain('passphrase');
    expect((await app.get('configmap/app')).data).toEqual({ 'config.yaml': 'a: 1\nb: first-passphrase\n' });
    expect(atob(await app.read('secret/app', '.data.password'))).toBe('first-passphrase');

    await app.deploy(object('v1', 'Secret', 'stringData: {password: third-passphrase}'));
    expect(atob(await app.read('secret/app', '.data.password'))).toBe('third-passphrase');
  });

  it('restores a limit and removes a request in one write, with no third ReplicaSet', async () => {
    const app = await TestRelease.install(
      cluster,
      deployment({ container: 'resources: {limits: {memory: 200Mi}},' }),
      major,
    );
    const { spec } = await app.get('deployment/app');
    await app.kubectl('set', 'resources', 'deployment/app', '--requests=memory=500Mi', '--limits=memory=1000Mi');
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 1, changes: 0 });
    expect((await app.get('deployment/app')).spec).toEqual(spec);
    expect((await app.kubectl('get', 'replicasets', '-o=name')).trim().split('\n').length).toBeLessThanOrEqual(2);
    expect(JSON.parse(await app.helm('history', 'app', '-o=json'))).toHaveLength(1);
  });

  it('restores a custom resource exactly, long integers and false included', async () => {
    const group = `report-d${major}.example.test`;
    await cluster.apply(widgetCrd(group));
    await cluster.crdsEstablished();
    const spec = 'spec: {cpu: 1800m, id: 9007199254740993, enabled: false, parts: [{name: a, size: 1}, {name: b}]}';
    const app = await TestRelease.install(cluster, object(`${group}/v1`, 'Widget', spec), major);
    const target = `widgets.${group}/app`;
    const before = await app.read(target, '.spec');
    await app.patch(target, [
      ['replace', '/spec/cpu', '1801m'],
      ['remove', '/spec/enabled'],
      ['remove', '/spec/parts/0'],
    ]);
    expect(fieldsOf(await app.heal())).toEqual(['spec.cpu', 'spec.enabled', 'spec.parts[a]']);
    expect(await app.read(target, '.spec')).toBe(before);
    expect(await app.managers(target)).toEqual([installer]);
  });

  it('lets the next upgrade change healed fields without force, and remove dropped ones', async () => {
    const env = (...names: string[]) => `env: [${names.map((name) => `{name: ${name}, value: x}`)}],`;
    const app = await TestRelease.install(
      cluster,
      configMap() + configMap('{a: b, c: d}', 'name: gone') + deployment({ container: env('A', 'B', 'C') }),
      major,
    );
    await app.merge('configmap/app', { data: { hello: 'moon', colour: null } });
    await app.kubectl('delete', 'configmap/gone');
    await app.kubectl('set', 'env', 'deployment/app', 'B-', 'C=y');
    await app.kubectl('scale', 'deployment/app', '--replicas=5');
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 3, changes: 0 });
    for (const target of ['configmap/app', 'configmap/gone', 'deployment/app'])
      expect(await app.managers(target)).toEqual([installer]);

    await app.deploy(
      configMap('{hello: sun}') +
        configMap('{a: z}', 'name: gone') +
        deployment({ spec: 'replicas: 3,', container: env('A') }),
    );
    expect((await app.get('configmap/app')).data).toEqual({ hello: 'sun' });
    expect((await app.get('configmap/gone')).data).toEqual({ a: 'z' });
    expect(await app.read('deployment/app', '.spec.replicas}{.spec.template.spec.containers[0].env[*].name')).toBe(
      '3A',
    );
  });

  it('sees through kubectl replace --force, also as a reader, and gives the object back to Helm', async () => {
    const container =
      'ports: [{containerPort: 80}], livenessProbe: {httpGet: {port: 80}}, env: [{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],';
    const chart = (image: string) => deployment({ container, image }) + service();
    const app = await TestRelease.install(cluster, chart('example.test/web:1'), major);
    const saved = await app.kubectl('get', 'deployment/app', 'service/app', '-o=yaml');
    await nextSecond();
    await app.kubectl(
      'replace',
      '--force',
      '-f',
      `${cluster.folder({ saved: saved.replace('web:1', 'web:hotfix') })}/saved`,
    );
    expect(fieldsOf(await app.diff({}, await app.reader()))).toEqual(['spec.template.spec.containers[web].image']);
    await app.heal();
    for (const target of ['deployment/app', 'service/app']) expect(await app.managers(target)).toEqual([installer]);
    await app.deploy(deployment({ image: 'example.test/web:2', container: 'imagePullPolicy: Always,' }));
    expect(await app.read('deployment/app', '.spec.template.spec.containers[0].livenessProbe')).toBe('');
  });

  it('heals after an upgrade that failed because of an edit, so that the upgrade then succeeds', async () => {
    const chart = (limit: string, hello: string) =>
      configMap(`{hello: ${hello}}`) + deployment({ container: `resources: {limits: {memory: ${limit}}},` });
    const app = await TestRelease.install(cluster, chart('200Mi', 'one'), major);
    await app.kubectl('set', 'resources', 'deployment/app', '--requests=memory=500Mi', '--limits=memory=1000Mi');
    const next = chart('300Mi', 'two') + configMap('{a: b}', 'name: new');
    await expect(app.deploy(next)).rejects.toThrow();
    await app.kubectl('delete', 'configmap/new', '--ignore-not-found');

    const report = await app.heal();
    expect(report.releases).toMatchObject([{ status: 'failed', state: 'healed' }]);
    expect(await app.read('deployment/app', '.spec.template.spec.containers[0].resources')).toBe(
      '{"limits":{"memory":"200Mi"}}',
    );
    expect(await app.read('configmap/app', '.data.hello')).toBe('two');
    expect(await app.read('configmap/new', '.metadata.name')).toBe('');
    await app.deploy(next);
  });

  it('finds a value that a failed upgrade wrote and the next one left', async () => {
    const group = `leftover-${major}.test`;
    await cluster.apply(widgetCrd(group));
    await cluster.crdsEstablished();
    const widget = (size: number) => object(`${group}/v1`, 'Widget', `spec: {size: ${size}, parts: [{size: ${size}}]}`);
    const app = await TestRelease.install(cluster, widget(1), major);
    const refused = object('v1', 'Service', 'spec: {ports: [{port: 0}]}');
    const hook = refused.replace('name: app', 'name: app, annotations: {helm.sh/hook: post-upgrade}');
    await expect(app.deploy(widget(2) + hook)).rejects.toThrow();
    await app.deploy(widget(1));
    // Helm 3 patches a custom resource only by what differs from the last good revision.
    const left = major === 3 ? ['spec.parts[0].size', 'spec.size'] : [];
    expect(fieldsOf(await app.diff({}, await app.reader())).sort()).toEqual(left);
    await app.heal();
    expect((await app.get(`widgets.${group}/app`)).spec).toEqual({ size: 1, parts: [{ size: 1 }] });
    expect(objectsOf(await app.diff())).toEqual([]);
  });

  it('keeps what an adopted object had before, also after its author edits it again', async () => {
    const app = await TestRelease.prepare(cluster, major);
    await app.kubectl(
      'create',
      'configmap',
      'app',
      '--from-literal=hello=old',
      '--from-literal=legacy=kept',
      '--field-manager=kubectl-edit',
    );
    const flags = await app.adopting('configmap/app');
    await nextSecond();
    await app.helm('install', 'app', cluster.chart({ 'templates/all.yaml': configMap() }), ...flags);
    expect(objectsOf(await app.heal())).toMatchObject([
      { changes: [], notes: [{ field: 'data.legacy', cause: 'adoption' }] },
    ]);

    await nextSecond();
    await app.merge('configmap/app', { data: { extra: 'x' } }, 'kubectl-edit');
    expect(fieldsOf(await app.heal())).toEqual(['data.extra']);
    expect((await app.get('configmap/app')).data).toEqual({ hello: 'world', colour: 'blue', legacy: 'kept' });
  });

  it('leaves no owner on a default that went with the healed field, so a chart can set it later', async () => {
    const app = await TestRelease.install(cluster, service(), major);
    await app.merge('service/app', { spec: { externalIPs: ['192.0.2.1'] } });
    expect(objectsOf(await app.heal())).toMatchObject([{ heal: { result: 'healed' } }]);
    expect(await app.managers('service/app')).toHaveLength(1);
    await app.deploy(service('type: NodePort, externalTrafficPolicy: Local,'));
  });

  const cpu = (averageUtilization: number) => ({
    type: 'Resource',
    resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization } },
  });
  const memory = {
    type: 'Resource',
    resource: { name: 'memory', target: { type: 'AverageValue', averageValue: '1Gi' } },
  };

  it.for([
    { what: 'a declared target', declared: 'targetCPUUtilizationPercentage: 50,', spec: { metrics: [cpu(90)] } },
    { what: 'the default target', declared: '', spec: { metrics: [cpu(90)] } },
    { what: 'another metric', declared: '', spec: { metrics: [cpu(80), memory] } },
    { what: 'a behavior', declared: '', spec: { behavior: { scaleDown: { selectPolicy: 'Disabled' } } } },
  ])('heals $what of an autoscaling/v1 autoscaler that was edited through v2', async ({ declared, spec }) => {
    const target = 'scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}';
    const manifest = object(
      'autoscaling/v1',
      'HorizontalPodAutoscaler',
      `spec: {${declared} maxReplicas: 6, ${target}}`,
    );
    const app = await TestRelease.install(cluster, manifest, major);
    const hpa = 'hpa.v2.autoscaling/app';
    const installed = (await app.get(hpa)).spec;
    await nextSecond();
    await app.merge(hpa, { spec });
    expect(objectsOf(await app.heal())).toMatchObject([
      { changes: [{ by: 'kubectl-patch' }], heal: { result: 'healed' } },
    ]);
    expect((await app.get(hpa)).spec).toEqual(installed);
    expect([objectsOf(await app.diff()), (await app.managers(hpa)).length]).toEqual([[], 1]);
  });

  it('notes a value that was edited and edited back, and hands it back', async () => {
    const app = await TestRelease.install(cluster, deployment(), major);
    await app.patch('deployment/app', [['replace', `${WEB}/image`, 'other']]);
    await app.patch('deployment/app', [['replace', `${WEB}/image`, 'example.test/web:1']]);
    expect(objectsOf(await app.diff())).toMatchObject([{ changes: [], notes: [{ cause: 'ownership' }] }]);
    expect(objectsOf(await app.heal())).toMatchObject([{ heal: { result: 'handed-back' } }]);
    expect(objectsOf(await app.diff())).toEqual([]);
    await app.deploy(deployment({ image: 'example.test/web:2' }));
  });
});
