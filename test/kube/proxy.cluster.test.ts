import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { cluster } from '../support/shared-cluster.js';
import { ADMIN, configFile, connect, identities, whoAmI } from './access.js';
import { connectProxy, socksProxy } from './loopback.js';

// Only the test's proxy can resolve this name.
const BEHIND_PROXY = { server: 'https://cluster.invalid:6443', 'tls-server-name': 'localhost' };

it('goes through HTTPS_PROXY with a password, as kubectl does', async () => {
  const { address, asked } = await connectProxy('me:p@ss');
  const [ours, kubectls] = await identities({
    KUBECONFIG: configFile(ADMIN, BEHIND_PROXY),
    HTTPS_PROXY: `me:p%40ss@${address}`,
  });
  expect(ours).toEqual(kubectls);
  expect(new Set(asked)).toEqual(new Set(['cluster.invalid:6443']));
});

it('bypasses HTTPS_PROXY on loopback, but never proxy-url', async () => {
  const { address, asked } = await connectProxy();
  await identities({ KUBECONFIG: configFile(), HTTPS_PROXY: address });
  expect(asked).toEqual([]);
  await whoAmI(
    await connect({ kubeconfig: configFile(ADMIN, { 'proxy-url': `http://${address}` }), env: { NO_PROXY: '*' } }),
  );
  expect(asked).toHaveLength(1);
});

it('speaks TLS to the proxy', async () => {
  const { address, asked, ca } = await connectProxy(undefined, true);
  const keys = { 'proxy-url': `https://${address}`, 'certificate-authority': 'bundle' };
  await whoAmI(await connect(configFile(ADMIN, keys, { bundle: ca + readFileSync(cluster.caFile) })));
  expect(asked).toHaveLength(1);
});

it('sends a SOCKS5 proxy the same bytes as kubectl', async () => {
  const { address, messages } = await socksProxy();
  await identities({ KUBECONFIG: configFile(ADMIN, { ...BEHIND_PROXY, 'proxy-url': `socks5://me:pass@${address}` }) });
  expect(messages.slice(-3)).toEqual(messages.slice(0, 3));
});

it('names a proxy that refuses, without its password', async () => {
  const { address } = await connectProxy('me:right');
  const client = await connect(configFile(ADMIN, { 'proxy-url': `http://me:hunter2@${address}` }));
  await expect(client.getPath('/api')).rejects.toThrow(`through the proxy ${address}: the proxy wants a valid user`);
});
