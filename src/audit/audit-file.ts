import { appendFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Counter, type Registry } from 'prom-client';
import { InputError, messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { count } from '../report/plain-text.js';
import { type AuditSink, shortenLine } from './audit-line.js';

/** The line for an uninstall is the last copy of the release's journal, and has to hold all of it. */
const MAX_LINE_BYTES = 8 << 20;

/** Bounds the memory that a disk which hangs can take. */
const MAX_WAITING_CHARACTERS = 32 << 20;
const OPEN_MS = 10_000;
const CLOSE_MS = 3000;

function appendToStdout(text: string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
}

/**
 * Returns a sink that appends to a file, or to standard output for `-`. It reopens the file for each batch, so that it
 * follows a rotation.
 */
export async function openAuditFile(path: string, host: { log: Logger; registry: Registry }): Promise<AuditSink> {
  const append = path === '-' ? appendToStdout : (text: string) => appendFile(path, text, { mode: 0o600 });
  const blocked = async (): Promise<never> => {
    await sleep(OPEN_MS, undefined, { ref: false });
    throw new Error('it is blocked, as a pipe without a reader is');
  };
  await Promise.race([append(''), blocked()]).catch((error: unknown) => {
    throw new InputError(
      `The audit log ${path} cannot be opened: ${messageOf(error)}. Name a file that Keelson may write, in a folder that exists.`,
    );
  });
  const lost = new Counter({
    name: 'keelson_audit_log_failures_total',
    help: 'Lines that could not be written to the audit log.',
    registers: [host.registry],
  });
  const countLost = (lines: number, why: string): void => {
    lost.inc(lines);
    host.log.error({ file: path }, `${count(lines, 'line')} could not be written to the audit log: ${why}`);
  };
  const waiting: string[] = [];
  let size = 0;
  let inFlight = 0;
  let writing: Promise<void> | undefined;
  /** A failed write may have left half a line, which must not spoil the next. */
  let endsMidLine = false;
  const drain = async (): Promise<void> => {
    while (waiting.length > 0) {
      const batch = waiting.splice(0);
      size = 0;
      inFlight = batch.length;
      try {
        await append((endsMidLine ? '\n' : '') + batch.join(''));
        endsMidLine = false;
      } catch (error) {
        endsMidLine ||= error instanceof Error && 'syscall' in error && error.syscall === 'write';
        countLost(batch.length, messageOf(error));
      }
    }
    writing = undefined;
  };
  return {
    write(line) {
      if (size > MAX_WAITING_CHARACTERS) return countLost(1, 'it does not take them fast enough.');
      const text = `${shortenLine(line, MAX_LINE_BYTES).text}\n`;
      waiting.push(text);
      size += text.length;
      writing ??= drain();
    },
    async close(): Promise<void> {
      await Promise.race([writing, sleep(CLOSE_MS, undefined, { ref: false })]);
      if (writing) countLost(inFlight + waiting.length, 'it was still blocked when Keelson stopped.');
    },
  };
}
