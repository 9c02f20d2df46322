/** A number of bytes that can be taken once. A share of a quota draws on both its own limit and the whole. */
export class Quota {
  #left: number;

  constructor(
    bytes: number,
    private readonly whole?: Quota,
  ) {
    this.#left = bytes;
  }

  get left(): number {
    return Math.min(this.#left, this.whole?.left ?? this.#left);
  }

  /** False, with nothing taken, if there is not that much left. */
  take(bytes: number): boolean {
    if (bytes > this.left) return false;
    this.#left -= bytes;
    this.whole?.take(bytes);
    return true;
  }
}
