// This folder turns what a scan found into output. This file has the types of a report, and `build.ts` makes one, with
// its values masked by `masking/`. `text.ts`, `markdown.ts` and `page/` render it from the outlines of `wording.ts`.

import type { Json, JsonObject } from '../common/json.js';
import type { ObjectRef } from '../common/object.js';
import type { Risk } from '../drift/risk/risk.js';
import type { ActivePause } from '../release/state/pauses.js';
import type { RevisionAuthor } from '../release/state/revision-authors.js';
import type { Healing } from '../write/heal.js';

declare const MASKED: unique symbol;

/** Marks a value that has been through the `Redactor`. It exists only for the compiler. */
export interface Masked {
  readonly [MASKED]: true;
}

/**
 * A JSON value from the cluster, with its secrets masked. It can be compared, printed and narrowed like any other. Only
 * the `Redactor` makes one, so a raw value does not fit a report. Its list is read-only, so it does not fit a write.
 */
export type Shown = null | (Masked & (string | number | bigint | boolean | readonly Json[] | JsonObject));

export interface ReportedChange {
  /** A JSON Pointer; empty for a missing object. */
  readonly path: string;
  /** The same place with list items named by key. */
  readonly field: string;
  readonly type: 'changed' | 'added' | 'removed' | 'reordered' | 'missing';
  readonly expected?: Shown;
  readonly actual?: Shown;
  /** The client that wrote the value, where `managedFields` names one. */
  readonly by?: string;
  /** The person or account that made it, where the webhook of `watch` saw the write. */
  readonly user?: string;
  /** That client's last write to the object. The change was made then or earlier. */
  readonly at?: string;
  /** Only in `watch`: when it first saw the change. */
  readonly firstSeenAt?: string;
  /** Set if it weakens security. */
  readonly risk?: Risk;
}

/** A difference that does not count as drift. */
export interface Remark extends Omit<ReportedChange, 'type'> {
  readonly type?: ReportedChange['type'];
  readonly cause: string;
  readonly reason: string;
}

export interface ObjectReport extends ObjectRef {
  readonly state: 'in-sync' | 'modified' | 'missing' | 'terminating' | 'foreign' | 'error';
  /** Only what counts as drift. */
  readonly changes: readonly ReportedChange[];
  readonly notes: readonly Remark[];
  readonly exempt: readonly Remark[];
  readonly error?: string;
  /** Only in the reports of `heal`. */
  readonly heal?: Healing;
}

/** An object that no release declares, but that acts on this one. It does not count as drift. */
export interface StrayReport extends ObjectRef {
  readonly tie: 'copy' | 'selects' | 'routes' | 'grants' | 'leftover';
  /** How it is connected with the release. */
  readonly reason: string;
  /** The client that made it, and when. */
  readonly by?: string;
  readonly at?: string;
  readonly risk?: Risk;
  /** Only in the reports of `heal --prune`. */
  readonly heal?: Healing;
}

/** A pod that does not run what its release says. It does not count as drift. A pod can have several findings. */
export interface PodReport {
  readonly name: string;
  readonly namespace: string;
  /** As in `Deployment/web`. */
  readonly workload: string;
  readonly finding: 'edited' | 'debugged' | 'stale' | 'stuck';
  readonly reason: string;
  /** The client that made the change. */
  readonly by?: string;
  /** When it did so. For a stale or stuck pod, when the change was healed. */
  readonly at?: string;
  readonly risk?: Risk;
  /** Only in the reports of `heal --restart`. */
  readonly heal?: Healing;
}

/** A CRD of `crds/`, or a lasting hook object, that is not as the chart ships it. It is no drift, and never written. */
export interface OutsideReport extends ObjectRef {
  readonly origin: 'crds' | 'hook';
  readonly state: 'missing' | 'modified';
  readonly changes: readonly ReportedChange[];
}

/** A risk in a stray, a pod or a hook's object that is left alone, as under a pause. `field` is empty for a whole object. */
export interface ExemptRisk extends ObjectRef, Pick<Remark, 'field' | 'by' | 'cause' | 'reason'> {
  readonly risk: Risk;
}

/** Says why a check could not be made in full. Each key names what may have been missed. */
export interface Unchecked {
  /** Set if Helm has held the release for over an hour. */
  readonly drift?: string;
  readonly strays?: string;
  readonly pods?: string;
  readonly outside?: string;
  readonly risks?: string;
}

/** How a release compares with what helmfile or Terraform declares. It does not count as drift. */
export interface DeclaredReport {
  readonly source: string;
  readonly state: 'same' | 'differs' | 'not-installed';
  /** `field` is like `values.image.tag` or `chart.version`. `expected` is what is declared, and `actual` what is released. */
  readonly changes: readonly Pick<ReportedChange, 'field' | 'expected' | 'actual'>[];
}

export interface ReleaseReport {
  /** The kubeconfig context, in a report on several. */
  readonly context?: string;
  readonly name: string;
  /** The namespace that stores the release. */
  readonly namespace: string;
  readonly revision: number;
  /** Helm's status for that revision. */
  readonly status: string;
  /** `failed` is an install that failed and left objects out. Only `watch` says `checking`, during a long pass. */
  readonly state:
    | 'in-sync'
    | 'drifted'
    | 'healed'
    | 'held'
    | 'skipped'
    | 'error'
    | 'failed'
    | 'checking'
    | 'not-installed';
  /** Only where a declaration was given. A release that is `not-installed` has the revision 0. */
  readonly declared?: DeclaredReport;
  /** Why it is held or skipped, or what its status means for the result. */
  readonly message?: string;
  readonly heldSince?: string;
  /** The pauses and no-heal windows in force. */
  readonly pauses: readonly ActivePause[];
  readonly errors: readonly string[];
  /** How many objects were compared. */
  readonly checked: number;
  /** The objects that have a change, a note, an exemption or an error. */
  readonly objects: readonly ObjectReport[];
  /** Keelson always gives these three. They are optional for a report that a program has saved or built. */
  readonly strays?: readonly StrayReport[];
  readonly pods?: readonly PodReport[];
  readonly outside?: readonly OutsideReport[];
  /** These are left out where there is nothing to say. */
  readonly exemptRisks?: readonly ExemptRisk[];
  readonly unchecked?: Unchecked;
  /** The revisions, newest first, that others than the deployers have made since a deployer's last one. */
  readonly releasedByHand?: readonly Pick<RevisionAuthor, 'revision' | 'at' | 'user'>[];
  /** Only where changes were chosen, as with `only`: how many others there are. */
  readonly unchosen?: number;
  /** Only where a plan was applied in part, as by `heal --interactive`: how many of `unchosen` were in that plan. */
  readonly skippedChanges?: number;
}

/** The part of a release's report that is about strays, pods, CRDs and hook objects. */
export type BeyondManifestReport = Pick<ReleaseReport, 'strays' | 'pods' | 'outside' | 'exemptRisks' | 'unchecked'>;

export interface Summary {
  readonly releases: number;
  readonly objects: number;
  /** These three leave out what has been healed. */
  readonly driftedReleases: number;
  readonly driftedObjects: number;
  readonly changes: number;
  readonly healedObjects: number;
  readonly heldReleases: number;
  readonly skippedReleases: number;
  /** Releases of which no object could be read, such as damaged ones. */
  readonly unreadableReleases: number;
  /** Releases in the state `failed`. */
  readonly failedReleases: number;
  /** Objects on which the next Helm 4 upgrade can conflict with another field manager. */
  readonly conflictingObjects: number;
  /** These three leave out what has been pruned, evicted or healed. A pod counts once, however many findings it has. */
  readonly strays: number;
  readonly pods: number;
  readonly risks: number;
  readonly outside: number;
  /** Only where a declaration was given: the releases that differ from it, or are not installed. */
  readonly notAsDeclared?: number;
  readonly notes: number;
  readonly exempt: number;
  readonly errors: number;
}

export interface Report {
  readonly releases: readonly ReleaseReport[];
  readonly warnings: readonly string[];
  /** Failures that belong to no one release. */
  readonly errors: readonly string[];
  readonly summary: Summary;
}
