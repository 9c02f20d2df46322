import type { TestOptions } from '../desired.js';
import { helmAt, type Site } from '../release-client.js';

export async function runTests(site: Site, { filters, timeoutMs }: TestOptions): Promise<void> {
  await helmAt(site, {
    command: 'test',
    flags: filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`),
    timeoutMs,
  });
}
