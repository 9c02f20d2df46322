import { describe, expect, test } from 'vitest';
import { CONFIGURATIONS, isRegistered, refusesEdit, startDenying } from '../support/admission.js';
import { FaultyProxy } from '../support/faulty-proxy.js';
import { configMap, deployment, service } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

describe("the webhook's registration", () => {
  test('follows new kinds, is put back when edited or deleted, and goes with a clean stop', async () => {
    const release = await TestRelease.install(cluster, configMap());
    const { namespace } = release;
    const url = `${CONFIGURATIONS}/keelson.in-${namespace}`;
    const watching = await startDenying(cluster, release);
    expect(await refusesEdit(cluster, namespace)).toBe(true);
    expect(await watching.metric('keelson_admission_reviews_total{result="denied"}')).toBe(1);

    const account = (name: string): string => `system:serviceaccount:kube-system:${name}`;
    const accounts = ['admin-user', 'some-controller'].map(account);
    await release.kubectl(
      'create',
      'rolebinding',
      'all',
      '--clusterrole=cluster-admin',
      ...accounts.map((one) => `--user=${one}`),
    );
    const editAs = (user: string): Promise<string> =>
      release.kubectl('patch', 'configmap/app', '-p={"data":{"hello":"moon"}}', '--dry-run=server', `--as=${user}`);
    await expect(editAs(account('admin-user'))).rejects.toThrow('keelson pause');
    expect(await editAs(account('some-controller'))).toContain('patched');

    await release.deploy(configMap() + service());
    const edit = `/api/v1/namespaces/${namespace}/services/app?fieldManager=kubectl-edit&dryRun=All`;
    const body = { spec: { selector: { app: 'other' } } };
    await until('Services are guarded', async () => (await cluster.api('PATCH', edit, body)).status === 403);

    const entries = async (): Promise<string> =>
      JSON.stringify((await cluster.api<{ webhooks?: object }>('GET', url)).body.webhooks);
    const registered = await entries();
    for (const undo of [() => cluster.api('PATCH', url, { webhooks: [] }), () => cluster.api('DELETE', url)]) {
      expect((await undo()).status).toBe(200);
      await until('it is put back', async () => (await entries()) === registered);
    }

    expect(await watching.stop()).toBe(0);
    expect(await isRegistered(cluster, `keelson.in-${namespace}`)).toBe(false);
  });

  test('lets edits through while Keelson is frozen or dead, and passes to the newest watcher', async () => {
    const release = await TestRelease.install(cluster, configMap());
    const { namespace } = release;
    const first = await startDenying(cluster, release);
    process.kill(first.pid, 'SIGSTOP');
    expect(await refusesEdit(cluster, namespace)).toBe(false);
    process.kill(first.pid, 'SIGCONT');

    const second = await startDenying(cluster, release);
    await until('the older one gives way', () => first.output().includes('has taken over'));
    await first.stop();
    expect(await refusesEdit(cluster, namespace)).toBe(true);

    await second.stop('SIGKILL');
    expect(await isRegistered(cluster, `keelson.in-${namespace}`)).toBe(true);
    expect(await refusesEdit(cluster, namespace)).toBe(false);
  });

  test('goes back to the older watcher when the newer one is killed', async () => {
    const release = await TestRelease.install(cluster, configMap());
    const older = await startDenying(cluster, release);
    const newer = await startDenying(cluster, release);
    const allowed = (): Promise<number> => newer.metric('keelson_admission_reviews_total{result="allowed"}');
    const before = await allowed();
    await until('the older one has asked', async () => (await allowed()) > before);
    expect([await older.ready(), older.output().includes('takes the webhook back')]).toEqual([true, false]);
    expect(await newer.metric('keelson_admission_reviews_total{result="denied"}')).toBe(0);

    await newer.stop('SIGKILL');
    await until('it is not ready', async () => !(await older.ready()));
    await until('it is ready again', () => older.ready());
    expect(await refusesEdit(cluster, release.namespace)).toBe(true);
  });

  test("lets edits through while the watch on Helm's storage is lost", async (context) => {
    const release = await TestRelease.install(cluster, configMap());
    const proxy = await FaultyProxy.start(context, cluster);
    const watching = await startDenying(cluster, release, { kubeconfig: proxy.kubeconfig });
    proxy.rule = ({ url }) => (url.searchParams.has('watch') ? 503 : undefined);
    proxy.cutWatches();
    await until('an edit passes', async () => !(await refusesEdit(cluster, release.namespace)));
    expect(await watching.metric('keelson_admission_reviews_total{result="failed_open"}')).toBeGreaterThan(0);
    proxy.rule = () => undefined;
    await until('edits are refused again', () => refusesEdit(cluster, release.namespace));
  });

  test('counts and logs a write that it lets through for want of a verdict', async (context) => {
    const release = await TestRelease.install(cluster, deployment());
    const proxy = await FaultyProxy.start(context, cluster);
    const watching = await startDenying(cluster, release, proxy);
    const url = `/apis/apps/v1/namespaces/${release.namespace}/deployments/app?fieldManager=kubectl-edit&dryRun=All`;
    const scale = async () => (await cluster.api('PATCH', url, { spec: { replicas: 5 } })).status;
    expect(await scale()).toBe(403);
    proxy.rule = ({ url }) => (url.pathname.endsWith('/horizontalpodautoscalers') ? 403 : undefined);
    proxy.cutWatches();
    const isLogged = () => /let through unjudged.*whether an autoscaler sets them/.test(watching.output());
    await until('the cause is logged', async () => (await scale()) === 200 && isLogged());
    expect(watching.output()).toContain(`"object":"Deployment ${release.namespace}/app","msg":"A write was let`);
    const failedOpen = () => watching.metric('keelson_admission_reviews_total{result="failed_open"}');
    const before = await failedOpen();
    expect(await scale()).toBe(200);
    expect(await failedOpen()).toBe(before + 1);
  });

  test.each([
    [['--admission-listen=127.0.0.1:0'], '--admission-listen needs --admission.'],
    [['--admission=warn', '--admission-listen=:0'], 'cannot call a webhook at 0.0.0.0'],
  ])('is refused with %j', async (flags, message) => {
    const { code, stderr } = await cluster.keelson(['watch', ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });
});
