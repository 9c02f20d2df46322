import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Decision, decide, type Situation } from '../../../src/manage/lifecycle/decide.js';
import type { InstallOptions, OnFailure } from '../../../src/manage/lifecycle/desired.js';

const onFailure = fc.oneof(
  fc.record({ kind: fc.constant('retry' as const), intervalMs: fc.nat(20) }),
  fc.record({
    kind: fc.constant('remediate' as const),
    retries: fc.integer({ min: -1, max: 2 }),
    by: fc.constantFrom('rollback' as const, 'uninstall' as const),
    last: fc.boolean(),
  }),
);
const releasing = (one: OnFailure): InstallOptions => ({
  onFailure: one,
  timeoutMs: 1,
  wait: false,
  crds: 'Skip',
  takeOwnership: true,
});
const options = onFailure.map(releasing);
const situations: fc.Arbitrary<Situation> = fc.record({
  state: fc.constantFrom<Situation['state']>(
    { name: 'absent' },
    { name: 'outdated' },
    { name: 'in-sync' },
    { name: 'locked' },
    { name: 'other-chart' },
    { name: 'untested' },
    { name: 'interrupted', during: 'release' },
    { name: 'interrupted', during: 'uninstall' },
    { name: 'failed', at: 0 },
  ),
  desired: fc.record({
    install: options,
    upgrade: options,
    force: fc.boolean(),
    may: fc.record({ install: fc.boolean(), upgrade: fc.boolean() }),
  }),
  progress: fc.record({
    installFailures: fc.nat(3),
    upgradeFailures: fc.nat(3),
    lastAction: fc.constantFrom('install' as const, 'upgrade' as const),
  }),
  remediations: fc.record({ rollBackTo: fc.constantFrom(undefined, 1), mayUninstall: fc.boolean() }),
  now: fc.nat(20),
});

const sample = fc.sample(situations, { seed: 11, numRuns: 5000 });

it.each<[Decision['action'], (situation: Situation) => boolean]>([
  [
    'install',
    ({ state, desired: { may, install } }) =>
      state.name === 'absent'
        ? may.install
        : state.name === 'failed' && install.onFailure.kind === 'retry' && may.upgrade,
  ],
  [
    'upgrade',
    ({ state, desired }) =>
      desired.may.upgrade &&
      (['outdated', 'failed'].includes(state.name) || (desired.force && ['in-sync', 'untested'].includes(state.name))),
  ],
  [
    'rollback',
    ({ state, desired, remediations }) =>
      state.name === 'failed' && remediations.rollBackTo === 1 && desired.may.upgrade,
  ],
  [
    'uninstall',
    ({ state, desired: { may }, remediations }) =>
      may.install &&
      may.upgrade &&
      (state.name === 'failed'
        ? remediations.mayUninstall
        : state.name === 'other-chart' || ('during' in state && state.during === 'uninstall')),
  ],
  ['unlock', ({ state, desired }) => state.name === 'interrupted' && desired.may.upgrade],
  ['test', ({ state }) => state.name === 'untested'],
])('chooses to %s, but only where there is cause and leave to', (action, isAllowed) => {
  const chosen = sample.filter((situation) => decide(situation).action === action);
  expect(chosen.length).toBeGreaterThan(5);
  expect(chosen.filter((situation) => !isAllowed(situation))).toEqual([]);
});

const FAILED = { name: 'failed', at: 0 } as const;
const remediate = (by: 'rollback' | 'uninstall', retries: number, last = false): OnFailure => ({
  kind: 'remediate',
  by,
  retries,
  last,
});

it.each<[string, Situation['state'], 'install' | 'upgrade', number, OnFailure, string]>([
  [
    'installs what the last failed upgrade had uninstalled',
    { name: 'absent' },
    'upgrade',
    1,
    remediate('uninstall', 0, true),
    'install',
  ],
  [
    'does not install again without a retry',
    { name: 'absent' },
    'install',
    1,
    remediate('uninstall', 0, true),
    'exhausted',
  ],
  [
    'upgrades a failed install whose values have changed',
    { name: 'outdated' },
    'install',
    0,
    remediate('uninstall', 1),
    'upgrade',
  ],
  ['uninstalls a failed install before a retry', FAILED, 'install', 1, remediate('uninstall', 1), 'uninstall'],
  ['leaves the last failed install', FAILED, 'install', 2, remediate('uninstall', 1), 'exhausted'],
  ['rolls the last failed upgrade back if asked', FAILED, 'upgrade', 2, remediate('rollback', 1, true), 'rollback'],
  [
    'stays rolled back without a retry',
    { name: 'outdated' },
    'upgrade',
    2,
    remediate('rollback', 1, true),
    'exhausted',
  ],
  ['retries without end', { name: 'outdated' }, 'upgrade', 99, remediate('rollback', -1), 'upgrade'],
  ['waits for the retry interval', FAILED, 'upgrade', 1, { kind: 'retry', intervalMs: 11 }, 'retry-later'],
  ['retries after it', FAILED, 'upgrade', 1, { kind: 'retry', intervalMs: 10 }, 'upgrade'],
])('%s', (_name, state, lastAction, failures, asked, expected) => {
  const decision = decide({
    state,
    desired: {
      install: releasing(remediate('uninstall', 0)),
      upgrade: releasing(remediate('rollback', 0)),
      [lastAction]: releasing(asked),
      may: { install: true, upgrade: true },
      force: false,
    },
    progress: { installFailures: 0, upgradeFailures: 0, [`${lastAction}Failures`]: failures, lastAction },
    remediations: { rollBackTo: 1, mayUninstall: true },
    now: 10,
  });
  expect(decision.action === 'none' ? decision.because : decision.action).toBe(expected);
});
