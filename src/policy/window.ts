import { Cron } from 'croner';
import * as z from 'zod';
import { parseDuration } from '../util/duration.js';
import { InputError, messageOf } from '../util/errors.js';
import type { NoHealWindow } from './policy.js';
import { parsedBy } from './validate.js';

function parseCron(pattern: string, timezone = 'UTC'): Cron {
  const advice = 'Write minute, hour, day of month, month and day of week, such as "0 22 * * 1-5".';
  if (!/^@\w+$|^\S+(\s+\S+){4}$/.test(pattern.trim()) || pattern.includes(':'))
    throw new InputError(`"${pattern}" does not have five fields. ${advice}`);
  try {
    const cron = new Cron(pattern.trim(), { timezone });
    if (cron.nextRun(new Date(0))) return cron;
  } catch (error) {
    throw new InputError(`"${pattern}" is not a schedule (${messageOf(error)}). ${advice}`);
  }
  throw new InputError(`"${pattern}" names a time that never comes. ${advice}`);
}

function parseLength(text: string): number {
  const length = parseDuration(text);
  if (!length) throw new InputError(`"${text}" is not a duration. Write one such as 30m or 8h.`);
  return length;
}

function checkTimeZone(timeZone: string): void {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    throw new InputError(`"${timeZone}" is not a time zone. Write an IANA name, such as Europe/Berlin.`);
  }
}

export const windowSchema = z.strictObject({
  cron: parsedBy(parseCron).describe('When the window opens: minute, hour, day of month, month, day of week.'),
  duration: parsedBy(parseLength).describe('How long it stays open, such as 8h.'),
  timeZone: parsedBy(checkTimeZone).optional().describe('An IANA name. The default is UTC.'),
});

export function compileWindows(windows: z.infer<typeof windowSchema>[] | undefined, owner: string): NoHealWindow[] {
  return (windows ?? []).map(({ cron: pattern, duration, timeZone }, i) => {
    const [cron, length] = [parseCron(pattern, timeZone), parseLength(duration)];
    let known = { since: Number.POSITIVE_INFINITY, from: 0, until: 0 };
    return {
      label: `no-heal window ${i + 1} of ${owner}`,
      spanAt(now) {
        // Working out a time in a zone is slow, and every object of every release asks.
        if (now < known.since || now >= known.until) {
          const from = cron.nextRun(new Date(now - length))?.getTime() ?? Number.POSITIVE_INFINITY;
          known = { since: now, from, until: from + length };
        }
        return known;
      },
    };
  });
}
