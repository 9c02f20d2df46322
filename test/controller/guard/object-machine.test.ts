import { describe, expect, it } from 'vitest';
import { step } from '../../../src/controller/guard/object-machine.js';
import { initialState, isWaiting, type ObjectEvent } from '../../../src/controller/guard/object-state.js';
import type { Inspection } from '../../../src/release/inspect/inspection.js';
import type { DeclaredObject } from '../../../src/release/release.js';
import type { Healing } from '../../../src/write/heal.js';
import type { Outcome } from '../../../src/write/send.js';

const NOW = 1_000_000;
const ref = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
const object = { key: 'web', ref } as DeclaredObject;
const seenAt = '2026-01-05T10:00:00Z';
const change = { path: '', field: '', type: 'missing' } as const;
const GONE: Inspection = { state: 'missing', object, verdict: { kind: 'drift' } };
const FINE: Inspection = { state: 'untouched', object, resourceVersion: '5' };
const UNREADABLE: Inspection = { state: 'error', object, error: new Error('no') };

const watched = (version: number, a = 'b', fromEvent = true): ObjectEvent => ({
  type: 'watched',
  live: { metadata: { resourceVersion: `${version}` }, data: { a }, status: { version } },
  fromEvent,
  at: 0,
});
const READ: ObjectEvent = { type: 'read-requested', at: 0 };
const CHECK: ObjectEvent = { type: 'check-started', at: 0 };
const found = (inspection: Inspection, more = {}): ObjectEvent => ({
  type: 'inspected',
  inspection,
  belongs: 'given',
  heals: true,
  seenAt,
  ...more,
});
const corrected = (outcome: Outcome): ObjectEvent => ({
  type: 'corrected',
  outcome,
  changes: outcome.result === 'healed' ? [change] : [],
  seconds: 0,
});
const verified = (after: Inspection, attempted: boolean, heal?: Healing): ObjectEvent => ({
  type: 'verified',
  inspection: after,
  attempted,
  seenAt,
  report: after === GONE ? { ...ref, state: 'missing', changes: [change], notes: [], exempt: [], heal } : undefined,
});
const healedTo = (after: Inspection) => corrected({ result: 'healed', changes: [change], releaseMoved: false, after });

const inSync = [watched(5), CHECK, found(FINE), verified(FINE, false)];
const deleted = [READ, CHECK, found(GONE)];
const reported = [READ, CHECK, found(GONE, { heals: false }), verified(GONE, false)];
const heal = [...deleted, healedTo(FINE), verified(FINE, true)];
const unhealed = (result: 'failed' | 'refused') => [
  ...deleted,
  corrected({ result, reason: 'No.', after: GONE }),
  verified(GONE, true, { result, reason: 'No.' }),
];

/** The state after the events, and the effects of the last one. */
function play(events: ObjectEvent[]) {
  let [state, ...effects] = step(initialState({ limit: 2, windowMs: 60_000, pauseMs: 5000 }), CHECK, NOW);
  for (const event of events) {
    const frozen = Object.freeze(state);
    [state, ...effects] = step(frozen, event, NOW);
  }
  return { state, effects };
}
const announce = (kind: string, more = {}) => ({ type: 'announce', detail: { kind, ...more } });

describe('the guard of an object', () => {
  it.each<[string, ObjectEvent[], object[], object]>([
    ['is woken urgently by an edit', [watched(1)], [{ type: 'wake', urgent: true }], {}],
    ['is woken in turn by a list', [watched(1, 'b', false)], [{ type: 'wake', urgent: false }], {}],
    ['does nothing without a reason', [...inSync, CHECK], [], { checked: true, version: 5 }],
    [
      'takes an edit after a list has shown that versions went back',
      [...inSync, watched(2, 'b', false), watched(3, 'c')],
      [{ type: 'wake', urgent: true }],
      { version: 2 },
    ],
    ['passes over a change of status', [...inSync, watched(6)], [], { pending: undefined }],
    ['passes over an event that its own write has overtaken', [...inSync, watched(4, 'c')], [], { pending: undefined }],
    [
      'judges an unchanged object again after a resync',
      [...inSync, { type: 'resync' }, watched(5, 'b', false)],
      [{ type: 'wake' }],
      {},
    ],
    [
      'keeps a request to read when an event comes',
      [READ, watched(1), CHECK],
      [{ type: 'inspect', trigger: { at: 0 } }],
      { digest: undefined },
    ],
    [
      'reads an object that there was no room to keep',
      [watched(1), { type: 'evicted' }, CHECK],
      [{ type: 'inspect', trigger: expect.not.objectContaining({ live: expect.anything() }) }],
      {},
    ],
    ['has no reason to look for lack of room alone', [...inSync, { type: 'evicted' }, CHECK], [], {}],
    ['forgets what is pending while the release is held', [READ, { type: 'suspended' }, CHECK], [], {}],
    [
      'reads again after a check that failed',
      [watched(1), CHECK, { type: 'interrupted' }],
      [],
      { pending: { at: 0 }, checking: undefined },
    ],
    ['corrects drift', deleted, [{ type: 'correct', probe: false }], {}],
    [
      'only verifies drift where it does not heal',
      reported.slice(0, -1),
      [{ type: 'verify', attempted: false, checksRelease: true }],
      {},
    ],
    ['announces drift', reported, [announce('detected', { changes: [{ firstSeenAt: seenAt }] })], {}],
    ['announces the same drift once', [...reported, ...reported], [], {}],
    ['announces a correction', heal.slice(0, -1), [announce('corrected'), { type: 'verify', checksRelease: true }], {}],
    [
      'asks whether Helm deleted an object that went while its fields were handed back',
      [...deleted, corrected({ result: 'handed-back', after: GONE })],
      [{ type: 'verify', checksRelease: true }],
      {},
    ],
    [
      'tells of a failure without another request',
      unhealed('failed').slice(0, -1),
      [{ type: 'verify', checksRelease: false }],
      {},
    ],
    ['rests after a correction', heal, [], { report: undefined, dueAt: undefined, failures: 0, digest: undefined }],
    [
      'looks again at once if it drifted during a correction',
      [...deleted, healedTo(GONE), verified(GONE, true)],
      [announce('detected')],
      { dueAt: NOW },
    ],
    [
      'backs off after a failure',
      unhealed('failed'),
      [announce('detected'), announce('failed', { repeated: false })],
      { dueAt: NOW + 250 },
    ],
    ['retries with a dry run first', [...unhealed('failed'), ...deleted], [{ type: 'correct', probe: true }], {}],
    [
      'backs off further, and says that it repeats',
      [...unhealed('failed'), ...unhealed('failed')],
      [announce('failed', { repeated: true })],
      { dueAt: NOW + 500 },
    ],
    [
      'does not retry a refusal',
      unhealed('refused'),
      [announce('detected'), announce('refused')],
      { dueAt: undefined },
    ],
    [
      'waits in silence for a watch that is behind',
      [...deleted, corrected({ result: 'refused', reason: '', stale: true, after: GONE })],
      [],
      { dueAt: NOW + 250 },
    ],
    [
      'gives up a field that keeps drifting',
      [...heal, ...heal, ...deleted],
      [announce('contested'), { type: 'verify' }],
      { dueAt: NOW + 5000 },
    ],
    [
      'withholds an object elsewhere that names another release',
      [READ, CHECK, found(GONE, { belongs: false })],
      [],
      { withheld: true },
    ],
    [
      'withholds one that it cannot read, and retries',
      [READ, CHECK, found(UNREADABLE, { belongs: undefined })],
      [],
      { withheld: true, dueAt: NOW + 250 },
    ],
    [
      'restores one elsewhere that last named this release',
      [
        READ,
        CHECK,
        found(FINE, { belongs: true }),
        verified(FINE, false),
        READ,
        CHECK,
        found(GONE, { belongs: undefined }),
      ],
      [{ type: 'correct' }],
      { withheld: false },
    ],
  ])('%s', (_, events, effects, state) => {
    expect(play(events)).toMatchObject({ effects, state });
  });

  it.each<[string, ObjectEvent[], boolean]>([
    ['before its first check', [], true],
    ['with an edit to look at', [...inSync, watched(6, 'c')], true],
    ['during a check', deleted, true],
    ['with only a routine list to look at', [...inSync, { type: 'resync' }, watched(5, 'b', false)], false],
    ['after a check', heal, false],
  ])('knows whether its report is behind %s', (_, events, waiting) => {
    expect(isWaiting(play(events).state)).toBe(waiting);
  });
});
