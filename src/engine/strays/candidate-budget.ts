import type { Candidate } from '../../drift/strays/candidate.js';
import { roughWeight } from '../../manifest/weight.js';
import type { FreeMemory, LiveBudget } from '../release/live-budget.js';

/** A candidate cannot be read again when it is wanted, so one of the usual size is always kept. */
const USUAL_BYTES = 8 << 10;

/** For a copy of a candidate, whose labels, annotations and rules can still be large. Undefined if there is no room. */
export function chargeCandidate(candidate: Candidate, budget: LiveBudget): FreeMemory | undefined {
  return budget.take(candidate.ref.namespace, Math.max(0, roughWeight(candidate) - USUAL_BYTES));
}

export function tooLargeToKeep({ ref: { kind, namespace } }: Candidate): string {
  const place = namespace === undefined ? '' : ` in the namespace ${namespace}`;
  return `Some ${kind} objects${place} that no release declares are too large to keep in memory. Delete them, or shorten their labels and annotations.`;
}
