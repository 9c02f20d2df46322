import { stringifyJson } from '../manifest/json-text.js';
import type { AuditLine } from './audit-line.js';
import { plain } from './plain-text.js';
import { TOO_LONG } from './redact.js';
import type { ReportedChange, Shown } from './report.js';

const LONG_VALUE = 1024;

type Line = AuditLine & { readonly truncated?: true };

export interface SizedLine {
  readonly line: Line;
  /** As one line of JSON. */
  readonly text: string;
  readonly bytes: number;
}

/** A line whose JSON is over `maxBytes` loses its long values, then the ends of its lists, and says so. */
export function shortenLine(whole: AuditLine, maxBytes: number): SizedLine {
  const asItIs = fitting(whole, maxBytes);
  if (asItIs) return asItIs;
  const { changes, journal, commands, reason, user } = whole;
  const line: Line = {
    ...whole,
    changes: changes.map(withShortValues),
    journal: journal?.map((entry) => ({ ...entry, changes: entry.changes.map(withShortValues) })),
    reason: reason?.slice(0, LONG_VALUE),
    user: user?.slice(0, LONG_VALUE),
    truncated: true,
  };
  for (
    let kept = Math.max(changes.length, journal?.length ?? 0, commands?.length ?? 0);
    ;
    kept = Math.floor(kept * 0.75)
  ) {
    const lists = {
      changes: line.changes.slice(0, kept),
      journal: line.journal?.slice(0, kept),
      commands: commands?.slice(0, kept),
    };
    const shorter = fitting({ ...line, ...lists }, maxBytes);
    if (shorter) return shorter;
    if (kept === 0) break;
  }
  // Only a forged record names an object at such length.
  const { time, event, release, cluster } = whole;
  return sized({ time, event, release, cluster, changes: [], truncated: true });
}

function fitting(line: Line, maxBytes: number): SizedLine | undefined {
  const json = stringifyJson(line);
  const result = json.length > maxBytes ? undefined : sized(line, json);
  return result && result.bytes <= maxBytes ? result : undefined;
}

function sized(line: Line, json: string = stringifyJson(line)): SizedLine {
  // JSON leaves some control characters as they are. Their escapes are JSON's own.
  const text = plain(json);
  return { line, text, bytes: Buffer.byteLength(text) };
}

function withShortValues(change: ReportedChange): ReportedChange {
  const short = (value: Shown | undefined): Shown | undefined =>
    stringifyJson([value]).length > LONG_VALUE ? TOO_LONG : value;
  return { ...change, expected: short(change.expected), actual: short(change.actual) };
}
