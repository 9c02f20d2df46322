import { addToCount } from '../common/collections.js';
import { InputError, TooLargeError, withoutFrames } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { roughWeight } from '../common/memory.js';
import { refOf } from '../common/object.js';
import { bytesOf } from '../common/units.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';

const MIB = 1 << 20;
const SETTING = 'KEELSON_RELEASE_MEMORY';
/** With Node's own needs, garbage and the one record that is being parsed, this keeps the process under 512 MiB. */
const DEFAULT_TOTAL = 160 * MIB;
const NAMESPACE_SHARE = 0.4;
const RAISE = `give Keelson more memory and raise ${SETTING}.`;
const SMALL_OBJECT_BYTES = 64 << 10;
/** Checking an object of this size leaves megabytes of garbage. */
export const LARGE_OBJECT_BYTES = 256 << 10;

/** The memory for all releases, and for those of one namespace, in bytes. */
interface BudgetLimits {
  readonly total: number;
  readonly namespace: number;
}

const limitsOf = (total: number): BudgetLimits => ({ total, namespace: Math.floor(total * NAMESPACE_SHARE) });

/** Memory belongs to the process, so this holds for every connection. */
let processLimits = limitsOf(DEFAULT_TOTAL);

/** Sizes the budgets that are made from now on, if the environment asks for that. */
export function configureBudget({ [SETTING]: setting }: Readonly<Record<string, string | undefined>>): void {
  if (!setting) return;
  const total = bytesOf(setting);
  if (total < MIB) throw new InputError(`${SETTING} is "${setting}". Give a size of at least 1Mi, such as 512Mi.`);
  processLimits = limitsOf(total);
}

/** Is thrown when there is no memory for a release. `needed` is how many bytes it is known to need. */
export class OverBudgetError extends TooLargeError {
  constructor(
    message: string,
    readonly needed: number,
  ) {
    super(message);
    withoutFrames(this);
  }
}

/** What is kept of a release: its declared objects, its earlier revisions, its hooks and `crds/`, and reports with their masks. */
type Part = 'objects' | 'history' | 'outside' | 'findings';

/** The memory that one loaded release takes. */
export interface Reservation {
  /** The size of all its parts. It is 0 once the reservation is closed or evicted. */
  readonly bytes: number;
  /** It is set when the memory has been given to another namespace. */
  readonly evicted?: OverBudgetError;
  /** Sets the size of a part. It throws an `OverBudgetError`, and changes nothing, if there is no room. */
  set(part: Part, bytes: number): void;
  close(): void;
}

interface ReserveOptions {
  /** Keeps the namespaces of another cluster apart from those of this one. */
  readonly cluster?: string;
  /** The reservation of the revision before, which will be closed once this one is loaded. */
  replaces?: Reservation;
  /** Is called when the memory has been given to another namespace. The caller must then drop the release. */
  onEvicted?(error: OverBudgetError): void;
}

interface Holder extends Reservation, ReserveOptions {
  readonly release: ReleaseId;
  readonly account: string;
  readonly parts: Map<Part, number>;
  bytes: number;
  evicted?: OverBudgetError;
}

const accountOf = ({ namespace }: ReleaseId, cluster = ''): string => `${cluster}/${namespace}`;

/**
 * Shares memory among loaded releases. Whoever can write a Secret can store a release, so each namespace has a limit.
 * When the total is used up, the namespace that takes the most gives way to one that takes less.
 */
export class ReleaseBudget {
  readonly #holders = new Set<Holder>();
  readonly #shares = new Map<string, number>();
  readonly #waiters = new Set<{ readonly account: string; readonly needed: number; wake(): void }>();
  #used = 0;
  #evicts = true;

  constructor(private limits: BudgetLimits = processLimits) {}

  get used(): number {
    return this.#used;
  }

  reserve(release: ReleaseId, options: ReserveOptions = {}): Reservation {
    const holder: Holder = {
      ...options,
      release,
      account: accountOf(release, options.cluster),
      parts: new Map(),
      bytes: 0,
      set: (part, bytes) => this.#set(holder, part, bytes),
      close: () => {
        this.#remove(holder);
        this.#wakeWaiters();
      },
    };
    this.#holders.add(holder);
    return holder;
  }

  /** Calls `wake` once that many bytes are free for the release, and returns a function that cancels the wait. */
  whenRoomFor(release: ReleaseId, needed: number, wake: () => void, cluster?: string): () => void {
    const waiter = { account: accountOf(release, cluster), needed, wake };
    this.#waiters.add(waiter);
    this.#wakeWaiters();
    return () => void this.#waiters.delete(waiter);
  }

  /**
   * Ends evictions once a scan can no longer drop a release, and adds a quarter to the total for what it has yet to
   * read.
   */
  stopEvicting(): void {
    this.#evicts = false;
    this.limits = { ...this.limits, total: this.limits.total * 1.25 };
  }

  #set(holder: Holder, part: Part, bytes: number): void {
    if (holder.evicted) throw holder.evicted;
    if (!this.#holders.has(holder)) {
      // Work on a revision can go on for a moment after it is closed. It is still held to the limit.
      if (bytes > this.limits.namespace) throw this.#tooLarge(holder, bytes);
      return;
    }
    const growth = bytes - (holder.parts.get(part) ?? 0);
    const needed = holder.bytes + growth;
    const share = (this.#shares.get(holder.account) ?? 0) + growth - (holder.replaces?.bytes ?? 0);
    if (growth > 0 && share > this.limits.namespace) throw this.#tooLarge(holder, needed);
    const usedBefore = this.#used;
    while (growth > 0 && this.#used + growth > this.limits.total)
      if (!this.#evictAbove(share, holder.account)) throw this.#totalUsedUp(holder, needed);
    holder.parts.set(part, bytes);
    this.#charge(holder, growth);
    if (this.#used < usedBefore) this.#wakeWaiters();
  }

  /** Evicts the largest release of the namespace that takes the most, if that takes more than `share`. */
  #evictAbove(share: number, asking: string): boolean {
    const others = [...this.#shares].filter(([account, used]) => account !== asking && used > share);
    const [heaviest] = others.sort(([, a], [, b]) => b - a)[0] ?? [];
    const holders = [...this.#holders].filter(({ account }) => account === heaviest);
    const [largest] = holders.sort((a, b) => b.bytes - a.bytes);
    if (!this.#evicts || !largest) return false;
    largest.evicted = this.#totalUsedUp(largest, largest.bytes);
    this.#remove(largest);
    largest.onEvicted?.(largest.evicted);
    return true;
  }

  #remove(holder: Holder): void {
    this.#holders.delete(holder);
    this.#charge(holder, -holder.bytes);
    // Otherwise each revision's reservation would keep all the earlier ones alive.
    holder.replaces = undefined;
  }

  #charge(holder: Holder, bytes: number): void {
    holder.bytes += bytes;
    this.#used += bytes;
    addToCount(this.#shares, holder.account, bytes);
  }

  /** Wakes only as many as will fit, since each has its record inflated again. */
  #wakeWaiters(): void {
    const promised = new Map<string, number>();
    let free = this.limits.total - this.#used;
    for (const waiter of this.#waiters) {
      const { account, needed } = waiter;
      const share = (promised.get(account) ?? this.#shares.get(account) ?? 0) + needed;
      if (needed > free || share > this.limits.namespace) continue;
      promised.set(account, share);
      free -= needed;
      this.#waiters.delete(waiter);
      waiter.wake();
    }
  }

  #tooLarge({ release }: Holder, needed: number): OverBudgetError {
    const problem = `with it the releases of the namespace ${release.namespace} would take more than their ${inMib(this.limits.namespace)}`;
    return overBudget(release, needed, problem, 'Make them smaller, uninstall or move some');
  }

  #totalUsedUp({ release }: Holder, needed: number): OverBudgetError {
    const problem = `the memory for all releases is used up. The namespace ${release.namespace} would be its largest user`;
    return overBudget(release, needed, problem, 'Check fewer namespaces at once (-n, or --shard for watch)');
  }
}

function overBudget(release: ReleaseId, needed: number, problem: string, advice: string): OverBudgetError {
  const needs = `The release ${releaseKey(release)} cannot be checked: it needs about ${inMib(needed)} of memory`;
  return new OverBudgetError(`${needs}, and ${problem}. ${advice}, or ${RAISE}`, needed);
}

function inMib(bytes: number): string {
  return `${Math.ceil((bytes / MIB) * 10) / 10} MiB`;
}

/** Gives the memory back to the budget. Call it at most once. */
export type FreeMemory = () => void;

/**
 * Bounds the memory of live objects that are kept for later. Anyone can make those large, so a namespace gets a third.
 * Small objects count only towards that share, so that a fleet of many namespaces is still read in a few lists.
 */
export class LiveBudget {
  readonly #shares = new Map<string | undefined, number>();
  #large = 0;

  constructor(private readonly total = 96 << 20) {}

  /** Takes memory and returns the function that frees it. If there is no room, it takes nothing and returns undefined. */
  take(namespace: string | undefined, bytes: number): FreeMemory | undefined {
    const large = bytes > SMALL_OBJECT_BYTES ? bytes : 0;
    const share = (this.#shares.get(namespace) ?? 0) + bytes;
    if (share > this.total / 3 || this.#large + large > this.total) return undefined;
    addToCount(this.#shares, namespace, bytes);
    this.#large += large;
    return () => {
      addToCount(this.#shares, namespace, -bytes);
      this.#large -= large;
    };
  }

  /** Takes the memory for an object that is kept as long as this budget is, and returns whether there was room. */
  admits(object: JsonObject): boolean {
    return this.take(refOf(object).namespace, roughWeight(object)) !== undefined;
  }
}
