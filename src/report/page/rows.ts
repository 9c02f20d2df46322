import { UNTIL_ADOPTED } from '../../release/state/pauses.js';
import { count } from '../plain-text.js';
import {
  countPaused,
  countPods,
  countStrays,
  hasRisk,
  isNotAsDeclared,
  isUnresolved,
  mayConflict,
  risksIn,
} from '../summary.js';
import { countRemarks, describeByHand, shortRef } from '../wording.js';
import { author, type Content, html, type Markup, type PageHeal, type PageRelease, riskBadge, time } from './model.js';
import { objectSections } from './objects.js';
import { fieldRows, sideBySide, twoColumns } from './side-by-side.js';

/** The states that the page counts and filters by, most urgent first. A release can be in several. */
export const STATES = {
  risk: 'Risk',
  error: 'Error',
  failed: 'Failed',
  drifted: 'Drifted',
  declared: 'Not as declared',
  contested: 'Contested',
  strays: 'Strays',
  pods: 'Pods',
  outside: 'Beyond manifest',
  paused: 'Paused',
  unchecked: 'Unchecked',
  held: 'Held',
  checking: 'Checking',
  healed: 'Healed',
  'in-sync': 'In sync',
  skipped: 'Skipped',
} as const;
type PageState = keyof typeof STATES;

/** An entry in one of the page's lists, and the unit of a live update. */
export interface Row {
  readonly id: string;
  readonly markup: Markup;
}

export interface ReleaseRow extends Row {
  readonly name: string;
  readonly states: readonly PageState[];
  readonly risks: number;
  /** Its pauses and contested fields. */
  readonly holds: readonly Row[];
}

export type Lists = {
  readonly releases: readonly ReleaseRow[];
  readonly holds: readonly Row[];
  readonly heals: readonly Row[];
};

interface RowOptions {
  /** Lists each note and exemption, where otherwise they are counted. */
  readonly verbose: boolean;
  /** Whether a release that has something to show starts opened. */
  readonly open: boolean;
}

/** How many of its risks a closed release spells out. */
const MAX_RISK_LINES = 3;

const badge = (state: PageState): Markup => html`<span class="badge ${state}">${STATES[state].toLowerCase()}</span> `;

function title({ namespace, name }: PageHeal['release'], cluster: string | undefined): Markup {
  return html`<span class="name"><span class="muted">${namespace}/</span>${name}</span>${' '}
    ${cluster && html`<span class="badge">cluster ${cluster}</span> `}`;
}

function holdsOf({ report, contested = [] }: PageRelease): { state: PageState; text: Content }[] {
  const { namespace, pauses } = report;
  return [
    ...contested.map((one): { state: PageState; text: Content } => ({
      state: 'contested',
      text: html`<b>${one.manager ?? 'An unknown client'}</b> keeps${' '}
        ${one.field ? html`changing <code>${one.field}</code> of` : 'deleting'} ${shortRef(one, namespace)}.${' '}
        ${one.retryAt ? html`It is left alone until ${time(one.retryAt)}.` : 'It is held for a person.'}`,
    })),
    ...pauses.map(({ object, until, untilAdopted, reason, user, source }): { state: PageState; text: Content } => ({
      state: 'paused',
      text: html`${object ? shortRef(object, namespace) : 'The release'} is${' '}
        ${source === 'window' ? 'in a no-heal window' : 'paused'} ${untilAdopted ? UNTIL_ADOPTED : 'until'} ${time(until)}${user ? ` (by ${user})` : ''}${reason ? `: ${reason}` : '.'}`,
    })),
  ];
}

/** Lists the states under which the page counts and filters a release. */
export function statesOf({ report, contested = [] }: PageRelease): PageState[] {
  const found: [PageState, boolean][] = [
    ['risk', risksIn(report).length > 0],
    ['error', report.errors.length > 0 || report.objects.some(({ state }) => state === 'error')],
    ['declared', isNotAsDeclared(report)],
    ['strays', countStrays(report) > 0],
    ['pods', countPods(report) > 0],
    ['outside', (report.outside ?? []).length > 0],
    ['paused', countPaused(report) > 0],
    ['drifted', (report.unchosen ?? 0) > 0],
    ['unchecked', report.unchecked !== undefined],
  ];
  // None of those shows in the report's state, and "in sync" would hide them.
  const isHiding = report.state === 'in-sync' && found.some(([, holds]) => holds);
  const all: [PageState, boolean][] = [
    ...found.slice(0, 1),
    [report.state === 'not-installed' ? 'declared' : report.state, !isHiding],
    ...found.slice(1),
    ['failed', report.status === 'failed'],
    ['contested', contested.length > 0],
    ['paused', report.pauses.length > 0],
  ];
  return [...new Set(all.filter(([, holds]) => holds).map(([state]) => state))];
}

function declaredSection({ declared }: PageRelease['report']): Content {
  if (!declared || declared.state === 'same') return undefined;
  const { source, state, changes } = declared;
  return [
    html`<p class="warning">${state === 'differs' ? 'It differs from' : 'It is not installed, but declared in'} ${source}.</p>`,
    changes.length > 0 && twoColumns('Declared', 'Released', changes.map(fieldRows)),
  ];
}

function riskLines({ report }: PageRelease): Content {
  const risks = risksIn(report);
  const lines = risks.slice(0, MAX_RISK_LINES).map((one) => `${shortRef(one.object, report.namespace)}: ${one.reason}`);
  if (risks.length > MAX_RISK_LINES) lines.push(`and ${count(risks.length - MAX_RISK_LINES, 'more risk')}`);
  return lines.map((line) => html`<span class="line risk">${line}</span>`);
}

/** Renders a release's row, and a row for each of its pauses and contested fields. */
export function releaseRow(release: PageRelease, { verbose, open }: RowOptions): ReleaseRow {
  const { report, cluster, mode, notHealing } = release;
  const name = `${cluster === undefined ? '' : `${cluster}:`}${report.namespace}/${report.name}`;
  const id = `r-${Buffer.from(name).toString('base64url')}`;
  const holds = holdsOf(release);
  const states = statesOf(release);
  const objects = objectSections(release, verbose);
  const unresolved = report.objects.filter(isUnresolved);
  const changes = unresolved.flatMap((object) => object.changes).length;
  const missing = [...unresolved, ...(report.outside ?? [])].filter(({ state }) => state === 'missing').length;
  const [paused, strays, pods] = [countPaused(report), countStrays(report), countPods(report)];
  const pointers = report.objects.flatMap((object) => object.changes).map(({ path }) => path);
  const remarks = !verbose && countRemarks(report);
  const facts = [
    changes > 0 && count(changes, 'change'),
    strays > 0 && count(strays, 'stray'),
    pods > 0 && `${count(pods, 'pod')} not as released`,
    report.objects.some(mayConflict) && 'an upgrade can conflict',
    paused > 0 && count(paused, 'paused change'),
    (report.unchosen ?? 0) > 0 && `${count(report.unchosen ?? 0, 'change')} not chosen`,
    `revision ${report.revision}${report.releasedByHand ? ', by hand' : ''}`,
    notHealing ? 'not healing' : mode && `${mode} mode`,
  ];
  const { drift, strays: unlisted, pods: unseen, outside } = report.unchecked ?? {};
  const opened = open && (report.state !== 'in-sync' || objects.length + holds.length > 0 || isNotAsDeclared(report));
  const markup = html`<details id="${id}" data-key="${name}" data-states="${states.join(' ')}"${opened && html` open`}>
    <summary>
      ${title(report, cluster)}${states.map(badge)}
      ${missing > 0 && html`<span class="badge missing">${missing} missing</span> `}
      <span class="facts muted">${facts.filter(Boolean).join(' · ')}</span>
      ${riskLines(release)}
    </summary>
    <div class="body">
      <span data-terms="${pointers.join(' ')}"></span>
      ${report.message && html`<p>${report.message}</p>`}
      ${describeByHand(report).map((text) => html`<p class="warning">${text}</p>`)}
      ${notHealing && !report.errors.includes(notHealing) && html`<p class="warning">${notHealing}</p>`}
      ${report.errors.map((error) => html`<p class="error">${error}</p>`)}
      ${[drift, unlisted, unseen, outside].map((reason) => reason && html`<p class="unchecked">${reason}</p>`)}
      ${holds.map(({ state, text }) => html`<p class="${state}">${text}</p>`)}
      ${declaredSection(report)}
      ${objects}
      <p class="muted">
        Helm status: ${report.status}. Checked ${count(report.checked, 'object')}.${remarks && ` Not drift: ${remarks}.`}
      </p>
    </div>
  </details>`;
  const holdRows = holds.map(({ state, text }, index): Row => {
    const holdId = `h${index}-${id}`;
    const heading = html`<p>${title(report, cluster)}${badge(state)}</p>`;
    return { id: holdId, markup: html`<div class="hold" id="${holdId}">${heading}<p>${text}</p></div>` };
  });
  return { id, name, states, risks: risksIn(report).length, markup, holds: holdRows };
}

/** Renders one row of the list of recent heals. */
export function healRow({ id, at, release, cluster, object, changes }: PageHeal): Row {
  const authors = [...new Map(changes.map((change) => [`${change.user} ${change.by}`, author(change)])).values()]
    .filter(Boolean)
    .map((who, index) => [index > 0 && ',', who]);
  const loss = changes.find(({ type }) => type === 'missing');
  const action = loss ? 'Created again after a deletion' : `Undid ${count(changes.length, 'change')}`;
  const rowId = `t-${id}-${Date.parse(at)}`;
  const markup = html`<details id="${rowId}">
    <summary>
      ${title(release, cluster)}<span>${shortRef(object, release.namespace)}</span>${' '}
      ${changes.some(hasRisk) && badge('risk')}
      <span class="line muted">${time(at)} · ${action}${authors}</span>
    </summary>
    <div class="body">${loss ? html`<p>It had been deleted. ${riskBadge(loss)}</p>` : sideBySide(changes, 'Overwritten')}</div>
  </details>`;
  return { id: rowId, markup };
}
