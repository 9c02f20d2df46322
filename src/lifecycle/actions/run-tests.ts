import { ok } from 'node:assert';
import { helmAt } from '../release-client.js';
import type { ActionContext } from './action.js';

export async function runTests({ client, desired: { test } }: ActionContext): Promise<undefined> {
  ok(test, 'no tests are asked for');
  const flags = test.filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`);
  await helmAt(client, { command: 'test', flags, timeoutMs: test.timeoutMs });
}
