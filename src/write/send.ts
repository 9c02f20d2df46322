import { retry } from '../common/async.js';
import { KeelsonError, messageOf } from '../common/errors.js';
import { describePath } from '../common/field-path.js';
import { type JsonObject, objectAt, stringAt } from '../common/json.js';
import { describeRef, groupKind, refOf, resourceVersionOf, uidOf } from '../common/object.js';
import type { Finding } from '../drift/finding.js';
import { writersOf } from '../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../drift/managers.js';
import { isCustom } from '../drift/special-kinds.js';
import { hasMoved } from '../helm/storage.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import type { ReleaseContext } from '../release/context.js';
import { correctionOf, learnFromReply, resourceFor } from '../release/inspect/dry-run.js';
import { inspectAndRemember, readLive } from '../release/inspect/inspect.js';
import { changeOf, hasDrift, type Inspection, missing } from '../release/inspect/inspection.js';
import { servedResource } from '../release/release.js';
import type { Change } from '../release/state/journal-format.js';
import { handBack, yieldToHelm } from './follow-up.js';
import { type Intent, journalledWrite, persist } from './journalled-write.js';
import type { Approval } from './preflight.js';

const POLL_MS = 100;
const DELETION_MS = 60_000;

/** The object to create in place of one that cannot be updated. */
function replacementFor(target: JsonObject, declared: JsonObject): JsonObject {
  // The server fills these with values that hold for one instance only.
  if (['Job.batch', 'Pod'].includes(groupKind(refOf(declared)))) return declared;
  const { status: _status, ...object } = target;
  const { name, namespace, labels, annotations, ownerReferences } = objectAt(target, 'metadata');
  if (groupKind(refOf(declared)) === 'Service') {
    const { clusterIP: _ip, clusterIPs: _ips, ...spec } = objectAt(object, 'spec');
    object.spec = { ...spec, clusterIP: stringAt(declared, 'spec', 'clusterIP') };
  }
  return { ...object, metadata: { name, namespace, labels, annotations, ownerReferences } };
}

/** Throws unless the server would take the replacement. It validates and authorises before it finds the name taken. */
async function checkReplacement(client: KubeClient, resource: Resource, replacement: JsonObject): Promise<void> {
  await client.create(resource, replacement, { dryRun: true }).catch((error: unknown) => {
    const heldByTheOldOne =
      hasStatus(error, 409) || (hasStatus(error, 422) && /already allocated/.test(error.serverMessage));
    if (!heldByTheOldOne)
      throw new KeelsonError(`It was not deleted, because its replacement would be refused: ${messageOf(error)}`);
  });
}

async function recreate(
  client: KubeClient,
  resource: Resource,
  live: JsonObject,
  replacement: JsonObject,
): Promise<JsonObject> {
  const ref = refOf(live);
  const uid = uidOf(live);
  // Deleting a StatefulSet's pods can take their claims too, and a custom resource may own anything.
  const mayOwnData = groupKind(ref) === 'StatefulSet.apps' || isCustom(ref);
  const propagation = mayOwnData ? 'Orphan' : 'Background';
  await client.delete(resource, ref, { uid, resourceVersion: resourceVersionOf(live), propagation });
  try {
    const isGone = async (): Promise<boolean> => uidOf(await client.get(resource, ref, { metadataOnly: true })) !== uid;
    if (!(await retry({ attempts: DELETION_MS / POLL_MS, waitMs: POLL_MS, until: Boolean }, isGone)))
      throw new KeelsonError('its finalizers still hold it.');
    return await client.create(resource, replacement);
  } catch (error) {
    throw new KeelsonError(
      `${describeRef(ref)} was deleted but not yet created again: ${messageOf(error)} Heal again to create it.`,
    );
  }
}

/** A CRD that was created a moment ago is not served at once. */
function createWhenServed(client: KubeClient, resource: Resource, object: JsonObject): Promise<JsonObject> {
  const on = (error: unknown): boolean => hasStatus(error, 404) && !/^namespaces /.test(error.serverMessage);
  return retry({ attempts: 50, waitMs: POLL_MS, on }, () => client.create(resource, object));
}

/** `after` is the object as last seen, and `id` that of the journal entry, if one stays. */
export type Outcome = { readonly after: Inspection } & (
  | {
      readonly result: 'healed';
      readonly changes: readonly Change[];
      readonly releaseMoved: boolean;
      readonly id?: number;
    }
  | { readonly result: 'handed-back' | 'unneeded' | 'moved' }
  | {
      readonly result: 'refused' | 'failed';
      readonly reason: string;
      /** True if a fresh look would judge it otherwise. */
      readonly stale?: boolean;
      /** True if the reason can end without a change to the object. */
      readonly temporary?: boolean;
    }
);

export interface Correction {
  readonly intent: Intent;
  readonly undone: readonly Finding[];
  send(writer: KubeClient): Promise<JsonObject>;
  /** Throws if the server would refuse. */
  probe(writer: KubeClient): Promise<unknown>;
}

/** Builds the one request that puts `undone` right, or that creates a missing object. */
export function prepare(inspection: Inspection, undone: readonly Finding[]): Correction {
  const { object } = inspection;
  if (inspection.state !== 'compared') {
    const target = ('target' in inspection && inspection.target) || object.declarations[0].body;
    return {
      undone,
      intent: { ref: object.ref, action: 'create', changes: [missing(inspection)], target },
      send: (writer) => createWhenServed(writer, servedResource(object), target),
      probe: (writer) => writer.create(servedResource(object), target, { dryRun: true }),
    };
  }
  const { live, declaration, dryRun } = inspection;
  const resource = resourceFor(inspection);
  const target = correctionOf(inspection, undone);
  const ref = { ...object.ref, apiVersion: resource.apiVersion };
  const intent = { ref, changes: undone.map(changeOf), live, target };
  if (!(dryRun instanceof Error))
    return {
      undone,
      intent: { ...intent, action: 'update' },
      send: (writer) => writer.replace(resource, target),
      probe: (writer) => writer.replace(resource, target, { dryRun: true }),
    };
  const replacement = replacementFor(target, declaration.body);
  return {
    undone,
    intent: { ...intent, action: 'recreate', target: replacement },
    send: (writer) => recreate(writer, resource, live, replacement),
    probe: (writer) => checkReplacement(writer, resource, replacement),
  };
}

/** Writes a correction through the journal. `onWritten` is called as soon as the server has taken it. */
export function writeCorrection(
  context: ReleaseContext,
  approval: Approval,
  inspection: Inspection,
  correction: Correction,
  onWritten?: () => void,
): Promise<Outcome> {
  return journalledWrite(context, approval, {
    intent: correction.intent,
    send: correction.send,
    readBack: () => readBack(context, inspection),
    async followUp(written, id) {
      onWritten?.();
      const outcome = await verify(context, approval.writer, inspection, correction, written);
      return outcome.result === 'healed' ? { ...outcome, id } : outcome;
    },
  });
}

/** Checks the server's reply, hands ownership back, and gives way if Helm has moved the release meanwhile. */
async function verify(
  context: ReleaseContext,
  writer: KubeClient,
  inspection: Inspection,
  { intent, undone }: Correction,
  written: JsonObject,
): Promise<Outcome> {
  const promised = inspection.state === 'compared' && inspection.dryRun !== undefined;
  const unchanged =
    inspection.state === 'compared'
      ? await learnFromReply(context, inspection, undone, written, promised ? 'changed' : 'all')
      : [];
  const noEffect = undone.length > 0 && unchanged.length === undone.length;
  const reread = await inspectAndRemember(context, inspection.object, async () => written);
  const moved = persist(() => hasMoved(context.cluster.client, context.release.head.ref)).catch(unchecked);
  const returnOwnership = async (): Promise<Inspection> =>
    // Only a server-side upgrade needs it at once. After another, an outdated value in Helm's name would pass for admission's.
    context.release.head.serverSideApply || !(await moved) ? handBack(context, writer, reread) : reread;
  const [releaseMoved, after] = await Promise.all([
    moved,
    returnOwnership().catch((error: unknown) => new KeelsonError(messageOf(error))),
  ]);
  const yielded = (): Promise<boolean> =>
    persist(() => yieldToHelm(context, writer, inspection, intent.action, written));
  if (releaseMoved && (await yielded().catch(unchecked))) return { result: 'moved', after: inspection };

  if (after instanceof KeelsonError) {
    const reason = `Its values are restored, but the next Helm 4 upgrade may conflict until it is healed again: ${after.message}`;
    return { result: 'failed', after: reread, reason };
  }
  if (promised && unchanged.length > 0) {
    const fields = unchanged.map(({ at }) => describePath(at.path)).join(', ');
    const reason = `The server took the write but kept ${fields}. Look for a mutating webhook, or add an ignore rule.`;
    return { result: 'failed', after, reason };
  }
  const kept = new Set<Finding | undefined>(unchanged);
  const changes = intent.changes.filter((_, i) => !kept.has(undone[i]));
  return noEffect ? { result: 'unneeded', after } : { result: 'healed', changes, releaseMoved, after };
}

function unchecked(error: unknown): never {
  throw new KeelsonError(
    `It was written, but may no longer be what Helm wants. Compare it with "helm get manifest". ${messageOf(error)}`,
  );
}

/** Gives the live object if it shows that the correction has happened. */
async function readBack(context: ReleaseContext, before: Inspection): Promise<JsonObject | undefined> {
  const live = await readLive(context, before.object);
  if (!live) return undefined;
  if (before.state !== 'compared')
    return writersOf(live).some(({ manager }) => manager === KEELSON_MANAGER) ? live : undefined;
  if (resourceVersionOf(live) === resourceVersionOf(before.live)) return undefined;
  const now = await inspectAndRemember(context, before.object, async () => live);
  return now.state === 'error' || hasDrift(now) ? undefined : live;
}
