import { LoginError } from '../../common/errors.js';
import type { Environment } from '../../common/io/subprocess.js';
import { type JsonObject, stringAt } from '../../common/json.js';
import type { KubeClient } from '../client.js';
import type { Connection } from '../connection.js';
import { builtIn } from '../resource.js';
import { connectionFromUntrusted } from './kubeconfig.js';

const SERVICE_ACCOUNTS = builtIn('v1', 'ServiceAccount');
const CLOUDS = ['aws', 'azure', 'gcp'];

export interface KubeconfigRef {
  readonly namespace: string;
  readonly name: string;
  /** The first of these that the Secret has holds the kubeconfig. */
  readonly keys: readonly string[];
  /** Set if it names no Secret, but a ConfigMap that describes the cluster. */
  readonly inConfigMap?: boolean;
}

/** Returns the name by which reports call another cluster. */
export function clusterNameOf({ namespace, name, inConfigMap }: KubeconfigRef): string {
  return `${namespace}/${inConfigMap ? 'configmap/' : ''}${name}`;
}

/** Returns the connection that the kubeconfig in a Secret describes. */
export function connectionFromSecret(
  secret: JsonObject | undefined,
  { namespace, name, keys }: KubeconfigRef,
  env: Environment,
): Connection {
  const source = `the Secret ${namespace}/${name}`;
  if (!secret) throw new LoginError(`The kubeconfig is missing: ${source} does not exist. Create it.`);
  const encoded = keys.map((key) => stringAt(secret, 'data', key)).find(Boolean);
  if (!encoded)
    throw new LoginError(
      `The kubeconfig is missing: ${source} has no key ${keys.join(' or ')}. Add it, or name the right key.`,
    );
  return connectionFromUntrusted(Buffer.from(encoded, 'base64'), source, env);
}

/** Another cluster that trusts this one's service account tokens, as the ConfigMap of Flux's `generic` provider has it. */
interface FederatedCluster {
  readonly server: string;
  readonly certificateAuthority: string;
  readonly account: { readonly namespace: string; readonly name: string };
  readonly audiences: readonly string[];
}

/** Reads the cluster that a ConfigMap describes, and throws if Keelson cannot use it. */
export function federatedClusterIn(configMap: JsonObject, { namespace, name }: KubeconfigRef): FederatedCluster {
  const text = (key: string): string => stringAt(configMap, 'data', key) ?? '';
  const refuse = (problem: string): never => {
    throw new LoginError(`The ConfigMap ${namespace}/${name} of spec.kubeConfig.configMapRef ${problem}`);
  };
  const [provider, address, account] = [text('provider'), text('address'), text('serviceAccountName')];
  if (CLOUDS.includes(provider))
    refuse(
      `names the provider ${provider}, which needs a cloud account and is not supported. Use generic, or secretRef.`,
    );
  if (provider !== 'generic') refuse('names no known provider. Set provider to generic.');
  // Flux would send a token of its own account, for any audience and to any address that the ConfigMap names.
  if (!account)
    refuse("has no serviceAccountName, and Keelson's own identity is never sent to another cluster. Name an account.");
  const given = address.includes('://') ? address : `https://${address}`;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol !== 'https:') return refuse("needs an address. Set it to the API server's https:// URL.");
  const audiences = text('audiences')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  return {
    server: url.origin,
    certificateAuthority: text('ca.crt'),
    account: { namespace, name: account },
    audiences: audiences.length > 0 ? audiences : [address],
  };
}

/** Returns the connection that a ConfigMap describes. `home` issues a token whenever the last one runs out. */
export function connectionFromConfigMap(
  configMap: JsonObject | undefined,
  ref: KubeconfigRef,
  env: Environment,
  home: KubeClient,
): Connection {
  const source = `the ConfigMap ${ref.namespace}/${ref.name}`;
  if (!configMap) throw new LoginError(`The cluster's address is missing: ${source} does not exist. Create it.`);
  const { server, certificateAuthority, account, audiences } = federatedClusterIn(configMap, ref);
  const trust = certificateAuthority && {
    'certificate-authority-data': Buffer.from(certificateAuthority).toString('base64'),
  };
  const kubeconfig = {
    clusters: [{ name: ref.name, cluster: { server, ...trust } }],
    contexts: [{ name: ref.name, context: { cluster: ref.name } }],
  };
  const issue = async (): Promise<string> => {
    const request = {
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'TokenRequest',
      metadata: account,
      spec: { audiences: [...audiences] },
    };
    return stringAt(await home.create(SERVICE_ACCOUNTS, request, { subresource: 'token' }), 'status', 'token') ?? '';
  };
  return {
    ...connectionFromUntrusted(Buffer.from(JSON.stringify(kubeconfig)), source, env),
    login: { type: 'issued', account: `${account.namespace}/${account.name}`, issue },
  };
}
