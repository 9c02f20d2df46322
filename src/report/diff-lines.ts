import { structuredPatch } from 'diff';
import { stringifyJson } from '../manifest/json-text.js';
import { plain, plainWithTabs } from './plain-text.js';
import type { ReportedChange, Shown } from './report.js';

/** `-` is what the release says and `+` what the cluster has. */
export interface DiffLine {
  readonly sign: '-' | '+' | ' ' | '@';
  readonly text: string;
}

const MAX_ONE_LINE = 100;
/** Past this many changed lines a line diff is slow, and no easier to read than both texts. */
const MAX_EDITS = 2000;

/** Compares two values line by line. The lines are safe to print. */
export function diffLines(
  { expected, actual }: Pick<ReportedChange, 'expected' | 'actual'>,
  { keepTabs = false }: { readonly keepTabs?: boolean } = {},
): DiffLine[] {
  const inert = keepTabs ? plainWithTabs : plain;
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
        return { sign, text: inert(line.startsWith('\\') ? '(no newline at the end)' : line.slice(1)) };
      }),
    ]);
  }
  const side = (sign: '-' | '+', value: Shown | undefined): DiffLine[] =>
    linesOf(value, keepTabs).map((text) => ({ sign, text: inert(text) }));
  return [...side('-', expected), ...side('+', actual)];
}

function linesOf(value: Shown | undefined, keepTabs: boolean): string[] {
  if (value === undefined) return [];
  if (typeof value === 'string' && value.includes('\n')) return value.replace(/\n$/, '').split('\n');
  // Quotes are kept where they tell "1" from 1, or show blank space.
  if (typeof value === 'string' && !/^\s|\s$|^$|^(true|false|null|-?[\d.]+)$/.test(value)) return [value];
  const line = stringifyJson(value);
  const json = line.length <= MAX_ONE_LINE ? line : stringifyJson(value, 2);
  return (keepTabs ? json.replace(/\\./g, (escaped) => (escaped === '\\t' ? '\t' : escaped)) : json).split('\n');
}
