import { lstat, readFile, realpath, stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { retry } from '../../common/async.js';
import { ensure } from '../../common/collections.js';
import { type KeelsonError, LoginError, messageOf } from '../../common/errors.js';
import { lockFile, openEditable, type Unlock, waitUntilUnlocked } from '../../common/io/editable-file.js';
import { setSharedString } from '../../common/yaml/editor.js';
import { ConnectionError } from '../api-error.js';
import {
  type Credential,
  expiryOfToken,
  type OidcConfig,
  type OidcLogin,
  type OidcTokens,
  usableUntil,
} from '../connection.js';
import { oidcConfigOf, parseKubeconfig } from './kubeconfig-file.js';
import { discoverIssuer, RefusedError } from './oidc-issuer.js';

/** kubectl holds its lock for one write. */
const KUBECTL_LOCK_MS = 3000;
const REFRESH_LOCK = { patienceMs: 90_000, staleMs: 10_000 } as const;
const WRITABLE = 'New tokens have to be saved there: use a kubeconfig that you may change, or an exec plugin.';
/** After the issuer or the cluster has refused, this long passes before the issuer is asked the same again. */
const COOLDOWN_MS = 10_000;
/** How soon the kubeconfig is read again, while a token that is due for renewal is in use. */
const RECHECK_MS = 1000;
/** How long a kubectl that has won the race to the issuer gets to save its tokens. */
const KUBECTL_SAVE = { attempts: 20, waitMs: 100 } as const;
const renewers = new WeakMap<OidcLogin, Renewer>();

type UsableToken = Credential & { readonly token: string };

/** Returns the newest id-token in the kubeconfig, or else one from the issuer. `refused` is one that got a 401. */
export function renewIdToken(login: OidcLogin, refused: string | undefined, signal: AbortSignal): Promise<UsableToken> {
  return ensure(renewers, login, () => new Renewer(login)).renew(refused, signal);
}

/** Renews the id-token of one login for all its clients, and remembers what the kubeconfig does not hold. */
class Renewer {
  readonly #store: TokenStore;
  #issued: (UsableToken & { readonly at: number }) | undefined;
  #refusal: { readonly error: KeelsonError; readonly refreshToken: string; readonly at: number } | undefined;
  /** Tokens that could not be saved yet, and the refresh token that the file has in their place. */
  #unsaved: { readonly tokens: OidcTokens; readonly spent: string } | undefined;

  constructor(private readonly login: OidcLogin) {
    this.#store = new TokenStore(login);
  }

  async renew(refused: string | undefined, signal: AbortSignal): Promise<UsableToken> {
    let newest = this.login.config.idToken;
    const stored = async (): Promise<OidcConfig> => {
      const config = await this.#read();
      newest = config.idToken;
      return config;
    };
    try {
      const usable =
        this.#usable(await stored(), refused) ??
        (await this.#store.whileLocked(signal, async () => {
          const config = await stored();
          return this.#usable(config, refused) ?? this.#refresh(config, refused, signal);
        }));
      return this.#unsaved ? { ...usable, expiresAt: Math.min(usable.expiresAt, Date.now() + COOLDOWN_MS) } : usable;
    } catch (error) {
      signal.throwIfAborted();
      // A refresh is due a little early, so the old token may still be valid.
      const stillValid = newest !== refused && Date.now() < (expiryOfToken(newest ?? '') ?? 0);
      if (newest && stillValid && !this.#unsaved) return { token: newest, expiresAt: Date.now() + RECHECK_MS };
      throw this.#explained(error);
    }
  }

  async #read(): Promise<OidcConfig> {
    await this.#save().catch(() => undefined);
    const config = await this.#store.read();
    if (this.#unsaved?.spent !== config.refreshToken) this.#unsaved = undefined;
    return { ...config, ...this.#unsaved?.tokens };
  }

  async #save(): Promise<void> {
    const unsaved = this.#unsaved;
    if (!unsaved) return;
    await this.#store.save(unsaved.tokens, unsaved.spent);
    if (this.#unsaved === unsaved) this.#unsaved = undefined;
  }

  /** Returns the stored token, unless a refresh is both due and possible. */
  #usable({ idToken: token, refreshToken }: OidcConfig, refused: string | undefined): UsableToken | undefined {
    if (!token) return undefined;
    const now = Date.now();
    const issued = this.#issued?.token === token ? this.#issued : undefined;
    const expiresAt = issued?.expiresAt ?? usableUntil(token);
    if (token !== refused && now < expiresAt) return { token, expiresAt };
    // A cluster that refuses a new token would refuse the next one too.
    const isPointless = issued && now < expiresAt && now < issued.at + COOLDOWN_MS;
    return isPointless || !refreshToken ? { token, expiresAt: now + RECHECK_MS } : undefined;
  }

  async #refresh(config: OidcConfig, refused: string | undefined, signal: AbortSignal): Promise<UsableToken> {
    if (!config.refreshToken) throw new LoginError('There is no refresh-token. Log in again.');
    const refusal = this.#refusal;
    if (refusal?.refreshToken === config.refreshToken && Date.now() < refusal.at + COOLDOWN_MS) throw refusal.error;
    const spend = await discoverIssuer(this.login, config, signal);
    if (!this.#unsaved) await this.#store.checkWritable(signal);

    // kubectl ignores our lock, and some issuers end a login whose refresh token comes twice, so read the file again.
    const latest = await this.#read();
    const { refreshToken = config.refreshToken } = latest;
    try {
      return this.#usable(latest, refused) ?? (await this.#keep(await spend(refreshToken), refreshToken));
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const changed = (now: OidcConfig): boolean => signal.aborted || now.refreshToken !== refreshToken;
      const fromKubectl = await retry({ ...KUBECTL_SAVE, until: changed }, () => this.#read());
      if (fromKubectl.refreshToken !== refreshToken)
        return this.#usable(fromKubectl, refused) ?? this.#refresh(fromKubectl, refused, signal);
      this.#refusal = { error, refreshToken, at: Date.now() };
      throw error;
    }
  }

  async #keep({ idToken: token, refreshToken }: OidcTokens, spent: string): Promise<UsableToken> {
    const at = Date.now();
    const issued = token ? { token, at, expiresAt: renewalTimeOf(token, at) } : undefined;
    this.#issued = issued;
    this.#unsaved = {
      tokens: { ...(token && { idToken: token }), refreshToken: refreshToken ?? spent },
      spent: this.#unsaved?.spent ?? spent,
    };
    await this.#save().catch((error: unknown) => {
      throw new LoginError(`The new tokens are not saved yet, and end with this process. ${messageOf(error)}`);
    });
    if (issued) return issued;
    const error = new LoginError(
      'The issuer gave no id_token. Log in again with the scope "openid", or use an exec plugin.',
    );
    this.#refusal = { error, refreshToken: refreshToken ?? spent, at };
    throw error;
  }

  #explained(error: unknown): KeelsonError {
    const { user, kubeconfig } = this.login;
    const intro = `Cannot refresh the OIDC login of user "${user}" in ${kubeconfig}.`;
    if (error instanceof ConnectionError)
      return new ConnectionError(`${intro} ${error.problem}`, error.failure, error.advice);
    return new LoginError(`${intro} ${messageOf(error)}`);
  }
}

/** A token that lives no longer than the margin, or seems to by this clock, must not cost a refresh for each request. */
function renewalTimeOf(token: string, now: number): number {
  const left = (expiryOfToken(token) ?? 0) - now;
  return Math.max(usableUntil(token), now + (left > 0 ? Math.min(left / 2, COOLDOWN_MS) : COOLDOWN_MS));
}

/** Reads and saves one user's tokens in a kubeconfig, which kubectl and other Keelsons change too. */
class TokenStore {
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
  async whileLocked<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { kubeconfig } = this.login;
    let unlock: Unlock | undefined;
    try {
      unlock = await lockFile(`${await realpath(kubeconfig)}.keelson-lock`, { ...REFRESH_LOCK, signal });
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

  /** Saves the tokens that the refresh token `spent` was exchanged for, unless the file has a newer login. */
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
    const isLink = (await lstat(kubeconfig).catch(() => undefined))?.isSymbolicLink();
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
