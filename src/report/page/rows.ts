import { describeRef, type ObjectRef } from '../../manifest/object.js';
import { count } from '../plain-text.js';
import { isUnresolved, mayConflict, type ObjectReport } from '../report.js';
import { countRemarks, describeHealing, describeRemark, describeState, isShown, shownRemarks } from '../wording.js';
import { type Content, html, type Markup } from './markup.js';
import { type PageHeal, type PageRelease, type ReleaseRow, type Row, STATES, type State } from './model.js';
import { sideBySide, time } from './side-by-side.js';

export interface RowOptions {
  /** Lists each note and exemption, where otherwise they are counted. */
  readonly verbose: boolean;
  /** Whether a release that has something to show starts opened. */
  readonly open: boolean;
}

const badge = (state: State): Markup => html`<span class="badge ${state}">${STATES[state].toLowerCase()}</span> `;

function title({ namespace, name }: PageHeal['release'], cluster: string | undefined): Markup {
  return html`<span class="name"><span class="muted">${namespace}/</span>${name}</span>${' '}
    ${cluster && html`<span class="badge">cluster ${cluster}</span> `}`;
}

function shortRef(ref: ObjectRef, home: string): string {
  return describeRef({ ...ref, namespace: ref.namespace === home ? undefined : ref.namespace });
}

function objectSection(object: ObjectReport, home: string, verbose: boolean): Markup {
  const { heal, state, error } = object;
  const paused = object.exempt.filter(({ cause }) => cause === 'paused');
  const changes = state === 'modified' || state === 'foreign' ? object.changes : [];
  const remarks = shownRemarks(object, verbose).filter(({ remark }) => remark.cause !== 'paused');
  const saysState = state !== 'in-sync' || paused.length === 0;
  return html`<div class="object">
    <h3>${shortRef(object, home)} ${saysState && html`<span class="muted">${describeState(object)}</span>`}</h3>
    ${error && html`<p class="error">${error}</p>`}
    ${sideBySide([...changes, ...paused], heal?.result === 'healed' ? 'Cluster, before the heal' : 'Cluster')}
    ${remarks.map(({ label, remark }) => html`<p class="muted">${label} ${describeRemark(remark)}</p>`)}
    ${heal && html`<p class="${'reason' in heal ? 'error' : 'healed'}">${describeHealing(heal)}</p>`}
  </div>`;
}

function holdsOf({ report, contested = [] }: PageRelease): { state: State; text: Content }[] {
  const { namespace, pauses } = report;
  return [
    ...contested.map((fight): { state: State; text: Content } => ({
      state: 'contested',
      text: html`<b>${fight.manager ?? 'An unknown client'}</b> keeps${' '}
        ${fight.field ? html`changing <code>${fight.field}</code> of` : 'deleting'} ${shortRef(fight, namespace)}.${' '}
        It is left alone until ${time(fight.retryAt)}.`,
    })),
    ...pauses.map(({ object, until, reason, user, source }): { state: State; text: Content } => ({
      state: 'paused',
      text: html`${object ? shortRef(object, namespace) : 'The release'} is${' '}
        ${source === 'window' ? 'in a no-heal window' : 'paused'} until ${time(until)}${user ? ` (by ${user})` : ''}${reason ? `: ${reason}` : '.'}`,
    })),
  ];
}

export function releaseRow(release: PageRelease, { verbose, open }: RowOptions): ReleaseRow {
  const { report, cluster, mode, notHealing } = release;
  const name = `${cluster ?? ''}:${report.namespace}/${report.name}`;
  const id = `r-${Buffer.from(name).toString('base64url')}`;
  const holds = holdsOf(release);
  const paused = report.objects.flatMap(({ exempt }) => exempt).filter(({ cause }) => cause === 'paused').length;
  // A paused change is not drift, but "in sync" above a diff would mislead.
  const own = report.state === 'in-sync' && paused > 0 ? 'paused' : report.state;
  const failed: State[] = report.status === 'failed' ? ['failed'] : [];
  const states = [...new Set<State>([own, ...failed, ...holds.map(({ state }) => state)])];
  const objects = report.objects.filter((object) => isShown(object, verbose));
  const changes = report.objects.filter(isUnresolved).flatMap((object) => object.changes).length;
  const remarks = !verbose && countRemarks(report);
  const facts = [
    changes > 0 && count(changes, 'change'),
    report.objects.some(mayConflict) && 'an upgrade can conflict',
    paused > 0 && count(paused, 'paused change'),
    `revision ${report.revision}`,
    notHealing ? 'not healing' : mode && `${mode} mode`,
  ];
  const opened = open && (report.state !== 'in-sync' || objects.length + holds.length > 0);
  const markup = html`<details id="${id}" data-states="${states.join(' ')}"${opened && html` open`}>
    <summary>
      ${title(report, cluster)}${states.map(badge)}
      <span class="facts muted">${facts.filter(Boolean).join(' · ')}</span>
    </summary>
    <div class="body">
      ${report.message && html`<p>${report.message}</p>`}
      ${notHealing && !report.errors.includes(notHealing) && html`<p class="warning">${notHealing}</p>`}
      ${report.errors.map((error) => html`<p class="error">${error}</p>`)}
      ${holds.map(({ state, text }) => html`<p class="${state}">${text}</p>`)}
      ${objects.map((object) => objectSection(object, report.namespace, verbose))}
      <p class="muted">
        Helm status: ${report.status}. Checked ${count(report.checked, 'object')}.${remarks && ` Not drift: ${remarks}.`}
      </p>
    </div>
  </details>`;
  const holdRows = holds.map(({ state, text }, index): Row => {
    const holdId = `h${index}-${id}`;
    return {
      id: holdId,
      markup: html`<div class="hold" id="${holdId}"><p>${title(report, cluster)}${badge(state)}</p><p>${text}</p></div>`,
    };
  });
  return { id, name, states, markup, holds: holdRows };
}

export function healRow({ id, at, release, cluster, object, changes }: PageHeal): Row {
  const authors = [...new Set(changes.flatMap(({ by }) => by ?? []))].join(', ');
  const deleted = changes.some(({ type }) => type === 'missing');
  const deed = deleted ? 'Created again' : `Undid ${count(changes.length, 'change')}${authors && ` by ${authors}`}`;
  const rowId = `t-${id}-${Date.parse(at)}`;
  const markup = html`<details id="${rowId}">
    <summary>
      ${title(release, cluster)}<span>${shortRef(object, release.namespace)}</span>${' '}
      <span class="line muted">${time(at)} · ${deed}</span>
    </summary>
    <div class="body">${deleted ? html`<p>It had been deleted.</p>` : sideBySide(changes, 'Overwritten')}</div>
  </details>`;
  return { id: rowId, markup };
}
