import { ensure } from '../../common/collections.js';
import { canonicalJson, equal } from '../../common/json.js';
import { groupKind } from '../../common/object.js';
import { applyEdits, type Edit, overlaps } from './edit.js';
import { gapsOf, type Mismatch, type Objects, type SchemaOf } from './gaps.js';

const DIGEST = /^(sha\d+[:-])?[0-9a-f]{8,}$/;

/** What the search needs of the world. */
export interface TrialRenderer {
  /** The release as it should be rendered. */
  readonly wanted: Objects;
  /** The render without any edit. */
  readonly baseline: Objects;
  /** Undefined if the chart refuses the values. */
  render(edits: readonly Edit[]): Promise<Objects | undefined>;
  readonly shapeOf: SchemaOf;
}

/** A set of edits, and what their render leaves to be desired. */
export interface Trial {
  readonly edits: readonly Edit[];
  readonly gaps: readonly Mismatch[];
}

export function gapsAt({ gaps }: Trial, goal: Mismatch): Mismatch[] {
  return gaps.filter(({ address }) => overlaps(address, goal.address));
}

export function meets(trial: Trial, goal: Mismatch): boolean {
  return gapsAt(trial, goal).length === 0;
}

/** A checksum is there to change with what it covers, so no narrower value is worth looking for. */
export function isChecksum({ address, rendered, wanted }: Mismatch): boolean {
  const isMetadata = ['.annotations', '.labels'].includes(address.at(-2) ?? '');
  return isMetadata && [rendered, wanted].every((one) => typeof one === 'string' && DIGEST.test(one));
}

/** The gaps that only one of two trials has, or has in another form. */
export function changedBetween(one: readonly Mismatch[], other: readonly Mismatch[]): Mismatch[] {
  const [ones, others] = [one, other].map((gaps) => new Map(gaps.map((gap) => [gap.id, gap])));
  const isIn = (gaps: Map<string, Mismatch> | undefined, gap: Mismatch): boolean =>
    gaps?.get(gap.id)?.type === gap.type && equal(gaps.get(gap.id)?.rendered, gap.rendered);
  return [...other.filter((gap) => !isIn(ones, gap)), ...one.filter(({ id }) => !others?.has(id))];
}

/** Renders each set of edits once, and tells their effects from noise, such as random passwords. */
export class Trials {
  readonly #made = new Map<string, Promise<Trial | undefined>>();
  readonly #noise = new Set<string>();
  readonly #examined = new Set<string>();

  private constructor(
    private readonly laboratory: TrialRenderer,
    readonly start: Trial,
  ) {}

  static async in(laboratory: TrialRenderer): Promise<Trials> {
    const { baseline, wanted, shapeOf } = laboratory;
    return new Trials(laboratory, { edits: [], gaps: await gapsOf(baseline, wanted, shapeOf) });
  }

  get count(): number {
    return this.#made.size;
  }

  of(edits: readonly Edit[]): Promise<Trial | undefined> {
    if (edits.length === 0) return Promise.resolve(this.start);
    return ensure(this.#made, canonicalJson(applyEdits({}, edits)), () => this.#render(edits));
  }

  /**
   * Noise differs from the release even without an edit, so only such gaps are suspects, and most charts need no second
   * baseline. It is rendered after the trial, so that a timestamp has had as long to move.
   */
  async withoutNoise(gaps: readonly Mismatch[]): Promise<Mismatch[]> {
    const atStart = new Set(this.start.gaps.map(noiseKey));
    const suspects = gaps
      .map(noiseKey)
      .filter((key) => atStart.has(key) && !this.#noise.has(key) && !this.#examined.has(key));
    if (suspects.length > 0) {
      const again = await this.#render([]);
      for (const gap of changedBetween(this.start.gaps, again?.gaps ?? this.start.gaps)) this.#noise.add(noiseKey(gap));
      for (const key of suspects) this.#examined.add(key);
    }
    return gaps.filter((gap) => !this.#noise.has(noiseKey(gap)));
  }

  async #render(edits: readonly Edit[]): Promise<Trial | undefined> {
    const { render, wanted, shapeOf } = this.laboratory;
    const objects = await render(edits);
    return objects && { edits, gaps: await gapsOf(objects, wanted, shapeOf) };
  }
}

/** An object with a random name has another in each render. */
function noiseKey({ id, type, ref }: Mismatch): string {
  return type === 'surplus' ? groupKind(ref) : id;
}
