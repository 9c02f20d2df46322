import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { isExecutable } from './executable.js';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const ADVICE = 'Install Chromium or Chrome on PATH, or set KEELSON_CHROMIUM to the program.';

/** No browser is installed, and none can be. */
export class NoBrowserError extends Error {}

function onPath(names: readonly string[], env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? '').split(path.delimiter).filter(Boolean);
  return names.flatMap((name) => folders.map((folder) => path.resolve(folder, name))).find(isExecutable);
}

/** Gives the path of a Chromium. conda-forge has none, and a system package is installed only on request. */
export async function ensureBrowser({ install = false } = {}, env: NodeJS.ProcessEnv = process.env): Promise<string> {
  if (env.KEELSON_CHROMIUM) {
    if (isExecutable(env.KEELSON_CHROMIUM)) return path.resolve(env.KEELSON_CHROMIUM);
    throw new Error(`KEELSON_CHROMIUM is ${env.KEELSON_CHROMIUM}, which is not a program. Correct it or unset it.`);
  }
  const found = onPath(NAMES, env);
  if (found) return found;

  if (!install)
    throw new NoBrowserError(`No Chromium was found. ${ADVICE} As root, "npm run tools -- --browser" installs it.`);
  const apt = process.getuid?.() === 0 && onPath(['apt-get'], env);
  if (!apt) throw new NoBrowserError(`No Chromium was found, and installing one takes root and apt-get. ${ADVICE}`);
  console.error('Installing chromium with apt-get');
  const options = { env: { ...env, DEBIAN_FRONTEND: 'noninteractive' }, maxBuffer: Number.POSITIVE_INFINITY };
  for (const args of [['update'], ['install', '--yes', '--no-install-recommends', 'chromium', 'fonts-dejavu-core']]) {
    await promisify(execFile)(apt, ['-qq', '-o', 'DPkg::Lock::Timeout=120', ...args], options).catch((error: Error) => {
      throw new NoBrowserError(`Cannot install Chromium. ${error.message.trim()}\n${ADVICE}`, { cause: error });
    });
  }
  const installed = onPath(NAMES, env);
  if (!installed) throw new NoBrowserError(`apt-get put no Chromium on PATH. ${ADVICE}`);
  return installed;
}
