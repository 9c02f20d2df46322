import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openPrivateFolder } from '../../../src/common/io/private-folder.js';
import { until } from '../../support/until.js';

function emptyFolder(): string {
  const parent = mkdtempSync(join(tmpdir(), 'private-'));
  onTestFinished(() => rmSync(parent, { recursive: true }));
  return parent;
}

it('goes when its whole process group is killed', async () => {
  const parent = emptyFolder();
  const source = new URL('../../../src/common/io/private-folder.ts', import.meta.url);
  const script = `const { path } = await (await import('${source}')).openPrivateFolder(process.argv[1]);
    (await import('node:fs')).writeFileSync(path + '/values', 'x'); console.log(path); setInterval(() => {}, 1000);`;
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script, parent], {
    detached: true,
  });
  const path = String(await once(child.stdout, 'data')).trim();
  const mode = statSync(path).mode & 0o777;
  process.kill(-Number(child.pid), 'SIGKILL');
  expect(mode).toBe(0o700);
  await until('the folder is gone', () => !existsSync(path));
}, 30_000);

it('removes what an ended process left, and nothing else', async () => {
  const parent = emptyFolder();
  const own = await openPrivateFolder(parent);
  const [, host] = basename(own.path).split('-');
  const ended = spawnSync('true').pid.toString(36);
  const left = [`keelson-${host}-${ended}-aaaaaa`, `keelson-${host}-${process.pid.toString(36)}-before`];
  const kept = [`keelson-${host}-${process.ppid.toString(36)}-aaaaaa`, `keelson-else-${ended}-aaaaaa`, 'keelson-notes'];
  for (const name of [...left, ...kept]) {
    mkdirSync(join(parent, name));
    utimesSync(join(parent, name), 1, 1);
  }
  await (await openPrivateFolder(parent)).remove();
  expect(readdirSync(parent).sort()).toEqual([basename(own.path), ...kept].sort());
  await own.remove();
});
