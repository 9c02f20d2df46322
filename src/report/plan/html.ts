import { pageHead } from '../page/document.js';
import { type Content, html, type Markup } from '../page/markup.js';
import { riskMark, valueRows } from '../page/side-by-side.js';
import type { PlannedChange, PlannedObject, UpgradePlan } from './plan.js';
import {
  describeAction,
  describeManual,
  describeManualRisks,
  describeOutcome,
  describeUpgrade,
  isLoss,
  remarksOn,
  shownChanges,
  titleOf,
} from './wording.js';

/** One self-contained page, without a script. */
export function renderPlanHtml(plan: UpgradePlan, { verbose = false }: { readonly verbose?: boolean } = {}): string {
  const tone = plan.outcome === 'fails' ? 'error' : plan.summary.wiped > 0 ? 'warning' : 'healed';
  const page = html`<!doctype html>
    <html lang="en">
    ${pageHead(`Keelson: upgrade plan for ${plan.namespace}/${plan.name}`, false)}
    <body>
      <header><h1>Upgrade plan</h1><div class="lead"><p>${describeUpgrade(plan)}</p></div></header>
      <main><section aria-labelledby="objects">
        <p class="${tone}"><b>${describeOutcome(plan)}</b></p>
        ${describeManualRisks(plan).map((risk) => html`<p class="risk"><span class="badge risk">risk</span> ${risk}</p>`)}
        ${trouble(plan)}
        ${remarksOn(plan).map((remark) => html`<p class="muted">${remark}</p>`)}
        <h2 id="objects">Objects</h2>
        <div class="list" data-empty="None.">${plan.objects.map((object) => objectRow(object, plan, verbose))}</div>
      </section></main>
    </body>
    </html>`;
  return `${page.text}\n`;
}

function trouble({ error, advice }: Pick<PlannedObject, 'error' | 'advice'>): Content {
  return [error && html`<p class="error">${error}</p>`, advice && html`<p>${advice}</p>`];
}

function objectRow(object: PlannedObject, plan: UpgradePlan, verbose: boolean): Markup {
  const { action, error, manual, unverified } = object;
  const changes = shownChanges(object, verbose);
  const tone = error ? 'error' : action === 'none' ? 'in-sync' : 'drifted';
  return html`<details open>
    <summary><span class="name">${titleOf(object, plan)}</span> <span class="badge ${tone}">${describeAction(object)}</span></summary>
    <div class="body">
      ${manual.map((change) => html`<p class="${isLoss(change) || change.risk ? 'warning' : 'healed'}">${describeManual(change)} ${riskMark(change)}</p>`)}
      ${unverified && html`<p class="muted">Not verified: ${unverified}.</p>`}
      ${trouble(object)}
      ${changes.length > 0 && table(changes)}
    </div>
  </details>`;
}

function table(changes: readonly PlannedChange[]): Markup {
  const rows = changes.map(
    (change) => html`<tbody>
      <tr><th colspan="2" scope="rowgroup"><code>${change.field}</code></th></tr>
      ${valueRows({ expected: change.before, actual: change.after })}
    </tbody>`,
  );
  return html`<table><thead><tr><th scope="col">Cluster</th><th scope="col">After the upgrade</th></tr></thead>${rows}</table>`;
}
