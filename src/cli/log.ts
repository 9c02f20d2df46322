import picocolors from 'picocolors';
import pino from 'pino';
import type { Logger } from '../index.js';
import { plain } from '../report/plain-text.js';
import { usesColor } from './terminal.js';

/** Returns a logger for standard error. Without `format`, it writes readable lines on a terminal and JSON otherwise. */
export function createLogger(level: string, format: 'text' | 'json' | undefined): Logger {
  const readable = (format ?? (process.stderr.isTTY ? 'text' : 'json')) === 'text';
  const write = (line: string): boolean =>
    process.stderr.write(`${readable ? readableLine(line) : plain(line.trimEnd())}\n`);
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write });
}

function readableLine(line: string): string {
  const { dim, green, yellow, red } = picocolors.createColors(usesColor(process.stderr));
  const { level = '', time = '', msg = '', ...fields }: Record<string, string | undefined> = JSON.parse(line);
  const tint = { info: green, warn: yellow, error: red }[level] ?? dim;
  const details = Object.entries(fields)
    .map(([key, value]) => ` ${key}=${value}`)
    .join('');
  return `${dim(time.slice(11, 23))} ${tint(level.toUpperCase().padEnd(5))} ${plain(msg)}${dim(plain(details))}`;
}
