// Says how far a failing upgrade gets. This file is pure.

import { bareRef, type ObjectRef } from '../common/object.js';
import type { PlannedHook, PlannedObject } from './upgrade-plan.js';

/**
 * Returns the objects that helm writes although the upgrade fails. It takes them in order, goes on after an update that is
 * refused, and stops at a creation that is. It then deletes nothing, unless it `cleansUp` what it has created.
 * A first install that takes over no object `createsAll` that it can.
 */
export function writtenDespiteFailure(
  objects: readonly PlannedObject[],
  hooks: readonly PlannedHook[],
  { cleansUp, createsAll }: { readonly cleansUp: boolean; readonly createsAll: boolean },
): ObjectRef[] {
  if (hooks.some(({ error, runsAt }) => error && runsAt?.startsWith('pre-'))) return [];
  const stop = createsAll ? -1 : objects.findIndex(({ error, action }) => error && action === 'create');
  const deletes = !objects.some(({ error, action }) => error && action !== 'delete');
  return objects
    .slice(0, stop < 0 ? undefined : stop)
    .filter(({ error, action }) => !error && action !== 'none' && (action !== 'delete' || deletes))
    .filter(({ action }) => !cleansUp || action !== 'create')
    .map(bareRef);
}
