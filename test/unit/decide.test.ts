import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decide, type Situation } from '../../src/lifecycle/decide.js';

const onFailure = fc.oneof(
  fc.record({ kind: fc.constant('retry' as const), intervalMs: fc.nat(20) }),
  fc.record({
    kind: fc.constant('remediate' as const),
    retries: fc.integer({ min: -1, max: 2 }),
    by: fc.constantFrom('rollback' as const, 'uninstall' as const),
    last: fc.boolean(),
  }),
);
const options = onFailure.map((one) => ({
  onFailure: one,
  timeoutMs: 1,
  wait: false,
  crds: 'Skip' as const,
  takeOwnership: true,
}));
const situations: fc.Arbitrary<Situation> = fc.record({
  state: fc.constantFrom<Situation['state']>(
    { name: 'absent' },
    { name: 'outdated' },
    { name: 'in-sync' },
    { name: 'locked' },
    { name: 'other-chart' },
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
  deployed: fc.boolean(),
  canRollBack: fc.boolean(),
  now: fc.nat(20),
});

it('acts only where there is cause and leave to', () => {
  const property = fc.property(situations, (situation) => {
    const { state, desired, canRollBack } = situation;
    const { action } = decide(situation);
    const mustRest =
      state.name === 'locked' ||
      (state.name === 'in-sync' && !desired.force) ||
      !desired.may[state.name === 'absent' ? 'install' : 'upgrade'];
    if (mustRest) expect(action).toBe('rest');
    if (action === 'rollback') expect([state.name, canRollBack]).toEqual(['failed', true]);
    if (action === 'uninstall') expect(['failed', 'other-chart']).toContain(state.name);
  });
  fc.assert(property, { seed: 11, numRuns: 3000 });
});
