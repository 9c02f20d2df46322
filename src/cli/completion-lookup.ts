import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { choiceFor } from '../engine/choice/choose.js';
import { Cluster } from '../engine/cluster.js';
import { listCatalog } from '../engine/release/catalog.js';
import { loadRelease } from '../engine/release/release.js';
import { KubeClient } from '../kube/client.js';
import { loadConnection } from '../kube/config/kubeconfig.js';
import { parseKubeconfig } from '../kube/config/kubeconfig-file.js';
import type { Environment } from '../kube/connection.js';
import { NAMESPACES } from '../kube/resource.js';
import { refOf } from '../manifest/object.js';
import type { Lookup, Plan } from './completion-plan.js';

const PATIENCE_MS = 3000;

function contextsIn(kubeconfig: string | undefined, env: Environment): string[] {
  const files = kubeconfig ? [kubeconfig] : (env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  return files
    .filter((file) => existsSync(file))
    .flatMap((file) => [...parseKubeconfig(readFileSync(file), file).contexts.keys()]);
}

/** Finds names where the words typed so far point. Objects are those of the releases that are named. */
export async function lookUp(lookup: Lookup, { flags, operands }: Plan, env: Environment): Promise<string[]> {
  // The shell hands over words as typed.
  const kubeconfig = flags.get('kubeconfig')?.replace(/^~(?=\/)/, () => homedir());
  if (lookup === 'contexts') return contextsIn(kubeconfig, env);
  const group = flags.get('as-group');
  const connection = await loadConnection({
    kubeconfig,
    context: flags.get('context'),
    as: flags.get('as'),
    asGroups: group ? [group] : undefined,
    env,
  });
  const client = new KubeClient(connection, { signal: AbortSignal.timeout(PATIENCE_MS) });
  try {
    if (lookup === 'namespaces')
      return (await client.list(NAMESPACES, { metadataOnly: true })).map((object) => refOf(object).name);
    const namespace = flags.has('all-namespaces') ? undefined : flags.get('namespace') || connection.namespace;
    const { releases } = await listCatalog(client, { namespace, names: [] });
    if (lookup === 'releases') return releases.map(({ name }) => name).filter((name) => !operands.includes(name));
    const named = releases.filter(({ name }) => operands.includes(name));
    const loaded = await Promise.all(named.map((stored) => loadRelease(new Cluster(client, Date.now), stored)));
    return loaded.flatMap(({ objects }) => objects.map(({ ref }) => choiceFor(ref)));
  } finally {
    await client.close();
  }
}
