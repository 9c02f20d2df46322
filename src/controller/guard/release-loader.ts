import { DamagedReleaseError } from '../../helm/record.js';
import { revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { OverBudgetError, type Reservation } from '../../release/budget.js';
import { loadRelease, type Release } from '../../release/release.js';
import type { GuardedReleaseId } from '../../report/events.js';
import type { ClusterScope } from './scope.js';

interface Refusal {
  /** The resource versions of the records that were refused. */
  readonly versions: string;
  readonly error: Error;
  stopWaiting?(): void;
}

/** Checks whether loading the same records again at once would fail the same way. */
export function isLasting(error: unknown): error is Error {
  return error instanceof DamagedReleaseError || error instanceof OverBudgetError;
}

/** Loads one release within the memory budget. A refused record is not parsed again until it changes or fits. */
export class ReleaseLoader {
  #memory: Reservation | undefined;
  #refusal: Refusal | undefined;
  /** The resource versions of the records that `#memory` is reserved for. */
  #versions = '';
  #evicted = false;

  /** `wake` is called when the release has lost its memory, and when there is room for it again. */
  constructor(
    private readonly scope: ClusterScope,
    private readonly subject: GuardedReleaseId,
    private readonly wake: () => void,
  ) {}

  /** True if the release that was last loaded has lost its memory, and must be unloaded. */
  get evicted(): boolean {
    return this.#evicted;
  }

  /** Loads the revisions in force. After an `OverBudgetError`, the caller must unload the earlier release too. */
  async load(stored: StoredRelease): Promise<Release> {
    const { cluster, records, budget } = this.scope;
    const versions = revisionsInForce(stored)
      .map(({ resourceVersion }) => resourceVersion)
      .join();
    this.#evicted = false;
    if (this.#refusal?.versions === versions) throw this.#refusal.error;
    this.#forgetRefusal();
    const memory = budget.reserve(stored, {
      cluster: this.subject.remote?.cluster,
      replaces: this.#memory,
      onEvicted: (error) => this.#evict(versions, error),
    });
    try {
      const release = await loadRelease(cluster, stored, records, memory);
      // The revision before may have been evicted meanwhile, which no longer matters.
      this.#evicted = memory.evicted !== undefined;
      if (!this.#evicted) this.#forgetRefusal();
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

  /** Charges the memory of the reports and the values to mask. If there is no room, the release is evicted. */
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

  /** Gives back the release's share of the budget. */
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
    const { subject, scope } = this;
    // This waits, since an eviction comes before the room that it makes has been taken.
    queueMicrotask(() => {
      if (this.#refusal === refusal)
        refusal.stopWaiting = scope.budget.whenRoomFor(subject, error.needed, retry, subject.remote?.cluster);
    });
  }

  #forgetRefusal(): void {
    this.#refusal?.stopWaiting?.();
    this.#refusal = undefined;
  }
}
