import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { access, constants, lstat, open, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { retry } from '../async.js';
import { InputError, messageOf } from '../errors.js';
import { decodeFile, encodeLike } from './text-file.js';

const POLL_MS = 50;
const HEARTBEAT_MS = 1000;

/** A text file that is open for editing. Its encoding, mode and Unix owner stay as they are when the text changes. */
export interface EditableFile {
  /** The text with the file's own line endings, and no byte-order mark. It is empty if there is no file yet. */
  readonly text: string;
  /** Where the file is, behind any symbolic link. */
  readonly path: string;
  /** Returns the bytes that `save` would write. */
  encode(text: string): Buffer;
  /** Replaces the file in one step. A new one can be read only by its owner, since it may hold credentials. */
  save(text: string): Promise<void>;
}

/** Reads a file for editing, and throws now if it could not be saved later. `advice` ends each error. */
export async function openEditable(name: string, advice: string): Promise<EditableFile> {
  const failed =
    (verb: string) =>
    (error: unknown): never => {
      throw new InputError(`Cannot ${verb} ${name}: ${messageOf(error)}. ${advice}`);
    };
  const isNew = !(await lstat(name).catch(() => undefined));
  // The file behind a symbolic link is replaced, and not the link.
  const path = isNew ? name : await realpath(name).catch(failed('read'));
  const stats = isNew ? undefined : await stat(path).catch(failed('read'));
  if (stats && !stats.isFile()) failed('read')('it is not a file');
  await access(dirname(path), constants.W_OK).catch(failed('write'));
  const bytes = isNew ? Buffer.alloc(0) : await readFile(path, { flag: 'r+' }).catch(failed('change'));
  const encode = (text: string): Buffer => encodeLike(bytes, text);

  async function save(text: string): Promise<void> {
    const encoded = encode(text);
    const temporary = join(dirname(path), `.${basename(path)}.${randomUUID()}`);
    try {
      const file = await open(temporary, 'wx', 0o600);
      try {
        await file.writeFile(encoded);
        // Only root may give a file away.
        if (stats) await file.chown(stats.uid, stats.gid).catch(() => undefined);
        if (stats) await file.chmod(stats.mode);
        await file.sync();
      } finally {
        await file.close();
      }
      await rename(temporary, path).catch((error: NodeJS.ErrnoException) => {
        // A file that is mounted on its own, as into a container, can only be written in place.
        if (error.code !== 'EBUSY') throw error;
        return writeFile(path, encoded, { flush: true });
      });
    } catch (error) {
      failed('write')(error);
    } finally {
      await rm(temporary, { force: true });
    }
  }
  return { text: decodeFile(bytes, name), path, encode, save };
}

export type Unlock = () => Promise<void>;

interface LockOptions {
  readonly patienceMs: number;
  /** Takes over a lock whose holder has given no sign of life for this long. Only `lockFile` gives such signs. */
  readonly staleMs?: number;
  readonly signal?: AbortSignal;
}

/** Creates the lock file `path` once it does not exist. Returns undefined if another process keeps it too long. */
export function lockFile(path: string, { patienceMs, staleMs, signal }: LockOptions): Promise<Unlock | undefined> {
  return retry<Unlock | undefined>({ attempts: patienceMs / POLL_MS, waitMs: POLL_MS, until: Boolean }, async () => {
    signal?.throwIfAborted();
    return tryLock(path, staleMs);
  });
}

/** Waits for a lock file to go, without taking it, and returns whether it went. */
export function waitUntilUnlocked(path: string, { patienceMs, signal }: LockOptions): Promise<boolean> {
  return retry<boolean>({ attempts: patienceMs / POLL_MS, waitMs: POLL_MS, until: Boolean }, async () => {
    signal?.throwIfAborted();
    return !existsSync(path);
  });
}

async function tryLock(path: string, staleMs: number | undefined): Promise<Unlock | undefined> {
  const isStale = async (): Promise<boolean> => staleMs !== undefined && (await ageOf(path)) > staleMs;
  if (await isStale()) {
    // All waiters see the lock expire at once. Only one may remove it, or a slow one would remove the winner's new lock.
    const unlock = await tryLock(`${path}.takeover`, staleMs);
    try {
      if (unlock && (await isStale())) await rm(path, { force: true });
    } finally {
      await unlock?.();
    }
  }
  const file = await open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  if (!file) return undefined;
  const heartbeat = setInterval(() => file.utimes(new Date(), new Date()).catch(() => undefined), HEARTBEAT_MS);
  return async () => {
    clearInterval(heartbeat);
    // A holder that was suspended may have lost the lock, and must not remove its successor's.
    const [own, current] = await Promise.all([file.stat(), stat(path).catch(() => undefined)]).finally(() =>
      file.close(),
    );
    if (own.ino === current?.ino) await rm(path, { force: true });
  };
}

/** Returns the age of a lock. A time far ahead counts too, or a clock that was set back would keep the lock alive. */
async function ageOf(path: string): Promise<number> {
  const stats = await stat(path).catch(() => undefined);
  return stats ? Math.abs(Date.now() - stats.mtimeMs) : 0;
}
