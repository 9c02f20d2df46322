import { isTerminating } from '../../manifest/object.js';
import { observe } from '../observe.js';
import type { Reconciliation } from '../reconcile.js';
import { HELM, managerFor, passFields } from './take-over.js';

/** Gives the real controller the fields of a release that Keelson has made for this object. Nothing else is written. */
export async function handBack({
  api,
  object,
  inputs,
  siteAt,
}: Pick<Reconciliation, 'api' | 'object' | 'inputs' | 'siteAt'>): Promise<void> {
  const unplaced = { name: '', namespace: '', targetNamespace: '' };
  if (isTerminating(object) || api.isSuspended(object) || !api.installedAt(object, unplaced)) return;
  const site = await siteAt(await api.targetOf(object, inputs));
  const observed = await observe(site.client, site.target);
  if (observed?.owner !== site.owner || observed.head.status === 'uninstalled') return;
  const manager = managerFor(site, observed.stored);
  await passFields(site, observed.stored, { manager: manager === HELM ? site.upstream.manager : manager });
}
