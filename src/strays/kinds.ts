import pLimit from 'p-limit';
import { expectedFailure, KeelsonError } from '../common/errors.js';
import { groupKind, type ObjectRef, refOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import type { ReleaseRecord } from '../helm/record.js';
import { revisionsInForce } from '../helm/revision-ref.js';
import { readRecord } from '../helm/storage.js';
import { type ApiKind, builtIn, type Resource } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import { type Release, resourceOf } from '../release/release.js';

/** How much of each object a list must bring. `metadata first` is for kinds of which controllers own nearly all. */
type Depth = 'whole' | 'metadata first' | 'metadata';

export interface CandidateKind {
  readonly resource: Resource;
  readonly depth: Depth;
}

const RBAC = 'rbac.authorization.k8s.io/v1';

function kind(apiVersion: string, name: string, depth: Depth, scope?: 'Cluster'): CandidateKind {
  return { resource: builtIn(apiVersion, name, scope), depth };
}

/** Every cluster serves these. An object of depth `metadata` can belong to a release only by its annotations. */
export const CANDIDATE_KINDS: readonly CandidateKind[] = [
  ...['Deployment', 'StatefulSet', 'DaemonSet'].map((name) => kind('apps/v1', name, 'whole')),
  kind('apps/v1', 'ReplicaSet', 'metadata first'),
  kind('batch/v1', 'CronJob', 'whole'),
  kind('batch/v1', 'Job', 'metadata first'),
  kind('v1', 'Pod', 'metadata first'),
  kind('v1', 'Service', 'whole'),
  kind('autoscaling/v2', 'HorizontalPodAutoscaler', 'whole'),
  kind('policy/v1', 'PodDisruptionBudget', 'whole'),
  ...['NetworkPolicy', 'Ingress'].map((name) => kind('networking.k8s.io/v1', name, 'whole')),
  kind(RBAC, 'RoleBinding', 'whole'),
  kind(RBAC, 'ClusterRoleBinding', 'whole', 'Cluster'),
  kind(RBAC, 'Role', 'metadata'),
  ...['ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim'].map((name) => kind('v1', name, 'metadata')),
];

/** A candidate kind of depth `whole`, where it is installed. */
export const HTTP_ROUTE: ApiKind = {
  group: 'gateway.networking.k8s.io',
  kind: 'HTTPRoute',
  versions: ['v1', 'v1beta1'],
};

/** Says whether a stray of the kind with this plural can be a security risk. */
export function mayBeRisk(plural: string): boolean {
  if (['horizontalpodautoscalers', 'poddisruptionbudgets'].includes(plural)) return false;
  return (
    plural === 'httproutes' || CANDIDATE_KINDS.some((one) => one.resource.plural === plural && one.depth !== 'metadata')
  );
}

const ACTS_THROUGH = new Map([
  ['clusterrolebindings', 'ServiceAccount'],
  ['httproutes', 'Service'],
]);
const MOST_FAILED_REVISIONS = 3;
const KIND_LINE = /^["']?kind["']?:\s*["']?(\w+)/gm;

function declaredKinds(releases: readonly Release[]): Resource[] {
  const resources = new Set(releases.flatMap(({ objects }) => objects.map(resourceOf)));
  return [...resources].filter((resource): resource is Resource => !(resource instanceof KeelsonError));
}

/** Returns the kinds that can act on these releases, among those that every cluster serves. */
export function usualKinds(releases: readonly Release[]): CandidateKind[] {
  const hasAccount = declaredKinds(releases).some(({ kind }) => kind === 'ServiceAccount');
  return CANDIDATE_KINDS.filter(({ resource }) => resource.namespaced || hasAccount);
}

/** Checks whether objects of this plural can act on the release. A binding needs an account, and a route a Service. */
export function mayActOn({ objects }: Release, plural: string): boolean {
  const needed = ACTS_THROUGH.get(plural);
  return needed === undefined || objects.some(({ ref }) => ref.kind === needed);
}

/** Looks up the other kinds that can act on these releases, or of which they may have copies or leftovers. */
export async function furtherKinds(
  cluster: Cluster,
  releases: readonly Release[],
  usual: readonly CandidateKind[],
  onFailure: (kind: string, error: KeelsonError) => void,
): Promise<CandidateKind[]> {
  const declared = declaredKinds(releases);
  const names = new Set(declared.map(({ kind }) => kind));
  const known = new Set([...names, ...usual.map(({ resource }) => resource.kind)]);
  const [route, dropped] = await Promise.all([
    names.has('Service') ? orNothing(cluster.find(HTTP_ROUTE), (error) => onFailure('httproutes', error)) : undefined,
    pLimit(8).map(releases, (release) => droppedKinds(cluster, release, known, releases.length === 1)),
  ]);
  const kinds = new Map<string, CandidateKind>();
  if (route) kinds.set(groupKind(route), { resource: route, depth: 'whole' });
  for (const resource of [...declared, ...dropped.flat()])
    if (!kinds.has(groupKind(resource))) kinds.set(groupKind(resource), { resource, depth: 'metadata' });
  for (const { resource } of usual) kinds.delete(groupKind(resource));
  return [...kinds.values()];
}

/** Most leftovers come from a failed upgrade. For a single release, the previous revision is read too. */
async function droppedKinds(
  { client, discovery }: Cluster,
  { stored }: Release,
  known: ReadonlySet<string>,
  alsoPrevious: boolean,
): Promise<Resource[]> {
  const earlier = stored.revisions.slice(0, -revisionsInForce(stored).length);
  const failed = earlier.filter(({ status }) => status === 'failed').slice(-MOST_FAILED_REVISIONS);
  const found: (Resource | undefined)[] = [];
  for (const revision of new Set([...failed, ...(alsoPrevious ? earlier.slice(-1) : [])])) {
    // A damaged revision names no kinds, and a kind that is no longer served has no objects.
    const types = await orNothing(readRecord(client, revision).then((record) => otherTypesIn(record, known)));
    for (const { apiVersion, kind } of types ?? []) found.push(await orNothing(discovery.resolve(apiVersion, kind)));
  }
  return found.filter((resource) => resource !== undefined);
}

/** Returns copies of the strings, so that the manifest is not held in memory while they are looked up. */
function otherTypesIn(record: ReleaseRecord, known: ReadonlySet<string>): Pick<ObjectRef, 'apiVersion' | 'kind'>[] {
  const { manifest, ref, targetNamespace } = record;
  if ([...manifest.matchAll(KIND_LINE)].every(([, kind = '']) => known.has(kind))) return [];
  const refs = parseManifest(manifest, ref.name, targetNamespace).objects.map(refOf);
  const types = new Map(refs.map(({ apiVersion, kind }) => [`${apiVersion} ${kind}`, { apiVersion, kind }]));
  return structuredClone([...types.values()].filter(({ kind }) => !known.has(kind)));
}

function orNothing<T>(call: Promise<T>, onFailure: (error: KeelsonError) => void = () => {}): Promise<T | undefined> {
  return call.catch((error: unknown) => void onFailure(expectedFailure(error)));
}
