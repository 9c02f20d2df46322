import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { cluster } from '../../support/shared-cluster.js';
import { ADMIN, configFile, connect, identities, tokenFor, whoAmI } from '../access.js';

const namespace = await cluster.namespace('login');
const token = await tokenFor(namespace, 'reader');
const reader = `system:serviceaccount:${namespace}:reader`;
const apiVersion = 'client.authentication.k8s.io/v1';

/** A plugin that logs each run and prints the next of `statuses`, repeating the last. */
function plugin(statuses: JsonObject[], exec: JsonObject = {}, clusterKeys: JsonObject = {}) {
  const replies = statuses.map((status) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status }));
  const script =
    '#!/bin/sh\ncd "$(dirname "$0")"\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" | head -n 1 >> "$LOG"\nhead -n $(wc -l < "$LOG") "$1" | tail -n 1\n';
  const keys = {
    apiVersion,
    interactiveMode: 'Never',
    command: './plugin',
    args: ['replies'],
    env: [{ name: 'LOG', value: 'log' }],
  };
  const kubeconfig = configFile({ exec: { ...keys, ...exec } }, clusterKeys, {
    plugin: script,
    replies: replies.join('\n'),
    log: '',
  });
  chmodSync(join(kubeconfig, '../plugin'), 0o755);
  const runs = (): unknown[] =>
    readFileSync(join(kubeconfig, '../log'), 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { runs, env: { ...cluster.env, KUBECONFIG: kubeconfig } };
}

describe('an exec plugin', () => {
  it('gets the same KUBERNETES_EXEC_INFO as from kubectl', async () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
    const { env, runs } = plugin(
      [{ token }],
      { provideClusterInfo: true },
      { extensions, 'tls-server-name': 'localhost' },
    );
    const [ours, kubectls] = await identities(env);
    expect(ours).toEqual(kubectls);
    expect(runs().at(-1)).toEqual(runs()[0]);
  });

  it('runs once for parallel calls, and once more when they all get a 401', async () => {
    const { env, runs } = plugin([{ token: 'revoked' }, { token }]);
    const client = await connect({ env });
    const users = await Promise.all(Array.from({ length: 10 }, () => whoAmI(client)));
    expect(new Set(users.map((user) => user.username))).toEqual(new Set([reader]));
    expect(runs()).toHaveLength(2);
  });

  it('runs again on expiry, and a new certificate takes effect', async () => {
    const [first, second] = await Promise.all(
      ['first', 'second'].map(async (user) => {
        const { cert, key } = await cluster.clientCertificate(user);
        return { clientCertificateData: cert, clientKeyData: key };
      }),
    );
    const { env, runs } = plugin([{ ...first, expirationTimestamp: '2020-01-01T00:00:00Z' }, { ...second }]);
    const client = await connect({ env });
    for (const user of ['first', 'second', 'second']) expect((await whoAmI(client)).username).toBe(user);
    expect(runs()).toHaveLength(2);
  });

  it.each([
    [
      { command: 'no-such-plugin', installHint: 'Get it from your admin.' },
      /"no-such-plugin".* not found\. Get it from/,
    ],
    [
      { command: 'sh', args: ['-c', 'echo SSO session expired >&2; exit 3'] },
      /exit code 3.*Log in again.*SSO session expired/,
    ],
    [{ command: 'echo' }, /did not print an ExecCredential/],
    [{ interactiveMode: 'Always' }, /needs a terminal/],
    [{}, /refused the login of context "main".*plugin" has expired or is not valid\. Log in again/],
  ])('explains the failure of %j', async (exec, message) => {
    const client = await connect({ env: plugin([{ token: 'revoked' }], exec).env });
    await expect(whoAmI(client)).rejects.toThrow(message);
  });
});

it('re-reads a token file at once after a 401', async () => {
  const kubeconfig = configFile({ tokenFile: 'token' }, {}, { token: 'revoked' });
  const client = await connect(kubeconfig, { onRequest: () => writeFileSync(join(kubeconfig, '../token'), token) });
  expect((await whoAmI(client)).username).toBe(reader);
});

it('sends an OIDC id-token that it cannot refresh, and says when it expired', async () => {
  const oidc = (idToken: string): string =>
    configFile({ 'auth-provider': { name: 'oidc', config: { 'id-token': idToken } } });
  expect((await whoAmI(await connect(oidc(token)))).username).toBe(reader);
  const expired = `e30.${Buffer.from('{"exp":1600000000}').toString('base64url')}.x`;
  await expect(whoAmI(await connect(oidc(expired)))).rejects.toThrow(
    /expired at 2020-09-13.*no refresh-token, so log in again/,
  );
});

it('does not repeat a fixed token that was refused, nor print it', async () => {
  const statuses: number[] = [];
  const client = await connect(configFile({ token: 'hunter2' }), {
    onRequest: (_method, status) => statuses.push(status),
  });
  await expect(client.getPath('/api')).rejects.toMatchObject({
    status: 401,
    message: expect.not.stringContaining('hunter2'),
  });
  expect(statuses).toEqual([401]);
});

it('impersonates in a view without changing the client', async () => {
  const client = await connect(configFile({ ...ADMIN, as: 'own', 'as-groups': ['system:masters'] }));
  expect(await whoAmI(client.impersonating('tenant'))).toEqual({
    username: 'tenant',
    groups: ['system:authenticated'],
  });
  expect((await whoAmI(client)).username).toBe('own');
  await expect(whoAmI(client.impersonating(''))).rejects.toThrow('empty name');
});
