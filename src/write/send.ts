import { retry } from '../common/async.js';
import { KeelsonError, messageOf } from '../common/errors.js';
import { describePath, getAt } from '../common/field-path.js';
import { equal, type JsonObject, objectAt, stringAt } from '../common/json.js';
import {
  annotationOf,
  describeRef,
  groupKind,
  isTerminating,
  refOf,
  resourceVersionOf,
  uidOf,
} from '../common/object.js';
import type { Finding } from '../drift/finding.js';
import { FieldSet, withoutManagedFields, writersOf } from '../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../drift/managers.js';
import { changedSince, type Overwritten, overwrittenBy, putBack } from '../drift/overwritten.js';
import { isCustom, mayBeDeleted } from '../drift/special-kinds.js';
import { holdsAsWritten } from '../drift/untouched.js';
import { hasMoved } from '../helm/storage.js';
import { hasStatus, isUnanswered } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { findStored } from '../release/catalog.js';
import type { ReleaseContext } from '../release/context.js';
import { correctionOf, learnFromReply, resourceFor } from '../release/inspect/dry-run.js';
import { inspectAndRemember, readLive } from '../release/inspect/inspect.js';
import {
  type Compared,
  changeOf,
  hasDrift,
  type Inspection,
  missingChange,
  untrackedRisks,
} from '../release/inspect/inspection.js';
import { loadRelease, servedResource } from '../release/release.js';
import type { Change } from '../release/state/journal-format.js';
import { type Intent, retryAfterWrite } from './journalled-write.js';

const POLL_MS = 100;
const DELETION_MS = 60_000;

/** The result of a correction. `after` is the object as last seen, and `id` names the journal entry, if one was kept. */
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
      /** True if inspecting the object again would give another verdict. */
      readonly stale?: boolean;
      /** True if the reason can end without a change to the object. */
      readonly temporary?: boolean;
    }
);

/** The one request that corrects an object. */
interface Correction {
  readonly intent: Intent;
  send(writer: KubeClient): Promise<JsonObject>;
  /** Sends the request as a dry run, and throws if the server would refuse it. */
  probe(writer: KubeClient): Promise<unknown>;
}

/** Builds the one request that reverts the `undone` findings, or that creates a missing object. */
export function prepareCorrection(inspection: Inspection, undone: readonly Finding[]): Correction {
  const { object } = inspection;
  if (inspection.state !== 'compared') {
    const target = ('target' in inspection && inspection.target) || object.declarations[0].body;
    return {
      intent: { ref: object.ref, action: 'create', changes: [missingChange(inspection)], target },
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
      intent: { ...intent, action: 'update' },
      send: (writer) => writer.replace(resource, target),
      probe: (writer) => writer.replace(resource, target, { dryRun: true }),
    };
  const replacement = replacementFor(target, declaration.body);
  return {
    intent: { ...intent, action: 'recreate', target: replacement },
    send: (writer) => recreate(writer, resource, live, replacement),
    probe: (writer) => checkReplacement(writer, resource, replacement),
  };
}

/** Returns the object to create in place of one that cannot be updated. */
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
    const takenByOldObject =
      hasStatus(error, 409) || (hasStatus(error, 422) && /already allocated/.test(error.serverMessage));
    if (!takenByOldObject)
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
  // Deleting a StatefulSet's pods can delete their claims too, and a custom resource may be the parent of anything.
  const mayHoldData = groupKind(ref) === 'StatefulSet.apps' || isCustom(ref);
  const propagation = mayHoldData ? 'Orphan' : 'Background';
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

/** Returns the live object if it shows that the correction has been applied. */
export async function readBack(context: ReleaseContext, before: Inspection): Promise<JsonObject | undefined> {
  const live = await readLive(context, before.object);
  if (!live) return undefined;
  if (before.state !== 'compared')
    return writersOf(live).some(({ manager }) => manager === KEELSON_MANAGER) ? live : undefined;
  if (resourceVersionOf(live) === resourceVersionOf(before.live)) return undefined;
  const now = await inspectAndRemember(context, before.object, async () => live);
  return now.state === 'error' || hasDrift(now) ? undefined : live;
}

/** Checks the server's reply, hands the fields back to the installer, and gives way if Helm has changed the release. */
export async function verifyCorrection(
  context: ReleaseContext,
  writer: KubeClient,
  inspection: Inspection,
  intent: Intent,
  undone: readonly Finding[],
  written: JsonObject,
): Promise<Outcome> {
  const hadDryRun = inspection.state === 'compared' && inspection.dryRun !== undefined;
  const unchanged =
    inspection.state === 'compared'
      ? await learnFromReply(context, inspection, undone, written, hadDryRun ? 'changed' : 'all')
      : [];
  const noEffect = undone.length > 0 && unchanged.length === undone.length;
  const reread = await inspectAndRemember(context, inspection.object, async () => written);
  const moved = retryAfterWrite(() => hasMoved(context.cluster.client, context.release.head.ref)).catch(
    failedAfterWrite,
  );
  const handFieldsBack = async (): Promise<Inspection> =>
    // Only a server-side upgrade needs them at once. After another upgrade, an outdated value under Helm's manager
    // would be mistaken for the work of admission.
    context.release.head.serverSideApply || !(await moved) ? handBack(context, writer, reread) : reread;
  const [releaseMoved, after] = await Promise.all([
    moved,
    handFieldsBack().catch((error: unknown) => new KeelsonError(messageOf(error))),
  ]);
  const yielded = (): Promise<boolean> =>
    retryAfterWrite(() => yieldToHelm(context, writer, inspection, intent.action, written));
  if (releaseMoved && (await yielded().catch(failedAfterWrite))) return { result: 'moved', after: inspection };

  if (after instanceof KeelsonError) {
    const reason = `Its values are restored, but the next Helm 4 upgrade may conflict until it is healed again: ${after.message}`;
    return { result: 'failed', after: reread, reason };
  }
  if (hadDryRun && unchanged.length > 0) {
    const fields = unchanged.map(({ at }) => describePath(at.path)).join(', ');
    const reason = `The server took the write but kept ${fields}. Look for a mutating webhook, or add an ignore rule.`;
    return { result: 'failed', after, reason };
  }
  const kept = new Set<Finding | undefined>(unchanged);
  const changes = intent.changes.filter((_, i) => !kept.has(undone[i]));
  return noEffect ? { result: 'unneeded', after } : { result: 'healed', changes, releaseMoved, after };
}

function failedAfterWrite(error: unknown): never {
  throw new KeelsonError(
    `It was written, but may no longer be what Helm wants. Compare it with "helm get manifest". ${messageOf(error)}`,
  );
}

// Two more writes can follow a correction. Its preflight covers them, and they overwrite nothing but what it wrote.

/** Hands the declared fields back to the installer's manager, by patching only `managedFields`. */
export function handBack(context: ReleaseContext, writer: KubeClient, first: Inspection): Promise<Inspection> {
  const { object } = first;
  // Controllers update the status right after a correction, so conflicts are usual here.
  return retry({ attempts: 8, on: (error) => hasStatus(error, 404, 409) || isUnanswered(error) }, async (attempt) => {
    const inspection = attempt === 1 ? first : await inspectAndRemember(context, object);
    if (inspection.state !== 'compared' || !inspection.handBack) return inspection;
    const managedFields = [...inspection.handBack.managedFields, ...managerOfUntrackedRisks(inspection)];
    const metadata = { resourceVersion: resourceVersionOf(inspection.live), managedFields };
    const patched = await writer.patch(resourceFor(inspection), object.ref, 'merge', { metadata });
    return inspectAndRemember(context, object, async () => patched);
  });
}

/**
 * Assigns a manager to risky additions. Once `managedFields` is restored, an addition without one would be taken for a
 * server default and no longer be reported.
 */
function managerOfUntrackedRisks(inspection: Compared): JsonObject[] {
  const fields = FieldSet.of(untrackedRisks(inspection).flatMap(({ at }) => (at.atomicRoot ? [] : [at.ownershipKeys])));
  if (fields.isEmpty) return [];
  // The server gives this name to a client that has none.
  const entry = { manager: 'unknown', operation: 'Update', apiVersion: inspection.live.apiVersion };
  return [{ ...entry, fieldsType: 'FieldsV1', fieldsV1: fields.toJson() }];
}

/**
 * Reverts the part of a write that the release no longer wants, because Helm changed the release at the same time.
 * Returns whether there was such a part. It is safe to repeat.
 */
async function yieldToHelm(
  context: ReleaseContext,
  writer: KubeClient,
  before: Inspection,
  action: Intent['action'],
  written: JsonObject,
): Promise<boolean> {
  const { cluster } = context;
  const { object } = before;
  const stored = await findStored(cluster.client, context.release);
  const release =
    stored && !stored.head.status.startsWith('uninstall') ? await loadRelease(cluster, stored) : undefined;
  const declared = release?.objects.find(({ key }) => key === object.key)?.declarations.at(-1)?.body;
  if (declared) return before.state === 'compared' && restoreAdopted(context, writer, before, written, declared);

  // Helm would have left the object that this one replaced.
  const kept = action === 'recreate' && annotationOf(written, 'helm.sh/resource-policy') === 'keep';
  const mayBeDeclared = release !== undefined && release.problems.length > 0;
  if (action === 'update' || kept || mayBeDeclared || !mayBeDeleted(object.ref)) return false;
  const options = { uid: uidOf(written), propagation: 'Background' } as const;
  await writer.delete(servedResource(object), object.ref, options).catch((error: unknown) => {
    // Another object has the name by now.
    if (!hasStatus(error, 409)) throw error;
  });
  return true;
}

/**
 * Restores the edits that an upgrade has just taken into the chart. Such an upgrade finds nothing to write, so no
 * precondition stopped the correction.
 */
async function restoreAdopted(
  { cluster }: ReleaseContext,
  writer: KubeClient,
  inspection: Compared,
  written: JsonObject,
  declared: JsonObject,
): Promise<boolean> {
  const isAdopted = ({ path, before }: Overwritten): boolean => {
    const wanted = getAt(declared, path) ?? undefined;
    if (equal(wanted, getAt(inspection.declaration.body, path) ?? undefined)) return false;
    return wanted === undefined ? before === undefined : holdsAsWritten(wanted, before);
  };
  const adopted = overwrittenBy(inspection.live, written).filter(isAdopted);
  if (adopted.length === 0) return false;
  const resource = resourceFor(inspection);
  const live = await cluster.client.get(resource, inspection.object.ref);
  if (!live || isTerminating(live)) return false;
  const changed = changedSince(live, adopted);
  const intact = adopted.filter((one) => !changed.includes(one));
  if (intact.length === 0) return false;
  await writer.replace(resource, putBack(withoutManagedFields(live), intact));
  return true;
}
