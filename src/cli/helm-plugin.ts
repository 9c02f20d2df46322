import { delimiter } from 'node:path';
import type { Command } from 'commander';
import { InputError } from '../common/errors.js';
import type { Environment } from '../common/io/subprocess.js';
import type { ConnectOptions } from '../index.js';

/** The flags that name a cluster, a user and a namespace. Helm has a variable for each. */
export interface Access extends Pick<ConnectOptions, 'kubeconfig' | 'context' | 'as'> {
  readonly asGroup?: string[];
  readonly namespace?: string;
}

interface HelmVariable {
  readonly variable: string;
  readonly flag: string;
  /** What Helm passes when nobody has set it, and other values that change nothing. */
  readonly harmless?: RegExp;
  readonly advice?: string;
}

/** The flags for which Helm has another name. */
export const RENAMED_FLAGS = [
  { key: 'context', flag: '--context', helmFlag: '--kube-context' },
  { key: 'as', flag: '--as', helmFlag: '--kube-as-user' },
  { key: 'asGroup', flag: '--as-group', helmFlag: '--kube-as-group' },
] as const;

const IN_KUBECONFIG = 'Put the setting in a kubeconfig, and choose that with --kubeconfig or --kube-context.';
const UNSET = 'Unset it for this command.';

/** With these, helm talks to another server, or as another user, than its kubeconfig says. */
const OVERRIDING_KUBECONFIG: readonly HelmVariable[] = [
  { variable: 'HELM_KUBEAPISERVER', flag: '--kube-apiserver' },
  { variable: 'HELM_KUBETOKEN', flag: '--kube-token' },
];
const UNSUPPORTED: readonly HelmVariable[] = [
  ...OVERRIDING_KUBECONFIG,
  { variable: 'HELM_KUBECAFILE', flag: '--kube-ca-file' },
  { variable: 'HELM_KUBETLS_SERVER_NAME', flag: '--kube-tls-server-name' },
  { variable: 'HELM_KUBEINSECURE_SKIP_TLS_VERIFY', flag: '--kube-insecure-skip-tls-verify', harmless: /^false$/ },
  { variable: 'HELM_QPS', flag: '--qps', harmless: /^0(\.0+)?$/, advice: UNSET },
  { variable: 'HELM_BURST_LIMIT', flag: '--burst-limit', harmless: /^100$/, advice: UNSET },
];

/** Another plugin may run Keelson too, and then passes flags of its own. */
function isHelmPlugin(env: Environment): boolean {
  return env.HELM_PLUGIN_NAME === 'keelson';
}

/** Returns Helm's cluster and identity when Keelson runs as its plugin. Helm passes its own flags as variables. */
export function accessUnderHelm(own: Access, env: Environment): Access {
  if (!isHelmPlugin(env)) return own;
  refuseIfSet(UNSUPPORTED, env, 'The plugin');
  // Mixing the two sets would, for one, pair the namespace of Helm's context with the cluster of another.
  for (const { key, flag, helmFlag } of RENAMED_FLAGS)
    if (own[key] !== undefined) throw new InputError(`Under Helm, write ${helmFlag} instead of ${flag}.`);
  // Helm's --kubeconfig arrives as KUBECONFIG. A mistyped one must fail, not fall back on a pod's own cluster.
  const onlyFile = env.KUBECONFIG?.includes(delimiter) ? undefined : env.KUBECONFIG;
  return { kubeconfig: own.kubeconfig ?? (onlyFile || undefined), ...helmsAccess(env) };
}

/** Returns the cluster, namespace and user that `helm upgrade` would use. As with helm, flags win over variables. */
export function placeOfUpgrade(own: Access, env: Environment): Access {
  if (isHelmPlugin(env)) return own;
  refuseIfSet(OVERRIDING_KUBECONFIG, env, 'plan');
  const helms = helmsAccess(env);
  return {
    kubeconfig: own.kubeconfig,
    namespace: own.namespace ?? (env.HELM_NAMESPACE || undefined),
    context: own.context ?? helms.context,
    as: own.as ?? helms.as,
    asGroup: own.asGroup ?? helms.asGroup,
  };
}

function helmsAccess(env: Environment): Access {
  return {
    context: env.HELM_KUBECONTEXT || undefined,
    as: env.HELM_KUBEASUSER || undefined,
    asGroup: env.HELM_KUBEASGROUPS ? env.HELM_KUBEASGROUPS.split(',') : undefined,
  };
}

function refuseIfSet(variables: readonly HelmVariable[], env: Environment, who: string): void {
  for (const { variable, flag, harmless, advice = IN_KUBECONFIG } of variables) {
    const value = env[variable];
    if (value && !harmless?.test(value))
      throw new InputError(`${who} cannot follow Helm's ${variable} (${flag}). ${advice}`);
  }
}

/** Returns the helm program that runs Keelson as its plugin, if one does. */
export function helmUnderHelm(env: Environment): string | undefined {
  return (isHelmPlugin(env) && env.HELM_BIN) || undefined;
}

/** Gives every command Helm's namespace and flag names, when Keelson runs as a Helm plugin. */
export function followHelm(program: Command, env: Environment): void {
  if (!isHelmPlugin(env)) return;
  program
    .name('helm keelson')
    .addHelpText(
      'afterAll',
      '\nUnder Helm, write --kube-context, --kube-as-user and --kube-as-group for --context, --as and --as-group.',
    )
    .hook('preAction', (_, command) => {
      // `accessUnderHelm` sees no context when there are several.
      if ([command.getOptionValue('context')].flat().length > 1)
        throw new InputError(
          'Under Helm, name one cluster with --kube-context. For several --context flags, run keelson itself.',
        );
      // Helm always passes a namespace, asked for or not, so -A has to win over it.
      if (env.HELM_NAMESPACE && !command.getOptionValue('allNamespaces') && !command.getOptionValue('namespace'))
        command.setOptionValueWithSource('namespace', env.HELM_NAMESPACE, 'env');
    });
}
