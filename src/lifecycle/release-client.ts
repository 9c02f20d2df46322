import type { Cluster } from '../engine/cluster.js';
import type { Confinement } from '../engine/confinement.js';
import type { ReleaseContext } from '../engine/context.js';
import type { Release } from '../engine/release/release.js';
import type { HelmSetting } from '../helm/program.js';
import { type HelmCall, type HelmResult, runOnRelease } from '../helm/release-commands.js';
import type { KubeClient } from '../kube/client.js';
import type { Target } from './desired.js';
import type { Upstream } from './managed-api.js';

/** One release's place, and the means to act there. */
export interface ReleaseClient {
  readonly target: Target;
  /** The uid of the object that the release is managed for. */
  readonly owner: string;
  readonly upstream: Upstream;
  /** Acts as the release's user. */
  readonly kube: KubeClient;
  /** Set if `kube` has Keelson's own rights, and is kept to one namespace. */
  readonly confinement?: Confinement;
  readonly cluster: Cluster;
  readonly setting: HelmSetting;
  /** For undoing edits that stand in an upgrade's way. */
  contextFor(release: Release): Promise<ReleaseContext>;
  /** Waits for a turn to run helm. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
}

export function helmAt(client: ReleaseClient, call: HelmCall): Promise<HelmResult> {
  return client.inTurn(() => runOnRelease(client.setting, client.kube, client.target, call));
}
