import { groupBy } from '../../common/collections.js';
import { fieldsOverlap } from '../../common/field-path.js';
import { canonicalJson } from '../../common/json-text.js';
import type { HeldChange } from './careful-format.js';
import type { State } from './state-format.js';
import type { StateStore } from './state-store.js';

type Versioned = { readonly heldVersion?: string } | undefined;

/**
 * Keeps the rescues, taken-back heals and repeated edits that are held in one revision of a release. `watch` and `heal`
 * both change them in the state, so each merges its own additions and removals with what it finds there.
 */
export class HeldChanges {
  /** By the key of the object. */
  #present = new Map<string, readonly HeldChange[]>();
  /** What the state had when it was last read or written. */
  #stored: readonly HeldChange[] = [];
  #version: string | undefined;
  #unsaved = false;

  constructor(
    private readonly store: StateStore,
    private readonly revision: number,
  ) {}

  /** Continues from before the same revision was loaded again. */
  takeOver(earlier: HeldChanges): void {
    this.#present = new Map(earlier.#present);
    [this.#stored, this.#version, this.#unsaved] = [earlier.#stored, earlier.#version, earlier.#unsaved];
  }

  /** Returns the holds on the object with this key. */
  on(object: string): readonly HeldChange[] {
    return this.#present.get(object) ?? [];
  }

  add(changes: readonly HeldChange[]): void {
    for (const [object, added] of groupBy(changes, (one) => one.object)) {
      const fields = new Set(added.map(({ field }) => field));
      this.#present.set(object, [...this.on(object).filter(({ field }) => !fields.has(field)), ...added]);
      this.#unsaved = true;
    }
  }

  /** Ends those holds on an object that `hasEnded` picks. */
  end(object: string, hasEnded: (change: HeldChange) => boolean): void {
    const before = this.on(object);
    const left = before.filter((one) => !hasEnded(one));
    if (left.length === before.length) return;
    this.#present.set(object, left);
    this.#unsaved = true;
  }

  /** Checks whether the state has other holds than it had when it was last read. */
  isBehind(state: Versioned): boolean {
    return this.#versionIn(state) !== this.#version;
  }

  /** Reads the state if its metadata shows other holds. It returns the keys of the objects that were or are held. */
  async refresh(summary: Versioned): Promise<string[]> {
    if (!this.isBehind(summary)) return [];
    const state = await this.store.read();
    if (!this.isBehind(state)) return [];
    const before = [...this.#present.keys()];
    this.#adopt(state, this.#mergedWith(state));
    this.#unsaved ||= !state.exists;
    return [...before, ...this.#present.keys()];
  }

  /** Saves the additions and removals, if there are any. */
  async save(): Promise<void> {
    if (!this.#unsaved) return;
    const { state, result } = await this.store.update((current) => {
      const changes = this.#mergedWith(current);
      current.held = changes.length > 0 ? { revision: this.revision, changes } : undefined;
      return changes;
    });
    this.#adopt(state, result);
    this.#unsaved = false;
  }

  #adopt(state: State, present: readonly HeldChange[]): void {
    this.#present = groupBy(present, ({ object }) => object);
    [this.#stored, this.#version] = [this.#changesIn(state), this.#versionIn(state)];
  }

  #mergedWith(state: State): HeldChange[] {
    const present = [...this.#present.values()].flat();
    // A state that has been deleted must not end the holds.
    if (!state.exists) return present;
    const [known, kept] = [new Set(this.#stored.map(canonicalJson)), new Set(present.map(canonicalJson))];
    const added = present.filter((one) => !known.has(canonicalJson(one)));
    const isRemovedOrAdded = (one: HeldChange): boolean =>
      known.has(canonicalJson(one)) !== kept.has(canonicalJson(one));
    return [...this.#changesIn(state).filter((one) => !isRemovedOrAdded(one)), ...added];
  }

  #changesIn(state: State): readonly HeldChange[] {
    return (this.#versionIn(state) !== undefined && state.held?.changes) || [];
  }

  #versionIn(state: Versioned): string | undefined {
    return state?.heldVersion?.startsWith(`${this.revision}:`) ? state.heldVersion : undefined;
  }
}

/** Returns the hold that covers a field. Any hold covers the deletion of its object, whose field is empty. */
export function holdCovering(holds: readonly HeldChange[], field: string): HeldChange | undefined {
  if (field === '') return holds[0];
  return holds.find((one) => one.field !== '' && fieldsOverlap(one.field, field));
}
