import type { ReleaseId } from '../helm/revision-ref.js';
import type { ObjectRef } from '../manifest/object.js';
import type { Mode } from '../policy/policy.js';
import type { Redactor } from '../report/redact.js';
import type { ReleaseReport, ReportedChange } from '../report/report.js';

/** A release that a guard looks after. */
export interface Subject extends ReleaseId {
  /** For a release on another cluster: the kubeconfig Secret, and the object here that names it. */
  readonly remote?: {
    readonly cluster: string;
    readonly owner: ObjectRef & { readonly uid?: string };
    readonly namespace: string;
  };
}

export interface Contested extends ObjectRef {
  readonly field: string;
  readonly manager?: string;
  readonly retryAt: string;
}

/** All that is published of a release. It is already redacted. */
export interface ReleaseView {
  readonly subject: Subject;
  readonly report: ReleaseReport;
  readonly mode: Mode;
  /** Why nothing is healed although the mode is `heal`. `reason` is for a condition. */
  readonly notHealing?: { readonly reason: string; readonly message: string };
  /** How many objects a pass has yet to look at. */
  readonly unchecked?: number;
  readonly contested: readonly Contested[];
  /** Labels of the ignore rules that match something in it. */
  readonly usedRules: readonly string[];
}

export type Happening = { readonly subject: Subject; readonly object: ObjectRef & { readonly uid?: string } } & (
  | { readonly kind: 'detected'; readonly changes: readonly ReportedChange[] }
  | { readonly kind: 'corrected'; readonly changes: readonly ReportedChange[]; readonly seconds: number }
  | { readonly kind: 'failed'; readonly reason: string; readonly repeated: boolean }
  | { readonly kind: 'refused'; readonly reason: string }
  | { readonly kind: 'contested'; readonly contested: Contested }
);

export interface Observer {
  viewChanged(view: ReleaseView): void;
  releaseGone(subject: Subject): void;
  happened(happening: Happening): void;
  /** More Secret values are known, so whatever is kept of the release has to be masked again. */
  secretsLearnt(subject: Subject, redactor: Redactor): void;
}

export function subjectKey({ remote, namespace, name }: Subject): string {
  return `${remote ? `${remote.cluster}:` : ''}${namespace}/${name}`;
}
