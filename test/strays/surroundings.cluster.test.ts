import { describe, test } from 'vitest';
import { configMap, crdWith, deployment, hook, object, service } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const policy = object('networking.k8s.io/v1', 'NetworkPolicy', 'spec: {podSelector: {matchLabels: {app: app}}}');
const reads = (watch: Watching, metric: string, value: number): Promise<boolean> =>
  until(`${metric} is ${value}`, async () => (await watch.metric(`keelson_${metric}`)) === value);

describe.concurrent('watch', () => {
  test('reports strays, hooks and CRDs as they change, and writes none of them', async ({ expect, onTestFinished }) => {
    const app = await TestRelease.prepare(cluster);
    const group = `${app.namespace}.example.test`;
    const deploy = (more: string, ...flags: string[]): Promise<string> => {
      const manifest = deployment() + service() + hook('seed', 'pre-install', 'data: {word: one}') + more;
      const chart = cluster.chart({ 'templates/all.yaml': manifest, 'crds/cogs.yaml': crdWith(group, ['size']) });
      return app.helm('upgrade', '--install', 'app', chart, ...flags);
    };
    await deploy(configMap());
    const watch = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await watch.stop('SIGKILL')));

    await cluster.apply(policy, app.namespace);
    await app.kubectl('run', 'debug', '--image=debug', '--labels=app=app', '--privileged');
    await reads(watch, 'strays', 2);
    await reads(watch, 'security_risks', 1);
    await until('the Event is there', async () => (await app.kubectl('get', 'events')).includes('StrayFound'));

    await app.merge('configmap/seed', { data: { word: 'two' } });
    await reads(watch, 'outside_objects', 1);
    await app.kubectl('delete', 'crd', `cogs.${group}`);
    await reads(watch, 'outside_objects', 2);

    // The release adopts the policy, and lets go of its ConfigMap.
    await deploy(policy, ...(await app.adopting('networkpolicy/app')));
    await reads(watch, 'strays', 1);
    await app.kubectl('delete', 'pod', 'debug');
    await reads(watch, 'strays', 0);
    expect(watch.output().match(/StrayFound/g)).toHaveLength(2);
    expect((await app.get('configmap/seed')).data).toEqual({ word: 'two' });
  });

  test('names a kind that it may not watch once, and asks for it no more', async ({ expect, onTestFinished }) => {
    const app = await TestRelease.install(cluster, deployment());
    await app.kubectl(
      'create',
      'role',
      'some',
      '--verb=get,list,watch',
      '--resource=secrets,configmaps,deployments,networkpolicies',
    );
    await app.kubectl('create', 'rolebinding', 'some', '--role=some', `--serviceaccount=${app.namespace}:some`);
    const kubeconfig = await cluster.kubeconfigFor(app.namespace, 'some');
    const watch = await startWatch(cluster, ['-n', app.namespace], { kubeconfig });
    onTestFinished(async () => void (await watch.stop('SIGKILL')));
    await cluster.apply(policy, app.namespace);
    await reads(watch, 'strays', 1);
    expect(watch.output().match(/Ingress objects are not checked/g)).toHaveLength(1);
    const requests = cluster.requestsBy(`system:serviceaccount:${app.namespace}:some`);
    expect(requests.filter(({ requestURI }) => requestURI.includes('/ingresses'))).toHaveLength(1);
    expect(await watch.metric('keelson_check_errors')).toBe(0);
  });
});
