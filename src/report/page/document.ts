// This folder renders the HTML page, as a saved report or live in `watch`. Start at `renderPage` below. `rows.ts`
// renders a release, `objects.ts` its objects, and `browser/` is the script that filters and updates the page.

import { createHash } from 'node:crypto';
import { SCRIPT } from '#page-script';
import { formatTime } from '../../common/units.js';
import { closingLine } from '../closing.js';
import type { Report } from '../report.js';
import { type Content, html, Markup, time } from './model.js';
import { contextFlag } from './objects.js';
import { pageTitle, STATUS_LABELS, type Update } from './protocol.js';
import { type Lists, type ReleaseRow, type Row, releaseRow, STATES, statesOf } from './rows.js';
import { STYLE } from './style.js';

interface Page {
  readonly lists: Lists;
  /** The cluster, in words. */
  readonly scope: string;
  /** When a report was made. */
  readonly at?: string;
  /** What stands above the releases. */
  readonly lead?: Content;
  readonly live?: Omit<Update, 'lists'>;
}

export interface HtmlOptions {
  readonly verbose?: boolean;
  /** The kubeconfig contexts that were checked. The default is those that the releases name. */
  readonly contexts?: readonly string[];
  /** When they were checked, in milliseconds since 1970. */
  readonly at?: number;
}

/** If more releases than this need attention, all start closed, so that the list stays short. */
const MAX_OPENED = 20;

const URGENCY = Object.keys(STATES);

/** Renders a report as one self-contained page, which can be read without JavaScript. */
export function renderHtml(
  whole: Report,
  { verbose = false, contexts = whole.releases.flatMap(({ context }) => context ?? []), at }: HtmlOptions = {},
): string {
  const { releases, warnings, errors } = whole;
  const names = [...new Set(contexts)];
  const sole = names.length === 1 ? names[0] : undefined;
  const open = releases.filter((report) => statesOf({ report }).join() !== 'in-sync').length <= MAX_OPENED;
  const rows = releases.map((report) =>
    releaseRow({ report, cluster: report.context, context: contextFlag(report.context ?? sole) }, { verbose, open }),
  );
  return renderPage({
    lists: listsOf(rows),
    scope: names.join(', '),
    at: at === undefined ? undefined : formatTime(at),
    lead: [
      html`<p>${closingLine(whole)}</p>`,
      errors.map((error) => html`<p class="error">error: ${error}</p>`),
      warnings.map((warning) => html`<p class="warning">warning: ${warning}</p>`),
    ],
  });
}

/** Renders the page of releases, for a saved report or for `watch`. */
export function renderPage({ lists, scope, at, lead, live }: Page): string {
  const aside = live
    ? [
        section('heals', 'Recent heals', lists, 'No heal since this process started.'),
        section('holds', 'Paused and contested', lists, 'Nothing is paused or contested.'),
      ]
    : lists.holds.length > 0 && section('holds', 'Paused', lists, '');
  const body = html`
    <body${live && html` data-cursor="${live.cursor}"`}>
      <div id="top">
        <header>
          <h1>Keelson</h1>
          <p id="scope">${scope}</p>
          ${at && html`<p id="contact" class="muted">Report of ${time(at)}</p>`}
          ${live && html`<p id="contact" class="muted">${live.contact}</p>`}
          ${live && html`<p id="standing" role="status" class="${live.standing}">${STATUS_LABELS[live.standing]}</p>`}
        </header>
        <div class="tiles" role="group" aria-label="Releases by state">${tiles(lists.releases)}</div>
        <div id="search" role="search" hidden>
          <input id="filter" type="search" aria-label="Filter" aria-keyshortcuts="/" autocomplete="off"${' '}
            placeholder="Filter by release, kind, object, field, client, user or value ( / )">
          <span id="matches" class="muted" role="status"></span>
          <button id="open-all" type="button">Open all</button>
        </div>
      </div>
      ${live && html`<noscript><p>Without JavaScript this page does not update. Reload it.</p></noscript>`}
      <p id="unknown" class="warning" role="status" hidden></p>
      ${lead && html`<div class="summary">${lead}</div>`}
      <main>
        ${section('releases', 'Releases', lists, 'No releases.')}
        ${aside && html`<aside>${aside}</aside>`}
      </main>
      <script>${new Markup(SCRIPT)}</script>
    </body>`;
  return htmlDocument(pageTitle(scope), live !== undefined, body);
}

/** Sorts the rows into the page's lists, with what needs attention first. */
export function listsOf(rows: readonly ReleaseRow[], heals: readonly Row[] = []): Lists {
  const rankOf = ({ states }: ReleaseRow): number =>
    Math.min(...states.filter((state) => state !== 'risk').map((state) => URGENCY.indexOf(state)), URGENCY.length);
  const releases = rows.toSorted((a, b) => b.risks - a.risks || rankOf(a) - rankOf(b) || (a.name < b.name ? -1 : 1));
  return { releases, holds: releases.flatMap(({ holds }) => holds), heals };
}

/** Returns a Content Security Policy that allows the page's own style and script, and nothing else. */
export function securityPolicy(live: boolean): string {
  const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  return [
    "default-src 'none'",
    `style-src ${hash(STYLE)}`,
    `script-src ${hash(SCRIPT)}`,
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    ...(live ? ["connect-src 'self'"] : []),
  ].join('; ');
}

function tiles(releases: readonly ReleaseRow[]): Markup[] {
  return Object.entries({ all: 'All', ...STATES }).map(([state, label]) => {
    const amount = releases.filter(({ states }) => state === 'all' || states.some((one) => one === state)).length;
    // The script enables them, since they do nothing without it.
    return html`<button class="tile ${state}" value="${state}" data-count="${amount}"${' '}
      aria-pressed="${String(state === 'all')}" disabled><b>${amount}</b> ${label}</button>`;
  });
}

function section(id: keyof Lists, heading: string, lists: Lists, empty: string): Markup {
  return html`<section class="${id}" aria-labelledby="${id}-heading">
    <h2 id="${id}-heading">${heading}</h2>
    <div class="list" id="${id}" data-empty="${empty}">${lists[id].map(({ markup }) => markup)}</div>
  </section>`;
}

/** Puts a `body` element into a whole page, with the style and the security policy. */
export function htmlDocument(title: string, live: boolean, body: Markup): string {
  const page = html`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="content-security-policy" content="${securityPolicy(live)}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>${title}</title>
      <link rel="icon" href="data:,">
      <style>${new Markup(STYLE)}</style>
    </head>
    ${body}
    </html>`;
  return `${page.text}\n`;
}
