import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, type TestContext, test } from 'vitest';
import { messageOf } from '../../../src/common/errors.js';
import { Credentials } from '../../../src/kube/config/credentials.js';
import { connectionFromUntrusted, loadConnection } from '../../../src/kube/config/kubeconfig.js';
import { CLIENT_SECRET, OidcIssuer, type Reply } from '../../support/oidc-issuer.js';

type Config = Record<string, string | undefined>;

const CONTEXT = `current-context: main
contexts: [{name: main, context: {cluster: main, user: ada}}]
clusters: [{name: main, cluster: {server: "https://127.0.0.1:1"}}]
`;

function userText(config: Config): string {
  const lines = Object.entries(config).flatMap(([key, value]) => (value ? `        ${key}: ${value}\n` : []));
  return `# Mine\nusers:\n- name: ada # me\n  user:\n    auth-provider:\n      name: oidc\n      config:\n${lines.join('')}`;
}

async function scene({ onTestFinished }: TestContext, change: (issuer: OidcIssuer) => Config = () => ({})) {
  const issuer = await OidcIssuer.start();
  const folder = fs.mkdtempSync(join(tmpdir(), 'keelson-oidc-'));
  onTestFinished(() => {
    issuer.stop();
    fs.rmSync(folder, { recursive: true });
  });
  const file = join(folder, 'config');
  const config = { ...issuer.login(), ...change(issuer) };
  const write = (changes: Config = {}): void => fs.writeFileSync(file, CONTEXT + userText({ ...config, ...changes }));
  const text = (): string => fs.readFileSync(file, 'utf8');
  const stored = (key: string): string => new RegExp(`${key}: (.*)`).exec(text())?.[1] ?? '';
  /** Each stands for a process of its own. */
  const open = async (KUBECONFIG = file): Promise<Credentials> =>
    new Credentials(await loadConnection({ env: { KUBECONFIG } }), new AbortController().signal);
  const token = async (credentials?: Credentials): Promise<string | undefined> =>
    (await (credentials ?? (await open())).get()).authorization?.replace('Bearer ', '');
  write();
  return { issuer, folder, file, config, write, text, stored, open, token };
}

describe.concurrent('an OIDC login', () => {
  test.for([
    [60, 0],
    [9, 1],
    [-60, 1],
  ] as const)('with %i s left is refreshed %i times', async ([left, refreshes], context) => {
    const { issuer, token, stored } = await scene(context, (issuer) => ({ 'id-token': issuer.idToken(left) }));
    context.expect(await token()).toBe(stored('id-token'));
    context.expect(issuer.requests).toHaveLength(refreshes);
  });

  test('is saved in the file that defines the user, behind its link, with nothing else changed', async (context) => {
    const { issuer, folder, file, config, open, token, text } = await scene(context);
    const [first, link] = [join(folder, 'first'), join(folder, 'link')];
    fs.writeFileSync(first, CONTEXT);
    fs.symlinkSync('config', link);
    fs.chmodSync(file, 0o640);
    const idToken = await token(await open(first + delimiter + link));
    const [refreshToken] = issuer.live;
    context.expect(text()).toBe(CONTEXT + userText({ ...config, 'id-token': idToken, 'refresh-token': refreshToken }));
    context.expect(fs.readFileSync(first, 'utf8')).toBe(CONTEXT);
    context.expect([fs.readlinkSync(link), fs.statSync(file).mode & 0o777]).toEqual(['config', 0o640]);
    context.expect(fs.readdirSync(folder)).toEqual(['config', 'first', 'link']);
  });

  test.for<[string, (issuer: OidcIssuer) => unknown]>([
    ['wants the client in the form', (issuer) => Object.assign(issuer, { clientLogin: 'form' })],
    ['does not rotate', (issuer) => Object.assign(issuer, { rotates: false })],
    ['gives tokens shorter than the margin', (issuer) => Object.assign(issuer, { lifeSeconds: 9 })],
    ['has a clock that is far behind', (issuer) => Object.assign(issuer, { lifeSeconds: -600 })],
    [
      'answers with a query string',
      (issuer) => {
        issuer.tamper = ({ body }) => ({ body: new URLSearchParams(Object.entries(body)).toString() });
      },
    ],
  ])('takes one refresh at an issuer that %s', async ([, arrange], context) => {
    const { issuer, open, token, stored } = await scene(context, () => ({ 'id-token': undefined }));
    arrange(issuer);
    const credentials = await open();
    context.expect([await token(credentials), await token(credentials)]).toEqual(Array(2).fill(stored('id-token')));
    context.expect([...issuer.live]).toEqual([stored('refresh-token')]);
  });

  test('trusts the authority in a file beside the kubeconfig', async (context) => {
    const keys = { 'idp-certificate-authority-data': undefined, 'idp-certificate-authority': 'idp.pem' };
    const { issuer, folder, token, stored } = await scene(context, () => keys);
    fs.writeFileSync(join(folder, 'idp.pem'), issuer.ca);
    context.expect(await token()).toBe(stored('id-token'));
  });

  test('is refreshed once for parallel requests of several processes', async (context) => {
    const { issuer, open, token, stored } = await scene(context);
    const all = await Promise.all([open(), open(), open()]);
    const tokens = await Promise.all([...all, ...all].map(token));
    context.expect(new Set(tokens)).toEqual(new Set([stored('id-token')]));
    context.expect(issuer.requests).toHaveLength(1);
  });

  test('is refreshed after a 401, but not again when the new token gets one too', async (context) => {
    const { issuer, open } = await scene(context, (issuer) => ({ 'id-token': issuer.idToken() }));
    const credentials = await open();
    for (let round = 0; round < 4; round++) credentials.reject(await credentials.get());
    context.expect(issuer.requests).toHaveLength(1);
  });

  test('takes the tokens of a kubectl that was first at the issuer, and leaves it the lock', async (context) => {
    const { issuer, file, write, token } = await scene(context, () => ({ 'refresh-token': 'spent-by-kubectl' }));
    const kubectls = { 'id-token': issuer.idToken(), 'refresh-token': issuer.refreshToken() };
    issuer.tamper = (reply) => {
      fs.writeFileSync(`${file}.lock`, '', { flag: 'wx' });
      write(kubectls);
      fs.rmSync(`${file}.lock`);
      return reply;
    };
    context.expect(await token()).toBe(kubectls['id-token']);
  });

  test("waits for kubectl's lock to save, and keeps what was written under it", async (context) => {
    const { issuer, file, token, text, stored } = await scene(context);
    issuer.tamper = (reply) => {
      const before = text();
      fs.writeFileSync(`${file}.lock`, '');
      void sleep(300).then(() => {
        fs.writeFileSync(file, `${before}# kubectl was here\n`);
        fs.rmSync(`${file}.lock`);
      });
      return reply;
    };
    context.expect(await token()).toBe(stored('id-token'));
    context.expect(text()).toContain('kubectl was here');
  });

  test('does not overwrite a login that was made during the refresh', async (context) => {
    const { issuer, write, token, stored } = await scene(context);
    issuer.tamper = (reply) => {
      write({ 'refresh-token': 'newer-login' });
      return reply;
    };
    await token();
    context.expect(stored('refresh-token')).toBe('newer-login');
  });

  test('takes over the turn of a Keelson that was killed', async (context) => {
    const { file, token, stored } = await scene(context);
    fs.writeFileSync(`${file}.keelson-lock`, '');
    fs.utimesSync(`${file}.keelson-lock`, 0, 0);
    context.expect(await token()).toBe(stored('id-token'));
  });

  test('keeps tokens that it could not save, and saves them when it can', async (context) => {
    const { issuer, file, open, token, stored } = await scene(context);
    issuer.tamper = (reply) => {
      fs.renameSync(file, `${file}.away`);
      return reply;
    };
    const credentials = await open();
    await context.expect(token(credentials)).rejects.toThrow('The new tokens are not saved yet');
    fs.renameSync(`${file}.away`, file);
    context.expect(await token(credentials)).toBe(stored('id-token'));
    context.expect([[...issuer.live], issuer.requests.length]).toEqual([[stored('refresh-token')], 1]);
  });

  test('saves a rotated refresh token that came without an id_token', async (context) => {
    const { issuer, token, stored } = await scene(context);
    issuer.tamper = ({ body }) => ({ body: Object.assign(body, { id_token: undefined }) });
    await context.expect(token()).rejects.toThrow('gave no id_token');
    context.expect([...issuer.live]).toEqual([stored('refresh-token')]);
  });

  test('goes on with a token that has seconds left while the issuer is down', async (context) => {
    const { issuer, config, token } = await scene(context, (issuer) => ({ 'id-token': issuer.idToken(10) }));
    issuer.stop();
    context.expect(await token()).toBe(config['id-token']);
  });

  test('does not repeat a refused refresh, and picks up a new login', async (context) => {
    const { issuer, write, open, token, stored } = await scene(context, () => ({ 'refresh-token': 'revoked' }));
    const credentials = await open();
    for (let round = 0; round < 3; round++) await context.expect(token(credentials)).rejects.toThrow('Log in again');
    context.expect(issuer.requests).toHaveLength(2);
    write({ 'refresh-token': issuer.refreshToken() });
    context.expect(await token(credentials)).toBe(stored('id-token'));
  });

  test('is not swapped for one at another issuer under the same name', async (context) => {
    const { issuer, write, open, token } = await scene(context);
    const credentials = await open();
    write({ 'idp-issuer-url': `${issuer.url}2`, 'id-token': issuer.idToken() });
    await context.expect(token(credentials)).rejects.toThrow('no longer has that user with the same issuer');
  });

  type Scene = Awaited<ReturnType<typeof scene>>;
  const replying = (reply: Reply) => (one: Scene) => Object.assign(one.issuer, { tamper: () => reply });
  const setting = (config: Config) => (one: Scene) => one.write(config);

  test.for<[string, (one: Scene) => unknown, RegExp]>([
    ['an issuer that is down', ({ issuer }) => issuer.stop(), /Cannot reach the issuer at https:.*ECONNREFUSED/],
    ['a failing issuer', replying({ status: 503, body: '<html>' }), /busy or unwell \(HTTP 503\)/],
    ['an endless answer', replying({ body: 'x'.repeat(2 << 20) }), /more than 1 MiB/],
    ['a refusal with status 200', replying({ body: { error: 'invalid_grant' } }), /refused \(invalid_grant\)/],
    [
      'a redirect to another server',
      replying({ status: 307, headers: { location: 'https://127.0.0.1:1/' }, body: '' }),
      /refused \(HTTP 307\)/,
    ],
    ['a revoked login', ({ issuer }) => issuer.live.clear(), /refused \(invalid_grant\).*Log in again/],
    ['a wrong secret', setting({ 'client-secret': 'wrong' }), /refused \(invalid_client\). Check client-id/],
    ['an unknown authority', setting({ 'idp-certificate-authority-data': undefined }), /Cannot verify the issuer/],
    ['a broken authority', setting({ 'idp-certificate-authority-data': 'abcd' }), /holds no PEM/],
    ['a wrong path', (one) => one.write({ 'idp-issuer-url': `${one.issuer.url}/x` }), /no discovery document.*404/],
    ['an issuer that is no URL', setting({ 'idp-issuer-url': 'sso' }), /must be https/],
    ['no client-id', setting({ 'client-id': undefined }), /needs idp-issuer-url and client-id/],
    ['no token at all', setting({ 'id-token': undefined, 'refresh-token': undefined }), /no refresh-token/],
  ])('explains %s without a secret, and leaves the file alone', async ([, arrange, expected], context) => {
    const one = await scene(context);
    arrange(one);
    const before = one.text();
    const message = await one.token().then(() => 'no error', messageOf);
    context.expect(message).toMatch(expected);
    context.expect(message).toContain(`user "ada" in ${one.file}`);
    for (const secret of [one.config['id-token'], one.config['refresh-token'], CLIENT_SECRET])
      context.expect(message).not.toContain(secret);
    context.expect([one.text(), fs.readdirSync(one.folder)]).toEqual([before, ['config']]);
  });

  test("spends no refresh token while kubectl's lock stays", async (context) => {
    const { issuer, file, token } = await scene(context);
    fs.writeFileSync(`${file}.lock`, '');
    await context.expect(token()).rejects.toThrow(`${file}.lock locks the kubeconfig`);
    context.expect([issuer.requests, fs.existsSync(`${file}.lock`)]).toEqual([[], true]);
  });

  test('is refused in a kubeconfig from a Secret', async (context) => {
    const { file } = await scene(context);
    context.expect(() => connectionFromUntrusted(fs.readFileSync(file), file)).toThrow('auth-provider is refused');
  });
});

test.for([
  ['file', 0o444, 0o777],
  ['folder', 0o666, 0o555],
] as const)('spends no refresh token when the %s is read-only', async ([, fileMode, folderMode], context) => {
  const { issuer, folder, file, token } = await scene(context);
  await import('../../../src/kube/config/oidc.js');
  fs.chmodSync(file, fileMode);
  fs.chmodSync(folder, folderMode);
  // Root may write anything.
  const isRoot = process.getuid?.() === 0;
  if (isRoot) process.seteuid?.(65534);
  try {
    await context.expect(token()).rejects.toThrow(/EACCES.*use a kubeconfig that you may change/);
  } finally {
    if (isRoot) process.seteuid?.(0);
    fs.chmodSync(folder, 0o700);
  }
  context.expect(issuer.requests).toEqual([]);
});
