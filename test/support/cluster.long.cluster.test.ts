import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { startControlPlane } from './control-plane.js';
import { cluster } from './shared-cluster.js';
import { until } from './until.js';

describe('the shared cluster', () => {
  it.each([3, 4] as const)('installs a chart with Helm %i', async (major) => {
    const namespace = await cluster.namespace('helm');
    const chart = cluster.chart({ 'templates/map.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\n' });
    expect(await cluster.helm(major, 'version', '--short')).toMatch(`v${major}.`);
    await cluster.helm(major, 'install', 'app', chart, '-n', namespace);
    expect((await cluster.api('GET', `/api/v1/namespaces/${namespace}/configmaps/app`)).status).toBe(200);
  });

  it('gives a service account no rights, and logs its requests', async () => {
    const namespace = await cluster.namespace('audit');
    const env = { KUBECONFIG: await cluster.kubeconfigFor(namespace, 'reader') };
    expect((await cluster.run(['kubectl', 'get', 'secrets'], { env })).stderr).toContain('Forbidden');
    const requests = cluster.requestsBy(`system:serviceaccount:${namespace}:reader`);
    expect(requests.filter(({ objectRef }) => objectRef?.resource === 'secrets')).toMatchObject([{ verb: 'list' }]);
  });

  it('accepts client certificates', async () => {
    const { cert, key } = await cluster.clientCertificate('ada', ['developers']);
    const cwd = cluster.folder({ cert, key, empty: '' });
    const login = [`--server=${cluster.server}`, `--certificate-authority=${cluster.caFile}`, '--kubeconfig=empty'];
    const argv = ['kubectl', 'auth', 'whoami', ...login, '--client-certificate=cert', '--client-key=key'];
    expect((await cluster.run(argv, { cwd })).stdout).toMatch(/ada.*developers/s);
  });

  it.each([
    ['Ready', '{.status.ready}'],
    ['Succeeded', '{.status.succeeded}'],
    ['Failed', '{.status.failed}'],
  ] as const)('lets the Job controller see a pod marked %s', async (state, count) => {
    const namespace = await cluster.namespace('pods');
    const get = (kind: string, field: string): Promise<string> =>
      cluster.kubectl('get', kind, '-n', namespace, '-o', `jsonpath=${field}`);
    await cluster.kubectl('create', 'job', 'work', '--image=work', '-n', namespace);
    await cluster.markPod(
      namespace,
      await until('a pod exists', () => get('pods', '{.items[*].metadata.name}')),
      state,
    );
    await until('the Job counts the pod', async () => (await get('job/work', count)) === '1');
  });
});

describe('a private control plane', () => {
  it('keeps its data over a restart, and leaves nothing behind', async () => {
    const plane = await startControlPlane({ controllers: false });
    try {
      const namespace = await plane.cluster.namespace('kept');
      await plane.restartApiServer(() => expect(plane.cluster.api('GET', '/readyz')).rejects.toThrow());
      expect((await plane.cluster.api('GET', `/api/v1/namespaces/${namespace}`)).status).toBe(200);
    } finally {
      await plane.stop();
    }
    await expect(plane.cluster.api('GET', '/readyz')).rejects.toThrow();
    expect(existsSync(plane.connection.scratchFolder)).toBe(false);
  });

  it('says why it could not start', async () => {
    await expect(startControlPlane({ apiServerFlags: ['--no-such-flag'] })).rejects.toThrow('unknown flag');
  });
});
