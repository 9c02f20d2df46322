import { describe, expect, it } from 'vitest';
import { mayStart, ProgramMemory, ProgramMemoryError, programToStop } from '../../../src/common/io/program-memory.js';
import { runProgram } from '../../../src/common/io/subprocess.js';
import { programBudgetIn } from '../../../src/manage/index.js';

/** `a:10` is a program of the namespace a that takes 10. */
const uses = (text: string) =>
  [...text.matchAll(/(\w):(\d+)/g)].map(([name, namespace = '', bytes]) => ({ name, namespace, bytes: Number(bytes) }));

it.each([
  ['', true],
  ['a:49 b:20', true],
  ['a:25 a:25', false],
  ['b:95', true],
  ['a:5 b:90', false],
  ['b:20 c:20 d:20 e:20', false],
])('with "%s" of 100 in use, lets the namespace a start a program: %s', (running, expected) => {
  expect(mayStart('a', uses(running), 100)).toBe(expected);
});

it.each([
  ['a:60 b:40', undefined],
  ['a:101', 'a:101'],
  ['a:30 a:35 b:45', 'a:35'],
])('with "%s" of 100 in use, stops %s', (running, expected) => {
  expect(programToStop(uses(running), 100)?.name).toBe(expected);
});

it('reads its budget from the environment, and refuses one that helm cannot run in', () => {
  expect(programBudgetIn({ KEELSON_PROGRAM_MEMORY: '2Gi' })).toBe(2 ** 31);
  expect(() => programBudgetIn({ KEELSON_PROGRAM_MEMORY: '512' })).toThrow('at least 128Mi');
});

describe.runIf(process.platform === 'linux')('real programs', () => {
  const options = { env: {}, timeoutMs: 30_000 };
  const node = (script: string) => runProgram(process.execPath, ['-e', script], options);

  it('stops one whose child takes too much, and lets that of another namespace finish', async () => {
    const memory = new ProgramMemory(128 << 20);
    const greedy = 'globalThis.kept = Buffer.alloc(200 << 20, 1); setTimeout(() => {}, 30_000)';
    const [stopped, finished] = await Promise.allSettled([
      memory.chargeTo('a', () => node(`child_process.spawnSync(process.execPath, ['-e', '${greedy}'])`)),
      memory.chargeTo('b', () => node('setTimeout(() => console.log("done"), 500)')),
    ]);
    expect(stopped).toMatchObject({ reason: expect.any(ProgramMemoryError) });
    expect(finished).toMatchObject({ value: 'done\n' });
  });

  it('runs more of them than fit at once, one after another', async () => {
    const memory = new ProgramMemory(128 << 20);
    const runs = [1, 2, 3, 4, 5].map((n) => memory.chargeTo('a', () => node(`console.log('${n}')`)));
    expect((await Promise.all(runs)).join('')).toBe('1\n2\n3\n4\n5\n');
  });
});
