import { type DiffLine, diffLines } from '../diff-lines.js';
import type { Remark, ReportedChange } from '../report.js';
import { type Content, html, type Markup } from './markup.js';

export function time(at: string): Markup {
  return html`<time datetime="${at}">${at.replace(/^(\d{4}-\d\d-\d\d)T([\d:]+)(\.\d+)?Z$/, '$1 $2 UTC')}</time>`;
}

/** Sets each run of removed lines beside the run of added lines that follows it. */
export function lineRows(lines: readonly DiffLine[]): Markup[] {
  const rows: Markup[] = [];
  const left: string[] = [];
  const right: string[] = [];
  const flush = (): void => {
    for (let index = 0; index < Math.max(left.length, right.length); index++) {
      const [was, is] = [left[index], right[index]];
      rows.push(html`<tr>
        ${was === undefined ? html`<td class="none"></td>` : html`<td class="was"><del>${was}</del></td>`}
        ${is === undefined ? html`<td class="none"></td>` : html`<td class="is"><ins>${is}</ins></td>`}
      </tr>`);
    }
    left.length = 0;
    right.length = 0;
  };
  for (const { sign, text } of lines) {
    if (sign === '-') left.push(text);
    else if (sign === '+') right.push(text);
    else {
      flush();
      rows.push(
        sign === '@'
          ? html`<tr><td class="hunk" colspan="2">${text}</td></tr>`
          : html`<tr><td>${text}</td><td>${text}</td></tr>`,
      );
    }
  }
  flush();
  return rows;
}

function changeRows(change: ReportedChange | Remark): Markup {
  const { field, type, by, at, firstSeenAt } = change;
  const seen = firstSeenAt && html`, first seen ${time(firstSeenAt)}`;
  return html`<tbody>
    <tr><th colspan="2" scope="rowgroup">
      <code>${field || 'the object'}</code>${' '}
      ${'cause' in change && html`<span class="badge paused">paused</span> `}
      <span class="muted">${type}${by && html` by <b>${by}</b>`}${at && html` at or before ${time(at)}`}${seen}</span>
    </th></tr>
    ${type !== 'missing' && lineRows(diffLines(change))}
  </tbody>`;
}

/** A remark among the changes is a difference under a pause. */
export function sideBySide(changes: readonly (ReportedChange | Remark)[], actual: string): Content {
  return (
    changes.length > 0 &&
    html`<table>
      <thead><tr><th scope="col">Release</th><th scope="col">${actual}</th></tr></thead>
      ${changes.map(changeRows)}
    </table>`
  );
}
