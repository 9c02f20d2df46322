import type { Cluster } from '../../engine/cluster.js';
import { StateStore } from '../../engine/state/state-store.js';
import { Redactor } from '../../report/redact.js';
import type { Events, RecordAccess, Subject } from '../events.js';

/** Without `known`, no value of the journal can be shown. */
export function recordAccess(
  cluster: Cluster,
  subject: Subject,
  firstDeployedAt: number,
  known: Pick<RecordAccess, 'redactor' | 'knownFrom'> = {
    redactor: Redactor.create('watch'),
    knownFrom: Number.POSITIVE_INFINITY,
  },
): RecordAccess {
  return { ...known, firstDeployedAt, store: new StateStore(cluster, subject, firstDeployedAt) };
}

/** Resolves when every listener has read what it wants of the release's records. */
export async function announceUninstall(events: Events, subject: Subject, access: RecordAccess): Promise<void> {
  const reads: Promise<void>[] = [];
  events.emit({ kind: 'release-uninstalled', subject, access, keepUntil: (read) => void reads.push(read) });
  await Promise.all(reads);
}
