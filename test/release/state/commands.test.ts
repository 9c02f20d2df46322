import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { type Command, replayCommands } from '../../../src/release/state/journal-format.js';
import type { Pause } from '../../../src/release/state/pauses.js';
import { MOST_COMMANDS, State } from '../../../src/release/state/state-format.js';

const at = (minute: number) => `2026-01-05T10:${String(minute).padStart(2, '0')}:00Z`;
const object = { apiVersion: 'v1', kind: 'ConfigMap', name: 'web' };
const pause = (from: number, to: number, more = {}): Pause => ({ at: at(from), until: at(to), ...more });
const paused = (one: Pause): Command => ({ serial: 1, event: 'paused', ...one });
const resumed = (minute: number): Command => ({ serial: 2, event: 'resumed', at: at(minute) });
const [long, short, other] = [pause(1, 50), pause(1, 5), pause(10, 50, { object })];

describe('at minute 20, replay tells of', () => {
  it.each<[string, Pause[], Command[], Pause[], string[]]>([
    ['nothing if nothing changed', [long], [], [long], []],
    ['a pause once', [], [paused(long)], [long], ['paused 01']],
    ['a pause that is lifted already', [], [paused(long), resumed(2)], [], ['paused 01', 'resumed 02']],
    ['an expiry at its own time', [short], [], [], ['resumed 05 expired']],
    ['an expiry before a later command', [short], [paused(other)], [other], ['resumed 05 expired', 'paused 10']],
    ['an expired pause that is still stored, once', [], [paused(short)], [short], ['paused 01', 'resumed 05 expired']],
    ['no end of a pause that was made longer', [short], [paused(pause(2, 50))], [pause(2, 50)], ['paused 02']],
    ["an older Keelson's pause", [], [], [long], ['paused 01']],
    ['a pause that vanished', [long, other], [], [other], ['resumed 20 removed']],
  ])('%s', (_name, before, commands, after, told) => {
    const happenings = replayCommands(before, commands, after, at(20));
    expect(happenings.map((one) => [one.event, one.at.slice(14, 16), one.cause ?? []].flat().join(' '))).toEqual(told);
  });
});

describe('the record of commands', () => {
  const filled = (reason: () => string): State => {
    const state = new State({ namespace: 'shop', name: 'web' }, 1, undefined);
    state.record(...Array.from({ length: 600 }, () => ({ event: 'paused' as const, at: at(1), reason: reason() })));
    return state;
  };

  it('keeps the latest', () => {
    const { commands, serial } = filled(() => 'INC-42');
    expect([commands.length, commands.at(-1)?.serial, serial]).toEqual([MOST_COMMANDS.count, 600, 600]);
  });

  it('leaves the journal its room', () => {
    const state = filled(() => randomBytes(375).toString('base64'));
    expect(JSON.stringify(state.toSecret().data).length).toBeLessThan(MOST_COMMANDS.bytes * 1.4);
    expect(state.commands.at(-1)?.serial).toBe(600);
  });
});
