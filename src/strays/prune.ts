import pLimit from 'p-limit';
import { retry } from '../common/async.js';
import { KeelsonError } from '../common/errors.js';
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
import type { Scan } from '../release/scan.js';
import { checkedIn, INTERRUPTED, type Resolution } from '../write/heal.js';
import { journalledWrite, PreconditionFailed } from '../write/journalled-write.js';
import { preflight } from '../write/preflight.js';
import { type Candidate, candidateOf } from './candidate.js';
import { footprintOf, type Stray, type Strays, straysOf } from './find.js';
import { Neighbourhood } from './neighbourhood.js';
import { type Assessment, assess, type Obstacle } from './obstacles.js';

export interface DeletionOrder {
  /** The keys of the strays that can go, each after those that depend on it. */
  readonly going: readonly string[];
  /** For each of the rest, why it stays. */
  readonly staying: ReadonlyMap<string, string>;
}

/**
 * Decides which strays can be deleted together. One that stays keeps what it needs, which keeps what that needs, and so
 * on. `obstacles` has an entry for each stray that may be deleted, and `deleted` holds the keys of those that have been.
 */
export function deletionOrder(
  obstacles: ReadonlyMap<string, readonly Obstacle[]>,
  deleted: ReadonlySet<string> = new Set(),
): DeletionOrder {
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

const JOB_LABELS = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

/** What creates a deleted object again: all of it but what the server gives to one instance only. */
export function restorable({ status: _status, ...live }: JsonObject): JsonObject {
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

/** A stray, and the release under which it was found. */
export interface FoundStray {
  readonly context: ReleaseContext;
  readonly stray: Stray;
}

/** A stray as it is now, which Keelson may delete once its obstacles have gone. */
export interface RecheckedStray extends Assessment {
  readonly live: JsonObject;
  readonly resource: Resource;
}

export function refused(reason: string): Resolution {
  return { result: 'refused', reason };
}

/** Reads a stray again, and finds out what speaks against deleting it. */
export async function recheckStray(
  { context, stray }: FoundStray,
  declarers: Declarers,
  neighbourhood: Neighbourhood,
): Promise<RecheckedStray | Resolution> {
  const { cluster, permit, release } = context;
  const { ref, uid } = stray.candidate;
  if (!mayBeDeleted(ref)) return refused(`Keelson never deletes a ${ref.kind}. Delete it with kubectl if it can go.`);
  const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
  const clearance = await cluster.writer(permit, { ref, resource });
  if ('refusal' in clearance) return refused(clearance.refusal);

  const live = await cluster.client.get(resource, ref);
  if (!live || isTerminating(live)) return { result: 'unneeded' };
  const candidate = candidateOf(live);
  const [still] = (await straysOf(context, candidate && candidate.uid === uid ? [candidate] : [], () => false)).strays;
  if (!still) return refused('It has changed since it was found. Look again with "keelson diff".');

  const { releases, unreadable } = await declarers.around(still.candidate, release.namespace);
  const others = releases.filter((one) => releaseKey(one) !== releaseKey(release));
  const shared = sharedWith(others, unreadable, still.candidate);
  if (shared) return refused(shared);
  const declared = await neighbourhood.declared([release, ...others], release);
  const around = await neighbourhood.around(ref).catch((error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    throw new PreconditionFailed(`It stays, because Keelson cannot tell what uses it. ${error.message}`);
  });
  const assessment = assess(live, [...around, ...declared], footprintOf(release).keys);
  return { ...assessment, live, resource };
}

function sharedWith(
  others: readonly Release[],
  unreadable: readonly StoredRelease[],
  candidate: Candidate,
): string | undefined {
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

const CONCURRENCY = 8;
const MAX_ATTEMPTS = 4;

/** The planned strays come in the order in which they are to be deleted. */
export type Prunings = Map<Stray, Resolution>;

/** Says what pruning would do to each stray. It writes nothing. */
export async function planPruning(cluster: Cluster, scan: Scan<Strays>): Promise<Prunings> {
  const foundStrays = straysIn(scan);
  const known = checkedIn(scan).map(({ context }) => context.release);
  const [declarers, neighbourhood] = [new Declarers(cluster, known), neighbourhoodOf(cluster, foundStrays)];
  const findings = await pLimit(CONCURRENCY).map(foundStrays, async (foundStray) => ({
    stray: foundStray.stray,
    key: keyOf(foundStray),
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
    return autoscaled
      .filter(({ object }) => reach.targets.includes(object.key))
      .map(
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
  const pass = new Pass(cluster, foundStrays, foundStrays.length > 0 ? await cluster.whoAmI() : undefined, stop);
  const prunings = new Map(plan);
  for (const foundStray of foundStrays) prunings.set(foundStray.stray, await pass.delete(foundStray));
  const warnings: string[] = [];
  for (const { store } of new Set(foundStrays.map(({ context }) => context))) {
    const dropped = await store.endPass().catch((error: unknown) => failure(error).reason);
    if (dropped) warnings.push(dropped);
  }
  const deleted = [...prunings].flatMap(([{ candidate }, { result }]) => (result === 'healed' ? candidate.ref : []));
  return { prunings, deleted, warnings };
}

/** The deletions of one `heal`. The plan may have waited long for a yes, so nothing that it read is relied on. */
class Pass {
  readonly #declarers: Declarers;
  readonly #neighbourhood: Neighbourhood;
  readonly #waiting: Map<string, FoundStray>;
  readonly #deleted = new Set<string>();

  constructor(
    cluster: Cluster,
    foundStrays: readonly FoundStray[],
    private readonly user: string | undefined,
    private readonly stop: AbortSignal | undefined,
  ) {
    this.#declarers = new Declarers(cluster);
    this.#neighbourhood = neighbourhoodOf(cluster, foundStrays);
    this.#waiting = new Map(foundStrays.map((foundStray) => [keyOf(foundStray), foundStray]));
  }

  async delete(foundStray: FoundStray): Promise<Resolution> {
    const again = { attempts: MAX_ATTEMPTS, on: (error: unknown) => hasStatus(error, 409) };
    const resolution = await retry(again, () => this.#attempt(foundStray)).catch(failure);
    this.#waiting.delete(keyOf(foundStray));
    if (resolution.result === 'healed') this.#deleted.add(keyOf(foundStray));
    return resolution;
  }

  async #attempt(foundStray: FoundStray): Promise<Resolution> {
    if (this.stop?.aborted) return INTERRUPTED;
    this.#neighbourhood.renew(foundStray.stray.candidate.ref.namespace);
    const found = await recheckStray(foundStray, this.#declarers, this.#neighbourhood);
    if ('result' in found) return found;
    const reason = await this.#reasonToStay(keyOf(foundStray), found);
    if (reason !== undefined) return stays(reason);
    if (this.stop?.aborted) return INTERRUPTED;
    const resolution = await remove(foundStray, found, this.user);
    if (resolution.result === 'healed') this.#neighbourhood.forget(found.cascadeUids);
    return resolution;
  }

  /** Where strays depend on each other, the first goes only if the others can still follow it. */
  async #reasonToStay(key: string, rechecked: RecheckedStray): Promise<string | undefined> {
    const obstacles = new Map<string, readonly Obstacle[]>([[key, rechecked.obstacles]]);
    const asked = new Set([key]);
    for (const all of obstacles.values()) {
      for (const other of all.flatMap(({ liftedByDeleting }) => liftedByDeleting)) {
        const foundStray = this.#waiting.get(other);
        if (!foundStray || asked.has(other)) continue;
        asked.add(other);
        const found = await recheckStray(foundStray, this.#declarers, this.#neighbourhood);
        if (!('result' in found)) obstacles.set(other, found.obstacles);
      }
    }
    return deletionOrder(obstacles, this.#deleted).staying.get(key);
  }
}

function straysIn(scan: Scan<Strays>): FoundStray[] {
  return checkedIn(scan).flatMap(({ context, found }) => found.strays.map((stray) => ({ context, stray })));
}

function neighbourhoodOf(cluster: Cluster, foundStrays: readonly FoundStray[]): Neighbourhood {
  return new Neighbourhood(
    cluster,
    foundStrays.map(({ stray }) => stray.candidate.ref),
  );
}

function keyOf({ stray }: FoundStray): string {
  return stray.candidate.key;
}

function stays(reason: string): Resolution {
  return refused(`It stays, because ${reason}. Delete it with kubectl if it can go all the same.`);
}

function failure(error: unknown): { result: 'refused' | 'failed'; reason: string } {
  if (!(error instanceof KeelsonError)) throw error;
  return { result: error instanceof PreconditionFailed ? 'refused' : 'failed', reason: error.message };
}

async function remove(
  { context, stray }: FoundStray,
  { live, resource }: RecheckedStray,
  user: string | undefined,
): Promise<Resolution> {
  const { ref, by, at } = stray.candidate;
  const approval = await preflight(context, { ref, resource });
  if ('refusal' in approval) return refused(approval.refusal);
  const changes = [{ path: '', field: '', type: 'added', by, at } as const];
  const uid = uidOf(live);
  return journalledWrite<Resolution>(context, approval, {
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
