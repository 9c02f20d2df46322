import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { dig, type Json, listAt } from '../src/common/json.js';
import { packChart, serve } from '../test/support/chart-servers.js';
import type { TestCluster } from '../test/support/cluster.js';
import { deployment, object } from '../test/support/manifests.js';
import { startWatch } from '../test/support/watching.js';
import { ask, call, USER } from './fleet.js';
import { cpuMsOf, median, row, treeMebibytes } from './measure.js';

const [RELEASES, NAMESPACES, AT_ONCE] = [100, 10, 4];
const INTERVAL_S = 5;
const HELM_RELEASES = '/apis/helm.toolkit.fluxcd.io/v2';
const SOURCES = '/apis/source.toolkit.fluxcd.io/v1';
const NAMED = 'name: "{{ .Release.Name }}"';
const TEMPLATES = [
  object('v1', 'ConfigMap', 'data: {hello: "{{ .Values.hello }}"}', NAMED),
  object('v1', 'Secret', 'stringData: {password: not-a-real-one}', NAMED),
  object('v1', 'ServiceAccount', '', NAMED),
  object('v1', 'Service', 'spec: {clusterIP: None, selector: {app: app}, ports: [{port: 80}]}', NAMED),
  object('policy/v1', 'PodDisruptionBudget', 'spec: {maxUnavailable: 1, selector: {matchLabels: {app: app}}}', NAMED),
  deployment().replace('{name: app}', `{${NAMED}}`),
].join('');
const ALL = Array.from({ length: RELEASES }, (_, i) => ({ name: `app-${i}`, team: i % NAMESPACES }));

/** What it took until every release had one set of values. */
interface Cost {
  readonly ms: number;
  readonly cpuMs: number;
}

interface Controller {
  readonly pid: number;
  stop(): Promise<unknown>;
}

/** Installs and upgrades releases of a six-object chart by `--manage`, and the same by bare helm. */
export async function benchManage(cluster: TestCluster): Promise<void> {
  await cluster.apply((await cluster.keelson(['crds', '--flux'])).stdout);
  await cluster.crdsEstablished();
  const bare = await byBareHelm(cluster);
  const managed = await byController(cluster, (kubeconfig) =>
    startWatch(cluster, ['-A', '--manage=flux', '--trust=*'], { kubeconfig }),
  );
  for (const action of ['install', 'upgrade'] as const) {
    row(`bare helm, ${action} ${RELEASES} releases`, bare[action].ms, 'ms');
    row(`--manage, ${action}`, managed[action].ms, 'ms', ['bare helm', bare[action].ms]);
    row(`--manage, ${action}, CPU with children`, managed[action].cpuMs, 'ms', ['bare helm', bare[action].cpuMs]);
  }
  row('--manage, peak memory with children', managed.peakMebibytes, 'MiB');
  row('--manage, requests in three idle intervals', managed.idleRequests, '');
}

async function costOf(pid: number, work: () => Promise<unknown>): Promise<Cost> {
  const before = cpuMsOf(pid);
  return { ms: await median(1, work), cpuMs: cpuMsOf(pid) - before };
}

async function byBareHelm(cluster: TestCluster): Promise<Record<'install' | 'upgrade', Cost>> {
  const chart = cluster.chart({ 'templates/all.yaml': TEMPLATES });
  const namespaces = await Promise.all(Array.from({ length: NAMESPACES }, () => cluster.namespace('bare')));
  const run = (command: string, flags: readonly string[]): Promise<Cost> =>
    costOf(process.pid, () =>
      pLimit(AT_ONCE).map(ALL, ({ name, team }) =>
        cluster.helm(4, command, name, chart, `--namespace=${namespaces[team]}`, ...flags),
      ),
    );
  return { install: await run('install', ['--set=hello=one']), upgrade: await run('upgrade', ['--set=hello=two']) };
}

/** Has a controller of HelmReleases install and upgrade them. Their source is an artifact on loopback. */
async function byController(
  cluster: TestCluster,
  start: (kubeconfig: string) => Promise<Controller>,
): Promise<Record<'install' | 'upgrade', Cost> & { peakMebibytes: number; idleRequests: number }> {
  const archive = readFileSync(await packChart(cluster, { 'templates/all.yaml': TEMPLATES }, '1.0.0'));
  const server = await serve((_, response) => response.end(archive));
  const namespaces = await Promise.all(Array.from({ length: NAMESPACES }, () => cluster.namespace('managed')));
  for (const namespace of namespaces) await publishSource(cluster, namespace, server.url, archive);
  await cluster.kubectl('create', 'clusterrolebinding', 'bench', '--clusterrole=cluster-admin', `--user=${USER}`);
  const controller = await start(await cluster.kubeconfigFor('default', 'bench'));
  let peakMebibytes = 0;
  const sampling = setInterval(() => (peakMebibytes = Math.max(peakMebibytes, treeMebibytes(controller.pid))), 250);
  const release = (hello: string, interval = '10m'): Promise<Cost> =>
    costOf(controller.pid, async () => {
      await pLimit(8).map(ALL, ({ name, team }) =>
        applyHelmRelease(cluster, `${namespaces[team]}`, name, { hello, interval }),
      );
      while (listAt(await ask(cluster, 'GET', `${HELM_RELEASES}/helmreleases`), 'items').some((one) => !isReady(one)))
        await sleep(500);
    });
  try {
    const [install, upgrade] = [await release('one'), await release('two')];
    await release('two', `${INTERVAL_S}s`);
    await sleep(INTERVAL_S * 1000);
    const before = cluster.requestsBy(USER).length;
    await sleep(3 * INTERVAL_S * 1000);
    const idle = cluster.requestsBy(USER).slice(before);
    return { install, upgrade, peakMebibytes, idleRequests: idle.filter(({ verb }) => verb !== 'watch').length };
  } finally {
    clearInterval(sampling);
    await controller.stop();
    await server.stop();
  }
}

/** Writes an OCIRepository with the status that source-controller would give it. */
async function publishSource(cluster: TestCluster, namespace: string, url: string, archive: Buffer): Promise<void> {
  const [path, lastUpdateTime] = [`${SOURCES}/namespaces/${namespace}/ocirepositories`, new Date().toISOString()];
  const type = { apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'OCIRepository' };
  const spec = { interval: `${INTERVAL_S}s`, url: 'oci://127.0.0.1/app' };
  const source = await ask(cluster, 'POST', path, { ...type, metadata: { name: 'app' }, spec });
  const digest = `sha256:${createHash('sha256').update(archive).digest('hex')}`;
  const artifact = { url: `${url}/app.tgz`, path: 'app.tgz', digest, revision: `1.0.0@${digest}`, lastUpdateTime };
  const ready = { type: 'Ready', status: 'True', reason: 'Succeeded', message: '', lastTransitionTime: lastUpdateTime };
  const status = { observedGeneration: 1, artifact, conditions: [{ ...ready, observedGeneration: 1 }] };
  await call(cluster, 'PUT', `${path}/app/status`, { ...source, status });
}

async function applyHelmRelease(
  cluster: TestCluster,
  namespace: string,
  name: string,
  { hello, interval }: { hello: string; interval: string },
): Promise<void> {
  const path = `${HELM_RELEASES}/namespaces/${namespace}/helmreleases`;
  const spec = {
    interval,
    chartRef: { kind: 'OCIRepository', name: 'app' },
    driftDetection: { mode: 'enabled' },
    install: { disableWait: true },
    upgrade: { disableWait: true },
    values: { hello },
  };
  const type = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' };
  const { status } = await cluster.api('POST', path, { ...type, metadata: { name }, spec });
  if (status !== 201) await call(cluster, 'PATCH', `${path}/${name}`, { spec });
}

function isReady(helmRelease: Json): boolean {
  const ready = listAt(helmRelease, 'status', 'conditions').find((one) => dig(one, 'type') === 'Ready');
  return (
    dig(ready, 'status') === 'True' && dig(ready, 'observedGeneration') === dig(helmRelease, 'metadata', 'generation')
  );
}
