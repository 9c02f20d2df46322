import type { JsonObject } from '../common/json.js';
import type { ObjectRef } from '../common/object.js';
import type { Policy } from '../policy/policy.js';
import type { ReportedChange, Shown } from '../report/report.js';
import type { Fate } from './changes.js';
import type { PlannedAction } from './outcomes.js';

export interface PlannedChange {
  /** A JSON Pointer into the object after the upgrade; for what is removed, into the live one. */
  readonly path: string;
  /** The same place with list items named by key. */
  readonly field: string;
  /** The live value. */
  readonly before?: Shown;
  readonly after?: Shown;
  /** Set if two renders disagree on it, so that the real upgrade will have yet another value. */
  readonly random?: true;
}

/** A manual change as `diff` reports it, and what the upgrade does to it. */
export interface PlannedManualChange extends ReportedChange {
  readonly fate: Fate;
  /** `paused`, `ignored`, `opted-out` or `released-by-hand`, if that keeps `diff` from counting it. Helm takes no notice. */
  readonly exempt?: string;
}

export interface PlannedObject extends ObjectRef {
  /** With an `error`, it is what helm tries. */
  readonly action: PlannedAction;
  readonly changes: readonly PlannedChange[];
  readonly manual: readonly PlannedManualChange[];
  /** Why the upgrade fails on this object. */
  readonly error?: string;
  /** The way out of the error, or how to save a change that will be wiped. */
  readonly advice?: string;
  /** Why the server could not judge this write. */
  readonly unverified?: string;
  /** What the server warns of, as that PodSecurity will refuse its pods. */
  readonly warnings?: readonly string[];
}

/** A hook. Its `action` and `changes` say how it differs from the stored one. */
export interface PlannedHook extends PlannedObject {
  readonly events: readonly string[];
  /** The first of them at which this upgrade runs it. */
  readonly runsAt?: string;
}

export interface Danger {
  readonly type: 'data-loss' | 'scale-down' | 'risk';
  readonly object: ObjectRef;
  readonly reason: string;
}

export interface UpgradePlan {
  readonly name: string;
  /** The namespace that stores the release. */
  readonly namespace: string;
  /** Where it is declared, in a plan for declarations. */
  readonly source?: string;
  /** Set there if the tool will run no upgrade: it uninstalls the release, or leaves it as it is. */
  readonly instead?: 'uninstall' | 'nothing';
  /** The kubeconfig context, and when the plan was made. */
  readonly context: string;
  readonly at: string;
  /** For a rollback, the revision that it goes back to. */
  readonly rollbackTo?: number;
  /** It is `unknown` in a read-only plan, unless a failure shows without a write. */
  readonly outcome: 'succeeds' | 'fails' | 'unknown';
  readonly dangers: readonly Danger[];
  /** What else a reviewer must know, such as that a changed `crds/` will not be applied. */
  readonly warnings: readonly string[];
  /** For an upgrade or a rollback that fails, the objects that helm writes all the same. */
  readonly halfDone?: readonly ObjectRef[];
  /** Set if the release is stored where helm looks only under this `HELM_DRIVER`, and that variable is unset. */
  readonly needsDriver?: 'configmap';
  /** The release's last revision. Absent before its first install. */
  readonly revision?: number;
  /** The version of the helm that was asked. It is empty for an uninstall. */
  readonly helm: string;
  /** Absent if helm stops before it makes a revision. */
  readonly chart?: { readonly name: string; readonly version: string };
  /** A failure that belongs to no one object, and the way out of it. */
  readonly error?: string;
  readonly advice?: string;
  /** Those with a change, a manual change or an error. */
  readonly objects: readonly PlannedObject[];
  /** The upgrade runs these. The plan did not. */
  readonly hooks: readonly { readonly event: string; readonly kind: string; readonly name: string }[];
  /** The hooks that differ from the stored ones, will fail, get a warning, or could not be tried. */
  readonly hookObjects: readonly PlannedHook[];
  /** What the plan cannot know, and what helm leaves as it is. */
  readonly notes: readonly string[];
  /** What could not be searched for manual changes. */
  readonly unchecked: readonly string[];
  readonly summary: Readonly<Record<Exclude<PlannedAction, 'none'> | Fate | 'errors' | 'hooks' | 'dangers', number>>;
}

/** The plans for all that some declarations declare. */
export interface UpgradePlans {
  readonly plans: readonly UpgradePlan[];
  /** Why a declaration could not be read, or a release could not be planned. */
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
  /** The sums of the plans' summaries. `errors` includes those above. */
  readonly summary: UpgradePlan['summary'] & { readonly releases: number };
}

/** What a declaration gives to a plan. */
export interface DeclaredValues {
  /** They reach helm through a pipe. */
  readonly values: JsonObject;
  /** Texts that the plan must not show. */
  readonly secrets: readonly string[];
  /** The flags that name the declaration. Without them, a `keep` that the plan advises would not know those texts. */
  readonly keepFlags: readonly string[];
}

export interface PlanOptions {
  readonly release: string;
  /** The namespace that stores it. The default is the context's. */
  readonly namespace?: string;
  /** Whatever `helm upgrade` takes as a chart. The default is the one that the release stores. */
  readonly chart?: string;
  /** Flags of `helm upgrade`, as its command line has them: `['-f', 'values.yaml', '--reuse-values']`. */
  readonly flags?: readonly string[];
  /** Plans `helm rollback` to this revision, or for 0 to the one before the last. */
  readonly rollback?: number;
  /** Sends no dry run, and so needs only the right to read. The outcome is then `unknown`. */
  readonly readOnly?: boolean;
  /** The program that will run the upgrade. The default is `helm` on PATH. */
  readonly helm?: string;
  readonly policies?: readonly Policy[];
  /** Ends helm and removes its files. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  onProgress?(step: string): void;
}
