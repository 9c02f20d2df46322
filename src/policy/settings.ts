import { matchesAnyGlob } from '../common/matching.js';
import {
  ADDITIONS,
  ADMISSION_MODES,
  type AdmissionMode,
  type DefaultHold,
  MODES,
  type Mode,
  type Policy,
} from './policy.js';
import { BUILT_IN_SHARED_FIELDS, type SharedField } from './shared-fields.js';

const DEFAULT_VERIFY_MS = 300_000;

/** All the policies that cover one release, combined. `Policy` describes the fields that they have in common. */
export interface Settings extends Required<Pick<Policy, AlwaysSet>>, Pick<Policy, 'trusted' | 'actAs' | 'invalid'> {
  /** The most cautious mode that any of them sets. */
  readonly mode?: { readonly value: Mode; readonly setBy: string };
  readonly admission: { readonly mode?: AdmissionMode; readonly allow: readonly string[] };
  /** The default holds that every policy with an `unattended` key lifts. */
  readonly unattended: readonly DefaultHold[];
  /** Names the HelmRelease or Release that owns the release. */
  readonly owner?: string;
  readonly hasSecretValues: boolean;
  readonly suspendedBy?: string;
  /** Why nothing is written, if some of what may govern the release cannot be read. */
  readonly unreadable?: string;
}

/** The lists of all the policies are joined. */
type JoinedList = 'manualManagers' | 'ignore' | 'mask' | 'sharedFields' | 'windows' | 'hold' | 'deployers';
type AlwaysSet = JoinedList | 'digest' | 'grantsHealing' | 'additions' | 'allowOptOut' | 'healAfterMs' | 'verifyMs';

/** Checks whether a policy applies to a release. */
export function coversRelease(policy: Policy, release: { namespace: string; name: string }): boolean {
  return !policy.releases || matchesAnyGlob(policy.releases, `${release.namespace}/${release.name}`);
}

/** Combines those of `policies` that cover a release. */
export function settingsFor(release: { namespace: string; name: string }, policies: readonly Policy[]): Settings {
  return combine(policies.filter((policy) => coversRelease(policy, release)));
}

/** Combines policies into one set of settings. Where they disagree, the one that writes least wins. */
export function combine(policies: readonly Policy[]): Settings {
  const cautious = <T>(order: readonly T[], pick: (policy: Policy) => T | undefined): T | undefined =>
    order.find((value) => policies.some((policy) => pick(policy) === value));
  const longest = (key: 'healAfterMs' | 'verifyMs'): number | undefined =>
    policies.flatMap((policy) => policy[key] ?? []).sort((a, b) => b - a)[0];
  const mode = cautious(MODES, (policy) => policy.mode);
  const invalid = policies.find((policy) => policy.invalid);
  const missingRights = policies.flatMap((policy) => policy.unreadable ?? []);
  const lifted = policies.flatMap(({ unattended }) => (unattended ? [unattended] : []));
  return {
    digest: policies.map((policy) => policy.digest).join(),
    mode: mode && { value: mode, setBy: policies.find((policy) => policy.mode === mode)?.label ?? '' },
    grantsHealing: mode === 'heal' && policies.some((policy) => policy.mode === 'heal' && policy.grantsHealing),
    additions: cautious(ADDITIONS, (policy) => policy.additions) ?? 'manual',
    trusted: cautious([false, true], (policy) => policy.trusted),
    allowOptOut: cautious([true, false], (policy) => policy.allowOptOut) ?? true,
    manualManagers: policies.flatMap((policy) => policy.manualManagers ?? []),
    ignore: policies.flatMap((policy) => policy.ignore ?? []),
    mask: policies.flatMap((policy) => policy.mask ?? []),
    sharedFields: sharedFieldsOf(policies),
    windows: policies.flatMap((policy) => policy.windows ?? []),
    admission: {
      mode: cautious(ADMISSION_MODES, (policy) => policy.admission?.mode),
      allow: policies.flatMap((policy) => policy.admission?.allow ?? []),
    },
    hold: policies.flatMap((policy) => policy.hold ?? []),
    unattended: lifted[0]?.filter((hold) => lifted.every((list) => list.includes(hold))) ?? [],
    healAfterMs: longest('healAfterMs') ?? 0,
    verifyMs: longest('verifyMs') ?? DEFAULT_VERIFY_MS,
    deployers: policies.flatMap((policy) => policy.deployers ?? []),
    owner: policies.find((policy) => policy.isFromOwner)?.label,
    hasSecretValues: policies.some((policy) => policy.hasSecretValues),
    suspendedBy: policies.find((policy) => policy.suspended)?.label,
    actAs: policies.find((policy) => policy.actAs)?.actAs,
    invalid: invalid && `${invalid.label} cannot be used: ${invalid.invalid}`,
    unreadable:
      missingRights.length > 0
        ? `Keelson may not ${missingRights.join(' or ')}, which can forbid a write, so it writes nothing. Grant that right, or pass --ignore-unreadable-policies to go on without them.`
        : undefined,
  };
}

function sharedFieldsOf(policies: readonly Policy[]): readonly SharedField[] {
  const added = policies.flatMap((policy) => policy.sharedFields ?? []);
  const disabled = policies.flatMap((policy) => policy.disableSharedFields ?? []);
  if (added.length + disabled.length === 0) return BUILT_IN_SHARED_FIELDS;
  return [...added, ...BUILT_IN_SHARED_FIELDS.filter(({ name }) => !matchesAnyGlob(disabled, name))];
}
