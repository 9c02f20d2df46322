import { retry } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import { expectedFailure } from '../../common/errors.js';
import { describePath, fieldsOverlap } from '../../common/field-path.js';
import { equal, type JsonObject } from '../../common/json.js';
import { describeRef, isTerminating, objectKey, refOf, specVersionOf } from '../../common/object.js';
import { compare } from '../../drift/compare.js';
import { configUsesOf } from '../../drift/config-uses.js';
import { type Finding, fingerprintOf } from '../../drift/finding.js';
import { statusOf, templateDigestOf } from '../../drift/health/workload.js';
import { isInPodTemplate } from '../../drift/impact.js';
import { withoutManagedFields, writersOf } from '../../drift/managed-fields.js';
import { UNDO_MANAGER } from '../../drift/managers.js';
import { changedSince, contentOf, type Overwritten, putBack } from '../../drift/overwritten.js';
import { riskOf } from '../../drift/risk/risk.js';
import { buildTarget } from '../../drift/target.js';
import { hasStatus } from '../../kube/api-error.js';
import { PODS } from '../../kube/resource.js';
import type { ReleaseContext } from '../../release/context.js';
import { Exemptions } from '../../release/inspect/exemptions.js';
import { readLive } from '../../release/inspect/inspect.js';
import { type DeclaredObject, newestBodyOf, servedResource } from '../../release/release.js';
import type { Verification } from '../../release/state/careful-format.js';
import type { Change, JournalEntry } from '../../release/state/journal-format.js';
import { journalledWrite } from '../journalled-write.js';
import { preflight } from '../preflight.js';
import type { RolloutFailure } from './verify.js';

const MAX_ATTEMPTS = 6;
/** An edit that stood for no longer than this was healed before any pod could start on it. */
const AT_ONCE_MS = 2000;
const OBSERVED_WAIT = { attempts: 40, waitMs: 250 } as const;

/**
 * `reason` is the evidence for a heal that has been taken back, and otherwise says why it has not. A `refused` one may
 * work later, as after a pause. An `outdated` one does not apply to the workload as it is now.
 */
export interface TakeBack {
  readonly result: 'taken-back' | 'refused' | 'outdated';
  readonly reason: string;
  /** The ConfigMaps and Secrets whose heals have been taken back for the workload. */
  readonly configuration?: readonly DeclaredObject[];
}

const outdated = (reason: string): TakeBack => ({ result: 'outdated', reason });

/** One heal to take back. */
interface HealToReverse extends Pick<Verification, 'id' | 'template'> {
  readonly object: DeclaredObject;
  /** The changes to put back. The default is all. */
  readonly only?: readonly Change[];
  readonly evidence: string;
  /** The person whose command this is. */
  readonly user: string | undefined;
  readonly brokenTemplate?: string;
  /** Runs once it is sure that the write can be made, and before that. */
  first?(): Promise<void>;
}

/**
 * Takes back the heal of a workload. Before it come the heals of the ConfigMaps and Secrets on which its pods were running,
 * or the pods that come back would fail too. `user` is the person whose command this is.
 */
export async function takeBack(
  context: ReleaseContext,
  object: DeclaredObject,
  verification: Verification,
  { reason: evidence, pod }: RolloutFailure,
  user?: string,
): Promise<TakeBack> {
  const { id, template } = verification;
  const brokenTemplate = object.ref.kind === 'StatefulSet' ? pod?.template : undefined;
  const configuration: DeclaredObject[] = [];
  const remarks: string[] = [];
  const first = onFirstUse(async () => {
    for (const heal of await healsOfConfiguration(context, object, verification)) {
      const { result, reason } = await reverse(context, { ...heal, evidence, user }).catch(
        (error: unknown): TakeBack => ({ result: 'refused', reason: expectedFailure(error).message }),
      );
      const subject = `heal ${heal.id} of the ${describeRef(heal.object.ref)}, which it reads,`;
      if (result === 'taken-back') configuration.push(heal.object);
      remarks.push(`${subject} was ${result === 'taken-back' ? 'taken back too' : `not taken back (${reason})`}`);
    }
  });
  const outcome = await reverse(context, { object, id, template, evidence, user, brokenTemplate, first }).catch(
    // What has been taken back by then has to be told.
    (error: unknown): TakeBack | Promise<never> =>
      remarks.length > 0 ? { result: 'refused', reason: expectedFailure(error).message } : Promise.reject(error),
  );
  const problem =
    outcome.result === 'taken-back' && brokenTemplate && (await replaceBrokenPods(context, object, brokenTemplate));
  if (problem) remarks.push(problem);
  return { ...outcome, reason: [outcome.reason, ...remarks].join('; '), configuration };
}

/** Returns the heals, newest first, of changes that a workload's configuration had when its pods became ready. */
async function healsOfConfiguration(
  { store, release, options }: ReleaseContext,
  workload: DeclaredObject,
  { id: own, revision, readySince }: Verification,
): Promise<Pick<HealToReverse, 'id' | 'object' | 'only'>[]> {
  if (readySince === undefined) return [];
  const state = await store.read();
  const declared = newestBodyOf(workload);
  const hotfixed = putBack(declared, state.entry(own)?.overwritten ?? []);
  const read = new Set([declared, hotfixed].flatMap(configUsesOf).map(({ object }) => object));
  return state.entryIds.toReversed().flatMap((id) => {
    const entry = state.entry(id);
    const object = entry && release.objects.find(({ key }) => read.has(key) && key === objectKey(entry.object));
    if (!object || entry.revision !== revision || entry.action !== 'update' || entry.undoneAt || entry.wiped) return [];
    if (entry.manual && options.requester.purpose === 'watch') return [];
    const only = changesInUse(entry, readySince);
    return only.length > 0 ? { id, object, only } : [];
  });
}

/**
 * Picks the changes of a heal that pods which were ready at that time may have run on. A change has the time of its
 * tool's last write, so of several by one tool, any may be older.
 */
export function changesInUse({ at, changes }: Pick<JournalEntry, 'at' | 'changes'>, readySince: number): Change[] {
  const healedAt = Date.parse(at);
  const mayBeOlder = (one: Change): boolean =>
    changes.some((other) => other !== one && other.by === one.by && other.at === one.at);
  return changes.filter((one) => {
    const writtenAt = Date.parse(one.at ?? '');
    if (healedAt < readySince) return false;
    return writtenAt <= readySince ? writtenAt < healedAt : mayBeOlder(one) && healedAt - writtenAt > AT_ONCE_MS;
  });
}

/**
 * Puts back what one heal overwrote, apart from risks, and holds it. The holds are stored first, so that `watch` never
 * sees the change without them.
 */
async function reverse(
  context: ReleaseContext,
  { object, id, only, template, evidence, user, brokenTemplate, first }: HealToReverse,
): Promise<TakeBack> {
  const { store, held } = context;
  const entry = await store.entry(id);
  if (!entry || entry.undoneAt) return outdated(`Heal ${id} has been undone, or is no longer in the journal.`);
  const resource = servedResource(object);
  const reason = `its heal was taken back (${evidence})`;
  const attempt = async (): Promise<TakeBack> => {
    const live = await readLive(context, object);
    if (!live || isTerminating(live)) return outdated('It has been deleted since the heal.');
    const changed = changedSince(live, entry.overwritten);
    // The pods may be failing for that later change.
    if (changed.some(({ path }) => isInPodTemplate(path)) || (template && template !== templateDigestOf(live)))
      return outdated('Its pod template has changed again since the heal.');
    const isWanted = ({ path }: Overwritten): boolean =>
      only?.some(({ field }) => fieldsOverlap(field, describePath(path))) ?? true;
    const intact = entry.overwritten.filter((one) => !changed.includes(one) && isWanted(one));
    const whole = putBack(live, intact);
    const risks = await newRisksIn(context, object, live, whole);
    const target = withoutManagedFields(risks.length > 0 ? buildTarget(whole, risks, risks) : whole);
    if (equal(contentOf(target), contentOf(live)))
      return outdated(
        risks.length > 0 ? 'All that the heal overwrote is a risk.' : 'It has changed again since the heal.',
      );
    const approval = await preflight(context, { ref: object.ref, resource });
    if ('refusal' in approval) return { result: 'refused', reason: approval.refusal };
    const send = (dryRun: boolean): Promise<JsonObject> =>
      approval.writer.replace(resource, target, { fieldManager: UNDO_MANAGER, dryRun });
    // A write that the server would refuse must not leave holds behind.
    await send(true);
    await first?.();
    const generation = specVersionOf(live);
    const hold = { object: object.key, cause: 'taken-back', reason, generation, brokenTemplate } as const;
    const fields = (only ?? entry.changes).map(({ field }) => field);
    const stillHealed = entry.changes
      .map(({ field }) => field)
      .filter((field) => !fields.includes(field) || risks.some(({ at }) => describePath(at.path) === field));
    held.add(fields.map((field) => ({ ...hold, field })));
    await held.save();
    return journalledWrite(context, approval, {
      intent: {
        action: 'undo',
        id,
        entry: stillHealed.length > 0 ? { ...entry, stillHealed } : entry,
        user,
        takenBackFor: risks.length === 0 ? evidence : `${evidence}; its risks stay removed`,
      },
      send: () => send(false),
      readBack: async () => {
        const now = await readLive(context, object);
        const isWritten =
          now && specVersionOf(now) !== generation && writersOf(now).some(({ manager }) => manager === UNDO_MANAGER);
        return isWritten ? now : undefined;
      },
      followUp: async () => ({ result: 'taken-back', reason: evidence }),
    });
  };
  const outcome = await retry({ attempts: MAX_ATTEMPTS, on: (error) => hasStatus(error, 409) }, attempt);
  if (outcome.result !== 'taken-back') {
    // An attempt that ended in a conflict has stored holds for a write that was never made.
    held.end(object.key, (one) => one.reason === reason);
    await held.save();
  }
  return outcome;
}

/** Returns the risks that `target` has and `live` has not. */
async function newRisksIn(
  context: ReleaseContext,
  { ref, declarations: [{ body }] }: DeclaredObject,
  live: JsonObject,
  target: JsonObject,
): Promise<Finding[]> {
  const schema = await context.cluster.schemaOf(refOf(body));
  const { reachesBelow } = new Exemptions(context, ref, body, live);
  const present = new Set(compare(body, live, schema, reachesBelow).map(fingerprintOf));
  return compare(body, target, schema, reachesBelow)
    .filter((one) => !present.has(fingerprintOf(one)) && riskOf(one, body, target))
    .map((one): Finding => ({ ...one, verdict: { kind: 'drift' } }));
}

/**
 * Deletes the unready pods that have the template of the heal, since a StatefulSet waits for them for ever. It returns
 * what a person has to do if that fails.
 */
export async function replaceBrokenPods(
  context: ReleaseContext,
  object: DeclaredObject,
  template: string,
): Promise<string | undefined> {
  const obstacle = await deleteBrokenPods(context, object, template).catch((error) => expectedFailure(error).message);
  return obstacle && `delete the broken pod, which Keelson could not: ${obstacle}`;
}

async function deleteBrokenPods(
  context: ReleaseContext,
  object: DeclaredObject,
  template: string,
): Promise<string | undefined> {
  // Until the controller has seen the take-back, it would make the same pod again.
  const hasMovedOn = async (): Promise<boolean> => {
    const live = await readLive(context, object);
    return live !== undefined && statusOf(live).observed && statusOf(live).template !== template;
  };
  if (!(await retry({ ...OBSERVED_WAIT, until: Boolean }, hasMovedOn))) return 'its controller has not moved on.';
  const { pods = [] } = (await context.podsOf(object)) ?? {};
  for (const { name, uid } of pods.filter((pod) => pod.template === template && !pod.ready)) {
    const ref = { apiVersion: PODS.apiVersion, kind: PODS.kind, namespace: object.ref.namespace, name };
    // The workload's pause covers its pods.
    const approval = await preflight(context, { ref: object.ref, resource: PODS });
    if ('refusal' in approval) return approval.refusal;
    await approval.writer.delete(PODS, ref, { uid }).catch((error: unknown) => {
      // Another pod has the name by now.
      if (!hasStatus(error, 409)) throw error;
    });
  }
  return undefined;
}
