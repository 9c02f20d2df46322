// Remembers on which releases this process is running helm, as it does under `--manage`, so that its webhook knows those runs.

import { onFirstUse } from '../common/collections.js';
import type { KubeClient } from '../kube/client.js';
import { whoAmI } from '../kube/identity.js';
import { type ReleaseId, releaseKey } from './revision-ref.js';

const running = new Set<{ readonly key: string; user(): Promise<string | undefined> }>();

/** Counts `run` as this process's own run of helm on a release, through `client`. */
export function asOwnRun<T>(release: ReleaseId, client: KubeClient, run: () => Promise<T>): Promise<T> {
  const entry = { key: releaseKey(release), user: onFirstUse(() => whoAmI(client)) };
  running.add(entry);
  return run().finally(() => running.delete(entry));
}

/** Checks whether this process is running helm on a release as this user, or as one that the server does not name. */
export async function isOwnRun(release: ReleaseId, user: string): Promise<boolean> {
  const runs = [...running].filter(({ key }) => key === releaseKey(release));
  const users = await Promise.all(runs.map((run) => run.user()));
  return users.some((own) => (own ?? user) === user);
}
