import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { runOrThrow } from '../support/run.js';

it('uses the code cache only under the Node that made it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-launcher-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const launcher = readFileSync('scripts/launcher.cjs', 'utf8').replace('BUNDLE_NAME', 'bundle.js');
  writeFileSync(join(folder, 'launcher.cjs'), launcher);
  const node = (code: string): Promise<string> => runOrThrow([process.execPath, '--eval', code], { cwd: folder });
  writeFileSync(join(folder, 'bundle.js'), "process.stdout.write('cached')");
  await node("fs.writeFileSync('bundle.js.cache', require('./launcher.cjs')())");
  // V8 takes the cache for any text of the same length, which shows whether it was used.
  writeFileSync(join(folder, 'bundle.js'), "process.stdout.write('parsed')");

  expect(await node("require('./launcher.cjs')")).toBe('cached');
  expect(await node("Object.defineProperty(process, 'version', { value: 'v20.0.0' }); require('./launcher.cjs')")).toBe(
    'parsed',
  );
});
