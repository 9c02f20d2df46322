// Finds the strays that a user means by `KIND/NAME`, in `pause`, `--only` and `--except`.

import { ensure } from '../common/collections.js';
import type { ObjectRef } from '../common/object.js';
import type { Choices } from '../release/chosen.js';
import type { ReleaseContext } from '../release/context.js';
import { findNamed, findObject, namesObject } from '../release/open-release.js';
import type { CheckedRelease } from '../release/scan.js';
import type { Redactor } from '../report/masking/redactor.js';
import type { StraySection } from '../report/outside.js';
import { type Healing, hasRisk, riskyFirst, type StrayReport } from '../report/report.js';
import { applyChoices } from '../write/choose.js';
import { candidatesNear, footprintOf, type Stray, type Strays } from './find.js';
import { mayBeRisk } from './kinds.js';
import { Survey } from './survey.js';

/** Returns the object of the release that `KIND/NAME` means or, failing that, one that is tied to the release. */
export async function findPausable({ cluster, release }: ReleaseContext, text: string): Promise<ObjectRef> {
  if (release.objects.some((object) => namesObject(text, object))) return findObject(release, text).ref;
  const near = candidatesNear(release, await Survey.of(cluster, [release]));
  const tied = near.filter((candidate) => footprintOf(release).tieOf(candidate)).map(({ ref }) => ref);
  return (await findNamed(cluster, text, tied)) ?? findObject(release, text).ref;
}

/** Narrows the releases and their strays to what `--only` and `--except` name. It throws if one of those names nothing. */
export async function applyChoicesWithStrays(
  releases: readonly CheckedRelease<Strays>[],
  choices: Choices,
): Promise<readonly CheckedRelease<Strays>[]> {
  const { only = [], except = [] } = choices;
  const named = await straysNamedBy([...only, ...except], releases);
  const names = (some: readonly string[], stray: Stray): boolean => some.some((one) => named.get(one)?.has(stray));
  const isChosen = (stray: Stray): boolean => (only.length === 0 || names(only, stray)) && !names(except, stray);
  const narrowed = releases.map((release) => {
    const { strays, exemptStrays, unlistedKinds } = release.found;
    const found = { strays: strays.filter(isChosen), exemptStrays: exemptStrays.filter(isChosen), unlistedKinds };
    return { ...release, found };
  });
  return applyChoices(narrowed, choices, new Set(named.keys()));
}

/** Returns the strays that each choice names. A choice that names none is left out. */
async function straysNamedBy(
  choices: readonly string[],
  releases: readonly CheckedRelease<Strays>[],
): Promise<Map<string, Set<Stray>>> {
  const named = new Map<string, Set<Stray>>();
  for (const { context, found } of releases)
    for (const stray of [...found.strays, ...found.exemptStrays])
      for (const choice of choices)
        if (await findNamed(context.cluster, choice, [stray.candidate.ref]))
          ensure(named, choice, () => new Set<Stray>()).add(stray);
  return named;
}

/** Reports the strays of a release, the risks of those that are exempt, and the kinds that could not be searched. */
export function straySection(
  { strays, exemptStrays, unlistedKinds = [] }: Strays,
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): StraySection {
  const describe = (kinds: readonly string[]): string | undefined =>
    kinds.length > 0 ? `These kinds are unchecked for strays: ${kinds.toSorted().join(', ')}.` : undefined;
  return {
    strays: strayReports(strays, redactor, prunings),
    exemptRisks: exemptStrays.map(({ candidate: { ref, by }, risk, exemption }) => ({
      ...ref,
      field: '',
      by,
      risk: { ...risk, reason: redactor.text(risk.reason) },
      cause: exemption.cause,
      reason: redactor.remark(exemption),
    })),
    unchecked: { strays: describe(unlistedKinds), risks: describe(unlistedKinds.filter(mayBeRisk)) },
  };
}

/** Reports these strays, the risky ones first, each with what pruning did or would do to it. */
export function strayReports(
  strays: readonly Stray[],
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): StrayReport[] {
  return riskyFirst(strays, hasRisk).map((stray) => {
    const { candidate, tie, reason, risk } = stray;
    return {
      ...candidate.ref,
      tie,
      reason,
      by: candidate.by,
      at: candidate.at,
      risk: risk && { ...risk, reason: redactor.text(risk.reason) },
      heal: redactor.healing(prunings?.get(stray)),
    };
  });
}
