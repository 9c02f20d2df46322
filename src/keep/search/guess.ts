import { ensure } from '../../common/collections.js';
import type { Json } from '../../common/json.js';
import type { ValueLocation } from './edit.js';

/** Helm prints a number from a million up with an exponent, so that has to be a string. */
const PLAIN_NUMBER = /^-?(0|[1-9]\d{0,5})(\.\d*[1-9])?$/;
/** These words say how a value is used, and not what it is for. */
const FILLER = new Set(['extra', 'additional', 'custom', 'override', 'spec', 'metadata', 'template', 'data', 'var']);
const SYNONYMS = new Map(
  Object.entries({
    count: 'replica',
    instance: 'replica',
    size: 'replica',
    environment: 'env',
    argument: 'arg',
    flag: 'arg',
    version: 'tag',
    repo: 'repository',
    configuration: 'config',
    conf: 'config',
    setting: 'config',
    enabled: 'enable',
    create: 'enable',
    horizontal: 'autoscaling',
    hpa: 'autoscaling',
    autoscaler: 'autoscaling',
    pdb: 'disruption',
    role: 'rbac',
    persistent: 'persistence',
    pvc: 'persistence',
  }),
);
const MAX_REMEMBERED = 20_000;
const SWITCHED_OFF = 3;

/** One step on the way from an object down to a field that differs, with the rendered and the wanted value there. */
export interface Level {
  /** The field's name; absent for an item of a list. */
  readonly key?: string;
  /** True for a text that has been read as settings. */
  readonly isFile?: boolean;
  readonly rendered?: Json;
  readonly wanted?: Json;
}

/** Values that might render a field as it is wanted. `weight` says how likely that is, before names are compared. */
export interface Guess {
  readonly place: ValueLocation;
  readonly sets: readonly (readonly [steps: ValueLocation['steps'], value: Json | undefined])[];
  readonly weight: number;
}

/** The words in the names of an object and of one of its fields. */
export type Words = ReadonlySet<string>;

/** Makes the guess that one value is set, or with `undefined` removed. */
export function guess(place: ValueLocation, value: Json | undefined, weight: number): Guess {
  return { place, sets: [[place.steps, value]], weight };
}

/** Returns the ways to write `text` as a value, the likeliest first. A chart's schema may allow only one. */
export function spellings(text: string, old: Json): Json[] {
  if (/^(true|false)$/.test(text)) return typeof old === 'string' ? [text, text === 'true'] : [text === 'true', text];
  if (PLAIN_NUMBER.test(text)) return typeof old === 'number' ? [Number(text), text] : [text, Number(text)];
  return /^[1-9]\d{6,14}$/.test(text) && typeof old === 'number' ? [Number(text), text] : [text];
}

/** Makes a guess for each way to write `text` as a value. */
export function guessText(place: ValueLocation, text: string, weight: number): Guess[] {
  return spellings(text, place.value).map((value, i) => guess(place, value, weight - 3 * i));
}

const known = new Map<string, string[]>();

/** Splits a name into words, without plurals and synonyms: `extraEnvVars` and `environment` both give `env`. */
export function wordsInName(name: string): readonly string[] {
  if (known.size > MAX_REMEMBERED) known.clear();
  return ensure(known, name, () => {
    const words = (name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? [])
      .map((word) => word.toLowerCase().replace(/(?<=..[^s])s$/, ''))
      .map((word) => SYNONYMS.get(word) ?? word);
    return [...new Set(words.filter((word) => !FILLER.has(word)))];
  });
}

/** Compares two names, from 0 for no word in common to 1 for the same words. */
export function likeness(one: string, other: string): number {
  const [a, b] = [wordsInName(one), wordsInName(other)];
  const shared = a.filter((word) => b.includes(word)).length;
  return shared === 0 ? 0 : shared / (a.length + b.length - shared);
}

/** Ranks a guess by its weight, and by how well its path fits the words near a field. Other words count against it. */
export function scoreOf({ place: { names, off }, weight }: Guess, nearbyWords: Words): number {
  const words = [...new Set(names.flatMap(wordsInName))].filter((word) => word !== 'enable');
  const fit = words.reduce((sum, word) => sum + (nearbyWords.has(word) ? 1 : -1), 0) - names.length / 10;
  return weight + fit - (off ? SWITCHED_OFF : 0);
}
