// Deletes strays for `heal --prune`. A stray goes only if nothing outside its release needs it, and after it is journalled.

import pLimit from 'p-limit';
import { retry } from '../common/async.js';
import { expectedFailure } from '../common/errors.js';
import { entriesOf, type JsonObject, objectAt } from '../common/json.js';
import {
  describeRef,
  groupKind,
  isTerminating,
  type ObjectRef,
  refOf,
  resourceVersionOf,
  uidOf,
} from '../common/object.js';
import { impactOfDeleting } from '../drift/impact.js';
import { mayBeDeleted } from '../drift/special-kinds.js';
import { releaseKey, type StoredRelease } from '../helm/revision-ref.js';
import { hasStatus } from '../kube/api-error.js';
import type { Resource } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { Declarers } from '../release/declarers.js';
import type { Inspection } from '../release/inspect/inspection.js';
import type { Release } from '../release/release.js';
import { checkedIn, type Scan } from '../release/scan.js';
import { type Healing, INTERRUPTED } from '../write/heal.js';
import { journalledWrite, PreconditionFailed } from '../write/journalled-write.js';
import { preflight } from '../write/preflight.js';
import { type Candidate, candidateOf } from './candidate.js';
import { type Stray, type Strays, straysOf } from './find.js';
import { footprintOf } from './footprint.js';
import { Neighbourhood } from './neighbourhood.js';
import { type Assessment, assess, type Obstacle } from './obstacles.js';

const JOB_LABELS = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;
const CONCURRENCY = 8;
const MAX_ATTEMPTS = 4;

/** What pruning does to each stray. The planned ones come in the order in which they are to be deleted. */
type Prunings = Map<Stray, Healing>;

/** A stray, and the release under which it was found. */
interface FoundStray {
  readonly context: ReleaseContext;
  readonly stray: Stray;
  readonly key: string;
}

/** A stray as it is now, which Keelson may delete once its obstacles have gone. */
interface RecheckedStray extends Assessment {
  readonly live: JsonObject;
  readonly resource: Resource;
}

/** Says what pruning would do to each stray. It writes nothing. */
export async function planPruning(cluster: Cluster, scan: Scan<Strays>): Promise<Prunings> {
  const foundStrays = straysIn(scan);
  const known = checkedIn(scan).map(({ context }) => context.release);
  const [declarers, neighbourhood] = [new Declarers(cluster, known), neighbourhoodOf(cluster, foundStrays)];
  const findings = await pLimit(CONCURRENCY).map(foundStrays, async (foundStray) => ({
    ...foundStray,
    found: await recheckStray(foundStray, declarers, neighbourhood).catch(failure),
  }));
  const { going, staying } = deletionOrder(
    new Map(findings.flatMap(({ key, found }) => ('result' in found ? [] : [[key, found.obstacles]]))),
  );
  const plan: Prunings = new Map();
  for (const { stray, key, found } of findings.sort((a, b) => going.indexOf(a.key) - going.indexOf(b.key))) {
    const reason = staying.get(key);
    if ('result' in found) plan.set(stray, found);
    else if (reason !== undefined) plan.set(stray, stays(reason));
    else plan.set(stray, { result: 'planned', action: 'delete', impact: impactOfDeleting(found.live) });
  }
  return plan;
}

/** Warns of the workloads whose replicas lose their exemption when a planned prune deletes their autoscaler. */
export function pruningCautions(scan: Scan<Strays>, plan: Prunings): string[] {
  const isAutoscaled = (inspection: Inspection): boolean =>
    inspection.state === 'compared' &&
    inspection.findings.some(({ verdict }) => verdict.kind === 'exempt' && verdict.cause === 'autoscaler');
  const autoscaled = checkedIn(scan).flatMap(({ inspections }) => inspections.filter(isAutoscaled));
  return [...plan].flatMap(([{ candidate }, { result }]) => {
    const { ref, reach } = candidate;
    if (result !== 'planned' || reach?.type !== 'scales') return [];
    const scaled = autoscaled.filter(({ object }) => reach.targets.includes(object.key));
    return scaled.map(
      ({ object }) =>
        `Without ${describeRef(ref)}, the replicas of ${describeRef(object.ref)} may count as drift. This heal leaves them as they are.`,
    );
  });
}

/** Deletes the planned strays of `scan`, one at a time. Once `stop` aborts, no other is begun. */
export async function prune(
  cluster: Cluster,
  scan: Scan<Strays>,
  plan: Prunings,
  stop?: AbortSignal,
): Promise<{ prunings: Prunings; deleted: ObjectRef[]; warnings: string[] }> {
  const chosen = new Map(straysIn(scan).map((foundStray) => [foundStray.stray, foundStray]));
  const foundStrays = [...plan].flatMap(([stray, { result }]) => (result === 'planned' && chosen.get(stray)) || []);
  const user = foundStrays.length > 0 ? await cluster.whoAmI() : undefined;
  // The plan may have waited long for confirmation, so nothing that it read is relied on.
  const [declarers, neighbourhood] = [new Declarers(cluster), neighbourhoodOf(cluster, foundStrays)];
  const waiting = new Map(foundStrays.map((foundStray) => [foundStray.key, foundStray]));
  const deletedKeys = new Set<string>();

  /** Where strays depend on each other, the first goes only if the others can still follow it. */
  async function reasonToStay(key: string, rechecked: RecheckedStray): Promise<string | undefined> {
    const obstacles = new Map<string, readonly Obstacle[]>([[key, rechecked.obstacles]]);
    const asked = new Set([key]);
    for (const all of obstacles.values()) {
      for (const other of all.flatMap(({ liftedByDeleting }) => liftedByDeleting)) {
        const foundStray = waiting.get(other);
        if (!foundStray || asked.has(other)) continue;
        asked.add(other);
        const found = await recheckStray(foundStray, declarers, neighbourhood);
        if (!('result' in found)) obstacles.set(other, found.obstacles);
      }
    }
    return deletionOrder(obstacles, deletedKeys).staying.get(key);
  }

  async function tryDeleting(foundStray: FoundStray): Promise<Healing> {
    if (stop?.aborted) return INTERRUPTED;
    neighbourhood.renew(foundStray.stray.candidate.ref.namespace);
    const found = await recheckStray(foundStray, declarers, neighbourhood);
    if ('result' in found) return found;
    const reason = await reasonToStay(foundStray.key, found);
    if (reason !== undefined) return stays(reason);
    if (stop?.aborted) return INTERRUPTED;
    const healing = await remove(foundStray, found, user);
    if (healing.result === 'healed') {
      neighbourhood.forget(found.cascadeUids);
      deletedKeys.add(foundStray.key);
    }
    return healing;
  }

  const prunings = new Map(plan);
  const onConflict = { attempts: MAX_ATTEMPTS, on: (error: unknown) => hasStatus(error, 409) };
  for (const foundStray of foundStrays) {
    prunings.set(foundStray.stray, await retry(onConflict, () => tryDeleting(foundStray)).catch(failure));
    waiting.delete(foundStray.key);
  }
  const warnings: string[] = [];
  for (const { store } of new Set(foundStrays.map(({ context }) => context))) {
    const dropped = await store.endPass().catch((error: unknown) => failure(error).reason);
    if (dropped) warnings.push(dropped);
  }
  const deleted = [...prunings].flatMap(([{ candidate }, { result }]) => (result === 'healed' ? candidate.ref : []));
  return { prunings, deleted, warnings };
}

/**
 * Decides which strays can be deleted together. `going` has their keys, each after those that depend on it, and `staying`
 * says why each of the rest stays. One that stays keeps what it needs, which keeps what that needs, and so on.
 * `obstacles` has an entry for each stray that may be deleted, and `deleted` holds the keys of those that have been.
 */
export function deletionOrder(
  obstacles: ReadonlyMap<string, readonly Obstacle[]>,
  deleted: ReadonlySet<string> = new Set(),
): { going: string[]; staying: Map<string, string> } {
  const staying = new Map<string, string>();
  const goes = (key: string): boolean => obstacles.has(key) && !staying.has(key);
  for (let before = -1; staying.size !== before; ) {
    before = staying.size;
    for (const [key, all] of obstacles) {
      const lasting = all.find(
        ({ liftedByDeleting }) => !liftedByDeleting.some((other) => goes(other) || deleted.has(other)),
      );
      if (lasting && goes(key)) staying.set(key, lasting.reason);
    }
  }
  const [going, seen] = [new Set<string>(), new Set<string>()];
  const add = (key: string): void => {
    // Strays that depend on each other go in the order in which they are met.
    if (seen.has(key) || !goes(key)) return;
    seen.add(key);
    for (const { liftedByDeleting } of obstacles.get(key) ?? []) liftedByDeleting.forEach(add);
    going.add(key);
  };
  for (const key of obstacles.keys()) add(key);
  return { going: [...going], staying };
}

/** Reads a stray again, and finds out what speaks against deleting it. */
async function recheckStray(
  { context, stray }: FoundStray,
  declarers: Declarers,
  neighbourhood: Neighbourhood,
): Promise<RecheckedStray | Healing> {
  const { cluster, permit, release } = context;
  const { ref, uid } = stray.candidate;
  if (!mayBeDeleted(ref)) return refused(`Keelson never deletes a ${ref.kind}. Delete it with kubectl if it can go.`);
  const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
  const access = await cluster.writer(permit, { ref, resource });
  if ('refusal' in access) return refused(access.refusal);

  const live = await cluster.client.get(resource, ref);
  if (!live || isTerminating(live)) return { result: 'unneeded' };
  const candidate = candidateOf(live);
  const [still] = (await straysOf(context, candidate && candidate.uid === uid ? [candidate] : [], () => false)).strays;
  if (!still) return refused('It has changed since it was found. Look again with "keelson diff".');

  const { releases, unreadable } = await declarers.loadCandidates(still.candidate, release.namespace);
  const others = releases.filter((one) => releaseKey(one) !== releaseKey(release));
  const shared = sharedWith(others, unreadable, still.candidate);
  if (shared) return refused(shared);
  const declared = await neighbourhood.declared([release, ...others], release);
  const neighbours = await neighbourhood.live(ref).catch((error: unknown) => {
    throw new PreconditionFailed(
      `It stays, because Keelson cannot tell what uses it. ${expectedFailure(error).message}`,
    );
  });
  return { ...assess(live, [...neighbours, ...declared], footprintOf(release).keys), live, resource };
}

function sharedWith(others: Release[], unreadable: readonly StoredRelease[], candidate: Candidate): string | undefined {
  for (const other of others) {
    const footprint = footprintOf(other);
    if (footprint.keys.has(candidate.key))
      return `The release ${releaseKey(other)} declares it. Heal that release instead.`;
    if (footprint.tieOf(candidate))
      return `It is also tied to the release ${releaseKey(other)}. Narrow it, or delete it with kubectl.`;
  }
  const unknown = unreadable.find(({ namespace }) => namespace === (candidate.ref.namespace ?? namespace));
  return (
    unknown &&
    `The release ${releaseKey(unknown)} cannot be read, and may declare it. Repair that release, or delete the stray with kubectl.`
  );
}

async function remove(found: FoundStray, { live, resource }: RecheckedStray, user?: string): Promise<Healing> {
  const { context } = found;
  const { ref, by, at } = found.stray.candidate;
  const approval = await preflight(context, { ref, resource });
  if ('refusal' in approval) return refused(approval.refusal);
  const changes = [{ path: '', field: '', type: 'added', by, at } as const];
  const uid = uidOf(live);
  return journalledWrite<Healing>(context, approval, {
    intent: { action: 'delete', ref, changes, live: restorable(live), target: {}, command: { user } },
    async send(writer) {
      await writer.delete(resource, ref, { uid, resourceVersion: resourceVersionOf(live), propagation: 'Background' });
      return {};
    },
    async readBack() {
      const now = await context.cluster.client.get(resource, ref, { metadataOnly: true });
      return uidOf(now) !== uid || isTerminating(now) ? {} : undefined;
    },
    followUp: async () => ({ result: 'healed' }),
  });
}

/** Returns what creates a deleted object again: all of it but the fields that the server assigns to one instance. */
function restorable({ status: _status, ...live }: JsonObject): JsonObject {
  const { name, namespace, labels, annotations, ownerReferences, finalizers } = objectAt(live, 'metadata');
  const object = { ...live, metadata: { name, namespace, labels, annotations, ownerReferences, finalizers } };
  const [kind, spec] = [groupKind(refOf(live)), objectAt(live, 'spec')];
  if (kind === 'Service' && spec.clusterIP !== 'None')
    return { ...object, spec: { ...spec, clusterIP: undefined, clusterIPs: undefined } };
  if (kind === 'Pod') return { ...object, spec: { ...spec, ephemeralContainers: undefined } };
  if (kind !== 'Job.batch' || spec.manualSelector === true) return object;
  const unlabelled = (holder: JsonObject): JsonObject => {
    const own = entriesOf(objectAt(holder, 'metadata', 'labels')).filter(([key]) => !JOB_LABELS.test(key));
    return { ...holder, metadata: { ...objectAt(holder, 'metadata'), labels: Object.fromEntries(own) } };
  };
  return {
    ...unlabelled(object),
    spec: { ...spec, selector: undefined, template: unlabelled(objectAt(spec, 'template')) },
  };
}

function refused(reason: string): Healing {
  return { result: 'refused', reason };
}

function straysIn(scan: Scan<Strays>): FoundStray[] {
  return checkedIn(scan).flatMap(({ context, found }) =>
    found.strays.map((stray) => ({ context, stray, key: stray.candidate.key })),
  );
}

function neighbourhoodOf(cluster: Cluster, foundStrays: readonly FoundStray[]): Neighbourhood {
  const refs = foundStrays.map(({ stray }) => stray.candidate.ref);
  return new Neighbourhood(cluster, refs);
}

function stays(reason: string): Healing {
  return refused(`It stays, because ${reason}. Delete it with kubectl if it can go all the same.`);
}

function failure(error: unknown): { result: 'refused' | 'failed'; reason: string } {
  return { result: error instanceof PreconditionFailed ? 'refused' : 'failed', reason: expectedFailure(error).message };
}
