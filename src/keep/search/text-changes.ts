import { diffArrays } from 'diff';
import type { Splice } from '../../common/yaml/editor.js';

/** Beyond this many changed words, a text counts as replaced. */
const MAX_EDITS = 1000;
const SEPARATOR = /[\s=:,;"'@()[\]{}<>]/;
const TOKENS = new RegExp(`${SEPARATOR.source}|(?:(?!${SEPARATOR.source}).)+`, 'gs');

/** Compares two texts word by word. */
export function hunksOf(before: string, after: string): Splice[] {
  const parts = diffArrays(before.match(TOKENS) ?? [], after.match(TOKENS) ?? [], { maxEditLength: MAX_EDITS });
  if (!parts) return [{ from: 0, to: before.length, text: after }];
  const hunks: Splice[] = [];
  let at = 0;
  for (const { added, removed, value } of parts) {
    const text = value.join('');
    const to = added ? at : at + text.length;
    if (added || removed) {
      const open = hunks.at(-1)?.to === at ? hunks.pop() : undefined;
      hunks.push({ from: open?.from ?? at, to, text: (open?.text ?? '') + (added ? text : '') });
    }
    at = to;
  }
  return hunks;
}

/** Counts the words and parts of words by which two texts differ. */
export function distanceOf(before: string, after: string): number {
  const pieces = (text: string): string[] => text.match(/\w+|\W/g) ?? [];
  const [old, wanted] = [pieces(before), pieces(after)];
  const changed = diffArrays(old, wanted, { maxEditLength: MAX_EDITS })?.filter((part) => part.added || part.removed);
  return changed?.reduce((sum, { count }) => sum + count, 0) ?? old.length + wanted.length;
}

/** Returns the offsets of `part` in `text`, except those inside a longer word. */
export function occurrencesOf(part: string, text: string): number[] {
  const joins = (at: number): boolean => at > 0 && /^[^\W_]{2}$/.test(text.slice(at - 1, at + 1));
  // A number may be followed by its unit, and a version may follow a v.
  const isUnit = (at: number): boolean => /^(\d[a-z]|v\d)$/i.test(text.slice(at - 1, at + 1));
  const found: number[] = [];
  for (let at = part === '' ? -1 : text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1))
    if ([at, at + part.length].every((edge) => !joins(edge) || isUnit(edge))) found.push(at);
  return found;
}

/** Returns the new text for a range of the old one, or undefined if the range is unchanged or its edges are lost. */
export function replacementOf(before: string, hunks: readonly Splice[], from: number, to: number): string | undefined {
  const touching = hunks.filter((hunk) => hunk.from <= to && hunk.to >= from && !isBeside(hunk, from, to));
  const [first, last] = [touching[0], touching.at(-1)];
  if (!first || !last) return undefined;
  const [start, end] = [Math.min(from, first.from), Math.max(to, last.to)];
  const changed =
    touching.map((hunk, i) => before.slice(touching[i - 1]?.to ?? start, hunk.from) + hunk.text).join('') +
    before.slice(last.to, end);
  const [lead, tail] = [before.slice(start, from), before.slice(to, end)];
  const isFramed = changed.startsWith(lead) && changed.slice(lead.length).endsWith(tail);
  return isFramed ? changed.slice(lead.length, changed.length - tail.length) : undefined;
}

/** A new line next to a word is no change of that word. */
function isBeside(hunk: Splice, from: number, to: number): boolean {
  if (hunk.from === hunk.to) return (hunk.from === from || hunk.from === to) && hunk.text.includes('\n');
  return hunk.to === from || hunk.from === to;
}

/** Returns the line that contains an offset. */
export function lineAround(text: string, at: number): string {
  const end = text.indexOf('\n', at);
  return text.slice(at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1, end < 0 ? undefined : end);
}

/** Carries the changed lines over to a text that `before` was made from, whatever it was indented by. */
export function patchLines(source: string, before: string, after: string): string {
  const lines = source.split('\n');
  const indentOf = (line = ''): number => line.length - line.trimStart().length;
  const parts = diffArrays(before.split('\n'), after.split('\n'), { maxEditLength: MAX_EDITS }) ?? [];
  let [next, shift, inside] = [0, 0, false];
  for (const [i, { added, removed, value }] of parts.entries()) {
    if (added) {
      const atTop = next === 0 && parts[i + 1]?.value[0]?.trim() === lines[0]?.trim();
      if (!inside && !atTop) continue;
      lines.splice(next, 0, ...value.map((line) => line.slice(Math.min(shift, indentOf(line)))));
      next += value.length;
      continue;
    }
    for (const line of value) {
      const isBlank = line.trim() === '';
      if (isBlank && lines[next]?.trim() !== '') continue;
      const at = lines.findIndex(
        (one, index) => index >= next && (one.trim() === line.trim() || (!removed && mayRender(one, line))),
      );
      if (!isBlank) inside = at >= 0;
      if (!inside) continue;
      if (!isBlank) shift = Math.max(0, indentOf(line) - indentOf(lines[at]));
      if (removed) lines.splice(at, 1);
      next = removed ? at : at + 1;
    }
  }
  return lines.join('\n');
}

/** Checks whether a line that goes through `tpl` begins and ends like a rendered one. */
function mayRender(template: string, line: string): boolean {
  const [, start, end = ''] = /^(.+?)\{\{.*\}\}(.*)$/.exec(template.trim()) ?? [];
  return start !== undefined && line.trim().startsWith(start) && line.trim().endsWith(end);
}

/** Returns the lines that only `after` has, except blank ones. */
export function addedLines(before: string, after: string): string[] {
  const parts = diffArrays(before.split('\n'), after.split('\n'), { maxEditLength: MAX_EDITS }) ?? [];
  return parts.flatMap(({ added, value }) => (added ? value : [])).filter((line) => line.trim() !== '');
}
