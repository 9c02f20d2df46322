import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import type { JsonObject } from '../src/common/json.js';
import type { TestCluster } from '../test/support/cluster.js';

export const COLLECTIONS = {
  Deployment: ['/apis/apps/v1', 'deployments'],
  Service: ['/api/v1', 'services'],
  ConfigMap: ['/api/v1', 'configmaps'],
  Secret: ['/api/v1', 'secrets'],
  ServiceAccount: ['/api/v1', 'serviceaccounts'],
} as const;
type Kind = keyof typeof COLLECTIONS;

export const NAMESPACES = 50;
export const REPLICAS = 10;
/** Keelson runs as this user, whose requests the server logs. */
export const USER = 'system:serviceaccount:default:bench';

export const placeOf = (i: number): { name: string; namespace: string } => ({
  name: `app-${i}`,
  namespace: `team-${i % NAMESPACES}`,
});

export function urlOf(kind: Kind, i: number): string {
  const [[root, plural], { name, namespace }] = [COLLECTIONS[kind], placeOf(i)];
  return `${root}/namespaces/${namespace}/${plural}/${name}`;
}

/** Sends a request that has to succeed, and returns the answer. */
export async function ask(cluster: TestCluster, ...args: Parameters<TestCluster['api']>): Promise<JsonObject> {
  const { status, body } = await cluster.api<JsonObject>(...args);
  if (status >= 300) throw new Error(`${args[0]} ${args[1]}: ${JSON.stringify(body)}`);
  return body;
}

export async function call(...args: Parameters<typeof ask>): Promise<void> {
  await ask(...args);
}

function bodies(labels: JsonObject): [Kind, JsonObject][] {
  const env = Array.from({ length: 10 }, (_, n) => ({ name: `SETTING_${n}`, value: 'world' }));
  const container = {
    name: 'web',
    image: 'example.test/web:1',
    env,
    ports: [{ containerPort: 80 }],
    readinessProbe: { httpGet: { port: 80 } },
    resources: { limits: { cpu: '1000m' } },
  };
  return [
    [
      'Deployment',
      {
        apiVersion: 'apps/v1',
        spec: {
          replicas: REPLICAS,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [container] } },
        },
      },
    ],
    ['Service', { spec: { selector: labels, ports: [{ port: 80 }] } }],
    ['ConfigMap', { data: { hello: 'world', 'app.conf': 'option = value\n'.repeat(100) } }],
    ['Secret', { data: { token: randomBytes(24).toString('base64') } }],
    ['ServiceAccount', {}],
  ];
}

/** Writes what Helm 4 would, since a thousand real installs take minutes: five objects and three stored revisions. */
async function install(cluster: TestCluster, i: number): Promise<void> {
  const { name, namespace } = placeOf(i);
  const labels = { app: name };
  const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace };
  let manifest = '';
  for (const [kind, body] of bodies(labels)) {
    const object = { apiVersion: 'v1', kind, metadata: { name, labels }, ...body };
    manifest += `---\n${JSON.stringify(object)}\n`;
    const metadata = { name, annotations, labels: { ...labels, 'app.kubernetes.io/managed-by': 'Helm' } };
    await call(
      cluster,
      'PATCH',
      `${urlOf(kind, i)}?fieldManager=helm`,
      { ...object, metadata },
      'application/apply-patch+yaml',
    );
  }
  const chart = {
    metadata: { apiVersion: 'v2', name: 'app', version: '1.0.0' },
    templates: [{ name: 'templates/all.yaml', data: randomBytes(10_000).toString('base64') }],
  };
  const time = new Date().toISOString();
  for (const version of [1, 2, 3]) {
    const status = version === 3 ? 'deployed' : 'superseded';
    const record = {
      name,
      namespace,
      version,
      manifest,
      chart,
      apply_method: 'ssa',
      info: { status, first_deployed: time, last_deployed: time },
    };
    const release = btoa(gzipSync(JSON.stringify(record)).toString('base64'));
    const metadata = {
      name: `sh.helm.release.v1.${name}.v${version}`,
      labels: { owner: 'helm', name, status, version: `${version}` },
    };
    await call(cluster, 'POST', `/api/v1/namespaces/${namespace}/secrets?fieldManager=Helm`, {
      metadata,
      type: 'helm.sh/release.v1',
      data: { release },
    });
  }
}

/** Installs the releases, and returns the kubeconfig of `USER`. */
export async function installFleet(cluster: TestCluster, releases: number): Promise<string> {
  for (let i = 0; i < NAMESPACES; i++)
    await call(cluster, 'POST', '/api/v1/namespaces', { metadata: { name: placeOf(i).namespace } });
  await pLimit(8).map(Array(releases).keys(), (i) => install(cluster, i));
  await cluster.kubectl('create', 'clusterrolebinding', 'bench', '--clusterrole=cluster-admin', `--user=${USER}`);
  return cluster.kubeconfigFor('default', 'bench');
}
