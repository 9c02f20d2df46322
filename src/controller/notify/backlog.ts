import { stringifyJson } from '../../manifest/json-text.js';
import type { AuditLine } from '../../report/audit-line.js';

const MAX_LINE_BYTES = 64 << 10;
const MAX_BACKLOG_BYTES = 8 << 20;
const KEPT_CHANGES = 20;
const KEPT_CHARACTERS = 200;

export interface SizedLine {
  readonly line: AuditLine & { readonly truncated?: true };
  readonly bytes: number;
}

/** A line that is too large loses its values and its journal, and then most of its changes. */
export function sized(whole: AuditLine): SizedLine {
  const measure = (line: SizedLine['line']): SizedLine => ({ line, bytes: Buffer.byteLength(stringifyJson(line)) });
  const asItIs = measure(whole);
  if (asItIs.bytes <= MAX_LINE_BYTES) return asItIs;
  const changes = whole.changes.map(({ expected: _expected, actual: _actual, ...rest }) => rest);
  const bare = measure({ ...whole, changes, journal: undefined, commands: undefined, truncated: true });
  if (bare.bytes <= MAX_LINE_BYTES) return bare;
  return measure({
    ...bare.line,
    reason: whole.reason?.slice(0, KEPT_CHARACTERS),
    changes: changes.slice(0, KEPT_CHANGES).filter(({ path, field }) => (path + field).length <= 4 * KEPT_CHARACTERS),
  });
}

/** The lines that wait for one receiver. */
export class Backlog {
  readonly #lines: SizedLine[] = [];
  #bytes = 0;

  get length(): number {
    return this.#lines.length;
  }

  /** Returns how many of the oldest lines had to make room. */
  add(line: SizedLine): number {
    this.#lines.push(line);
    this.#bytes += line.bytes;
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
