import type { Candidate } from '../../drift/strays/candidate.js';
import { type LiveRoom, roughWeight, type Vacate } from '../release/live-room.js';

/** A candidate cannot be read again when it is wanted, so one of the usual size is always kept. */
const USUAL_BYTES = 8 << 10;

/** For a copy of a candidate, whose labels, annotations and rules can still be large. Undefined if there is no room. */
export function takeRoomFor(candidate: Candidate, room: LiveRoom): Vacate | undefined {
  return room.take(candidate.ref.namespace, Math.max(0, roughWeight(candidate) - USUAL_BYTES));
}

export function noRoomFor({ ref: { kind, namespace } }: Candidate): string {
  const place = namespace === undefined ? '' : ` in the namespace ${namespace}`;
  return `Some ${kind} objects${place} that no release declares are too large to keep in memory. Delete them, or shorten their labels and annotations.`;
}
