import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { JsonObject } from '../src/common/json.js';
import { serverCertificate } from '../test/support/certificates.js';
import type { TestCluster } from '../test/support/cluster.js';
import { startWatch } from '../test/support/watching.js';
import { call, placeOf, urlOf } from './fleet.js';
import { mediansInTurn, row } from './measure.js';

const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
const BASELINE = { name: 'always-allow', selector: { matchLabels: { 'example.com/webhook': 'always-allow' } } };
const MOST_ROUNDS = 240;
const WARM_UP = 40;
/** Lets `watch` finish with one write, as it would between a person's edits. */
const REST_MS = 50;

/** Registers a webhook in a process of its own that allows everything, and gives the function that removes it. */
async function startBaseline(cluster: TestCluster): Promise<() => Promise<void>> {
  const { ca, cert, key } = await serverCertificate();
  const child = fork(fileURLToPath(new URL('always-allow.ts', import.meta.url)));
  child.send({ cert, key });
  const [port] = await once(child, 'message');
  const webhook = {
    name: 'always-allow.example.com',
    clientConfig: { url: `https://127.0.0.1:${port}/`, caBundle: Buffer.from(ca).toString('base64') },
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['UPDATE'] }],
    objectSelector: BASELINE.selector,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  await call(cluster, 'POST', CONFIGURATIONS, { metadata: { name: BASELINE.name }, webhooks: [webhook] });
  return async () => {
    await call(cluster, 'DELETE', `${CONFIGURATIONS}/${BASELINE.name}`);
    child.disconnect();
  };
}

/** A copy of a release's ConfigMap that only the baseline's webhook selects. With Helm's annotations it would be a stray. */
async function createTwin(cluster: TestCluster, i: number): Promise<void> {
  const { body } = await cluster.api<JsonObject>('GET', urlOf('ConfigMap', i));
  const { name, namespace } = placeOf(i);
  const labels = { ...BASELINE.selector.matchLabels, app: name };
  const annotations = { 'example.com/release-name': name, 'example.com/release-namespace': namespace };
  const metadata = { name: `${name}-twin`, labels, annotations };
  const url = `${urlOf('ConfigMap', i)}-twin?fieldManager=helm`;
  await call(cluster, 'PATCH', url, { ...body, metadata }, 'application/apply-patch+yaml');
}

function timeWrites(cluster: TestCluster, rounds: number): Promise<number[]> {
  // What a controller adds is no drift, but takes a full verdict.
  const edits = [
    { manager: 'some-operator', body: { metadata: { annotations: { 'example.com/note': 'seen' } } } },
    { manager: 'kubectl-patch', body: { data: { hello: 'mars' } } },
  ];
  const writes = edits.flatMap(({ manager, body }) =>
    ['-twin', ''].map(
      (suffix) => (i: number) =>
        call(cluster, 'PATCH', `${urlOf('ConfigMap', i)}${suffix}?fieldManager=${manager}`, body),
    ),
  );
  return mediansInTurn(rounds, writes, { warmUp: WARM_UP, between: () => sleep(REST_MS) });
}

export async function benchAdmission(
  cluster: TestCluster,
  login: { user: string; kubeconfig: string },
  releases: number,
): Promise<void> {
  const rounds = Math.min(MOST_ROUNDS, releases);
  for (let i = 0; i < rounds; i++) await createTwin(cluster, i);
  const watch = await startWatch(cluster, ['-A', '--admission=warn', '--admission-listen=127.0.0.1:0'], login);
  const stopBaseline = await startBaseline(cluster);
  const requests = (): number => cluster.requestsBy(login.user).filter(({ verb }) => verb !== 'watch').length;
  try {
    await sleep(3000);
    const [floor = 0, harmless = 0, editFloor = 0, warned = 0] = await timeWrites(cluster, rounds);
    const warnings = await watch.metric('keelson_admission_reviews_total{result="warned"}');
    if (warnings !== rounds) throw new Error(`${rounds} writes made drift, and ${warnings} were warned of.`);
    row('floor: a write, with an always-allow webhook', floor, 'ms');
    row('a write that is no drift, with --admission', harmless, 'ms', ['the floor', floor]);
    row('a write that is warned of', warned, 'ms', ['the floor', editFloor]);
    await sleep(3000);
    const before = requests();
    await sleep(10_000);
    row('watch --admission, requests in 10 idle seconds', requests() - before, '');
  } finally {
    await Promise.all([watch.stop(), stopBaseline()]);
  }
}
