import type { AuditLine } from '../../report/audit-line.js';

/** Where audit lines go. */
export interface TrailSink {
  /** Never waits and never throws, since a heal calls it. */
  write(line: AuditLine): void;
  /** Hands over what is left, within a few seconds. */
  close(): Promise<void>;
}
