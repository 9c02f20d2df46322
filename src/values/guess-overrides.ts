import { isObject } from '../manifest/json.js';
import { type Guess, guess } from './guess.js';
import { childOf, isBlank, isScalar, type Place } from './places.js';
import { likeness, wordsOf } from './words.js';

const MAX_FOLLOWED = 3;

/**
 * A value that several parts share is often overruled by a namesake of one part, as `tag` is by `worker.tag`. That is
 * blank or not listed, so nothing but its name tells of it.
 */
export function guessOverrides(
  guesses: readonly Guess[],
  places: readonly Place[],
  around: ReadonlySet<string>,
): Guess[] {
  const isNear = ({ names }: Place): boolean => wordsOf(names.at(-1) ?? '').some((word) => around.has(word));
  const parts = places.filter((place) => isObject(place.value) && isNear(place));
  const shared = guesses.filter(({ place }) => isScalar(place.value) && !isBlank(place.value));
  return shared
    .toSorted((a, b) => b.weight - a.weight)
    .slice(0, MAX_FOLLOWED)
    .flatMap(({ place: { names }, sets, weight }) => {
      const key = names.at(-1) ?? '';
      const listed = places.filter(
        (place) => (place.value === '' || place.value === null) && likeness(place.names.at(-1) ?? '', key) > 0,
      );
      const unlisted = parts
        .flatMap((part) => [1, 2].map((length) => names.slice(-length).reduce(childOf, part)))
        .filter((place) => place.value === null);
      const value = sets[0]?.[1];
      return [
        ...listed.map((place) => guess(place, value, weight - 2)),
        ...unlisted.map((place) => guess(place, value, weight - 7)),
      ];
    });
}
