import { ok } from 'node:assert';
import type { Hook } from '../../helm/record.js';
import { helmAt } from '../release-client.js';
import { isChosenTest } from '../release-state.js';
import type { ActionContext } from './action.js';
import { checkStored, hooksWhere } from './steps/check-reach.js';

export async function runTests({ client, observed, desired: { test } }: ActionContext): Promise<undefined> {
  ok(observed && test, 'there are no tests to run');
  const runs = ({ events, name }: Hook): boolean => events.includes('test') && isChosenTest(name, test);
  await checkStored(client, observed, hooksWhere(runs));
  const flags = test.filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`);
  await helmAt(client, { command: 'test', flags, timeoutMs: test.timeoutMs });
}
