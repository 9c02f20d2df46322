import { ok } from 'node:assert';
import { readRecord } from '../../helm/storage.js';
import { helmAt } from '../release-client.js';
import type { ActionContext } from './action.js';
import { checkStored, manifestAndHooks, manifestOnly, newRecordCheck } from './steps/check-reach.js';
import { applyFlags, healthCheckFor } from './steps/flags.js';
import { managerFor } from './steps/take-over.js';

export async function rollBack({ client, desired, observed, rollBackTo: to }: ActionContext): Promise<undefined> {
  ok(observed && to, 'there is no revision to roll back to');
  const { rollback, maxHistory } = desired;
  await checkStored(client, observed, manifestOnly);
  const { serverSideApply } = await readRecord(client.kube, { ...observed.stored.head, revision: to });
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, client.setting.helm.major, serverSideApply)];
  const manager = managerFor(client, observed.stored);
  await helmAt(client, {
    command: 'rollback',
    checkRecord: newRecordCheck(client, manifestAndHooks('rollback', rollback)),
    flags,
    operand: String(to),
    timeoutMs: rollback.timeoutMs,
    manager,
    healthCheck: healthCheckFor(rollback, desired),
  });
}
