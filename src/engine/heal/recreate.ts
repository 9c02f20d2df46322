import { isCustom } from '../../drift/special-kinds.js';
import { hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { describeRef, groupKind, refOf, resourceVersionOf, uidOf } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { retry } from '../../util/retry.js';

const POLL_MS = 100;
const DELETION_MS = 60_000;

/** The object to create in place of one that cannot be updated. */
export function replacementFor(target: JsonObject, declared: JsonObject): JsonObject {
  // The server fills these with values that hold for one instance only.
  if (['Job.batch', 'Pod'].includes(groupKind(refOf(declared)))) return declared;
  const { status: _status, ...object } = target;
  const { name, namespace, labels, annotations, ownerReferences } = objectAt(target, 'metadata');
  if (groupKind(refOf(declared)) === 'Service') {
    const { clusterIP: _ip, clusterIPs: _ips, ...spec } = objectAt(object, 'spec');
    object.spec = { ...spec, clusterIP: stringAt(declared, 'spec', 'clusterIP') };
  }
  return { ...object, metadata: { name, namespace, labels, annotations, ownerReferences } };
}

/** Throws unless the server would take the replacement. It validates and authorises before it finds the name taken. */
export async function checkReplacement(client: KubeClient, resource: Resource, replacement: JsonObject): Promise<void> {
  await client.create(resource, replacement, { dryRun: true }).catch((error: unknown) => {
    const heldByTheOldOne =
      hasStatus(error, 409) || (hasStatus(error, 422) && /already allocated/.test(error.serverMessage));
    if (!heldByTheOldOne)
      throw new KeelsonError(`It was not deleted, because its replacement would be refused: ${messageOf(error)}`);
  });
}

export async function recreate(
  client: KubeClient,
  resource: Resource,
  live: JsonObject,
  replacement: JsonObject,
): Promise<JsonObject> {
  const ref = refOf(live);
  const uid = uidOf(live);
  // Deleting a StatefulSet's pods can take their claims too, and a custom resource may own anything.
  const mayOwnData = groupKind(ref) === 'StatefulSet.apps' || isCustom(ref);
  const propagation = mayOwnData ? 'Orphan' : 'Background';
  await client.delete(resource, ref, { uid, resourceVersion: resourceVersionOf(live), propagation });
  try {
    const isGone = async (): Promise<boolean> => uidOf(await client.get(resource, ref, { metadataOnly: true })) !== uid;
    if (!(await retry({ attempts: DELETION_MS / POLL_MS, waitMs: POLL_MS, until: Boolean }, isGone)))
      throw new KeelsonError('its finalizers still hold it.');
    return await client.create(resource, replacement);
  } catch (error) {
    throw new KeelsonError(
      `${describeRef(ref)} was deleted but not yet created again: ${messageOf(error)} Heal again to create it.`,
    );
  }
}

/** A CRD that was created a moment ago is not served at once. */
export function createWhenServed(client: KubeClient, resource: Resource, object: JsonObject): Promise<JsonObject> {
  const on = (error: unknown): boolean => hasStatus(error, 404) && !/^namespaces /.test(error.serverMessage);
  return retry({ attempts: 50, waitMs: POLL_MS, on }, () => client.create(resource, object));
}
