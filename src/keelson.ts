import type { ControllerOptions, Placement } from './controller/controller.js';
import { readOwners } from './controller/read-owners.js';
import { Cluster } from './engine/cluster.js';
import { heal, planHealing } from './engine/heal.js';
import { type Scan, scan } from './engine/scan.js';
import { KubeClient } from './kube/client.js';
import { loadConnection } from './kube/kubeconfig.js';
import { KeelsonError } from './manifest/failure.js';
import type { Policy } from './policy/policy.js';
import { buildReport } from './report/build.js';
import type { Report } from './report/report.js';

export interface ConnectOptions {
  /** These four work as kubectl's flags do. */
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroups?: readonly string[];
  /** Where `KUBECONFIG` and proxies are looked up. The default is `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** For each request, in milliseconds. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  readonly now?: () => number;
}

export interface ScopeOptions {
  /** The namespace that stores the releases. The default is the context's. */
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly policies?: readonly Policy[];
}

export interface DiffOptions extends ScopeOptions {
  /** The default is all. */
  readonly releases?: readonly string[];
  onProgress?(done: number, total: number): void;
}

export interface HealOptions extends DiffOptions {
  /** Globs of further namespaces whose releases are trusted. A release in `releases` always is. */
  readonly trust?: readonly string[];
  /** Allows creating Jobs, Pods, claims, volumes and namespaces, and replacing objects that cannot be updated. */
  readonly recreate?: boolean;
}

export interface WatchOptions extends ScopeOptions, ControllerOptions {}

export interface HealPlan {
  readonly report: Report;
  /** How many objects `apply` would write. */
  readonly writes: number;
  apply(): Promise<Report>;
}

/** Keelson on one cluster. */
export class Keelson {
  readonly #cluster: Cluster;

  readonly #settings: Pick<Placement, 'env' | 'timeoutMs'>;

  private constructor(cluster: Cluster, settings: Pick<Placement, 'env' | 'timeoutMs'>) {
    this.#cluster = cluster;
    this.#settings = settings;
  }

  static async connect({
    env = process.env,
    timeoutMs,
    signal,
    now = Date.now,
    ...access
  }: ConnectOptions = {}): Promise<Keelson> {
    const connection = await loadConnection({ ...access, env });
    return new Keelson(new Cluster(new KubeClient(connection, { timeoutMs, signal }), now), { env, timeoutMs });
  }

  /** The name of the kubeconfig context in use. */
  get context(): string {
    return this.#cluster.client.connection.context;
  }

  /** Finds drift. It changes nothing, and needs only get and list rights. */
  async diff(options: DiffOptions = {}): Promise<Report> {
    return buildReport(await this.#scan(options), this.#cluster.now());
  }

  /** Finds drift and says what healing would do. Nothing is written before `apply`. */
  async planHeal(options: HealOptions = {}): Promise<HealPlan> {
    const cluster = this.#cluster;
    const recreate = options.recreate ?? false;
    const scanned = await this.#scan(options);
    const plan = await planHealing(scanned, recreate);
    return {
      report: buildReport(scanned, cluster.now(), plan),
      writes: [...plan.values()].filter(({ result }) => result === 'planned').length,
      async apply() {
        const { resolutions, warnings } = await heal(cluster, scanned, plan, recreate);
        return buildReport(scanned, cluster.now(), resolutions, warnings);
      },
    };
  }

  async heal(options: HealOptions = {}): Promise<Report> {
    return (await this.planHeal(options)).apply();
  }

  /** Guards the releases until `options.signal` aborts. */
  async watch(options: WatchOptions): Promise<void> {
    const { client, now } = this.#cluster;
    const { runController } = await import('./controller/controller.js');
    await runController(
      { connection: client.connection, namespace: this.#namespace(options), ...this.#settings, now },
      options,
    );
  }

  close(): Promise<void> {
    return this.#cluster.client.close();
  }

  #namespace({ namespace, allNamespaces }: ScopeOptions): string | undefined {
    if (allNamespaces && namespace !== undefined)
      throw new KeelsonError('Give either a namespace or all namespaces, not both.');
    return allNamespaces ? undefined : namespace || this.#cluster.client.connection.namespace;
  }

  #scan(options: HealOptions): Promise<Scan> {
    const { releases = [], policies = [], trust = [], onProgress } = options;
    const names = [...new Set(releases)];
    // A connection may be kept for long, and CRDs come and go.
    this.#cluster.forget();
    const owners = readOwners(this.#cluster);
    return scan(this.#cluster, { namespace: this.#namespace(options), names, policies, trust, owners, onProgress });
  }
}

export function connect(options?: ConnectOptions): Promise<Keelson> {
  return Keelson.connect(options);
}
