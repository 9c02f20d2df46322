import { parseFieldSelector } from '../../engine/choice/field-selector.js';
import { parsePointer } from '../../manifest/field-path.js';
import { groupOf, type ObjectRef } from '../../manifest/object.js';
import { keelsonCommand, plain } from '../plain-text.js';
import type { ReleaseReport, ReportedChange } from '../report.js';
import { type Content, html } from './markup.js';
import type { PageRelease } from './model.js';

type Place = Pick<ReportedChange, 'field' | 'path'>;

/** By the word on its button, the arguments of a command. */
type Commands = Readonly<Record<string, readonly string[]>>;

/** For a release on another cluster. Pasted as it is, its command must not run on the current one. */
export const SOME_CONTEXT = 'CONTEXT';

/** Gives the value for `--context`. A pod's own login has none, since it is in no kubeconfig. */
export function contextFlag(context: string | undefined): string | undefined {
  return context === 'in-cluster' ? undefined : context;
}

/** `KIND/NAME`, with the group and the namespace where it could otherwise mean another object. */
function objectWord(ref: ObjectRef, { namespace, objects }: ReleaseReport): string {
  const namesakes = objects.filter(({ kind, name }) => kind === ref.kind && name === ref.name);
  const group = groupOf(ref.apiVersion);
  const needsGroup = group !== '' && namesakes.some(({ apiVersion }) => groupOf(apiVersion) !== group);
  const needsNamespace = ref.namespace && [{ namespace }, ...namesakes].some((one) => one.namespace !== ref.namespace);
  return `${ref.kind.toLowerCase()}${needsGroup ? `.${group}` : ''}/${needsNamespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

/** The field as it is printed, unless the name of a list item would not be read back whole. */
function fieldWord({ field, path }: Place): string {
  // In a quoted key, the escapes that `plain` writes are read back.
  const printed = plain(field);
  const selector = parseFieldSelector(printed);
  const isReadBack =
    selector?.length === parsePointer(path).length &&
    selector.every(({ as, text }) => as !== 'item' || field.includes(`[${text}]`));
  return isReadBack ? printed : path;
}

/** Gives the commands that heal, keep or pause one change, or without `place` a whole object. */
export function changeCommands({ report }: PageRelease, ref: ObjectRef, place?: Place) {
  const object = objectWord(ref, report);
  const release = [report.name, '-n', report.namespace];
  const only = ['--only', place?.field ? `${object}:${fieldWord(place)}` : object];
  return {
    heal: ['heal', ...release, ...only],
    keep: ['keep', ...release, '--as', 'values', ...only],
    pause: ['pause', report.name, object, '-n', report.namespace, '--for', '1h'],
  };
}

/** Gives the command that deletes a release's strays. */
export function pruneCommand({ report }: PageRelease): Commands {
  return { 'heal --prune': ['heal', report.name, '-n', report.namespace, '--prune'] };
}

/** Renders buttons that copy the commands. Without JavaScript the commands show in their place. */
export function offer({ context }: PageRelease, commands: Commands): Content {
  const flag = context === undefined ? [] : ['--context', context];
  const buttons = Object.entries(commands).flatMap(([label, words]) => {
    const command = keelsonCommand(...words, ...flag);
    // With a control character escaped, it would be another command.
    if (plain(command) !== command) return [];
    return html`<button type="button" aria-label="Copy the ${label} command">${label}</button><code>${command}</code>`;
  });
  return (
    buttons.length > 0 &&
    html`<div class="commands"><span class="muted">Copy command</span>${buttons}<span class="muted" role="status"></span></div>`
  );
}
