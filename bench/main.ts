// Speed, memory and API load, each beside a baseline from the same run. See docs/performance.md.

import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { KEELSON_BIN, type TestCluster } from '../test/support/cluster.js';
import { startControlPlane } from '../test/support/control-plane.js';
import { startWatch } from '../test/support/watching.js';
import { benchAdmission } from './admission.js';
import { type Editor, startEditor } from './edits.js';
import { COLLECTIONS, call, installFleet, placeOf, USER, urlOf } from './fleet.js';
import { benchHelmfile } from './helmfile.js';
import { benchKeepValues } from './keep-values.js';
import { benchManage } from './manage.js';
import { mebibytes, median, quantile, row, times } from './measure.js';
import { benchNetwork } from './network.js';
import { benchPlan } from './plan.js';
import { benchPods } from './pods.js';

const { values, positionals } = parseArgs({
  options: {
    pods: { type: 'boolean' },
    helmfile: { type: 'boolean' },
    manage: { type: 'boolean' },
    network: { type: 'boolean' },
    plan: { type: 'boolean' },
  },
  allowPositionals: true,
});
const RELEASES = Number(positionals[0] ?? 1000);
if (!(Number.isInteger(RELEASES) && RELEASES >= (values.pods ? 20 : 100)))
  throw new Error(
    'Usage: npm run bench -- [--pods | --helmfile | --manage | --network | --plan] [RELEASES, 100 or more, or with --pods 20 or more]',
  );
const SAMPLES = 40;
const CHURN_ROUNDS = 6;

async function shell(cluster: TestCluster, script: string, ...args: string[]): Promise<void> {
  const { code, stderr } = await cluster.run(['sh', '-c', script, 'sh', ...args]);
  if (code !== 0) throw new Error(`${script}: exit ${code}: ${stderr}`);
}

async function benchDiff(cluster: TestCluster, editor: Editor, kubeconfig: string): Promise<void> {
  const lists = Object.values(COLLECTIONS).map(
    ([root, plural]) => `${root}/${plural}?labelSelector=app.kubernetes.io/managed-by%3DHelm`,
  );
  const floor = await median(3, () =>
    Promise.all(
      [...lists, '/api/v1/secrets?labelSelector=owner%3Dhelm,status%3Ddeployed'].map((list) =>
        call(cluster, 'GET', list),
      ),
    ),
  );
  const one = (script: string, ...args: string[]): Promise<number> =>
    median(15, (i) => shell(cluster, script, placeOf(i).name, placeOf(i).namespace, ...args));
  const recipe = await one(
    'helm get manifest "$1" -n "$2" | kubectl diff --server-side --force-conflicts -n "$2" -f -; [ $? -le 1 ]',
  );
  row('floor: list and parse it all', floor, 'ms');
  row('helm get manifest | kubectl diff --server-side', recipe, 'ms');
  row(
    'helm get manifest | kubectl diff',
    await one('helm get manifest "$1" -n "$2" | kubectl diff -n "$2" -f -; [ $? -le 1 ]'),
    'ms',
  );
  row('diff, one release', await one('"$3" "$4" diff "$1" -n "$2"', process.execPath, KEELSON_BIN), 'ms', [
    'the recipe',
    recipe,
  ]);

  await editor.set(RELEASES - 1, 'moon');
  const scan = await median(3, async () => {
    const { code, stdout, stderr } = await cluster.keelson(['diff', '-A', '-o', 'json'], { kubeconfig });
    if (code !== 1) throw new Error(`diff -A exited with ${code}: ${stderr}`);
    const { summary } = JSON.parse(stdout);
    if (summary.changes !== 1 || summary.errors !== 0) throw new Error(`diff -A found ${JSON.stringify(summary)}`);
  });
  await editor.set(RELEASES - 1, 'world');
  row('diff -A', scan, 'ms', ['the floor', floor]);
  row('diff -A, against the recipe in a loop', (100 * scan) / (recipe * RELEASES), '%');
  row('diff -A, requests', cluster.requestsBy(USER).length / 3, '');
}

async function benchWatch(cluster: TestCluster, editor: Editor, kubeconfig: string): Promise<void> {
  const rest = (): Promise<void> => sleep(100);
  const floor = quantile(
    await times(SAMPLES, (i) => editor.editUntilHealed(i, () => editor.set(i, 'world')), rest),
    0.5,
  );
  row('floor: edit, see it, one blind patch back', floor, 'ms');
  const started = performance.now();
  const watch = await startWatch(cluster, ['-A', '--mode=heal', '--fight-limit=100'], { kubeconfig });
  row('watch, start to ready', performance.now() - started, 'ms');
  const requestsDuring = async (work: () => Promise<unknown>): Promise<number> => {
    await sleep(3000);
    const before = cluster.requestsBy(USER).length;
    await work();
    return cluster
      .requestsBy(USER)
      .slice(before)
      .filter(({ verb }) => verb !== 'watch').length;
  };
  try {
    row('watch, requests in 10 idle seconds', await requestsDuring(() => sleep(10_000)), '');
    const heals = await times(SAMPLES, (i) => editor.editUntilHealed(SAMPLES + i), rest);
    row('edit to healed, median', quantile(heals, 0.5), 'ms', ['the floor', floor]);
    row('edit to healed, 95th percentile', quantile(heals, 0.95), 'ms', ['the floor', floor]);
    row('watch, peak memory', mebibytes(watch.pid, 'VmHWM'), 'MiB');

    const updateStatus = (i: number): Promise<void> =>
      call(cluster, 'PATCH', `${urlOf('Deployment', i % RELEASES)}/status`, { status: { replicas: i + 1 } });
    row(
      'watch, requests for 1,000 status updates',
      await requestsDuring(() => pLimit(8).map(Array(1000).keys(), updateStatus)),
      '',
    );
    const burst = Math.min(500, RELEASES);
    for (let round = 1; round <= CHURN_ROUNDS; round++) {
      const took = await median(1, () =>
        Promise.all(Array.from({ length: burst }, (_, i) => editor.editUntilHealed(i))),
      );
      if (round === 1) row(`${burst} edits at once, until all are healed`, took, 'ms');
      row(`watch, memory after ${round * burst} such edits`, mebibytes(watch.pid, 'VmRSS'), 'MiB');
    }
  } finally {
    await watch.stop();
  }
}

async function benchWithoutPods(cluster: TestCluster): Promise<void> {
  await benchKeepValues(cluster);
  console.log(`${RELEASES} releases, ${RELEASES * 5} objects`);
  const kubeconfig = await installFleet(cluster, RELEASES);
  const editor = await startEditor(cluster);
  await benchDiff(cluster, editor, kubeconfig)
    .then(() => benchWatch(cluster, editor, kubeconfig))
    .finally(() => editor.close());
  await benchAdmission(cluster, { user: USER, kubeconfig }, RELEASES);
}

async function onFreshCluster(bench: (cluster: TestCluster) => Promise<void>): Promise<void> {
  const { cluster, stop } = await startControlPlane({ controllers: false });
  await bench(cluster).finally(stop);
}

const runsAll = Object.keys(values).length === 0;
if (runsAll || values.plan) await onFreshCluster(benchPlan);
if (runsAll) await onFreshCluster(benchWithoutPods);
if (runsAll || values.helmfile) await onFreshCluster(benchHelmfile);
if (runsAll || values.network) await onFreshCluster(benchNetwork);
if (runsAll || values.manage) await onFreshCluster(benchManage);
if (runsAll || values.pods) await onFreshCluster((bare) => onFreshCluster((full) => benchPods(bare, full, RELEASES)));
