import { fileURLToPath } from 'node:url';
import type { TestCluster } from '../test/support/cluster.js';
import { helmfile, writeHelmfile } from '../test/support/declared.js';
import { mediansInTurn, row } from './measure.js';

const CHART = fileURLToPath(new URL('../examples/charts/shop', import.meta.url));
const [RELEASES, NAMESPACES, ROUNDS] = [20, 4, 5];

/** Checks the releases of a helmfile, each with a values file, a template and a `set`. */
export async function benchHelmfile(cluster: TestCluster): Promise<void> {
  const namespaces = await Promise.all(Array.from({ length: NAMESPACES }, () => cluster.namespace('helmfile')));
  const releases = Array.from({ length: RELEASES }, (_, i) => ({
    name: `shop-${i}`,
    namespace: namespaces[i % NAMESPACES],
    chart: CHART,
    values: ['base.yaml', 'own.yaml.gotmpl'],
    set: [{ name: 'number', value: `${i}` }],
  }));
  const files = { 'base.yaml': 'image: nginx:1', 'own.yaml.gotmpl': 'own: {{ .Release.Name }}' };
  const folder = cluster.folder(files);
  const file = writeHelmfile(folder, { releases });
  await helmfile(cluster, folder, 'sync', '--concurrency=4');
  const [template = 0, diff = 0] = await mediansInTurn(ROUNDS, [
    () => helmfile(cluster, folder, 'template'),
    async () => {
      const { code, stdout, stderr } = await cluster.keelson(['diff', `--helmfile=${file}`]);
      if (code !== 0 || !stdout.includes(`${RELEASES} releases as declared`))
        throw new Error(`diff --helmfile exited with ${code}: ${stderr || stdout}`);
    },
  ]);
  row(`helmfile template, ${RELEASES} releases`, template, 'ms');
  row('diff --helmfile', diff, 'ms', ['helmfile template', template]);
}
