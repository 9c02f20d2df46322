// Makes text from the cluster safe to print in a terminal and in JSON.

import { structuredPatch } from 'diff';
import { stringifyJson } from '../common/json-text.js';
import type { ReportedChange, Shown } from './report.js';

/** Control and direction characters, which could move the cursor, recolour the screen or reorder what is read. */
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const NAMED = new Map(Object.entries({ '\n': '\\n', '\r': '\\r', '\t': '\\t' }));

const MAX_ONE_LINE = 100;
/** Past this many changed lines a line diff is slow, and no easier to read than both texts. */
const MAX_EDITS = 2000;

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

/** Joins an amount and its noun, as in "1 change" or "2 changes". */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** `-` is what the release says and `+` what the cluster has. */
export interface DiffLine {
  readonly sign: '-' | '+' | ' ' | '@';
  readonly text: string;
}

/** Compares two values line by line. The lines are safe to print. */
export function diffLines(
  { expected, actual }: Pick<ReportedChange, 'expected' | 'actual'>,
  { keepTabs = false }: { readonly keepTabs?: boolean } = {},
): DiffLine[] {
  const makeSafe = keepTabs ? plainWithTabs : plain;
  const bothText = typeof expected === 'string' && typeof actual === 'string';
  const patch =
    bothText && `${expected}${actual}`.includes('\n') && expected !== actual
      ? structuredPatch('', '', expected, actual, '', '', { context: 3, maxEditLength: MAX_EDITS })
      : undefined;
  if (patch) {
    return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }): DiffLine[] => [
      { sign: '@', text: `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@` },
      ...lines.map((line): DiffLine => {
        const sign = line[0] === '-' || line[0] === '+' ? line[0] : ' ';
        return { sign, text: makeSafe(line.startsWith('\\') ? '(no newline at the end)' : line.slice(1)) };
      }),
    ]);
  }
  const side = (sign: '-' | '+', value: Shown | undefined): DiffLine[] =>
    linesOf(value, keepTabs).map((text) => ({ sign, text: makeSafe(text) }));
  return [...side('-', expected), ...side('+', actual)];
}

function linesOf(value: Shown | undefined, keepTabs: boolean): string[] {
  if (value === undefined) return [];
  if (typeof value === 'string' && value.includes('\n')) return value.replace(/\n$/, '').split('\n');
  // Quotes are kept where they distinguish "1" from 1, or show blank space.
  if (typeof value === 'string' && !/^\s|\s$|^$|^(true|false|null|-?[\d.]+)$/.test(value)) return [value];
  const line = stringifyJson(value);
  const json = line.length <= MAX_ONE_LINE ? line : stringifyJson(value, 2);
  return (keepTabs ? json.replace(/\\./g, (sequence) => (sequence === '\\t' ? '\t' : sequence)) : json).split('\n');
}
