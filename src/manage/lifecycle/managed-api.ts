import { KeelsonError } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import type { ObjectRef } from '../../common/object.js';
import type { HelmSetting } from '../../helm/program.js';
import type { KubeClient } from '../../kube/client.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { ApiKind, Target } from '../../kube/resource.js';
import type { Problem } from '../../policy/validate.js';
import type { Cluster } from '../../release/cluster.js';
import type { Confinement } from '../../release/confinement.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { Trust } from '../../release/owners/owner-index.js';
import type { Release } from '../../release/release.js';
import type { Chart, ChartRequest } from '../sources/chart-request.js';
import type { Desired, ReleaseTarget, UninstallOptions } from './desired.js';
import type { Progress, RecordedRevision, StatusUpdate } from './status.js';

export const SECRET_KIND: ApiKind = { group: '', kind: 'Secret', versions: ['v1'] };
export const SERVICE_ACCOUNT_KIND: ApiKind = { group: '', kind: 'ServiceAccount', versions: ['v1'] };
export const CONFIG_MAP_KIND: ApiKind = { group: '', kind: 'ConfigMap', versions: ['v1'] };
export const NOT_TRUSTED = 'NotTrusted';

/** What `--manage`, `check`, `crds` and `keep --as values` need. */
export interface Management {
  readonly apis: readonly ManagedApi[];
  readonly crds: readonly JsonObject[];
  /** Recognises the upstream controller, which Keelson replaces, when it is running. */
  readonly upstream: {
    readonly title: string;
    isDeployment(deployment: { name: string; images: readonly string[]; label(key: string): string }): boolean;
    isLease(name: string, holder: string): boolean;
    /** Completes "Stop it ...". */
    howToStop(deployment: ObjectRef): string;
  };
  /** Matches the API groups whose CRDs an object may be waiting for. */
  readonly inputGroups?: RegExp;
  /** Lists what would keep `--manage` from acting on an object of one of the `fileKinds`. */
  check(document: JsonObject): Problem[];
  recipeOf(object: JsonObject, inputs: Inputs): Promise<Recipe>;
}

/** Translates between one Kubernetes API and the lifecycle. Its functions throw `Blocked`. */
export interface ManagedApi {
  readonly kind: ApiKind;
  readonly finalizer: string;
  /** The field manager of the upstream controller, followed by those of its other builds. */
  readonly upstreamManagers: readonly [string, ...string[]];
  isSuspended(object: JsonObject): boolean;
  /** If true, deleting a suspended object waits. Otherwise the object goes and its release stays. */
  readonly suspendsDeletion?: boolean;
  /** Locates the release. It must work while other fields are invalid, so that the object can be deleted. */
  targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget>;
  /** Returns where the status says that the release was installed, if it has been. */
  installedAt(object: JsonObject, target: ReleaseTarget): ReleaseTarget | undefined;
  /** Runs before `desiredOf` and before the finalizer is removed, but never while the object is suspended. */
  syncDependents?(object: JsonObject, inputs: Inputs, dependents: Dependents): Promise<void>;
  desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired>;
  /** Returns how to uninstall when the object is deleted, or undefined to leave the release. */
  removalOf(object: JsonObject): UninstallOptions | undefined;
  /** Starts from zero if the configuration has changed since, or a reset is asked for. */
  progressOf(object: JsonObject, desired: Desired): Progress;
  /** Returns the revisions in the status, newest first. An API without such a list leaves it out. */
  historyOf?(object: JsonObject): readonly RecordedRevision[];
  /** Returns the newest revision that the status records as made for the object, by a rollback too. */
  lastMadeOf(object: JsonObject): number | undefined;
  /** Checks whether the status needs the release's objects listed. An API without such a list leaves it out. */
  lacksInventory?(object: JsonObject): boolean;
  /** Returns the digests of the manifests that the status records as Keelson's own, and so as not forged. */
  releasedDigestsOf(object: JsonObject): readonly string[];
  /** Returns the whole new status. `object` has the present one. */
  statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject;
  /** Annotations to set on the object together with its finalizer. */
  annotationsFor?(object: JsonObject): Readonly<Record<string, string>>;
  /** Runs whenever the release is ready. */
  whenReady?(object: JsonObject, client: ReleaseClient, home: KubeClient): Promise<void>;
}

/** Returns the kind of the object that holds a kubeconfig. */
export function holderOf({ inConfigMap }: KubeconfigRef): ApiKind {
  return inConfigMap ? CONFIG_MAP_KIND : SECRET_KIND;
}

/** What a managed API may read and fetch to work out what one of its objects asks for. */
export interface Inputs {
  /** Reads from Keelson's own cluster. A change to that object starts another reconcile, unless `follow` is false. */
  read(kind: ApiKind, ref: Target, options?: { readonly follow: boolean }): Promise<JsonObject | undefined>;
  /** Replaces the status of an object that was read, unless that has changed since. */
  setStatus(kind: ApiKind, object: JsonObject, status: JsonObject): Promise<void>;
  chart(request: ChartRequest): Promise<Chart>;
  /** Says that the outcome depends on something that no watch follows, so that the object does not count as settled. */
  reconcileAtInterval?(): void;
  readonly defaultServiceAccount?: string;
  readonly noCrossNamespaceRefs: boolean;
  readonly trust: Trust;
  readonly helmMajor?: 3 | 4;
  readonly now: () => number;
}

/** Reports that an object cannot be acted on. It is retried unless it is `stalled`. */
export class Blocked extends KeelsonError {
  readonly stalled: boolean = false;

  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Reports that an object cannot be acted on until it or one of its inputs changes. */
export class Stalled extends Blocked {
  override readonly stalled = true;
}

/** Returns the error for an untrusted object that reaches beyond its namespace. No retry could help. */
export function notTrusted(message: string): Blocked {
  return new Stalled(NOT_TRUSTED, message);
}

/** What an API needs to write the objects that belong to a managed one, such as its HelmChart. */
export interface Dependents {
  readonly home: Cluster;
  readonly client: KubeClient;
  /** Sets these fields in the managed object's status. */
  record(fields: JsonObject): Promise<void>;
}

/** The clients and settings for acting on one release. */
export interface ReleaseClient {
  readonly target: ReleaseTarget;
  /** The uid of the object that the release is managed for. */
  readonly owner: string;
  readonly upstreamManagers: ManagedApi['upstreamManagers'];
  /** Acts as the release's user. */
  readonly kube: KubeClient;
  /** Set if `kube` has Keelson's own rights, and is kept to one namespace. */
  readonly confinement?: Confinement;
  readonly cluster: Cluster;
  readonly setting: HelmSetting;
  /** Makes the context for reading pauses, and for healing edits that would block an upgrade. */
  contextFor(release: Release): Promise<ReleaseContext>;
  /** Runs work under the limit on how many helm processes start at once. */
  throttle<T>(work: () => Promise<T>): Promise<T>;
}
