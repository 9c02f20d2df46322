import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import {
  access,
  type FileHandle,
  lstat,
  open,
  readFile,
  realpath,
  rename,
  rm,
  stat,
  writeFile,
} from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { retry } from '../async.js';
import { InputError, messageOf } from '../errors.js';
import { type DecodedFile, decodeFile } from './text-file.js';

/** A text file, with all that has to stay as it is when the text changes. The text is empty if there is no file yet. */
export interface EditableFile extends DecodedFile {
  /** Where it is, behind any symbolic link. */
  readonly path: string;
  /** Replaces the file in one step. A new one can be read only by its owner, since it may hold credentials. */
  save(text: string): Promise<void>;
}

/** `advice` ends each error. */
export async function openEditable(name: string, advice: string): Promise<EditableFile> {
  const failed =
    (verb: string) =>
    (error: unknown): never => {
      throw new InputError(`Cannot ${verb} ${name}: ${messageOf(error)}. ${advice}`);
    };
  const isNew = await lstat(name).then(
    () => false,
    () => true,
  );
  // The file behind a symbolic link is replaced, and not the link.
  const path = isNew ? name : await realpath(name).catch(failed('read'));
  const stats = isNew ? undefined : await stat(path).catch(failed('read'));
  if (stats && !stats.isFile()) failed('read')('it is not a file');
  await access(dirname(path), constants.W_OK).catch(failed('write'));
  const bytes = isNew ? Buffer.alloc(0) : await readFile(path, { flag: 'r+' }).catch(failed('change'));
  const { text, encode } = decodeFile(bytes, name);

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
  return { text, path, encode, save };
}

const POLL_MS = 50;
const HEARTBEAT_MS = 1000;

export type Unlock = () => Promise<void>;

export interface LockOptions {
  readonly patienceMs: number;
  /** Takes over a lock whose holder has given no sign of life for this long. Only `lockFile` gives such signs. */
  readonly staleMs?: number;
  readonly signal?: AbortSignal;
}

/** Creates `path` once it does not exist. Gives nothing if another process keeps it for too long. */
export function lockFile(path: string, { patienceMs, staleMs, signal }: LockOptions): Promise<Unlock | undefined> {
  return retry<Unlock | undefined>({ attempts: patienceMs / POLL_MS, waitMs: POLL_MS, until: Boolean }, async () => {
    signal?.throwIfAborted();
    return tryLock(path, staleMs);
  });
}

/** Waits for a lock to go, without taking it. Says whether it went. */
export function waitUntilUnlocked(path: string, { patienceMs, signal }: LockOptions): Promise<boolean> {
  return retry<boolean>({ attempts: patienceMs / POLL_MS, waitMs: POLL_MS, until: Boolean }, () => {
    signal?.throwIfAborted();
    return stat(path).then(
      () => false,
      () => true,
    );
  });
}

async function tryLock(path: string, staleMs: number | undefined): Promise<Unlock | undefined> {
  const isStale = async (): Promise<boolean> => staleMs !== undefined && (await ageOf(path)) > staleMs;
  if (await isStale()) {
    // All who wait see it lapse at once. One at a time may remove it, or a slow one would remove the winner's new lock.
    const unlock = await tryLock(`${path}.takeover`, staleMs);
    try {
      if (unlock && (await isStale())) await rm(path, { force: true });
    } finally {
      await unlock?.();
    }
  }
  return create(path);
}

async function create(path: string): Promise<Unlock | undefined> {
  let file: FileHandle;
  try {
    file = await open(path, 'wx', 0o600);
  } catch (error) {
    if (error instanceof Error && 'code' in error && error.code === 'EEXIST') return undefined;
    throw error;
  }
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

/** A time far ahead counts too, or a clock that was set back would keep the lock alive. */
function ageOf(path: string): Promise<number> {
  return stat(path).then(
    ({ mtimeMs }) => Math.abs(Date.now() - mtimeMs),
    () => 0,
  );
}
