import type { Finding } from '../../drift/finding.js';
import { writersOf } from '../../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../../drift/managers.js';
import { hasMoved, ReleaseMovedError } from '../../helm/storage.js';
import { ApiError, hasStatus, isUnanswered } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import { describePath } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { resourceVersionOf } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { retry } from '../../util/retry.js';
import type { ReleaseContext } from '../context.js';
import { correctionOf, learnFromReply, resourceFor } from '../inspect/dry-run.js';
import { inspectAndRemember, readLive } from '../inspect/inspect.js';
import { changeOf, hasDrift, type Inspection, missing } from '../inspect/inspection.js';
import { servedResource } from '../release/release.js';
import { type Intent, openEntry } from '../state/journal.js';
import type { Change } from '../state/journal-format.js';
import type { State } from '../state/state-format.js';
import { handBack } from './hand-back.js';
import { checkReplacement, createWhenServed, recreate, replacementFor } from './recreate.js';
import { takeBack } from './take-back.js';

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

export interface Write {
  readonly intent: Intent;
  readonly undone: readonly Finding[];
  send(): Promise<JsonObject>;
  /** Throws if the server would refuse. */
  probe(): Promise<unknown>;
}

export function prepare(writer: KubeClient, inspection: Inspection, undone: readonly Finding[]): Write {
  const { object } = inspection;
  if (inspection.state !== 'compared') {
    const target = ('target' in inspection && inspection.target) || object.declarations[0].body;
    return {
      undone,
      intent: { ref: object.ref, action: 'create', changes: [missing(inspection)], target },
      send: () => createWhenServed(writer, servedResource(object), target),
      probe: () => writer.create(servedResource(object), target, { dryRun: true }),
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

/** Journals, writes once, verifies the reply, and hands ownership back. */
export async function write(
  context: ReleaseContext,
  writer: KubeClient,
  inspection: Inspection,
  { intent, undone, send }: Write,
  state: State,
  onWritten?: () => void,
): Promise<Outcome> {
  const entry = await openEntry(context, state, intent);
  const written = await send().catch(async (error: unknown) => {
    if (isUnanswered(error)) return writtenAfterAll(context, inspection, error);
    if (error instanceof ApiError) await entry.discard();
    throw error;
  });
  onWritten?.();

  const promised = inspection.state === 'compared' && inspection.dryRun !== undefined;
  const unchanged =
    inspection.state === 'compared'
      ? await learnFromReply(context, inspection, undone, written, promised ? 'changed' : 'all')
      : [];
  const noEffect = undone.length > 0 && unchanged.length === undone.length;
  const untouched = resourceVersionOf(written) === resourceVersionOf(intent.live);
  const reread = await inspectAndRemember(context, inspection.object, async () => written);
  const moved = persist(() => hasMoved(context.cluster.client, context.release.head.ref)).catch(unchecked);
  const returnOwnership = async (): Promise<Inspection> =>
    // Only a server-side upgrade needs it at once. After another, an outdated value in Helm's name would pass for admission's.
    context.release.head.serverSideApply || !(await moved) ? handBack(context, writer, reread) : reread;
  const [releaseMoved, after] = await Promise.all([
    moved,
    returnOwnership().catch((error: unknown) => new KeelsonError(messageOf(error))),
    untouched ? entry.discard() : entry.confirm(written),
  ]);
  const takenBack = (): Promise<boolean> =>
    persist(() => takeBack(context, writer, inspection, intent.action, written));
  if (releaseMoved && (await takenBack().catch(unchecked))) return { result: 'moved', after: inspection };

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
  const id = untouched ? undefined : entry.id;
  return noEffect ? { result: 'unneeded', after } : { result: 'healed', changes, releaseMoved, after, id };
}

/** Repeats a step that follows a write, beyond the client's own retries: no later pass knows that it is owed. */
function persist<T>(step: () => Promise<T>): Promise<T> {
  const on = (error: unknown): boolean =>
    isUnanswered(error) || hasStatus(error, 409, 429) || error instanceof ReleaseMovedError;
  return retry({ attempts: 5, waitMs: (attempt) => 100 * attempt, on }, step);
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
  const now = await inspectAndRemember(context, before.object, async () => live);
  if (now.state === 'error' || hasDrift(now)) throw error;
  return live;
}
