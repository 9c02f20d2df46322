import type { TestOptions } from '../desired.js';
import { helmAt, type ReleaseClient } from '../release-client.js';

export async function runTests(client: ReleaseClient, { filters, timeoutMs }: TestOptions): Promise<void> {
  await helmAt(client, {
    command: 'test',
    flags: filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`),
    timeoutMs,
  });
}
