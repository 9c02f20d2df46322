import { Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../common/units.js';
import { type ConnectOptions, connect, type HealOptions, type Keelson, loadPolicies, type Policy } from '../index.js';
import { type Access, accessUnderHelm } from './helm-plugin.js';
import { FORMATS } from './output.js';

export interface AccessFlags extends Access {
  readonly requestTimeout?: number;
}

export interface ScopeFlags extends AccessFlags {
  readonly allNamespaces?: boolean;
  readonly policy?: string[];
}

export type WriteFlags = ScopeFlags & Pick<HealOptions, 'trust' | 'ignoreUnreadablePolicies'>;

/** Parses a flag that may be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Parses a flag that may be repeated, and may hold several values with commas between them. */
export function commaSeparated(value: string, earlier: string[] = []): string[] {
  const parts = value.split(',').map((part) => part.trim());
  return [...earlier, ...parts.filter(Boolean)];
}

/** Parses a flag such as `1h30m` into milliseconds. */
export function duration(text: string): number {
  const milliseconds = parseDuration(text);
  if (!milliseconds)
    throw new InvalidArgumentError('Write a duration above zero with its unit, such as 30s, 5m or 1h30m.');
  return milliseconds;
}

function oneContext(name: string, earlier: string | undefined): string {
  if (earlier !== undefined && earlier !== name) throw new InvalidArgumentError('Only diff takes several contexts.');
  return name;
}

/** Defines a command that talks to a cluster. Its methods add the flags that such commands share. */
export class ClusterCommand extends Command {
  /** Adds kubectl's flags for choosing the cluster, the user and the namespace. */
  accessFlags(): this {
    return this.option('-n, --namespace <name>', "the namespace that stores the release (default: the context's)")
      .option('--kubeconfig <file>', 'the kubeconfig to use')
      .option('--context <name>', 'the kubeconfig context to use', oneContext)
      .option('--as <user>', 'the user to impersonate')
      .option('--as-group <group>', 'a group to impersonate; repeatable', repeated)
      .option('--request-timeout <duration>', 'how long to wait for each request (default: 30s)', duration);
  }

  allNamespacesFlag(): this {
    return this.addOption(new Option('-A, --all-namespaces', 'releases in every namespace').conflicts('namespace'));
  }

  policyFlag(): this {
    return this.option('--policy <file>', 'DriftPolicies or HelmReleases: a file, a folder or -; repeatable', repeated);
  }

  /** Adds the flags of a command that takes many releases. */
  scopeFlags(): this {
    return this.accessFlags().allNamespacesFlag().policyFlag();
  }

  /** Adds `--only` and `--except`. */
  choiceFlags(): this {
    this.option('--only <kind/name[:field]>', 'only this object, or this field of it; repeatable', repeated);
    this.option('--except <kind/name[:field]>', 'all but this object, or this field of it; repeatable', repeated);
    return this;
  }

  /** Adds `--output` and `--verbose`. `verbose` is the help text of the latter. */
  outputFlags(verbose = 'list each note and exemption with its reason'): this {
    this.oneOf('-o, --output <format>', 'the format of the report', FORMATS, 'text');
    return this.option('-v, --verbose', verbose);
  }

  /** Adds the flags of a command that writes to a release's objects. */
  writeFlags(): this {
    this.option('--trust <glob>', 'also trust the releases stored in these namespaces; repeatable', commaSeparated);
    const help = 'write although DriftPolicies, HelmReleases or Releases may not be listed';
    return this.option('--ignore-unreadable-policies', help);
  }

  /** Adds a flag that takes one of a few values. */
  oneOf(flags: string, description: string, choices: readonly string[], defaultValue?: string): this {
    return this.addOption(new Option(flags, description).choices(choices).default(defaultValue));
  }

  /** Lets this command take a shared flag more than once. `suggested` values are for help and completion. */
  makeRepeatable(flags: string, description: string, suggested?: readonly string[]): this {
    const option = this.options.find(({ long }) => long === flags.split(' ')[0]);
    if (option) Object.assign(option.argParser(repeated), { flags, description, argChoices: suggested });
    return this;
  }
}

/** Returns the options for `connect`. When Keelson runs as a Helm plugin, Helm's settings apply. */
export function accessOf(flags: AccessFlags): ConnectOptions {
  const { kubeconfig, context, as, asGroup } = accessUnderHelm(flags, process.env);
  return { kubeconfig, context, as, asGroups: asGroup, timeoutMs: flags.requestTimeout, env: process.env };
}

/** Adds the policies in the files of `--policy` to the flags, most of which are named as the library's options are. */
export async function withPolicies<T extends Pick<ScopeFlags, 'policy'>>(
  flags: T,
): Promise<T & { policies: Policy[] }> {
  return { ...flags, policies: await loadPolicies(flags.policy ?? []) };
}

/** Connects to the cluster that the flags name, runs `work`, and closes the connection. */
export async function usingCluster<T>(
  flags: AccessFlags & Pick<ConnectOptions, 'signal'>,
  work: (keelson: Keelson) => Promise<T>,
): Promise<T> {
  const keelson = await connect({ ...accessOf(flags), signal: flags.signal });
  return work(keelson).finally(() => keelson.close());
}
