import { existsSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { lockFile } from '../../../src/common/io/editable-file.js';

const ONE_TRY = { patienceMs: 1, staleMs: 60_000 };

function newPath(): string {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-lock-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'lock');
}

function leaveStale(path: string): void {
  writeFileSync(path, '');
  utimesSync(path, 0, 0);
}

describe('a lock file', () => {
  it('goes to one of many who find it stale', async () => {
    const path = newPath();
    for (let round = 0; round < 100; round++) {
      leaveStale(path);
      const tries = Array.from({ length: 16 }, async (_, turns) => {
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        return lockFile(path, ONE_TRY);
      });
      const holders = (await Promise.all(tries)).filter((unlock) => unlock !== undefined);
      for (const unlock of holders) await unlock();
      expect(holders).toHaveLength(1);
      expect(readdirSync(dirname(path))).toEqual([]);
    }
  });

  it('is taken over even if the last who tried that was killed', async () => {
    const path = newPath();
    leaveStale(path);
    leaveStale(`${path}.takeover`);
    const unlock = await lockFile(path, ONE_TRY);
    expect(unlock).toBeDefined();
    await unlock?.();
    expect(readdirSync(dirname(path))).toEqual([]);
  });

  it('stays when a holder that has lost it lets go', async () => {
    const path = newPath();
    const suspended = await lockFile(path, ONE_TRY);
    utimesSync(path, 0, 0);
    const successor = await lockFile(path, ONE_TRY);
    await suspended?.();
    expect(existsSync(path)).toBe(true);
    await successor?.();
    expect(existsSync(path)).toBe(false);
  });
});
