import { Authorship } from '../../drift/authorship.js';
import { compare } from '../../drift/compare.js';
import { isDrift } from '../../drift/finding.js';
import { type Exemption, judge } from '../../drift/judge.js';
import { expectedInstaller } from '../../drift/managers.js';
import { type Risk, riskOf } from '../../drift/risk/risk.js';
import type { HookRun } from '../../drift/timing.js';
import { holdsAsWritten } from '../../drift/untouched.js';
import { claimOf } from '../../helm/manifest.js';
import { describePath, pointerOf } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { createdAtOf, refOf } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import type { Exemptions } from '../inspect/exemptions.js';
import { changeOf } from '../inspect/inspection.js';
import type { Change } from '../state/journal-format.js';
import { gapsIn } from './crd-gaps.js';
import type { Shipped } from './shipped.js';

/** One with an `exemption` is kept only for its risk, which a pause or a live opt-out does not hide. */
export type OutsideChange = Change & { readonly risk?: Risk; readonly exemption?: Exemption };

export function crdChanges(shipped: JsonObject, live: JsonObject, exemptions: Exemptions): OutsideChange[] {
  return gapsIn(shipped, live)
    .filter(({ path }) => !exemptions.covering(path))
    .map(({ path, expected, actual }) => ({
      path: pointerOf(path),
      field: describePath(path),
      type: actual === undefined ? 'removed' : 'changed',
      expected,
      actual,
    }));
}

/** Judged as an object of the manifest is, with more room for what fills it in. */
export async function hookChanges(
  { cluster, settings }: ReleaseContext,
  { body: declared, revision }: Shipped,
  live: JsonObject,
  exemptions: Exemptions,
  jobRuns: readonly HookRun[],
): Promise<OutsideChange[]> {
  const installer = { manager: expectedInstaller(revision.storedBy), operation: 'Update' } as const;
  const authorship = new Authorship(live, installer, settings.manualManagers);
  const createdAt = createdAtOf(live);
  const madeAnew = createdAt > (revision.modifiedAt ?? Number.POSITIVE_INFINITY);
  // Another release has a hook of the same name, or has adopted the object.
  if (authorship.hasInstaller && (madeAnew || claimOf(live).name !== claimOf(declared).name)) return [];
  if (authorship.otherWriters.length === 0 && holdsAsWritten(declared, live)) return [];

  const differences = compare(declared, live, await cluster.shapeOf(refOf(declared)), exemptions.reachesBelow);
  const findings = judge(differences, {
    declared,
    live,
    authorship,
    shared: exemptions.shared,
    additions: settings.additions,
    finishedAt: Number.POSITIVE_INFINITY,
    past: { hookRuns: jobRuns, remembered: {} },
    exemptionFor: exemptions.covering,
  });
  return findings.flatMap((finding): OutsideChange | [] => {
    const { verdict, at, by } = finding;
    if (verdict.kind === 'server') return [];
    const covering = verdict.kind === 'note' ? exemptions.covering(at.path, by) : undefined;
    const exemption = verdict.kind === 'exempt' ? verdict : covering;
    if (exemption && !exemption.setByEditor) return [];
    const risk = riskOf(finding, declared, live);
    if (risk) return { ...changeOf(finding), risk, exemption };
    const fillsPlaceholder = finding.type === 'changed' && finding.expected === '';
    return isDrift(finding) && !fillsPlaceholder ? changeOf(finding) : [];
  });
}
