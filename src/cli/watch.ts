import { type Command, InvalidArgumentError, Option } from 'commander';
import { type AdmissionOptions, InputError, type WatchOptions } from '../index.js';
import { OWNER_TYPES, type OwnerName } from '../release/owners/owner-index.js';
import { ClusterCommand, commaSeparated, duration, usingCluster, type WriteFlags, withPolicies } from './options.js';

/** How long the process may outlive its work. */
const LINGER_MS = 5000;

const OWNERS = OWNER_TYPES.map(({ name }) => name);
const OWNER_OBJECTS = [...new Set(OWNER_TYPES.flatMap(({ kinds }) => kinds.map(({ kind }) => kind)))].join(' and ');

/** The flags that have the name and the type of an option of `Keelson.watch`. */
type SharedFlags = Pick<
  WatchOptions,
  'mode' | 'listen' | 'shard' | 'reportOwner' | 'auditLog' | 'notify' | 'defaultServiceAccount' | 'remoteClusters'
>;
interface WatchFlags extends WriteFlags, SharedFlags {
  readonly ui?: boolean;
  readonly uiHost?: string[];
  readonly admission?: AdmissionOptions['mode'];
  readonly admissionListen?: AdmissionOptions['listen'];
  readonly admissionService?: AdmissionOptions['service'];
  readonly admissionPod?: string;
  readonly admissionOwner?: string;
  readonly manage?: OwnerName[];
  readonly crossNamespaceRefs: boolean;
  readonly helm?: string;
  readonly leaderElect?: boolean;
  readonly leaderElectNamespace?: string;
  readonly leaderElectId?: string;
  readonly leaseDuration?: number;
  readonly fightLimit?: number;
  readonly fightWindow?: number;
  readonly fightPause?: number;
  readonly resync?: number;
  readonly logLevel: string;
  readonly logFormat?: 'text' | 'json';
}

/** Defines `keelson watch`. */
export function watchCommand(): Command {
  return new ClusterCommand('watch')
    .description('guard releases until stopped, and report or undo drift as it happens')
    .scopeFlags()
    .writeFlags()
    .oneOf('--mode <mode>', 'default: policy, which warns except where a DriftPolicy says heal, or under --manage', [
      'warn',
      'policy',
      'heal',
    ])
    .addOption(
      new Option('--listen <host:port>', 'where to serve /healthz, /readyz and /metrics')
        .argParser(address)
        .default(address('127.0.0.1:8080'), '127.0.0.1:8080'),
    )
    .option('--ui', 'also serve a live, read-only page at / of --listen; it has no login')
    .option('--ui-host <name>', 'with --ui: another host name that the page answers to; repeatable', hostNames)
    .oneOf('--admission <level>', 'run a webhook that names users, and warns of or refuses writes that make drift', [
      'off',
      'warn',
      'deny',
    ])
    .option(
      '--admission-listen <host:port>',
      'where the webhook listens (default: 127.0.0.1:9443; with a Service, :9443)',
      address,
    )
    .option(
      '--admission-service <ns/name[:port]>',
      'the Service through which the API server calls the webhook',
      service,
    )
    .option('--admission-pod <name>', 'this pod, to be labelled for that Service while it leads')
    .option('--admission-owner <clusterrole>', "have the webhook's registration deleted with this ClusterRole")
    .option('--report-owner <clusterrole>', 'have the DriftReports deleted with this ClusterRole')
    .option('--audit-log <file>', 'append one JSON line for all that happens to a release; - is standard output')
    .option('--notify <file>', 'tell the Slack, Teams and webhook receivers that this file lists')
    .option('--manage <apis>', `also run ${OWNER_OBJECTS} objects: any of ${OWNERS.join(',')}`, ownerNames)
    .option(
      '--default-service-account <name>',
      `the account to write as for ${OWNER_OBJECTS} objects that name none`,
      accountName,
    )
    .option(
      '--remote-clusters <glob>',
      'let objects in these namespaces name other clusters; repeatable',
      commaSeparated,
    )
    .option('--no-cross-namespace-refs', 'with --manage: refuse references to objects in other namespaces')
    .option('--helm <program>', 'with --manage: the helm program, 3 or 4 (default: helm)')
    .option('--shard <i/n>', 'guard one of N shares of the namespaces; needs -A', shard)
    .option('--leader-elect', 'guard only while holding a Lease')
    .option('--leader-elect-namespace <name>', "the Lease's namespace (default: the context's)")
    .option('--leader-elect-id <name>', "the Lease's name (default: keelson)")
    .option('--lease-duration <duration>', 'how long a standby waits for a silent leader (default: 15s)', duration)
    .option(
      '--fight-limit <count>',
      'heals of one field within the window before it is contested (default: 3)',
      positiveInteger,
    )
    .option(
      '--fight-window <duration>',
      'the time within which heals count towards --fight-limit (default: 5m)',
      duration,
    )
    .option(
      '--fight-pause <duration>',
      'the first wait on a contested field; it doubles, up to an hour (default: 1m)',
      duration,
    )
    .option('--resync <duration>', 'how often to list everything again, as a safety net (default: 1h)', duration)
    .oneOf('--log-level <level>', 'the least severe level to log', ['debug', 'info', 'warn', 'error'], 'info')
    .oneOf('--log-format <format>', 'default: text on a terminal, else json', ['text', 'json'])
    .action(watch);
}

async function watch(flags: WatchFlags): Promise<void> {
  const lease = { namespace: flags.leaderElectNamespace, name: flags.leaderElectId, leaseMs: flags.leaseDuration };
  if (!flags.leaderElect && Object.values(lease).some(Boolean))
    throw new InputError('The Lease options need --leader-elect.');
  const managing = { noCrossNamespaceRefs: !flags.crossNamespaceRefs, helm: flags.helm };
  if (!flags.manage && Object.values(managing).some(Boolean))
    throw new InputError('--no-cross-namespace-refs and --helm need --manage.');
  if (flags.uiHost && !flags.ui) throw new InputError('--ui-host needs --ui.');
  const webhook = {
    listen: flags.admissionListen,
    service: flags.admissionService,
    pod: flags.admissionPod,
    owner: flags.admissionOwner,
  };
  const [webhookFlag] = Object.entries(webhook).find(([, value]) => value !== undefined) ?? [];
  if (webhookFlag && !flags.admission) throw new InputError(`--admission-${webhookFlag} needs --admission.`);
  const options = await withPolicies(flags);
  const log = (await import('./log.js')).createLogger(flags.logLevel, flags.logFormat);
  const stop = new AbortController();
  // A second signal ends the process at once, as if there were no handler.
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  await usingCluster(flags, (keelson) =>
    keelson.watch({
      ...options,
      log,
      resyncMs: flags.resync,
      signal: stop.signal,
      ui: flags.ui ? { hosts: flags.uiHost } : undefined,
      admission: flags.admission && { ...webhook, mode: flags.admission },
      manage: flags.manage && { ...managing, apis: flags.manage },
      leaderElection: flags.leaderElect ? lease : undefined,
      fights: { limit: flags.fightLimit, windowMs: flags.fightWindow, pauseMs: flags.fightPause },
    }),
  ).finally(endDespiteBlockedWrites);
  log.info({}, 'Stopped.');
}

function address(text: string): WatchFlags['listen'] {
  const [, host, port] = /^\[?([^[\]]*)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (host === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Write HOST:PORT, such as 127.0.0.1:8080.');
  return { host, port: Number(port) };
}

function service(text: string): AdmissionOptions['service'] {
  const [, namespace, name, port] = /^([a-z\d-]{1,63})\/([a-z\d-]{1,63})(?::([1-9]\d*))?$/.exec(text) ?? [];
  if (!namespace || !name || Number(port) > 65_535)
    throw new InvalidArgumentError('Write NAMESPACE/NAME, and add :PORT if the port of the Service is not 443.');
  return { namespace, name, port: port ? Number(port) : undefined };
}

function hostNames(text: string, earlier: string[] = []): string[] {
  if (!/^[\w.-]+(,[\w.-]+)*$/.test(text))
    throw new InvalidArgumentError('Write a host name with no scheme, port or wildcard, such as keelson.example.com.');
  return commaSeparated(text, earlier);
}

function accountName(text: string): string {
  if (/^[a-z\d]([a-z\d.-]*[a-z\d])?$/.test(text)) return text;
  throw new InvalidArgumentError('Write the name of a ServiceAccount, without a namespace.');
}

function ownerNames(text: string, earlier: OwnerName[] = []): OwnerName[] {
  const named = commaSeparated(text, earlier);
  if (named.length > 0 && named.every((name) => OWNERS.some((owner) => owner === name)))
    return OWNERS.filter((owner) => named.includes(owner));
  throw new InvalidArgumentError(`Write ${OWNERS.join(', ')} or ${OWNERS.join(',')}.`);
}

function shard(text: string): WatchFlags['shard'] {
  const [, index, count] = (/^(\d+)\/([1-9]\d*)$/.exec(text) ?? []).map(Number);
  if (index === undefined || count === undefined || index > count)
    throw new InvalidArgumentError('Write I/N, such as 0/2 and 1/2 for two shards.');
  // People count from 0 or from 1, and either way the shards cover everything once.
  return { index: index % count, count };
}

function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Write a whole number above zero.');
  return Number(text);
}

/** A write to a full pipe or a lost disk keeps the process alive, and even `process.exit` waits for a file. A signal does not. */
function endDespiteBlockedWrites(): void {
  setTimeout(() => process.removeAllListeners('SIGTERM').kill(process.pid, 'SIGTERM'), LINGER_MS).unref();
}
