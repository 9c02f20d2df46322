import { crdFilesOf, hooksOf, type StoredHook } from '../../helm/beyond-manifest.js';
import { parseObjects } from '../../helm/manifest.js';
import { DamagedReleaseError, type HookRun } from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRelease } from '../../helm/storage.js';
import type { KubeReader } from '../../kube/client.js';
import { CRDS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import type { Release } from '../release/release.js';

/** A hook that last ran longer ago than this is not looked for. */
const MAX_REVISIONS = 50;

export interface Shipped {
  readonly origin: 'crds' | 'hook';
  readonly body: JsonObject;
  /** The revision that put it there. */
  readonly revision: RevisionRef;
}

export interface Shipment {
  readonly objects: readonly Shipped[];
  /** When jobs of hooks ran, since the oldest of the objects was made. */
  readonly jobRuns: readonly HookRun[];
  /** The Secrets among the hooks, lasting or not. */
  readonly secrets: readonly JsonObject[];
  /** Files that could not be read. */
  readonly problems: readonly string[];
}

export function isCrd(object: JsonObject): boolean {
  return groupKind(refOf(object)) === groupKind(CRDS);
}

/** What the chart has put into the cluster besides its manifest. */
export async function readShipment(client: KubeReader, release: Release): Promise<Shipment> {
  const { head } = release.stored;
  const stored = await readRelease(client, head);
  const files = crdFilesOf(stored).map(({ name, data }) => ({
    name,
    ...parseObjects(Buffer.from(data, 'base64').toString()),
  }));
  const crds = files.flatMap(({ objects }) => objects.filter(isCrd));
  const hooks = await lastingHooks(client, release, hooksOf(stored));
  return {
    ...hooks,
    objects: [...hooks.objects, ...crds.map((body): Shipped => ({ origin: 'crds', body, revision: head }))],
    problems: files.flatMap(({ name, problems }) => problems.slice(0, 1).map((problem) => `${name}, at ${problem}`)),
  };
}

/** Each upgrade renders every hook anew but runs only some, so an object is as the last revision to run it had it. */
async function lastingHooks(
  client: KubeReader,
  { stored: { head, revisions } }: Release,
  current: readonly StoredHook[],
): Promise<Omit<Shipment, 'problems'>> {
  const nameOf = ({ kind, name }: StoredHook): string => `${kind}/${name}`;
  const sought = new Set(current.filter(({ lasts }) => lasts).map(nameOf));
  const [objects, jobRuns, secrets]: [Shipped[], HookRun[], JsonObject[]] = [[], [], []];
  for (const [age, revision] of revisions.toReversed().slice(0, MAX_REVISIONS).entries()) {
    // A revision that is gone may have run it.
    if (sought.size === 0 || revision.revision !== head.revision - age || revision.status === 'uninstalled') break;
    const hooks = age === 0 ? current : await hooksIn(client, revision);
    if (!hooks) break;
    for (const { kind, manifest } of hooks) if (kind === 'Secret') secrets.push(...parseObjects(manifest).objects);
    const ran = hooks.flatMap((hook) => (hook.run ? { ...hook, run: hook.run } : []));
    for (const { works, name, run } of ran) if (works) jobRuns.push({ hook: name, from: run.from, to: run.to });
    const found = ran.filter((hook) => sought.has(nameOf(hook))).sort((a, b) => a.run.from - b.run.from);
    const undone = new Set(found.filter(({ lasts, run }) => !lasts || !run.succeeded).map(nameOf));
    for (const hook of found) {
      sought.delete(nameOf(hook));
      if (undone.has(nameOf(hook))) continue;
      for (const body of parseObjects(hook.manifest).objects) objects.push({ origin: 'hook', body, revision });
    }
  }
  return { objects, jobRuns, secrets };
}

async function hooksIn(client: KubeReader, revision: RevisionRef): Promise<StoredHook[] | undefined> {
  try {
    return hooksOf(await readRelease(client, revision));
  } catch (error) {
    if (error instanceof ReleaseMovedError || error instanceof DamagedReleaseError) return undefined;
    throw error;
  }
}
