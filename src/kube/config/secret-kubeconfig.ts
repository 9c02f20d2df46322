import { type JsonObject, stringAt } from '../../manifest/json.js';
import { LoginError } from '../../util/errors.js';
import type { Connection, Environment } from '../connection.js';
import { connectionFromUntrusted } from './kubeconfig.js';

export interface KubeconfigRef {
  readonly namespace: string;
  readonly name: string;
  /** The first of these that the Secret has holds the kubeconfig. */
  readonly keys: readonly string[];
  /** Set if it names no Secret, but a ConfigMap that describes the cluster. */
  readonly inConfigMap?: boolean;
}

/** What reports call the cluster. */
export function clusterNameOf({ namespace, name, inConfigMap }: KubeconfigRef): string {
  return `${namespace}/${inConfigMap ? 'configmap/' : ''}${name}`;
}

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
