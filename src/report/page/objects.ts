import type { ObjectRef } from '../../manifest/object.js';
import {
  type ExemptRisk,
  type Healing,
  hasRisk,
  isAtRisk,
  isSettled,
  type ObjectReport,
  type OutsideReport,
  type Remark,
  type ReportedChange,
  riskyFirst,
  type StrayReport,
  showsValues,
} from '../report.js';
import {
  describeHealing,
  describeOutside,
  describePruning,
  describeRemark,
  describeState,
  isShown,
  outlineObject,
  shortRef,
} from '../wording.js';
import { changeCommands, offer, pruneCommand } from './commands.js';
import { author, type Content, html, type Markup, riskMark, time, whoAndWhen } from './markup.js';
import type { PageRelease } from './model.js';
import { sideBySide } from './side-by-side.js';

/** What the page says of one object. */
interface Section {
  readonly risky: boolean;
  readonly gone: boolean;
  readonly markup: Markup;
}

function frame(ref: ObjectRef, { report }: PageRelease, state: Content, body: Content, gone = false): Markup {
  // Other spellings for the filter, as kubectl and manifests have them.
  const terms = `${ref.kind}/${ref.name} ${ref.apiVersion}`;
  return html`<div class="object${gone && ' gone'}" data-terms="${terms}">
    <h3>${shortRef(ref, report.namespace)} ${state}</h3>${body}
  </div>`;
}

const MISSING = html`<span class="badge missing">missing</span>`;

function riskLine(item: Pick<ReportedChange, 'risk'>): Content {
  return item.risk && html`<p class="risk">${riskMark(item)}</p>`;
}

function outcome(heal: Healing | undefined, describe: (heal: Healing) => string): Content {
  if (!heal) return undefined;
  const isHarsh = heal.result === 'planned' && (heal.impact?.length || ['recreate', 'delete'].includes(heal.action));
  return html`<p class="${'reason' in heal ? 'error' : isHarsh ? 'warning' : 'healed'}">${describe(heal)}</p>`;
}

function objectSection(object: ObjectReport, release: PageRelease, verbose: boolean): Section {
  const { heal, state, error } = object;
  const { changes, remarks } = outlineObject(object, verbose);
  const differences = riskyFirst([...changes, ...remarks.map(({ remark }) => remark).filter(showsValues)], hasRisk);
  const settled = isSettled(object);
  const commandsFor = (change: ReportedChange | Remark): Content => {
    const commands = changeCommands(release, object, change);
    if (!('cause' in change)) return !settled && offer(release, commands);
    // Only drift is healed, but what was changed under a pause is often to be kept.
    return change.cause === 'paused' && offer(release, { keep: commands.keep });
  };
  const loss = state === 'missing' || state === 'terminating' ? object.changes[0] : undefined;
  const gone = loss !== undefined && !settled;
  const body = [
    error && html`<p class="error">${error}</p>`,
    loss && [
      html`<p>Deleted${whoAndWhen(loss)}. The release declares it.</p>`,
      riskLine(loss),
      commandsFor({ ...loss, field: '' }),
    ],
    sideBySide(differences, heal?.result === 'healed' ? 'Cluster, before the heal' : 'Cluster', commandsFor),
    remarks.map(
      ({ label, remark }) =>
        !showsValues(remark) &&
        html`<p class="muted">${label} ${describeRemark(remark)}${(remark.user ?? remark.by) && html` (${remark.type ?? 'set'}${author(remark)})`}</p>`,
    ),
    outcome(heal, describeHealing),
  ];
  // "In sync" above a diff would mislead.
  const words = (state !== 'in-sync' || differences.length === 0) && describeState(object);
  const label = html`<span class="${gone ? 'badge missing' : 'muted'}">${words}</span>`;
  return {
    risky: isAtRisk(object),
    gone,
    markup: frame(object, release, label, body, gone),
  };
}

function straySection(stray: StrayReport, release: PageRelease): Section {
  const { tie, reason, by, at, heal } = stray;
  const body = [
    html`<p>${reason}${(by ?? at) && html`<span class="muted"> · made${author(stray)}${at && html` at ${time(at)}`}</span>`}</p>`,
    riskLine(stray),
    !isSettled(stray) && offer(release, pruneCommand(release)),
    outcome(heal, describePruning),
  ];
  const label = html`<span class="badge strays">stray: ${tie}</span>`;
  return { risky: hasRisk(stray), gone: false, markup: frame(stray, release, label, body) };
}

function outsideSection(object: OutsideReport, release: PageRelease): Section {
  const gone = object.state === 'missing';
  const body = [
    html`<p class="muted">${describeOutside(object)}</p>`,
    gone ? object.changes.map(riskLine) : sideBySide(riskyFirst(object.changes, hasRisk), 'Cluster'),
  ];
  const label = html`${gone && [MISSING, ' ']}<span class="badge outside">beyond manifest</span>`;
  return { risky: object.changes.some(hasRisk), gone, markup: frame(object, release, label, body, gone) };
}

function exemptRiskSection(one: ExemptRisk, release: PageRelease): Section {
  const body = [
    html`<p class="muted">${describeRemark(one)}${one.by && html` (written${author(one)})`}</p>`,
    riskLine(one),
  ];
  return { risky: true, gone: false, markup: frame(one, release, html`<span class="muted">exempt</span>`, body) };
}

/** Renders every object of a release of which there is something to say: risks first, then what is missing. */
export function objectSections(release: PageRelease, verbose: boolean): Markup[] {
  const { objects, strays = [], outside = [], exemptRisks = [] } = release.report;
  return [
    ...objects.filter((object) => isShown(object, verbose)).map((object) => objectSection(object, release, verbose)),
    ...strays.map((stray) => straySection(stray, release)),
    ...outside.map((object) => outsideSection(object, release)),
    ...exemptRisks.map((one) => exemptRiskSection(one, release)),
  ]
    .sort((one, other) => Number(other.risky) - Number(one.risky) || Number(other.gone) - Number(one.gone))
    .map(({ markup }) => markup);
}
