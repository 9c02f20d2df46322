import { describePath } from '../manifest/field-path.js';
import { digestOf } from '../manifest/json-text.js';
import type { Difference } from './compare.js';

export type Verdict =
  /** `hold` says why only a person's `heal` may mend it. `watch` reports it. */
  | { readonly kind: 'drift'; readonly hold?: string }
  /** The server's own doing, such as a default. It is never reported. */
  | { readonly kind: 'server' }
  | { readonly kind: 'note'; readonly reason: string; readonly cause: 'program' | 'adoption' }
  | { readonly kind: 'exempt'; readonly reason: string; readonly cause: ExemptionCause };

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
  /** The person or account that made it, where admission saw the write. */
  readonly user?: string;
};

export function isDrift({ verdict }: Finding): boolean {
  return verdict.kind === 'drift';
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

/** Fingerprints of differences whose author `managedFields` will forget at that author's next edit. */
export type Remembered = Readonly<Record<string, 'hook' | 'adoption'>>;

export function toRemember(findings: readonly Finding[]): Remembered {
  return Object.fromEntries(
    findings.flatMap((finding) => {
      const cause = 'cause' in finding.verdict ? finding.verdict.cause : undefined;
      return cause === 'hook' || cause === 'adoption' ? [[fingerprintOf(finding), cause]] : [];
    }),
  );
}
