// Writes what the controller manager and the kubelets would, since the real ones would compete with what is measured.
import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { type JsonObject, objectAt } from '../src/common/json.js';
import { refOf, uidOf } from '../src/common/object.js';
import type { TestCluster } from '../test/support/cluster.js';
import { ask, call, NAMESPACES, placeOf, REPLICAS, urlOf } from './fleet.js';

const BY_CONTROLLER = '?fieldManager=kube-controller-manager';
const REVISION = 'deployment.kubernetes.io/revision';
const REVISIONS = 3;

const now = (): string => new Date().toISOString().replace(/\.\d+Z$/, 'Z');
const hashOf = (i: number, revision: number): string => `${revision}c7d${String(i).padStart(6, '0')}`;
const podNameOf = (i: number, n: number): string => `${placeOf(i).name}-${hashOf(i, REVISIONS)}-x7k2${n}`;
const podsUrlOf = (i: number): string => `/api/v1/namespaces/${placeOf(i).namespace}/pods`;

/** Returns the URL of a release's pod number `n`. */
export const podUrlOf = (i: number, n: number): string => `${podsUrlOf(i)}/${podNameOf(i, n)}`;

function ownedBy(owner: JsonObject): JsonObject[] {
  const { apiVersion, kind, name } = refOf(owner);
  return [{ apiVersion, kind, name, uid: uidOf(owner), controller: true, blockOwnerDeletion: true }];
}

function countsOf(replicas: number): JsonObject {
  return { replicas, readyReplicas: replicas, availableReplicas: replicas };
}

/** Gives each Deployment the revision and the status of a complete rollout. */
export async function completeRollouts(cluster: TestCluster, releases: number): Promise<void> {
  await pLimit(8).map(Array(releases).keys(), (i) => {
    const condition = (type: string, reason: string): JsonObject => ({
      type,
      reason,
      status: 'True',
      lastUpdateTime: now(),
      lastTransitionTime: now(),
    });
    const conditions = [
      condition('Available', 'MinimumReplicasAvailable'),
      condition('Progressing', 'NewReplicaSetAvailable'),
    ];
    return call(cluster, 'PATCH', `${urlOf('Deployment', i)}/status${BY_CONTROLLER}`, {
      metadata: { annotations: { [REVISION]: `${REVISIONS}` } },
      status: { ...countsOf(REPLICAS), updatedReplicas: REPLICAS, observedGeneration: 1, conditions },
    });
  });
}

/** Reports a running pod's status, as its kubelet does. */
export function reportStatus(cluster: TestCluster, i: number, n: number, ready: boolean): Promise<void> {
  const time = now();
  const [hostIP, podIP] = [`10.0.0.${n + 1}`, `10.${100 + n}.${i >> 8}.${i & 255}`];
  const conditions = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
    (type) => ({ type, status: ready || !type.endsWith('Ready') ? 'True' : 'False', lastTransitionTime: time }),
  );
  const container = {
    name: 'web',
    image: 'example.test/web:1',
    imageID: `example.test/web@sha256:${'5f'.repeat(32)}`,
    containerID: `containerd://${randomBytes(32).toString('hex')}`,
    ready,
    started: true,
    restartCount: 0,
    state: { running: { startedAt: time } },
    allocatedResources: { cpu: '1' },
    resources: { limits: { cpu: '1' }, requests: { cpu: '1' } },
    volumeMounts: [
      { name: 'kube-api-access', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
    ],
  };
  const addresses = { hostIP, hostIPs: [{ ip: hostIP }], podIP, podIPs: [{ ip: podIP }] };
  const status = { phase: 'Running', startTime: time, conditions, containerStatuses: [container], ...addresses };
  return call(cluster, 'PATCH', `${podUrlOf(i, n)}/status?fieldManager=kubelet`, { status });
}

async function addReplicaSet(
  cluster: TestCluster,
  i: number,
  deployment: JsonObject,
  revision: number,
): Promise<JsonObject> {
  const { name, namespace } = placeOf(i);
  const url = `/apis/apps/v1/namespaces/${namespace}/replicasets`;
  const labels = { app: name, 'pod-template-hash': hashOf(i, revision) };
  const replicas = revision === REVISIONS ? REPLICAS : 0;
  const annotations = {
    ...objectAt(deployment, 'metadata', 'annotations'),
    [REVISION]: `${revision}`,
    'deployment.kubernetes.io/desired-replicas': `${REPLICAS}`,
    'deployment.kubernetes.io/max-replicas': `${Math.ceil(REPLICAS * 1.25)}`,
  };
  const template = { metadata: { labels }, spec: objectAt(deployment, 'spec', 'template', 'spec') };
  const created = await ask(cluster, 'POST', url + BY_CONTROLLER, {
    metadata: { name: `${name}-${hashOf(i, revision)}`, labels, annotations, ownerReferences: ownedBy(deployment) },
    spec: { replicas, selector: { matchLabels: labels }, template },
  });
  const status = { ...countsOf(replicas), fullyLabeledReplicas: replicas, observedGeneration: 1 };
  return ask(cluster, 'PATCH', `${url}/${refOf(created).name}/status${BY_CONTROLLER}`, { status });
}

async function addPodsOf(cluster: TestCluster, i: number): Promise<void> {
  const deployment = await ask(cluster, 'GET', urlOf('Deployment', i));
  for (let revision = 1; revision < REVISIONS; revision++) await addReplicaSet(cluster, i, deployment, revision);
  const replicaSet = await addReplicaSet(cluster, i, deployment, REVISIONS);
  const template = objectAt(replicaSet, 'spec', 'template');
  const metadata = {
    ...objectAt(template, 'metadata'),
    generateName: `${refOf(replicaSet).name}-`,
    ownerReferences: ownedBy(replicaSet),
  };
  for (let n = 0; n < REPLICAS; n++) {
    await call(cluster, 'POST', podsUrlOf(i) + BY_CONTROLLER, {
      metadata: { ...metadata, name: podNameOf(i, n) },
      spec: { ...objectAt(template, 'spec'), nodeName: `node-${(i * REPLICAS + n) % 100}` },
    });
    await reportStatus(cluster, i, n, true);
  }
}

/** Gives each release a ReplicaSet for each of its revisions, and the newest its ready pods. */
export async function addPods(cluster: TestCluster, releases: number): Promise<void> {
  for (let i = 0; i < NAMESPACES; i++)
    await call(cluster, 'POST', `/api/v1/namespaces/${placeOf(i).namespace}/serviceaccounts`, {
      metadata: { name: 'default' },
    });
  await pLimit(8).map(Array(releases).keys(), (i) => addPodsOf(cluster, i));
}
