import type { ReleaseId } from '../../helm/revision-ref.js';
import type { ObjectRef } from '../../manifest/object.js';
import { plain } from '../../report/plain-text.js';
import { shellWord } from '../../report/shell-word.js';

/** The API server may cut a warning at 256 characters, and the command must survive that. */
const MOST_FIELD_CHARACTERS = 80;

export interface Objection {
  readonly release: ReleaseId;
  /** Absent if the write takes much of the release with it. */
  readonly object?: ObjectRef;
  /** Empty for a deletion. */
  readonly fields: readonly string[];
  /** True if it sets an opt-out, which is then all that the message speaks of. */
  readonly optsOut?: boolean;
  /** True if nothing in the request shows a person's tool. */
  readonly mayBeProgram?: boolean;
  readonly fate: 'denied' | 'undone' | 'partly-undone' | 'stays';
}

const FATES = {
  denied: 'Keelson refuses that.',
  undone: 'Keelson will undo that.',
  'partly-undone': 'Keelson will undo part of that.',
};
const ALLOW_A_PROGRAM = 'To let a program through, add its user to admission.allow in a DriftPolicy.';

const command = (...words: string[]): string => ['keelson', ...words].map(shellWord).join(' ');

/** What the person reads in their terminal. It names no value, since API servers log warnings and refusals. */
export function describeObjection(objection: Objection): string {
  return plain(`${describeWrite(objection)} ${adviceOn(objection)}`);
}

function describeWrite({ release: { namespace, name }, object, fields, optsOut }: Objection): string {
  const release = `the Helm release ${namespace}/${name}`;
  if (optsOut) return `This opt-out would hide drift in ${release} for good.`;
  const [first, ...others] = fields;
  if (!first) return `This deletes ${object ? 'an object' : 'objects'} of ${release}.`;
  const field = first.length > MOST_FIELD_CHARACTERS ? `...${first.slice(3 - MOST_FIELD_CHARACTERS)}` : first;
  return `This changes ${field}${others.length > 0 ? ` and ${others.length} more` : ''} of ${release}.`;
}

/** A pause makes room only where Keelson refuses or undoes the write. Elsewhere it only changes what is reported. */
function adviceOn({ release: { namespace, name }, object, fields, optsOut, mayBeProgram, fate }: Objection): string {
  const target = object ? [`${object.kind.toLowerCase()}/${object.name}`] : [];
  const pause = command('pause', name, ...target, '-n', namespace, '--for', '1h');
  if (fate !== 'stays') {
    const allow = fate === 'denied' && mayBeProgram ? [ALLOW_A_PROGRAM] : [];
    return [FATES[fate], ...allow, optsOut ? 'Put it into the chart, or make room:' : 'To make room:', pause].join(' ');
  }
  if (optsOut) return `Put it into the chart, or use a pause, which ends: ${pause}`;
  if (!object) return 'Keelson will not bring them back.';
  const keep = command('keep', name, '-n', namespace, '--as', 'values');
  const outlook =
    fields.length > 0
      ? `The next Helm upgrade may overwrite it. To keep it: "${keep}".`
      : 'The next Helm upgrade may bring it back, unless it leaves the chart.';
  return `${outlook} To report it as paused: ${pause}`;
}
