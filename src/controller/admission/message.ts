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
  readonly fate: 'denied' | 'undone' | 'stays';
}

const FATES = { denied: 'Keelson refuses that', undone: 'Keelson will undo that', stays: 'Keelson will not undo that' };

/** What the person reads in their terminal. It names no value, since API servers log warnings and refusals. */
export function describeObjection({ release: { namespace, name }, object, fields, optsOut, fate }: Objection): string {
  const [first = '', ...others] = fields;
  const field = first.length > MOST_FIELD_CHARACTERS ? `...${first.slice(3 - MOST_FIELD_CHARACTERS)}` : first;
  const deed = first
    ? `changes ${field}${others.length > 0 ? ` and ${others.length} more` : ''}`
    : `deletes ${object ? 'an object' : 'objects'}`;
  const target = object ? [`${object.kind.toLowerCase()}/${object.name}`] : [];
  const command = ['keelson', 'pause', name, ...target, '-n', namespace, '--for', '1h'].map(shellWord).join(' ');
  if (optsOut)
    return plain(
      `This opt-out would hide drift in the Helm release ${namespace}/${name} for good. ${FATES[fate]}. Put it into the chart, or make room: ${command}`,
    );
  return plain(`This ${deed} of the Helm release ${namespace}/${name}. ${FATES[fate]}. To make room: ${command}`);
}
