import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';
import { findConda, installFromConda } from './conda.js';
import { installFromReleases } from './download.js';
import { isExecutable } from './executable.js';
import { PROGRAMS, type Program } from './programs.js';

export interface ToolsOptions {
  programs?: readonly Program[];
  env?: NodeJS.ProcessEnv;
  platform?: string;
  arch?: string;
  log?: (line: string) => void;
}

const RELEASE_ARCHES: Record<string, string> = { x64: 'amd64', arm64: 'arm64' };
const STAGING = 'partial-';
const DAY_MS = 86_400_000;

/** Gives a folder that holds every program: KEELSON_TOOLS, or else a cache that is filled on first use. */
export async function ensureTools({
  programs = PROGRAMS,
  env = process.env,
  platform = process.platform,
  arch = process.arch,
  log = console.error,
}: ToolsOptions = {}): Promise<string> {
  const missingFrom = (folder: string): string[] =>
    programs.map(({ name }) => name).filter((name) => !isExecutable(path.join(folder, name)));

  if (env.KEELSON_TOOLS) {
    const folder = path.resolve(env.KEELSON_TOOLS);
    const missing = missingFrom(folder);
    if (missing.length > 0) throw new Error(`KEELSON_TOOLS is ${folder}, which lacks ${missing.join(', ')}.`);
    return folder;
  }

  const pins = programs.map(({ name, version }) => `${name} ${version}`).join(', ');
  const cache = path.resolve(env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'keelson', 'tools');
  const key = createHash('sha256').update(pins).digest('hex').slice(0, 12);
  const folder = path.join(cache, `${platform}-${arch}-${key}`);
  if (missingFrom(folder).length === 0) return folder;

  const releaseArch = platform === 'linux' ? RELEASE_ARCHES[arch] : undefined;
  if (!releaseArch) {
    throw new Error(
      `No kube-apiserver build is available to this script for ${platform}/${arch}. Work in Linux on x64 or arm64 ` +
        `(a container, a VM or WSL), or set KEELSON_TOOLS to a folder with your own builds of ${pins}.`,
    );
  }

  await mkdir(cache, { recursive: true });
  await removeAbandoned(cache);
  const scratch = await mkdtemp(path.join(cache, STAGING));
  try {
    const target = { bin: path.join(scratch, 'bin'), scratch, env };
    await mkdir(target.bin);
    const conda = findConda(env);
    log(`Installing ${pins} from ${conda ? `conda-forge with ${conda}` : 'their official releases'}`);
    if (conda) await installFromConda(conda, programs, releaseArch, target);
    else await installFromReleases(programs, releaseArch, target);

    // The folder appears in one rename, so it is whole or absent. A parallel run may have got there first.
    if (missingFrom(folder).length > 0) {
      rmSync(folder, { recursive: true, force: true });
      await rename(target.bin, folder).catch((error: unknown) => {
        if (missingFrom(folder).length > 0) throw error;
      });
    }
    return folder;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Clears what killed installs left. A recent folder may belong to one that is still running. */
async function removeAbandoned(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    if (!name.startsWith(STAGING)) continue;
    const folder = path.join(cache, name);
    const stats = await stat(folder).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > DAY_MS) await rm(folder, { recursive: true, force: true });
  }
}
