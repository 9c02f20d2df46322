import type { ObjectRef } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import { findNamed, findObject, namesObject } from '../release/object-name.js';
import { footprintOf } from './strays.js';
import { Survey } from './survey.js';

/** The object of the release that `KIND/NAME` means or, failing that, one that is tied to it. */
export async function findPausable({ cluster, release }: ReleaseContext, text: string): Promise<ObjectRef> {
  if (release.objects.some((object) => namesObject(text, object))) return findObject(release, text).ref;
  const near = (await Survey.of(cluster, [release])).near(release);
  const tied = [...near].filter((candidate) => footprintOf(release).tieOf(candidate)).map(({ ref }) => ref);
  return (await findNamed(cluster, text, tied)) ?? findObject(release, text).ref;
}
