import { DamagedReleaseError } from '../../helm/record.js';
import { revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { OverBudgetError, type ReleaseBudget, type Reservation } from '../../release/budget.js';
import type { Cluster } from '../../release/cluster.js';
import { loadRelease, type RecordSource, type Release } from '../../release/release.js';
import type { Subject } from '../../report/events.js';

/** What a loader needs from the guard of its cluster. */
export interface LoaderScope {
  readonly cluster: Cluster;
  readonly records: RecordSource;
  readonly budget: ReleaseBudget;
}

interface Refusal {
  /** Of the records that were refused. */
  readonly versions: string;
  readonly error: Error;
  stopWaiting?(): void;
}

/** True if loading the same records again at once would fail the same way. */
export function isLasting(error: unknown): error is Error {
  return error instanceof DamagedReleaseError || error instanceof OverBudgetError;
}

/** Loads the revisions of one release within the budget. What was refused is not inflated again until it changes or fits. */
export class ReleaseLoader {
  #memory: Reservation | undefined;
  #refusal: Refusal | undefined;
  /** Of the records that `#memory` is for. */
  #versions = '';
  #evicted = false;

  /** `wake` is called when the release has lost its memory, and when there is room for it again. */
  constructor(
    private readonly scope: LoaderScope,
    private readonly subject: Subject,
    private readonly wake: () => void,
  ) {}

  /** True if the release that was last loaded must be let go. */
  get evicted(): boolean {
    return this.#evicted;
  }

  /** After an `OverBudgetError` the release that was loaded before must be let go too. */
  async load(stored: StoredRelease): Promise<Release> {
    const { cluster, records, budget } = this.scope;
    const versions = revisionsInForce(stored)
      .map(({ resourceVersion }) => resourceVersion)
      .join();
    this.#evicted = false;
    if (this.#refusal?.versions === versions) throw this.#refusal.error;
    this.#forgetRefusal();
    let hasMemory = true;
    const memory = budget.reserve(stored, {
      cluster: this.subject.remote?.cluster,
      replaces: this.#memory,
      onEvicted: (error) => {
        hasMemory = false;
        this.#evict(versions, error);
      },
    });
    try {
      const release = await loadRelease(cluster, stored, records, memory);
      // The revision before may have been evicted meanwhile, which no longer matters.
      if (hasMemory) this.#forgetRefusal();
      this.#evicted = !hasMemory;
      this.#memory?.close();
      [this.#memory, this.#versions] = [memory, versions];
      return release;
    } catch (error) {
      if (error instanceof OverBudgetError) this.#memory?.close();
      memory.close();
      if (isLasting(error)) this.#refuse(versions, error);
      throw error;
    }
  }

  /** Says what the reports and the values to mask take. If there is no room for that, the release is evicted. */
  chargeFindings(bytes: number): void {
    try {
      this.#memory?.set('findings', bytes);
    } catch (error) {
      if (!(error instanceof OverBudgetError)) throw error;
      this.#memory?.close();
      if (!this.#evicted) this.#evict(this.#versions, error);
    }
  }

  /** What a release needs also depends on its live objects, which are not watched while it is refused. */
  retryIfOverBudget(): void {
    if (!(this.#refusal?.error instanceof OverBudgetError)) return;
    this.#forgetRefusal();
    this.wake();
  }

  #evict(versions: string, error: OverBudgetError): void {
    this.#evicted = true;
    this.#refuse(versions, error);
    this.wake();
  }

  close(): void {
    this.#forgetRefusal();
    this.#memory?.close();
  }

  #refuse(versions: string, error: Error): void {
    this.#forgetRefusal();
    const refusal: Refusal = { versions, error };
    this.#refusal = refusal;
    if (!(error instanceof OverBudgetError)) return;
    const retry = (): void => {
      this.#refusal = undefined;
      this.wake();
    };
    // Later, since an eviction comes while the room that it makes has not been taken yet.
    queueMicrotask(() => {
      if (this.#refusal === refusal)
        refusal.stopWaiting = this.scope.budget.whenRoomFor(
          this.subject,
          error.needed,
          retry,
          this.subject.remote?.cluster,
        );
    });
  }

  #forgetRefusal(): void {
    this.#refusal?.stopWaiting?.();
    this.#refusal = undefined;
  }
}
