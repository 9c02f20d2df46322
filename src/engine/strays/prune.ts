import pLimit from 'p-limit';
import { impactOfDeleting } from '../../drift/impact.js';
import { mayBeDeleted } from '../../drift/special-kinds.js';
import { harmOfDeleting, kindsAround } from '../../drift/strays/bystanders.js';
import { type Candidate, candidateOf } from '../../drift/strays/candidate.js';
import { CANDIDATE_KINDS } from '../../drift/strays/kinds.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { hasMoved } from '../../helm/storage.js';
import { ApiError, hasStatus, isUnanswered } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import { isTerminating, resourceVersionOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import { retry } from '../../util/retry.js';
import type { Cluster } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import { POLICIES_CHANGED } from '../heal/correct.js';
import { INTERRUPTED, MOVED, type Resolution } from '../heal/heal.js';
import type { Scan } from '../inspect/scan.js';
import { openEntry, PreconditionFailed } from '../state/journal.js';
import { Declarers } from './declarers.js';
import { footprintOf, type Stray, straysOf } from './strays.js';

const CONCURRENCY = 8;
const MAX_ATTEMPTS = 4;
const BY_HAND = 'Narrow it, or delete it with kubectl.';

export type Prunings = Map<Stray, Resolution>;

/** A stray as it is now, which nothing speaks against deleting. */
interface Cleared {
  readonly live: JsonObject;
  readonly resource: Resource;
  readonly writer: KubeClient;
}

/** Says what pruning would do to each stray. It writes nothing. */
export async function planPruning(cluster: Cluster, scan: Scan): Promise<Prunings> {
  const releases = scan.releases.filter((release) => release.state === 'checked');
  const declarers = new Declarers(
    cluster,
    releases.map(({ context }) => context.release),
  );
  const plan: Prunings = new Map();
  await pLimit(CONCURRENCY).map(releases, async ({ context, strays = [] }) => {
    // A stray that stays may need another, which then stays too.
    for (let going = strays, before = 0; going.length !== before; going = plannedIn(plan, going)) {
      before = going.length;
      for (const stray of going) {
        const found = await clear(context, stray, going, declarers).catch(failure);
        plan.set(
          stray,
          'result' in found ? found : { result: 'planned', action: 'delete', impact: impactOfDeleting(found.live) },
        );
      }
    }
  });
  return plan;
}

/** Deletes the planned strays of `scan`. Once `stop` aborts, no other is begun. */
export async function prune(
  cluster: Cluster,
  scan: Scan,
  plan: Prunings,
  stop?: AbortSignal,
): Promise<{ prunings: Prunings; warnings: string[] }> {
  const prunings = new Map(plan);
  const warnings: string[] = [];
  const releases = scan.releases
    .filter((one) => one.state === 'checked')
    .filter(({ strays = [] }) => plannedIn(plan, strays).length > 0);
  const user = releases.length > 0 ? await cluster.whoAmI() : undefined;
  // The plan may have waited long for a yes, so other releases are read again.
  const declarers = new Declarers(cluster);
  await pLimit(CONCURRENCY).map(releases, async ({ context, strays = [] }) => {
    for (const stray of plannedIn(plan, strays)) {
      const attempt = async (): Promise<Resolution> => {
        const found = await clear(context, stray, plannedIn(prunings, strays), declarers);
        return 'result' in found ? found : remove(context, stray.candidate, found, user);
      };
      const again = { attempts: MAX_ATTEMPTS, on: (error: unknown) => hasStatus(error, 409) };
      prunings.set(stray, stop?.aborted ? INTERRUPTED : await retry(again, attempt).catch(failure));
    }
    const dropped = await context.store.endPass().catch((error: unknown) => failure(error).reason);
    if (dropped) warnings.push(dropped);
  });
  return { prunings, warnings };
}

/** Those that are to go, or have gone. */
function plannedIn(plan: Prunings, strays: readonly Stray[]): Stray[] {
  return strays.filter((stray) => ['planned', 'healed'].includes(plan.get(stray)?.result ?? ''));
}

function failure(error: unknown): { result: 'refused' | 'failed'; reason: string } {
  if (!(error instanceof KeelsonError)) throw error;
  return { result: error instanceof PreconditionFailed ? 'refused' : 'failed', reason: error.message };
}

function refused(reason: string): Resolution {
  return { result: 'refused', reason };
}

async function clear(
  context: ReleaseContext,
  { candidate: { ref, uid } }: Stray,
  going: readonly Stray[],
  declarers: Declarers,
): Promise<Cleared | Resolution> {
  const { cluster, permit, release } = context;
  if (!mayBeDeleted(ref)) return refused(`Keelson never deletes a ${ref.kind}. Delete it with kubectl if it can go.`);
  const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
  const clearance = await cluster.writer(permit, { ref, resource });
  if ('refusal' in clearance) return refused(clearance.refusal);

  const live = await cluster.client.get(resource, ref);
  if (!live || isTerminating(live)) return { result: 'unneeded' };
  const candidate = candidateOf(live);
  const [still] = candidate && candidate.uid === uid ? await straysOf(context, [candidate], () => false) : [];
  if (!still) return refused('It has changed since it was found. Look again with "keelson diff".');

  const shared = await sharedWith(context, still.candidate, declarers);
  if (shared) return refused(shared);
  const kinds = CANDIDATE_KINDS.filter((kind) => kindsAround(live).includes(kind.resource.kind));
  const lists = await Promise.all(
    kinds.map((kind) => cluster.client.list(kind.resource, { namespace: ref.namespace })),
  ).catch((error: unknown) => {
    throw hasStatus(error, 403) ? new PreconditionFailed(`What else it acts on is unknown. ${error.message}`) : error;
  });
  const keys = new Set(going.map((stray) => stray.candidate.key));
  const harm = harmOfDeleting(live, lists.flat(), footprintOf(release).keys, keys);
  return harm ? refused(`It stays, because ${harm}. ${BY_HAND}`) : { live, resource, writer: clearance.writer };
}

async function sharedWith(
  { release }: ReleaseContext,
  candidate: Candidate,
  declarers: Declarers,
): Promise<string | undefined> {
  const { releases, unreadable } = await declarers.around(candidate, release.namespace);
  for (const other of releases.filter((one) => releaseKey(one) !== releaseKey(release))) {
    const footprint = footprintOf(other);
    if (footprint.keys.has(candidate.key))
      return `The release ${releaseKey(other)} declares it. Heal that release instead.`;
    if (footprint.tieOf(candidate)) return `It is also tied to the release ${releaseKey(other)}. ${BY_HAND}`;
  }
  const unknown = unreadable.find(({ namespace }) => namespace === (candidate.ref.namespace ?? namespace));
  return (
    unknown &&
    `The release ${releaseKey(unknown)} cannot be read, and may declare it. Repair that release, or delete the stray with kubectl.`
  );
}

async function remove(
  context: ReleaseContext,
  { ref, by, at }: Candidate,
  { live, resource, writer }: Cleared,
  user: string | undefined,
): Promise<Resolution> {
  const { client } = context.cluster;
  const [moved, state, permitHolds] = await Promise.all([
    hasMoved(client, context.release.head.ref),
    context.store.read(),
    context.permitHolds(),
  ]);
  if (moved) return MOVED;
  if (!permitHolds) return refused(POLICIES_CHANGED);
  const changes = [{ path: '', field: '', type: 'added', by, at } as const];
  const entry = await openEntry(context, state, {
    ref,
    action: 'delete',
    changes,
    live,
    target: {},
    command: { user },
  });
  const uid = stringAt(live, 'metadata', 'uid');
  try {
    await writer.delete(resource, ref, { uid, resourceVersion: resourceVersionOf(live), propagation: 'Background' });
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    // The reply to a deletion can be lost, and its repetition refused.
    const now = await client.get(resource, ref, { metadataOnly: true });
    const isGone = stringAt(now, 'metadata', 'uid') !== uid || isTerminating(now);
    if (!isGone && error instanceof ApiError && !isUnanswered(error)) await entry.discard();
    if (!isGone) throw error;
  }
  await entry.confirm({});
  return { result: 'healed' };
}
