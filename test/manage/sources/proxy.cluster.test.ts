import { afterAll, expect, it } from 'vitest';
import { connectProxy, socksProxy } from '../../kube/loopback.js';
import { startChartRepository } from '../../support/chart-servers.js';
import { cluster } from '../../support/shared-cluster.js';
import { newStore, started, stopServers } from './store.js';

afterAll(stopServers);
const repository = await started(startChartRepository(cluster));
await repository.publish({}, '1.0.0');
const port = Number(new URL(repository.url).port);
// Only the test's proxy can resolve this name.
const source = { kind: 'repository', url: 'http://charts.invalid', chart: 'app' } as const;

it.each(['socks5', 'socks5h'])('downloads through a %s proxy, which resolves the name', async (scheme) => {
  const { address, messages } = await socksProxy(port);
  const { get } = newStore({ env: { HTTP_PROXY: `${scheme}://me:pass@${address}` } });
  expect((await get(source)).version).toBe('1.0.0');
  expect(messages[2]).toContain(Buffer.from('charts.invalid').toString('hex'));
});

it('downloads through an HTTP proxy, and names one that refuses without its password', async () => {
  const { address } = await connectProxy('me:right', false, port);
  const through = (password: string) => newStore({ env: { HTTP_PROXY: `me:${password}@${address}` } }).get(source);
  expect((await through('right')).version).toBe('1.0.0');
  await expect(through('hunter2')).rejects.toThrow(new RegExp(`^(?!.*hunter2).*HTTP 407.*proxy ${address}`));
});
