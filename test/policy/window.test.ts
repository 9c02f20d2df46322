import { expect, it } from 'vitest';
import { compileWindows, windowSchema } from '../../src/policy/drift-policy.js';

it('opens and closes by the clock of its time zone, across midnight and a change to summer time', () => {
  const [window] = compileWindows([{ cron: '0 22 * * *', duration: '8h', timeZone: 'Europe/Berlin' }], 'test');
  const isOpen = (time: string) => (window?.spanAt(Date.parse(time)).from ?? 0) <= Date.parse(time);
  const times = [
    '03-28T20:59:59',
    '03-28T21:00:00',
    '03-29T04:59:59',
    '03-29T05:00:00',
    '03-29T19:59:59',
    '03-29T20:00:00',
    '03-28T12:00:00',
  ];
  expect(times.map((time) => isOpen(`2026-${time}Z`))).toEqual([false, true, true, false, false, true, false]);
});

it.each([
  { cron: '22 * *' },
  { cron: '61 * * * *' },
  { cron: '0 0 30 2 *' },
  { duration: '8' },
  { timeZone: 'Mars/Olympus' },
])('refuses %j', (fault) => {
  expect(windowSchema.safeParse({ cron: '0 22 * * *', duration: '8h', ...fault }).success).toBe(false);
});
