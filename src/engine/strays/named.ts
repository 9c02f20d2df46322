// Finds the strays that a user means by `KIND/NAME`, in `pause`, `--only` and `--except`.

import type { ObjectRef } from '../../manifest/object.js';
import { ensure } from '../../util/collections.js';
import { applyChoices } from '../choice/choose.js';
import type { Choices } from '../choice/chosen.js';
import type { ReleaseContext } from '../context.js';
import type { CheckedRelease } from '../inspect/scan.js';
import { findNamed, findObject, namesObject } from '../release/object-name.js';
import { candidatesNear, footprintOf, type Stray, type Strays } from './strays.js';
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
