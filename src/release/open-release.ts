import { didYouMean, InputError, KeelsonError, NotFoundError } from '../common/errors.js';
import { describeRef, groupOf, type ObjectRef, versionOf } from '../common/object.js';
import { type Driver, type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { Resource } from '../kube/resource.js';
import { listCatalog, unknownRelease } from './catalog.js';
import type { Choices } from './chosen.js';
import type { Cluster } from './cluster.js';
import { ReleaseContext } from './context.js';
import { cachedAutoscalers } from './inspect/autoscalers.js';
import type { Requester } from './permit.js';
import type { PolicySource } from './read-policies.js';
import { type DeclaredObject, loadRelease, type Release, resourceOf } from './release.js';

/** Loads the one release that a person has named, with its policies if `source` is given. */
export async function openRelease(
  cluster: Cluster,
  id: ReleaseId & { readonly driver?: Driver },
  requester: Requester,
  source?: PolicySource,
  choices?: Choices,
): Promise<ReleaseContext> {
  const { client } = cluster;
  const selection = { namespace: id.namespace, names: [id.name], onlyIn: id.driver };
  const { releases, states } = await listCatalog(client, selection);
  const [stored] = releases;
  if (!stored) throw await unknownRelease(client, id.name, id.namespace);
  if (stored.head.status === 'uninstalled')
    throw new NotFoundError(`The release ${releaseKey(id)} is uninstalled. Name one that "helm list" shows.`);
  const release = await loadRelease(cluster, stored);
  return new ReleaseContext(cluster, release, {
    requester,
    choices,
    policies: (await source?.covering(release)) ?? [],
    policiesNow: () => source?.coveringNow(release),
    autoscalers: cachedAutoscalers(client, false),
    state: states.get(releaseKey(id)),
  });
}

/** Checks whether `KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind as kubectl takes it, means this object. */
export function isNamed(text: string, ref: ObjectRef, resource?: Resource): boolean {
  const [type = '', ...path] = text.split('/');
  const [kind = '', ...rest] = type.toLowerCase().split('.');
  const [singular, group] = [ref.kind.toLowerCase(), groupOf(ref.apiVersion)];
  const names = [singular, resource?.plural ?? `${singular}s`, ...(resource?.shortNames ?? [])];
  return (
    names.includes(kind) &&
    ['', group, `${versionOf(ref.apiVersion)}.${group}`].includes(rest.join('.')) &&
    [ref.name, `${ref.namespace}/${ref.name}`].includes(path.join('/'))
  );
}

/** Checks whether a command's argument, such as `deploy/web`, names a declared object. */
export function namesObject(text: string, object: DeclaredObject): boolean {
  const resource = resourceOf(object);
  return isNamed(text, object.ref, resource instanceof KeelsonError ? undefined : resource);
}

/**
 * Finds the object that an argument names, among ones that the release may no longer declare and whose kind may be
 * gone.
 */
export async function findNamed(
  { discovery }: Cluster,
  text: string,
  refs: readonly ObjectRef[],
): Promise<ObjectRef | undefined> {
  const resources = await Promise.all(
    refs.map((ref) => discovery.resolve(ref.apiVersion, ref.kind).catch(() => undefined)),
  );
  return refs.find((ref, i) => isNamed(text, ref, resources[i]));
}

/** Returns the one declared object that an argument names, and throws with a hint if there is none or more than one. */
export function findObject(release: Release, text: string): DeclaredObject {
  const [found, other] = release.objects.filter((object) => namesObject(text, object));
  if (found && other)
    throw new InputError(
      `"${text}" could be ${describeRef(found.ref)} or ${describeRef(other.ref)}. Write KIND.GROUP/NAMESPACE/NAME.`,
    );
  if (found) return found;
  const known = release.objects.map(({ ref }) => `${ref.kind.toLowerCase()}/${ref.name}`);
  const hint =
    didYouMean(text, known) || ` It has ${known.slice(0, 8).join(', ')}${known.length > 8 ? ' and more' : ''}.`;
  throw new NotFoundError(`The release ${releaseKey(release)} has no object "${text}" (KIND/NAME).${hint}`);
}
