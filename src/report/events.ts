import type { JsonObject } from '../common/json.js';
import { describeRef, type ObjectRef } from '../common/object.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { ApiKind } from '../kube/resource.js';
import type { Component, EventBus, Subscriber } from '../kube/runtime/component.js';
import type { Mode } from '../policy/policy.js';
import type { StateSummary } from '../release/state/state-format.js';
import type { StateStore } from '../release/state/state-store.js';
import type { Redactor } from './masking/redactor.js';
import type { ObjectReport, ReleaseReport, ReportedChange } from './report.js';
import type { RevisionReport } from './revisions.js';

/** A release that `watch` guards. */
export interface GuardedReleaseId extends ReleaseId {
  /** For a release on another cluster: the kubeconfig Secret, and the release's owner on this cluster. */
  readonly remote?: {
    readonly cluster: string;
    readonly owner: InvolvedObject;
    readonly namespace: string;
  };
}

/** A field that another client keeps changing back, and that is not healed until `retryAt`. A person's has no such time. */
export interface ContestedField extends ObjectRef {
  readonly field: string;
  readonly manager?: string;
  readonly retryAt?: string;
}

/** All that is published of a release. It is already redacted. */
export interface ReleaseView {
  readonly subject: GuardedReleaseId;
  readonly report: ReleaseReport;
  readonly mode: Mode;
  /** Why nothing is healed although the mode is `heal`. `reason` is for a condition. */
  readonly notHealing?: { readonly reason: string; readonly message: string };
  /** How many objects the current pass has yet to check. */
  readonly unchecked?: number;
  readonly contested: readonly ContestedField[];
  /** True if a policy says that opt-outs on live objects do not count. */
  readonly ignoresOptOuts?: boolean;
  /** What the DriftReport of an earlier run lists. It is absent without the CRD. */
  readonly reportedBefore?: {
    hasChange(object: ObjectRef, change: ReportedChange): boolean;
    hasRisk(object: ObjectRef, risk: { readonly field: string; readonly reason: string }): boolean;
    /** For a stray or a pod. */
    hasObject(object: ObjectRef): boolean;
  };
  /** Labels of the ignore rules that match something in it. */
  readonly usedRules: readonly string[];
}

/** Reads and masks a release's journal. It is the same object for as long as one guard follows one installation. */
export interface JournalAccess {
  readonly firstDeployedAt: number;
  readonly store: Pick<StateStore, 'read' | 'records'>;
  readonly redactor: Redactor;
  /** The first revision whose Secrets the redactor knows. */
  readonly knownFrom: number;
}

/** What a `DriftEvent` says about one object of a release. */
export type DriftDetail =
  /** `until` is when `healAfter` ends. */
  | { readonly kind: 'detected'; readonly changes: readonly ReportedChange[]; readonly until?: string }
  /** `id` is that of its journal entry. */
  | {
      readonly kind: 'corrected';
      readonly changes: readonly ReportedChange[];
      readonly seconds: number;
      readonly id?: number;
    }
  | { readonly kind: 'failed'; readonly reason: string; readonly repeated: boolean }
  /** A change is `held` on purpose, and a correction is `refused` for an obstacle. */
  | { readonly kind: 'refused' | 'held' | 'taken-back'; readonly reason: string }
  /** The webhook refused a write that would have made these changes. */
  | {
      readonly kind: 'denied';
      readonly changes: readonly ReportedChange[];
      readonly user: string;
      /** The Namespace or CRD that the user tried to delete. The event's object is one that would have gone with it. */
      readonly holder?: ObjectRef;
    }
  | { readonly kind: 'contested'; readonly contested: ContestedField };

export type DriftEvent = DriftDetail & { readonly subject: GuardedReleaseId; readonly object: InvolvedObject };

/**
 * A run of Helm, or what an upgrade or the end of a pause means for manual changes. `failed` is a revision that stops all
 * healing, and only `released` has the keys of a revision.
 */
export interface ReleaseEvent extends Partial<RevisionReport> {
  readonly event: 'wiped' | 'adopted' | 'expiring' | 'resumed' | 'failed' | 'released' | 'denied';
  /** It is absent for the whole release. */
  readonly object?: ObjectRef;
  readonly changes: readonly ReportedChange[];
  readonly reason?: string;
  readonly until?: string;
  /** The journal entry with which `undo` puts a wiped change back. */
  readonly id?: string;
  readonly atStart?: true;
}

type InvolvedObject = ObjectRef & { readonly uid?: string };

/** What becomes a Kubernetes Event and a log line. */
export interface Notice {
  readonly object: InvolvedObject;
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** The events that the controller's components exchange. `cluster` is the kubeconfig Secret of another cluster. */
export type ControllerEvent =
  | DriftEvent
  | { readonly kind: 'release-event'; readonly subject: GuardedReleaseId; readonly detail: ReleaseEvent }
  | { readonly kind: 'notice'; readonly notice: Notice }
  | { readonly kind: 'release-checked'; readonly view: ReleaseView }
  | { readonly kind: 'release-gone'; readonly subject: GuardedReleaseId }
  /** Comes before each pass, and so also when the state has changed or a pause has expired. */
  | {
      readonly kind: 'state-seen';
      readonly subject: GuardedReleaseId;
      readonly access: JournalAccess;
      readonly state?: StateSummary;
    }
  /** The records are not deleted before the promises given to `keepUntil` have resolved. */
  | {
      readonly kind: 'release-uninstalled';
      readonly subject: GuardedReleaseId;
      readonly access: JournalAccess;
      keepUntil(read: Promise<void>): void;
    }
  /** More Secret values are known, so whatever is kept of the release has to be masked again. */
  | { readonly kind: 'secrets-learnt'; readonly subject: GuardedReleaseId; readonly redactor: Redactor }
  /** Helm has stored, changed or removed a revision. */
  | { readonly kind: 'revision-changed'; readonly release: ReleaseId; readonly cluster?: string }
  /** The policies of this release may have changed, or without `release` those of any. */
  | { readonly kind: 'policies-changed'; readonly release?: ReleaseId }
  | { readonly kind: 'owner-changed'; readonly apiKind: ApiKind; readonly object: JsonObject }
  /** A watch has opened or failed; every release of a cluster has been checked for the first time. */
  | { readonly kind: 'watches-changed' | 'cluster-synced'; readonly cluster?: string }
  /** A release declares a kind that no other release has declared. */
  | { readonly kind: 'kind-guarded'; readonly cluster?: string }
  /** No other cluster is still being reached for the first time. */
  | { readonly kind: 'remotes-synced' };

export type ControllerEventBus = EventBus<ControllerEvent>;

/** A part of the controller. If it has `receive`, it is given every event. */
export interface ControllerComponent extends Component {
  readonly receive?: Subscriber<ControllerEvent>;
}

/** Returns a key for a release that is unique across clusters. */
export function guardedReleaseKey({ remote, namespace, name }: GuardedReleaseId): string {
  return `${remote ? `${remote.cluster}:` : ''}${namespace}/${name}`;
}

/** Returns the objects of a release that have drifted. */
export function driftedIn({ report }: ReleaseView): ObjectReport[] {
  return report.objects.filter(({ changes }) => changes.length > 0);
}

/** Returns the errors of a release and of its objects. */
export function errorsIn({ report }: ReleaseView): string[] {
  return [
    ...report.errors,
    ...report.objects.flatMap((object) => (object.error ? `${describeRef(object)}: ${object.error}` : [])),
  ];
}
