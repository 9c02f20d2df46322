import { type FileHandle, open, rm, stat } from 'node:fs/promises';
import { retry } from '../util/retry.js';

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
