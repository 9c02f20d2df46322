// A stray is an object that no release declares but that acts on one, such as a Service made by hand for its pods.
// find.ts decides what is a stray, among the candidates that survey.ts lists for a command or stray-watch.ts follows for
// `watch`. prune.ts deletes strays for `heal --prune`. Start reading at `findStrays` in find.ts.

import { ensure } from '../common/collections.js';
import type { ObjectRef } from '../common/object.js';
import type { Choices } from '../release/chosen.js';
import type { ReleaseContext } from '../release/context.js';
import { findNamed, findObject, namesObject } from '../release/open-release.js';
import type { CheckedRelease } from '../release/scan.js';
import { applyChoices } from '../write/choose.js';
import { candidatesNear, type Stray, type Strays } from './find.js';
import { footprintOf } from './footprint.js';
import { Survey } from './survey.js';

export type { StrayHost } from './candidate-watch.js';
export type { Stray, Strays } from './find.js';
export { planPruning, prune, pruningCautions } from './prune.js';
export { straySection } from './report.js';
export { concerns, type SettledRelease, StrayWatch } from './stray-watch.js';
export { strayFinder } from './survey.js';

/** Returns the object of the release that `KIND/NAME` means or, failing that, one that acts on the release. */
export async function findPausable({ cluster, release }: ReleaseContext, text: string): Promise<ObjectRef> {
  if (release.objects.some((object) => namesObject(text, object))) return findObject(release, text).ref;
  const near = candidatesNear(release, await Survey.of(cluster, [release]));
  const tied = near.filter((candidate) => footprintOf(release).tieOf(candidate)).map(({ ref }) => ref);
  return (await findNamed(cluster, text, tied)) ?? findObject(release, text).ref;
}

/** Narrows the releases and their strays to what `--only` and `--except` name. It throws if one of those names nothing. */
export async function applyChoicesWithStrays<Found extends Strays>(
  releases: readonly CheckedRelease<Found>[],
  choices: Choices,
): Promise<readonly CheckedRelease<Found>[]> {
  const { only = [], except = [] } = choices;
  const named = new Map<string, Set<Stray>>();
  for (const { context, found } of releases)
    for (const stray of [...found.strays, ...found.exemptStrays])
      for (const choice of [...only, ...except])
        if (await findNamed(context.cluster, choice, [stray.candidate.ref]))
          ensure(named, choice, () => new Set<Stray>()).add(stray);
  const names = (some: readonly string[], stray: Stray): boolean => some.some((one) => named.get(one)?.has(stray));
  const isChosen = (stray: Stray): boolean => (only.length === 0 || names(only, stray)) && !names(except, stray);
  const narrowed = releases.map(({ found, ...release }) => ({
    ...release,
    found: { ...found, strays: found.strays.filter(isChosen), exemptStrays: found.exemptStrays.filter(isChosen) },
  }));
  return applyChoices(narrowed, choices, new Set(named.keys()));
}
