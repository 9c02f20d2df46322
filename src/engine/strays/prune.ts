import pLimit from 'p-limit';
import { impactOfDeleting } from '../../drift/impact.js';
import { deletionOrder, restorable } from '../../drift/strays/deletion.js';
import type { Obstacle } from '../../drift/strays/obstacles.js';
import { hasStatus } from '../../kube/api-error.js';
import { describeRef, isTerminating, type ObjectRef, resourceVersionOf, uidOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import { retry } from '../../util/retry.js';
import type { Cluster } from '../cluster.js';
import { checkedIn, INTERRUPTED, type Resolution } from '../heal/heal.js';
import { journalledWrite, PreconditionFailed } from '../heal/journalled-write.js';
import { preflight } from '../heal/preflight.js';
import type { Inspection } from '../inspect/inspection.js';
import type { Scan } from '../inspect/scan.js';
import { Declarers } from '../release/declarers.js';
import { type FoundStray, type RecheckedStray, recheckStray, refused } from './clearance.js';
import { Neighbourhood } from './neighbourhood.js';
import type { Stray, Strays } from './strays.js';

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
