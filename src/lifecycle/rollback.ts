import type { RevisionRef } from '../helm/revision-ref.js';
import { readRecord } from '../helm/storage.js';
import type { Desired } from './desired.js';
import { applyFlags } from './flags.js';
import { helmAt, type Site } from './site.js';

export async function rollBack(site: Site, { rollback, maxHistory }: Desired, to: RevisionRef): Promise<void> {
  const { serverSideApply } = await readRecord(site.client, to);
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, site.setting.helm.major, serverSideApply)];
  await helmAt(site, { command: 'rollback', flags, operand: String(to.revision), timeoutMs: rollback.timeoutMs });
}
