import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { AdmissionOptions } from '../admission/options.js';
import type { TrailOptions } from '../audit/index.js';
import { InputError } from '../common/errors.js';
import type { ListenAddress } from '../common/io/socket.js';
import type { Logger } from '../common/logger.js';
import { KubeClient } from '../kube/client.js';
import { connectionFromConfigMap, connectionFromSecret } from '../kube/config/remote-cluster.js';
import type { Connection, Environment } from '../kube/connection.js';
import { collectionPath, SECRETS } from '../kube/resource.js';
import { type Component, Components } from '../kube/runtime/component.js';
import { lead, leaseNameFor, type Shard } from '../kube/runtime/leader-election.js';
import type { ManageOptions } from '../manage/index.js';
import type { Policy } from '../policy/policy.js';
import type { TrustOptions } from '../release/owners/owner-index.js';
import type { WriteOptions } from '../release/permit.js';
import { type FightRules, fightRules } from './guard/object-state.js';
import { Leader } from './leader.js';
import { Metrics } from './publish/metrics.js';
import { logEvents } from './publish/notices.js';
import { type Reply, StatusServer } from './status-server.js';
import { RecentHeals, uiRoutes } from './ui.js';

const DEFAULT_RESYNC_MS = 3_600_000;
const DEFAULT_LEASE_MS = 15_000;
/** How long corrections under way may take to finish on a clean stop. */
const GRACE_MS = 10_000;

export interface ControllerOptions extends WriteOptions, TrustOptions, TrailOptions {
  /** Without it the mode is `warn`, except where a DriftPolicy says `heal`. */
  readonly mode?: 'warn' | 'heal';
  readonly policies?: readonly Policy[];
  /** The ServiceAccount, in its own namespace, to write as for a HelmRelease or a Release that names none. */
  readonly defaultServiceAccount?: string;
  /** Where to serve probes and metrics. Without it nothing is served. */
  readonly listen?: ListenAddress;
  /** Also serve the live page there. `hosts` are further names that it answers to. */
  readonly ui?: { readonly hosts?: readonly string[] };
  readonly leaderElection?: { readonly namespace?: string; readonly name?: string; readonly leaseMs?: number };
  /** Also run the webhook that warns of, or refuses, a write that makes drift. */
  readonly admission?: AdmissionOptions;
  /** Also run Flux HelmRelease or Crossplane Release objects. */
  readonly manage?: ManageOptions;
  /** The ClusterRole that owns the DriftReports, so that Kubernetes deletes them with it. */
  readonly reportOwner?: string;
  /** Guard only this share of the namespaces. */
  readonly shard?: Shard;
  readonly fights?: Partial<FightRules>;
  readonly resyncMs?: number;
  readonly log: Logger;
  /** Stops the controller cleanly. */
  readonly signal: AbortSignal;
}

export interface ControllerEnvironment {
  readonly connection: Connection;
  readonly env: Environment;
  readonly namespace: string | undefined;
  readonly timeoutMs: number | undefined;
  readonly now: () => number;
}

/** Runs until the signal aborts. */
export async function runController(
  { connection, env, namespace, timeoutMs, now }: ControllerEnvironment,
  options: ControllerOptions,
): Promise<void> {
  const { log, signal, leaderElection, shard, mode, trust, ignoreUnreadablePolicies } = options;
  if (shard && namespace !== undefined)
    throw new InputError('Shards split the namespaces between them, so --shard needs -A.');
  if (options.ui && !options.listen) throw new InputError('The page needs an address: give `listen` with `ui`.');
  const timeline = options.ui && new RecentHeals(now);
  let leader: Leader | undefined;
  /** All that runs while this process leads. */
  let term: Component | undefined;
  let standingBy = false;
  const metrics = new Metrics(() => leader);
  const clientFor = (to: Connection, until?: AbortSignal): KubeClient => {
    const onRequest = (method: string, status: number): void => {
      metrics.request(method, status);
      if (to === connection) leader?.answered(status);
    };
    return new KubeClient(to, { timeoutMs, signal: until, onRequest, http1: true });
  };
  const client = clientFor(connection);
  // Renewals must not queue behind other requests.
  const leaseClient = clientFor(connection);
  const managing = options.manage && (await (await import('../manage/index.js')).prepareManaging(options.manage, env));
  const rules = { mode, trust, ignoreUnreadablePolicies, fights: fightRules(options.fights) };
  const lease = leaderElection && {
    namespace: leaderElection.namespace ?? connection.namespace,
    name: leaseNameFor(leaderElection.name ?? 'keelson', shard),
    leaseMs: leaderElection.leaseMs ?? DEFAULT_LEASE_MS,
  };
  const host = { env, namespace, shard, lease, log, now, registry: metrics.registry };
  const audits = options.auditLog !== undefined || options.notify !== undefined;
  const trail = audits ? new (await import('../audit/index.js')).Trail(options, host) : undefined;
  const webhook = options.admission && new (await import('../admission/index.js')).Webhook(options.admission, host);

  const runTerm = async (lost: AbortSignal): Promise<void> => {
    // Every request of the term carries this signal, so nothing more is sent from the moment that it aborts.
    const over = new AbortController();
    const end = (): void => over.abort();
    lost.addEventListener('abort', end);
    const termClient = client.withSignal(over.signal);
    leader = new Leader({
      namespace,
      shard,
      rules,
      log,
      now,
      policies: options.policies ?? [],
      remoteClusters: options.remoteClusters,
      defaultServiceAccount: options.defaultServiceAccount,
      reportOwner: options.reportOwner,
      resyncMs: options.resyncMs ?? DEFAULT_RESYNC_MS,
      client: termClient,
      clientFrom: (secret, ref) => {
        if (!ref.inConfigMap) return clientFor(connectionFromSecret(secret, ref, env), over.signal);
        // Only the controller of HelmReleases is trusted to have tokens issued on their word.
        if (!options.manage?.apis.includes('flux'))
          throw new InputError('spec.kubeConfig.configMapRef is followed only with --manage flux. Use secretRef.');
        return clientFor(connectionFromConfigMap(secret, ref, env, termClient), over.signal);
      },
      subscribers: [
        logEvents(log),
        metrics.receive,
        ...[timeline, trail, webhook].flatMap((one) => one?.receive ?? []),
      ],
      manage: managing && ((parts) => managing.create(parts, over.signal)),
    });
    const running = new Components([leader, webhook?.newTerm({ guard: leader.guard, client: termClient, lost })]);
    term = running;
    await running.start();
    if (!signal.aborted && !lost.aborted) await once(signal, 'abort', { signal: lost }).catch(() => undefined);
    leader = term = undefined;
    const deadline = setTimeout(end, GRACE_MS);
    await running.stop();
    clearTimeout(deadline);
    end();
  };

  const probe = (ok: boolean): Reply => (ok ? { status: 200, body: 'ok\n' } : { status: 503, body: 'not ready\n' });
  const routes = new Map<string, () => Reply | Promise<Reply>>([
    ['/healthz', () => probe(true)],
    ['/readyz', () => probe(services.ready && (term?.ready ?? (standingBy && !signal.aborted)))],
    ['/metrics', () => metrics.scrape()],
  ]);
  const page =
    timeline &&
    uiRoutes({
      hosts: [options.listen?.host ?? [], options.ui?.hosts ?? []].flat(),
      scope: `${connection.context} · ${namespace ? `namespace ${namespace}` : 'all namespaces'}`,
      context: connection.context,
      status: () => (leader?.ready ? 'live' : !leader && standingBy ? 'standby' : 'checking'),
      clusters: () => leader?.clusters ?? [],
      views: () => leader?.views ?? [],
      heals: () => timeline.heals,
    });
  const server = options.listen && new StatusServer(options.listen, new Map([...routes, ...(page ?? [])]));
  // These run for as long as the process does. The trail stops last, since it may wait for its receivers.
  const services: Component = new Components([trail], [webhook], [server]);
  try {
    await services.start();
    // A wrong address or login is told at once. Later troubles are retried for ever.
    await client.getPath(`${collectionPath(SECRETS, namespace)}?limit=1`);
    log.info({ context: connection.context, namespace: namespace ?? '(all)', mode: mode ?? 'warn' }, 'Started.');
    if (!lease) return await runTerm(new AbortController().signal);
    const identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
    const onReached = (reached: boolean): void => {
      standingBy = reached;
    };
    await lead({ ...lease, client: leaseClient, identity, log, signal, onReached }, runTerm);
  } finally {
    await Promise.all([services.stop(), client.close(), leaseClient.close(), managing?.close()]);
  }
}
