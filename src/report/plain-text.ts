// Makes text from the cluster safe to print in a terminal, in JSON, and in a command for a shell.
import { stringifyJson } from '../manifest/json-text.js';

/** Control and direction characters, which could move the cursor, recolour the screen or reorder what is read. */
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const NAMED = new Map(Object.entries({ '\n': '\\n', '\r': '\\r', '\t': '\\t' }));

/** Turns text from the cluster into one harmless line, by escaping its control characters. */
export function plain(text: string): string {
  return text.replace(
    UNSAFE,
    (character) => NAMED.get(character) ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Escapes as `plain` does, but leaves tabs for a page to draw. */
export function plainWithTabs(text: string): string {
  return text.split('\t').map(plain).join('\t');
}

/** Prints a report, a plan or a history as JSON. It also escapes the control characters that JSON would let through. */
export function renderJson(report: object): string {
  return `${stringifyJson(report, 2).replace(/[^\n\x20-\x7e]+/g, plain)}\n`;
}

/** Writes a `keelson` command that a person can paste into a shell. Each argument stays one word. */
export function keelsonCommand(...args: readonly string[]): string {
  const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return ['keelson', ...args].map(quote).join(' ');
}

/** Joins an amount and its noun, as in "1 change" or "2 changes". */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
