import type { StoredRelease } from '../../helm/revision-ref.js';
import { readRecord } from '../../helm/storage.js';
import type { Desired } from '../desired.js';
import { helmAt, type ReleaseClient } from '../release-client.js';
import { applyFlags } from './flags.js';
import { managerFor } from './take-over.js';

export async function rollBack(
  client: ReleaseClient,
  { rollback, maxHistory }: Desired,
  stored: StoredRelease,
  to: number,
): Promise<void> {
  const { serverSideApply } = await readRecord(client.kube, { ...stored.head, revision: to });
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, client.setting.helm.major, serverSideApply)];
  await helmAt(client, {
    command: 'rollback',
    flags,
    operand: String(to),
    timeoutMs: rollback.timeoutMs,
    manager: managerFor(client, stored),
  });
}
