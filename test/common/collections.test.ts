import { expect, it, vi } from 'vitest';
import { ensureLoaded, onFirstUse } from '../../src/common/collections.js';

it.each([
  ['a value', async () => 'found', 1],
  ['a result that is not to be kept', async () => undefined, 2],
  ['a failure', () => Promise.reject(new Error('down')), 2],
])('shares a load between callers, and loads again as needed after %s', async (_, outcome, loads) => {
  const map = new Map<string, Promise<string | undefined>>();
  const load = vi.fn<() => Promise<string | undefined>>(outcome);
  const get = () => ensureLoaded(map, 'key', load, Boolean).catch(() => undefined);
  await Promise.all([get(), get()]);
  expect(load).toHaveBeenCalledTimes(1);
  await get();
  expect(load).toHaveBeenCalledTimes(loads);
});

it('keeps a newer load when an older one fails after the map was cleared', async () => {
  const map = new Map<string, Promise<string>>();
  const older = ensureLoaded(map, 'key', () => Promise.reject(new Error('down')));
  map.clear();
  const newer = ensureLoaded(map, 'key', async () => 'new');
  await expect(older).rejects.toThrow('down');
  expect(map.get('key')).toBe(newer);
});

it('makes a single value once, and not before it is used', () => {
  const make = vi.fn(() => ({}));
  const value = onFirstUse(make);
  expect(make).not.toHaveBeenCalled();
  expect(value()).toBe(value());
});
