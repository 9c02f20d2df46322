import type { Autoscaler } from '../drift/autoscaling.js';
import type { EarlierAuthors } from '../drift/earlier-authors.js';
import type { Remembered } from '../drift/finding.js';
import type { KubeClient } from '../kube/client.js';
import type { IgnoreRule } from '../policy/ignore-rule.js';
import type { Policy } from '../policy/policy.js';
import { combine, type Settings } from '../policy/settings.js';
import { lazy } from '../util/collections.js';
import type { Cluster } from './cluster.js';
import { readInstaller } from './inspect/installer.js';
import { type History, readHistory } from './release/history.js';
import type { Declaration, Release } from './release/release.js';
import { type ActivePause, activePauses } from './state/pauses.js';
import type { StateSummary } from './state/state-format.js';
import { StateStore } from './state/state-store.js';

export type AutoscalerSource = (namespace: string) => Promise<readonly Autoscaler[]>;

/** Everything needed to judge and correct the objects of one release at one revision. */
export class ReleaseContext {
  /** Fingerprints, by object, of differences that admission was seen to produce. */
  readonly admitted = new Map<string, Set<string>>();
  /** Hook edits and fields from before adoption, by object, as last seen by this process. */
  readonly remembered = new Map<string, Remembered>();
  /** Who had written what in each object at the last look. */
  readonly authors = new WeakMap<Declaration, EarlierAuthors>();
  readonly installer: () => Promise<string | undefined> = lazy(() => readInstaller(this.cluster, this.release));
  readonly usedRules = new Set<IgnoreRule>();
  readonly store: StateStore;
  readonly history: () => Promise<History> = lazy(() => readHistory(this.cluster, this.release));

  constructor(
    readonly cluster: Cluster,
    readonly release: Release,
    public settings: Settings,
    public trusted: boolean,
    readonly autoscalers: AutoscalerSource,
    private summary: StateSummary | undefined,
    /** The policies as they are at this moment; undefined while that cannot be known. */
    readonly policiesNow: () => Promise<readonly Policy[]> | readonly Policy[] | undefined,
  ) {
    this.store = new StateStore(cluster.client, release, release.head.firstDeployedAt);
  }

  /** False once `settings` are no longer what the policies say. */
  async settingsHold(): Promise<boolean> {
    const policies = await this.policiesNow();
    return policies !== undefined && combine(policies).digest === this.settings.digest;
  }

  get state(): StateSummary | undefined {
    return this.summary?.firstDeployedAt === this.release.head.firstDeployedAt ? this.summary : undefined;
  }

  set state(summary: StateSummary | undefined) {
    this.summary = summary;
  }

  get pauses(): ActivePause[] {
    return activePauses(this.state?.pauses ?? [], this.settings, this.cluster.now());
  }

  /** The client for writes to the release's objects. */
  get writer(): KubeClient {
    const { actAs } = this.settings;
    return actAs ? this.cluster.client.impersonating(actAs) : this.cluster.client;
  }
}
