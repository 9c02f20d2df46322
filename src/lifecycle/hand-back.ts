import { isTerminating } from '../manifest/object.js';
import { HELM, managerFor, passFields } from './actions/steps/take-over.js';
import { observe } from './observe.js';
import type { Reconciliation } from './reconcile.js';

/** Gives the real controller the fields of a release that Keelson has made for this object. Nothing else is written. */
export async function handBack({
  api,
  object,
  inputs,
  clientFor,
}: Pick<Reconciliation, 'api' | 'object' | 'inputs' | 'clientFor'>): Promise<void> {
  const unplaced = { name: '', namespace: '', targetNamespace: '' };
  if (isTerminating(object) || api.isSuspended(object) || !api.installedAt(object, unplaced)) return;
  const client = await clientFor(await api.targetOf(object, inputs));
  const observed = await observe(client.kube, client.target);
  if (observed?.owner !== client.owner || observed.head.status === 'uninstalled') return;
  const manager = managerFor(client, observed.stored);
  await passFields(client, observed.stored, { manager: manager === HELM ? client.upstream.manager : manager });
}
