import { join } from 'node:path';
import { ensureLoaded } from '../common/collections.js';
import { ConflictError, expectedFailure, KeelsonError } from '../common/errors.js';
import type { Environment } from '../common/io/subprocess.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { describeRef } from '../common/object.js';
import type { HelmSetting } from '../helm/program.js';
import type { Cluster } from '../release/cluster.js';
import type { OwnerRecipe } from '../release/owners/owner.js';
import { OWNER_TYPES, type OwnerName, valuesHolderOf } from '../release/owners/owner-index.js';
import { readClusterPolicies, readOwnerIndex, readOwnerTrust } from '../release/read-policies.js';
import type { Release } from '../release/release.js';
import type { Inputs, Management } from './lifecycle/managed-api.js';

export type LoadedOwner = Management & { readonly name: OwnerName };

const MANAGEMENTS: Record<OwnerName, () => Promise<{ management: Management }>> = {
  flux: () => import('./flux/index.js'),
  crossplane: () => import('./crossplane/index.js'),
};

/** Imports the code that runs one type of owner. `diff` has no use for it, so it is loaded only when asked for. */
export async function loadOwner(name: OwnerName): Promise<LoadedOwner> {
  return { ...(await MANAGEMENTS[name]()).management, name };
}

/** Imports the code of those types of owner that are among the names. */
export function loadOwners(names: readonly string[]): Promise<LoadedOwner[]> {
  return Promise.all(OWNER_TYPES.filter(({ name }) => names.includes(name)).map(({ name }) => loadOwner(name)));
}

/** Returns how a release's owner renders it, or undefined if no owner is found. It writes nothing. */
export async function readRecipe(
  cluster: Cluster,
  release: Release,
  { helm, folder, signal }: HelmSetting,
  env: Environment,
): Promise<OwnerRecipe | undefined> {
  const index = await readOwnerIndex(cluster, release);
  const trusts = await readOwnerTrust(cluster, index.naming(release), { policies: () => readClusterPolicies(cluster) });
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
    async chart(request) {
      const { ChartStore } = await import('./sources/chart-store.js');
      // A suspended source is frozen at the last copy, which only its controller has.
      return new ChartStore({ folder: join(folder, 'charts'), helm, env, signal }).get({ ...request, frozen: false });
    },
    noCrossNamespaceRefs: false,
    // It reads with the rights of the person who runs the command.
    trust: { trusted: true },
    now: cluster.now,
  };
  try {
    const object = await cluster.client.get(await cluster.discovery.resolve(owner.apiVersion, owner.kind), owner);
    if (!object) throw new ConflictError('It has just been deleted. Try again.');
    const recipe = await (await loadOwner(holder.type.name)).recipeOf(object, inputs);
    return { ...recipe, owner, inline: objectAt(object, ...holder.valuesAt) };
  } catch (error) {
    const { message, code } = expectedFailure(error);
    throw new KeelsonError(`Cannot tell how ${describeRef(owner)} renders the release: ${message}`, { code });
  }
}
