import { htmlDocument } from '../../report/page/document.js';
import { type Content, html, type Markup, riskBadge, time } from '../../report/page/model.js';
import { fieldRows, twoColumns } from '../../report/page/side-by-side.js';
import type { TextOptions } from '../../report/text.js';
import type { UpgradePlan, UpgradePlans } from '../upgrade-plan.js';
import {
  byUrgency,
  commandOf,
  describeHalfDone,
  describeManual,
  describeOutcome,
  describeOutcomes,
  describeUpgrade,
  type Failure,
  type Highlight,
  highlightsOf,
  isAlarming,
  type Outline,
  outlinesOf,
  remarksOn,
  toneOf,
} from './wording.js';

/** If a plan has more objects than this, only those that need attention start open. */
const MAX_OPENED = 5;
const BADGES: Record<Highlight['kind'], string> = {
  danger: 'risk',
  risk: 'risk',
  conflict: 'error',
  error: 'error',
  wiped: 'warning',
  warning: 'warning',
};

/** Renders one plan, or several, as one self-contained page, without a script. */
export function renderPlanHtml(
  plan: UpgradePlan | UpgradePlans,
  { verbose = false }: Pick<TextOptions, 'verbose'> = {},
): string {
  const highlights = (one: UpgradePlan, release?: string): Markup[] =>
    highlightsOf(one, outlinesOf(one, verbose)).map((highlight) => highlightItem(highlight, release));
  if (!('plans' in plan)) {
    const title = `${commandOf(plan)} plan for ${plan.namespace}/${plan.name}`;
    const lead = [outcomeLine(plan), highlightList(highlights(plan))];
    const section = html`<section aria-labelledby="objects">${lead}${planMarkup(plan, verbose, html`<h2 id="objects">Objects</h2>`)}</section>`;
    return page(title, describeUpgrade(plan), plan, section);
  }
  const sections = html`<section aria-label="Releases">
    ${highlightList(plan.plans.flatMap((one) => highlights(one, `${one.namespace}/${one.name}`)))}
    ${plan.errors.map((error) => failureMarkup({ error }))}
    ${plan.warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
    ${plan.plans.map((one) => [html`<h2>${describeUpgrade(one)}</h2>`, outcomeLine(one), planMarkup(one, verbose)])}
  </section>`;
  return page('upgrade plans', describeOutcomes(plan), plan.plans[0], sections);
}

function page(title: string, lead: string, made: UpgradePlan | undefined, content: Content): string {
  return htmlDocument(
    `Keelson: ${title}`,
    false,
    html`<body>
      <header>
        <h1>${made?.rollbackTo === undefined ? 'Upgrade' : 'Rollback'} plan</h1>
        <div class="lead"><p>${lead}</p></div>
        ${made && html`<p id="contact" class="muted">Cluster <b>${made.context}</b>, ${time(made.at)}</p>`}
      </header>
      <main>${content}</main>
    </body>`,
  );
}

function outcomeLine(plan: UpgradePlan): Markup {
  return html`<p class="${toneOf(plan)}"><b>${describeOutcome(plan)}</b></p>`;
}

function highlightList(items: readonly Markup[]): Content {
  return items.length > 0 && html`<ul class="list highlights" aria-label="Needs attention">${items}</ul>`;
}

function highlightItem({ kind, id, title, text }: Highlight, release: string | undefined): Markup {
  const name = [release, title].filter(Boolean).join(' ');
  const link = id ? html`<a href="#${id}">${name}</a>` : name;
  return html`<li><span class="badge ${BADGES[kind]}">${kind}</span> ${name && html`${link}: `}${text}</li>`;
}

function planMarkup(plan: UpgradePlan, verbose: boolean, heading?: Markup): Markup {
  const outlines = outlinesOf(plan, verbose);
  const [urgent, rest] = byUrgency(outlines, highlightsOf(plan, outlines));
  const halfDone = describeHalfDone(plan);
  const rows = [
    urgent.map((one) => objectRow(one, true)),
    rest.map((one) => objectRow(one, outlines.length <= MAX_OPENED)),
  ];
  return html`${failureMarkup(plan)}
    ${halfDone && html`<p>${halfDone}</p>`}
    ${remarksOn(plan).map((remark) => html`<p class="muted">${remark}</p>`)}
    ${heading}
    <div class="list" data-empty="None.">${rows}</div>`;
}

function failureMarkup({ error, advice }: Failure): Content {
  return [error && html`<p class="error">${error}</p>`, advice && html`<p>${advice}</p>`];
}

function objectRow(object: Outline, isOpen: boolean): Markup {
  const { action, error, manual, unverified, warnings } = object;
  const rows = object.changes.map(fieldRows);
  const edits = manual.filter(({ fate, type }) => fate !== 'adopted' && type !== 'missing').map(fieldRows);
  const tone = error ? 'error' : action === 'none' ? 'in-sync' : 'drifted';
  return html`<details id="${object.id}"${isOpen && html` open`}>
    <summary><span class="name">${object.title}</span> <span class="badge ${tone}">${object.label}</span></summary>
    <div class="body">
      ${manual.map((change) => html`<p class="${isAlarming(change) ? 'warning' : 'healed'}">${describeManual(change)} ${riskBadge(change)}</p>`)}
      ${edits.length > 0 && twoColumns('Released', 'Changed by hand', edits)}
      ${unverified && html`<p class="muted">Not verified: ${unverified}.</p>`}
      ${warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
      ${failureMarkup(object)}
      ${rows.length > 0 && twoColumns(object.sides[0], object.sides[1], rows)}
    </div>
  </details>`;
}
