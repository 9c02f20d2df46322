import { groupBy } from '../../util/collections.js';

/** The memory of one running program, and the namespace that it works for. */
export interface Use {
  readonly namespace: string;
  readonly bytes: number;
}

/** Of the budget. Programs grow after they start, so none starts when it is nearly used up. */
const START_BELOW = { all: 0.75, namespace: 0.5 } as const;
const LARGE_SHARE = 0.25;

function totalOf(uses: readonly Use[]): number {
  return uses.reduce((sum, { bytes }) => sum + bytes, 0);
}

function ofLargestNamespace<T extends Use>(uses: readonly T[]): T[] {
  return [...groupBy(uses, ({ namespace }) => namespace).values()].sort((a, b) => totalOf(b) - totalOf(a))[0] ?? [];
}

export function mayStart(namespace: string, running: readonly Use[], budget: number): boolean {
  const own = running.filter((use) => use.namespace === namespace);
  if (totalOf(own) >= budget * START_BELOW.namespace) return false;
  if (totalOf(running) < budget * START_BELOW.all) return true;
  // Otherwise a namespace could keep all others waiting, with a large helm that waits for a hook.
  return own.length === 0 && totalOf(ofLargestNamespace(running)) > budget * LARGE_SHARE;
}

/** Beyond the budget, the largest program of the namespace that takes the most. */
export function programToStop<T extends Use>(running: readonly T[], budget: number): T | undefined {
  if (totalOf(running) <= budget) return undefined;
  return ofLargestNamespace(running).sort((a, b) => b.bytes - a.bytes)[0];
}
