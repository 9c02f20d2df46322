import { type AuditLine, type SizedLine, shortenLine } from '../../report/audit-line.js';

export const MAX_LINE_BYTES = 64 << 10;
const SHORT_LINE_BYTES = 2 << 10;
const MAX_BACKLOG_BYTES = 8 << 20;

type Waiting = Omit<SizedLine, 'text'>;

/** The lines that wait for one receiver. When it is full, lines lose their long values before any is dropped. */
export class Backlog {
  readonly #lines: Waiting[] = [];
  #bytes = 0;

  get length(): number {
    return this.#lines.length;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Returns how many of the oldest lines had to make room. */
  add({ line, bytes }: Waiting): number {
    this.#lines.push({ line, bytes });
    this.#bytes += bytes;
    for (const [index, waiting] of this.#lines.entries()) {
      if (this.#bytes <= MAX_BACKLOG_BYTES) return 0;
      if (waiting.bytes <= SHORT_LINE_BYTES) continue;
      const short = shortenLine(waiting.line, SHORT_LINE_BYTES);
      this.#lines[index] = { line: short.line, bytes: short.bytes };
      this.#bytes += short.bytes - waiting.bytes;
    }
    let dropped = 0;
    for (; this.#bytes > MAX_BACKLOG_BYTES; dropped++) this.#bytes -= this.#lines.shift()?.bytes ?? this.#bytes;
    return dropped;
  }

  /** The oldest lines that fit, and at least one. */
  take(maxBytes = MAX_BACKLOG_BYTES): AuditLine[] {
    let total = 0;
    const over = this.#lines.findIndex(({ bytes }) => {
      total += bytes;
      return total > maxBytes;
    });
    const taken = this.#lines.splice(0, over < 0 ? this.length : Math.max(1, over));
    for (const { bytes } of taken) this.#bytes -= bytes;
    return taken.map(({ line }) => line);
  }
}
