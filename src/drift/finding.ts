import { describePath } from '../common/field-path.js';
import { digestOf } from '../common/json-text.js';
import type { Difference } from './compare.js';

/** Why drift is reported without being healed. */
export interface Hold {
  readonly reason: string;
  /** Set if a person's `heal` leaves it too. It says what to do instead. */
  readonly instead?: string;
  /** True if it can end without a change to the object, so that `watch` has to check again. */
  readonly temporary?: boolean;
  /** True if the webhook never refuses the change. */
  readonly neverDenied?: boolean;
}

export type Verdict =
  | { readonly kind: 'drift'; readonly hold?: Hold }
  /** The server made the difference, as with a default. It is never reported. */
  | { readonly kind: 'server' }
  | { readonly kind: 'note'; readonly reason: string; readonly cause: 'program' | 'adoption' }
  | {
      readonly kind: 'exempt';
      readonly reason: string;
      readonly cause: ExemptionCause;
      /** Set for a pause or an opt-out on the live object. Whoever edits the object can set these, so they hide no risk. */
      readonly setByEditor?: true;
      /** When a pause on the live object ends, since nothing else tells `watch` to look again. */
      readonly until?: number;
    };

type ExemptionCause =
  | 'admission'
  | 'autoscaler'
  | 'bookkeeping'
  | 'filled-in'
  | 'hook'
  | 'ignored'
  | 'opted-out'
  | 'paused'
  | 'released-by-hand'
  | 'unchosen'
  | 'shared';

export type Finding = Difference & {
  readonly verdict: Verdict;
  /** The client that last wrote the value. `managedFields` names none for a removal. */
  readonly by?: string;
  readonly writtenAt?: string;
  /** The time that an earlier check found. The client's later writes do not move it. */
  readonly firstWrittenAt?: string;
  /** True if it was written while a hook ran, whether or not that exempts it. */
  readonly duringHook?: boolean;
  /** The person or account that made it, where admission saw the write. */
  readonly user?: string;
};

/** Makes the verdict on a difference that has a known cause, and so is not drift. */
export function exempt(cause: ExemptionCause, reason: string): Extract<Verdict, { kind: 'exempt' }> {
  return { kind: 'exempt', cause, reason };
}

/** Checks whether a finding is drift, even if `watch` holds back from healing it. */
export function isDrift({ verdict }: Pick<Finding, 'verdict'>): boolean {
  return verdict.kind === 'drift';
}

/** Returns the hold that keeps this drift from being healed, if there is one. */
export function holdOn({ verdict }: { readonly verdict: Verdict }): Hold | undefined {
  return verdict.kind === 'drift' ? verdict.hold : undefined;
}

/** Adds a hold to drift. It does not replace a hold that also stops a person's heal. */
export function withHold<T extends { readonly verdict: Verdict }>(judged: T, hold: Hold): T {
  if (judged.verdict.kind !== 'drift' || holdOn(judged)?.instead) return judged;
  return { ...judged, verdict: { kind: 'drift', hold } };
}

/** Checks whether a finding is drift that a person's `heal` corrects. */
export function isHealable(finding: Finding): boolean {
  return isDrift(finding) && holdOn(finding)?.instead === undefined;
}

/** Checks whether a finding is exempt for one of these causes. */
export function isExemptFor({ verdict }: Pick<Finding, 'verdict'>, ...causes: ExemptionCause[]): boolean {
  return verdict.kind === 'exempt' && causes.includes(verdict.cause);
}

/** Checks whether the API server or an admission webhook made the difference. */
export function isAdmitted(finding: Finding): boolean {
  return isExemptFor(finding, 'admission');
}

/** Checks whether a controller made the difference in a field that it shares with the chart. */
export function isShared(finding: Finding): boolean {
  return isExemptFor(finding, 'shared');
}

/** Identifies a difference by its field and value without holding the value. */
export function fingerprintOf({ at, type, actual }: Difference): string {
  return digestOf([describePath(at.path), type, actual ?? null]);
}

/** Checks whether a finding is drift, or will be once a pause or a live opt-out ends. */
export function isDriftUnlessPaused({ verdict }: Finding): boolean {
  return verdict.kind === 'drift' || (verdict.kind === 'exempt' && verdict.setByEditor === true);
}

/**
 * The causes of differences, by fingerprint. They are stored because the author's next edit, or Helm's pruning of the
 * hook's revision, erases the evidence. A key that starts with `MAYBE` is for drift that may be a hook's.
 */
export type RememberedCauses = Readonly<Record<string, 'hook' | 'adoption'>>;
const MAYBE = 'maybe:';

/** Returns the causes to remember of an object that has these findings, or undefined if it has never had any. */
export function toRemember(findings: readonly Finding[], earlier?: RememberedCauses): RememberedCauses | undefined {
  const causes = findings.flatMap((finding): [string, RememberedCauses[string]][] => {
    const cause = 'cause' in finding.verdict ? finding.verdict.cause : undefined;
    if (cause === 'hook' || cause === 'adoption') return [[fingerprintOf(finding), cause]];
    return finding.duringHook && isDriftUnlessPaused(finding) ? [[MAYBE + fingerprintOf(finding), 'hook']] : [];
  });
  if (causes.length > 0) return Object.fromEntries(causes);
  // Changes that may be a hook's are forgotten once they are gone. If someone makes the same change again, it is healed.
  return earlier && Object.fromEntries(Object.entries(earlier).filter(([key]) => !key.startsWith(MAYBE)));
}

/** Looks up whether the difference is remembered as a hook's, or as one that may be. */
export function rememberedHook(difference: Difference, remembered?: RememberedCauses): 'hook' | 'maybe' | undefined {
  if (!remembered) return undefined;
  const fingerprint = fingerprintOf(difference);
  if (remembered[fingerprint] === 'hook') return 'hook';
  return remembered[MAYBE + fingerprint] && 'maybe';
}
