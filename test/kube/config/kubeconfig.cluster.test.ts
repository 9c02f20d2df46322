import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { connectionFromUntrusted, loadConnection } from '../../../src/kube/config/kubeconfig.js';
import { cluster } from '../../support/shared-cluster.js';
import { ADMIN, base64, CLUSTER, configFile, configText, connect, identities, tokenFor, whoAmI } from '../access.js';
import { front } from '../loopback.js';

const namespace = await cluster.namespace('kubeconfig');
const token = await tokenFor(namespace, 'reader');
const reader = `system:serviceaccount:${namespace}:reader`;
const ca = readFileSync(cluster.caFile, 'utf8');

async function expectLikeKubectl(username: string, ...settings: Parameters<typeof identities>): Promise<void> {
  const [ours, kubectls] = await identities(...settings);
  expect(ours).toEqual(kubectls);
  expect(ours.username).toBe(username);
}

describe('like kubectl', () => {
  const folder = cluster.folder({
    'a/config': JSON.stringify({
      'current-context': 'first',
      contexts: [{ name: 'first', context: { cluster: 'shared', user: 'twice', namespace: 'shop' } }],
      users: [{ name: 'twice', user: { tokenFile: 'token' } }],
    }),
    'a/token': `${token}\n`,
    'b/config': JSON.stringify({
      'current-context': 'second',
      contexts: [
        { name: 'first', context: { cluster: 'shared', user: 'other' } },
        { name: 'second', context: { cluster: 'shared', user: 'other' } },
      ],
      clusters: [{ name: 'shared', cluster: { ...CLUSTER, 'certificate-authority': 'ca.crt' } }],
      users: [
        { name: 'twice', user: { ...ADMIN, as: 'wrong' } },
        { name: 'other', user: { ...ADMIN, as: 'other' } },
      ],
    }),
    'b/ca.crt': ca,
    empty: '',
  });
  const KUBECONFIG = ['missing', 'empty', 'a/config', 'b/config'].map((name) => join(folder, name)).join(delimiter);

  it('lets the first file win, skips missing ones and resolves paths from each file', async () => {
    await expectLikeKubectl(reader, { KUBECONFIG });
    expect(await loadConnection({ env: { KUBECONFIG } })).toMatchObject({ context: 'first', namespace: 'shop' });
  });

  it('switches context', () => expectLikeKubectl('other', { KUBECONFIG }, { context: 'second' }));

  it('falls back to the home folder', async () => {
    await expectLikeKubectl(reader, {
      KUBECONFIG: '',
      HOME: cluster.folder({ '.kube/config': configText({ token }) }),
    });
  });

  it('prefers the token file to an inline token', async () => {
    await expectLikeKubectl(reader, { KUBECONFIG: configFile({ ...ADMIN, tokenFile: 'token' }, {}, { token }) });
  });

  it('logs in with a client certificate, from files or inline', async () => {
    const { cert, key } = await cluster.clientCertificate('carol', ['ops']);
    const inFiles = configFile({ 'client-certificate': 'cert', 'client-key': 'key' }, {}, { cert, key });
    await expectLikeKubectl('carol', { KUBECONFIG: inFiles });
    const inline = configFile({ 'client-certificate-data': base64(cert), 'client-key-data': base64(key) });
    await expectLikeKubectl('carol', { KUBECONFIG: inline });
  });

  it('impersonates with groups, UID and extras, and lets flags replace single keys', async () => {
    const extra = { 'example.com/team': ['a', 'b'] };
    const env = {
      KUBECONFIG: configFile({ ...ADMIN, as: 'zoë', 'as-uid': '7', 'as-groups': ['x', 'y,z'], 'as-user-extra': extra }),
    };
    await expectLikeKubectl('zoë', env);
    await expectLikeKubectl('bob', env, { as: 'bob' });
    await expectLikeKubectl('zoë', env, { asGroups: ['flag'] });
  });

  it('keeps the path of the server URL', async () => {
    const { keys, seen } = await front(undefined, { prefix: '/k8s/clusters/c-1' });
    await expectLikeKubectl(reader, { KUBECONFIG: configFile({ token }, { ...keys, server: `${keys.server}/` }) });
    expect(seen.filter(({ url }) => !url?.startsWith('/k8s/clusters/c-1/api'))).toEqual([]);
  });

  it('skips verification when told to', async () => {
    const keys = { 'certificate-authority': undefined, 'insecure-skip-tls-verify': true };
    await expectLikeKubectl(reader, { KUBECONFIG: configFile({ token }, keys) });
  });
});

const yaml = `\ufeff${readFileSync(cluster.kubeconfig, 'utf8').replaceAll('\n', '\r\n')}`;
it.each([
  ['UTF-8', Buffer.from(yaml)],
  ['UTF-16LE', Buffer.from(yaml, 'utf16le')],
  ['UTF-16BE', Buffer.from(yaml, 'utf16le').swap16()],
])('reads %s with a byte-order mark and CRLF', async (_encoding, bytes) => {
  const kubeconfig = join(cluster.folder(), 'config');
  writeFileSync(kubeconfig, bytes);
  expect(await loadConnection({ kubeconfig, env: {} })).toEqual(
    await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }),
  );
});

it("uses the pod's service account only when there is no kubeconfig", async () => {
  const serviceAccountDirectory = cluster.folder({ token, 'ca.crt': ca, namespace });
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(cluster.server).port };
  const client = await connect({ env, serviceAccountDirectory });
  expect(client.connection.namespace).toBe(namespace);
  expect((await whoAmI(client)).username).toBe(reader);
  expect(await loadConnection({ env, serviceAccountDirectory, kubeconfig: configFile() })).toMatchObject({
    context: 'main',
    namespace,
  });
});

it('keeps credentials off plain HTTP', async () => {
  const kubeconfig = configFile(ADMIN, { server: 'http://127.0.0.1:1' });
  expect((await loadConnection({ kubeconfig, env: {} })).login).toBeUndefined();
});

describe('says what is wrong', () => {
  const file = (text: string): string => join(cluster.folder({ config: text }), 'config');
  it.each([
    [{ env: { HOME: cluster.folder() } }, /No kubeconfig found at .*config\. Pass --kubeconfig/],
    [{ kubeconfig: join(cluster.folder(), 'none') }, /Cannot read the kubeconfig .*none/],
    [{ kubeconfig: configFile(), context: 'prod' }, /Context "prod" is not in .*Contexts: main/],
    [{ kubeconfig: configFile(), asGroups: ['ops'] }, /needs a user too/],
    [{ kubeconfig: file('contexts: [{name: a}]') }, /No current context .*Contexts: a/],
    [{ kubeconfig: file('users: [{name: a}, {name: a}]') }, /two users are named "a"/],
    [{ kubeconfig: file('a: b\n c: d') }, /not valid YAML or JSON: line 2/],
    [{ kubeconfig: configFile({ token: 5 }) }, /user "main": token must be a string/],
    [{ kubeconfig: configFile(ADMIN, { 'certificate-authority': 'gone' }) }, /cannot read certificate-authority/],
    [{ kubeconfig: configFile({ 'auth-provider': { name: 'gcp' } }) }, /"gcp" is not supported/],
  ])('%#: $1', async (options, message) => {
    await expect(loadConnection({ env: {}, ...options })).rejects.toThrow(message);
  });
});

describe('a kubeconfig from a Secret', () => {
  const inline = { 'certificate-authority': undefined, 'certificate-authority-data': base64(ca) };
  const load = (text: string) => connectionFromUntrusted(Buffer.from(text), 'Secret shop/remote');

  it('works with inline credentials, and is plain data', async () => {
    const client = new KubeClient(JSON.parse(JSON.stringify(load(configText({ token }, inline)))));
    expect((await whoAmI(client)).username).toBe(reader);
    await client.close();
  });

  it.each(['exec', 'auth-provider', 'tokenFile', 'client-certificate', 'client-key'])('may not use %s', (key) => {
    expect(() => load(configText({ [key]: 'x' }, inline))).toThrow(
      `Secret shop/remote: user "main": ${key} is refused`,
    );
  });

  it('may not name a CA file', () => {
    expect(() => load(configText())).toThrow('certificate-authority is refused');
  });
});
