// Charts, rendered manifests and logins have to be files for helm, kustomize and git. None may outlast the process.
import { createHash } from 'node:crypto';
import { lstat, mkdtemp, readdir, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '../errors.js';
import { runAtExit } from './subprocess.js';

/** The script tries twice, since a program may still be writing. */
const REMOVE_AT_END = 'PATH=$PATH:/usr/bin:/bin; rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }';

/**
 * Makes a temporary folder that only this user can enter. If the process is killed, a waiting shell removes the folder.
 * If that is killed too, as in a container, or there is no shell, the next call on this machine does.
 */
export async function openPrivateFolder(parent = tmpdir()): Promise<{ path: string; remove(): Promise<void> }> {
  // The name is short, since the path of a socket inside it may have only about 100 characters.
  const prefix = `keelson-${createHash('sha256').update(hostname()).digest('hex').slice(0, 4)}-`;
  await removeAbandoned(parent, prefix);
  const path = await mkdtemp(join(parent, `${prefix}${process.pid.toString(36)}-`));
  const endShell = runAtExit(REMOVE_AT_END, [path]);
  return { path, remove: () => removeFolder(path).finally(endShell) };
}

/** Does work in a new private folder, and then removes it. */
export async function inPrivateFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const { path, remove } = await openPrivateFolder();
  return work(path).finally(remove);
}

/** Does work in a new folder inside a private one, so that it too is removed if the process is killed. */
export async function inScratchFolder<T>(parent: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(parent, 'run-'));
  return work(folder).finally(() => removeFolder(folder));
}

function removeFolder(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}

async function removeAbandoned(parent: string, prefix: string): Promise<void> {
  const names = await readdir(parent).catch(() => []);
  const removals = names.map(async (name) => {
    const pid = name.startsWith(prefix) ? /^([0-9a-z]+)-\w{6}$/.exec(name.slice(prefix.length))?.[1] : undefined;
    if (pid === undefined) return;
    const stats = await lstat(join(parent, name));
    const isOurs = stats.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid);
    if (isOurs && hasEnded(Number.parseInt(pid, 36), stats.mtimeMs)) await removeFolder(join(parent, name));
  });
  // Another process may be removing the same folder.
  await Promise.allSettled(removals);
}

function hasEnded(pid: number, lastWriteAt: number): boolean {
  // A restarted container gives its process the same id again.
  if (pid === process.pid) return lastWriteAt < Date.now() - process.uptime() * 1000;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}
