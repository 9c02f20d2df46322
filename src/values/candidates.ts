import { getAt } from '../manifest/field-path.js';
import { equal, isObject, type JsonObject, stringAt } from '../manifest/json.js';
import { canonicalJson } from '../manifest/json-text.js';
import type { ObjectRef } from '../manifest/object.js';
import { applyEdits, type Edit, editsIn } from './edit.js';
import { type Guess, guess, type Level, type Need } from './guess.js';
import { guessOverrides } from './guess-overrides.js';
import { guessScalars } from './guess-scalars.js';
import { guessStructures } from './guess-structures.js';
import { childOf, editAt, type Place, placesIn } from './places.js';
import { changedSettings } from './settings-file.js';
import { addedLines } from './text-changes.js';
import { fit, wordsOf } from './words.js';

const MAX_CANDIDATES = 150;
const MAX_SETTINGS = 8;
const MAX_SWITCHES = 12;
const SWITCHED_OFF = 3;

/** Edits that belong together. */
export type Candidate = readonly Edit[];

/** The edits that might meet a need, the likeliest first. A need without levels is for the object to go. */
export function candidatesFor(ref: ObjectRef, need: Need, values: JsonObject): Candidate[] {
  const places = placesIn(values);
  const ranked = [need, ...settingsIn(need)]
    .flatMap((one) => {
      const around = wordsAround(ref, one);
      const scalars = guessScalars(one, places);
      const guesses = [
        ...scalars,
        ...guessOverrides(scalars, places, around),
        ...guessStructures(one, places),
        ...guessSwitches(one, places, around),
      ];
      return guesses.map((made) => ({ made, score: scoreOf(made, around) }));
    })
    .sort((a, b) => b.score - a.score);
  const candidates = new Map<string, Candidate>();
  for (const { made } of ranked) {
    const edits = editsOf(made, values);
    if (edits.length > 0) candidates.set(canonicalJson(applyEdits({}, edits)), edits);
    if (candidates.size >= MAX_CANDIDATES) break;
  }
  return [...candidates.values()];
}

function scoreOf({ place, weight }: Guess, around: ReadonlySet<string>): number {
  return weight + fit(place.names, around) - (place.off ? SWITCHED_OFF : 0);
}

/** Without what the values say already. */
function editsOf({ sets }: Guess, values: JsonObject): Edit[] {
  const edits: Edit[] = [];
  for (const [steps, value] of sets) {
    const edit = editAt(applyEdits(values, edits), steps, value);
    edits.push(...editsIn(edit.value, edit.path));
  }
  return editsIn(applyEdits({}, edits)).filter(({ path, value }) => !equal(getAt(values, path) ?? null, value));
}

/** A file's changed settings, each as if it were a field. */
function settingsIn({ levels }: Need): Need[] {
  const { key, rendered = '', wanted } = levels.at(-1) ?? {};
  if (typeof rendered !== 'string' || typeof wanted !== 'string' || !/[\n{]/.test(wanted)) return [];
  const [before, after, ways] = changedSettings(rendered, wanted);
  const file: Level = { key, isFile: true, rendered: before, wanted: after };
  return ways.slice(0, MAX_SETTINGS).map((below) => ({ levels: [file, ...below] }));
}

function wordsAround({ kind, name }: ObjectRef, { levels }: Need): Set<string> {
  const names = levels.map(({ key, rendered, wanted }) => key ?? stringAt(wanted ?? rendered, 'name') ?? '');
  const { rendered, wanted } = levels.at(-1) ?? {};
  const [before, after] = [rendered, wanted].map((one) => (typeof one === 'string' ? one : ''));
  const lines = [...addedLines(before ?? '', after ?? ''), ...addedLines(after ?? '', before ?? '')];
  // The annotations of a pod are not those of its Deployment.
  const isPod = names.includes('template');
  return new Set([...(isPod ? ['pod'] : [kind]), name, ...names, ...lines.slice(0, 20)].flatMap(wordsOf));
}

/** Anything may hang on a switch. For an object that is to go, little else can help. */
function guessSwitches({ levels }: Need, places: readonly Place[], around: ReadonlySet<string>): Guess[] {
  const isWhole = levels.length === 0;
  const isNear = (place: Place): boolean => place.names.flatMap(wordsOf).some((word) => around.has(word));
  const guesses = places.flatMap((place): Guess[] => {
    const { value, steps } = place;
    if (typeof value === 'boolean' && (isNear(place) || (isWhole && value)))
      return [guess(place, !value, isWhole ? (value ? 6 : 0) : 1)];
    if (!isWhole || steps.length === 0 || !isNear(place)) return [];
    const isUnlisted = isObject(value) && value.enabled === undefined && typeof steps.at(-1) === 'string';
    return [guess(place, undefined, -1), ...(isUnlisted ? [guess(childOf(place, 'enabled'), false, -2)] : [])];
  });
  return isWhole ? guesses : guesses.sort((a, b) => scoreOf(b, around) - scoreOf(a, around)).slice(0, MAX_SWITCHES);
}
