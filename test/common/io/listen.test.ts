import { createServer } from 'node:http';
import { networkInterfaces } from 'node:os';
import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../../../src/common/io/socket.js';

const hasIpv6 = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === '::1'));

it.runIf(hasIpv6)('listens on IPv4 and IPv6 if no host is named', async () => {
  const listener = await listen(
    createServer((_, answer) => answer.end('ok')),
    '',
    0,
    '',
  );
  onTestFinished(listener.close);
  for (const host of ['127.0.0.1', '[::1]'])
    expect(await (await fetch(`http://${host}:${listener.port}`)).text()).toBe('ok');
});
