import type { EarlierAuthors } from '../../drift/earlier-authors.js';
import type { Remembered } from '../../drift/finding.js';
import type { IgnoreRule } from '../../policy/ignore-rule.js';
import type { Declaration } from '../release/release.js';

/** What one comparison saw that a later one, of the same object, could no longer see. */
export interface Observation {
  readonly declaration: Declaration;
  readonly authors?: EarlierAuthors;
  readonly remembered?: Remembered;
  readonly usedRules: readonly IgnoreRule[];
}

/** What this process has seen of one release's objects, by their keys. */
export class Observations {
  /** Fingerprints of differences that admission was seen to produce. */
  readonly admitted = new Map<string, Set<string>>();
  /** Hook edits and fields from before adoption. */
  readonly remembered = new Map<string, Remembered>();
  /** Who had written what at the last look. */
  readonly authors = new WeakMap<Declaration, EarlierAuthors>();
  readonly usedRules = new Set<IgnoreRule>();

  note(key: string, { declaration, authors, remembered = {}, usedRules }: Observation): void {
    if (authors) this.authors.set(declaration, authors);
    if (Object.keys(remembered).length > 0) this.remembered.set(key, remembered);
    for (const rule of usedRules) this.usedRules.add(rule);
  }
}
