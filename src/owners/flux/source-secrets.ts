import type { BasicAuth } from '../../http/url.js';
import { Blocked, type Inputs, SECRET_KIND, unsupported } from '../../lifecycle/managed-api.js';
import { entriesOf, type JsonObject, stringAt } from '../../manifest/json.js';
import type { GitSource, RegistryAccess, Tls } from '../../sources/chart-request.js';

const AUTHENTICATION_FAILED = 'AuthenticationFailed';

export interface SourceSecret {
  /** For messages. */
  readonly title: string;
  readonly data: Readonly<Record<string, string | undefined>>;
}

export async function secretOf(
  source: JsonObject,
  field: 'secretRef' | 'certSecretRef',
  inputs: Inputs,
): Promise<SourceSecret | undefined> {
  const name = stringAt(source, 'spec', field, 'name');
  if (name === undefined) return undefined;
  const namespace = stringAt(source, 'metadata', 'namespace');
  return readSecret({ namespace, name }, `spec.${field}`, AUTHENTICATION_FAILED, inputs);
}

/** `reason` is that of the failure if it does not exist. */
export async function readSecret(
  { namespace, name }: { readonly namespace?: string; readonly name: string },
  namedIn: string,
  reason: string,
  inputs: Inputs,
): Promise<SourceSecret> {
  const title = `Secret ${namespace}/${name}`;
  const secret = await inputs.read(SECRET_KIND, { namespace, name });
  if (!secret) throw new Blocked(reason, `${title}, named in ${namedIn}, does not exist. Create it.`);
  const decoded = entriesOf(secret.data).map(([key, value]) => [key, Buffer.from(String(value), 'base64').toString()]);
  return { title, data: Object.fromEntries(decoded) };
}

function basicAuthIn({ title, data: { username, password } }: SourceSecret): BasicAuth | undefined {
  if (username && password) return { username, password };
  if (username || password) throw failed(`${title} has only one of username and password. Add the other.`);
  return undefined;
}

/** `caFile`, `certFile` and `keyFile` are the names that older Secrets use. */
function tlsIn({ title, data }: SourceSecret): Tls | undefined {
  const tls = {
    ca: data['ca.crt'] || data.caFile,
    cert: data['tls.crt'] || data.certFile,
    key: data['tls.key'] || data.keyFile,
  };
  if (!tls.cert !== !tls.key) throw failed(`${title} has only one of tls.crt and tls.key. Add the other.`);
  return tls.ca || tls.cert ? tls : undefined;
}

export function certificatesIn(secret: SourceSecret | undefined): Tls | undefined {
  return secret && (tlsIn(secret) ?? lacks(secret, 'ca.crt, or tls.crt and tls.key'));
}

export function repositoryAccessIn(secret: SourceSecret | undefined): { auth?: BasicAuth; tls?: Tls } {
  if (!secret) return {};
  const [auth, tls] = [basicAuthIn(secret), tlsIn(secret)];
  return auth || tls ? { auth, tls } : lacks(secret, 'username and password');
}

export function registryLoginIn(secret: SourceSecret | undefined): RegistryAccess {
  if (!secret) return {};
  const dockerConfigJson = secret.data['.dockerconfigjson'];
  if (dockerConfigJson) return { dockerConfigJson };
  return { auth: basicAuthIn(secret) ?? lacks(secret, '.dockerconfigjson, or username and password') };
}

export function gitAccessIn(
  secret: SourceSecret | undefined,
  url: string,
): Pick<GitSource, 'auth' | 'bearerToken' | 'tls' | 'ssh'> {
  if (!secret) return {};
  const { identity, known_hosts: knownHosts, password, bearerToken } = secret.data;
  if (url.startsWith('ssh://')) {
    if (password) throw unsupported(`The password of an SSH key, in ${secret.title},`, 'Use a key without one.');
    return identity && knownHosts ? { ssh: { identity, knownHosts } } : lacks(secret, 'identity and known_hosts');
  }
  const access = { auth: basicAuthIn(secret), bearerToken: bearerToken?.trim(), tls: tlsIn(secret) };
  return Object.values(access).some(Boolean) ? access : lacks(secret, 'username and password, or bearerToken');
}

function lacks({ title }: SourceSecret, keys: string): never {
  throw failed(`${title} must have ${keys}. Add what is missing.`);
}

function failed(message: string): Blocked {
  return new Blocked(AUTHENTICATION_FAILED, message);
}
