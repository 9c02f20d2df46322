import pLimit from 'p-limit';
import { CANDIDATE_KINDS, type CandidateKind, HTTP_ROUTE } from '../../drift/strays/kinds.js';
import { parseManifest } from '../../helm/manifest.js';
import type { ReleaseRecord } from '../../helm/record.js';
import { revisionsInForce } from '../../helm/revision-ref.js';
import { readRecord } from '../../helm/storage.js';
import type { Resource } from '../../kube/resource.js';
import { groupKind, type ObjectRef, refOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { Cluster } from '../cluster.js';
import { type Release, resourceOf } from '../release/release.js';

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

/** Those of the kinds that can act on these releases which every cluster serves. */
export function usualKinds(releases: readonly Release[]): CandidateKind[] {
  const hasAccount = declaredKinds(releases).some(({ kind }) => kind === 'ServiceAccount');
  return CANDIDATE_KINDS.filter(({ resource }) => resource.namespaced || hasAccount);
}

/** Says whether objects of this plural can be tied to the release. A binding needs an account, and a route a Service. */
export function mayActOn({ objects }: Release, plural: string): boolean {
  const needed = ACTS_THROUGH.get(plural);
  return needed === undefined || objects.some(({ ref }) => ref.kind === needed);
}

/** The other kinds that can act on these releases, or of which they may have copies or leftovers. It takes requests. */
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

/** Most leftovers are a failed upgrade's. A single release can afford a look at its previous revision too. */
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
    // A damaged revision has nothing to tell, and a kind that is no longer served has no objects.
    const types = await orNothing(readRecord(client, revision).then((record) => otherTypesIn(record, known)));
    for (const { apiVersion, kind } of types ?? []) found.push(await orNothing(discovery.resolve(apiVersion, kind)));
  }
  return found.filter((resource) => resource !== undefined);
}

/** Copies, so that the manifest is not held while they are looked up. */
function otherTypesIn(
  { manifest, ref, targetNamespace }: ReleaseRecord,
  known: ReadonlySet<string>,
): Pick<ObjectRef, 'apiVersion' | 'kind'>[] {
  if ([...manifest.matchAll(KIND_LINE)].every(([, kind = '']) => known.has(kind))) return [];
  const refs = parseManifest(manifest, ref.name, targetNamespace).objects.map(refOf);
  const types = new Map(refs.map(({ apiVersion, kind }) => [`${apiVersion} ${kind}`, { apiVersion, kind }]));
  return structuredClone([...types.values()].filter(({ kind }) => !known.has(kind)));
}

function orNothing<T>(call: Promise<T>, onFailure?: (error: KeelsonError) => void): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    onFailure?.(error);
    return undefined;
  });
}
