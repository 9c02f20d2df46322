import { diffArrays } from 'diff';
import { diffLines } from '../plain-text.js';
import type { Remark, ReportedChange } from '../report.js';
import { type Content, html, type Markup, riskBadge, whoAndWhen } from './model.js';

type Difference = ReportedChange | Remark;

interface Piece {
  readonly text: string;
  readonly changed: boolean;
}

/** Past this many changed words a diff is slow, and its marks are only noise. */
const MAX_EDITS = 60;

const wordsOf = (line: string): string[] => line.match(/[\p{L}\p{N}\p{M}]+|./gsu) ?? [];

/** Marks what lies between the common start and end. A short common part, as in `true` and `false`, is chance. */
function markMiddle(was: string, is: string): [Piece[], Piece[]] {
  const [one, other] = [[...was], [...is]];
  const most = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && one[head] === other[head]) head++;
  while (head + tail < most && one.at(-1 - tail) === other.at(-1 - tail)) tail++;
  if ((head + tail) * 3 < most) [head, tail] = [0, 0];
  const split = (all: string[]): Piece[] => [
    { text: all.slice(0, head).join(''), changed: false },
    { text: all.slice(head, all.length - tail).join(''), changed: true },
    { text: all.slice(all.length - tail).join(''), changed: false },
  ];
  return [split(one), split(other)];
}

/**
 * Splits two lines into pieces that differ and pieces that do not. Words are compared first, since letters in common by
 * chance would scatter the marks.
 */
export function changedCharacters(was: string, is: string): [Piece[], Piece[]] {
  const parts = diffArrays(wordsOf(was), wordsOf(is), { maxEditLength: MAX_EDITS });
  if (!parts) return markMiddle(was, is);
  const [left, right]: [Piece[], Piece[]] = [[], []];
  let [removedText, addedText] = ['', ''];
  const flush = (same: string): void => {
    const [one, other] = markMiddle(removedText, addedText);
    left.push(...one, { text: same, changed: false });
    right.push(...other, { text: same, changed: false });
    [removedText, addedText] = ['', ''];
  };
  for (const { added, removed, value } of parts) {
    if (removed) removedText += value.join('');
    else if (added) addedText += value.join('');
    else flush(value.join(''));
  }
  flush('');
  return [left, right];
}

/** A tab stays a tab, and is drawn so that it looks different from spaces. */
function code(text: string): Content {
  return text.split(/(\t)/).map((part) => (part === '\t' ? html`<span class="tab">${part}</span>` : part));
}

function marked(pieces: readonly Piece[]): Content {
  return pieces.map(({ text, changed }) => (changed && text ? html`<mark>${code(text)}</mark>` : code(text)));
}

function changedRow(was: string | undefined, is: string | undefined): Markup {
  const [left, right] =
    was !== undefined && is !== undefined ? changedCharacters(was, is).map(marked) : [code(was ?? ''), code(is ?? '')];
  return html`<tr>
    ${was === undefined ? html`<td class="none"></td>` : html`<td class="was"><del>${left}</del></td>`}
    ${is === undefined ? html`<td class="none"></td>` : html`<td class="is"><ins>${right}</ins></td>`}
  </tr>`;
}

/** Sets each run of removed lines beside the run of added lines that follows it. */
function valueRows(values: Pick<Difference, 'expected' | 'actual'>): Markup[] {
  const rows: Markup[] = [];
  const left: string[] = [];
  const right: string[] = [];
  const flush = (): void => {
    for (let index = 0; index < Math.max(left.length, right.length); index++)
      rows.push(changedRow(left[index], right[index]));
    left.length = 0;
    right.length = 0;
  };
  for (const { sign, text } of diffLines(values, { keepTabs: true })) {
    if (sign === '-') left.push(text);
    else if (sign === '+') right.push(text);
    else {
      flush();
      rows.push(
        sign === '@'
          ? html`<tr><td class="hunk" colspan="2">${text}</td></tr>`
          : html`<tr><td>${code(text)}</td><td>${code(text)}</td></tr>`,
      );
    }
  }
  flush();
  return rows;
}

function changeRows(change: Difference, commands: Content): Markup {
  const { field, type, risk } = change;
  const remark = 'cause' in change ? change : undefined;
  const paused = remark?.cause === 'paused';
  return html`<tbody>
    <tr><th colspan="2" scope="rowgroup">
      <code>${field || 'the object'}</code>${' '}
      ${paused && html`<span class="badge paused">paused</span> `}
      <span class="muted">${type}${whoAndWhen(change)}${remark && !paused && `. Not drift: ${remark.reason}`}</span>
      ${risk && html`<span class="risk">${riskBadge(change)}</span>`}
      ${commands}
    </th></tr>
    ${type !== 'missing' && valueRows(change)}
  </tbody>`;
}

/** Renders the name of a field, and its two values. */
export function fieldRows(change: Pick<Difference, 'field' | 'expected' | 'actual'>): Markup {
  return html`<tbody>
    <tr><th colspan="2" scope="rowgroup"><code>${change.field}</code></th></tr>
    ${valueRows(change)}
  </tbody>`;
}

/** Renders a table with a column for each side. */
export function twoColumns(left: string, right: string, rows: Content): Markup {
  return html`<table><thead><tr><th scope="col">${left}</th><th scope="col">${right}</th></tr></thead>${rows}</table>`;
}

/** Sets the release's values beside the cluster's. A remark among them is paused, or risky but no drift. */
export function sideBySide(
  changes: readonly Difference[],
  actual: string,
  commandsFor?: (change: Difference) => Content,
): Content {
  const rows = changes.map((change) => changeRows(change, commandsFor?.(change)));
  return rows.length > 0 && twoColumns('Release', actual, rows);
}
