import { mayBeDeleted } from '../../drift/special-kinds.js';
import { type Candidate, candidateOf } from '../../drift/strays/candidate.js';
import { type Assessment, assess } from '../../drift/strays/obstacles.js';
import { releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import type { Resource } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { isTerminating } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import type { Resolution } from '../heal/heal.js';
import { PreconditionFailed } from '../heal/journalled-write.js';
import type { Declarers } from '../release/declarers.js';
import type { Release } from '../release/release.js';
import type { Neighbourhood } from './neighbourhood.js';
import { footprintOf, type Stray, straysOf } from './strays.js';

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
