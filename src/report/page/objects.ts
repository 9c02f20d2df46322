import { keelsonCommand } from '../../common/command.js';
import { parsePointer } from '../../common/field-path.js';
import { stringifyJson } from '../../common/json-text.js';
import { groupOf, type ObjectRef } from '../../common/object.js';
import { parseFieldSelector } from '../../release/chosen.js';
import { HIDDEN } from '../masking/secret-finder.js';
import { plain } from '../plain-text.js';
import type {
  ExemptRisk,
  ObjectReport,
  OutsideReport,
  PodReport,
  ReleaseReport,
  Remark,
  ReportedChange,
  StrayReport,
} from '../report.js';
import { hasRisk, isAtRisk, isSettled, riskyFirst, showsValues } from '../summary.js';
import {
  describeRemark,
  isShown,
  type Outline,
  outlineObject,
  outlineOutside,
  outlinePod,
  outlineStray,
  shortRef,
} from '../wording.js';
import { author, type Content, html, type Markup, type PageRelease, riskBadge, time, whoAndWhen } from './model.js';
import { sideBySide } from './side-by-side.js';

type Place = Pick<ReportedChange, 'field' | 'path'>;

/** The arguments of each command, by the label of its button. */
type Commands = Readonly<Record<string, readonly string[]>>;

/** Stands in for another cluster's context, so that a pasted command does not run on the current cluster. */
export const SOME_CONTEXT = 'CONTEXT';

/** What the page shows of one object. */
interface Section {
  readonly ref: ObjectRef;
  readonly label: Markup;
  readonly body: Content;
  readonly risky: boolean;
  readonly gone: boolean;
}

/** Renders every object of a release of which there is something to say: risks first, then what is missing, then strays. */
export function objectSections(release: PageRelease, verbose: boolean): Markup[] {
  const { objects, strays = [], pods = [], outside = [], exemptRisks = [] } = release.report;
  return [
    ...strays.map((stray) => straySection(stray, release)),
    ...objects.filter((object) => isShown(object, verbose)).map((object) => objectSection(object, release, verbose)),
    ...pods.map((pod) => podSection(pod, release)),
    ...outside.map(outsideSection),
    ...exemptRisks.map(exemptRiskSection),
  ]
    .sort((one, other) => Number(other.risky) - Number(one.risky) || Number(other.gone) - Number(one.gone))
    .map((section) => frame(section, release));
}

/** Returns the value for `--context`. A pod's own login has none, since it is in no kubeconfig. */
export function contextFlag(context: string | undefined): string | undefined {
  return context === 'in-cluster' ? undefined : context;
}

/** Writes `KIND/NAME`, with the group and the namespace where it could otherwise mean another object. */
function objectArgument(ref: ObjectRef, { namespace, objects }: ReleaseReport): string {
  const namesakes = objects.filter(({ kind, name }) => kind === ref.kind && name === ref.name);
  const group = groupOf(ref.apiVersion);
  const needsGroup = group !== '' && namesakes.some(({ apiVersion }) => groupOf(apiVersion) !== group);
  const needsNamespace = ref.namespace && [{ namespace }, ...namesakes].some((one) => one.namespace !== ref.namespace);
  return `${ref.kind.toLowerCase()}${needsGroup ? `.${group}` : ''}/${needsNamespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

/** Writes the field as reports do, or as a JSON Pointer if the name of a list item would not parse back. */
function fieldArgument({ field, path }: Place): string {
  // In a quoted key, the escapes that `plain` writes are read back.
  const printed = plain(field);
  const selector = parseFieldSelector(printed);
  const isReadBack =
    selector?.length === parsePointer(path).length &&
    selector.every(({ as, text }) => as !== 'item' || field.includes(`[${text}]`));
  return isReadBack ? printed : path;
}

/** Returns the commands that heal, keep or pause one change, or without `place` a whole object. */
export function changeCommands({ report }: PageRelease, ref: ObjectRef, place?: Place) {
  const object = objectArgument(ref, report);
  const release = [report.name, '-n', report.namespace];
  const only = ['--only', place?.field ? `${object}:${fieldArgument(place)}` : object];
  return {
    heal: ['heal', ...release, ...only],
    keep: ['keep', ...release, '--as', 'values', ...only],
    pause: ['pause', report.name, object, '-n', report.namespace, '--for', '1h'],
  };
}

/** Renders buttons that copy the commands. Without JavaScript the commands show in their place. */
export function commandButtons({ context }: PageRelease, commands: Commands): Content {
  const flag = context === undefined ? [] : ['--context', context];
  const buttons = Object.entries(commands).flatMap(([label, words]) => {
    const command = keelsonCommand(...words, ...flag);
    // With a control character escaped, it would be another command.
    if (plain(command) !== command) return [];
    return html`<button type="button" aria-label="Copy the ${label} command">${label}</button><code>${command}</code>`;
  });
  if (buttons.length === 0) return false;
  return html`<div class="commands"><span class="muted">Copy command</span>${buttons}<span class="muted" role="status"></span></div>`;
}

function frame({ ref, label, body, gone }: Section, { report }: PageRelease): Markup {
  // Other spellings for the filter, as kubectl and manifests have them.
  const terms = `${ref.kind}/${ref.name} ${ref.apiVersion}`;
  return html`<div class="object${gone && ' gone'}" data-terms="${terms}">
    <h3>${shortRef(ref, report.namespace)} ${label}</h3>${body}
  </div>`;
}

function riskLine(item: Pick<ReportedChange, 'risk'>): Content {
  return item.risk && html`<p class="risk">${riskBadge(item)}</p>`;
}

function outcome({ heal, result }: Outline): Content {
  if (!heal) return undefined;
  const isDisruptive =
    heal.result === 'planned' && (heal.impact?.length || ['recreate', 'delete'].includes(heal.action));
  return html`<p class="${'reason' in heal ? 'error' : isDisruptive ? 'warning' : 'healed'}">${result}</p>`;
}

function objectSection(object: ObjectReport, release: PageRelease, verbose: boolean): Section {
  const { heal, state, error } = object;
  const outline = outlineObject(object, verbose);
  const differences = riskyFirst([...outline.changes, ...outline.remarks.filter(showsValues)], hasRisk);
  const settled = isSettled(object);
  const commandsFor = (change: ReportedChange | Remark): Content => {
    const { heal: undo, keep, pause } = changeCommands(release, object, change);
    const kept: Commands = canBeKept(object, change) ? { keep } : {};
    if (!('cause' in change)) return !settled && commandButtons(release, { heal: undo, ...kept, pause });
    // Only drift is healed, but what was changed under a pause is often to be kept.
    return change.cause === 'paused' && commandButtons(release, kept);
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
    outline.remarks.map(
      (remark) =>
        !showsValues(remark) &&
        html`<p class="muted">${remark.label} ${describeRemark(remark)}${(remark.user ?? remark.by) && html` (${remark.type ?? 'set'}${author(remark)})`}</p>`,
    ),
    outcome(outline),
  ];
  // "In sync" above a diff would mislead.
  const words = (state !== 'in-sync' || differences.length === 0) && outline.label;
  const label = html`<span class="${gone ? 'badge missing' : 'muted'}">${words}</span>`;
  return { ref: object, label, body, risky: isAtRisk(object), gone };
}

/** `keep` prints nothing that is masked, and no value of a chart ends a deletion or moves an object between releases. */
function canBeKept({ state }: ObjectReport, { actual }: ReportedChange | Remark): boolean {
  return state !== 'terminating' && state !== 'foreign' && !stringifyJson([actual ?? null]).includes(HIDDEN);
}

function straySection(stray: StrayReport, release: PageRelease): Section {
  const { tie, reason, by, at } = stray;
  const { name, namespace } = release.report;
  const body = [
    html`<p>${reason}${(by ?? at) && html`<span class="muted"> · made${author(stray)}${at && html` at ${time(at)}`}</span>`}</p>`,
    riskLine(stray),
    !isSettled(stray) &&
      commandButtons(release, {
        'heal --prune': ['heal', name, '-n', namespace, '--prune', '--only', objectArgument(stray, release.report)],
      }),
    outcome(outlineStray(stray)),
  ];
  const label = html`<span class="badge strays">stray: ${tie}</span>`;
  return { ref: stray, label, body, risky: hasRisk(stray), gone: false };
}

function podSection(pod: PodReport, release: PageRelease): Section {
  const { name, namespace } = release.report;
  const outline = outlinePod(pod);
  const body = [
    html`<p>${outline.connection}</p>`,
    riskLine(pod),
    !isSettled(pod) &&
      commandButtons(release, {
        'heal --restart': ['heal', name, '-n', namespace, '--restart', '--only', pod.workload.toLowerCase()],
      }),
    pod.heal && outcome(outline),
  ];
  const label = html`<span class="badge pods">${pod.finding}</span>`;
  return { ref: outline, label, body, risky: hasRisk(pod), gone: false };
}

function outsideSection(object: OutsideReport): Section {
  const gone = object.state === 'missing';
  const body = [
    html`<p class="muted">${outlineOutside(object).label}</p>`,
    gone ? object.changes.map(riskLine) : sideBySide(riskyFirst(object.changes, hasRisk), 'Cluster'),
  ];
  const label = html`${gone && html`<span class="badge missing">missing</span> `}<span class="badge outside">beyond manifest</span>`;
  return { ref: object, label, body, risky: object.changes.some(hasRisk), gone };
}

function exemptRiskSection(one: ExemptRisk): Section {
  const body = [
    html`<p class="muted">${describeRemark(one)}${one.by && html` (written${author(one)})`}</p>`,
    riskLine(one),
  ];
  return { ref: one, label: html`<span class="muted">exempt</span>`, body, risky: true, gone: false };
}
