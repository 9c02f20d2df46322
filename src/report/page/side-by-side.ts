import { diffLines } from '../diff-lines.js';
import type { Remark, ReportedChange } from '../report.js';
import { changedCharacters, type Piece } from './changed-characters.js';
import { type Content, html, type Markup } from './markup.js';

type Difference = ReportedChange | Remark;

export function time(at: string): Markup {
  return html`<time datetime="${at}">${at.replace(/^(\d{4}-\d\d-\d\d)T([\d:]+)(\.\d+)?Z$/, '$1 $2 UTC')}</time>`;
}

export function author({ by, user }: Pick<Difference, 'by' | 'user'>): Content {
  const who = user ?? by;
  return who && html` by <b>${who}</b>${user && by && html` with <b>${by}</b>`}`;
}

/** `managedFields` has one time for all that a client wrote, so a change can be older than it. */
export function whoAndWhen(change: Difference): Content {
  const { at, firstSeenAt } = change;
  return [
    author(change),
    at && html` at or before ${time(at)}`,
    firstSeenAt && html`, first seen ${time(firstSeenAt)}`,
  ];
}

export function riskMark({ risk }: Pick<Difference, 'risk'>): Content {
  return risk && html`<span class="badge risk">risk</span> ${risk.reason}`;
}

/** A tab stays a tab, and is drawn so that it can be told from spaces. */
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
export function valueRows(values: Pick<Difference, 'expected' | 'actual'>): Markup[] {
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
      ${risk && html`<span class="risk">${riskMark(change)}</span>`}
      ${commands}
    </th></tr>
    ${type !== 'missing' && valueRows(change)}
  </tbody>`;
}

/** A remark among the changes is a difference under a pause, or a risky one that is no drift. */
export function sideBySide(
  changes: readonly Difference[],
  actual: string,
  commandsFor?: (change: Difference) => Content,
): Content {
  return (
    changes.length > 0 &&
    html`<table>
      <thead><tr><th scope="col">Release</th><th scope="col">${actual}</th></tr></thead>
      ${changes.map((change) => changeRows(change, commandsFor?.(change)))}
    </table>`
  );
}
