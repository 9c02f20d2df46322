// This folder reads and combines policies, and does no I/O. `drift-policy.ts` parses a DriftPolicy into the `Policy`
// below, and `settings.ts` combines all that cover one release. `shared-fields.ts` lists the fields that controllers
// may set.

import type { IgnoreRule, MaskRule } from './rules.js';
import type { SharedField } from './shared-fields.js';
import { describeProblem, type Problem } from './validate.js';

/** From the most cautious to the least. */
export const MODES = ['off', 'warn', 'heal'] as const;
export const ADDITIONS = ['none', 'manual', 'all'] as const;
export const ADMISSION_MODES = ['off', 'warn', 'deny'] as const;
/** The side effects that a heal can have. */
export const IMPACTS = ['restart', 'scale-down', 'secret', 'traffic'] as const;
/** The holds that `watch` applies with nothing set. A policy's `unattended` lifts them. */
export const DEFAULT_HOLDS = ['secret', 'scale-down', 'rescue'] as const;
export type DefaultHold = (typeof DEFAULT_HOLDS)[number];
export type Impact = (typeof IMPACTS)[number];
export type AdmissionMode = (typeof ADMISSION_MODES)[number];
export type Mode = (typeof MODES)[number];

export interface NoHealWindow {
  readonly label: string;
  /** Set for a policy's `pause`, whose label holds a person's words. */
  readonly pause?: { readonly user?: string };
  /** Returns the span that is open at `now`, or else the next one. */
  spanAt(now: number): { readonly from: number; readonly until: number };
}

/** The settings of a DriftPolicy, or of the release's owner. */
export interface Policy {
  /** Such as `DriftPolicy shop`. */
  readonly label: string;
  /** Changes whenever what the policy asks for does. */
  readonly digest: string;
  /** `namespace/name` globs; absent for every release. */
  readonly releases?: readonly string[];
  readonly mode?: Mode;
  /** True if `mode: heal` may switch healing on, rather than merely not forbid it. */
  readonly grantsHealing?: boolean;
  readonly additions?: (typeof ADDITIONS)[number];
  readonly trusted?: boolean;
  readonly allowOptOut?: boolean;
  readonly manualManagers?: readonly string[];
  readonly ignore?: readonly IgnoreRule[];
  readonly mask?: readonly MaskRule[];
  readonly sharedFields?: readonly SharedField[];
  /** Globs over the names of built-in rows. */
  readonly disableSharedFields?: readonly string[];
  readonly windows?: readonly NoHealWindow[];
  /** `allow` has globs of users and groups that are never refused. */
  readonly admission?: { readonly mode?: AdmissionMode; readonly allow?: readonly string[] };
  /** Heals with one of these impacts wait for a person. */
  readonly hold?: readonly Impact[];
  /** The default holds to lift. */
  readonly unattended?: readonly DefaultHold[];
  /** How long drift stands before `watch` heals it. */
  readonly healAfterMs?: number;
  /** How long `watch` follows the rollout that a heal starts. Zero turns that off. */
  readonly verifyMs?: number;
  /** Globs of the users and groups that may run Helm. */
  readonly deployers?: readonly string[];
  /** True for the policy of a HelmRelease or Release, whose controller may always run Helm. */
  readonly isFromOwner?: boolean;
  /** True if that owner takes some of the release's values from a Secret. */
  readonly hasSecretValues?: boolean;
  readonly suspended?: boolean;
  /** The user to write as. */
  readonly actAs?: string;
  /** Why the policy cannot be used. It was meant to protect something, so what it covers is not healed. */
  readonly invalid?: string;
  /**
   * Names the missing right, if this stands in for objects that may not be listed. Any of them could forbid a write.
   */
  readonly unreadable?: string;
}

export interface ParsedPolicy {
  readonly policy: Policy;
  readonly problems: readonly Problem[];
}

/** Makes the policy that stands in for objects which may not be listed. `resource` is as RBAC names it. */
export function unreadablePolicy(resource: string, namespace?: string): Policy {
  const unreadable = `list ${resource}${namespace ? ` in the namespace ${namespace}` : ''}`;
  return { label: resource, digest: unreadable, unreadable };
}

/** Marks a policy as unusable because of these problems. */
export function invalidPolicy(policy: Policy, problems: readonly Problem[]): ParsedPolicy {
  return { policy: { ...policy, invalid: problems.map(describeProblem).join(' ') }, problems };
}
