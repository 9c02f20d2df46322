// Decides by its name whether a setting is a credential. Pure.
import { looksRandom, wordSet, wordsOf } from './secret-forms.js';

/** Every name that can stand for a credential matches this, and most others do not. */
export const HINT =
  /pass|pat(?![cht])|pw|secret|token|key|cred|auth|salt|pepper|psk|pin|cookie|jwt|bearer|sig|id_|p12|pfx|jks/i;

/** These also count as the end of a word, as in PGPASSWORD. */
const CREDENTIAL_ENDING =
  /(passwords?|passwd|passphrase|passcode|secrets?|tokens?|credentials?|(api|access|secret|private|license|master)keys?)$/;
const CREDENTIAL_WORD =
  /^((db|pg|ftp|smtp|sql|ssh|admin|root|bind|user|key|store|require)?(pass|pwd?)|creds|masterauth|pat|psk|pin|salt|pepper)$/;
/** As the last word, these name a credential (`BASIC_AUTH`) about as often as a method (`auth: oidc`). */
const AMBIGUOUS = wordSet('auth authorization basicauth bearer cookie jwt sig signature');
const KEY_PURPOSES = wordSet(
  'access account admin api app application auth client consumer crypto decryption deploy encrypt encryption gossip ' +
    'hmac integration jwt licence license master priv private secret server service session shared sign signing ssh ' +
    'ssl subscription tls unseal webhook write',
);
/** A key or a Secret that follows one of these words is public, or is named rather than given. */
const NOT_A_KEY = wordSet('public pub topology label annotation');
const NAMES_A_SECRET = wordSet('pull tls ssl ca cert certificate external sealed config env kubeconfig from');
/** A name with one of these words refers to a credential, or holds its digest. */
const REFERRING = wordSet('existing checksum');
/** They say how a value is written or which one it is, and leave its meaning as it is. */
const NEUTRAL = wordSet(
  'value values data string text txt plain raw base b hex pem json hash hashed old new current previous',
);
/** A last word that makes the name a reference to a credential, or a setting about one. */
const ABOUT = wordSet(
  'name names ref refs reference selector namespace namespaces file files filename path paths dir directory folder ' +
    'location mount volume url urls uri endpoint host hostname server address addr port domain arn id ids region ' +
    'user username email header field param parameter attribute claim claims label labels annotation annotations ' +
    'env var prefix suffix type types kind class mode method methods format encoding algorithm alg encryption scheme ' +
    'version policy strategy provider source store backend engine driver manager helper plugin command cmd script ' +
    'sh py js image tag role audience audiences issuer scope scopes realm usage usages template pattern regex ' +
    'ttl timeout expiry expiration expires lifetime lifespan duration interval period age validity schedule ' +
    'seconds minutes hours days ms at time length size bits count limit max min rounds iterations attempts retries ' +
    'enabled disabled required optional authentication rotation',
);
/** With one of these words, a number counts something. */
const COUNTING = wordSet('max min num tokens keys secrets per');

const SWITCH = /^(true|false|yes|no|on|off|none|null|nil|~|enabled|disabled|required|optional|auto)?$/i;
/** A variable or a template expression, which is filled in later. */
const PLACEHOLDER =
  /^((Bearer|Basic) )?(\$\([\w.-]+\)|\$\{[\w.:/-]+\}|\$[A-Z][A-Z_]*|\$__(env|file)\{[^{}]+\}|\{\{[^{}"']+\}\}|%\(\w+\)s)$/;
const FILE =
  /^(\.{1,2}|\/(app|certs?|config|data|etc|home|mnt|opt|root|run|secrets?|srv|ssl|tls|tmp|usr|var|vault))(\/[\w.-]+)+$/;
/** A user and a password, as basic authentication joins them. */
const LOGIN = /^[^\s:/]+:(?!\/\/)\S+$/;
const KEY_FILE = /^id_(rsa|dsa|ecdsa|ed25519)$|\.(p12|pfx|jks|keytab)$/;

/**
 * How much a name says of its value. A `certain` name holds a credential. A `likely` one does unless the value reads as
 * words, and a `possible` one only if the value looks random.
 */
type Certainty = 'certain' | 'likely' | 'possible';

/** Returns how strongly a name suggests a credential, or undefined if it does not. */
export function certaintyOf(name: string): Certainty | undefined {
  if (!HINT.test(name)) return undefined;
  // The prefix of a label or an annotation only names a project, as in external-secrets.io/owner.
  const bare = name.slice(name.lastIndexOf('/') + 1);
  if (KEY_FILE.test(bare)) return 'certain';
  const words = meaningfulWords(bare);
  const [last = '', previous = '', third = ''] = words.toReversed();
  if (name.startsWith('checksum') || words.some((word) => REFERRING.has(word))) return undefined;
  // Vault's secret ID is a password, and AWS's is a name.
  if (last === 'id' && previous === 'secret') return 'likely';
  if (ABOUT.has(last)) return undefined;
  // `passwordSecretKey` names the key of a Secret.
  if (last === 'key' && previous === 'secret' && /^(password|user|username|credentials)$/.test(third)) return 'likely';
  if (last === 'key' || last === 'keys') return certaintyOfKey(previous);
  if (last === 'secret' || last === 'secrets') {
    if (NAMES_A_SECRET.has(previous)) return undefined;
    // A list of Secrets, `passwordSecret` and an annotation such as auth-secret mostly hold names.
    if (last === 'secrets' || bare !== name || /^(password|credentials?|creds)$/.test(previous)) return 'likely';
  }
  const isCredentialWord = (word: string, index: number): boolean =>
    CREDENTIAL_ENDING.test(word) ||
    CREDENTIAL_WORD.test(word) ||
    (word === 'key' && KEY_PURPOSES.has(words[index - 1] ?? ''));
  if (words.some(isCredentialWord)) return 'certain';
  return AMBIGUOUS.has(last) ? 'likely' : undefined;
}

function meaningfulWords(name: string): string[] {
  const words = wordsOf(name);
  return words.slice(0, words.findLastIndex((word) => !NEUTRAL.has(word)) + 1);
}

function certaintyOfKey(purpose: string): Certainty | undefined {
  if (purpose === '') return 'possible';
  if (NOT_A_KEY.has(purpose)) return undefined;
  return KEY_PURPOSES.has(purpose) ? 'certain' : 'likely';
}

/** Rules out what cannot be a credential under any name: nothing, a switch, a variable or the path of a file. */
export function mayBeCredential(value: string): boolean {
  const text = value.trim();
  return !SWITCH.test(text) && !PLACEHOLDER.test(text) && !FILE.test(text);
}

/** Checks whether a setting with this name and this value is a credential. */
export function isCredential(name: string, value: string): boolean {
  const certainty = certaintyOf(name);
  if (!certainty || !mayBeCredential(value)) return false;
  if (/^[\d.]+$/.test(value) && wordsOf(name).some((word) => COUNTING.has(word))) return false;
  // A file such as token-service.yaml is about credentials, and its lines are judged one by one.
  if (value.trim().includes('\n') && !endsInCredential(name)) return false;
  if (certainty === 'certain' || (/auth/i.test(name) && certainty === 'likely' && LOGIN.test(value))) return true;
  return !readsAsWords(value) && (certainty === 'likely' || looksRandom(value));
}

function endsInCredential(name: string): boolean {
  const words = meaningfulWords(name);
  return KEY_FILE.test(name) || words.at(-1) === 'key' || certaintyOf(words.at(-1) ?? '') === 'certain';
}

/** Checks whether a map with this name, such as `passwords` or `apiKeys`, holds a credential under `key`. */
export function isMapOfCredentials(name: string, key: string): boolean {
  if (!/(passwords|tokens|secrets|credentials|keys)$/i.test(name) || !certaintyOf(name)) return false;
  const last = wordsOf(key).at(-1) ?? '';
  return last !== 'key' && last !== 'secret' && !ABOUT.has(last) && !/^keys$/i.test(name);
}

/** Matches names and sentences such as `db-password`, `k8s.io/zone` or `client_credentials`. */
function readsAsWords(value: string): boolean {
  const isWord = (part: string): boolean => part.length <= 4 || /^([A-Z]+|[A-Z]?[a-z]+([A-Z][a-z]+){0,3})$/.test(part);
  return value.split(/[^A-Za-z0-9]+/).every((part) => part.length <= 32 && isWord(part));
}
