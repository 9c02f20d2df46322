import { describeItem } from '../manifest/field-path.js';
import { digestOf } from '../manifest/json-text.js';
import type { Difference } from './compare.js';
import { type Finding, isShared } from './finding.js';
import { Writer } from './managed-fields.js';
import { KEELSON_MANAGER } from './managers.js';

interface Written {
  readonly value: string;
  readonly manager: string;
  readonly time: string | undefined;
}

/**
 * Who had written what inside an object's atomic lists and maps at the last look. `managedFields` forgets that at the
 * next edit of any part of them. It holds digests, never values.
 */
export class EarlierAuthors {
  static readonly #NONE = new EarlierAuthors(new Map());

  private constructor(private readonly byPlace: ReadonlyMap<string, Written>) {}

  static of(findings: readonly Finding[]): EarlierAuthors {
    const entries = findings.flatMap((finding): [string, Written][] => {
      const { at, by, writtenAt, verdict } = finding;
      const certain = by !== undefined && by !== KEELSON_MANAGER && !('hold' in verdict);
      return certain && (at.atomicRoot || isShared(finding))
        ? [[placeOf(finding), { value: digestOfValue(finding), manager: by, time: writtenAt }]]
        : [];
    });
    return entries.length > 0 ? new EarlierAuthors(new Map(entries)) : EarlierAuthors.#NONE;
  }

  /** Undefined unless the value is still the same. */
  authorOf(difference: Difference): Writer | undefined {
    const written = this.#at(difference);
    return written && written.value === digestOfValue(difference)
      ? new Writer({ manager: written.manager, time: written.time })
      : undefined;
  }

  knowsPlaceOf(difference: Difference): boolean {
    return this.#at(difference) !== undefined;
  }

  #at(difference: Difference): Written | undefined {
    return this.byPlace.size > 0 ? this.byPlace.get(placeOf(difference)) : undefined;
  }
}

/** An added item without a key is known by its content, since another edit may move it. */
function placeOf({ at }: Difference): string {
  return digestOf(
    at.path.map((step) => {
      if (typeof step === 'string') return step;
      return step.key || step.declaredIndex !== undefined ? [describeItem(step)] : { item: step.item };
    }),
  );
}

function digestOfValue({ type, actual }: Difference): string {
  return digestOf([type, actual ?? null]);
}
