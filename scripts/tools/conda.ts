import { execFile } from 'node:child_process';
import { copyFile, symlink } from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import { isExecutable } from './executable.js';
import type { Program } from './programs.js';

export function findConda(env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? '').split(path.delimiter).filter(Boolean);
  return ['micromamba', 'mamba', 'conda']
    .flatMap((client) => folders.map((folder) => path.join(folder, client)))
    .find(isExecutable);
}

/** Installs the programs from conda-forge into `bin`, which may be moved afterwards. */
export async function installFromConda(
  client: string,
  programs: readonly Program[],
  arch: string,
  { bin, scratch, env }: { bin: string; scratch: string; env: NodeJS.ProcessEnv },
): Promise<void> {
  for (const [index, group] of groupByPrefix(programs).entries()) {
    const prefix = path.join(group.some(({ conda }) => conda.needsPrefix) ? bin : scratch, `prefix-${index}`);
    const specs = new Set(group.map(({ conda, version }) => `${conda.package}==${version}`));
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await promisify(execFile)(client, [...args, ...specs], { env, maxBuffer: Number.POSITIVE_INFINITY });
    for (const { name, version, conda } of group) {
      const folder = conda.folder?.(version, arch) ?? 'bin';
      const [installed, target] = [path.join(prefix, folder, conda.binary ?? name), path.join(bin, name)];
      if (conda.needsPrefix) await symlink(path.relative(bin, installed), target);
      else await copyFile(installed, target);
    }
  }
}

/** A prefix holds one version of a package, so the two Helms cannot share one. */
function groupByPrefix(programs: readonly Program[]): Program[][] {
  const groups: Program[][] = [];
  for (const program of programs) {
    const clashes = (other: Program): boolean =>
      other.conda.package === program.conda.package && other.version !== program.version;
    const group = groups.find((members) => !members.some(clashes));
    if (group) group.push(program);
    else groups.push([program]);
  }
  return groups;
}
