// Works out what drift an admission request would make in an object, and what `watch` would then do about it.

import { groupBy } from '../common/collections.js';
import { describePath, pointerOf, setAt } from '../common/field-path.js';
import { type JsonObject, numberAt, objectAt, stringAt } from '../common/json.js';
import { digestOf } from '../common/json-text.js';
import { isTerminating, refOf, resourceVersionOf } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { isReplicaCount } from '../drift/autoscaling.js';
import { optOutMarks } from '../drift/bookkeeping.js';
import { deletionTakesClaims, scalingTakesClaims } from '../drift/data-loss.js';
import { type Finding, fingerprintOf, isDrift, type RememberedCauses } from '../drift/finding.js';
import { FieldSet, writersOf } from '../drift/managed-fields.js';
import { mayBeDeleted } from '../drift/special-kinds.js';
import { claimOf } from '../helm/manifest.js';
import type { ReleaseContext } from '../release/context.js';
import { installerOf } from '../release/history.js';
import { Exemptions } from '../release/inspect/exemptions.js';
import { inspect, readLive } from '../release/inspect/inspect.js';
import { type Compared, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import type { DeclaredObject } from '../release/release.js';
import type { HeldChange } from '../release/state/careful-format.js';
import type { Change } from '../release/state/journal-format.js';
import { editsIn, holdsByField, rescuesAmong } from '../write/careful/changes.js';
import { claimantOf, claimChanges, refusalForClaimant } from '../write/other-releases.js';
import { FreshReads, findObjection, type SkippableCheck } from '../write/preflight.js';
import { predictRefusal } from '../write/refusal.js';
import { sortDrift } from '../write/sort-drift.js';
import type { Complaint } from './message.js';
import { accountOf, isPerson, managerOf } from './requester.js';
import type { AdmissionRequest } from './server.js';

/** What a write that has yet to happen will make of one object. */
export interface JudgedWrite {
  /** The object as it will be. */
  readonly after: Inspection;
  /** The `resourceVersion` that the write starts from. */
  readonly base: string;
  /** The differences that it brings, whatever their verdict. A deletion has none. */
  readonly brought: readonly Finding[];
  /** For those of them that stay another client's, their fingerprints before the write. */
  readonly amended?: ReadonlyMap<string, string>;
  readonly makesDrift: boolean;
  /** The opt-outs that a person sets with it, and that would take effect. */
  readonly optOuts: readonly Change[];
  /** True if the client may make these changes, but the server records no manager for a removal or a scale to zero. */
  readonly isAuthorUnrecorded?: boolean;
  /** True if it has Kubernetes delete data, which no heal brings back. */
  readonly losesData?: boolean;
  /** The holds that its changes have or will get, by their fields. A rescue is among them. */
  readonly held?: ReadonlyMap<string, HeldChange>;
  readonly reads: FreshReads;
}

/**
 * Inspects the object before and after a write. It returns undefined for a write that is the installer's or that cannot
 * be judged, and throws if an inspection fails.
 */
export async function judgeWrite(
  context: ReleaseContext,
  object: DeclaredObject,
  request: AdmissionRequest,
): Promise<JudgedWrite | undefined> {
  const { old, next } = request.subresource
    ? await objectsOfScale(context, object, request)
    : { old: request.oldObject, next: request.object };
  const present = old ?? next;
  if (!present || isTerminating(old)) return undefined;
  // In another version the engine would read the object, and so see nothing of the write.
  if (!object.declarations.some(({ body }) => body.apiVersion === present.apiVersion)) return undefined;
  if (next && (await isForAnotherRelease(context, request, old, next))) return undefined;
  const reads = new FreshReads(context);
  const losesData = next
    ? scalingTakesClaims(present, next)
    : !mayBeDeleted(object.ref) || deletionTakesClaims(present, request.options);
  const common = { base: resourceVersionOf(old), optOuts: optOutsOf(context, object, request), losesData, reads };

  async function judgeWith(stored: RememberedCauses): Promise<JudgedWrite | undefined> {
    const inspectAs = async (live: JsonObject | undefined): Promise<Inspection> => {
      const { inspection } = await inspect(context, object, async () => live, { stored });
      if (inspection.state === 'error') throw inspection.error;
      return inspection;
    };
    const after = await inspectAs(next);
    if (after.state !== 'compared') return { ...common, after, brought: [], makesDrift: hasDrift(after) };

    const manager = managerOf(request);
    if (manager === (await installerOf(context.release, old ?? after.live, context.installer)).manager)
      return undefined;
    if (after.findings.some((one) => isDrift(one) && one.by === manager)) await reads.sendAhead();
    const before = await inspectAs(old);
    const earlier = before.state === 'compared' ? before.findings : [];
    const brought = newDifferences(earlier, after.findings);
    const amended = amendedDifferences(earlier, brought, manager);
    const drift = brought.filter(isDrift);
    const isAuthorUnrecorded = manager !== undefined && drift.length > 0 && mayRemove(context, after, drift, manager);
    return { ...common, after, brought, amended, makesDrift: drift.length > 0, isAuthorUnrecorded };
  }

  // What the state remembers can only excuse a difference, and it is nearly always nothing.
  const first = await judgeWith({});
  const stored = context.state && first?.brought.some(isDrift) && (await reads.state()).remembered[object.key];
  const write = stored ? await judgeWith(stored) : first;
  if (!write?.makesDrift) return write;
  const rescues = await rescuesAmong(context, write.after, editsIn(write.after, write.brought), context.cluster.now());
  const held = [...holdsByField(context, write.after), ...rescues.map((one) => [one.field, one] as const)];
  return { ...write, held: new Map(held) };
}

/** Checks whether `watch` holds all the drift that a write makes, because of how it came about. */
export function isAllHeld({ after, brought, held, optOuts }: JudgedWrite): boolean {
  if (!held?.size || optOuts.length > 0) return false;
  return editsIn(after, brought.filter(isDrift)).every(({ field }) => held.has(field));
}

/** Asks the server whether the write is drift, since a watch can lag: Helm may be at work, or a pause or autoscaler new. */
export async function isStillDrift(
  context: ReleaseContext,
  { after, brought, optOuts, reads }: JudgedWrite,
  toRefuse: boolean,
): Promise<boolean> {
  const drift = brought.filter(isDrift);
  // An autoscaler excuses the write only if the replica count is all that it changes.
  const replicas = drift.length === 1 && optOuts.length === 0 ? drift.find(isReplicaCount) : undefined;
  const isEdit = after.state === 'compared';
  // A change of the policies, or a broken watch on them, must not let every edit through meanwhile.
  const skip: SkippableCheck[] = ['policies'];
  // The deletion of a namespace edits nothing, so an edit can spare the person that read.
  if (isEdit) skip.push('namespace');
  // Only a hook edits during an uninstall, so a mere warning of an edit can usually spare that read too.
  if (isEdit && !toRefuse && !context.release.head.hasPreDeleteHook) skip.push('uninstall');
  return !(await findObjection(context, { ref: after.object.ref, replicas, skip }, reads));
}

/** Says how much of the write's drift `watch` will heal and when, leaving aside annotations that name another release. */
export async function consequenceOf(
  context: ReleaseContext,
  write: JudgedWrite,
): Promise<Pick<Complaint, 'fate' | 'until'>> {
  const { after, brought, optOuts, held } = write;
  const claims = claimChanges(context, after, brought);
  const rest = brought.filter((finding) => isDrift(finding) && !claims.includes(finding));
  if (optOuts.length > 0 || (claims.length > 0 && rest.length === 0)) return { fate: 'stays' };
  if (isAllHeld(write))
    return { fate: [...(held?.values() ?? [])].some(({ cause }) => cause === 'rescue') ? 'rescue' : 'stays' };
  if (context.release.head.ref.status !== 'deployed' || (await predictRefusal(context, after, false)))
    return { fate: 'stays' };
  const spare = ({ at }: Finding): boolean => held?.has(describePath(at.path)) === true;
  const sorted = sortDrift(context, after, { byWatch: true, spare });
  if (after.state !== 'compared') return { fate: sorted.held ? 'stays' : 'undone', until: sorted.until };
  const undone = new Set([...sorted.undone, ...(sorted.delayed ?? [])]);
  // A risk is undone at once, so a time would mislead.
  const until = rest.some((finding) => sorted.undone.includes(finding)) ? undefined : sorted.until;
  if (rest.every((finding) => undone.has(finding))) return { fate: 'undone', until };
  return rest.some((finding) => undone.has(finding)) ? { fate: 'partly-undone', until } : { fate: 'stays' };
}

/** Returns the differences that a write brings. Old ones must not count against an unrelated edit, nor against a revert. */
function newDifferences(before: readonly Finding[], after: readonly Finding[]): Finding[] {
  if (before.length === 0) return [...after];
  const signatureOf = ({ at, type, actual, expected }: Finding): string => {
    // Positions are left out, since taking one item from a list moves those after it.
    const path = at.path.map((step) => (typeof step === 'string' ? step : (step.key ?? null)));
    return digestOf([path, type, actual ?? null, expected ?? null]);
  };
  const old = groupBy(before, signatureOf);
  return after.filter((finding) => !old.get(signatureOf(finding))?.pop());
}

/**
 * Finds the differences that a write only amends, and that stay another client's: a field set inside an added container, or a
 * value written back in another spelling. It gives each one's fingerprint before the write, by the one after it.
 */
function amendedDifferences(
  before: readonly Finding[],
  brought: readonly Finding[],
  manager: string | undefined,
): Map<string, string> {
  const others = brought.filter(({ by }) => manager !== undefined && by !== undefined && by !== manager);
  const old = new Map(others.length > 0 ? before.map((one) => [describePath(one.at.path), one]) : []);
  return new Map(
    others.flatMap((finding) => {
      const earlier = old.get(describePath(finding.at.path));
      return earlier && earlier.by === finding.by ? [[fingerprintOf(finding), fingerprintOf(earlier)]] : [];
    }),
  );
}

/**
 * Gives the opt-out labels and annotations that a write sets. Changing the case of a value counts too: it takes the opt-out
 * over from a controller, and so widens it to the whole object.
 */
export function optOutsSetBy(old: JsonObject | undefined, next: JsonObject | undefined): Change[] {
  return optOutMarks(next).flatMap(({ section, key }): Change | [] => {
    const path = ['metadata', section, key];
    const [expected, actual] = [stringAt(old, ...path), stringAt(next, ...path)];
    if (actual === expected) return [];
    const type = expected === undefined ? 'added' : 'changed';
    return { path: pointerOf(path), field: describePath(path), type, expected, actual };
  });
}

/** Gives the object as a write to its scale subresource will leave it. The server records no manager for a zero. */
function scaled(live: JsonObject, path: readonly string[], replicas: number, writer: JsonObject): JsonObject {
  const keys = path.map((name) => `f:${name}`);
  const others = writersOf(live).map(({ entry, fields }) => ({
    ...objectAt(entry),
    fieldsV1: FieldSet.of([...fields.members()].filter((member) => String(member) !== String(keys))).toJson(),
  }));
  const own = { ...writer, operation: 'Update', subresource: 'scale', fieldsV1: FieldSet.of([keys]).toJson() };
  const managedFields = replicas === 0 ? others : [...others, own];
  return { ...setAt(live, path, replicas), metadata: { ...objectAt(live, 'metadata'), managedFields } };
}

/** Checks whether the write is to another release's object, or is that release's installer taking it over. */
async function isForAnotherRelease(
  context: ReleaseContext,
  request: AdmissionRequest,
  old: JsonObject | undefined,
  next: JsonObject,
): Promise<boolean> {
  if (!claimantOf(context, next)) return false;
  // A person's change of the annotations is judged by the release that had the object, whichever they name next.
  const isByHand = isPerson(request, context.settings.manualManagers);
  const claimed = old && isByHand && claimOf(old).name !== undefined ? old : next;
  return (await refusalForClaimant(context, claimed)) !== undefined;
}

/** An opt-out changes nothing where policies heed none, or where the whole object is left alone anyway. */
function optOutsOf(
  context: ReleaseContext,
  { ref, declarations }: DeclaredObject,
  request: AdmissionRequest,
): Change[] {
  const { allowOptOut, manualManagers } = context.settings;
  const optOuts = allowOptOut ? optOutsSetBy(request.oldObject, request.object) : [];
  if (optOuts.length === 0 || !isPerson(request, manualManagers)) return [];
  return new Exemptions(context, ref, declarations[0].body, undefined).covering([]) ? [] : optOuts;
}

/** Checks whether no finding has an author, and an ignore rule or a shared field gives each field to this manager. */
function mayRemove(context: ReleaseContext, after: Compared, drift: readonly Finding[], manager: string): boolean {
  const { covering, shared } = new Exemptions(context, after.object.ref, after.declaration.body, after.live);
  return drift.every(
    (finding) =>
      finding.by === undefined &&
      (covering(finding.at.path, manager) !== undefined ||
        shared.fitting(finding).some((fit) => fit.allows(manager, 'manual'))),
  );
}

/** Returns the object before and after a write to its scale. That request holds only the count, and seldom a manager. */
async function objectsOfScale(
  context: ReleaseContext,
  object: DeclaredObject,
  request: AdmissionRequest,
): Promise<{ old?: JsonObject; next?: JsonObject }> {
  const [was, replicas = 0] = [request.oldObject, request.object].map((one) => numberAt(one, 'spec', 'replicas') ?? 0);
  const old = was === replicas ? undefined : await readLive(context, object);
  if (!old) return {};
  const { replicasPath } = await context.cluster.schemaOf(refOf(old));
  const manager = managerOf(request) ?? accountOf(request) ?? 'kubectl';
  return { old, next: scaled(old, replicasPath, replicas, { manager, time: formatTime(context.cluster.now()) }) };
}
