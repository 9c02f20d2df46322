import { field, isObject, stringAt } from '../../common/json.js';
import { childOf, isBlank, isScalar, type ValueLocation } from './edit.js';
import { type Guess, guess, guessText, type Level, likeness, type Words, wordsInName } from './guess.js';
import { addedLines, hunksOf, lineAround, occurrencesOf, patchLines, replacementOf } from './text-changes.js';

const IMAGE = /^([^@\s]+?)(?::([\w][\w.-]*))?(?:@(\S+))?$/;
const MAX_HUNKS = 20;
const MAX_FOLLOWED = 3;

/** Guesses which single values give a field, or a word in it. */
export function guessScalars(levels: readonly Level[], places: readonly ValueLocation[]): Guess[] {
  const { rendered, wanted } = levels.at(-1) ?? {};
  const key = levels.findLast((level) => level.key !== undefined)?.key ?? '';
  const named = (place: ValueLocation): number => likeness(place.names.at(-1) ?? '', key);
  const leaves = places.filter(({ value }) => typeof value !== 'object' || value === null);
  if (!isScalar(wanted)) {
    const fed = leaves.filter(({ value }) => isScalar(rendered) && String(value) === String(rendered));
    return fed.flatMap((place) => [guess(place, undefined, 4 + 4 * named(place)), guess(place, '', 4 * named(place))]);
  }
  const whole = leaves.flatMap((place) => {
    const isOld = isScalar(rendered) && String(place.value) === String(rendered);
    if (!isOld && named(place) === 0) return [];
    const weight = (isOld ? 8 : isBlank(place.value) ? 2 : -1) + 5 * named(place);
    const typed = typeof wanted !== 'string' && typeof place.value !== 'string';
    return [...(typed ? [guess(place, wanted, weight)] : []), ...guessText(place, String(wanted), weight)];
  });
  if (typeof wanted === 'number' && typeof rendered === 'number')
    return [...whole, ...leaves.flatMap((place) => guessComputed(place, rendered, wanted, named(place)))];
  if (typeof wanted !== 'string') return whole;
  const before = typeof rendered === 'string' ? rendered : '';
  return [
    ...whole,
    ...guessWords(before, wanted, leaves),
    ...(wanted.includes('\n') ? guessLines(before, wanted, places) : []),
    ...(wordsInName(key).includes('image') ? guessImage(before, wanted, places) : []),
  ];
}

/**
 * Guesses at values that override a shared one for one component, as `worker.tag` does for `tag`. Such a value is blank
 * or not listed, so it can only be found by its name.
 */
export function guessOverrides(
  guesses: readonly Guess[],
  places: readonly ValueLocation[],
  nearbyWords: Words,
): Guess[] {
  const isNear = ({ names }: ValueLocation): boolean =>
    wordsInName(names.at(-1) ?? '').some((word) => nearbyWords.has(word));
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

/** A template may add to a number, or multiply it, as `add1 .Values.timeoutSeconds` does. */
function guessComputed(place: ValueLocation, rendered: number, wanted: number, named: number): Guess[] {
  const { value } = place;
  if (typeof value !== 'number' || value === rendered || named < 0.5) return [];
  const scaled = (wanted * value) / rendered;
  const isMultiple = Number.isInteger(rendered / value) && Number.isInteger(scaled);
  const weight = Math.abs(rendered - value) === 1 ? 7 : 3;
  return [
    guess(place, value + wanted - rendered, weight + 5 * named),
    ...(isMultiple ? [guess(place, scaled, 3 + 5 * named)] : []),
  ];
}

function guessWords(before: string, after: string, leaves: readonly ValueLocation[]): Guess[] {
  const hunks = hunksOf(before, after);
  const lines = hunks.slice(0, MAX_HUNKS).map((hunk) => ({ hunk, line: lineAround(before, hunk.from) }));
  return leaves.flatMap((place) => {
    const text = place.value === null ? '' : String(place.value);
    const named = (line: string): number => likeness(place.names.at(-1) ?? '', line.split(/[=:]/)[0] ?? '');
    const asPart = occurrencesOf(text, before).flatMap((at) => {
      const became = replacementOf(before, hunks, at, at + text.length);
      return became === undefined ? [] : guessText(place, became, 7 + 5 * named(lineAround(before, at)));
    });
    const byHunk = lines.flatMap(({ hunk, line }) => {
      const old = before.slice(hunk.from, hunk.to);
      // A value that goes through `tpl` holds the word among others.
      const holding = old === text ? [] : occurrencesOf(old, text).slice(0, 3);
      const replaced = holding.map((at) =>
        guess(
          place,
          text.slice(0, at) + hunk.text + text.slice(at + old.length),
          (lineAround(text, at).trim() === line.trim() ? 9 : text.includes('{{') ? 5 : 0) + 3 * named(line),
        ),
      );
      if (hunk.text.includes('\n')) return replaced;
      // The old word may be a default in the template, which any blank value could overrule.
      if (named(line) === 0) return isBlank(place.value) && old !== '' ? [guess(place, hunk.text, -2)] : replaced;
      const cased = [hunk.text, hunk.text.toLowerCase()].flatMap((word) => guessText(place, word, 4 * named(line)));
      return [...replaced, ...cased];
    });
    return [...asPart, ...byHunk];
  });
}

/** Guesses at a block of text that the file includes, or at a list or text that can take more lines. */
function guessLines(before: string, after: string, places: readonly ValueLocation[]): Guess[] {
  const added = addedLines(before, after).map((line) => line.trim());
  return places.flatMap((place): Guess[] => {
    const { value } = place;
    const isIncluded = (one: unknown): boolean => typeof one === 'string' && one !== '' && before.includes(one);
    if (typeof value === 'string' && /\S\s+\S/.test(value)) {
      const patched = patchLines(value, before, after);
      if (patched !== value) return [guess(place, patched, 13)];
    }
    if (Array.isArray(value) && value.length > 0 && value.every(isIncluded))
      return [guess(place, [...value.filter((item) => after.includes(String(item))), ...added], 6)];
    if (added.length === 0 || !isBlank(value) || isObject(value)) return [];
    const weight = /conf|extra|snippet|additional|custom/i.test(place.names.at(-1) ?? '') ? 2 : -4;
    return Array.isArray(value)
      ? [guess(place, added, weight)]
      : [guess(place, added.join('\n'), weight), guess(place, `${added.join('\n')}\n`, weight - 1)];
  });
}

/** An image is usually several values, of which some have defaults or are switched off by others. */
function guessImage(before: string, after: string, places: readonly ValueLocation[]): Guess[] {
  const [, oldName = '', oldTag = '', oldDigest = ''] = IMAGE.exec(before) ?? [];
  const [, name = '', tag = '', digest = ''] = IMAGE.exec(after) ?? [];
  const [host = '', ...rest] = name.split('/');
  const [registry, repository] = rest.length > 0 ? [host, rest.join('/')] : ['', name];
  const parts = new Map([
    ['tag', tag === oldTag ? '' : tag],
    ['repository', name === oldName ? '' : name],
    ['registry', name === oldName ? '' : registry],
  ]);
  return places.flatMap((place): Guess[] => {
    const part = parts.get(wordsInName(place.names.at(-1) ?? '').at(-1) ?? '');
    if (part && (place.value === '' || place.value === null)) return [guess(place, part, 5)];
    const keys = isObject(place.value) ? Object.keys(place.value) : [];
    const nameKey = ['repository', 'image', 'name', 'repo'].find((one) => stringAt(place.value, one));
    const own = nameKey && stringAt(place.value, nameKey);
    if (!nameKey || !own || !oldName.includes(own)) return [];
    const digestKey = keys.find((one) => /^(digest|sha)$/.test(one)) ?? 'digest';
    const wanted: [string, string][] = [];
    if (name !== oldName && own !== oldName) wanted.push(['registry', registry], [nameKey, repository]);
    else if (name !== oldName) wanted.push([nameKey, name]);
    if (tag !== oldTag) wanted.push([keys.includes('version') ? 'version' : 'tag', tag]);
    if (digest !== oldDigest) wanted.push([digestKey, digestKey === 'sha' ? digest.replace('sha256:', '') : digest]);
    const changed = wanted.filter(([one, text]) => field(place.value, one) !== text);
    return [{ place, weight: 13, sets: changed.map(([one, text]) => [childOf(place, one).steps, text]) }];
  });
}
