import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import type { TestCluster } from './cluster.js';
import type { RunResult } from './run.js';

/** How printing breaks, the exit code that follows, and what comes before the trace. */
export const FAILURES = [
  ['an unexpected error', 'throw error', 2, /^keelson: unexpected failure: broken\..*\nError: broken\n/],
  ['an uncaught exception', 'setImmediate(() => { throw error; })', 2, /^Error: broken\n/],
  ['an unhandled rejection', 'Promise.reject(error)', 2, /^Error: broken\n/],
] as const;

/** Breaks the output of `keelson crds`, and checks that the trace names the very lines that were running. */
export async function expectSourceTrace(
  cluster: TestCluster,
  keelson: (args: string[], env: NodeJS.ProcessEnv) => Promise<RunResult>,
  [, statement, exitCode, opening]: (typeof FAILURES)[number],
): Promise<void> {
  const fault = `process.stdout.write = () => { const error = new Error('broken'); ${statement}; };`;
  const file = path.join(cluster.folder({ 'fault.cjs': fault }), 'fault.cjs');
  const { code, stderr } = await keelson(['crds'], { KEELSON_DEBUG: '1', NODE_OPTIONS: `--require "${file}"` });
  expect([code, stderr]).toEqual([exitCode, expect.stringMatching(opening)]);
  const frames = [...stderr.matchAll(/[( ]((?:src|node_modules)\/\S+?):(\d+):(\d+)/g)];
  const called = frames.map(([, source = '', line, column]) =>
    readFileSync(source, 'utf8')
      .split('\n')
      [Number(line) - 1]?.slice(Number(column) - 1),
  );
  expect(called.slice(0, 2)).toEqual([expect.stringMatching(/^write\(/), expect.stringMatching(/^print\(/)]);
  expect(stderr).toContain('(node_modules/commander/');
  expect(stderr).not.toMatch(/bundle-|\/src\//);
}
