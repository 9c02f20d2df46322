import { fileURLToPath } from 'node:url';
import type { TestCluster } from '../test/support/cluster.js';
import { mediansInTurn, row } from './measure.js';

const CHART = fileURLToPath(new URL('../examples/charts/shop', import.meta.url));
const ROUNDS = 11;

/** One hotfix, a new image tag, on the example chart. */
export async function benchKeepValues(cluster: TestCluster): Promise<void> {
  const namespace = await cluster.namespace('keep');
  const scope = ['--namespace', namespace];
  await cluster.helm(4, 'install', 'shop', CHART, '--no-hooks', ...scope);
  const container = '{.spec.template.spec.containers[0].name}={.spec.template.spec.containers[0].image}';
  const image = await cluster.kubectl('get', 'deployment/shop', `--output=jsonpath=${container}`, ...scope);
  await cluster.kubectl('set', 'image', 'deployment/shop', `${image.trim()}-hotfix`, ...scope);

  const [template = 0, keep = 0] = await mediansInTurn(ROUNDS, [
    () => cluster.helm(4, 'template', 'shop', CHART, ...scope),
    async () => {
      const { code, stdout, stderr } = await cluster.keelson(['keep', 'shop', '--as', 'values', ...scope]);
      if (code !== 0 || !stdout.includes('-hotfix')) throw new Error(`keep --as values: exit ${code}: ${stderr}`);
    },
  ]);
  row('helm template', template, 'ms');
  row('keep --as values, one change', keep, 'ms', ['helm template', template]);
  await cluster.helm(4, 'uninstall', 'shop', '--no-hooks', ...scope);
}
