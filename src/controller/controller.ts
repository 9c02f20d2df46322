// This folder is `keelson watch`. `runController` below starts what runs for the whole process, and `leader.ts` starts
// what runs while it leads. `guard/` finds and heals drift, `policies/` watches the rules, and `publish/` reports.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { AdmissionOptions } from '../admission/index.js';
import type { AuditOptions } from '../audit/index.js';
import { InputError } from '../common/errors.js';
import type { ListenAddress, Listener } from '../common/io/socket.js';
import type { Environment } from '../common/io/subprocess.js';
import { KubeClient } from '../kube/client.js';
import { connectionFromConfigMap, connectionFromSecret } from '../kube/config/remote-cluster.js';
import type { Connection } from '../kube/connection.js';
import { collectionPath, SECRETS } from '../kube/resource.js';
import { type Component, Components } from '../kube/runtime/component.js';
import { lead, leaseNameFor } from '../kube/runtime/leader-election.js';
import type { ManageOptions } from '../manage/index.js';
import { type GuardOptions, Leader } from './leader.js';
import { Metrics } from './publish/metrics.js';
import { logEvents } from './publish/notices.js';
import { type Reply, serveStatus } from './status-server.js';
import { RecentHeals, uiRoutes } from './ui.js';

const DEFAULT_LEASE_MS = 15_000;
/** How long corrections under way may take to finish on a clean stop. */
const GRACE_MS = 10_000;

export interface ControllerOptions extends GuardOptions, AuditOptions {
  /** Where to serve probes and metrics. Without it nothing is served. */
  readonly listen?: ListenAddress;
  /** Also serve the live page there. `hosts` are further names that it answers to. */
  readonly ui?: { readonly hosts?: readonly string[] };
  readonly leaderElection?: { readonly namespace?: string; readonly name?: string; readonly leaseMs?: number };
  /** Also run the webhook that warns of, or refuses, a write that makes drift. */
  readonly admission?: AdmissionOptions;
  /** Also run Flux HelmRelease or Crossplane Release objects. */
  readonly manage?: ManageOptions;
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

/** Guards the releases, and serves the probes and metrics, until the signal aborts. */
export async function runController(
  { connection, env, namespace, timeoutMs, now }: ControllerEnvironment,
  options: ControllerOptions,
): Promise<void> {
  const { log, signal, leaderElection, shard, mode } = options;
  if (shard && namespace !== undefined)
    throw new InputError('Shards split the namespaces between them, so --shard needs -A.');
  if (options.ui && !options.listen) throw new InputError('The page needs an address: give `listen` with `ui`.');
  const recentHeals = options.ui && new RecentHeals(now);
  let leader: Leader | undefined;
  /** The leader's components and the webhook's, while this process leads. */
  let leading: Component | undefined;
  let standingBy = false;
  const metrics = new Metrics(() => leader);
  const clientFor = (to: Connection, until?: AbortSignal): KubeClient => {
    const onRequest = (method: string, status: number): void => {
      metrics.request(method, status);
      if (to === connection) leader?.guard.watches.connectivity.answered(status);
    };
    return new KubeClient(to, { timeoutMs, signal: until, onRequest, http1: true });
  };
  const client = clientFor(connection);
  // Renewals must not queue behind other requests.
  const leaseClient = clientFor(connection);
  const managing = options.manage && (await (await import('../manage/index.js')).prepareManaging(options.manage, env));
  const lease = leaderElection && {
    namespace: leaderElection.namespace ?? connection.namespace,
    name: leaseNameFor(leaderElection.name ?? 'keelson', shard),
    leaseMs: leaderElection.leaseMs ?? DEFAULT_LEASE_MS,
  };
  const host = { env, namespace, shard, lease, log, now, registry: metrics.registry };
  const audits = options.auditLog !== undefined || options.notify !== undefined;
  const trail = audits ? new (await import('../audit/index.js')).AuditTrail(options, host) : undefined;
  const webhook = options.admission && new (await import('../admission/index.js')).Webhook(options.admission, host);

  const runAsLeader = async (lost: AbortSignal): Promise<void> => {
    // Every request of the leader carries this signal, so nothing more is sent from the moment that it aborts.
    const over = new AbortController();
    const end = (): void => over.abort();
    lost.addEventListener('abort', end);
    const leaderClient = client.withSignal(over.signal);
    leader = new Leader({
      ...options,
      namespace,
      now,
      client: leaderClient,
      clientFrom: (secret, ref) => {
        if (!ref.inConfigMap) return clientFor(connectionFromSecret(secret, ref, env), over.signal);
        // Only the controller of HelmReleases is trusted to have the tokens issued that they ask for.
        if (!options.manage?.apis.includes('flux'))
          throw new InputError('spec.kubeConfig.configMapRef is followed only with --manage flux. Use secretRef.');
        return clientFor(connectionFromConfigMap(secret, ref, env, leaderClient), over.signal);
      },
      subscribers: [
        logEvents(log),
        metrics.receive,
        ...[recentHeals, trail, webhook].flatMap((one) => one?.receive ?? []),
      ],
      createManager: managing && ((parts) => managing.create(parts, over.signal)),
    });
    const running = new Components([
      leader.components,
      webhook?.whileLeading({ guard: leader.guard, client: leaderClient, lost }),
    ]);
    leading = running;
    await running.start();
    if (!signal.aborted && !lost.aborted) await once(signal, 'abort', { signal: lost }).catch(() => undefined);
    leader = leading = undefined;
    const deadline = setTimeout(end, GRACE_MS);
    await running.stop();
    clearTimeout(deadline);
    end();
  };

  const probe = (ok: boolean): Reply => (ok ? { status: 200, body: 'ok\n' } : { status: 503, body: 'not ready\n' });
  const routes = new Map<string, () => Reply | Promise<Reply>>([
    ['/healthz', () => probe(true)],
    ['/readyz', () => probe(services.ready && (leading?.ready ?? (standingBy && !signal.aborted)))],
    ['/metrics', () => metrics.scrape()],
  ]);
  const page =
    recentHeals &&
    uiRoutes({
      hosts: [options.listen?.host ?? [], options.ui?.hosts ?? []].flat(),
      scope: `${connection.context} · ${namespace ? `namespace ${namespace}` : 'all namespaces'}`,
      context: connection.context,
      status: () => (leader?.components.ready ? 'live' : !leader && standingBy ? 'standby' : 'checking'),
      clusters: () => leader?.clusters ?? [],
      views: () => leader?.views ?? [],
      heals: () => recentHeals.heals,
    });
  // These run for as long as the process does. The trail stops last, since it may wait for its receivers.
  const services: Component = new Components([trail], [webhook]);
  let server: Listener | undefined;
  try {
    await services.start();
    if (options.listen) server = await serveStatus(options.listen, new Map([...routes, ...(page ?? [])]));
    // A wrong address or login fails the start. Later failures are retried for ever.
    await client.getPath(`${collectionPath(SECRETS, namespace)}?limit=1`);
    log.info({ context: connection.context, namespace: namespace ?? '(all)', mode: mode ?? 'policy' }, 'Started.');
    if (!lease) return await runAsLeader(new AbortController().signal);
    const identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
    const onReached = (reached: boolean): void => {
      standingBy = reached;
    };
    await lead({ ...lease, client: leaseClient, identity, log, signal, onReached }, runAsLeader);
  } finally {
    server?.close();
    await Promise.all([services.stop(), client.close(), leaseClient.close(), managing?.close()]);
  }
}
