// This folder holds the library's calls, which the commands use too. `connect` returns a `Keelson`, and each of its
// methods hands the work to a feature's folder. The other files here join the features that one call needs.
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import { sum } from '../common/collections.js';
import { expectedFailure, InputError } from '../common/errors.js';
import { timerDelay } from '../common/units.js';
import type { ControllerEnvironment, ControllerOptions } from '../controller/controller.js';
import { type ReleaseId, storageDriver } from '../helm/revision-ref.js';
import { type KeepDeclared, type KeepValuesOptions, type Kept, type KeptValues, keep } from '../keep/index.js';
import { KubeClient } from '../kube/client.js';
import { type AccessOptions, loadConnection } from '../kube/config/kubeconfig.js';
import { type PlanOptions, planUpgrade, type UpgradePlan, type UpgradePlans } from '../plan/index.js';
import { withChosenPods } from '../pods/index.js';
import type { Policy } from '../policy/policy.js';
import { configureBudget } from '../release/budget.js';
import { assertNamespaceExists, NoSuchNamespaceError } from '../release/catalog.js';
import type { Choices } from '../release/chosen.js';
import { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { openRelease } from '../release/open-release.js';
import type { WriteOptions } from '../release/permit.js';
import { type PolicySource, readPolicies } from '../release/read-policies.js';
import { checkedIn, type Scan, scan } from '../release/scan.js';
import type { Pause } from '../release/state/pauses.js';
import { buildReport } from '../report/build.js';
import type { CombinedHistory, History, HistoryFilter } from '../report/history.js';
import type { Report } from '../report/report.js';
import { reportOf } from '../report/summary.js';
import { applyChoicesWithStrays } from '../strays/index.js';
import { type PausedAll, type ResumedAll, resumeAll } from '../write/pause-all.js';
import type { DeclaredHost, DeclaredOptions, PlanDeclaredOptions } from './declared.js';
import { type Found, finderOf, sections } from './finders.js';
import { type HealPlan, type HealSteps, planHeal } from './heal.js';
import { pauseEveryRelease, pauseRelease, resumeRelease } from './pause.js';
import { planUndo, type UndoPlan } from './undo.js';

const CLUSTERS_AT_ONCE = 4;

/** `kubeconfig`, `context`, `as` and `asGroups` work as kubectl's flags do. */
export interface ConnectOptions extends Pick<AccessOptions, 'kubeconfig' | 'context' | 'as' | 'asGroups'> {
  /** Holds `KUBECONFIG`, `HELM_DRIVER`, `KEELSON_RELEASE_MEMORY` and the proxies. The default is `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** How long to wait for each request, in milliseconds. */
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

interface ScanChoices extends ScopeOptions, Choices {
  /** The default is all. */
  readonly releases?: readonly string[];
  onProgress?(done: number, total: number): void;
}

/** With `declarations`, the declared releases are checked, and with `allNamespaces` all others too. */
export interface DiffOptions extends ScanChoices, Partial<Pick<DeclaredOptions, 'declarations' | 'helm' | 'signal'>> {}

/** A release in `releases` is trusted. */
export interface HealOptions extends ScanChoices, WriteOptions, HealSteps {}

export interface WatchOptions extends ScopeOptions, ControllerOptions {}

export interface ReleaseOptions {
  readonly release: string;
  /** The namespace that stores it. The default is the context's. */
  readonly namespace?: string;
}

export interface ResumeOptions extends ReleaseOptions {
  /** `KIND/NAME` of one object. Without it, the whole release is meant. */
  readonly object?: string;
}

export interface PauseOptions extends ResumeOptions {
  /** Give either this or `untilAdopted`. */
  readonly forMs?: number;
  /** Pauses until a later revision has the changes that are made under the pause, and for 30 days at most. */
  readonly untilAdopted?: boolean;
  readonly reason?: string;
}

export interface UndoOptions extends ReleaseOptions, WriteOptions, Pick<ScopeOptions, 'policies'> {
  /** The default is the latest heal that is left to undo. */
  readonly id?: number;
}

export interface CombinedHistoryOptions extends ScopeOptions, HistoryFilter, Pick<DiffOptions, 'releases'> {
  /** Files that `watch --audit-log` has written, to merge in. */
  readonly auditLogs?: readonly string[];
}

type KeepOptions = ReleaseOptions & Choices & Pick<DiffOptions, 'policies' | 'declarations'>;

type ConnectedSettings = Pick<ControllerEnvironment, 'env' | 'timeoutMs'> & Pick<ConnectOptions, 'kubeconfig'>;

/** Runs Keelson's commands on one cluster. `connect` makes one. */
export class Keelson {
  readonly #cluster: Cluster;
  readonly #settings: ConnectedSettings;

  constructor(cluster: Cluster, settings: ConnectedSettings) {
    this.#cluster = cluster;
    this.#settings = settings;
  }

  /** The name of the kubeconfig context in use. */
  get context(): string {
    return this.#cluster.client.connection.context;
  }

  /**
   * Finds drift. It changes nothing, and needs only get and list rights.
   * @example const { summary } = await keelson.diff({ namespace: 'shop', releases: ['web'] });
   */
  async diff(options: DiffOptions = {}): Promise<Report> {
    const { declarations } = options;
    if (!declarations) return buildReport(await this.#scan(options), this.#cluster.now(), sections());
    const { diffDeclared } = await import('./declared.js');
    return diffDeclared(this.#declaredHost(options), { ...options, declarations });
  }

  /**
   * Finds drift and says what healing would do. Nothing is written before `apply`.
   * @example
   * const plan = await keelson.planHeal({ releases: ['web'] });
   * if (plan.writes < 5) await plan.apply();
   */
  async planHeal(options: HealOptions = {}): Promise<HealPlan> {
    // A list that a program filtered down to nothing must not heal everything.
    const empty = (['releases', 'only'] as const).find((list) => options[list]?.length === 0);
    if (empty) throw new InputError(`Nothing is healed, since \`${empty}\` is empty. To heal all, leave it out.`);
    const steps = ['recreate', 'prune', 'wait', 'restart'] as const;
    // Text such as "false" from an environment variable would count as true.
    const notBoolean = steps.find((step) => typeof (options[step] ?? false) !== 'boolean');
    if (notBoolean) throw new InputError(`Give \`${notBoolean}\` as true or false.`);
    if (options.timeoutMs !== undefined && !((options.wait || options.restart) && options.timeoutMs > 0))
      throw new InputError('Give `timeoutMs` only with `wait` or `restart`, and as a number above zero.');
    return planHeal(this.#cluster, await this.#scan(options), options);
  }

  /**
   * Finds drift and undoes it, after saving each value that it overwrites.
   * @example const report = await keelson.heal({ releases: ['web'], only: ['deployment/web'] });
   */
  async heal(options: HealOptions = {}): Promise<Report> {
    return (await this.planHeal(options)).apply();
  }

  /**
   * Guards the releases until `options.signal` aborts.
   * @example await keelson.watch({ allNamespaces: true, mode: 'heal', log: pino(), signal });
   */
  async watch(options: WatchOptions): Promise<void> {
    if (!['warn', 'heal', 'policy', undefined].includes(options.mode))
      throw new InputError('Give `mode` as warn, heal or policy.');
    const { client, now } = this.#cluster;
    const namespace = this.#namespace(options);
    // A missing namespace is only a warning, since it may be created later.
    if (namespace !== undefined)
      await assertNamespaceExists(client, namespace).catch((error: unknown) => {
        if (!(error instanceof NoSuchNamespaceError)) throw error;
        options.log.warn({ namespace }, error.message);
      });
    const { runController } = await import('../controller/controller.js');
    await runController({ connection: client.connection, namespace, ...this.#settings, now }, options);
  }

  /**
   * Stops healing a release or one object, at once. It replaces an earlier pause on the same thing.
   * @example await keelson.pause({ release: 'web', object: 'deployment/web', forMs: 1_800_000, reason: 'outage' });
   */
  pause(options: PauseOptions): Promise<Pause> {
    return pauseRelease(this.#cluster, this.#idOf(options), options);
  }

  /**
   * Lifts the pause on one object, or every pause of the release.
   * @example const { lifted } = await keelson.resume({ release: 'web' });
   */
  resume(options: ResumeOptions): Promise<{ lifted: Pause[]; remaining: Pause[] }> {
    return resumeRelease(this.#cluster, this.#idOf(options), options.object);
  }

  /**
   * Stops healing every release of the cluster.
   * @example const { errors } = await keelson.pauseAll({ forMs: 3_600_000, reason: 'outage' });
   */
  pauseAll(options: Pick<PauseOptions, 'forMs' | 'reason'>): Promise<PausedAll> {
    return pauseEveryRelease(this.#cluster, options);
  }

  /**
   * Lifts what `pauseAll` has set.
   * @example const { lifted } = await keelson.resumeAll();
   */
  resumeAll(): Promise<ResumedAll> {
    return resumeAll(this.#cluster);
  }

  /**
   * Returns the heals, pauses, resumes and undos of one release.
   * @example const { entries } = await keelson.history({ release: 'web', sinceMs: 86_400_000 });
   */
  async history(options: ReleaseOptions & HistoryFilter & Pick<ScopeOptions, 'policies'>): Promise<History> {
    const { history } = await import('./history.js');
    return history(await this.#open(options, readPolicies(this.#cluster, options.policies)), options);
  }

  /**
   * Returns the history of a namespace, or of all. What cannot be read is named in `errors`.
   * @example const { entries, errors } = await keelson.combinedHistory({ allNamespaces: true, user: 'ana@*' });
   */
  async combinedHistory(options: CombinedHistoryOptions = {}): Promise<CombinedHistory> {
    const { combinedHistory } = await import('./history.js');
    const selection = { namespace: this.#namespace(options), names: [...new Set(options.releases)] };
    return combinedHistory(this.#cluster, selection, options, options.policies, options.auditLogs);
  }

  /**
   * Says what undoing a heal would do. Nothing is written before `apply`.
   * @example
   * const plan = await keelson.planUndo({ release: 'web' });
   * if (plan.possible) await plan.apply();
   */
  async planUndo(options: UndoOptions): Promise<UndoPlan> {
    const policies = readPolicies(this.#cluster, options.policies, options.trust);
    return planUndo(await this.#open(options, policies), options.id);
  }

  /**
   * Returns the present drift, paused or not, as a DriftPolicy that accepts it, or as a patch or values that declare
   * it.
   * @example const { text } = await keelson.keep({ release: 'web', as: 'values' });
   */
  keep(options: KeepOptions & KeepValuesOptions & { readonly as: 'values' }): Promise<KeptValues>;
  keep(options: KeepOptions & { readonly as: 'ignore' | 'patch' }): Promise<Kept>;
  async keep(options: KeepOptions & KeepValuesOptions & { readonly as: 'ignore' | 'patch' | 'values' }): Promise<Kept> {
    const keepIn = async (namespace: string | undefined, declared?: KeepDeclared): Promise<Kept> => {
      const context = await this.#open({ ...options, namespace }, readPolicies(this.#cluster, options.policies));
      return keep(context, options, {
        ...this.#settings,
        declared,
        readRecipe: async (helm) =>
          (await import('../manage/owners.js')).readRecipe(this.#cluster, context.release, helm, this.#settings.env),
      });
    };
    const { declarations } = options;
    if (!declarations) return keepIn(options.namespace);
    if (options.as !== 'values')
      throw new InputError('A declaration bears only on values. Leave it out, or keep as values.');
    const { keepDeclared } = await import('./declared.js');
    return keepDeclared(this.#declaredHost({}), { ...options, declarations }, ({ namespace }, declared) =>
      keepIn(namespace, declared),
    );
  }

  /**
   * Says what `helm upgrade` will do to the cluster and its manual changes. It changes nothing and runs no hook.
   * @example const { outcome } = await keelson.plan({ release: 'web', chart: './web', flags: ['-f', 'prod.yaml'] });
   */
  async plan(options: PlanOptions): Promise<UpgradePlan> {
    return planUpgrade(this.#cluster, this.#settings.env, options);
  }

  /**
   * Says what the next `helmfile sync` or `terraform apply` will do to each release that it declares.
   * @example const { plans } = await keelson.planDeclared({ declarations: [{ kind: 'helmfile', path: 'helmfile.yaml' }] });
   */
  async planDeclared(options: PlanDeclaredOptions): Promise<UpgradePlans> {
    const { planDeclared } = await import('./declared.js');
    return planDeclared(this.#declaredHost({ policies: options.policies }), options);
  }

  /**
   * Closes the connections to the cluster.
   * @example const report = await keelson.diff().finally(() => keelson.close());
   */
  close(): Promise<void> {
    return this.#cluster.client.close();
  }

  #open(options: ReleaseOptions & WriteOptions & Choices, source?: PolicySource): Promise<ReleaseContext> {
    const { trust, ignoreUnreadablePolicies } = options;
    return openRelease(
      this.#cluster,
      this.#idOf(options),
      { purpose: 'undo', trust, ignoreUnreadablePolicies },
      source,
      options,
    );
  }

  #idOf({ release, namespace }: ReleaseOptions): ReleaseId {
    return { name: release, namespace: namespace || this.#cluster.client.connection.namespace };
  }

  #namespace({ namespace, allNamespaces }: ScopeOptions): string | undefined {
    if (allNamespaces && namespace !== undefined)
      throw new InputError('Give either a namespace or all namespaces, not both.');
    return allNamespaces ? undefined : namespace || this.#cluster.client.connection.namespace;
  }

  /** A helmfile's templates and hooks may talk to the cluster too, so they get the same kubeconfig. */
  #declaredHost(options: ScanChoices): DeclaredHost {
    const { env, kubeconfig } = this.#settings;
    const scan: DeclaredHost['scan'] = (among) =>
      options.allNamespaces && !options.releases?.length
        ? this.#scan(options)
        : this.#scan({ ...options, releases: among.map(({ name }) => name) }, among);
    return { cluster: this.#cluster, env: kubeconfig ? { ...env, KUBECONFIG: resolve(kubeconfig) } : env, scan };
  }

  async #scan(options: HealOptions, among?: readonly ReleaseId[]): Promise<Scan<Found>> {
    const { releases = [], policies = [], trust, ignoreUnreadablePolicies, onProgress } = options;
    // A connection may be kept for long, and CRDs come and go.
    this.#cluster.forget();
    const source = readPolicies(this.#cluster, policies, trust);
    const selection = { namespace: this.#namespace(options), names: [...new Set(releases)] };
    const driver = storageDriver(this.#settings.env ?? {});
    const request = { ...selection, among, policies, trust, ignoreUnreadablePolicies, source, driver, onProgress };
    const found = await scan(this.#cluster, request, finderOf(this.#cluster));
    const checked = await applyChoicesWithStrays(checkedIn(found), options);
    const narrowed = new Map(checked.map((one) => [one.stored, withChosenPods(one)]));
    return { ...found, releases: found.releases.map((one) => narrowed.get(one.stored) ?? one) };
  }
}

/**
 * Reads the kubeconfig and returns a `Keelson` for its cluster. Call `close` when done.
 * @example const keelson = await connect({ context: 'prod' });
 */
export async function connect(options: ConnectOptions = {}): Promise<Keelson> {
  const { env = process.env, timeoutMs: wantedTimeoutMs, signal, now = Date.now, ...access } = options;
  // This throws if helm stores releases where Keelson cannot read them. Any that are left in Secrets may be out of date.
  storageDriver(env);
  configureBudget(env);
  if (wantedTimeoutMs !== undefined && !(wantedTimeoutMs >= 0))
    throw new InputError('Give `timeoutMs` as a number that is not negative.');
  const timeoutMs = wantedTimeoutMs && timerDelay(wantedTimeoutMs);
  const connection = await loadConnection({ ...access, env });
  return new Keelson(new Cluster(new KubeClient(connection, { timeoutMs, signal }), now), {
    env,
    timeoutMs,
    kubeconfig: access.kubeconfig,
  });
}

/**
 * Returns one report for several contexts. A cluster that cannot be checked is an error for that context alone.
 * @example const report = await diffFleet(['staging', 'prod'], {}, { allNamespaces: true });
 */
export async function diffFleet(
  contexts: readonly string[],
  access: Omit<ConnectOptions, 'context'> = {},
  options: DiffOptions = {},
): Promise<Report> {
  const progress = new Map<string, { done: number; total: number }>();
  const reports = await pLimit(CLUSTERS_AT_ONCE).map([...new Set(contexts)], async (context) => {
    const onProgress = (done: number, total: number): void => {
      const all = [...progress.set(context, { done, total }).values()];
      const inAll = (key: 'done' | 'total'): number => sum(all, (one) => one[key]);
      options.onProgress?.(inAll('done'), inAll('total'));
    };
    const { releases, warnings, errors } = await diffOne({ ...access, context }, { ...options, onProgress });
    const label = (messages: readonly string[]): string[] => messages.map((message) => `${context}: ${message}`);
    return { releases: releases.map((one) => ({ context, ...one })), warnings: label(warnings), errors: label(errors) };
  });
  return reportOf(
    reports.flatMap(({ releases }) => releases),
    reports.flatMap(({ warnings }) => warnings),
    reports.flatMap(({ errors }) => errors),
  );
}

async function diffOne(access: ConnectOptions, options: DiffOptions): Promise<Report> {
  try {
    const keelson = await connect(access);
    return await keelson.diff(options).finally(() => keelson.close());
  } catch (error) {
    return reportOf([], [], [expectedFailure(error).message]);
  }
}
