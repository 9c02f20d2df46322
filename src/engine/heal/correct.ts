import { isReplicaCount, judgeReplicas } from '../../drift/autoscaling.js';
import { type Finding, isDrift } from '../../drift/finding.js';
import { writersOf } from '../../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../../drift/managers.js';
import { hasMoved } from '../../helm/storage.js';
import { ApiError, hasStatus, isUnanswered } from '../../kube/api-error.js';
import { NAMESPACES } from '../../kube/resource.js';
import { describePath } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { isTerminating, resourceVersionOf } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { unlessForbidden } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import { autoscalerFor } from '../inspect/autoscalers.js';
import { confirmDrift, correctionOf, learnFromReply, resourceFor } from '../inspect/dry-run.js';
import { inspect, readLive } from '../inspect/inspect.js';
import { changeOf, hasDrift, type Inspection, MISSING } from '../inspect/inspection.js';
import { servedResource } from '../release/release.js';
import { assertNotPaused, type Intent, Overtaken, openEntry, POLICIES_CHANGED } from '../state/journal.js';
import type { Change, State } from '../state/state-format.js';
import { handBack } from './hand-back.js';
import { heldForAPerson } from './holds.js';
import { persist } from './persist.js';
import { checkReplacement, createWhenServed, recreate, replacementFor } from './recreate.js';
import { explainRejection, needsRecreating, refusalOf } from './refusal.js';
import { takeBack } from './take-back.js';

const MAX_ATTEMPTS = 6;

export interface CorrectionOptions {
  readonly recreate: boolean;
  /** True if a person asked for it, so that drift which waits for one is corrected too. */
  readonly attended?: boolean;
  /** Tries the write as a dry run first, so that a retry which fails again leaves nothing in the journal. */
  readonly probe?: boolean;
  /** Drift to leave as it is. */
  spare?(finding: Finding): boolean;
  /** Called as soon as the server has taken the correction. */
  onWritten?(): void;
}

/** `after` is the object as last seen. */
export type Outcome = { readonly after: Inspection } & (
  | { readonly result: 'healed'; readonly changes: readonly Change[]; readonly releaseMoved: boolean }
  | { readonly result: 'handed-back' | 'unneeded' | 'moved' }
  | {
      readonly result: 'refused' | 'failed';
      readonly reason: string /** True if a fresh look would judge it otherwise. */;
      readonly stale?: boolean;
    }
);

interface Write {
  readonly intent: Intent;
  readonly undone: readonly Finding[];
  send(): Promise<JsonObject>;
  /** Throws if the server would refuse. */
  probe(): Promise<unknown>;
}

/** Puts one object right: confirm the release, journal, write once, verify, hand ownership back. */
export async function correct(
  context: ReleaseContext,
  first: Inspection,
  options: CorrectionOptions,
): Promise<Outcome> {
  let inspection = first;
  for (let attempt = 1; ; attempt++) {
    try {
      return await attemptCorrection(context, inspection, options);
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      if (error instanceof Overtaken)
        return { result: 'refused', reason: error.message, stale: true, after: inspection };
      const { ref } = inspection.object;
      if (
        options.recreate &&
        inspection.state === 'compared' &&
        !(inspection.dryRun instanceof Error) &&
        needsRecreating(error, ref)
      ) {
        inspection = { ...inspection, dryRun: error };
        continue;
      }
      const overtaken = hasStatus(error, 409) || (inspection.state === 'compared' && hasStatus(error, 404));
      if (!overtaken || attempt >= MAX_ATTEMPTS)
        return { result: 'failed', reason: explainRejection(error, ref), after: inspection };
      const confirmed = inspection.state === 'compared' && inspection.dryRun !== undefined;
      inspection = await inspect(context, inspection.object);
      if (confirmed) inspection = await confirmDrift(context, inspection);
    }
  }
}

async function attemptCorrection(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions,
): Promise<Outcome> {
  if (inspection.state === 'error') return { result: 'failed', reason: messageOf(inspection.error), after: inspection };
  const { undone, waiting } = chooseFindings(inspection, options);
  const writes = inspection.state === 'compared' ? undone.length > 0 : hasDrift(inspection);
  if (!writes && !(inspection.state === 'compared' && inspection.handBack))
    return waiting
      ? { result: 'refused', reason: waiting, after: inspection }
      : { result: 'unneeded', after: inspection };
  const reason = await refusalOf(context, inspection, options.recreate);
  if (reason) return { result: 'refused', reason, after: inspection };

  const { client } = context.cluster;
  const { namespace } = inspection.object.ref;
  // The object was read before this, and Helm marks the release before it touches an object.
  const scales = inspection.state === 'compared' && undone.find(isReplicaCount);
  const [moved, home, state, autoscaler, settingsHold] = await Promise.all([
    hasMoved(client, context.release.head.ref),
    namespace === undefined
      ? undefined
      : unlessForbidden(client.get(NAMESPACES, { name: namespace }, { metadataOnly: true })),
    context.store.read(),
    scales ? autoscalerFor(context, inspection.object.ref, true) : undefined,
    context.settingsHold(),
  ]);
  if (moved) return { result: 'moved', after: inspection };
  if (!settingsHold) throw new Overtaken(POLICIES_CHANGED);
  if (scales && autoscaler && judgeReplicas(scales, autoscaler, scales.by !== undefined)?.kind === 'exempt') {
    throw new Overtaken(
      `${autoscaler.kind} ${autoscaler.name} has just taken over its replicas. Heal again for any other drift.`,
    );
  }
  assertNotPaused(context, state, inspection.object.ref);
  if (isTerminating(home))
    return {
      result: 'refused',
      reason: `The namespace ${namespace} is being deleted. Install the release again once it is gone.`,
      after: inspection,
    };
  if (!writes) return { result: 'handed-back', after: await handBack(context, inspection) };
  const prepared = prepare(context, inspection, undone);
  if (options.probe || prepared.intent.action === 'recreate') await prepared.probe();
  return write(context, inspection, prepared, state, options);
}

/** The drift to correct now, and why some of the rest waits for a person, if it does. */
function chooseFindings(inspection: Inspection, options: CorrectionOptions): { undone: Finding[]; waiting?: string } {
  if (inspection.state !== 'compared') return { undone: [] };
  const drift = inspection.findings.filter((one) => isDrift(one) && !options.spare?.(one));
  if (options.attended || drift.length === 0) return { undone: drift };
  const held = heldForAPerson(inspection, drift);
  const [reason] = held.values();
  return {
    undone: drift.filter((one) => !held.has(one)),
    waiting: reason && `${reason} That waits for a person: run "keelson heal", or "keelson keep" to keep it.`,
  };
}

function prepare(context: ReleaseContext, inspection: Inspection, undone: readonly Finding[]): Write {
  const { writer } = context;
  const { object } = inspection;
  if (inspection.state !== 'compared') {
    const target = object.declarations[0].body;
    return {
      undone,
      intent: { ref: object.ref, action: 'create', changes: [MISSING], target },
      send: () => createWhenServed(writer, servedResource(object), target),
      probe: () => writer.create(servedResource(object), target, { dryRun: true }),
    };
  }
  const { live, declaration, dryRun } = inspection;
  const resource = resourceFor(inspection);
  const target = correctionOf(inspection, undone);
  const intent = {
    ref: { ...object.ref, apiVersion: resource.apiVersion },
    changes: undone.map(changeOf),
    live,
    target,
  };
  if (!(dryRun instanceof Error))
    return {
      undone,
      intent: { ...intent, action: 'update' },
      send: () => writer.replace(resource, target),
      probe: () => writer.replace(resource, target, { dryRun: true }),
    };
  const replacement = replacementFor(target, declaration.body);
  return {
    undone,
    intent: { ...intent, action: 'recreate', target: replacement },
    send: () => recreate(writer, resource, live, replacement),
    probe: () => checkReplacement(writer, resource, replacement),
  };
}

async function write(
  context: ReleaseContext,
  inspection: Inspection,
  { intent, undone, send }: Write,
  state: State,
  options: CorrectionOptions,
): Promise<Outcome> {
  const entry = await openEntry(context, state, intent);
  const written = await send().catch(async (error: unknown) => {
    if (isUnanswered(error)) return writtenAfterAll(context, inspection, error);
    if (error instanceof ApiError) await entry.discard();
    throw error;
  });
  options.onWritten?.();

  const promised = inspection.state === 'compared' && inspection.dryRun !== undefined;
  const unchanged =
    inspection.state === 'compared'
      ? await learnFromReply(context, inspection, undone, written, promised ? 'changed' : 'all')
      : [];
  const noEffect = undone.length > 0 && unchanged.length === undone.length;
  const untouched = resourceVersionOf(written) === resourceVersionOf(intent.live);
  const reread = await inspect(context, inspection.object, async () => written);
  const moved = persist(() => hasMoved(context.cluster.client, context.release.head.ref)).catch(unchecked);
  const returnOwnership = async (): Promise<Inspection> =>
    // Only a server-side upgrade needs it at once. After another, an outdated value in Helm's name would pass for admission's.
    context.release.head.serverSideApply || !(await moved) ? handBack(context, reread) : reread;
  const [releaseMoved, after] = await Promise.all([
    moved,
    returnOwnership().catch((error: unknown) => new KeelsonError(messageOf(error))),
    untouched ? entry.discard() : entry.confirm(written),
  ]);
  if (releaseMoved && (await persist(() => takeBack(context, inspection, intent.action, written)).catch(unchecked)))
    return { result: 'moved', after: inspection };

  if (after instanceof KeelsonError) {
    return {
      result: 'failed',
      after: reread,
      reason: `Its values are restored, but the next Helm 4 upgrade may conflict until it is healed again: ${after.message}`,
    };
  }
  if (promised && unchanged.length > 0) {
    const fields = unchanged.map(({ at }) => describePath(at.path)).join(', ');
    return {
      result: 'failed',
      after,
      reason: `The server took the write but kept ${fields}. Look for a mutating webhook, or add an ignore rule.`,
    };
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

/** A write whose reply was lost may still have happened. */
async function writtenAfterAll(context: ReleaseContext, before: Inspection, error: unknown): Promise<JsonObject> {
  const live = await persist(() => readLive(context, before.object));
  if (!live) throw error;
  if (before.state !== 'compared') {
    if (writersOf(live).some(({ manager }) => manager === KEELSON_MANAGER)) return live;
    throw error;
  }
  if (resourceVersionOf(live) === resourceVersionOf(before.live)) throw error;
  const now = await inspect(context, before.object, async () => live);
  if (now.state === 'error' || hasDrift(now)) throw error;
  return live;
}
