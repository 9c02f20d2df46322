// This folder compares one live object with what its release declares. `inspect` below gathers the facts that the pure
// code in `drift/` needs for its verdicts, and returns an `Inspection`. `dry-run.ts` then confirms the drift with the
// server, and `observations.ts` keeps what later inspections need.

import { KeelsonError } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { createdAtOf, generationOf, isTerminating, refOf, resourceVersionOf } from '../../common/object.js';
import { Authorship } from '../../drift/authorship.js';
import { type Autoscaler, isReplicaCount } from '../../drift/autoscaling.js';
import { compare, type Difference } from '../../drift/compare.js';
import { exempt, type Finding, isDriftUnlessPaused, isShared, type RememberedCauses } from '../../drift/finding.js';
import { planHandBack } from '../../drift/hand-back.js';
import { type JudgeContext, judge } from '../../drift/judge.js';
import { KnownDrift } from '../../drift/known-drift.js';
import type { Writer } from '../../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../../drift/managers.js';
import type { Cursor } from '../../drift/schema.js';
import { deletesItself, isCustom, nelmMayLeaveAbsent } from '../../drift/special-kinds.js';
import type { RevisionTimes } from '../../drift/timing.js';
import { holdsAsWritten } from '../../drift/untouched.js';
import { narrow } from '../chosen.js';
import type { ReleaseContext } from '../context.js';
import { installerOf } from '../history.js';
import { type Declaration, type DeclaredObject, servedResource } from '../release.js';
import { readDriftSeenByWatch } from '../state/stored-observations.js';
import { autoscalerFor } from './autoscalers.js';
import { addHolds, deferToControllers } from './controller-fields.js';
import { Exemptions } from './exemptions.js';
import { type Compared, distance, type Inspection } from './inspection.js';
import { holdHookRemovals, leftoversIn, mayHoldLeftovers } from './leftovers.js';
import type { Observation } from './observations.js';
import { exemptRepairs, judgeRemoval } from './repairs.js';

/** An admission review keeps a person waiting, so it neither plans a hand-back nor reads the release's state. */
interface ReviewOptions {
  /** What the release's state remembers of the object. */
  readonly stored: RememberedCauses;
}
type Read = () => Promise<JsonObject | undefined>;

/** The comparison with one declaration, and what later inspections need of it. */
type Result = Observation & { readonly inspection: Inspection };

/** Compares one object with its declaration. It needs only read rights, changes nothing, and returns errors as results. */
export async function inspect(
  context: ReleaseContext,
  object: DeclaredObject,
  read: Read,
  review?: ReviewOptions,
): Promise<{ inspection: Inspection; observations: readonly Observation[] }> {
  async function compareWithEach(live: JsonObject): Promise<Result[]> {
    const results: Result[] = [];
    for (const declaration of object.declarations) {
      const { resource } = declaration;
      if (resource instanceof KeelsonError) continue;
      const inVersion =
        resource.apiVersion === live.apiVersion ? live : await context.cluster.client.get(resource, object.ref);
      results.push(
        inVersion ? await compareWith(context, object, declaration, inVersion, review) : await absent(context, object),
      );
    }
    return results;
  }

  try {
    const live = await read();
    const results = live && !isTerminating(live) ? await compareWithEach(live) : [await absent(context, object, live)];
    const [closest] = results.sort((a, b) => distance(a.inspection) - distance(b.inspection));
    if (!closest) throw object.declarations[0].resource;
    // The closest comes last, so that what it saw is what is kept of the object.
    return { inspection: await addHolds(context, closest.inspection), observations: results.toReversed() };
  } catch (error) {
    return { inspection: { state: 'error', object, error }, observations: [] };
  }
}

/** Inspects an object, and keeps the observations in the context for the next inspection. */
export async function inspectAndRemember(
  context: ReleaseContext,
  object: DeclaredObject,
  read: Read = () => readLive(context, object),
): Promise<Inspection> {
  const { inspection, observations } = await inspect(context, object, async () => {
    const live = await read();
    if (live) context.seen.noteClaim(object.key, live);
    return live;
  });
  context.seen.note(object.key, observations);
  const held = await holdHookRemovals(context, inspection);
  return narrow(context.users.name(held, context.cluster.now()), context.chosen);
}

/** Reads the live object, or returns undefined if it is missing. */
export function readLive({ cluster }: ReleaseContext, object: DeclaredObject): Promise<JsonObject | undefined> {
  return cluster.client.get(servedResource(object), object.ref);
}

async function absent(context: ReleaseContext, object: DeclaredObject, live?: JsonObject): Promise<Result> {
  const [declaration] = object.declarations;
  const { covering, usedRules } = new Exemptions(context, object.ref, declaration.body, live);
  const reason = whyMayBeAbsent(object, declaration.body);
  const excuse = reason ? exempt('bookkeeping', reason) : (covering([]) ?? (await judgeRemoval(context, object.ref)));
  const verdict = excuse ?? { kind: 'drift' as const };
  const inspection: Inspection = { state: live ? 'terminating' : 'missing', object, verdict };
  return { inspection, declaration, usedRules, knownDrift: KnownDrift.of([]) };
}

function whyMayBeAbsent({ ref, required }: DeclaredObject, declared: JsonObject): string | undefined {
  if (!required) return 'a revision in force does without it';
  const nelmAnnotation = nelmMayLeaveAbsent(declared);
  if (nelmAnnotation) return `${nelmAnnotation} lets it be absent`;
  return deletesItself(ref, declared) ? 'a Job with a TTL deletes itself' : undefined;
}

async function compareWith(
  context: ReleaseContext,
  object: DeclaredObject,
  declaration: Declaration,
  live: JsonObject,
  review: ReviewOptions | undefined,
  seenByWatch?: KnownDrift,
): Promise<Result> {
  const { cluster, release, settings, seen } = context;
  const { body: declared, revision } = declaration;
  const exemptions = new Exemptions(context, object.ref, declared, live);
  const authorship = new Authorship(live, await installerOf(release, live, context.installer), settings.manualManagers);
  const tracked = authorship.writers.some((writer) => writer.subresource !== 'status');
  const onlyInstaller = tracked && authorship.otherWriters.length === 0;
  const untouched: Inspection = {
    state: 'untouched',
    object,
    resourceVersion: resourceVersionOf(live),
    generation: generationOf(live),
  };
  const found = (inspection: Inspection, findings: readonly Finding[]): Result => {
    return { inspection, declaration, findings, usedRules: exemptions.usedRules, knownDrift: KnownDrift.of(findings) };
  };
  // Scaling to zero leaves no trace in `managedFields`.
  const atZero = holdsAsWritten({ spec: { replicas: 0 } }, live);
  if (onlyInstaller && !atZero && holdsAsWritten(declared, live) && !mayHoldLeftovers(release, declared, live))
    return found(untouched, []);

  const schema = await cluster.schemaOf(refOf(declared));
  const differences = compare(declared, live, schema, exemptions.reachesBelow);
  const scaled = differences.find((one) => isReplicaCount(one) && (one.type !== 'added' || one.actual === 0));
  const autoscaler =
    scaled && (await autoscalerFor(context, object.ref, false, scaled.actual === 0 && !authorship.authorOf(scaled)));
  const facts: JudgeContext = {
    declared,
    live,
    authorship,
    shared: exemptions.shared,
    earlier: seen.authors.get(declaration),
    knownDrift: seenByWatch?.plus(seen.knownDrift.get(object.key)) ?? seen.knownDrift.get(object.key),
    autoscaler,
    additions: settings.additions,
    finishedAt: revision.ref.modifiedAt,
    admitted: seen.admitted.get(object.key),
    exemptionFor: exemptions.covering,
  };
  const wanted = autoscaler ? withReplicaFloor(differences, autoscaler) : differences;
  let findings = judge(wanted, facts);
  const suspects = findings.filter(
    (finding) => finding.verdict.kind !== 'server' && finding.by !== undefined && !isShared(finding),
  );
  const { leftovers, dropped } = await leftoversIn(context, facts, schema, findings);
  const leftBehind = leftovers.size + dropped.size > 0;
  const past =
    leftBehind || suspects.length > 0 ? await revisionTimesFor(context, object, live, suspects, review) : undefined;
  if (leftBehind || past) findings = judge(wanted, { ...facts, leftovers, dropped, past });
  const known = seenByWatch ? undefined : await driftSeenByWatch(context, object, findings);
  if (known) return compareWith(context, object, declaration, live, review, known);
  findings = await deferToControllers(context, object, exemptions.shared, findings);
  findings = await exemptRepairs(context, live, schema, findings);
  const judged: Compared = { state: 'compared', object, declaration, live, findings, untracked: !tracked };
  if (review) return found(judged, findings);
  const holdsReplicas = authorship.otherWriters.some(({ fields }) =>
    fields.has(schema.replicasPath.map((name) => `f:${name}`)),
  );
  const autoscaled = autoscaler ?? (holdsReplicas && !scaled ? await autoscalerFor(context, object.ref) : undefined);
  const isExempt = (at: Cursor, writer?: Writer): boolean => {
    if (exemptions.covering(at.path, writer?.manager)) return true;
    if (!writer) return false;
    const isScaler = autoscaled !== undefined && isReplicaCount({ at }) && writer.manager !== KEELSON_MANAGER;
    return isScaler || exemptions.shared.isHeldBy(at.path, writer.manager, authorship.roleOf(writer));
  };
  const finishedAt = revision.ref.modifiedAt ?? revision.startedAt;
  const handBack = planHandBack({ ...facts, schema, findings, finishedAt, isExempt });
  const isUntouched = tracked && !handBack && findings.every(({ verdict }) => verdict.kind === 'server');
  return found(isUntouched ? untouched : { ...judged, handBack }, findings);
}

/** Reads for a command what `watch` saw, but only where `managedFields` may have lost a person's name or time since. */
async function driftSeenByWatch(
  context: ReleaseContext,
  { key, ref }: DeclaredObject,
  findings: readonly Finding[],
): Promise<KnownDrift | undefined> {
  if (context.options.requester.purpose === 'watch') return undefined;
  const mayBeRespelled = ({ verdict }: Finding): boolean =>
    verdict.kind === 'note' && verdict.cause === 'program' && isCustom(ref);
  if (!findings.some((one) => one.duringHook || mayBeRespelled(one))) return undefined;
  return (await context.seen.byWatch(() => readDriftSeenByWatch(context))).get(key);
}

/** Where the chart leaves replicas to an autoscaler, a workload at zero goes back to the autoscaler's minimum. */
function withReplicaFloor(differences: readonly Difference[], { minReplicas }: Autoscaler): Difference[] {
  return differences.map((one) =>
    isReplicaCount(one) && one.type === 'added' && one.actual === 0
      ? { type: 'changed', at: one.at, expected: minReplicas, actual: 0 }
      : one,
  );
}

/** Returns the times of hooks and revisions, if any matter. Older revisions are read only if a suspect is old enough. */
async function revisionTimesFor(
  context: ReleaseContext,
  object: DeclaredObject,
  live: JsonObject,
  suspects: readonly Finding[],
  review: ReviewOptions | undefined,
): Promise<RevisionTimes | undefined> {
  const { head } = context.release;
  const old = suspects.some((one) => Date.parse(one.firstWrittenAt ?? one.writtenAt ?? '') <= head.startedAt);
  const [history, state] = await Promise.all([
    old ? context.history() : undefined,
    !review && context.state && suspects.some(isDriftUnlessPaused) ? context.store.read() : undefined,
  ]);
  const hookRuns = history?.hookRuns ?? head.hookRuns;
  const remembered = {
    ...(review?.stored ?? state?.remembered[object.key]),
    ...context.seen.remembered.get(object.key),
  };
  if (!history && hookRuns.length + Object.keys(remembered).length === 0) return undefined;
  const createdAt = createdAtOf(live);
  const revision = { startedAt: head.startedAt, resourceVersion: head.ref.resourceVersion };
  return { hookRuns, declaredAt: history?.declaredAt(object.ref, createdAt), remembered, revision };
}
