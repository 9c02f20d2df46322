import { describe, it } from 'vitest';
import { renderPlanHtml, renderPlanMarkdown, renderPlanText } from '../../src/index.js';
import { configMap, deployment, object, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { chartOf, errorsIn, fatesIn, HELMS, judged, plan } from './judged.js';

const hook = (policy: string, event = 'pre-upgrade') =>
  `name: hook, annotations: {helm.sh/hook: ${event}, helm.sh/hook-delete-policy: ${policy}}`;
const job = (restart: string, event?: string) =>
  object(
    'batch/v1',
    'Job',
    `spec: {template: {spec: {restartPolicy: ${restart}, containers: [{name: a, image: a}]}}}`,
    hook('before-hook-creation', event),
  );
const claim = (metadata?: string) =>
  object(
    'v1',
    'PersistentVolumeClaim',
    'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}',
    metadata,
  );

describe.concurrent.each([3, 4] as const)('a plan under Helm %i', (major) => {
  it('foretells a hook that is invalid or still there, and what is written by then', async ({ expect }) => {
    const release = await TestRelease.install(cluster, configMap(), major);
    const upgrade = async (manifest: string) => (await judged(release.namespace, major, chartOf(manifest))).result;
    expect(await upgrade(configMap('{hello: one}') + job('Always'))).toMatchObject({ outcome: 'fails', halfDone: [] });
    expect(await upgrade(configMap('{hello: two}') + job('Always', 'post-upgrade'))).toMatchObject({
      halfDone: [{ kind: 'ConfigMap' }],
      hookObjects: [{ runsAt: 'post-upgrade', error: expect.stringContaining('restartPolicy') }],
    });
    await cluster.apply(object('v1', 'ServiceAccount', '', 'name: hook'), release.namespace);
    const account = object('v1', 'ServiceAccount', '', hook('hook-succeeded'));
    expect((await upgrade(configMap('{hello: two}') + account)).outcome).toBe(major === 3 ? 'fails' : 'succeeds');
  });

  it.for([false, true])('says what a failing first install leaves, with a takeover: %s', async (adopts, { expect }) => {
    const namespace = await cluster.namespace('install');
    const named = (name: string, data = '{}') => configMap(data, `name: ${name}`);
    if (adopts) await cluster.apply(named('a'), namespace);
    const manifest = named('a') + named('b') + named('c', '{"no spaces": x}') + named('d') + deployment();
    const flags = ['--install', '--cleanup-on-fail', ...(adopts ? ['--take-ownership'] : [])];
    const { result } = await judged(namespace, major, chartOf(manifest), flags);
    expect(result.objects.map(({ name }) => name)).toEqual(['a', 'b', 'c', 'd', 'app']);
  });

  it('foretells a hook that collides with its own first run, and a CRD that Helm never replaces', async ({
    expect,
  }) => {
    const release = await TestRelease.install(cluster, configMap(), major);
    const twice = object('v1', 'ServiceAccount', '', hook('hook-failed', "'pre-upgrade,post-upgrade'"));
    await judged(release.namespace, major, chartOf(configMap('{hello: moon}') + twice));
    const crd = widgetCrd(`hook-${major}.example.test`);
    await cluster.apply(crd);
    const hooked = crd.replace(/metadata:\s*\{?/, (start) => `${start}annotations: {helm.sh/hook: pre-upgrade}, `);
    const { result } = await judged(release.namespace, major, chartOf(configMap('{hello: moon}') + hooked));
    expect([result.hooks.length, result.dangers]).toEqual([1, []]);
  });

  it('finds two Services with one node port, and a hook that may make a write work', async ({ expect }) => {
    const release = await TestRelease.install(cluster, configMap(), major);
    const exposed = (name: string) =>
      object('v1', 'Service', `spec: {type: NodePort, ports: [{port: 80, nodePort: 3001${major}}]}`, `name: ${name}`);
    const manifest = configMap('{hello: moon}') + exposed('one') + exposed('two') + deployment();
    expect((await plan(release.namespace, major, chartOf(manifest + job('Never')))).warnings).toEqual([
      expect.stringContaining('Job hook'),
    ]);
    const { result } = await judged(release.namespace, major, chartOf(manifest));
    expect(errorsIn(result)).toEqual({ 'Service/two': expect.stringContaining('node port') });
  });

  it('foretells what hooks do to objects of the same name', async ({ expect }) => {
    const release = await TestRelease.install(cluster, configMap() + claim('name: hook'), major);
    const planned = (manifest: string) => plan(release.namespace, major, chartOf(configMap() + manifest));
    const taken = await planned(claim('name: hook') + claim(hook('hook-succeeded', 'post-upgrade')));
    expect(taken.hookObjects).toMatchObject([{ warnings: [expect.stringContaining('deletes it after the hook')] }]);
    expect(taken).toMatchObject(major === 4 ? { dangers: [{ type: 'data-loss' }] } : { outcome: 'fails' });
    expect((await planned(claim(hook('before-hook-creation')))).dangers).toHaveLength(1);
    const twin = object('v1', 'ServiceAccount', '', hook('hook-failed'));
    await judged(release.namespace, major, chartOf(configMap() + twin + twin));
    const numeric = object('v1', 'Secret', 'stringData: {pin: 1234}', hook('before-hook-creation'));
    expect((await judged(release.namespace, major, chartOf(configMap() + numeric))).result.outcome).toBe('fails');
  });

  it("lets a node port move to another Service, and finds one that a hook's Service has too", async ({ expect }) => {
    const exposed = (metadata: string, port: number) =>
      object('v1', 'Service', `spec: {type: NodePort, ports: [{port: 80, nodePort: 300${port}${major}}]}`, metadata);
    const release = await TestRelease.install(cluster, exposed('name: a', 2), major);
    const moved = exposed('name: a', 3) + exposed('name: b', 2);
    expect((await judged(release.namespace, major, chartOf(moved))).result.outcome).toBe('succeeds');
    const clashing = moved + exposed('name: c', 4) + exposed(hook('before-hook-creation', 'post-upgrade'), 4);
    expect((await judged(release.namespace, major, chartOf(clashing))).result.outcome).toBe('fails');
  });

  it('previews a rollback, with the fate of a manual change', async ({ expect }) => {
    const release = await TestRelease.install(cluster, configMap('{hello: one}') + claim(), major);
    await release.deploy(configMap('{hello: two, more: here}') + claim() + claim('name: second'));
    await release.merge('configmap/app', { data: { mine: 'stays' } });
    for (const readOnly of [false, true]) {
      const result = await plan(release.namespace, major, undefined, [], { rollback: 0, readOnly });
      expect(result).toMatchObject({
        rollbackTo: 1,
        outcome: readOnly ? 'unknown' : 'succeeds',
        dangers: [{ type: 'data-loss', object: { name: 'second' } }],
        summary: { update: 1, delete: 1, kept: 1 },
      });
    }
    await expect(plan(release.namespace, major, undefined, [], { rollback: 9 })).rejects.toThrow(/rollback of .*9/);
    await expect(plan(release.namespace, major, undefined, ['--set=a=b'], { rollback: 1 })).rejects.toThrow(
      'takes no --set',
    );
    expect(JSON.parse(await release.helm('history', 'app', '-o=json'))).toHaveLength(2);
    await cluster.run([HELMS[major], 'rollback', 'app', '-n', release.namespace]);
    expect((await release.get('configmap/app')).data).toEqual({ hello: 'one', mine: 'stays' });
  });

  it('plans an install and an upgrade with the right to read alone', async ({ expect }) => {
    const release = await TestRelease.install(cluster, configMap(), major);
    const { namespace } = release;
    await cluster.kubectl('create', 'clusterrole', namespace, '--verb=get,list', '--resource=*.*');
    await cluster.kubectl(
      'create',
      'clusterrolebinding',
      namespace,
      `--clusterrole=${namespace}`,
      `--user=${namespace}`,
    );
    await release.merge('configmap/app', { data: { hello: 'moon' } });
    const read = async (...args: string[]) => {
      const { code, stdout, stderr } = await cluster.keelson([
        'plan',
        ...args,
        '--read-only',
        `--as=${namespace}`,
        `--helm=${HELMS[major]}`,
        '-o=json',
      ]);
      expect(stdout, stderr).not.toBe('');
      return { code, ...JSON.parse(stdout) };
    };
    const upgrade = await read('app', '-n', namespace);
    expect([upgrade.code, fatesIn(upgrade)]).toEqual([
      1,
      [`ConfigMap data.hello ${major === 3 ? 'wiped' : 'conflict'}`],
    ]);
    const group = `read-${major}.example.test`;
    const chart = chartOf(configMap() + object(`${group}/v1`, 'Widget', 'spec: {size: 1}'), {
      'crds/a.yaml': widgetCrd(group),
    });
    const install = await read('new', chart, '-n', `${namespace}-new`, '--install', '--create-namespace');
    expect(install).toMatchObject({ code: 0, outcome: 'unknown', summary: { create: 4 } });
  });
});

it.concurrent('leads every format with the dangers, and marks what is random', async ({ expect }) => {
  const doomed = await cluster.namespace();
  const random = object('v1', 'ConfigMap', 'data: {fixed: {{ .Values.fixed | default "a" }}, key: {{ randAlpha 9 }} }');
  const lasting = claim(`name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}`);
  const space = object('v1', 'Namespace', '', `name: ${doomed}-own`);
  const release = await TestRelease.install(cluster, random + lasting + space + deployment({ spec: 'replicas: 9,' }));
  await cluster.apply(configMap(), `${doomed}-own`);
  await cluster.kubectl('label', 'namespace', release.namespace, 'pod-security.kubernetes.io/warn=baseline');
  const chart = chartOf(random + lasting + deployment({ pod: 'hostPID: true,' }), {
    'crds/a.yaml': widgetCrd('late.example.test'),
  });
  const result = await plan(release.namespace, 4, chart, ['--set=fixed=b']);
  expect(result.dangers.map(({ type, object: { kind } }) => `${type} ${kind}`)).toEqual([
    'data-loss Namespace',
    'data-loss PersistentVolumeClaim',
    'scale-down Deployment',
    'risk Deployment',
  ]);
  expect(result.objects[0]?.changes.map((one) => [one.field, one.random])).toEqual([
    ['data.fixed', undefined],
    ['data.key', true],
  ]);
  for (const text of [renderPlanText(result), renderPlanMarkdown(result), renderPlanHtml(result)]) {
    expect(text).toMatch(/1 of the kind ConfigMap.*from 9 to 2.*data\.fixed/s);
    expect(text).toContain('PodSecurity');
    expect(text).toContain('widgets.late.example.test');
  }
  const codeOf = async (...flags: string[]) =>
    (await cluster.keelson(['plan', 'app', chart, '-n', release.namespace, ...flags])).code;
  expect([await codeOf(), await codeOf('--fail-on=danger')]).toEqual([0, 1]);
});

it('shows the warning on a write that changes nothing', async ({ expect }) => {
  const release = await TestRelease.install(cluster, configMap(), 3);
  const chart = chartOf(`${configMap()}colour: red\n`);
  const { objects, warnings } = await plan(release.namespace, 3, chart);
  expect([objects, warnings]).toEqual([[], [expect.stringMatching(/^ConfigMap .*unknown field "colour"/)]]);
});
