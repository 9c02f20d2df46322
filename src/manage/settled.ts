import type { ChartRequest } from './sources/chart-request.js';
import type { ChartStore } from './sources/chart-store.js';

/** A settled object is still reconciled this often. That shows a right that its service account has lost. */
const LONGEST_MS = 3_600_000;
const MIN_INTERVAL_MS = 1000;

/** The chart that a reconcile asked for, and the folder that it got. */
export interface UsedChart {
  readonly request: ChartRequest;
  readonly path: string;
}

interface Settled extends UsedChart {
  /** Checks that nobody has written to the object since, not even to its status or finalizers. */
  isUntouched(): boolean;
}

/**
 * Remembers the objects whose last reconcile left nothing to do. The watches report any change to such an object, its
 * inputs or its release. So at its interval only its chart can be new, and finding that out takes no request to the cluster.
 */
export class SettledOwners {
  readonly #settled = new Map<string, Settled & { readonly until: number }>();
  /** The objects about which the watches have reported something since their reconcile began. */
  readonly #changedMeanwhile = new Set<string>();

  constructor(
    private readonly charts: ChartStore,
    private readonly now: () => number,
  ) {}

  unsettle(key: string): void {
    this.#settled.delete(key);
    this.#changedMeanwhile.add(key);
  }

  beginReconcile(key: string): void {
    this.#settled.delete(key);
    this.#changedMeanwhile.delete(key);
  }

  /** `running` are the objects that are being reconciled. */
  unsettleAll(running: Iterable<string>): void {
    this.#settled.clear();
    for (const key of running) this.unsettle(key);
  }

  settle(key: string, settled: Settled): void {
    if (!this.#changedMeanwhile.has(key)) this.#settled.set(key, { ...settled, until: this.now() + LONGEST_MS });
  }

  /** Polls the chart of a settled object. It returns how long until the next poll, or undefined if a reconcile is due. */
  async poll(key: string): Promise<number | undefined> {
    const settled = this.#settled.get(key);
    if (!settled || this.now() >= settled.until || !settled.isUntouched()) return undefined;
    const { request, path, until } = settled;
    // The reconcile meets the failure too, and reports it.
    const chart = await this.charts.get(request).catch(() => undefined);
    if (chart?.path !== path) return undefined;
    const dueAt = (request.frozen ? this.now() : (chart.checkedAt ?? 0)) + request.intervalMs;
    return Math.max(MIN_INTERVAL_MS, Math.min(dueAt, until) - this.now());
  }
}
