import { listsOf, renderPage } from './page/document.js';
import { html } from './page/markup.js';
import { releaseRow } from './page/rows.js';
import type { Report } from './report.js';
import { describeSummary } from './wording.js';

export interface HtmlOptions {
  readonly verbose?: boolean;
}

/** With more releases than this to look into, all start closed, so that the list stays a list. */
const MAX_OPENED = 20;

/** One self-contained page. Only its filter needs JavaScript. */
export function renderHtml(
  { releases, summary, warnings, errors }: Report,
  { verbose = false }: HtmlOptions = {},
): string {
  const open = releases.filter(({ state }) => state !== 'in-sync').length <= MAX_OPENED;
  return renderPage({
    lists: listsOf(releases.map((report) => releaseRow({ report, cluster: report.context }, { verbose, open }))),
    lead: [
      html`<p>${describeSummary(summary)}</p>`,
      errors.map((error) => html`<p class="error">error: ${error}</p>`),
      warnings.map((warning) => html`<p class="warning">warning: ${warning}</p>`),
    ],
  });
}
