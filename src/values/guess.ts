import type { Json } from '../manifest/json.js';
import type { Place } from './places.js';

/** One way in which a render differs from what is wanted, in terms that values can be matched with. */
export interface Need {
  /** From the outside in. The last is the place that differs. */
  readonly levels: readonly Level[];
}

export interface Level {
  /** The field's name; absent for an item of a list. */
  readonly key?: string;
  /** True for a text that has been read as settings. */
  readonly isFile?: boolean;
  readonly rendered?: Json;
  readonly wanted?: Json;
}

/** Values that might meet a need. `weight` says how likely that is, before their names are looked at. */
export interface Guess {
  readonly place: Place;
  readonly sets: readonly (readonly [steps: Place['steps'], value: Json | undefined])[];
  readonly weight: number;
}

export function guess(place: Place, value: Json | undefined, weight: number): Guess {
  return { place, sets: [[place.steps, value]], weight };
}

/** Helm prints a number from a million up with an exponent, so that has to be a string. */
const PLAIN_NUMBER = /^-?(0|[1-9]\d{0,5})(\.\d*[1-9])?$/;

/** The ways to write `text` as a value, the likeliest first. A schema may allow only one. */
export function spellings(text: string, old: Json): Json[] {
  if (/^(true|false)$/.test(text)) return typeof old === 'string' ? [text, text === 'true'] : [text === 'true', text];
  if (PLAIN_NUMBER.test(text)) return typeof old === 'number' ? [Number(text), text] : [text, Number(text)];
  return /^[1-9]\d{6,14}$/.test(text) && typeof old === 'number' ? [Number(text), text] : [text];
}

export function guessText(place: Place, text: string, weight: number): Guess[] {
  return spellings(text, place.value).map((value, i) => guess(place, value, weight - 3 * i));
}
