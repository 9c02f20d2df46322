import { type KeelsonError, LoginError, messageOf } from '../../../util/errors.js';
import { retry } from '../../../util/retry.js';
import { ConnectionError } from '../../api-error.js';
import type { OidcConfig, OidcLogin, OidcTokens } from '../../connection.js';
import { expiryOfToken, type UsableToken, usableUntil } from '../token-expiry.js';
import { discoverIssuer, RefusedError } from './issuer.js';
import { TokenStore } from './token-store.js';

/** After the issuer or the cluster has said no, this long passes before the issuer is asked the same again. */
const REST_MS = 10_000;
/** How soon to look again, with a token that is past its best. */
const RECHECK_MS = 1000;
/** How long a kubectl that has won the race to the issuer gets to save its tokens. */
const RIVAL = { attempts: 20, waitMs: 100 } as const;

const renewers = new WeakMap<OidcLogin, Renewer>();

/** Gives the newest id-token in the kubeconfig, or else one from the issuer. `refused` is one that got a 401. */
export function renewIdToken(login: OidcLogin, refused: string | undefined, signal: AbortSignal): Promise<UsableToken> {
  const renewer = renewers.get(login) ?? new Renewer(login);
  renewers.set(login, renewer);
  return renewer.renew(refused, signal);
}

/** What all clients of one login know beyond the kubeconfig. */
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
        (await this.#store.inTurn(signal, async () => {
          const config = await stored();
          return this.#usable(config, refused) ?? this.#refresh(config, refused, signal);
        }));
      return this.#unsaved ? { ...usable, expiresAt: Math.min(usable.expiresAt, Date.now() + REST_MS) } : usable;
    } catch (error) {
      signal.throwIfAborted();
      // A refresh is due a little early, so the old token may still do.
      const stillDoes = newest !== refused && Date.now() < (expiryOfToken(newest ?? '') ?? 0);
      if (newest && stillDoes && !this.#unsaved) return { token: newest, expiresAt: Date.now() + RECHECK_MS };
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

  /** The stored token, unless a refresh is both due and possible. */
  #usable({ idToken: token, refreshToken }: OidcConfig, refused: string | undefined): UsableToken | undefined {
    if (!token) return undefined;
    const now = Date.now();
    const issued = this.#issued?.token === token ? this.#issued : undefined;
    const expiresAt = issued?.expiresAt ?? usableUntil(token);
    if (token !== refused && now < expiresAt) return { token, expiresAt };
    // A cluster that refuses a new token would refuse the next one too.
    const inVain = issued && now < expiresAt && now < issued.at + REST_MS;
    return inVain || !refreshToken ? { token, expiresAt: now + RECHECK_MS } : undefined;
  }

  async #refresh(config: OidcConfig, refused: string | undefined, signal: AbortSignal): Promise<UsableToken> {
    if (!config.refreshToken) throw new LoginError('There is no refresh-token. Log in again.');
    const refusal = this.#refusal;
    if (refusal?.refreshToken === config.refreshToken && Date.now() < refusal.at + REST_MS) throw refusal.error;
    const spend = await discoverIssuer(this.login, config, signal);
    if (!this.#unsaved) await this.#store.checkWritable(signal);

    // kubectl takes no turn, and some issuers end a login whose refresh token comes twice: look as late as can be.
    const latest = await this.#read();
    const { refreshToken = config.refreshToken } = latest;
    try {
      return this.#usable(latest, refused) ?? (await this.#keep(await spend(refreshToken), refreshToken));
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const changed = (now: OidcConfig): boolean => signal.aborted || now.refreshToken !== refreshToken;
      const rivals = await retry({ ...RIVAL, until: changed }, () => this.#read());
      if (rivals.refreshToken !== refreshToken)
        return this.#usable(rivals, refused) ?? this.#refresh(rivals, refused, signal);
      this.#refusal = { error, refreshToken, at: Date.now() };
      throw error;
    }
  }

  async #keep({ idToken: token, refreshToken }: OidcTokens, spent: string): Promise<UsableToken> {
    const at = Date.now();
    const issued = token ? { token, at, expiresAt: lifeOfNew(token, at) } : undefined;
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
    const message = `Cannot refresh the OIDC login of user "${user}" in ${kubeconfig}. ${messageOf(error)}`;
    return error instanceof ConnectionError ? new ConnectionError(message, error.failure) : new LoginError(message);
  }
}

/** A token that lives no longer than the margin, or seems to by this clock, must not cost a refresh for each request. */
function lifeOfNew(token: string, now: number): number {
  const left = (expiryOfToken(token) ?? 0) - now;
  return Math.max(usableUntil(token), now + (left > 0 ? Math.min(left / 2, REST_MS) : REST_MS));
}
