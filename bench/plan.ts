import { fileURLToPath } from 'node:url';
import type { TestCluster } from '../test/support/cluster.js';
import { mediansInTurn, row } from './measure.js';

const CHART = fileURLToPath(new URL('../examples/charts/shop', import.meta.url));
const ROUNDS = 11;

/** Plans an upgrade of an edited release under each Helm. */
export async function benchPlan(cluster: TestCluster): Promise<void> {
  for (const [major, helm] of [
    [3, 'helm3'],
    [4, 'helm'],
  ] as const) {
    const namespace = await cluster.namespace('plan');
    await cluster.helm(major, 'install', 'shop', CHART, '-n', namespace);
    await cluster.kubectl('set', 'env', 'deployment/shop', 'HOTFIX=1', '-n', namespace);
    const upgrade = ['shop', CHART, '-n', namespace, '--set=image=nginx:next'];
    const keelson = async (expected: number, ...args: string[]): Promise<void> => {
      const { code, stdout, stderr } = await cluster.keelson(args);
      if (code !== expected) throw new Error(`keelson ${args[0]}: exit ${code}: ${stderr || stdout}`);
    };
    const [dryRun = 0, diff = 0, plan = 0] = await mediansInTurn(ROUNDS, [
      () => cluster.helm(major, 'upgrade', ...upgrade, '--dry-run=server'),
      () => keelson(1, 'diff', 'shop', '-n', namespace),
      () => keelson(0, 'plan', ...upgrade, `--helm=${helm}`),
    ]);
    row(`helm upgrade --dry-run=server, plus diff (Helm ${major})`, dryRun + diff, 'ms');
    row(`plan (Helm ${major})`, plan, 'ms', ['those two', dryRun + diff]);
    await cluster.helm(major, 'uninstall', 'shop', '-n', namespace);
  }
}
