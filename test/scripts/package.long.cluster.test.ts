import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { runOrThrow } from '../support/run.js';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const { version }: { version: string } = JSON.parse(readFileSync(path.join(checkout, 'package.json'), 'utf8'));

// npm keeps the developer's registry and cache, but nothing may lead npm or git back to the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(GIT_|NODE_ENV$|NODE_PATH$|npm_config_local_prefix$)/.test(name)),
);
const npmEnv = { ...env, npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
const runIn = (cwd: string, ...argv: string[]): Promise<string> => runOrThrow(argv, { cwd, env: npmEnv });

let scratch: string;
let repository: string;

// Packing builds, so it happens in a copy: other tests are running the checkout's dist.
beforeAll(async () => {
  scratch = mkdtempSync(path.join(os.tmpdir(), 'keelson-package-'));
  repository = path.join(scratch, 'repository');
  const listing = await runIn(checkout, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of listing.split('\0')) {
    if (file && existsSync(path.join(checkout, file))) cpSync(path.join(checkout, file), path.join(repository, file));
  }
  const settings = ['user.name=Test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await runIn(repository, 'git', 'init', '--template=');
  await runIn(repository, 'git', 'add', '.');
  await runIn(repository, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-m', 'Snapshot');
  symlinkSync(path.join(checkout, 'node_modules'), path.join(repository, 'node_modules'));
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const SOURCES: Record<string, () => Promise<string>> = {
  tarball: async () => {
    await runIn(repository, 'npm', 'pack', '--pack-destination', scratch);
    return path.join(scratch, `keelson-${version}.tgz`);
  },
  git: async () => `git+${pathToFileURL(repository)}`,
};

describe.concurrent('the installed package', () => {
  it.for(Object.entries(SOURCES))('has a working command and library (%s)', async ([name, source], { expect }) => {
    const project = path.join(scratch, name);
    mkdirSync(project);
    writeFileSync(path.join(project, 'package.json'), '{"private": true}');
    await runIn(project, 'npm', 'install', await source());

    expect(await runIn(project, path.join(project, 'node_modules/.bin/keelson'), '--version')).toContain(version);
    const script = "import('keelson').then(({ connect }) => console.log(typeof connect))";
    expect(await runIn(project, process.execPath, '--eval', script)).toBe('function\n');
    expect(existsSync(path.join(project, 'node_modules/keelson/dist/lib/index.d.ts'))).toBe(true);
  });
});
