// kube/config/ finds the cluster and the login as kubectl does. Start with `loadConnection` in this file.
// credentials.ts then keeps the login fresh, through an exec plugin or an OIDC issuer if need be.
import { existsSync, readFileSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { LoginError, messageOf } from '../../common/errors.js';
import { checkedProxyUrl, proxyFromEnvironment } from '../../common/io/socket.js';
import type { Environment } from '../../common/io/subprocess.js';
import type { ClientCertificate, Connection, ExecLogin, Impersonation, Login } from '../connection.js';
import { type Entry, type Kubeconfig, mergeKubeconfigs, oidcConfigOf, parseKubeconfig } from './kubeconfig-file.js';

const EXEC_V1 = 'client.authentication.k8s.io/v1';
const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';
const LOCAL_ACCESS_KEYS = [
  'exec',
  'auth-provider',
  'tokenFile',
  'client-certificate',
  'client-key',
  'certificate-authority',
];

export interface AccessOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroups?: readonly string[];
  readonly env: Environment;
  /** Where a pod's service account is mounted, if not in the usual place. */
  readonly serviceAccountDirectory?: string;
}

/** Finds the cluster and the credentials that kubectl would use. */
export async function loadConnection(options: AccessOptions): Promise<Connection> {
  const { env, serviceAccountDirectory = SERVICE_ACCOUNT_DIRECTORY } = options;
  const candidates = candidatePaths(options);
  const paths = options.kubeconfig ? candidates : candidates.filter((path) => existsSync(path));
  const config = mergeKubeconfigs(paths.map(readKubeconfig));
  const context = options.context || config.currentContext;
  if (context && paths.length > 0) {
    return connectionOf(config, context, options, inClusterNamespace(env, serviceAccountDirectory));
  }
  const inCluster = context ? undefined : inClusterConnection(env, serviceAccountDirectory);
  if (inCluster) return { ...inCluster, impersonation: impersonationOf(undefined, options) };
  if (paths.length > 0) {
    throw new LoginError(
      `No current context is set in ${config.source}. Pass --context, or run "kubectl config use-context". ${listContexts(config)}`,
    );
  }
  const where = candidates.length > 0 ? `at ${candidates.join(', ')}` : '(neither KUBECONFIG nor HOME is set)';
  const inPod = env.KUBERNETES_SERVICE_HOST ? ' In a pod, set automountServiceAccountToken: true.' : '';
  throw new LoginError(`No kubeconfig found ${where}. Pass --kubeconfig or set KUBECONFIG.${inPod}`);
}

/**
 * Reads a kubeconfig that someone else wrote, such as one in a Secret. It can neither run a program nor read a file.
 * `env` is used only to choose a proxy.
 */
export function connectionFromUntrusted(bytes: Uint8Array, source: string, env: Environment = {}): Connection {
  const config = parseKubeconfig(bytes, source);
  for (const entry of [...config.clusters.values(), ...config.users.values()]) {
    const key = LOCAL_ACCESS_KEYS.find((candidate) => entry.has(candidate));
    if (key) {
      entry.fail(`${key} is refused here, since it would run a program or read a file. Use token or the *-data keys.`);
    }
  }
  const context = config.currentContext ?? (config.contexts.size === 1 ? [...config.contexts.keys()][0] : undefined);
  if (context === undefined) throw new LoginError(`${source} has no current-context. Set it. ${listContexts(config)}`);
  return { ...connectionOf(config, context, { env }), remote: true };
}

function candidatePaths({ kubeconfig, env }: AccessOptions): string[] {
  if (kubeconfig) return [resolve(kubeconfig)];
  if (env.KUBECONFIG)
    return [...new Set(env.KUBECONFIG.split(delimiter).flatMap((path) => (path ? resolve(path) : [])))];
  const paths = [
    ...new Set([env.HOME, env.USERPROFILE].flatMap((home) => (home ? join(home, '.kube', 'config') : []))),
  ];
  return paths[0] && existsSync(paths[0]) ? [paths[0]] : paths;
}

function readKubeconfig(path: string): Kubeconfig {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new LoginError(`Cannot read the kubeconfig ${path} (${messageOf(error)}). Check --kubeconfig or KUBECONFIG.`);
  }
  return parseKubeconfig(bytes, path);
}

function connectionOf(config: Kubeconfig, name: string, options: AccessOptions, podNamespace?: string): Connection {
  const context = config.contexts.get(name);
  if (!context) throw new LoginError(`Context "${name}" is not in ${config.source}. ${listContexts(config)}`);
  const lookUp = (kind: string, entries: ReadonlyMap<string, Entry>): Entry =>
    entries.get(context.text(kind) ?? '') ??
    context.fail(`${kind} "${context.text(kind) ?? ''}" is not defined. Add it, or choose another context.`);
  const cluster = lookUp('cluster', config.clusters);
  const server = serverOf(cluster);
  const secure = server.protocol === 'https:';
  const user =
    secure && context.has('user') ? lookUp('user', config.users) : config.users.get(context.text('user') ?? '');
  const certificateAuthority = cluster.pem('certificate-authority');
  const insecureSkipTlsVerify = cluster.flag('insecure-skip-tls-verify');
  if (certificateAuthority && insecureSkipTlsVerify) {
    cluster.fail('both a certificate authority and insecure-skip-tls-verify are set. Remove one.');
  }
  const proxyUrl = cluster.text('proxy-url');
  return {
    server: server.origin + server.pathname.replace(/\/+$/, ''),
    context: name,
    namespace: context.text('namespace') ?? podNamespace ?? 'default',
    certificateAuthority,
    tlsServerName: cluster.text('tls-server-name'),
    insecureSkipTlsVerify,
    proxyUrl: proxyUrl
      ? checkedProxyUrl(proxyUrl, `${cluster.source}: ${cluster.label}: proxy-url`)
      : proxyFromEnvironment(server, options.env),
    disableCompression: cluster.flag('disable-compression'),
    // As in kubectl, credentials never travel over plain HTTP.
    clientCertificate: secure && user ? clientCertificateOf(user) : undefined,
    login: secure && user ? loginOf(context.text('user') ?? '', user, cluster, options.env) : undefined,
    impersonation: impersonationOf(user, options),
  };
}

function serverOf(cluster: Entry): URL {
  const text = cluster.text('server') ?? cluster.fail('no server is set. Add its URL.');
  const url = text.includes('://') ? text : `https://${text}`;
  return /^https?:/i.test(url) && URL.canParse(url) ? new URL(url) : cluster.fail('server must be an http(s) URL.');
}

/** Returns a user's client certificate and key, if there are any. */
function clientCertificateOf(user: Entry): ClientCertificate | undefined {
  const cert = user.pem('client-certificate');
  if (cert === undefined) return undefined;
  return { cert, key: user.pem('client-key') ?? user.fail('client-certificate needs a client-key. Add it.') };
}

/** Returns the way in which a user logs in, other than by a client certificate. */
function loginOf(name: string, user: Entry, cluster: Entry, env: Environment): Login | undefined {
  const [token, path, username] = [user.text('token'), user.path('tokenFile'), user.text('username')];
  if ((token || path) && username) user.fail('both a token and a username are set. Remove one.');
  if (user.has('exec') && user.has('auth-provider')) user.fail('both exec and auth-provider are set. Remove one.');
  if (path) return { type: 'token-file', path, fallback: token };
  if (token) return { type: 'token', token };
  if (username) return { type: 'basic', username, password: user.text('password') ?? '' };
  if (user.has('auth-provider'))
    return { type: 'oidc', kubeconfig: user.source, user: name, config: oidcConfigOf(user), env: { ...env } };
  // As in kubectl, a plugin runs only when the user has no other credentials.
  const hasCertificate = user.has('client-certificate') || user.has('client-certificate-data');
  return user.has('exec') && !hasCertificate ? execLogin(user.child('exec'), cluster, env) : undefined;
}

function execLogin(exec: Entry, cluster: Entry, env: Environment): ExecLogin {
  const command = exec.text('command') ?? exec.fail('exec needs a command.');
  const apiVersion = exec.text('apiVersion');
  if (apiVersion !== EXEC_V1 && apiVersion !== `${EXEC_V1}beta1`) {
    exec.fail(`exec apiVersion must be ${EXEC_V1} or v1beta1. Update the plugin and write the kubeconfig again.`);
  }
  const interactiveMode = exec.text('interactiveMode') ?? 'IfAvailable';
  if (interactiveMode !== 'Never' && interactiveMode !== 'IfAvailable' && interactiveMode !== 'Always') {
    exec.fail('exec interactiveMode must be Never, IfAvailable or Always.');
  }
  const variables = exec
    .children('env')
    .map((item) => [item.text('name') ?? item.fail('each exec env item needs a name.'), item.text('value') ?? '']);
  const extension = cluster
    .children('extensions')
    .find((item) => item.text('name') === 'client.authentication.k8s.io/exec');
  return {
    type: 'exec',
    apiVersion,
    // A bare name is looked up in PATH.
    command: basename(command) === command ? command : (exec.path('command') ?? command),
    args: exec.texts('args'),
    env: { ...env, ...Object.fromEntries(variables) },
    interactiveMode,
    provideClusterInfo: exec.flag('provideClusterInfo'),
    clusterConfig: extension?.value.extension,
    installHint: exec.text('installHint'),
  };
}

/** Returns whom to impersonate. Each flag replaces only its own kubeconfig key. */
function impersonationOf(user: Entry | undefined, flags: AccessOptions): Impersonation | undefined {
  const name = flags.as || user?.text('as');
  const uid = user?.text('as-uid');
  const groups = flags.asGroups?.length ? flags.asGroups : (user?.texts('as-groups') ?? []);
  const extras = user?.child('as-user-extra');
  const extra = extras ? Object.keys(extras.value).map((key) => [key, extras.texts(key)] as const) : [];
  if (name) return { user: name, uid, groups, extra: Object.fromEntries(extra) };
  if (!uid && groups.length === 0 && extra.length === 0) return undefined;
  throw new LoginError('Impersonating a group, UID or extra needs a user too. Pass --as, or set "as" on the user.');
}

function listContexts({ contexts }: Kubeconfig): string {
  return contexts.size > 0 ? `Contexts: ${[...contexts.keys()].sort().join(', ')}.` : 'It defines no contexts.';
}

/** Returns the connection of the pod's own service account, or undefined outside a pod. */
function inClusterConnection(env: Environment, directory: string): Connection | undefined {
  const namespace = inClusterNamespace(env, directory);
  if (namespace === undefined) return undefined;
  const host = env.KUBERNETES_SERVICE_HOST;
  const server = `https://${host?.includes(':') ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT}`;
  if (!URL.canParse(server)) {
    throw new LoginError(`${server} is not a URL. Correct KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT.`);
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

function inClusterNamespace(env: Environment, directory: string): string | undefined {
  const inPod = env.KUBERNETES_SERVICE_HOST && env.KUBERNETES_SERVICE_PORT && existsSync(join(directory, 'token'));
  if (!inPod) return undefined;
  return env.POD_NAMESPACE || readIfPresent(join(directory, 'namespace'))?.trim() || 'default';
}

function readIfPresent(path: string): string | undefined {
  try {
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw new LoginError(`Cannot read the pod's service account (${messageOf(error)}). Check the volume's mode.`);
  }
}
