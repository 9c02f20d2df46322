import { dig, entriesOf, isObject, type Json, type JsonObject, stringAt } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import type { BasicAuth } from '../../common/url.js';
import type { Target } from '../../kube/resource.js';
import { withoutNulls } from '../../policy/validate.js';
import { Blocked, type Inputs, SECRET_KIND, Stalled } from '../lifecycle/managed-api.js';
import type { ChartSource, GitSource, RegistryAccess, Tls } from '../sources/chart-request.js';
import { parsePublicKey } from '../sources/cosign.js';
import { checkSource, refusedFields, refusedVerification } from './check.js';
import { titleOf } from './source.js';
import { gitRepositorySpec, helmRepositorySpec, ociRepositorySpec } from './source-schemas.js';
import { artifactOf, VERIFICATION_ERROR } from './source-status.js';

const AUTHENTICATION_FAILED = 'AuthenticationFailed';

interface SourceSecret {
  /** For messages. */
  readonly title: string;
  readonly data: Readonly<Record<string, string | undefined>>;
}

/** Returns the artifact that source-controller has published, or else how Keelson itself fetches the source. */
export async function chartSourceOf(template: JsonObject, source: JsonObject, inputs: Inputs): Promise<ChartSource> {
  // This is a name in a HelmRepository, and a path in any other source.
  const chart = stringAt(template, 'chart');
  const artifact = artifactOf(source);
  // The artifact of a HelmRepository is only its index.
  if (artifact && source.kind !== 'HelmRepository') return { kind: 'artifact', ...artifact, path: chart };
  assertUsable(source);
  const spec = withoutNulls(source.spec ?? {});
  const secretOf = async (field: string): Promise<SourceSecret | undefined> => {
    const name = stringAt(source, 'spec', field, 'name');
    if (name === undefined) return undefined;
    return readSecret({ namespace: refOf(source).namespace, name }, `spec.${field}`, AUTHENTICATION_FAILED, inputs);
  };
  const secret = await secretOf('secretRef');
  const certificates = await secretOf('certSecretRef');
  const tls = certificates && (tlsIn(certificates) ?? lacks(certificates, 'ca.crt, or tls.crt and tls.key'));
  switch (source.kind) {
    case 'HelmRepository': {
      const { url, type, insecure, passCredentials } = helmRepositorySpec.parse(spec);
      const wanted = { url, chart: chart ?? '.', version: stringAt(template, 'version') };
      if (type === 'oci') return { kind: 'registry', ...wanted, tls, plainHttp: insecure, ...registryLoginIn(secret) };
      const access = repositoryAccessIn(secret);
      return { kind: 'repository', ...wanted, index: artifact, passCredentials, ...access, tls: tls ?? access.tls };
    }
    case 'OCIRepository': {
      const { url, ref, insecure, layerSelector } = ociRepositorySpec.parse(spec);
      const mediaType = layerSelector?.mediaType;
      const publicKeys = await trustedKeys(dig(source, 'spec', 'verify'), 'spec.verify', source, inputs);
      return { kind: 'oci', url, ...ref, mediaType, publicKeys, tls, plainHttp: insecure, ...registryLoginIn(secret) };
    }
    case 'GitRepository': {
      const { url, ref = {}, ignore, sparseCheckout } = gitRepositorySpec.parse(spec);
      return { kind: 'git', url, ref, path: chart ?? '.', ignore, sparseCheckout, ...gitAccessIn(secret, url) };
    }
    default:
      throw new Stalled(
        'SourceNotReady',
        `${titleOf(source)} has no artifact, and Keelson cannot make one. Run Flux's source-controller, or use a HelmRepository, an OCIRepository or a GitRepository.`,
      );
  }
}

/** Throws `Stalled` if a source is invalid, or has a field that only source-controller can honour. */
export function assertUsable(source: JsonObject): void {
  const [refused] = refusedFields(source);
  if (refused)
    throw new Stalled('UnsupportedField', `${refused.path.join('.')} of ${titleOf(source)} ${refused.message}`);
  const [problem] = checkSource(source);
  if (problem) throw new Stalled('InvalidSource', `${titleOf(source)}: ${problem.path.join('.')} ${problem.message}`);
}

/** Reads the public keys that `verify` names beside a source, if it is set. `field` is its path, for messages. */
export async function trustedKeys(
  verify: Json | undefined,
  field: string,
  source: JsonObject,
  inputs: Inputs,
): Promise<string[] | undefined> {
  if (!isObject(verify)) return undefined;
  // Checked again here, since `plan` and `keep` fetch charts for HelmReleases that nothing else has checked.
  const [refused] = refusedVerification(verify, field);
  if (refused) throw new Stalled('UnsupportedField', `${refused.path.join('.')} ${refused.message}`);
  const place = { namespace: refOf(source).namespace, name: stringAt(verify, 'secretRef', 'name') ?? '' };
  const { title, data } = await readSecret(place, `${field}.secretRef`, VERIFICATION_ERROR, inputs);
  const keys = Object.entries(data).filter(([key]) => key.endsWith('.pub'));
  if (keys.length === 0)
    throw new Blocked(VERIFICATION_ERROR, `${title} has no public key. Add one under a name that ends in .pub.`);
  return keys.map(([key, text = '']) => {
    if (parsePublicKey(text)) return text;
    const message = `${key} in ${title} is not an ECDSA, RSA or Ed25519 public key in PEM. Replace it.`;
    throw new Blocked(VERIFICATION_ERROR, message);
  });
}

/** Reads and decodes the Secret that a field names. `reason` is that of the failure if it does not exist. */
async function readSecret(place: Target, field: string, reason: string, inputs: Inputs): Promise<SourceSecret> {
  const title = `Secret ${place.namespace}/${place.name}`;
  const secret = await inputs.read(SECRET_KIND, place);
  if (!secret) throw new Blocked(reason, `${title}, named in ${field}, does not exist. Create it.`);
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
  const ca = data['ca.crt'] || data.caFile;
  const cert = data['tls.crt'] || data.certFile;
  const key = data['tls.key'] || data.keyFile;
  if (!cert !== !key) throw failed(`${title} has only one of tls.crt and tls.key. Add the other.`);
  return ca || cert ? { ca, cert, key } : undefined;
}

function repositoryAccessIn(secret: SourceSecret | undefined): { auth?: BasicAuth; tls?: Tls } {
  if (!secret) return {};
  const [auth, tls] = [basicAuthIn(secret), tlsIn(secret)];
  return auth || tls ? { auth, tls } : lacks(secret, 'username and password');
}

function registryLoginIn(secret: SourceSecret | undefined): RegistryAccess {
  if (!secret) return {};
  const dockerConfigJson = secret.data['.dockerconfigjson'];
  if (dockerConfigJson) return { dockerConfigJson };
  return { auth: basicAuthIn(secret) ?? lacks(secret, '.dockerconfigjson, or username and password') };
}

function gitAccessIn(secret: SourceSecret | undefined, url: string): Partial<GitSource> {
  if (!secret) return {};
  const { identity, known_hosts: knownHosts, password, bearerToken } = secret.data;
  if (url.startsWith('ssh://')) {
    const refusal = `The password of an SSH key, in ${secret.title}, is not supported by Keelson. Use a key without one.`;
    if (password) throw new Stalled('UnsupportedField', refusal);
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
