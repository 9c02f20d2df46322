import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../common/units.js';
import {
  type ConnectOptions,
  connect,
  type HealOptions,
  type Keelson,
  loadPolicies,
  type ScopeOptions,
} from '../index.js';
import { accessUnderHelm } from './helm-plugin.js';

export interface AccessFlags extends Pick<ConnectOptions, 'kubeconfig' | 'context' | 'as'> {
  readonly asGroup?: string[];
  readonly requestTimeout?: number;
  readonly namespace?: string;
}

export interface ScopeFlags extends AccessFlags {
  readonly allNamespaces?: boolean;
  readonly policy?: string[];
}

export type WriteFlags = Pick<HealOptions, 'trust' | 'ignoreUnreadablePolicies'>;

function repeated(value: string, earlier: string[] = []): string[] {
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

/** Lets one command take a shared flag more than once. `suggested` values are for help and completion. */
export function makeRepeatable(
  command: Command,
  flags: string,
  description: string,
  suggested?: readonly string[],
): Command {
  const option = command.options.find(({ long }) => long === flags.split(' ')[0]);
  if (option) Object.assign(option.argParser(repeated), { flags, description, argChoices: suggested });
  return command;
}

/** Adds kubectl's flags for choosing the cluster, the user and the namespace. */
export function withAccessFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "the namespace that stores the release (default: the context's)")
    .option('--kubeconfig <file>', 'the kubeconfig to use')
    .option('--context <name>', 'the kubeconfig context to use', oneContext)
    .option('--as <user>', 'the user to impersonate')
    .option('--as-group <group>', 'a group to impersonate; repeatable', repeated)
    .option('--request-timeout <duration>', 'how long to wait for each request', duration);
}

/** Adds `--policy`. */
export function withPolicyFlag(command: Command): Command {
  return command.option(
    '--policy <file>',
    'DriftPolicies or HelmReleases: a file, a folder or -; repeatable',
    repeated,
  );
}

/** Adds the flags of a command that takes many releases: those of `withAccessFlags`, `-A` and `--policy`. */
export function withScopeFlags(command: Command): Command {
  const everywhere = new Option('-A, --all-namespaces', 'releases in every namespace').conflicts('namespace');
  return withPolicyFlag(withAccessFlags(command).addOption(everywhere));
}

/** Adds `--only` and `--except`. */
export function withChoiceFlags(command: Command): Command {
  return command
    .option('--only <kind/name[:field]>', 'only this object, or this field of it; repeatable', repeated)
    .option('--except <kind/name[:field]>', 'all but this object, or this field of it; repeatable', repeated);
}

/** Adds the flags of a command that writes to a release's objects. */
export function withWriteFlags(command: Command): Command {
  return command
    .option('--trust <glob>', 'also trust the releases stored in these namespaces; repeatable', commaSeparated)
    .option('--ignore-unreadable-policies', 'write although DriftPolicies, HelmReleases or Releases may not be listed');
}

/** Returns the options for `connect`. When Keelson runs as a Helm plugin, Helm's settings apply. */
export function accessOf({ kubeconfig, context, as, asGroup, requestTimeout }: AccessFlags): ConnectOptions {
  const access = accessUnderHelm({ kubeconfig, context, as, asGroups: asGroup }, process.env);
  return { ...access, timeoutMs: requestTimeout, env: process.env };
}

/** Returns the namespaces that the flags select, and the policies in the files that they name. */
export async function scopeOf({ namespace, allNamespaces, policy = [] }: ScopeFlags): Promise<ScopeOptions> {
  return { namespace, allNamespaces, policies: await loadPolicies(policy) };
}

/** Connects to the cluster, runs `work`, and closes the connection. */
export async function usingCluster<T>(access: ConnectOptions, work: (keelson: Keelson) => Promise<T>): Promise<T> {
  const keelson = await connect(access);
  return work(keelson).finally(() => keelson.close());
}
