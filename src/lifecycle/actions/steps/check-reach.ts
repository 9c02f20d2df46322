import { parseObjects } from '../../../helm/manifest.js';
import type { Hook, ParsedRecord } from '../../../helm/record.js';
import type { HelmCall } from '../../../helm/release-commands.js';
import { readParsedRecord } from '../../../helm/storage.js';
import { groupOf, refOf } from '../../../manifest/object.js';
import type { ActionOptions } from '../../desired.js';
import type { Observed } from '../../observe.js';
import type { ReleaseClient } from '../../release-client.js';

// A confined client refuses each request that reaches too far, but helm would then stop half way, with a failed revision
// to remediate. These checks refuse the whole action before it changes anything.

/** Picks the manifests of the objects that an action writes from a stored revision. */
export type Written = (record: ParsedRecord) => string[];

export function manifestAndHooks(
  event: 'install' | 'upgrade' | 'rollback' | 'delete',
  { disableHooks }: Pick<ActionOptions, 'disableHooks'>,
): Written {
  const runs = hooksWhere(({ events }) => events.some((one) => one.endsWith(`-${event}`)));
  return (record) => [...manifestOnly(record), ...(disableHooks ? [] : runs(record))];
}

export const manifestOnly: Written = ({ manifest }) => [manifest];

export function hooksWhere(runs: (hook: Hook) => boolean): Written {
  return ({ hooks }) => hooks.filter(runs).map(({ manifest }) => manifest);
}

/** For the revision that helm is about to store. */
export function newRecordCheck(client: ReleaseClient, written: Written): HelmCall['checkRecord'] {
  return client.confinement && ((record) => checkManifests(client, written(record)));
}

/** For the newest stored revision. */
export async function checkStored(client: ReleaseClient, { stored }: Observed, written: Written): Promise<void> {
  if (client.confinement) await checkManifests(client, written(await readParsedRecord(client.kube, stored.head)));
}

async function checkManifests({ cluster, confinement, target }: ReleaseClient, manifests: string[]): Promise<void> {
  for (const { apiVersion, kind, name, namespace } of manifests.flatMap((one) =>
    parseObjects(one).objects.map(refOf),
  )) {
    const resource = await cluster.discovery.find(groupOf(apiVersion), kind);
    // helm cannot write a kind that is not served either, and says so itself.
    if (!resource) continue;
    const home = resource.namespaced ? namespace || target.targetNamespace : undefined;
    await confinement?.assertMayWrite({ apiVersion, plural: resource.plural, namespace: home, name });
  }
}
