import { basename } from 'node:path';
import { LoginError } from '../../util/errors.js';
import type { ClientCertificate, Environment, ExecLogin, Impersonation, Login, OidcConfig } from '../connection.js';
import type { Entry } from './kubeconfig-file.js';

const EXEC_V1 = 'client.authentication.k8s.io/v1';

export function clientCertificateOf(user: Entry): ClientCertificate | undefined {
  const cert = user.pem('client-certificate');
  if (cert === undefined) return undefined;
  return { cert, key: user.pem('client-key') ?? user.fail('client-certificate needs a client-key. Add it.') };
}

export function loginOf(name: string, user: Entry, cluster: Entry, env: Environment): Login | undefined {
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

/** Each flag replaces only its own kubeconfig key. */
export function impersonationOf(
  user: Entry | undefined,
  flags: { readonly as?: string; readonly asGroups?: readonly string[] },
): Impersonation | undefined {
  const name = flags.as || user?.text('as');
  const uid = user?.text('as-uid');
  const groups = flags.asGroups?.length ? flags.asGroups : (user?.texts('as-groups') ?? []);
  const extras = user?.child('as-user-extra');
  const extra = extras ? Object.keys(extras.value).map((key) => [key, extras.texts(key)] as const) : [];
  if (name) return { user: name, uid, groups, extra: Object.fromEntries(extra) };
  if (!uid && groups.length === 0 && extra.length === 0) return undefined;
  throw new LoginError('Impersonating a group, UID or extra needs a user too. Pass --as, or set "as" on the user.');
}

export function oidcConfigOf(user: Entry): OidcConfig {
  const provider = user.child('auth-provider');
  const name = provider.text('name');
  if (name !== 'oidc') {
    provider.fail(
      `auth-provider "${name}" is not supported, nor is it by kubectl. Use your provider's exec plugin (gke-gcloud-auth-plugin, kubelogin).`,
    );
  }
  const config = provider.child('config');
  return {
    idToken: config.text('id-token'),
    refreshToken: config.text('refresh-token'),
    issuer: config.text('idp-issuer-url'),
    clientId: config.text('client-id'),
    clientSecret: config.text('client-secret'),
    authorityFile: config.text('idp-certificate-authority'),
    authorityData: config.text('idp-certificate-authority-data'),
  };
}

function execLogin(exec: Entry, cluster: Entry, inheritedEnv: Environment): ExecLogin {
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
    env: Object.fromEntries(variables),
    inheritedEnv: { ...inheritedEnv },
    interactiveMode,
    provideClusterInfo: exec.flag('provideClusterInfo'),
    clusterConfig: extension?.value.extension,
    installHint: exec.text('installHint'),
  };
}
