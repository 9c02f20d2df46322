import { groupBy } from '../common/collections.js';
import { describePath } from '../common/field-path.js';
import { matchesAnyGlob } from '../common/matching.js';
import { groupOf, isTerminating, type ObjectRef, refOf, resourceVersionOf, uidOf } from '../common/object.js';
import { fingerprintOf, holdOn, isDrift } from '../drift/finding.js';
import { claimOf, isHook } from '../helm/manifest.js';
import type { ReleaseId, StoredRelease } from '../helm/revision-ref.js';
import { NAMESPACES, type Resource, type Target } from '../kube/resource.js';
import type { AdmissionMode } from '../policy/policy.js';
import type { ReleaseContext } from '../release/context.js';
import { inspect } from '../release/inspect/inspect.js';
import { changeOf, hasDrift, type Inspection, missingChange } from '../release/inspect/inspection.js';
import { DELETION } from '../release/inspect/observations.js';
import type { DeclaredObject } from '../release/release.js';
import type { ControllerEventBus, GuardedReleaseId } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { claimChanges } from '../write/other-releases.js';
import { FreshReads } from '../write/preflight.js';
import type { HelmTarget } from './helm-runs.js';
import { consequenceOf, isAllHeld, isStillDrift, type JudgedWrite, judgeWrite } from './judge-write.js';
import { describeObjection } from './message.js';
import { holdsOthers, isDeletedForAnother, isInfrastructure, isPerson, showsPersonsTool } from './requester.js';
import type { AdmissionAnswer, AdmissionRequest } from './server.js';

const ALLOWED: AdmissionAnswer = { allowed: true };

/** What the webhook needs from the guard of one object. */
interface GuardedObject {
  readonly object: DeclaredObject;
  readonly state: { readonly checked: boolean; readonly withheld: boolean };
  readonly scope: {
    readonly context: ReleaseContext;
    readonly subject: GuardedReleaseId;
    readonly redactor: Redactor;
    readonly events: ControllerEventBus;
  };
  /** Resolves once the redactor knows every Secret value that these findings could show. */
  readyToShow(inspection: Inspection): Promise<void>;
}

/** What the webhook needs from the guard of the cluster. */
export interface GuardedCluster {
  /** False while what the guard knows may be out of date. No write is judged then. */
  readonly current: boolean;
  readonly kinds: {
    /** The kinds that releases use. */
    readonly resources: Resource[];
    guardsOf(group: string, plural: string, place: Target): GuardedObject[];
    guardsWhere(wanted: (resource: Resource, ref: ObjectRef) => boolean): GuardedObject[];
  };
  readonly storage: { readonly releases: StoredRelease[] };
  helmTargetOf(release: ReleaseId): HelmTarget | undefined;
}

/** A write that makes drift in one release, or opts out of it. `whole` says that it deletes what holds its objects. */
interface DriftingWrite extends JudgedWrite {
  readonly guard: GuardedObject;
  readonly whole?: boolean;
}

/** Answers one admission request from what the guards know. In doubt it allows. `signal` aborts once an answer is too late. */
export async function review(
  cluster: GuardedCluster,
  request: AdmissionRequest,
  defaultMode: AdmissionMode,
  signal: AbortSignal,
): Promise<AdmissionAnswer> {
  const subject = request.oldObject ?? request.object;
  if (!subject) return ALLOWED;
  const declaring = cluster.kinds.guardsOf(request.group, request.plural, refOf(subject));
  const guards = declaring.filter(isTrusted);
  if (isInfrastructure(request)) {
    for (const guard of guards) noteExpectedWrite(guard, request);
    return ALLOWED;
  }
  const judge = async (guard: GuardedObject): Promise<JudgedWrite | undefined> => {
    const { context } = guard.scope;
    const write = await judgeWrite(context, guard.object, request);
    if (request.operation !== 'DELETE' || !write?.makesDrift) return write;
    const others = declaring.filter((other) => other !== guard).map(({ scope }) => scope.context);
    return { ...write, makesDrift: !(await isDeletedForAnother(context, subject, others, cluster.storage.releases)) };
  };
  const judged = await Promise.all(guards.map(async (guard) => ({ guard, write: await judge(guard) })));
  const writes =
    guards.length > 0
      ? judged.flatMap(({ guard, write }) => (write?.makesDrift || write?.optOuts.length ? { ...write, guard } : []))
      : await cascadeOf(cluster, request);
  const byLevel = groupBy(writes, (write) => levelOf(write, request, defaultMode));
  const answer = await answerTo(byLevel, request, signal);
  if (answer.allowed || signal.aborted) for (const { guard, write } of judged) noteExpectedWrite(guard, request, write);
  return answer;
}

/** Returns the releases that declare the object which a request deletes or changes, and may be believed. */
export function releasesDeclaring(
  { kinds }: GuardedCluster,
  { group, plural, oldObject }: AdmissionRequest,
): ReleaseId[] {
  const guards = oldObject ? kinds.guardsOf(group, plural, refOf(oldObject)) : [];
  return guards.filter(isTrusted).map(({ scope }) => scope.subject);
}

/** A forged release can name any object, and must not get to refuse writes to it. */
function isTrusted({ state, scope }: GuardedObject): boolean {
  return state.checked && !state.withheld && scope.context.permit.mode !== 'off';
}

/** Remembers who makes this write, so that the drift can name its user when the watch sees it. */
function noteExpectedWrite({ object, scope }: GuardedObject, request: AdmissionRequest, write?: JudgedWrite): void {
  if (request.dryRun) return;
  const brings = request.operation === 'DELETE' ? [DELETION] : (write?.brought ?? []).map(fingerprintOf);
  // A deletion that is spared needs no verdict to name its user. One that only repeats another names nobody.
  const isNamed = write !== undefined || (request.operation === 'DELETE' && !isTerminating(request.oldObject));
  const base = write?.base ?? resourceVersionOf(request.oldObject);
  const user = isNamed ? request.user : undefined;
  const { users, cluster } = scope.context;
  users.expect(object.key, { user, base, brings, amends: write?.amended, at: cluster.now() });
}

/** Deleting a Namespace or a CRD deletes what releases have in it. One that Helm made is left to its own release. */
async function cascadeOf({ kinds }: GuardedCluster, request: AdmissionRequest): Promise<DriftingWrite[]> {
  const old = request.oldObject;
  if (!old || request.operation !== 'DELETE' || !holdsOthers(request) || isTerminating(old)) return [];
  if (claimOf(old).name !== undefined || isHook(old)) return [];
  const { name } = refOf(old);
  const guards = kinds.guardsWhere(({ apiVersion, plural }, { namespace }) =>
    request.plural === NAMESPACES.plural ? namespace === name : `${plural}.${groupOf(apiVersion)}` === name,
  );
  const writes: DriftingWrite[] = [];
  for (const [context, own] of groupBy(guards.filter(isTrusted), ({ scope }) => scope.context))
    for (const guard of own) {
      const { inspection: after } = await inspect(context, guard.object, async () => undefined);
      if (!hasDrift(after)) continue;
      const write = { after, base: '', brought: [], makesDrift: true, optOuts: [], reads: new FreshReads(context) };
      writes.push({ ...write, guard, whole: true });
      break;
    }
  return writes;
}

function levelOf(write: DriftingWrite, request: AdmissionRequest, defaultMode: AdmissionMode): AdmissionMode {
  const { settings } = write.guard.scope.context;
  const { mode = defaultMode, allow } = settings.admission;
  const isAllowed = [request.user, ...request.groups].some((name) => matchesAnyGlob(allow, name));
  // A policy that cannot be used may have allowed it. Helm's dry run of an upgrade deletes with no pending revision.
  const inDoubt = settings.invalid || settings.unreadable || (request.dryRun && request.operation === 'DELETE');
  const drift = write.brought.filter(isDrift);
  const isNeverDenied =
    write.optOuts.length === 0 &&
    drift.length > 0 &&
    (write.isAuthorUnrecorded || drift.every((finding) => holdOn(finding)?.neverDenied));
  // A refused controller stalls and tries again, so its write is healed instead, unless no heal could bring the data back.
  const isIrreversible = request.operation === 'DELETE' && (write.whole || write.losesData);
  const isProgram = !isIrreversible && !isPerson(request, settings.manualManagers);
  const isSpared = isProgram || isAllowed || inDoubt || isNeverDenied || (isAllHeld(write) && !write.losesData);
  return mode === 'deny' && isSpared ? 'warn' : mode;
}

/** Answers with one message, for the release that is strictest. */
async function answerTo(
  byLevel: ReadonlyMap<AdmissionMode, readonly DriftingWrite[]>,
  request: AdmissionRequest,
  signal: AbortSignal,
): Promise<AdmissionAnswer> {
  for (const level of ['deny', 'warn'] as const)
    for (const write of byLevel.get(level) ?? []) {
      const { guard, whole } = write;
      const { context, subject, redactor } = guard.scope;
      const [drifts, consequence] = await Promise.all([
        isStillDrift(context, write, level === 'deny'),
        whole || level === 'deny' ? undefined : consequenceOf(context, write),
      ]);
      if (signal.aborted) return ALLOWED;
      if (!drifts) continue;
      const drift = write.brought.filter(isDrift);
      const outcome = consequence ?? ({ fate: level === 'deny' ? 'denied' : 'stays' } as const);
      const claims = claimChanges(context, write.after, drift);
      const fields = drift.filter((one) => !claims.includes(one)).map(({ at }) => redactor.name(describePath(at.path)));
      const optsOut = write.optOuts.length > 0;
      const mayBeProgram = !showsPersonsTool(request, context.settings.manualManagers);
      const object = whole ? undefined : guard.object.ref;
      const effects = { fields, optsOut, movesObject: claims.length > 0, losesData: write.losesData };
      const message = describeObjection({ release: subject, object, ...effects, mayBeProgram, ...outcome });
      if (level === 'deny' && !request.dryRun) void announceDenial(write, request);
      return { allowed: level === 'warn', message };
    }
  return ALLOWED;
}

/** The answer does not wait for this, since masking may need to read earlier revisions. */
async function announceDenial(write: DriftingWrite, { user, oldObject }: AdmissionRequest): Promise<void> {
  const { guard, whole } = write;
  const { subject, redactor, events } = guard.scope;
  const { ref } = guard.object;
  await guard.readyToShow(write.after);
  if (write.after.state === 'compared') redactor.learnFrom(ref, write.after.live);
  const drift = [
    ...write.optOuts.map((change) => redactor.change(ref, change)),
    ...write.brought.filter(isDrift).map((finding) => redactor.change(ref, changeOf(finding), finding.at.path)),
  ];
  if (drift.length === 0) drift.push(redactor.change(ref, missingChange(write.after)));
  const changes = drift.map((change) => ({ ...change, user }));
  const object = { ...ref, uid: whole ? undefined : uidOf(oldObject) };
  const holder = whole && oldObject ? refOf(oldObject) : undefined;
  events.emit({ kind: 'denied', subject, object, changes, user, holder });
}
