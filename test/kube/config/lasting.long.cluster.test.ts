import { chmodSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, type TestContext, test } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { startControlPlane } from '../../support/control-plane.js';
import { CLIENT_ID, OidcIssuer } from '../../support/oidc-issuer.js';
import { cluster as sharedCluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';
import { configText } from '../access.js';

const MANIFEST = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {colour: blue}\n';
const EXEC_V1 = 'client.authentication.k8s.io/v1';
const SHORT_LIFE_SECONDS = 25;

const issuer = await OidcIssuer.start();
const plane = await startControlPlane({
  controllers: false,
  apiServerFlags: [
    `--oidc-issuer-url=${issuer.url}`,
    `--oidc-client-id=${CLIENT_ID}`,
    `--oidc-ca-file=${join(sharedCluster.folder({ ca: issuer.ca }), 'ca')}`,
    '--oidc-username-prefix=sso:',
  ],
});
afterAll(async () => {
  issuer.stop();
  await plane.stop();
});
const { cluster } = plane;
await cluster.kubectl('create', 'clusterrolebinding', 'ada', '--clusterrole=cluster-admin', '--user=sso:ada');
// The server starts before it has read the issuer's keys.
await until('the server takes id-tokens', () => isAccepted(issuer.idToken()), 90_000);

function kubeconfigOf(user: JsonObject, files: Record<string, string> = {}): string {
  const config = configText(user, { server: cluster.server, 'certificate-authority': cluster.caFile });
  return join(cluster.folder({ config, ...files }), 'config');
}

function oidcKubeconfig(config = issuer.login()): string {
  return kubeconfigOf({ 'auth-provider': { name: 'oidc', config } });
}

function storedIn(kubeconfig: string, key: string): string {
  return new RegExp(`${key}"?: "?([\\w.-]+)`).exec(readFileSync(kubeconfig, 'utf8'))?.[1] ?? '';
}

async function isAccepted(token: string): Promise<boolean> {
  return (await cluster.run(['kubectl', 'get', '--raw=/api', `--token=${token}`])).code === 0;
}

describe('beside kubectl', async () => {
  const { namespace } = await TestRelease.install(cluster, MANIFEST);
  const keelson = (kubeconfig: string) => cluster.keelson(['diff', 'app', '-n', namespace], { kubeconfig });
  const kubectl = (kubeconfig: string) => cluster.run(['kubectl', 'get', '--raw=/api', '--kubeconfig', kubeconfig]);

  it.each(['header', 'form'] as const)('asks the same of an issuer that wants the client in the %s', async (place) => {
    Object.assign(issuer, { clientLogin: place, rotates: false });
    const login = issuer.login();
    const asked = [];
    for (const program of [keelson, kubectl]) {
      issuer.requests.length = 0;
      expect(await program(oidcKubeconfig(login))).toMatchObject({ code: 0 });
      asked.push([...issuer.requests]);
    }
    Object.assign(issuer, { clientLogin: 'header', rotates: true });
    expect(asked[0]).toEqual(asked[1]);
    expect(asked[0]).toHaveLength(place === 'header' ? 1 : 2);
  });

  it('takes turns with it at refreshing one kubeconfig, and each uses what the other saved', async () => {
    const kubeconfig = oidcKubeconfig();
    issuer.requests.length = 0;
    for (const programs of [
      [keelson, kubectl],
      [kubectl, keelson],
      [keelson, kubectl],
    ]) {
      const expired = readFileSync(kubeconfig, 'utf8').replace(storedIn(kubeconfig, 'id-token'), issuer.idToken(-60));
      writeFileSync(kubeconfig, expired);
      for (const program of programs) expect(await program(kubeconfig)).toMatchObject({ code: 0 });
    }
    expect(issuer.requests).toHaveLength(3);
  });

  it('keeps the login when several Keelsons and a kubectl start at once', async () => {
    const kubeconfig = oidcKubeconfig();
    // kubectl fails if it loses the race.
    const [, ...ours] = await Promise.all([kubectl, keelson, keelson, keelson].map((program) => program(kubeconfig)));
    expect(ours).toMatchObject([{ code: 0 }, { code: 0 }, { code: 0 }]);
    expect(issuer.live).toContain(storedIn(kubeconfig, 'refresh-token'));
  });
});

describe('watch heals after its first token has expired', () => {
  /** Gives the release and its watch once the server refuses `firstToken`. */
  async function outliving(context: TestContext, login: (firstToken: string) => string, meanwhile?: () => void) {
    const release = await TestRelease.install(cluster, MANIFEST);
    const firstToken = issuer.idToken(SHORT_LIFE_SECONDS);
    const watch = await startWatch(cluster, ['-n', release.namespace, '--mode=heal'], {
      kubeconfig: login(firstToken),
    });
    context.onTestFinished(async () => void (await watch.stop()));
    meanwhile?.();
    await until('the first token is refused', async () => !(await isAccepted(firstToken)), 90_000);
    await release.merge('configmap/app', { data: { colour: 'red' } });
    const healed = async (): Promise<void> => {
      const isBlue = async (): Promise<boolean> => (await release.get('configmap/app')).data?.colour === 'blue';
      await context.expect(until('the edit is undone', isBlue, 90_000), watch.output()).resolves.toBe(true);
      context.expect(watch.output()).not.toContain(firstToken);
    };
    return { watch, healed };
  }

  /** As a kubelet or a login helper renews it. */
  function renewedFile(kubeconfig: string): void {
    writeFileSync(join(kubeconfig, '../next'), issuer.idToken(3600));
    renameSync(join(kubeconfig, '../next'), join(kubeconfig, '../token'));
  }

  test.concurrent('with auth-provider: oidc', async (context) => {
    const { healed } = await outliving(context, (token) => oidcKubeconfig({ ...issuer.login(), 'id-token': token }));
    await healed();
  });

  test.concurrent('with a token file', async (context) => {
    let kubeconfig = '';
    const login = (token: string): string => (kubeconfig = kubeconfigOf({ tokenFile: 'token' }, { token }));
    await (await outliving(context, login, () => renewedFile(kubeconfig))).healed();
  });

  test.concurrent.for([true, false])('with an exec plugin (it tells the expiry: %s)', async (tells, context) => {
    let kubeconfig = '';
    const plugin = `#!${process.execPath}
      const token = require('node:fs').readFileSync(__dirname + '/token', 'utf8');
      const { exp } = JSON.parse(Buffer.from(token.split('.')[1], 'base64url'));
      const status = { token, expirationTimestamp: ${tells} ? new Date(exp * 1000) : undefined };
      console.log(JSON.stringify({ apiVersion: '${EXEC_V1}', kind: 'ExecCredential', status }));`;
    const login = (token: string): string => {
      const exec = { apiVersion: EXEC_V1, command: './plugin.cjs', interactiveMode: 'Never' };
      kubeconfig = kubeconfigOf({ exec }, { token, 'plugin.cjs': plugin });
      chmodSync(join(kubeconfig, '../plugin.cjs'), 0o755);
      return kubeconfig;
    };
    await (await outliving(context, login, () => renewedFile(kubeconfig))).healed();
  });

  test('once an issuer that was down at that time is back', async (context) => {
    const login = (token: string): string => oidcKubeconfig({ ...issuer.login(), 'id-token': token });
    const { watch, healed } = await outliving(context, login, () => issuer.stop());
    await until('watch names the cause', () => watch.output().includes('Cannot reach the issuer'), 60_000);
    await issuer.listen();
    await healed();
  });
});
