import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { type JsonObject, objectAt } from '../../src/common/json.js';
import { KubeClient } from '../../src/kube/client.js';
import { type AccessOptions, loadConnection } from '../../src/kube/config/kubeconfig.js';
import { cluster } from '../support/shared-cluster.js';

export const ADMIN = { token: cluster.connection.adminToken };
export const CLUSTER = { server: cluster.server, 'certificate-authority': cluster.caFile };

/** A kubeconfig whose only context is `main`. */
export function configText(user: JsonObject = ADMIN, clusterKeys: JsonObject = {}): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    clusters: [{ name: 'main', cluster: { ...CLUSTER, ...clusterKeys } }],
    users: [{ name: 'main', user }],
  };
  return JSON.stringify(config, undefined, '\t');
}

/** Writes the kubeconfig with `files` beside it. */
export function configFile(user?: JsonObject, clusterKeys?: JsonObject, files: Record<string, string> = {}): string {
  return join(cluster.folder({ config: configText(user, clusterKeys), ...files }), 'config');
}

export async function connect(
  access: string | AccessOptions = configFile(),
  options?: ConstructorParameters<typeof KubeClient>[1],
): Promise<KubeClient> {
  const connection = await loadConnection(typeof access === 'string' ? { kubeconfig: access, env: {} } : access);
  const client = new KubeClient(connection, options);
  onTestFinished(() => client.close());
  return client;
}

/** Who the API server takes this client to be. */
export async function whoAmI(client: KubeClient): Promise<JsonObject> {
  const type = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const review = await client.create({ ...type, plural: 'selfsubjectreviews', namespaced: false }, type);
  return objectAt(review, 'status', 'userInfo');
}

/** Keelson's identity and kubectl's for the same settings. */
export async function identities(
  env: Record<string, string>,
  options: Partial<AccessOptions> = {},
): Promise<[JsonObject, JsonObject]> {
  const flags = [
    ...(options.context ? ['--context', options.context] : []),
    ...(options.as ? ['--as', options.as] : []),
    ...(options.asGroups ?? []).flatMap((group) => ['--as-group', group]),
  ];
  const { stdout, stderr, code } = await cluster.run(['kubectl', 'auth', 'whoami', '-o', 'json', ...flags], { env });
  if (code !== 0) throw new Error(`kubectl failed: ${stderr}`);
  return [await whoAmI(await connect({ ...options, env })), JSON.parse(stdout).status.userInfo];
}

export async function tokenFor(namespace: string, account: string): Promise<string> {
  const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
  await cluster.api('POST', accounts, { metadata: { name: account } });
  const { body } = await cluster.api<{ status: { token: string } }>('POST', `${accounts}/${account}/token`, {});
  return body.status.token;
}

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}
