import { conditionsOf } from '../../kube/conditions.js';
import type { StatusUpdate } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject } from '../../manifest/json.js';
import { groupOf, type ObjectRef, versionOf } from '../../manifest/object.js';

const RBAC = 'rbac.authorization.k8s.io';

function entryOf({ apiVersion, kind, namespace = '', name }: ObjectRef): JsonObject {
  const group = groupOf(apiVersion);
  const id = [namespace, group === RBAC ? name.replaceAll(':', '__') : name, group, kind].join('_');
  return { id, v: versionOf(apiVersion) };
}

/** The part of the status that changes. As in Flux, an uninstall that remediates leaves the list as it was. */
export function inventoryIn({ inventory, head, progress }: StatusUpdate): JsonObject {
  if (inventory) return { inventory: { entries: inventory.map(entryOf) } };
  const failures = (progress?.installFailures ?? 0) + (progress?.upgradeFailures ?? 0);
  const isGone = head === null || head?.status === 'uninstalled';
  return isGone && failures === 0 ? { inventory: undefined } : {};
}

/** Also after a stop in the middle of an action, which may have made a revision that the list does not show. */
export function lacksInventory(object: JsonObject): boolean {
  const wasActing = conditionsOf(object).some(({ type, status }) => type === 'Ready' && status === 'Unknown');
  return wasActing || dig(object, 'status', 'inventory') === undefined;
}
