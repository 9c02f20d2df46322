import { InputError } from '../common/errors.js';
import type { ListenAddress } from '../common/io/socket.js';
import type { Shard } from '../kube/runtime/leader-election.js';
import type { AdmissionMode } from '../policy/policy.js';

const DEFAULT_PORT = 9443;
const EVERY_ADDRESS = /^(0\.0\.0\.0|[0:]*)$/;

interface AdmissionService {
  readonly namespace: string;
  readonly name: string;
  /** The Service's own port. The default is 443. */
  readonly port?: number;
}

export interface AdmissionOptions {
  /** The level for releases whose DriftPolicy sets none. With `off` the webhook still runs, and learns user names. */
  readonly mode: AdmissionMode;
  /** The default is port 9443: on 127.0.0.1, or with `service` on every address. */
  readonly listen?: ListenAddress;
  /** The Service through which the API server calls. Without it, it calls `listen`. */
  readonly service?: AdmissionService;
  /** This pod, in the Service's namespace. While it leads, it alone has the label `keelson.dev/admission=SERVICE`. */
  readonly pod?: string;
  /** A ClusterRole that owns the registration, so that Kubernetes deletes the two together. */
  readonly owner?: string;
}

/** Returns the address to listen on. It throws for options with which the API server could not call. */
export function listenAddressOf({ listen, service, pod }: AdmissionOptions): ListenAddress {
  if (pod !== undefined && !service) throw new InputError('--admission-pod needs --admission-service.');
  if (listen && !service && EVERY_ADDRESS.test(listen.host))
    throw new InputError(
      `The API server cannot call a webhook at ${listen.host || '0.0.0.0'}. Give --admission-listen an address that it can reach, or add --admission-service.`,
    );
  return listen ?? { host: service ? '' : '127.0.0.1', port: DEFAULT_PORT };
}

export interface WatcherIdentity {
  readonly namespace: string | undefined;
  readonly shard: Shard | undefined;
  readonly lease: { readonly namespace: string; readonly name: string } | undefined;
}

/** Names the registration. Replicas and restarts of a watcher share the name, and the chart's RBAC spells it too. */
export function registrationName({ service }: AdmissionOptions, { namespace, shard, lease }: WatcherIdentity): string {
  if (service) return `keelson.${service.namespace}.${service.name}`;
  const scope = namespace === undefined ? 'all' : `in-${namespace}`;
  const share = shard && shard.count > 1 ? [`${shard.index}-of-${shard.count}`] : [];
  return ['keelson', scope, ...(lease ? [lease.namespace, lease.name] : share)].join('.');
}
