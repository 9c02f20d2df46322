import type { StoredRelease } from '../../helm/revision-ref.js';
import { readRecord } from '../../helm/storage.js';
import type { Desired } from '../desired.js';
import { helmAt, type Site } from '../release-client.js';
import { applyFlags } from './flags.js';
import { managerFor } from './take-over.js';

export async function rollBack(
  site: Site,
  { rollback, maxHistory }: Desired,
  stored: StoredRelease,
  to: number,
): Promise<void> {
  const { serverSideApply } = await readRecord(site.client, { ...stored.head, revision: to });
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, site.setting.helm.major, serverSideApply)];
  await helmAt(site, {
    command: 'rollback',
    flags,
    operand: String(to),
    timeoutMs: rollback.timeoutMs,
    manager: managerFor(site, stored),
  });
}
