import type { Candidate } from '../../drift/strays/candidate.js';
import type { ObjectRef } from '../../manifest/object.js';
import { roughWeight } from '../../manifest/weight.js';
import { ensure } from '../../util/collections.js';
import { type FreeMemory, LiveBudget } from '../release/live-budget.js';

/** A candidate cannot be read again when it is wanted, so one of the usual size is always kept. */
const USUAL_BYTES = 8 << 10;

/** Keeps the undeclared objects that could be strays, whether a list or a watch has brought them. */
export class Candidates {
  readonly #byKey = new Map<string, { readonly candidate: Candidate; readonly free?: FreeMemory }>();
  readonly #byLink = new Map<string, Set<Candidate>>();
  readonly #budget = new LiveBudget();

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  get refs(): ObjectRef[] {
    return [...this.#byKey.values()].map(({ candidate }) => candidate.ref);
  }

  get(key: string): Candidate | undefined {
    return this.#byKey.get(key)?.candidate;
  }

  /** Returns the candidates that claim, lie in or point at any of these releases, namespaces and object keys. */
  linkedTo(links: readonly string[]): Candidate[] {
    return [...new Set(links.flatMap((link) => [...(this.#byLink.get(link) ?? [])]))];
  }

  /** Keeps a candidate as it is, which holds on to its whole object. The caller accounts for that memory. */
  add(candidate: Candidate, free?: FreeMemory): void {
    this.delete(candidate.key);
    this.#byKey.set(candidate.key, { candidate, free });
    for (const link of linksOf(candidate)) ensure(this.#byLink, link, () => new Set()).add(candidate);
  }

  /** Keeps a copy, which lets go of the object. It returns false if there is no room even for that. */
  addCopy(candidate: Candidate): boolean {
    const copy = { ...candidate };
    // The memory of the object's earlier state goes to this one.
    this.delete(copy.key);
    const free = this.#budget.take(copy.ref.namespace, Math.max(0, roughWeight(copy) - USUAL_BYTES));
    if (free) this.add(copy, free);
    return free !== undefined;
  }

  delete(key: string): void {
    const entry = this.#byKey.get(key);
    if (!entry) return;
    this.#byKey.delete(key);
    entry.free?.();
    for (const link of linksOf(entry.candidate)) {
      const linked = this.#byLink.get(link);
      linked?.delete(entry.candidate);
      if (linked?.size === 0) this.#byLink.delete(link);
    }
  }
}

/** Says why `addCopy` has refused a candidate, and what to do. */
export function tooLargeToKeep({ ref: { kind, namespace } }: Candidate): string {
  const place = namespace === undefined ? '' : ` in the namespace ${namespace}`;
  return `Some ${kind} objects${place} that no release declares are too large to keep in memory. Delete them, or shorten their labels and annotations.`;
}

function linksOf({ claim, reach, ref }: Candidate): string[] {
  const actsOn = reach && ('targets' in reach ? reach.targets : [ref.namespace]);
  return [claim, ...(actsOn ?? [])].filter((link) => link !== undefined);
}
