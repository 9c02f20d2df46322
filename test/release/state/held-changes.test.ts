import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { HeldChanges, holdCovering } from '../../../src/release/state/held-changes.js';
import { State, summaryOf } from '../../../src/release/state/state-format.js';
import type { StateStore } from '../../../src/release/state/state-store.js';

const hold = (field: string) => ({ object: 'web', field, cause: 'rescue' as const, reason: 'it crashed' });
const fieldsIn = (held: HeldChanges) =>
  held
    .on('web')
    .map(({ field }) => field)
    .sort();

function storage() {
  const state = { secret: undefined as JsonObject | undefined, reads: 0 };
  const open = () => new State({ name: 'app', namespace: 'shop' }, 1, state.secret);
  const store = {
    async read() {
      state.reads++;
      return open();
    },
    async update<T>(change: (current: State) => T) {
      const current = open();
      const result = change(current);
      state.secret = JSON.parse(JSON.stringify(current.toSecret()));
      return { result, state: open() };
    },
  } as StateStore;
  return {
    state,
    summary: () => state.secret && summaryOf(state.secret),
    at: (revision = 1) => new HeldChanges(store, revision),
  };
}

it('two writers keep what the other has added or ended', async () => {
  const { at, summary } = storage();
  const [watch, command] = [at(), at()];
  watch.add([hold('a'), hold('b')]);
  await watch.save();
  await command.refresh(summary());
  command.end('web', ({ field }) => field === 'a');
  command.add([hold('c')]);
  await command.save();
  watch.add([hold('d')]);
  expect(watch.isBehind(summary())).toBe(true);
  await watch.save();
  expect(await command.refresh(summary())).toContain('web');
  for (const one of [watch, command]) expect(fieldsIn(one)).toEqual(['b', 'c', 'd']);
});

it('reads nothing for what it has written, or for another revision', async () => {
  const { at, summary, state } = storage();
  const [first, second] = [at(), at(2)];
  first.add([hold('a')]);
  await first.save();
  await Promise.all([first.refresh(summary()), second.refresh(summary())]);
  expect([state.reads, fieldsIn(second)]).toEqual([0, []]);
});

it('stores its holds again when the state has been deleted', async () => {
  const { at, summary, state } = storage();
  const [watch, restarted] = [at(), at()];
  watch.add([hold('a')]);
  await watch.save();
  state.secret = undefined;
  await watch.refresh(summary());
  await watch.save();
  await restarted.refresh(summary());
  expect(fieldsIn(restarted)).toEqual(['a']);
});

it.each([
  ['spec.containers[web].image', 'spec.containers[web]', true],
  ['spec.containers[web]', 'spec.containers[web].image', true],
  ['data.a', 'data.ab', false],
  ['data.a', '', true],
  ['', '', true],
  ['', 'data.a', false],
])('a hold on "%s" covers "%s": %s', (held, field, covers) => {
  expect(holdCovering([hold(held)], field) !== undefined).toBe(covers);
});
