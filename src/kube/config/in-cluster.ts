import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { proxyFromEnvironment } from '../../http/proxy.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import type { Connection, Environment } from '../connection.js';

export const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The pod's own service account, or undefined outside a pod. */
export function inClusterConnection(env: Environment, directory: string): Connection | undefined {
  const namespace = inClusterNamespace(env, directory);
  if (namespace === undefined) return undefined;
  const host = env.KUBERNETES_SERVICE_HOST;
  const server = `https://${host?.includes(':') ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT}`;
  if (!URL.canParse(server)) {
    throw new KeelsonError(`${server} is not a URL. Correct KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT.`);
  }
  return {
    server,
    context: 'in-cluster',
    namespace,
    certificateAuthority: readIfPresent(join(directory, 'ca.crt')),
    proxyUrl: proxyFromEnvironment(new URL(server), env),
    login: { type: 'token-file', path: join(directory, 'token') },
  };
}

export function inClusterNamespace(env: Environment, directory: string): string | undefined {
  const inPod = env.KUBERNETES_SERVICE_HOST && env.KUBERNETES_SERVICE_PORT && existsSync(join(directory, 'token'));
  if (!inPod) return undefined;
  return env.POD_NAMESPACE || readIfPresent(join(directory, 'namespace'))?.trim() || 'default';
}

function readIfPresent(path: string): string | undefined {
  try {
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw new KeelsonError(`Cannot read the pod's service account (${messageOf(error)}). Check the volume's mode.`);
  }
}
