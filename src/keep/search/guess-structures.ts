import { setAt } from '../../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, stringAt } from '../../common/json.js';
import { childOf, isBlank, isScalar, type ValueLocation } from './edit.js';
import { type Guess, guess, type Level, likeness, scoreOf, type Words, wordsInName } from './guess.js';

/** A map with one of these is a part of the chart, and may take keys that values.yaml does not list. */
const COMPONENT_KEYS = ['image', 'resources', 'replicas', 'replicaCount', 'enabled', 'podAnnotations'];
const FLAG = /^--?([^=\s]+)(?:=(.*))?$/s;
const MAX_SWITCHES = 12;

/** Guesses which maps and lists the chart copies to the field or to one of its parents, as with `toYaml` or `range`. */
export function guessStructures(levels: readonly Level[], places: readonly ValueLocation[]): Guess[] {
  const holders = places.filter(({ value }) => typeof value === 'object' || value === '');
  const components = places.filter(
    ({ steps, value }) => steps.length === 0 || COMPONENT_KEYS.some((key) => field(value, key) !== undefined),
  );
  return levels.flatMap((level, depth) => {
    const below = levels.slice(depth + 1);
    const key = level.key ?? stringAt(level.rendered, 'name') ?? '';
    const known = holders.flatMap((place) => {
      const named = Math.max(likeness(place.names.at(-1) ?? '', key), place.names.at(-1) === key ? 1 : 0);
      const shared = sharedPart(place.value, level.rendered);
      // A file, or a ConfigMap, has no name that says which value fills it.
      const isOpen =
        (key === 'data' || level.isFile) && /conf|data|setting|propert|param|env/i.test(place.names.at(-1) ?? '');
      const evidence = 6 * named + 5 * shared + (isOpen ? 2 : 0);
      return evidence > 0
        ? guessUnder(place, level, below, evidence + (below.length > 0 ? 1 : 0) - below.length / 2)
        : [];
    });
    const unlisted = components.flatMap((component) =>
      namesFor(level)
        .filter((name) => field(component.value, name) === undefined)
        .flatMap((name) => guessUnder(childOf(component, name), level, below, -1 - below.length / 2)),
    );
    return [...known, ...unlisted];
  });
}

/**
 * Guesses at a map whose keys a template turns into a list's items, as `tcp: {9000: ...}` into a Service's ports. Only a
 * word in the new item says which map that is. Nothing says what the key holds, so it is left empty.
 */
export function guessKeys(levels: readonly Level[], places: readonly ValueLocation[]): Guess[] {
  const { key, rendered, wanted } = levels.at(-1) ?? {};
  if (key !== undefined || rendered !== undefined || !isObject(wanted)) return [];
  const parts = entriesOf(wanted).flatMap(([, value]) => (isScalar(value) ? String(value) : []));
  const words = new Set(parts.flatMap(wordsInName));
  const keys = [...new Set([wanted.port, wanted.containerPort, wanted.name])].filter(isScalar).map(String);
  const maps = places.filter(({ names, value }) => {
    const own = wordsInName(names.at(-1) ?? '');
    return isObject(value) && own.length > 0 && own.every((word) => words.has(word));
  });
  return maps.flatMap((place) => keys.map((one, i) => guess(childOf(place, one), '', 8 - 3 * i)));
}

/** Guesses at booleans, since any field may depend on one. Little else can make a chart drop an object. */
export function guessSwitches(levels: readonly Level[], places: readonly ValueLocation[], nearbyWords: Words): Guess[] {
  const isWhole = levels.length === 0;
  const isNear = (place: ValueLocation): boolean =>
    place.names.flatMap(wordsInName).some((word) => nearbyWords.has(word));
  const guesses = places.flatMap((place): Guess[] => {
    const { value, steps } = place;
    if (typeof value === 'boolean' && (isNear(place) || (isWhole && value)))
      return [guess(place, !value, isWhole ? (value ? 6 : 0) : 1)];
    if (!isWhole || steps.length === 0 || !isNear(place)) return [];
    const isUnlisted = isObject(value) && value.enabled === undefined && typeof steps.at(-1) === 'string';
    return [guess(place, undefined, -1), ...(isUnlisted ? [guess(childOf(place, 'enabled'), false, -2)] : [])];
  });
  return isWhole
    ? guesses
    : guesses.sort((a, b) => scoreOf(b, nearbyWords) - scoreOf(a, nearbyWords)).slice(0, MAX_SWITCHES);
}

function namesFor({ key }: Level): string[] {
  if (!key || ['spec', 'metadata', 'template', 'containers', 'data'].includes(key)) return [];
  const capital = key.charAt(0).toUpperCase() + key.slice(1);
  if (key === 'annotations' || key === 'labels') return [key, `pod${capital}`];
  return key === 'replicas' ? [key, 'replicaCount'] : [key, `extra${capital}`];
}

/** Measures how much of a value is found in what was rendered, from 0 to 1. */
function sharedPart(value: Json, rendered: Json | undefined): number {
  const share = <T>(all: readonly T[], found: (one: T) => boolean): number =>
    all.filter(found).length / (all.length || 1);
  if (Array.isArray(value))
    return Array.isArray(rendered) ? share(value, (item) => rendered.some((one) => isSameItem(item, one))) : 0;
  const inRender = Array.isArray(rendered) ? asMap(rendered) : rendered;
  return share(entriesOf(value), ([key]) => field(inRender, key) !== undefined);
}

function guessUnder(place: ValueLocation, level: Level, below: readonly Level[], weight: number): Guess[] {
  const { rendered, wanted } = level;
  const [next, ...rest] = below;
  if (Array.isArray(rendered) || Array.isArray(wanted))
    return guessList(place, Array.isArray(rendered) ? rendered : [], Array.isArray(wanted) ? wanted : [], weight);
  if (!next) return isScalar(wanted) && isObject(place.value) ? [] : [guess(place, wanted, weight)];
  if (next.key === undefined || !(isObject(place.value) || isBlank(place.value))) return [];
  const narrow = guessUnder(childOf(place, next.key), next, rest, weight);
  if (!isBlank(place.value) || !isObject(wanted)) return narrow;
  // A chart may have a default for all of it, such as a preset of resources, which any one key replaces.
  return [...narrow, guess(place, wanted, weight - 2)];
}

function guessList(place: ValueLocation, rendered: readonly Json[], wanted: readonly Json[], weight: number): Guess[] {
  const { value } = place;
  const guesses: Guess[] = [];
  if (Array.isArray(value) || isBlank(value)) {
    const own = Array.isArray(value) ? value : [];
    const penalty = isObject(value) ? 4 : 0;
    const merged = mergeList(own, rendered, wanted);
    // A list comes out whole, so a new item is better put into an empty one.
    const repeated = merged.length > own.length ? Math.min(own.length, 3) : 0;
    guesses.push(guess(place, merged, weight - penalty - repeated), guess(place, [...wanted], weight - penalty - 3));
    const changed = wanted.filter((item) => !rendered.some((one) => equal(one, item)));
    if (merged.length < changed.length) guesses.push(guess(place, [...own, ...changed], weight - penalty - 4));
    if (wanted.length === 0) guesses.push(guess(place, undefined, weight - 3));
  }
  if (isObject(value) || isBlank(value)) {
    const penalty = Array.isArray(value) ? 6 : isObject(value) ? 0 : 2;
    for (const [i, nested] of [false, true].entries()) {
      const [before, after] = [asMap(rendered, nested), asMap(wanted, nested)];
      const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
      const sets = keys
        .filter((key) => !equal(field(before, key), field(after, key)))
        .map((key) => [childOf(place, key).steps, field(after, key)] as const);
      guesses.push({ place, sets, weight: weight - penalty - 3 * i });
    }
  }
  return guesses;
}

/** Converts named items and flags to the map that a chart may take them in. */
function asMap(list: readonly Json[], nested = false): JsonObject {
  return list.reduce<JsonObject>((map, item) => {
    const [, flag, argument = ''] = (typeof item === 'string' && FLAG.exec(item)) || [];
    if (flag) return setAt(map, [flag], nested && argument === '' ? true : argument);
    const name = stringAt(item, 'name');
    if (!name || !isObject(item)) return map;
    const rest = setAt(item, ['name'], undefined);
    return setAt(map, [name], !nested && Object.keys(rest).join() === 'value' ? rest.value : rest);
  }, {});
}

function isSameItem(one: Json, other: Json): boolean {
  const nameOf = (item: Json): string | undefined =>
    typeof item === 'string' ? FLAG.exec(item)?.[1] : stringAt(item, 'name');
  return equal(one, other) || (nameOf(one) !== undefined && nameOf(one) === nameOf(other));
}

/** Returns the wanted items, without those that the chart adds itself. An item of the values keeps its spelling. */
function mergeList(own: readonly Json[], rendered: readonly Json[], wanted: readonly Json[]): Json[] {
  const partner = (item: Json, list: readonly Json[]): Json | undefined =>
    list.find((one) => equal(one, item)) ?? list.find((one) => isSameItem(one, item));
  const gone = rendered.filter((item) => !wanted.some((one) => equal(one, item)));
  const items = wanted.flatMap((item) => {
    const old = rendered.find((one) => equal(one, item)) ?? partner(item, gone);
    if (old === undefined) return [item];
    const source = partner(old, own);
    return source === undefined ? [] : [mergeItem(source, old, item)];
  });
  // An item that cannot be found in the render, such as one that goes through `tpl`, stays.
  return [...own.filter((item) => partner(item, rendered) === undefined), ...items];
}

function mergeItem(source: Json, rendered: Json, wanted: Json): Json {
  if (equal(rendered, wanted)) return source;
  if (!isObject(source) || !isObject(rendered) || !isObject(wanted)) return wanted;
  const keys = new Set([...Object.keys(rendered), ...Object.keys(wanted)]);
  return [...keys].reduce((merged, key) => {
    const [own, before, after] = [source, rendered, wanted].map((one) => field(one, key));
    if (equal(before, after)) return merged;
    const isShared = own !== undefined && before !== undefined && after !== undefined;
    return setAt(merged, [key], isShared ? mergeItem(own, before, after) : after);
  }, source);
}
