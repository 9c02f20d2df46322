import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { run, runOrThrow } from '../support/run.js';

/** Lays the launcher and start.sh out as the image has them, around a bundle of this text. */
function installed(bundle: string) {
  const root = mkdtempSync(join(tmpdir(), 'keelson-launcher-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const folder = join(root, 'lib/keelson');
  mkdirSync(folder, { recursive: true });
  const launcher = join(folder, 'keelson.js');
  writeFileSync(launcher, readFileSync('scripts/launcher.cjs', 'utf8').replace('BUNDLE_NAME', 'bundle.js'));
  writeFileSync(join(folder, 'bundle.js'), bundle);
  const script = join(root, 'bin/keelson');
  cpSync('scripts/start.sh', script);
  symlinkSync(process.execPath, join(root, 'bin/node'));
  return { folder, launcher, script, env: { PATH: dirname(script) } };
}

it('uses the code cache only under the Node that made it', async () => {
  const { folder } = installed("process.stdout.write('cached')");
  const node = (code: string): Promise<string> => runOrThrow([process.execPath, '--eval', code], { cwd: folder });
  await node("fs.writeFileSync('bundle.js.cache', require('./keelson.js')())");
  // V8 takes the cache for any text of the same length, which shows whether it was used.
  writeFileSync(join(folder, 'bundle.js'), "process.stdout.write('parsed')");

  expect(await node("require('./keelson.js')")).toBe('cached');
  expect(await node("Object.defineProperty(process, 'version', { value: 'v20.0.0' }); require('./keelson.js')")).toBe(
    'parsed',
  );
});

/** It keeps objects alive until V8 would have grown its young generation, and then says what it runs under. */
const PROBE = `const kept = Array.from({ length: 1e6 }, (_, i) => ({ i }));
  const young = require('node:v8').getHeapSpaceStatistics().find((one) => one.space_name === 'new_space');
  const isSmall = young.space_size <= 8 << 20;
  console.log(JSON.stringify({ isSmall, gc: typeof gc, args: process.argv.slice(2), parent: process.ppid }));
  process.exitCode = 3;`;

it.each([
  ['node', 'watch', true, 'function'],
  ['node', 'diff', false, 'undefined'],
  ['start.sh', 'watch', true, 'function'],
  ['start.sh', 'diff', false, 'undefined'],
])("gives V8's flags only to watch, in the process that was started (%s, %s)", async (way, command, isSmall, gc) => {
  const { launcher, script, env } = installed(PROBE);
  const args = [command, 'two words'];
  const { code, stdout, stderr } = await run([...(way === 'node' ? ['node', launcher] : [script]), ...args], { env });
  expect([code, stderr, JSON.parse(stdout)]).toEqual([3, '', { isSmall, gc, args, parent: process.pid }]);
});

it('sets no flag in a running V8 after start.sh', async () => {
  const { folder, launcher, script, env } = installed('');
  const spy = join(folder, 'spy.js');
  writeFileSync(spy, "require('node:v8').setFlagsFromString = () => { console.log('set'); process.exit(); };");
  const options = { env: { ...env, NODE_OPTIONS: `--require "${spy}"` } };
  expect(await runOrThrow([script, 'watch'], options)).toBe('');
  expect(await runOrThrow(['node', launcher, 'watch'], options)).toBe('set\n');
});

it('prints an uncaught error though the source map is missing', async () => {
  const { launcher } = installed("throw new Error('broken')");
  const { code, stderr } = await run([process.execPath, launcher]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^Error: broken\n +at bundle\.js:1:7\n/)]);
});
