import type { Logger } from '../../common/logger.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { Watches } from '../../kube/runtime/watches.js';
import type { PodWatch } from '../../pods/index.js';
import type { Policy } from '../../policy/policy.js';
import type { ReleaseBudget } from '../../release/budget.js';
import type { Cluster } from '../../release/cluster.js';
import type { AutoscalerSource } from '../../release/context.js';
import type { Declarers } from '../../release/declarers.js';
import type { WriteOptions } from '../../release/permit.js';
import type { RecordSource, Release } from '../../release/release.js';
import type { RevisionAuthor } from '../../release/state/revision-authors.js';
import type { ControllerEventBus, GuardedReleaseId } from '../../report/events.js';
import type { ReportWriter } from '../publish/report-writer.js';
import type { BeyondManifest } from './beyond-manifest.js';
import type { KindWatches } from './kind-watches.js';
import type { FightRules } from './object-state.js';

/** What the guards of all clusters are given. */
export interface SharedGuardOptions {
  readonly rules: WriteOptions & { readonly mode?: 'warn' | 'heal'; readonly fights: FightRules };
  readonly events: ControllerEventBus;
  readonly log: Logger;
  /** Returns the DriftReports of the controller's own cluster. */
  reports(): ReportWriter;
  /** Returns false while the policies may be out of date. Nothing is judged then. */
  policiesReady(): boolean;
}

export interface ClusterGuardOptions extends SharedGuardOptions {
  readonly cluster: Cluster;
  readonly namespace: string | undefined;
  /** The kubeconfig Secret, if it is another cluster. */
  readonly name?: string;
  /** For another cluster: the watches of the controller's own, which bring the policies. */
  readonly homeWatches?: Watches;
  /** Returns undefined for a release that this guard is not responsible for. */
  subjectOf(release: ReleaseId): GuardedReleaseId | undefined;
  policiesFor(release: Release): readonly Policy[];
  /** Returns the DriftPolicies that cover a release which is not loaded, such as one that is being installed. */
  policiesNaming?(release: ReleaseId): readonly Policy[];
}

/** What the guard of a cluster shares with the guards of its releases. */
export interface ClusterScope extends ClusterGuardOptions {
  readonly kinds: KindWatches;
  readonly beyondManifest: BeyondManifest;
  readonly autoscalers: AutoscalerSource;
  readonly pods: PodWatch;
  readonly records: RecordSource;
  readonly budget: ReleaseBudget;
  declarers(): Declarers;
  /** Returns who made a release's revisions, as far as this process knows. */
  releasedBy(release: ReleaseId): readonly RevisionAuthor[];
  /** Gives the release's place in the work queue to urgent releases, and resolves once they have started. */
  stepAside(release: GuardedReleaseId): Promise<void>;
}
