import { lstat, readFile, realpath, stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { openEditable } from '../../../files/editable-file.js';
import { lockFile, type Unlock, waitUntilUnlocked } from '../../../files/lock-file.js';
import { setSharedString } from '../../../manifest/yaml-editor.js';
import { LoginError, messageOf } from '../../../util/errors.js';
import { retry } from '../../../util/retry.js';
import type { OidcConfig, OidcLogin, OidcTokens } from '../../connection.js';
import { parseKubeconfig } from '../kubeconfig-file.js';
import { oidcConfigOf } from '../kubeconfig-user.js';

/** kubectl holds its lock for one write. */
const KUBECTL_LOCK_MS = 3000;
const TURN = { patienceMs: 90_000, staleMs: 10_000 } as const;
const WRITABLE = 'New tokens have to be saved there: use a kubeconfig that you may change, or an exec plugin.';

/** One user's tokens in a kubeconfig, which kubectl and other Keelsons change too. */
export class TokenStore {
  constructor(private readonly login: OidcLogin) {}

  read(): Promise<OidcConfig> {
    const { kubeconfig } = this.login;
    // kubectl writes in place, so for a moment the file can be empty.
    return retry({ attempts: 4, waitMs: 50, on: () => true }, async () => {
      let bytes: Buffer;
      try {
        if (!(await stat(kubeconfig)).isFile()) throw new Error('it is not a file');
        bytes = await readFile(kubeconfig);
      } catch (error) {
        throw new LoginError(`Cannot read ${kubeconfig} again: ${messageOf(error)}. ${WRITABLE}`);
      }
      return this.#configIn(bytes);
    });
  }

  /**
   * Keeps other Keelsons from spending the same refresh token. kubectl's lock cannot do that job: kubectl asks the
   * issuer first, and throws its new tokens away if it then finds the lock taken.
   */
  async inTurn<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { kubeconfig } = this.login;
    let unlock: Unlock | undefined;
    try {
      unlock = await lockFile(`${await realpath(kubeconfig)}.keelson-lock`, { ...TURN, signal });
    } catch (error) {
      signal.throwIfAborted();
      throw new LoginError(`Cannot write beside ${kubeconfig}: ${messageOf(error)}. ${WRITABLE}`);
    }
    if (!unlock) throw new LoginError('Another Keelson is refreshing it, and does not finish. End that one.');
    return work().finally(unlock);
  }

  /** Throws if `save` would. An issuer may honour a refresh token only once, so this comes first. */
  async checkWritable(signal: AbortSignal): Promise<void> {
    for (const lock of await this.#kubectlLocks()) {
      if (!(await waitUntilUnlocked(lock, { patienceMs: KUBECTL_LOCK_MS, signal })))
        throw new LoginError(`${lock} locks the kubeconfig. If no kubectl is running, delete it.`);
    }
    const { text } = await openEditable(this.login.kubeconfig, WRITABLE);
    this.#edited(text, { idToken: 'trial-id-token', refreshToken: 'trial-refresh-token' });
  }

  /** Saves what `spent` has bought, unless the file has got a newer login meanwhile. */
  async save(tokens: OidcTokens, spent: string): Promise<void> {
    const unlocks: (Unlock | undefined)[] = [];
    try {
      // A lock that stays or cannot be made is passed over: by now, not to write would lose the login.
      for (const lock of await this.#kubectlLocks())
        unlocks.push(await lockFile(lock, { patienceMs: KUBECTL_LOCK_MS }).catch(() => undefined));
      const file = await openEditable(this.login.kubeconfig, WRITABLE);
      if (this.#configIn(Buffer.from(file.text)).refreshToken === spent)
        await file.save(this.#edited(file.text, tokens));
    } finally {
      for (const unlock of unlocks) await unlock?.();
    }
  }

  /** kubectl locks the name that it was given, which may be a link or its target. */
  async #kubectlLocks(): Promise<string[]> {
    const { kubeconfig } = this.login;
    const target = await realpath(kubeconfig).catch(() => kubeconfig);
    // Through a linked folder, two names are one lock.
    const isLink = await lstat(kubeconfig).then(
      (stats) => stats.isSymbolicLink(),
      () => false,
    );
    return (isLink ? [kubeconfig, target] : [kubeconfig]).map((path) => `${path}.lock`);
  }

  #edited(text: string, tokens: OidcTokens): string {
    const before = this.#configIn(Buffer.from(text));
    const { idToken = before.idToken, refreshToken = before.refreshToken } = tokens;
    const edited = withTokens(text, this.login.user, tokens);
    if (isDeepStrictEqual(this.#configIn(Buffer.from(edited)), { ...before, idToken, refreshToken })) return edited;
    throw new LoginError(
      `Cannot tell where in ${this.login.kubeconfig} the tokens go. Write id-token and refresh-token as plain keys.`,
    );
  }

  #configIn(bytes: Uint8Array): OidcConfig {
    const { kubeconfig, user, config: atStart } = this.login;
    const entry = parseKubeconfig(bytes, kubeconfig).users.get(user);
    const config = entry?.has('auth-provider') ? oidcConfigOf(entry) : undefined;
    // Tokens from elsewhere are meant for another cluster.
    if (config && config.issuer === atStart.issuer && config.clientId === atStart.clientId) return config;
    throw new LoginError(`${kubeconfig} no longer has that user with the same issuer and client. Start Keelson again.`);
  }
}

/**
 * Puts the tokens into the text of a kubeconfig, and changes no other character. A token that is behind an alias is
 * changed at its anchor, since all who share it need its successor. The caller checks the result.
 */
export function withTokens(text: string, user: string, { idToken, refreshToken }: OidcTokens): string {
  const config = ['users', { name: user }, 'user', 'auth-provider', 'config'];
  const set = (before: string, key: string, token: string | undefined): string =>
    token ? setSharedString(before, config, key, token, 'refresh-token') : before;
  return set(set(text, 'id-token', idToken), 'refresh-token', refreshToken);
}
