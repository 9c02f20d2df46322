import pLimit from 'p-limit';
import { InputError, KeelsonError } from '../common/errors.js';
import { timerDelay } from '../common/units.js';
import type { ControllerEnvironment, ControllerOptions } from '../controller/controller.js';
import { storageDriver } from '../helm/revision-ref.js';
import { type KeepValuesOptions, type Kept, type KeptValues, keep } from '../keep/index.js';
import { KubeClient } from '../kube/client.js';
import { loadConnection } from '../kube/config/kubeconfig.js';
import { type PlanOptions, planUpgrade, type UpgradePlan } from '../plan/index.js';
import type { Policy } from '../policy/policy.js';
import { configureBudget } from '../release/budget.js';
import { assertNamespaceExists, NoSuchNamespaceError } from '../release/catalog.js';
import type { Choices } from '../release/chosen.js';
import { Cluster } from '../release/cluster.js';
import type { PolicySource } from '../release/cluster-policies.js';
import type { ReleaseContext } from '../release/context.js';
import { findNamed, findObject, openRelease } from '../release/open-release.js';
import type { WriteOptions } from '../release/permit.js';
import { readPolicies } from '../release/read-policies.js';
import { type Scan, scan } from '../release/scan.js';
import { type Pause, sameScope } from '../release/state/pauses.js';
import { buildReport } from '../report/build.js';
import type { CombinedHistory, History, HistoryFilter } from '../report/history.js';
import { reasonToStore } from '../report/masking/redactor-for.js';
import { type Report, reportOf } from '../report/report.js';
import type { Strays } from '../strays/find.js';
import { applyChoicesWithStrays, findPausable, straySection } from '../strays/index.js';
import { strayFinder } from '../strays/survey.js';
import { pause, resume } from '../write/pause.js';
import { type HealPlan, planHeal } from './heal.js';
import { planUndo, type UndoPlan } from './undo.js';

export interface ConnectOptions {
  /** These four work as kubectl's flags do. */
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroups?: readonly string[];
  /**
   * Where `KUBECONFIG`, `HELM_DRIVER`, `KEELSON_RELEASE_MEMORY` and proxies are looked up. The default is
   * `process.env`.
   */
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

export interface DiffOptions extends ScopeOptions, Choices {
  /** The default is all. */
  readonly releases?: readonly string[];
  onProgress?(done: number, total: number): void;
}

/** A release in `releases` is trusted. */
export interface HealOptions extends DiffOptions, WriteOptions {
  /** Allows creating Jobs, Pods, claims, volumes and namespaces, and replacing objects that cannot be updated. */
  readonly recreate?: boolean;
  /** Also deletes strays, after saving them for `planUndo`. */
  readonly prune?: boolean;
}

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
  readonly forMs: number;
  readonly reason?: string;
}

export interface UndoOptions extends ReleaseOptions, WriteOptions, Pick<ScopeOptions, 'policies'> {
  /** The default is the latest heal that is left to undo. */
  readonly id?: number;
}

export interface CombinedHistoryOptions extends ScopeOptions, HistoryFilter {
  /** The default is all. */
  readonly releases?: readonly string[];
}

type KeepOptions = ReleaseOptions & Choices & Pick<ScopeOptions, 'policies'>;

/** Keelson on one cluster. */
export class Keelson {
  readonly #cluster: Cluster;
  readonly #settings: Pick<ControllerEnvironment, 'env' | 'timeoutMs'>;

  constructor(cluster: Cluster, settings: Pick<ControllerEnvironment, 'env' | 'timeoutMs'>) {
    this.#cluster = cluster;
    this.#settings = settings;
  }

  /** The name of the kubeconfig context in use. */
  get context(): string {
    return this.#cluster.client.connection.context;
  }

  /** Finds drift. It changes nothing, and needs only get and list rights. */
  async diff(options: DiffOptions = {}): Promise<Report> {
    return buildReport(await this.#scan(options), this.#cluster.now(), straySection);
  }

  /** Finds drift and says what healing would do. Nothing is written before `apply`. */
  async planHeal(options: HealOptions = {}): Promise<HealPlan> {
    return planHeal(this.#cluster, await this.#scan(options), options);
  }

  async heal(options: HealOptions = {}): Promise<Report> {
    return (await this.planHeal(options)).apply();
  }

  /** Guards the releases until `options.signal` aborts. */
  async watch(options: WatchOptions): Promise<void> {
    const { client, now } = this.#cluster;
    const namespace = this.#namespace(options);
    // It may yet be created, and a guard should be there first.
    if (namespace !== undefined)
      await assertNamespaceExists(client, namespace).catch((error: unknown) => {
        if (!(error instanceof NoSuchNamespaceError)) throw error;
        options.log.warn({ namespace }, error.message);
      });
    const { runController } = await import('../controller/controller.js');
    await runController({ connection: client.connection, namespace, ...this.#settings, now }, options);
  }

  /** The pause is in force when this returns. It replaces an earlier one on the same thing. */
  async pause({ object, forMs, reason, ...options }: PauseOptions): Promise<Pause> {
    const context = await this.#open(options);
    const ref = object === undefined ? undefined : await findPausable(context, object);
    return pause(context, { object: ref, forMs, reason: reason && (await reasonToStore(context, reason)) });
  }

  /** Lifts the pause on one object, or every pause of the release. */
  async resume({ object, ...options }: ResumeOptions): Promise<{ lifted: Pause[]; remaining: Pause[] }> {
    const context = await this.#open(options);
    if (object === undefined) return resume(context, () => true);
    // An upgrade may have dropped the object since it was paused.
    const paused = (context.state?.pauses ?? []).flatMap((one) => one.object ?? []);
    const ref = (await findNamed(this.#cluster, object, paused)) ?? findObject(context.release, object).ref;
    return resume(context, (one) => sameScope(one.object, ref));
  }

  async history(options: ReleaseOptions & HistoryFilter & Pick<ScopeOptions, 'policies'>): Promise<History> {
    const { history } = await import('./history.js');
    return history(await this.#open(options, readPolicies(this.#cluster, options.policies)), options);
  }

  /** The history of a namespace, or of all. What cannot be read is named in `errors`. */
  async combinedHistory(options: CombinedHistoryOptions = {}): Promise<CombinedHistory> {
    const { combinedHistory } = await import('./history.js');
    const selection = { namespace: this.#namespace(options), names: [...new Set(options.releases)] };
    return combinedHistory(this.#cluster, selection, options, options.policies);
  }

  /** Says what undoing a heal would do. */
  async planUndo(options: UndoOptions): Promise<UndoPlan> {
    return planUndo(
      await this.#open(options, readPolicies(this.#cluster, options.policies, options.trust)),
      options.id,
    );
  }

  /** The present drift, paused or not: as a DriftPolicy that accepts it, or as a patch or values that declare it. */
  keep(options: KeepOptions & KeepValuesOptions & { readonly as: 'values' }): Promise<KeptValues>;
  keep(options: KeepOptions & { readonly as: 'ignore' | 'patch' }): Promise<Kept>;
  async keep(options: KeepOptions & KeepValuesOptions & { readonly as: 'ignore' | 'patch' | 'values' }): Promise<Kept> {
    const context = await this.#open(options, readPolicies(this.#cluster, options.policies));
    return keep(context, options, {
      ...this.#settings,
      readRecipe: async (helm) =>
        (await import('../manage/owners.js')).readRecipe(this.#cluster, context.release, helm, this.#settings.env),
    });
  }

  /** Says what `helm upgrade` will do to the cluster and its manual changes. It changes nothing and runs no hook. */
  async plan(options: PlanOptions): Promise<UpgradePlan> {
    return planUpgrade(this.#cluster, this.#settings.env, options);
  }

  close(): Promise<void> {
    return this.#cluster.client.close();
  }

  #open(options: ReleaseOptions & WriteOptions & Choices, source?: PolicySource): Promise<ReleaseContext> {
    const { release, namespace, trust, ignoreUnreadablePolicies } = options;
    const id = { name: release, namespace: namespace || this.#cluster.client.connection.namespace };
    return openRelease(this.#cluster, id, { purpose: 'undo', trust, ignoreUnreadablePolicies }, source, options);
  }

  #namespace({ namespace, allNamespaces }: ScopeOptions): string | undefined {
    if (allNamespaces && namespace !== undefined)
      throw new InputError('Give either a namespace or all namespaces, not both.');
    return allNamespaces ? undefined : namespace || this.#cluster.client.connection.namespace;
  }

  async #scan(options: HealOptions): Promise<Scan<Strays>> {
    const { releases = [], policies = [], trust, ignoreUnreadablePolicies, onProgress } = options;
    // A connection may be kept for long, and CRDs come and go.
    this.#cluster.forget();
    const source = readPolicies(this.#cluster, policies, trust);
    const selection = { namespace: this.#namespace(options), names: [...new Set(releases)] };
    const driver = storageDriver(this.#settings.env ?? {});
    const request = { ...selection, policies, trust, ignoreUnreadablePolicies, source, driver, onProgress };
    const found = await scan(this.#cluster, request, strayFinder(this.#cluster));
    const checked = await applyChoicesWithStrays(
      found.releases.filter((one) => one.state === 'checked'),
      options,
    );
    const narrowed = new Map(checked.map((one) => [one.stored, one]));
    return { ...found, releases: found.releases.map((one) => narrowed.get(one.stored) ?? one) };
  }
}

export async function connect(options: ConnectOptions = {}): Promise<Keelson> {
  const { env = process.env, timeoutMs: wantedTimeoutMs, signal, now = Date.now, ...access } = options;
  // This throws if helm stores releases where Keelson cannot read them. Any that are left in Secrets may be out of date.
  storageDriver(env);
  configureBudget(env);
  const timeoutMs = wantedTimeoutMs && timerDelay(wantedTimeoutMs);
  const connection = await loadConnection({ ...access, env });
  return new Keelson(new Cluster(new KubeClient(connection, { timeoutMs, signal }), now), { env, timeoutMs });
}

const CLUSTERS_AT_ONCE = 4;

/** One report for several kubeconfig contexts. A cluster that cannot be checked is an error for that context alone. */
export async function diffFleet(
  contexts: readonly string[],
  access: Omit<ConnectOptions, 'context'> = {},
  options: DiffOptions = {},
): Promise<Report> {
  const progress = new Map<string, readonly [done: number, total: number]>();
  const reports = await pLimit(CLUSTERS_AT_ONCE).map([...new Set(contexts)], async (context) => {
    const onProgress = (done: number, total: number): void => {
      const all = [...progress.set(context, [done, total]).values()];
      options.onProgress?.(
        all.reduce((sum, [part]) => sum + part, 0),
        all.reduce((sum, [, whole]) => sum + whole, 0),
      );
    };
    const { releases, warnings, errors } = await diffOne({ ...access, context }, { ...options, onProgress });
    const labelled = (messages: readonly string[]): string[] => messages.map((message) => `${context}: ${message}`);
    return {
      releases: releases.map((release) => ({ context, ...release })),
      warnings: labelled(warnings),
      errors: labelled(errors),
    };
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
    if (!(error instanceof KeelsonError)) throw error;
    return reportOf([], [], [error.message]);
  }
}
