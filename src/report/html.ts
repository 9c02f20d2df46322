import { formatTime } from '../util/duration.js';
import { closingLine } from './closing.js';
import { contextFlag } from './page/commands.js';
import { listsOf, renderPage } from './page/document.js';
import { html } from './page/markup.js';
import { releaseRow, statesOf } from './page/rows.js';
import type { Report } from './report.js';

export interface HtmlOptions {
  readonly verbose?: boolean;
  /** The kubeconfig contexts that were checked. The default is those that the releases name. */
  readonly contexts?: readonly string[];
  /** When they were checked, in milliseconds since 1970. */
  readonly at?: number;
}

/** With more releases than this to look into, all start closed, so that the list stays a list. */
const MAX_OPENED = 20;

/** One self-contained page. It can be read without JavaScript. */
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
