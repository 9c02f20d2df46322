import { onTestFinished } from 'vitest';
import type { TestCluster } from './cluster.js';
import { startWatch, type Watching } from './watching.js';

export const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

/** Whether a person's edit of the ConfigMap `app` would be refused. It is a dry run. */
export async function refusesEdit(cluster: TestCluster, namespace: string): Promise<boolean> {
  const url = `/api/v1/namespaces/${namespace}/configmaps/app?fieldManager=kubectl-edit&dryRun=All`;
  const { status, body } = await cluster.api('PATCH', url, { data: { hello: 'edited' } });
  if (status !== 200 && status !== 403) throw new Error(`PATCH ${url}: ${status} ${JSON.stringify(body)}`);
  return status === 403;
}

export async function isRegistered(cluster: TestCluster, name: string): Promise<boolean> {
  return (await cluster.api('GET', `${CONFIGURATIONS}/${name}`)).status === 200;
}

/** Runs `watch --admission deny` on one namespace, until the test ends. */
export async function startDenying(
  cluster: TestCluster,
  { namespace }: { namespace: string },
  { kubeconfig, flags = [] }: { kubeconfig?: string; flags?: readonly string[] } = {},
): Promise<Watching> {
  const args = ['-n', namespace, '--admission=deny', '--admission-listen=127.0.0.1:0', ...flags];
  const watching = await startWatch(cluster, args, { kubeconfig });
  onTestFinished(async () => {
    await watching.stop('SIGKILL');
    await cluster.api('DELETE', `${CONFIGURATIONS}/keelson.in-${namespace}`);
  });
  return watching;
}
