import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { KEELSON_BIN, type TestCluster } from '../test/support/cluster.js';
import { freePort } from '../test/support/free-port.js';
import { deployment, object } from '../test/support/manifests.js';
import { mediansInTurn, row } from './measure.js';

const [PAIRS, ROUNDS] = [50, 5];
const [NEAR_MS, FAR_MS] = [20, 80];

/** Times commands on a release of 100 objects, through a proxy on loopback that delays every byte. */
export async function benchNetwork(cluster: TestCluster): Promise<void> {
  const templates = Array.from({ length: PAIRS }, (_, i) => [
    object('v1', 'ConfigMap', `data: {hello: "{{ .Values.part${i} }}"}`, `name: part-${i}`),
    deployment().replace('{name: app}', `{name: part-${i}}`),
  ]);
  const chart = cluster.chart({ 'templates/all.yaml': templates.flat().join(''), 'values.yaml': 'part7: world' });
  const namespace = `--namespace=${await cluster.namespace('network')}`;
  await cluster.helm(4, 'install', 'app', chart, namespace);
  const [direct, near, far] = await Promise.all([0, NEAR_MS, FAR_MS].map((ms) => delayedKubeconfig(cluster, ms)));
  const running = (kubeconfig: string | undefined, argv: readonly string[]) => async (): Promise<void> => {
    const { code, stderr } = await cluster.run(argv, { env: { KUBECONFIG: `${kubeconfig}` } });
    if (code !== 0) throw new Error(`${argv.join(' ')} exited with ${code}: ${stderr}`);
  };
  const keelson = (...args: string[]): string[] => [process.execPath, KEELSON_BIN, ...args, namespace];

  const recipe = `helm get manifest app ${namespace} | kubectl diff --server-side --force-conflicts ${namespace} -f -`;
  const [byRecipe = 0, diff = 0] = await mediansInTurn(ROUNDS, [
    running(near, ['sh', '-c', recipe]),
    running(near, keelson('diff', 'app')),
  ]);
  row(`diff at ${NEAR_MS} ms`, diff, 'ms', ['the recipe', byRecipe]);
  const roundTrips = async (what: string, argv: readonly string[]): Promise<void> => {
    const [without = 0, behind = 0] = await mediansInTurn(ROUNDS, [running(direct, argv), running(far, argv)]);
    row(`${what} at ${FAR_MS} ms`, behind, 'ms');
    row(`${what}, round trips in a row`, (behind - without) / FAR_MS, '');
  };
  await roundTrips('plan', keelson('plan', 'app', chart, '--set=part3=next'));
  await roundTrips(
    'plan of a first install',
    keelson('plan', 'new', chart, '--install', '--create-namespace').with(-1, '--namespace=new'),
  );
  await cluster.kubectl('patch', 'configmap/part-7', namespace, '--patch={"data":{"hello":"moon"}}');
  await roundTrips('keep --as values', keelson('keep', 'app', '--as=values'));
}

/** Starts a proxy that lasts as long as this process, and returns a kubeconfig that leads through it. */
async function delayedKubeconfig(cluster: TestCluster, roundTripMs: number): Promise<string> {
  const later = (act: () => unknown): unknown => (roundTripMs > 0 ? setTimeout(act, roundTripMs / 2) : act());
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port: Number(new URL(cluster.server).port), noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const)
      from
        .on('data', (bytes) => later(() => to.write(bytes)))
        .on('close', () => later(() => to.end()))
        .on('error', () => undefined);
  });
  const port = await freePort();
  await once(proxy.listen(port, '127.0.0.1').unref(), 'listening');
  const file = join(cluster.folder(), 'kubeconfig');
  writeFileSync(file, readFileSync(cluster.kubeconfig, 'utf8').replace(cluster.server, `https://127.0.0.1:${port}`));
  return file;
}
