// Renders a plan as text, Markdown or HTML. The formats share their sentences.

import picocolors from 'picocolors';
import { code, diffBlock, joinBlocks } from '../report/markdown.js';
import { htmlDocument } from '../report/page/document.js';
import { type Content, html, type Markup, riskBadge } from '../report/page/model.js';
import { fieldRows, twoColumns } from '../report/page/side-by-side.js';
import { count, diffLines, plain } from '../report/plain-text.js';
import { legend, type Palette, paint, paragraphs, riskLine, riskMark, type TextOptions } from '../report/text.js';
import { describeAuthor, shortRef } from '../report/wording.js';
import type { PlannedManualChange, PlannedObject, UpgradePlan, UpgradePlans } from './upgrade-plan.js';

const ACTIONS = { create: 'created', update: 'changed', delete: 'deleted' } as const;
const INSTEAD = { uninstall: 'The release will be uninstalled.', nothing: 'No upgrade will run.' } as const;
const FATES = { wiped: 'WIPED', kept: 'kept', adopted: 'adopted', conflict: 'in CONFLICT' } as const;

function describeUpgrade({ namespace, name, revision, chart, helm, source }: UpgradePlan): string {
  const from = revision === undefined ? 'first install' : `from revision ${revision}`;
  const facts = [from, chart && `chart ${chart.name} ${chart.version}`, helm && `Helm ${helm}`, source];
  return `${namespace}/${name}: ${facts.filter(Boolean).join(', ')}`;
}

function describeAction({ action, error }: PlannedObject): string {
  if (action === 'none') return error ? 'stops the upgrade' : 'stays as it is';
  return `${error ? 'cannot' : 'will'} be ${ACTIONS[action]}`;
}

function describeManual(change: PlannedManualChange): string {
  const what = change.type === 'missing' ? 'its deletion' : `${change.field}, ${describeAuthor(change)}`;
  return `manual change ${FATES[change.fate]}: ${what}${change.exempt ? ` (${change.exempt})` : ''}`;
}

/** Gives one line for each manual change that weakens security. Every format begins with these. */
function describeManualRisks(plan: UpgradePlan): string[] {
  return plan.objects.flatMap((object) =>
    object.manual.flatMap(({ risk, field, by, exempt, fate }) => {
      if (!risk) return [];
      const remarks = [by && `by ${by}`, exempt, `manual change ${FATES[fate]}`].filter(Boolean).join('; ');
      return `${shortRef(object, plan.namespace)}${field && ` ${field}`}: ${risk.reason} (${remarks})`;
    }),
  );
}

/** Picks what every format says of an object. */
function outline(object: PlannedObject, plan: UpgradePlan, verbose: boolean) {
  const shown = object.action === 'delete' && !verbose ? [] : object.changes;
  // A field's live value stands where a report has the expected one.
  const changes = shown.map(({ field, before, after }) => ({ field, expected: before, actual: after }));
  return { ...object, title: shortRef(object, plan.namespace), label: describeAction(object), changes };
}
type Outline = ReturnType<typeof outline>;

/** Lists what the plan did not try or could not check. */
function remarksOn({ hooks, notes, unchecked }: UpgradePlan): string[] {
  const named = hooks.map(({ event, kind, name }) => `${kind} ${name} (${event})`).join(', ');
  return [
    ...(named ? [`The upgrade runs hooks, which can fail or change more. The plan ran none: ${named}.`] : []),
    ...notes,
    ...unchecked.map((problem) => `Not searched for manual changes: ${problem}`),
  ];
}

/** Gives the closing line of a plan. It holds no text from the cluster. */
function describeOutcome({ outcome, summary, objects, needsDriver, instead }: UpgradePlan): string {
  const upgrade = `${needsDriver ? `With HELM_DRIVER=${needsDriver}, the` : 'The'} upgrade will ${outcome === 'fails' ? 'fail' : 'succeed'}.`;
  return [instead ? INSTEAD[instead] : upgrade, ...describeEffects(summary, objects, outcome === 'succeeds')].join(' ');
}

/** Gives the closing line of several plans. */
function describeOutcomes({ plans, errors, summary }: UpgradePlans): string {
  const failing = plans.filter(({ outcome }) => outcome === 'fails').length;
  const objects = plans.flatMap((plan) => plan.objects);
  return [
    `Planned ${count(plans.length, 'release')}${failing > 0 ? `, of which ${failing} will fail` : ''}.`,
    ...describeEffects(summary, objects, failing + errors.length === 0),
    ...(errors.length > 0 ? [`${count(errors.length, 'error')}.`] : []),
  ].join(' ');
}

function describeEffects(
  summary: UpgradePlan['summary'],
  objects: readonly PlannedObject[],
  succeeds: boolean,
): string[] {
  const listed = <Key extends keyof typeof summary>(keys: readonly Key[], say: (key: Key) => string): string =>
    keys.flatMap((key) => (summary[key] > 0 ? `${summary[key]} ${say(key)}` : [])).join(', ');
  const actions = listed(['create', 'update', 'delete'], (action) => `to ${action}`);
  const fates = listed(['wiped', 'conflict', 'kept', 'adopted'], (fate) => FATES[fate].toLowerCase());
  const unverified = objects.filter((object) => object.unverified).length;
  return [
    actions ? `Objects: ${actions}.` : succeeds && 'It changes no object.',
    fates && `Manual changes: ${fates}.`,
    unverified > 0 && `${count(unverified, 'object')} could not be verified.`,
  ].flatMap((sentence) => sentence || []);
}

/** Says whether a manual change needs attention: it will be lost, stops the upgrade, or weakens security. */
function isAlarming({ fate, risk }: PlannedManualChange): boolean {
  return fate === 'wiped' || fate === 'conflict' || risk !== undefined;
}

/** The plan as a whole can fail, and so can each object. */
type Failure = Pick<PlannedObject, 'error' | 'advice'>;

/** Renders one plan, or several, for a terminal. */
export function renderPlanText(
  plan: UpgradePlan | UpgradePlans,
  { color = false, verbose = false }: Pick<TextOptions, 'color' | 'verbose'> = {},
): string {
  const colors = picocolors.createColors(color);
  if (!('plans' in plan)) return planText(plan, colors, verbose);
  const closing = [
    ...plan.errors.flatMap((error) => failureLines({ error }, colors)),
    colors.bold(describeOutcomes(plan)),
  ];
  return [...plan.plans.map((one) => planText(one, colors, verbose)), paragraphs([closing])].join('\n');
}

function planText(plan: UpgradePlan, colors: Palette, verbose: boolean): string {
  const objects = plan.objects.map((object) => outline(object, plan, verbose));
  const hasValues = objects.some(({ changes }) => changes.length > 0);
  const tint = plan.outcome === 'fails' ? colors.red : plan.summary.wiped > 0 ? colors.yellow : colors.green;
  return paragraphs([
    describeManualRisks(plan).map((risk) => riskLine(risk, colors)),
    [colors.bold(plain(describeUpgrade(plan))), ...(hasValues ? [legend('cluster', 'after the upgrade', colors)] : [])],
    ...objects.map((object) => objectLines(object, colors)),
    failureLines(plan, colors),
    remarksOn(plan).map((remark) => colors.dim(plain(remark))),
    [colors.bold(tint(describeOutcome(plan)))],
  ]);
}

function failureLines({ error, advice }: Failure, colors: Palette): string[] {
  return [...(error ? [colors.red(`error: ${plain(error)}`)] : []), ...(advice ? [`=> ${plain(advice)}`] : [])];
}

function objectLines(object: Outline, colors: Palette): string[] {
  const details = [
    ...object.changes.flatMap((change) => [
      colors.cyan(plain(change.field)),
      ...diffLines(change).map((line) => paint(line, colors)),
    ]),
    ...object.manual.map(
      (change) =>
        (isAlarming(change) ? colors.yellow : colors.green)(plain(describeManual(change))) + riskMark(change, colors),
    ),
    ...(object.unverified ? [colors.dim(`not verified: ${plain(object.unverified)}`)] : []),
    ...failureLines(object, colors),
  ];
  const action = (object.error ? colors.red : colors.yellow)(object.label);
  return [`${colors.bold(plain(object.title))} ${action}`, ...details.map((line) => `  ${line}`)];
}

/** Renders one plan, or several, as Markdown, such as for a comment on a pull request. */
export function renderPlanMarkdown(
  plan: UpgradePlan | UpgradePlans,
  { verbose = false }: Pick<TextOptions, 'verbose'> = {},
): string {
  if (!('plans' in plan))
    return joinBlocks(['## Helm upgrade plan', code(describeUpgrade(plan)), ...planBlocks(plan, verbose)]);
  return joinBlocks([
    '# Helm upgrade plans',
    `**${describeOutcomes(plan)}**`,
    ...plan.errors.flatMap((error) => failureBlocks({ error })),
    ...plan.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...plan.plans.flatMap((one) => [`## ${code(describeUpgrade(one))}`, ...planBlocks(one, verbose)]),
  ]);
}

function planBlocks(plan: UpgradePlan, verbose: boolean): string[] {
  return [
    `**${describeOutcome(plan)}**`,
    ...describeManualRisks(plan).map((risk) => `**Risk:** ${code(risk)}`),
    ...failureBlocks(plan),
    ...plan.objects.flatMap((object) => objectBlocks(outline(object, plan, verbose))),
    ...remarksOn(plan).map((remark) => `**Note:** ${code(remark)}`),
  ];
}

function failureBlocks({ error, advice }: Failure): string[] {
  return [error ? `**Error:** ${code(error)}` : '', advice ? `**What to do:** ${code(advice)}` : ''];
}

function objectBlocks(object: Outline): string[] {
  return [
    `### ${code(object.title)} ${object.label}`,
    diffBlock(object.changes, ({ field }) => field),
    object.manual.map((change) => `- ${code(describeManual(change))}${change.risk ? ' **Risk**' : ''}`).join('\n'),
    object.unverified ? `**Not verified:** ${code(object.unverified)}` : '',
    ...failureBlocks(object),
  ];
}

/** Renders one plan, or several, as one self-contained page, without a script. */
export function renderPlanHtml(
  plan: UpgradePlan | UpgradePlans,
  { verbose = false }: Pick<TextOptions, 'verbose'> = {},
): string {
  const page = (title: string, lead: string, content: Content): string =>
    htmlDocument(
      `Keelson: ${title}`,
      false,
      html`<body>
        <header><h1>Upgrade plan</h1><div class="lead"><p>${lead}</p></div></header>
        <main>${content}</main>
      </body>`,
    );
  if (!('plans' in plan)) {
    const section = html`<section aria-labelledby="objects">${planMarkup(plan, verbose, html`<h2 id="objects">Objects</h2>`)}</section>`;
    return page(`upgrade plan for ${plan.namespace}/${plan.name}`, describeUpgrade(plan), section);
  }
  const sections = html`<section aria-label="Releases">
    ${plan.errors.map((error) => failureMarkup({ error }))}
    ${plan.warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
    ${plan.plans.map((one) => [html`<h2>${describeUpgrade(one)}</h2>`, planMarkup(one, verbose)])}
  </section>`;
  return page('upgrade plans', describeOutcomes(plan), sections);
}

function planMarkup(plan: UpgradePlan, verbose: boolean, heading?: Markup): Markup {
  const tone = plan.outcome === 'fails' ? 'error' : plan.summary.wiped > 0 ? 'warning' : 'healed';
  return html`<p class="${tone}"><b>${describeOutcome(plan)}</b></p>
    ${describeManualRisks(plan).map((risk) => html`<p class="risk"><span class="badge risk">risk</span> ${risk}</p>`)}
    ${failureMarkup(plan)}
    ${remarksOn(plan).map((remark) => html`<p class="muted">${remark}</p>`)}
    ${heading}
    <div class="list" data-empty="None.">${plan.objects.map((object) => objectRow(outline(object, plan, verbose)))}</div>`;
}

function failureMarkup({ error, advice }: Failure): Content {
  return [error && html`<p class="error">${error}</p>`, advice && html`<p>${advice}</p>`];
}

function objectRow(object: Outline): Markup {
  const { action, error, manual, unverified } = object;
  const rows = object.changes.map(fieldRows);
  const tone = error ? 'error' : action === 'none' ? 'in-sync' : 'drifted';
  return html`<details open>
    <summary><span class="name">${object.title}</span> <span class="badge ${tone}">${object.label}</span></summary>
    <div class="body">
      ${manual.map((change) => html`<p class="${isAlarming(change) ? 'warning' : 'healed'}">${describeManual(change)} ${riskBadge(change)}</p>`)}
      ${unverified && html`<p class="muted">Not verified: ${unverified}.</p>`}
      ${failureMarkup(object)}
      ${rows.length > 0 && twoColumns('Cluster', 'After the upgrade', rows)}
    </div>
  </details>`;
}
