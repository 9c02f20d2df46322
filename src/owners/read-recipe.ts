import type { Cluster } from '../engine/cluster.js';
import { readClusterPolicies } from '../engine/cluster-policies.js';
import type { Release } from '../engine/release/release.js';
import type { Inputs } from '../lifecycle/managed-api.js';
import { type JsonObject, objectAt } from '../manifest/json.js';
import { describeRef, groupOf, type ObjectRef } from '../manifest/object.js';
import { ensureLoaded } from '../util/collections.js';
import { KeelsonError } from '../util/errors.js';
import type { OwnerType, Recipe } from './owner-type.js';
import { OWNER_TYPES } from './owner-types.js';
import { indexFor, trustAmong } from './read-owners.js';

export interface Owned extends Recipe {
  readonly owner: ObjectRef;
  /** The values in the owner itself. */
  readonly inline: JsonObject;
}

/** For an object that can own a release: its type, and where it holds values. */
export function valuesHolderOf(ref: ObjectRef): { type: OwnerType; valuesAt: readonly string[] } | undefined {
  return OWNER_TYPES.flatMap((type) =>
    type.fileKinds.flatMap(({ kind, group, valuesAt }) =>
      valuesAt && kind === ref.kind && group.test(groupOf(ref.apiVersion)) ? { type, valuesAt } : [],
    ),
  )[0];
}

/** How the release's owner renders it; undefined if none is seen. It only reads. */
export async function readRecipe(
  cluster: Cluster,
  release: Release,
  chart: Inputs['chart'],
): Promise<Owned | undefined> {
  const index = await indexFor(cluster, release);
  const trusts = await trustAmong(cluster, index.naming(release), { policies: () => readClusterPolicies(cluster) });
  const [{ ref: owner } = {}] = index.ownersOf(release, trusts);
  const holder = owner && valuesHolderOf(owner);
  if (!owner || !holder) return undefined;
  const objects = new Map<string, Promise<JsonObject | undefined>>();
  const inputs: Inputs = {
    read: (kind, place) =>
      ensureLoaded(objects, `${kind.group}/${kind.kind}/${place.namespace}/${place.name}`, async () => {
        const resource = await cluster.find(kind);
        return resource && cluster.client.get(resource, place);
      }),
    // Statuses are their controller's to write.
    setStatus: async () => undefined,
    chart,
    noCrossNamespaceRefs: false,
    // It reads with the rights of the person who runs the command.
    trust: { trusted: true },
    now: cluster.now,
  };
  try {
    const object = await cluster.client.get(await cluster.discovery.resolve(owner.apiVersion, owner.kind), owner);
    if (!object) throw new KeelsonError('It has just been deleted. Try again.');
    const recipe = await (await holder.type.load()).recipeOf(object, inputs);
    return { ...recipe, owner, inline: objectAt(object, ...holder.valuesAt) };
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    throw new KeelsonError(`Cannot tell how ${describeRef(owner)} renders the release: ${error.message}`);
  }
}
