import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../common/units.js';
import { type ConnectOptions, connect, type Keelson, loadPolicies, type ScopeOptions } from '../index.js';
import { accessUnderHelm } from './helm-plugin.js';

export interface AccessFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroup?: string[];
  readonly requestTimeout?: number;
  readonly namespace?: string;
}

export interface ScopeFlags extends AccessFlags {
  readonly allNamespaces?: boolean;
  readonly policy?: string[];
}

export interface WriteFlags extends AccessFlags {
  readonly trust?: string[];
  readonly ignoreUnreadablePolicies?: boolean;
}

function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function commaSeparated(value: string, earlier: string[] = []): string[] {
  const parts = value.split(',').map((part) => part.trim());
  return [...earlier, ...parts.filter(Boolean)];
}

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

export function withAccessFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "the namespace that stores the release (default: the context's)")
    .option('--kubeconfig <file>', 'the kubeconfig to use')
    .option('--context <name>', 'the kubeconfig context to use', oneContext)
    .option('--as <user>', 'the user to impersonate')
    .option('--as-group <group>', 'a group to impersonate; repeatable', repeated)
    .option('--request-timeout <duration>', 'how long to wait for each request', duration);
}

export function withPolicyFlag(command: Command): Command {
  return command.option(
    '--policy <file>',
    'DriftPolicies or HelmReleases: a file, a folder or -; repeatable',
    repeated,
  );
}

export function withScopeFlags(command: Command): Command {
  const everywhere = new Option('-A, --all-namespaces', 'releases in every namespace').conflicts('namespace');
  return withPolicyFlag(withAccessFlags(command).addOption(everywhere));
}

export function withChoiceFlags(command: Command): Command {
  return command
    .option('--only <kind/name[:field]>', 'only this object, or this field of it; repeatable', repeated)
    .option('--except <kind/name[:field]>', 'all but this object, or this field of it; repeatable', repeated);
}

/** For the commands that write to a release's objects. */
export function withWriteFlags(command: Command): Command {
  return command
    .option('--trust <glob>', 'also trust the releases stored in these namespaces; repeatable', commaSeparated)
    .option('--ignore-unreadable-policies', 'write although DriftPolicies, HelmReleases or Releases may not be listed');
}

export function accessOf({ kubeconfig, context, as, asGroup, requestTimeout }: AccessFlags): ConnectOptions {
  const access = accessUnderHelm({ kubeconfig, context, as, asGroups: asGroup }, process.env);
  return { ...access, timeoutMs: requestTimeout, env: process.env };
}

export async function scopeOf({ namespace, allNamespaces, policy = [] }: ScopeFlags): Promise<ScopeOptions> {
  return { namespace, allNamespaces, policies: await loadPolicies(policy) };
}

export async function usingCluster<T>(flags: AccessFlags, work: (keelson: Keelson) => Promise<T>): Promise<T> {
  const keelson = await connect(accessOf(flags));
  try {
    return await work(keelson);
  } finally {
    await keelson.close();
  }
}
