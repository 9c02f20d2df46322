import { setImmediate } from 'node:timers/promises';
import { fairLimit } from '../common/async.js';
import { ConflictError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { collectGarbageIfDue } from '../common/memory.js';
import { labelOf, type ObjectRef, resourceVersionOf } from '../common/object.js';
import { unlessForbidden } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import { CONFIG_MAPS, type Resource, SECRETS } from '../kube/resource.js';
import {
  type FullRecord,
  type ParsedRecord,
  parseFullRecord,
  parseRecord,
  type ReleaseRecord,
  summarize,
} from './record.js';
import { type Driver, type RevisionRef, storageName } from './revision-ref.js';

export const STORAGE: Readonly<Record<Driver, Resource>> = { secret: SECRETS, configmap: CONFIG_MAPS };
const parseLimit = fairLimit(1);

/** Helm acted on the release between two reads. */
export class ReleaseMovedError extends ConflictError {
  constructor({ namespace, name }: RevisionRef) {
    super(`Helm changed the release ${namespace}/${name} while it was being read. Try again.`);
  }
}

/** Names the Secret or ConfigMap that holds a revision. */
export function recordRefOf({ driver, namespace, name, revision }: RevisionRef): ObjectRef {
  const { apiVersion, kind } = STORAGE[driver];
  return { apiVersion, kind, namespace, name: storageName(name, revision) };
}

function getRevision(client: KubeReader, ref: RevisionRef, metadataOnly = false): Promise<JsonObject | undefined> {
  const target = { namespace: ref.namespace, name: storageName(ref.name, ref.revision) };
  return client.get(STORAGE[ref.driver], target, { metadataOnly });
}

/**
 * Waits until the caller may parse a record: one caller in each iteration of the event loop, namespace by namespace. A
 * record takes many times its stored size while it is parsed, so release it before waiting for anything else.
 */
export function waitToParse({ namespace }: RevisionRef): Promise<void> {
  return parseLimit(namespace, () => setImmediate().then(collectGarbageIfDue));
}

/** Reads the Secret or ConfigMap of a revision, and waits until the caller may parse it. */
export async function readStored(client: KubeReader, ref: RevisionRef): Promise<JsonObject> {
  const stored = await getRevision(client, ref);
  if (!stored) throw new ReleaseMovedError(ref);
  await waitToParse(ref);
  return stored;
}

/** Reads a revision with its values and its chart. */
export async function readFullRecord(client: KubeReader, ref: RevisionRef): Promise<FullRecord> {
  return parseFullRecord(await readStored(client, ref), ref);
}

/** Reads a revision with its hooks and `crds/`. */
export async function readParsedRecord(client: KubeReader, ref: RevisionRef): Promise<ParsedRecord> {
  return parseRecord(await readStored(client, ref), ref);
}

/** Reads the part of a revision that is small enough to keep. */
export async function readRecord(client: KubeReader, ref: RevisionRef): Promise<ReleaseRecord> {
  return summarize(await readParsedRecord(client, ref), ref);
}

/** Checks whether Helm has stored a later revision. That shows an upgrade or a rollback, but not an uninstall. */
export async function hasSuccessor(client: KubeReader, head: RevisionRef, ownStorageOnly = false): Promise<boolean> {
  const [next, overruled] = await Promise.all([
    getRevision(client, { ...head, revision: head.revision + 1 }, true),
    !ownStorageOnly && head.driver === 'configmap' && isInstalledInSecrets(client, head),
  ]);
  return next !== undefined || overruled;
}

/** An install with the default driver starts a history of its own, which overrules the one in ConfigMaps. */
async function isInstalledInSecrets(client: KubeReader, head: RevisionRef): Promise<boolean> {
  const first = await unlessForbidden(getRevision(client, { ...head, driver: 'secret', revision: 1 }, true));
  return ['pending-install', 'deployed'].includes(labelOf(first, 'status') ?? '');
}

/** Checks whether Helm has marked or deleted the latest revision, as it does when it uninstalls. */
export async function isRewritten(client: KubeReader, head: RevisionRef): Promise<boolean> {
  return resourceVersionOf(await getRevision(client, head, true)) !== head.resourceVersion;
}

/**
 * Checks with consistent reads whether the release has changed since `head`. Before Helm touches an object it stores
 * the next revision or marks this one, so two reads by name settle it, where a list would scan the namespace.
 * With `ownStorageOnly`, a history in Secrets does not overrule one in ConfigMaps.
 */
export async function hasMoved(client: KubeReader, head: RevisionRef, ownStorageOnly = false): Promise<boolean> {
  return (await Promise.all([isRewritten(client, head), hasSuccessor(client, head, ownStorageOnly)])).includes(true);
}
