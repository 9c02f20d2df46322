import { getAt } from '../manifest/field-path.js';
import type { JsonObject } from '../manifest/json.js';
import type { Edit } from './edit.js';
import { type Gap, gapsOf, type Objects } from './gaps.js';
import type { Found } from './search.js';
import { changedBetween, isChecksum, type Laboratory, meets, type Trial, type Trials } from './trials.js';

const MAX_TRIED = 3;

/** A removal that only a whole values file can express: its keys are deleted from the file, or set to null in it. */
export interface FileRemoval {
  readonly goal: Gap;
  readonly edits: readonly Edit[];
  readonly deleted: boolean;
}

export interface FileLaboratory extends Pick<Laboratory, 'wanted' | 'shapeOf'> {
  /** The user's values. */
  readonly own: JsonObject;
  render(edits: readonly Edit[], deleted: readonly (readonly string[])[]): Promise<Objects | undefined>;
}

/** With `--reuse-values`, a null does not remove what the user's values have set. This finds what would. */
export async function fileRemovals(found: Found, trials: Trials, laboratory: FileLaboratory): Promise<FileRemoval[]> {
  const attempt = async (all: readonly FileRemoval[]): Promise<Trial | undefined> => {
    const edits = [...found.edits, ...all.flatMap((one) => one.edits)];
    const deleted = all.flatMap((one) => (one.deleted ? one.edits.map(({ path }) => path) : []));
    const objects = await laboratory.render(edits, deleted);
    return objects && { edits, gaps: await gapsOf(objects, laboratory.wanted, laboratory.shapeOf) };
  };
  const removals: FileRemoval[] = [];
  let current = await trials.of(found.edits);
  for (const [goal, miss] of found.misses) {
    if (miss.why !== 'not-removed') continue;
    const isOwn = (edits: readonly Edit[]): boolean =>
      edits.every(({ path }) => getAt(laboratory.own, path) !== undefined);
    const ways = miss.removals
      .slice(0, MAX_TRIED)
      .flatMap((edits) => [...(isOwn(edits) ? [true] : []), false].map((deleted) => ({ goal, edits, deleted })));
    for (const way of ways) {
      const trial = await attempt([...removals, way]);
      if (!trial || !current || !meets(trial, goal)) continue;
      const appeared = changedBetween(current.gaps, trial.gaps).filter(
        (gap) => trial.gaps.includes(gap) && !isChecksum(gap),
      );
      if ((await trials.withoutNoise(appeared)).length > 0) continue;
      removals.push(way);
      current = trial;
      break;
    }
  }
  return removals;
}
