import type { AuditLine } from '../../report/audit-line.js';
import type { SizedLine } from '../../report/shorten-line.js';

export const MAX_LINE_BYTES = 64 << 10;
const MAX_BACKLOG_BYTES = 8 << 20;

/** The lines that wait for one receiver. */
export class Backlog {
  readonly #lines: Omit<SizedLine, 'text'>[] = [];
  #bytes = 0;

  get length(): number {
    return this.#lines.length;
  }

  /** Returns how many of the oldest lines had to make room. */
  add({ line, bytes }: Omit<SizedLine, 'text'>): number {
    this.#lines.push({ line, bytes });
    this.#bytes += bytes;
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
