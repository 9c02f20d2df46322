import { KeelsonError } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import type { ObjectRef } from '../../common/object.js';
import type { KubeClient } from '../../kube/client.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { Discovery } from '../../kube/discovery.js';
import type { ApiKind } from '../../kube/resource.js';
import { describeProblem, type Problem } from '../../policy/validate.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { Trust } from '../../release/owners/owner-index.js';
import type { Chart, ChartRequest } from '../sources/chart-request.js';
import type { Desired, ReleaseTarget, UninstallOptions } from './desired.js';

export const SECRET_KIND: ApiKind = { group: '', kind: 'Secret', versions: ['v1'] };
export const SERVICE_ACCOUNT_KIND: ApiKind = { group: '', kind: 'ServiceAccount', versions: ['v1'] };
export const CONFIG_MAP_KIND: ApiKind = { group: '', kind: 'ConfigMap', versions: ['v1'] };

export function holderOf({ inConfigMap }: KubeconfigRef): ApiKind {
  return inConfigMap ? CONFIG_MAP_KIND : SECRET_KIND;
}

/** What an API may draw on to work out what one of its objects asks for. */
export interface Inputs {
  /** Reads from the controller's own cluster. When that object changes, comes or goes, the reader is reconciled, unless `follow` is false. */
  read(
    kind: ApiKind,
    ref: { readonly namespace?: string; readonly name: string },
    options?: { readonly follow: boolean },
  ): Promise<JsonObject | undefined>;
  /** Replaces the status of an object that was read, unless that has changed since. */
  setStatus(kind: ApiKind, object: JsonObject, status: JsonObject): Promise<void>;
  chart(request: ChartRequest): Promise<Chart>;
  readonly defaultServiceAccount?: string;
  readonly noCrossNamespaceRefs: boolean;
  readonly trust: Trust;
  readonly helmMajor?: 3 | 4;
  readonly now: () => number;
}

/** The object cannot be acted on. `stalled` means that only a change can help; otherwise it is retried. */
export class Blocked extends KeelsonError {
  constructor(
    readonly reason: string,
    message: string,
    readonly stalled = false,
  ) {
    super(message);
  }
}

export const NOT_TRUSTED = 'NotTrusted';

/** The object reaches beyond its namespace without an operator's word. No retry is used up, since none can help. */
export function notTrusted(message: string): Blocked {
  return new Blocked(NOT_TRUSTED, message, true);
}

/** `source` names where the problems are, if that is not the object itself. */
export function stalledBy(problems: readonly Problem[], { reason = 'InvalidSpec', source = '' } = {}): Blocked {
  return new Blocked(reason, `${source && `${source}: `}${problems.map(describeProblem).join(' ')}`, true);
}

/** A field that Keelson does not implement is never ignored. */
export function unsupported(field: string, wayOut = 'Remove it.'): Blocked {
  return new Blocked('UnsupportedField', `${field} is not supported by Keelson. ${wayOut}`, true);
}

/** What is remembered, in the object's status, of the attempts at the present configuration. */
export interface Progress {
  readonly installFailures: number;
  readonly upgradeFailures: number;
  readonly lastAction?: 'install' | 'upgrade';
}

/** A revision that the status lists as made for the object. */
export interface Recorded {
  readonly revision: number;
  readonly status: string;
  readonly chartName: string;
  /** Whether an install made it. */
  readonly installed: boolean;
  readonly testsFailed: boolean;
}

/** The controller that Keelson stands in for, as a field manager. */
export interface Upstream {
  readonly manager: string;
  /** That name, and those of its other builds. */
  readonly names: readonly string[];
}

export type ActionName = 'install' | 'upgrade' | 'test' | 'rollback' | 'uninstall' | 'unlock';

/** One stored revision. Times are in milliseconds. */
export interface Snapshot {
  readonly revision: number;
  readonly status: string;
  readonly description: string;
  readonly chartName: string;
  readonly chartVersion: string;
  readonly appVersion?: string;
  readonly valuesDigest: string;
  readonly manifestDigest: string;
  readonly firstDeployedAt: number;
  readonly lastDeployedAt: number;
  readonly tests: readonly {
    readonly name: string;
    readonly phase: string;
    readonly startedAt?: number;
    readonly completedAt?: number;
  }[];
}

export interface Attempt {
  readonly action: ActionName;
  readonly ok: boolean;
  readonly message: string;
  readonly durationMs: number;
  /** The revision that Keelson itself made by it, if it made one. */
  readonly made?: Snapshot;
}

/** For Events and conditions, such as `UpgradeFailed`. */
export function reasonOf({ action, ok }: Attempt): string {
  return `${action.charAt(0).toUpperCase()}${action.slice(1)}${ok ? 'Succeeded' : 'Failed'}`;
}

export type Phase =
  | { readonly kind: 'ready' | 'suspended' }
  | { readonly kind: 'acting'; readonly action: ActionName }
  /** For a lock that another client holds, or for the next retry. */
  | { readonly kind: 'waiting'; readonly reason: string; readonly message: string }
  | { readonly kind: 'blocked'; readonly reason: string; readonly message: string; readonly stalled: boolean }
  /** No retry is left. */
  | { readonly kind: 'exhausted'; readonly message: string }
  /** The release is absent or out of date, and `may` forbids changing that. */
  | { readonly kind: 'observing' };

/** What an object's status is made from. It is published before each action and at the end of each pass; messages are already masked. */
export interface StatusUpdate {
  readonly phase: Phase;
  /** These are absent if the pass did not get that far. */
  readonly target?: ReleaseTarget;
  readonly desired?: Desired;
  readonly progress?: Progress;
  /** The highest revision; null if there is no release. */
  readonly head?: Snapshot | null;
  /** The action that has finished since the last update. */
  readonly attempt?: Attempt;
  /** The release's objects, when they have been listed anew. */
  readonly inventory?: readonly ObjectRef[];
  readonly drift?: { readonly drifted: boolean | 'Unknown'; readonly message: string };
  readonly warnings: readonly string[];
}

export interface Clients {
  readonly home: KubeClient;
  /** For the release's cluster, as the release's user. */
  readonly target: KubeClient;
  readonly targetDiscovery: Discovery;
}

/** Writes the objects that go with a managed one, in the controller's own cluster. */
export interface Companions {
  /** The field manager that `apply` writes as. */
  readonly manager: string;
  apply(kind: ApiKind, object: JsonObject): Promise<void>;
  remove(kind: ApiKind, object: JsonObject): Promise<void>;
  /** Sets these fields in the managed object's status. */
  record(fields: JsonObject): Promise<void>;
}

/** Translates between one Kubernetes API and the lifecycle core. Its functions throw `Blocked`. */
export interface ManagedApi {
  readonly kind: ApiKind;
  readonly finalizer: string;
  readonly upstream: Upstream;
  isSuspended(object: JsonObject): boolean;
  /** A suspended object that is deleted waits. Otherwise it goes, and leaves its release. */
  readonly suspendsDeletion?: boolean;
  /** It must work on an object whose other fields are invalid, so that such an object can be deleted. */
  targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget>;
  /** Where the status says that the release was installed, if it has been. */
  installedAt(object: JsonObject, target: ReleaseTarget): ReleaseTarget | undefined;
  /** Runs before `desiredOf`, and before a deleted object is let go, but never while it is suspended. */
  keepCompanions?(object: JsonObject, inputs: Inputs, companions: Companions): Promise<void>;
  desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired>;
  /** How to uninstall when the object is deleted; undefined to leave the release. */
  removalOf(object: JsonObject): UninstallOptions | undefined;
  /** Starts from zero if the configuration has changed since, or a reset is asked for. */
  progressOf(object: JsonObject, desired: Desired): Progress;
  /** Newest first. Absent if the API's status has no such list. */
  historyOf?(object: JsonObject): readonly Recorded[];
  /** The newest revision that the status records as made for the object, by a rollback too. */
  lastMadeOf(object: JsonObject): number | undefined;
  /** Whether the status needs the release's objects listed, even if nothing is done. Absent if it has no such list. */
  lacksInventory?(object: JsonObject): boolean;
  /** Digests of manifests that the status records as Keelson's own work. A release with one is not forged. */
  vouchedFor(object: JsonObject): readonly string[];
  /** The whole new status. `object` has the present one. */
  statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject;
  /** Annotations to set on the object together with its finalizer. */
  annotationsFor?(object: JsonObject): Readonly<Record<string, string>>;
  /** Runs whenever the release is ready. */
  whenReady?(object: JsonObject, target: ReleaseTarget, clients: Clients): Promise<void>;
}

/** What `--manage`, `check`, `crds` and `keep --as values` need. */
export interface Management {
  readonly apis: readonly ManagedApi[];
  readonly crds: readonly JsonObject[];
  readonly upstream: UpstreamController;
  /** Matches the API groups whose CRDs an object may be waiting for. */
  readonly inputGroups?: RegExp;
  /** What would keep `--manage` from acting on an object of one of the `fileKinds`. */
  check(document: JsonObject): Problem[];
  recipeOf(object: JsonObject, inputs: Inputs): Promise<Recipe>;
}

/** How to tell that the controller that Keelson stands in for is running. */
interface UpstreamController {
  readonly title: string;
  isDeployment(deployment: { name: string; images: readonly string[]; label(key: string): string }): boolean;
  isLease(name: string, holder: string): boolean;
  /** Completes "Stop it ...". */
  howToStop(deployment: ObjectRef): string;
}
