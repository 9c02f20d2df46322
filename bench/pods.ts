// Measures what pods cost. Two control planes have the same releases, one with pods and one without, and take turns.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Client } from 'undici';
import { listAt } from '../src/common/json.js';
import type { TestCluster } from '../test/support/cluster.js';
import { startWatch, type Watching } from '../test/support/watching.js';
import { startEditor, VARIABLE } from './edits.js';
import { call, installFleet, REPLICAS, USER } from './fleet.js';
import { addPods, completeRollouts, podUrlOf, reportStatus } from './fleet-pods.js';
import { mebibytes, mediansInTurn, row } from './measure.js';

const SCANS = 7;
const MOST_HEALS = 40;
const CHURN_ROUNDS = 3;
const QUIET_MS = 3000;

interface Fleet {
  readonly cluster: TestCluster;
  readonly kubeconfig: string;
  readonly releases: number;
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

/** Returns the median heal in each fleet. A release's first heal creates its journal, so each `turn` has its own releases. */
async function medianHeals(fleets: readonly Fleet[], turn: number, field?: typeof VARIABLE): Promise<number[]> {
  const rounds = Math.min(MOST_HEALS, Math.floor(Math.min(...fleets.map(({ releases }) => releases)) / 3));
  const editors = await Promise.all(fleets.map(({ cluster }) => startEditor(cluster, field)));
  const heals = editors.map((editor) => (round: number) => editor.editUntilHealed(turn * rounds + round));
  return mediansInTurn(rounds, heals, { between: () => sleep(100) }).finally(() =>
    Promise.all(editors.map((editor) => editor.close())),
  );
}

async function benchScans(bare: Fleet, full: Fleet): Promise<void> {
  const edit = [{ op: 'replace', path: '/spec/containers/0/image', value: 'example.test/web:debug' }];
  await call(full.cluster, 'PATCH', `${podUrlOf(0, 1)}?fieldManager=kubectl-set`, edit, 'application/json-patch+json');
  const works = [() => listPodMetadata(full), () => scan(bare, 0), () => scan(full, 1)];
  const [floor = 0, without = 0, withPods = 0] = await mediansInTurn(SCANS + 1, works, { warmUp: 1 });
  row("floor: list and parse the pods' metadata", floor, 'ms');
  row('diff -A, without pods', without, 'ms');
  row('diff -A, what pods add', withPods - without, 'ms', ['the floor', floor]);
}

async function benchWatches(bare: Fleet, full: Fleet): Promise<void> {
  const { cluster, releases } = full;
  const fleets = [bare, full];
  const watches: Watching[] = [];
  try {
    for (const fleet of fleets) {
      watches.push(await startWatch(fleet.cluster, ['-A', '--mode=heal'], fleet));
      await requestsOnceQuiet(fleet.cluster);
    }
    // A process that has just started is slower, so the first turn only warms up.
    await medianHeals(fleets, 0);
    for (const [turn, field] of [undefined, VARIABLE].entries()) {
      const [without = 0, withPods = 0] = await medianHeals(fleets, turn + 1, field);
      const what = `edit to healed, a ${field?.kind ?? 'ConfigMap'}`;
      row(`${what}, without pods`, without, 'ms');
      row(`${what}, with pods`, withPods, 'ms', ['without', without]);
    }
    const before = await requestsOnceQuiet(cluster);
    for (let round = 0; round < 2 * CHURN_ROUNDS; round++)
      await pLimit(8).map(Array(releases).keys(), (i) => reportStatus(cluster, i, 0, round % 2 === 1));
    const requests = (await requestsOnceQuiet(cluster)) - before;
    row(`watch, requests for ${2 * CHURN_ROUNDS * releases} updates of pods' statuses`, requests, '');
    const [without = 0, withPods = 0] = watches.map(({ pid }) => mebibytes(pid, 'VmHWM'));
    row('watch, peak memory without pods', without, 'MiB');
    row('watch, what pods add to that', withPods - without, 'MiB');
  } finally {
    await Promise.all(watches.map((watch) => watch.stop()));
  }
}

async function fleetOn(cluster: TestCluster, releases: number): Promise<Fleet> {
  const kubeconfig = await installFleet(cluster, releases);
  await completeRollouts(cluster, releases);
  return { cluster, releases, kubeconfig };
}

/** Installs a fleet on each cluster, and prints what the pods of the second add to `diff -A` and to `watch`. */
export async function benchPods(first: TestCluster, second: TestCluster, releases: number): Promise<void> {
  console.log(`${releases} releases, without pods and with ${releases * REPLICAS}`);
  const [bare, full] = await Promise.all([fleetOn(first, releases), fleetOn(second, releases)]);
  await addPods(second, releases);
  await benchScans(bare, full);
  await benchWatches(bare, full);
}
