import { stringifyJson } from '../../manifest/json-text.js';
import type { AuditLine } from '../../report/audit-line.js';
import { plain } from '../../report/plain-text.js';
import type { ReportedChange, Shown } from '../../report/report.js';

/** Room for the whole journal of an uninstalled release, of which the line is the last copy. */
const MAX_LINE_BYTES = 8 << 20;
const LONG_VALUE = 1024;
const TOO_LONG = '(too long to show)';

type Line = AuditLine & { readonly truncated?: true };

/** One line of JSON of at most `maxBytes`. A longer one loses its long values, then the ends of its lists, and says so. */
export function lineText(whole: AuditLine, maxBytes: number = MAX_LINE_BYTES): string {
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
    const text = fitting({ ...line, ...lists }, maxBytes);
    if (text) return text;
    if (kept === 0) break;
  }
  // Only a forged record names an object at such length.
  const { time, event, release, cluster } = whole;
  return plain(stringifyJson({ time, event, release, cluster, changes: [], truncated: true }));
}

function fitting(line: Line, maxBytes: number): string | undefined {
  const json = stringifyJson(line);
  if (json.length > maxBytes) return undefined;
  // JSON leaves some control characters as they are. Their escapes are JSON's own.
  const text = plain(json);
  return Buffer.byteLength(text) <= maxBytes ? text : undefined;
}

function withShortValues(change: ReportedChange): ReportedChange {
  const short = (value: Shown): Shown => (stringifyJson([value]).length > LONG_VALUE ? TOO_LONG : value);
  return { ...change, expected: short(change.expected), actual: short(change.actual) };
}
