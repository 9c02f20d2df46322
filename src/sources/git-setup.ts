import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { authIn, parseUrl } from '../http/url.js';
import type { Environment } from '../kube/connection.js';
import { inheritedFrom } from '../programs/subprocess.js';
import type { GitSource } from './chart-request.js';
import { type Fetching, SourceError } from './fetching.js';

const PROTOCOLS = ['https', 'http', 'ssh'];

/** Writes the address, as the remote `origin`, and the credentials to private files. Gives git's environment. */
export async function gitEnvironment(source: GitSource, fetching: Fetching): Promise<Environment & { HOME: string }> {
  const { tls = {}, bearerToken, ssh } = source;
  const url = parseUrl(source.url, PROTOCOLS);
  const home = await mkdtemp(join(fetching.scratch, 'git-'));
  const file = async (name: string, text: string): Promise<string> => {
    await writeFile(join(home, name), `${text.trimEnd()}\n`, { mode: 0o600 });
    return join(home, name);
  };
  const config: [section: string, key: string, value: string][] = [
    ['gc', 'auto', '0'],
    ['maintenance', 'auto', 'false'],
    // One pack, rather than a file for each object.
    ['fetch', 'unpackLimit', '1'],
  ];

  if (url.protocol === 'ssh:') {
    if (!ssh) throw new SourceError('An ssh:// URL needs a Secret with identity and known_hosts. Add one.');
    const settings = [
      `IdentityFile "${await file('identity', ssh.identity)}"`,
      `UserKnownHostsFile "${await file('known_hosts', ssh.knownHosts)}"`,
      'GlobalKnownHostsFile /dev/null',
      'StrictHostKeyChecking yes',
      'IdentitiesOnly yes',
      'IdentityAgent none',
      'BatchMode yes',
      'User git',
    ];
    await file('ssh_config', settings.join('\n'));
    config.push(['core', 'sshCommand', 'ssh -F "$HOME/ssh_config"'], ['ssh', 'variant', 'ssh']);
  } else {
    const auth = source.auth ?? authIn(url);
    url.username = '';
    if (bearerToken) {
      // git would send the header on to wherever it is redirected.
      config.push(
        ['http', 'extraHeader', `Authorization: Bearer ${bearerToken}`],
        ['http', 'followRedirects', 'false'],
      );
    } else if (auth) {
      const login = `${encodeURIComponent(auth.username)}:${encodeURIComponent(auth.password)}`;
      await file('.git-credentials', `${url.protocol}//${login}@${url.host}`);
      config.push(['credential', 'helper', 'store']);
    }
    if (tls.ca) config.push(['http', 'sslCAInfo', await file('ca.pem', tls.ca)]);
    if (tls.cert) config.push(['http', 'sslCert', await file('cert.pem', tls.cert)]);
    if (tls.key) config.push(['http', 'sslKey', await file('key.pem', tls.key)]);
    if (tls.skipVerify) config.push(['http', 'sslVerify', 'false']);
  }
  url.password = '';
  config.push(['remote "origin"', 'url', url.href]);
  await file('.gitconfig', config.map(([section, key, value]) => `[${section}]\n${key} = ${quoted(value)}`).join('\n'));

  return {
    ...inheritedFrom(fetching.env),
    HOME: home,
    GIT_DIR: join(home, 'repository'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ALLOW_PROTOCOL: PROTOCOLS.join(':'),
    LC_ALL: 'C',
  };
}

function quoted(value: string): string {
  if (/\p{Cc}/u.test(value)) throw new SourceError('The token holds a line break or a control character. Remove it.');
  return `"${value.replace(/["\\]/g, '\\$&')}"`;
}
