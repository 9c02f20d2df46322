import { keelsonCommand } from '../common/command.js';
import { isSecret, type ObjectRef } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { plain } from '../report/plain-text.js';
import { choiceFor } from '../write/choose.js';

/** The API server may cut a warning at 256 characters, and the command must survive that. */
const MOST_FIELD_CHARACTERS = 80;
const FATES = {
  denied: 'Keelson refuses that.',
  undone: 'Keelson will undo that.',
  'partly-undone': 'Keelson will undo part of that.',
};
const ALLOW_A_PROGRAM = 'To let a program through, add its user to admission.allow in a DriftPolicy.';

export interface Complaint {
  readonly release: ReleaseId;
  /** Absent if the write takes much of the release with it. */
  readonly object?: ObjectRef;
  /** Empty for a deletion. It leaves out annotations that name another release. */
  readonly fields: readonly string[];
  /** True if it sets an opt-out, which is then all that the message speaks of. */
  readonly optsOut?: boolean;
  /** True if it has the object's annotations name another release. */
  readonly movesObject?: boolean;
  /** True if it deletes data, such as a StatefulSet's volume claims. */
  readonly losesData?: boolean;
  /** True if nothing in the request shows a person's tool. */
  readonly mayBeProgram?: boolean;
  readonly fate: 'denied' | 'undone' | 'partly-undone' | 'rescue' | 'stays';
  /** When it is undone, if that waits for `healAfter`. */
  readonly until?: number;
}

/** Words the warning or refusal that a person reads in their terminal. It names no value, since API servers log it. */
export function describeObjection(complaint: Complaint): string {
  return plain(`${describeWrite(complaint)} ${adviceOn(complaint)}`);
}

function describeWrite(complaint: Complaint): string {
  const { object, fields, optsOut, movesObject, losesData } = complaint;
  const release = `the Helm release ${releaseKey(complaint.release)}`;
  if (optsOut) return `This opt-out would hide drift in ${release} for good.`;
  const [first = '', ...others] = fields;
  const field = first.length > MOST_FIELD_CHARACTERS ? `...${first.slice(3 - MOST_FIELD_CHARACTERS)}` : first;
  const changes = first && `changes ${field}${others.length > 0 ? ` and ${others.length} more` : ''}`;
  if (movesObject) return `This moves an object of ${release} to another release${changes ? `, and ${changes}` : ''}.`;
  if (changes) return `This ${changes} of ${release}${losesData ? ', and deletes data' : ''}.`;
  return `This deletes ${object ? 'an object' : 'objects'} of ${release}${losesData ? ', and its data' : ''}.`;
}

/** A pause helps only where Keelson refuses or undoes the write. Elsewhere it only changes what is reported. */
function adviceOn(complaint: Complaint): string {
  const { object, fields, optsOut, movesObject, mayBeProgram, fate, until } = complaint;
  const { namespace, name } = complaint.release;
  const target = object ? [choiceFor(object)] : [];
  const pause = keelsonCommand('pause', name, ...target, '-n', namespace, '--for', '1h');
  const toMove = 'To move it, pause first:';
  // `keep` prints no Secret value.
  const keep =
    object && isSecret(object)
      ? "put it into the release's values"
      : `"${keelsonCommand('keep', name, '-n', namespace, '--as', 'values')}"`;
  if (fate === 'rescue') return `The release is failing, so Keelson holds that as a rescue. To keep it: ${keep}.`;
  if (fate !== 'stays') {
    const allow = fate === 'denied' && mayBeProgram ? [ALLOW_A_PROGRAM] : [];
    const way = optsOut ? 'Put it into the chart, or make room:' : movesObject ? toMove : 'To make room:';
    let outcome = FATES[fate];
    if (fate === 'undone' && complaint.losesData) outcome = 'Keelson will restore the object, but not the data.';
    else if (fate === 'undone' && movesObject) outcome = 'Keelson will undo all but the move.';
    if (until !== undefined) outcome = `At ${formatTime(until)}, ${outcome}`;
    return [outcome, ...allow, way, pause].join(' ');
  }
  if (optsOut) return `Put it into the chart, or use a pause, which ends: ${pause}`;
  if (movesObject) return `Keelson will not undo that. ${toMove} ${pause}`;
  if (!object) return 'Keelson will not bring them back.';
  const outlook =
    fields.length > 0
      ? `The next Helm upgrade may overwrite it. To keep it: ${keep}.`
      : 'The next Helm upgrade may bring it back, unless it leaves the chart.';
  return `${outlook} To report it as paused: ${pause}`;
}
