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
import { templateDigestOf } from '../drift/health/workload.js';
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
import type { Verification } from '../release/state/careful-format.js';
import type { Change } from '../release/state/journal-format.js';
import type { Baseline } from './careful/verify.js';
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
      /** Present if the heal has restarted a healthy workload, and so can be taken back. */
      readonly verification?: Verification;
    }
  | { readonly result: 'handed-back' | 'unneeded' | 'moved' }
  | {
      readonly result: 'refused' | 'failed';
      readonly reason: string;
      /** True if inspecting the object again would give another verdict. */
      readonly stale?: boolean;
      /** True if the reason can end without a change to the object. */
      readonly temporary?: boolean;
      /** True if drift is left to a person on purpose. */
      readonly held?: boolean;
      /** When the drift that waits for `healAfter` is due. */
      readonly until?: number;
    }
);

export interface CorrectionOptions {
  readonly recreate: boolean;
  /** Present if a person asked for the heal. Drift that is held for a person is then corrected too. */
  readonly attended?: Intent['command'];
  /** Set by `watch`, which also heeds `healAfter` and the holds on rescues, take-backs and repeated edits. */
  readonly byWatch?: boolean;
  /** How long the rollout that the heal may start is going to be followed. */
  readonly followMs?: number;
  /** Tries the write as a dry run first, so that a retry which fails again leaves nothing in the journal. */
  readonly probe?: boolean;
  /** Picks the drift to leave as it is. */
  spare?(finding: Finding): boolean;
  /** Is called as soon as the server has accepted the correction. */
  onWritten?(): void;
}

/** Sends the one request that reverts the `undone` findings or creates a missing object, and checks what it did. */
export class Correction {
  readonly intent: Intent;
  readonly #resource: Resource;

  constructor(
    private readonly context: ReleaseContext,
    private readonly writer: KubeClient,
    private readonly before: Inspection,
    private readonly undone: readonly Finding[],
    private readonly options: CorrectionOptions,
    private readonly baseline: Baseline | undefined,
  ) {
    this.#resource = before.state === 'compared' ? resourceFor(before) : servedResource(before.object);
    this.intent = {
      ...intentOf(before, undone),
      command: options.attended,
      byWatch: options.byWatch ? { baseline } : undefined,
    };
  }

  /** Sends the request as a dry run, and throws if the server would refuse it. */
  probe(): Promise<unknown> {
    const { action, target } = this.intent;
    if (action === 'update') return this.writer.replace(this.#resource, target, { dryRun: true });
    const creating = this.writer.create(this.#resource, target, { dryRun: true });
    return action === 'recreate' ? creating.catch(throwUnlessTaken) : creating;
  }

  send(): Promise<JsonObject> {
    const { action, live, target } = this.intent;
    if (action === 'update') return this.writer.replace(this.#resource, target);
    if (action === 'recreate' && live) return this.#recreate(live, target);
    // A CRD that was created a moment ago is not served at once.
    const on = (error: unknown): boolean => hasStatus(error, 404) && !/^namespaces /.test(error.serverMessage);
    return retry({ attempts: 50, waitMs: POLL_MS, on }, () => this.writer.create(this.#resource, target));
  }

  async #recreate(live: JsonObject, replacement: JsonObject): Promise<JsonObject> {
    const { writer } = this;
    const ref = refOf(live);
    const uid = uidOf(live);
    // Deleting a StatefulSet's pods can delete their claims too, and a custom resource may be the parent of anything.
    const mayHoldData = groupKind(ref) === 'StatefulSet.apps' || isCustom(ref);
    const propagation = mayHoldData ? 'Orphan' : 'Background';
    await writer.delete(this.#resource, ref, { uid, resourceVersion: resourceVersionOf(live), propagation });
    try {
      const isGone = async () => uidOf(await writer.get(this.#resource, ref, { metadataOnly: true })) !== uid;
      if (!(await retry({ attempts: DELETION_MS / POLL_MS, waitMs: POLL_MS, until: Boolean }, isGone)))
        throw new KeelsonError('its finalizers still hold it.');
      return await writer.create(this.#resource, replacement);
    } catch (error) {
      throw new KeelsonError(
        `${describeRef(ref)} was deleted but not yet created again: ${messageOf(error)} Heal again to create it.`,
      );
    }
  }

  /** Returns the live object if it shows that the correction has been applied. */
  async readBack(): Promise<JsonObject | undefined> {
    const { context, before } = this;
    const live = await readLive(context, before.object);
    if (!live) return undefined;
    if (before.state !== 'compared')
      return writersOf(live).some(({ manager }) => manager === KEELSON_MANAGER) ? live : undefined;
    if (resourceVersionOf(live) === resourceVersionOf(before.live)) return undefined;
    const now = await inspectAndRemember(context, before.object, async () => live);
    return now.state === 'error' || hasDrift(now) ? undefined : live;
  }

  /** Checks the server's reply, hands the fields back to the installer, and gives way if Helm has changed the release. */
  async followUp(written: JsonObject, id: number | undefined): Promise<Outcome> {
    const { context, writer, before, undone } = this;
    const { head } = context.release;
    this.options.onWritten?.();
    const hadDryRun = before.state === 'compared' && before.dryRun !== undefined;
    const unchanged =
      before.state === 'compared'
        ? await learnFromReply(context, before, undone, written, hadDryRun ? 'changed' : 'all')
        : [];
    const noEffect = undone.length > 0 && unchanged.length === undone.length;
    const reread = await inspectAndRemember(context, before.object, async () => written);
    const moved = afterWrite(() => hasMoved(context.cluster.client, head.ref));
    const handFieldsBack = async (): Promise<Inspection> =>
      // Only a server-side upgrade needs them at once. After another upgrade, an outdated value under Helm's manager
      // would be mistaken for the work of admission.
      head.serverSideApply || !(await moved) ? handBack(context, writer, reread) : reread;
    const [releaseMoved, after] = await Promise.all([
      moved,
      handFieldsBack().catch((error: unknown) => new KeelsonError(messageOf(error))),
    ]);
    if (releaseMoved && (await afterWrite(() => this.#yieldToHelm(written)))) return { result: 'moved', after: before };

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
    const changes = this.intent.changes.filter((_, i) => !kept.has(undone[i]));
    if (noEffect) return { result: 'unneeded', after };
    const verification =
      this.baseline && id !== undefined ? { ...this.baseline, id, template: templateDigestOf(written) } : undefined;
    return { result: 'healed', changes, releaseMoved, after, id, verification };
  }

  // This write and the hand-back can follow a correction. Its preflight covers them, and they overwrite only what it wrote.

  /**
   * Reverts the part of a write that the release no longer wants, because Helm changed the release at the same time.
   * Returns whether there was such a part. It is safe to repeat.
   */
  async #yieldToHelm(written: JsonObject): Promise<boolean> {
    const { context, before } = this;
    const { object } = before;
    const { action } = this.intent;
    const stored = await findStored(context.cluster.client, context.release);
    const release =
      stored && !stored.head.status.startsWith('uninstall') ? await loadRelease(context.cluster, stored) : undefined;
    const declared = release?.objects.find(({ key }) => key === object.key)?.declarations.at(-1)?.body;
    if (declared) return before.state === 'compared' && this.#restoreAdopted(before, written, declared);

    // Helm would have left the object that this one replaced.
    const kept = action === 'recreate' && annotationOf(written, 'helm.sh/resource-policy') === 'keep';
    const mayBeDeclared = release !== undefined && release.problems.length > 0;
    if (action === 'update' || kept || mayBeDeclared || !mayBeDeleted(object.ref)) return false;
    const options = { uid: uidOf(written), propagation: 'Background' } as const;
    await this.writer.delete(servedResource(object), object.ref, options).catch((error: unknown) => {
      // Another object has the name by now.
      if (!hasStatus(error, 409)) throw error;
    });
    return true;
  }

  /**
   * Restores the edits that an upgrade has just taken into the chart. Such an upgrade finds nothing to write, so no
   * precondition stopped the correction.
   */
  async #restoreAdopted(inspection: Compared, written: JsonObject, declared: JsonObject): Promise<boolean> {
    const isAdopted = ({ path, before }: Overwritten): boolean => {
      const wanted = getAt(declared, path) ?? undefined;
      if (equal(wanted, getAt(inspection.declaration.body, path) ?? undefined)) return false;
      return wanted === undefined ? before === undefined : holdsAsWritten(wanted, before);
    };
    const adopted = overwrittenBy(inspection.live, written).filter(isAdopted);
    if (adopted.length === 0) return false;
    const live = await this.context.cluster.client.get(this.#resource, inspection.object.ref);
    if (!live || isTerminating(live)) return false;
    const changed = changedSince(live, adopted);
    const intact = adopted.filter((one) => !changed.includes(one));
    if (intact.length === 0) return false;
    await this.writer.replace(this.#resource, putBack(withoutManagedFields(live), intact));
    return true;
  }
}

function intentOf(inspection: Inspection, undone: readonly Finding[]): Intent {
  const { object } = inspection;
  if (inspection.state !== 'compared') {
    const target = ('target' in inspection && inspection.target) || object.declarations[0].body;
    return { ref: object.ref, action: 'create', changes: [missingChange(inspection)], target };
  }
  const { live, declaration, dryRun } = inspection;
  const target = correctionOf(inspection, undone);
  const ref = { ...object.ref, apiVersion: resourceFor(inspection).apiVersion };
  const update: Intent = { ref, action: 'update', changes: undone.map(changeOf), live, target };
  if (!(dryRun instanceof Error)) return update;
  return { ...update, action: 'recreate', target: replacementFor(target, declaration.body) };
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

/** The server validates and authorises a replacement before it finds that the old object still has its name. */
function throwUnlessTaken(error: unknown): void {
  if (hasStatus(error, 409) || (hasStatus(error, 422) && /already allocated/.test(error.serverMessage))) return;
  throw new KeelsonError(`It was not deleted, because its replacement would be refused: ${messageOf(error)}`);
}

function afterWrite<T>(step: () => Promise<T>): Promise<T> {
  return retryAfterWrite(step).catch((error: unknown) => {
    throw new KeelsonError(
      `It was written, but may no longer be what Helm wants. Compare it with "helm get manifest". ${messageOf(error)}`,
    );
  });
}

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
