// Measures what pods cost: the same releases are scanned and watched without pods, and then with them.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Client } from 'undici';
import { listAt } from '../src/common/json.js';
import type { TestCluster } from '../test/support/cluster.js';
import { startWatch } from '../test/support/watching.js';
import { startEditor, VARIABLE } from './edits.js';
import { call, installFleet, REPLICAS, USER } from './fleet.js';
import { addPods, completeRollouts, podUrlOf, reportStatus } from './fleet-pods.js';
import { mebibytes, median, mediansInTurn, quantile, row, times } from './measure.js';

const SCANS = 7;
const MOST_HEALS = 40;
const CHURN_ROUNDS = 3;
const QUIET_MS = 3000;

interface Fleet {
  readonly cluster: TestCluster;
  readonly kubeconfig: string;
  readonly releases: number;
}

interface WatchFigures {
  readonly configMapMs: number;
  readonly deploymentMs: number;
  readonly churnRequests: number;
  readonly peak: number;
}

async function scan({ cluster, kubeconfig }: Fleet, expectedFindings: number): Promise<void> {
  const { code, stdout, stderr } = await cluster.keelson(['diff', '-A', '-o', 'json'], { kubeconfig });
  if (code !== 0) throw new Error(`diff -A exited with ${code}: ${stderr}`);
  const found = listAt(JSON.parse(stdout), 'releases').flatMap((release) => listAt(release, 'pods')).length;
  if (found !== expectedFindings) throw new Error(`diff -A has ${found} pod findings, not ${expectedFindings}.`);
}

async function listPodMetadata({ cluster, releases }: Fleet): Promise<void> {
  const client = new Client(cluster.server, { connect: { ca: readFileSync(cluster.caFile) } });
  const headers = {
    authorization: `Bearer ${cluster.connection.adminToken}`,
    accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1',
  };
  const { body } = await client.request({ method: 'GET', path: '/api/v1/pods', headers });
  const { length } = listAt(JSON.parse(await body.text()), 'items');
  await client.close();
  if (length !== releases * REPLICAS) throw new Error(`The server listed ${length} pods.`);
}

/** Returns how many requests Keelson has sent, once it sends no more. `watch` is ready before it has listed the pods. */
async function requestsOnceQuiet(cluster: TestCluster): Promise<number> {
  for (let before = -1; ; await sleep(QUIET_MS)) {
    const count = cluster.requestsBy(USER).filter(({ verb }) => verb !== 'watch').length;
    if (count === before) return count;
    before = count;
  }
}

async function medianHeal(cluster: TestCluster, releases: readonly number[], field?: typeof VARIABLE): Promise<number> {
  const editor = await startEditor(cluster, field);
  const heals = times(
    releases.length,
    (run) => editor.editUntilHealed(releases[run] ?? 0),
    () => sleep(100),
  );
  return quantile(await heals.finally(() => editor.close()), 0.5);
}

/** A release's first heal creates its journal, so each `turn` heals releases of its own. */
async function measureWatch(
  { cluster, kubeconfig, releases }: Fleet,
  turn: 0 | 1 | 2,
  churn?: () => Promise<void>,
): Promise<WatchFigures> {
  const length = Math.min(MOST_HEALS, Math.floor(releases / 6));
  const share = (n: number): number[] => Array.from({ length }, (_, run) => n * length + run);
  const watch = await startWatch(cluster, ['-A', '--mode=heal'], { kubeconfig });
  try {
    await requestsOnceQuiet(cluster);
    const configMapMs = await medianHeal(cluster, share(2 * turn));
    const deploymentMs = await medianHeal(cluster, share(2 * turn + 1), VARIABLE);
    const before = await requestsOnceQuiet(cluster);
    await churn?.();
    const churnRequests = (await requestsOnceQuiet(cluster)) - before;
    return { configMapMs, deploymentMs, churnRequests, peak: mebibytes(watch.pid, 'VmHWM') };
  } finally {
    await watch.stop();
  }
}

/** Installs a fleet, and prints what its pods add to `diff -A` and to `watch`. */
export async function benchPods(cluster: TestCluster, releases: number): Promise<void> {
  console.log(`${releases} releases, without pods and with ${releases * REPLICAS}`);
  const fleet = { cluster, releases, kubeconfig: await installFleet(cluster, releases) };
  await completeRollouts(cluster, releases);
  // A server that has just started is slower, which would flatter the figures with pods.
  await measureWatch(fleet, 0);
  const bareWatch = await measureWatch(fleet, 1);
  const bareScan = await median(SCANS, () => scan(fleet, 0));

  await addPods(cluster, releases);
  const edit = [{ op: 'replace', path: '/spec/containers/0/image', value: 'example.test/web:debug' }];
  await call(cluster, 'PATCH', `${podUrlOf(0, 1)}?fieldManager=kubectl-set`, edit, 'application/json-patch+json');
  const [floor = 0, fullScan = 0] = await mediansInTurn(SCANS, [() => listPodMetadata(fleet), () => scan(fleet, 1)]);
  row("floor: list and parse the pods' metadata", floor, 'ms');
  row('diff -A, without pods', bareScan, 'ms');
  row('diff -A, what pods add', fullScan - bareScan, 'ms', ['the floor', floor]);

  const full = await measureWatch(fleet, 2, async () => {
    for (let round = 0; round < 2 * CHURN_ROUNDS; round++)
      await pLimit(8).map(Array(releases).keys(), (i) => reportStatus(cluster, i, 0, round % 2 === 1));
  });
  row('watch, peak memory without pods', bareWatch.peak, 'MiB');
  row('watch, what pods add to that', full.peak - bareWatch.peak, 'MiB');
  row(`watch, requests for ${2 * CHURN_ROUNDS * releases} updates of pods' statuses`, full.churnRequests, '');
  for (const [kind, key] of [
    ['ConfigMap', 'configMapMs'],
    ['Deployment', 'deploymentMs'],
  ] as const) {
    row(`edit to healed, a ${kind}, without pods`, bareWatch[key], 'ms');
    row(`edit to healed, a ${kind}, with pods`, full[key], 'ms', ['without', bareWatch[key]]);
  }
}
