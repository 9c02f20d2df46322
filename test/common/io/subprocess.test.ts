import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { runProgram, spawnProgram } from '../../../src/common/io/subprocess.js';

const options = { env: { PATH: process.env.PATH }, timeoutMs: 60_000 };
const foreground = { stdin: false, stderr: false };

it('passes input and gives output, however much the program says on stderr', async () => {
  const script = 'head -c 200000 /dev/zero >&2; cat';
  expect(await runProgram('sh', ['-c', script], { ...options, input: 'text' })).toBe('text');
});

it.each([
  ['echo oops >&2; exit 3', 60_000, 'sh -c failed: oops'],
  ['exit 3', 60_000, 'sh -c failed: exit code 3'],
  // The child holds the pipes open, so this ends only if the whole group is killed.
  ['sleep 600 & wait', 200, 'sh -c did not finish within'],
])('explains the failure of %j', async (script, timeoutMs, message) => {
  await expect(runProgram('sh', ['-c', script], { ...options, timeoutMs })).rejects.toThrow(message);
});

it('tells a missing program from one that fails', async () => {
  await expect(runProgram('no-such-program', [], options)).rejects.toMatchObject({ missing: true });
});

it.each([undefined, foreground])('stops a program that prints too much or is aborted, in %j', async (foreground) => {
  const limits = { ...options, maxOutput: 1000, foreground };
  expect((await spawnProgram('yes', [], limits)).failure).toEqual({ reason: 'too-much-output' });
  const stop = new AbortController();
  const running = spawnProgram('sleep', ['600'], { ...limits, signal: stop.signal });
  stop.abort();
  expect((await running).failure).toEqual({ reason: 'aborted' });
});

it.runIf(process.platform === 'linux')('leaves only a foreground program in the group of the terminal', async () => {
  const args = ['-d ', '-f5', '/proc/self/stat'];
  const ownGroup = execFileSync('cut', args, { encoding: 'utf8' });
  expect((await spawnProgram('cut', args, { ...options, maxOutput: 1000, foreground })).stdout).toBe(ownGroup);
  expect(await runProgram('cut', args, options)).not.toBe(ownGroup);
});
