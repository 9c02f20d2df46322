import { describePath } from '../common/field-path.js';
import { digestOf } from '../common/json.js';
import type { Difference } from './compare.js';

/** Why drift is reported without being healed. */
export interface Hold {
  readonly reason: string;
  /** Set if a person's `heal` leaves it too. It says what to do instead. */
  readonly instead?: string;
  /** True if it can end without a change to the object, so that `watch` has to look again. */
  readonly temporary?: boolean;
  /** True if the webhook never refuses the change. */
  readonly neverDenied?: boolean;
}

export type Verdict =
  | { readonly kind: 'drift'; readonly hold?: Hold }
  /** The server's own doing, such as a default. It is never reported. */
  | { readonly kind: 'server' }
  | { readonly kind: 'note'; readonly reason: string; readonly cause: 'program' | 'adoption' }
  | {
      readonly kind: 'exempt';
      readonly reason: string;
      readonly cause: ExemptionCause;
      /** Set for a pause or an opt-out on the live object. Whoever edits the object can set these, so they hide no risk. */
      readonly setByEditor?: true;
    };

export type ExemptionCause =
  | 'admission'
  | 'autoscaler'
  | 'bookkeeping'
  | 'filled-in'
  | 'hook'
  | 'ignored'
  | 'opted-out'
  | 'paused'
  | 'unchosen'
  | 'shared';

export type Finding = Difference & {
  readonly verdict: Verdict;
  /** The client that last wrote the value. `managedFields` names none for a removal. */
  readonly by?: string;
  readonly writtenAt?: string;
  /** The time that an earlier look found, which the client's later writes do not move. */
  readonly firstWrittenAt?: string;
  /** True if it was written while a hook ran, whether or not that excuses it. */
  readonly duringHook?: boolean;
  /** The person or account that made it, where admission saw the write. */
  readonly user?: string;
};

export function isDrift({ verdict }: Finding): boolean {
  return verdict.kind === 'drift';
}

export function holdOn({ verdict }: { readonly verdict: Verdict }): Hold | undefined {
  return verdict.kind === 'drift' ? verdict.hold : undefined;
}

/** Adds a hold to drift. One that also stops a person's heal is not replaced. */
export function withHold<T extends { readonly verdict: Verdict }>(judged: T, hold: Hold): T {
  return judged.verdict.kind === 'drift' && !holdOn(judged)?.instead
    ? { ...judged, verdict: { kind: 'drift', hold } }
    : judged;
}

/** True for drift that a person's `heal` corrects. */
export function isHealable(finding: Finding): boolean {
  return isDrift(finding) && holdOn(finding)?.instead === undefined;
}

export function isAdmitted({ verdict }: Finding): boolean {
  return verdict.kind === 'exempt' && verdict.cause === 'admission';
}

export function isShared({ verdict }: Finding): boolean {
  return verdict.kind === 'exempt' && verdict.cause === 'shared';
}

/** Identifies a difference by its field and value without holding the value. */
export function fingerprintOf({ at, type, actual }: Difference): string {
  return digestOf([describePath(at.path), type, actual ?? null]);
}

/** True for drift, and for what is drift again once a pause or a live opt-out ends. */
export function isDriftUnlessPaused({ verdict }: Finding): boolean {
  return verdict.kind === 'drift' || (verdict.kind === 'exempt' && verdict.setByEditor === true);
}

/**
 * Fingerprints of differences whose cause will be lost: at that author's next edit, or when Helm prunes the hook's revision.
 * One that starts with `MAYBE` is of drift that may be a hook's, which `watch` holds.
 */
export type Remembered = Readonly<Record<string, 'hook' | 'adoption'>>;
const MAYBE = 'maybe:';

export function toRemember(findings: readonly Finding[]): Remembered {
  return Object.fromEntries(
    findings.flatMap((finding): [string, Remembered[string]][] => {
      const cause = 'cause' in finding.verdict ? finding.verdict.cause : undefined;
      if (cause === 'hook' || cause === 'adoption') return [[fingerprintOf(finding), cause]];
      return finding.duringHook && isDriftUnlessPaused(finding) ? [[MAYBE + fingerprintOf(finding), 'hook']] : [];
    }),
  );
}

/** Tells whether the difference is remembered as a hook's, or as one that may be. */
export function rememberedHook(
  difference: Difference,
  remembered: Remembered | undefined,
): 'hook' | 'maybe' | undefined {
  if (!remembered) return undefined;
  const fingerprint = fingerprintOf(difference);
  if (remembered[fingerprint] === 'hook') return 'hook';
  return remembered[MAYBE + fingerprint] && 'maybe';
}

/** Forgets the changes that may be a hook's, once they are gone. If someone makes the same change again, it is healed. */
export function withoutDoubts(remembered: Remembered = {}): Remembered {
  return Object.fromEntries(Object.entries(remembered).filter(([key]) => !key.startsWith(MAYBE)));
}
