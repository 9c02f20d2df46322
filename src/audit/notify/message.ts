import { groupBy } from '../../common/collections.js';
import { releaseCommand } from '../../common/command.js';
import { describeRef } from '../../common/object.js';
import { count, diffLines, plain } from '../../report/plain-text.js';
import type { ReportedChange } from '../../report/report.js';
import { describeRevisionRisks } from '../../report/revisions.js';
import { describeAuthor } from '../../report/wording.js';
import { choiceFor } from '../../write/choose.js';
import type { AuditEvent, AuditLine } from '../audit-line.js';

/** Teams takes 28 KB but may count two bytes a character, and Slack has been seen to refuse blocks of 13 KB. */
const MAX_BYTES = 12_000;
const MAX_ENTRIES = 10;
/** With more entries than this, values are left out. */
const MAX_DETAILED = 3;
const MAX_DETAIL_LINES = 9;
const MAX_LINE = 200;

const UNTIL: Partial<Record<AuditEvent, string>> = { contested: 'Next attempt', drift: 'Not healed until' };

/** The headline of each event, most important first, since a digest has room only for the first few. */
const HEADLINES: Record<AuditEvent, string> = {
  risk: 'Security risk in',
  stray: 'A stray object acts on',
  'taken-back': 'Took back a heal of',
  failed: 'Could not heal',
  wiped: 'Helm wiped a manual change to',
  expiring: 'A pause ends soon for',
  held: 'Holding a change to',
  contested: 'Contested drift in',
  healed: 'Healed',
  drift: 'Drift in',
  pod: 'A pod is not as released in',
  denied: 'Refused a change to',
  released: 'Helm changed',
  uninstalled: 'Uninstalled',
  'opted-out': 'Opted out',
  undone: 'Undid a heal of',
  paused: 'Paused',
  resumed: 'Resumed',
  adopted: 'Helm adopted a manual change to',
  resolved: 'Drift is gone from',
};

const ORDER = Object.keys(HEADLINES);

/** What a chat shows. No line holds a control character. */
export interface Message {
  /** It holds nothing that a chat could take for markup or a link. */
  readonly title: string;
  readonly entries: readonly Entry[];
  readonly closing: readonly string[];
}

interface Entry {
  readonly sentences: readonly string[];
  /** These are shown in a fixed-width font. */
  readonly details: readonly string[];
  readonly advice?: { readonly label: string; readonly command: string };
}

/** Returns one message for all of `lines`, with as many entries as fit the service's limit once rendered. */
export function fitMessage(lines: readonly AuditLine[], dropped: number, render: (message: Message) => object): string {
  const listed = withoutHealedDrift(lines)
    .filter((line) => !isToldAsRisk(line, lines))
    .sort((a, b) => ORDER.indexOf(a.event) - ORDER.indexOf(b.event));
  const entries = listed.slice(0, MAX_ENTRIES).map((line) => entryOf(line, listed.length <= MAX_DETAILED));
  const title = titleOf(listed);
  const totals = [...groupBy(listed, ({ event }) => event)].map(([event, { length }]) => `${length} ${event}`);
  for (; ; entries.pop()) {
    const rest = listed.length - entries.length;
    const closing = [
      ...(rest > 0 ? [`And ${rest} more. In all: ${totals.join(', ')}.`] : []),
      ...(dropped > 0 ? [`${count(dropped, 'earlier event')} could not be delivered.`] : []),
    ];
    const body = JSON.stringify(render({ title, entries, closing }));
    if (Buffer.byteLength(body) <= MAX_BYTES || entries.length === 0) return body;
  }
}

/** Drops a drift line if a later heal covers all its fields, since the heal's line says the same. */
function withoutHealedDrift(lines: readonly AuditLine[]): AuditLine[] {
  const healedLater = new Map<string, Set<string>>();
  const kept = [...lines].reverse().filter((line) => {
    const key = `${releaseOf(line)} ${line.object && describeRef(line.object)}`;
    const fields = line.changes.map(({ field }) => field);
    if (line.event === 'healed') healedLater.set(key, new Set(fields));
    if (line.event !== 'drift') return true;
    const healed = healedLater.get(key);
    healedLater.delete(key);
    return !healed || !fields.every((field) => healed.has(field));
  });
  return kept.reverse();
}

/** A risky stray or pod has two lines, and a message needs only that of the risk. */
function isToldAsRisk(line: AuditLine, lines: readonly AuditLine[]): boolean {
  const subjectOf = (one: AuditLine): string => `${releaseOf(one)} ${one.object && describeRef(one.object)}`;
  return (
    Boolean((line.stray ?? line.pod)?.risk) &&
    lines.some((one) => one.event === 'risk' && subjectOf(one) === subjectOf(line))
  );
}

function releaseOf({ release, cluster }: AuditLine): string {
  return `${release.namespace}/${release.name}${cluster ? ` on the cluster of Secret ${cluster}` : ''}`;
}

/** A refusal without an object is that of deleting a Namespace or a CRD, which its reason names. */
function isRefusedDeletion({ event, object, changes, byHand }: AuditLine): boolean {
  return event === 'denied' && !byHand && (!object || changes.some(({ type }) => type === 'missing'));
}

function headlineOf(line: AuditLine, isOfObject = false): string {
  if (line.event === 'failed' && !line.object) return 'Stopped healing';
  if (line.byHand) return line.event === 'denied' ? 'Refused Helm by hand on' : 'Helm was run by hand on';
  if (isOfObject && line.event === 'pod') return 'A pod is not as released:';
  if (isOfObject && line.event === 'stray') return 'A stray object:';
  if (line.wiped) return 'Put back a wiped change to';
  if (!isRefusedDeletion(line)) return HEADLINES[line.event];
  return isOfObject ? 'Refused the deletion of' : 'Refused a deletion that affects';
}

function titleOf(lines: readonly AuditLine[]): string {
  const releases = [...new Set(lines.map(releaseOf))];
  const safeName = releases.length === 1 && releases.find((name) => /^[a-z\d-]{1,63}\/[a-z\d-]{1,53}$/.test(name));
  const where = safeName || count(releases.length, 'release');
  const [only, second] = lines;
  return `Keelson: ${only && !second ? headlineOf(only) : `${lines.length} events in`} ${where}`;
}

function entryOf(line: AuditLine, withValues: boolean): Entry {
  const { event, object, user, reason, until } = line;
  const changes = isRefusedDeletion(line) ? [] : [...line.changes, ...valuesAsChanges(line)];
  const subject = `${object ? `${describeRef(object)} of ` : ''}release ${releaseOf(line)}`;
  const sentences = [
    `${headlineOf(line, object !== undefined)} ${subject}`,
    ...(user ? [`User: ${user}`] : []),
    ...(reason ? [`Reason: ${reason}`] : []),
    ...(line.action ? [`Revision ${line.revision}: ${line.action}, ${line.status}`] : []),
    ...describeRevisionRisks(line)
      .slice(0, MAX_DETAILED)
      .map((risk) => `Risk: ${risk}`),
    ...[line.pod?.risk, line.stray?.risk].flatMap((risk) => (risk ? `Risk: ${risk.reason}` : [])),
    ...(until
      ? [
          `${line.untilAdopted ? 'Until a revision adopts the changes, at most until' : (UNTIL[event] ?? 'Until')}: ${until}`,
        ]
      : []),
  ];
  const room = withValues ? MAX_DETAIL_LINES : 2;
  const shown = changes.slice(0, withValues ? room / 3 : room);
  const details = shown.flatMap((change) => {
    const { type, by } = change;
    const heading =
      type === 'missing'
        ? `the object was deleted${change.user ? ` by ${change.user}` : ''}`
        : `${change.field || 'the object'} ${describeAuthor({ type, by, user: change.user })}`;
    const values = withValues ? diffLines(change).filter(({ sign }) => sign === '-' || sign === '+') : [];
    const each = Math.floor((room / shown.length - 1) / 2);
    const side = (wanted: string): string[] => {
      const texts = values.filter(({ sign }) => sign === wanted).map(({ sign, text }) => `${sign} ${text}`);
      return texts
        .slice(0, each)
        .map((text, index) => (index === each - 1 && texts.length > each ? `${text} …` : text));
    };
    return [heading, ...side('-'), ...side('+')];
  });
  if (changes.length > shown.length) details.push(`and ${count(changes.length - shown.length, 'more change')}`);
  return { sentences: sentences.map(clip), details: details.map(clip), advice: adviceOf(line) };
}

function valuesAsChanges({ values = [] }: AuditLine): ReportedChange[] {
  return values.map(({ field, before, after }) => ({
    path: '',
    field,
    type: 'changed',
    expected: before,
    actual: after,
  }));
}

function adviceOf({ event, release, cluster, object, id, changes }: AuditLine): Entry['advice'] {
  const advise = (label: string, verb: string, ...more: string[]): Entry['advice'] => {
    const command = releaseCommand({ ...release, remote: Boolean(cluster) }, verb, more);
    // A command that is cut short could do something else.
    return clip(command) === command ? { label, command } : undefined;
  };
  if (event === 'healed') {
    // Undo deletes nothing, and without an id it would take whichever heal is the latest by then.
    const undoable = id !== undefined && !changes.some(({ type }) => type === 'missing');
    return undoable ? advise('To put the change back:', 'undo', id) : advise('To see the heal:', 'history');
  }
  if (event === 'released') return advise('To see the revisions:', 'history');
  if (event === 'pod') return advise('To replace it:', 'heal', '--restart');
  if (event === 'wiped') return id === undefined ? undefined : advise('To put the change back:', 'undo', id);
  const target = object ? [choiceFor(object)] : [];
  if (event === 'denied') return advise('To make room for it:', 'pause', ...target, '--for', '1h');
  if (event === 'expiring') return advise('To pause until the release has it:', 'pause', ...target, '--until-adopted');
  return ['drift', 'failed', 'contested', 'risk', 'stray'].includes(event)
    ? advise('To see the drift:', 'diff')
    : undefined;
}

function clip(text: string): string {
  const line = plain(text.slice(0, MAX_LINE + 1));
  // Half a surrogate pair is not valid text.
  return (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE - 1)}…` : line).replace(/\p{Cs}/gu, '\ufffd');
}
