import type { JsonObject } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { isReplicaCount } from '../../drift/autoscaling.js';
import { isAssigned, isToolRecord } from '../../drift/bookkeeping.js';
import { compare, isServerDefault } from '../../drift/compare.js';
import { type Finding, fingerprintOf, isAdmitted, withHold } from '../../drift/finding.js';
import type { JudgeContext } from '../../drift/judge.js';
import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import type { Schema } from '../../drift/schema.js';
import type { HookRun } from '../../drift/timing.js';
import { hasUndeclaredFields } from '../../drift/untouched.js';
import type { ReleaseContext } from '../context.js';
import type { Release } from '../release.js';
import { type Inspection, withHoldOn } from './inspection.js';

const WHOLE_OBJECT = 'missing';
const NOTHING: ReadonlySet<string> = new Set();

type Leftovers = Required<Pick<JudgeContext, 'leftovers' | 'dropped'>>;

/** Checks quickly, without schema or history, whether an object that matches its manifest may also hold leftovers. */
export function mayHoldLeftovers(release: Release, declared: JsonObject, live: JsonObject): boolean {
  if (!wasUpgraded(release)) return false;
  // After a failure or a change of installer, even a field that has a default can be left with another value.
  const irregular = hasEverFailed(release) || writersOf(live).filter(({ subresource }) => !subresource).length > 1;
  return irregular || hasUndeclaredFields(declared, live);
}

/**
 * Finds what earlier revisions wrote and the last upgrade left: a key dropped from `stringData`, say, or a failed
 * upgrade's value on a custom resource under Helm 3. By `managedFields` alone they look like the server's or
 * admission's work.
 */
export async function leftoversIn(
  context: ReleaseContext,
  { live, authorship, additions }: JudgeContext,
  schema: Schema,
  findings: readonly Finding[],
): Promise<Leftovers> {
  const found = { leftovers: new Set<string>(), dropped: new Map<string, number>() };
  if (!wasUpgraded(context.release)) return found;
  // A field that a failed revision dropped has no manager, and so is drift already.
  const overwritten = hasEverFailed(context.release)
    ? findings.filter((one) => isAdmitted(one) && (one.type !== 'removed' || one.at.atomicRoot))
    : [];
  const undeclared = additions !== 'none' && authorship.hasInstaller ? findings.filter(isUnexplainedAddition) : [];
  if (overwritten.length + undeclared.length === 0) return found;

  for (const { body, revision, failed } of (await context.history()).earlier(refOf(live))) {
    if (body.apiVersion !== live.apiVersion) continue;
    const differing = FieldSet.of(
      compare(body, live, schema, () => false)
        .filter((one) => !isServerDefault(one) && !isAssigned(one.at))
        .map(({ at }) => at.ownershipKeys),
    );
    const wasDeclared = ({ at: { ownershipKeys: keys } }: Finding): boolean =>
      !differing.touches(keys) && !keys.some((_, i) => differing.has(keys.slice(0, i)));
    for (const one of failed ? overwritten.filter(wasDeclared) : []) found.leftovers.add(fingerprintOf(one));
    for (const fingerprint of undeclared.filter(wasDeclared).map(fingerprintOf))
      if (!found.dropped.has(fingerprint)) found.dropped.set(fingerprint, revision);
  }
  return found;
}

function isUnexplainedAddition(finding: Finding): boolean {
  const { type, by, verdict, at } = finding;
  if (type !== 'added' || by !== undefined || (verdict.kind !== 'server' && !isAdmitted(finding))) return false;
  return !isServerDefault(finding) && !isAssigned(at) && !isToolRecord(at, false) && !isReplicaCount(finding);
}

/**
 * Holds what a hook may have removed. The server records no author for a removal, a deletion or a scale to zero. So where
 * a Job or Pod ran after Helm had applied the objects, `watch` puts back only what it has seen in place since.
 */
export async function holdHookRemovals(context: ReleaseContext, inspection: Inspection): Promise<Inspection> {
  if (context.options.requester.purpose !== 'watch' || inspection.state === 'error') return inspection;
  const { key } = inspection.object;
  const earlier = context.seen.missingSinceHook.get(key);
  if (earlier?.size === 0) return inspection;
  // Creating the object would put back the fields that were missing from it, too.
  if (earlier && 'verdict' in inspection && !earlier.has(WHOLE_OBJECT))
    return withHold(inspection, { reason: 'a hook may have removed some of its fields before it was deleted' });
  const gone = removalsIn(inspection).filter((fingerprint) => earlier?.has(fingerprint) ?? true);
  const run = gone.length > 0 ? await lastHookRun(context, inspection) : undefined;
  context.seen.noteMissingSinceHook(key, run ? new Set(gone) : NOTHING);
  if (!run) return inspection;
  const reason = `the hook ${run.hook} may have removed it, since it was already gone when Keelson first checked this revision`;
  return withHoldOn(inspection, { reason }, (one) => gone.includes(fingerprintOf(one)));
}

function removalsIn(inspection: Inspection): string[] {
  if (inspection.state !== 'compared') return 'verdict' in inspection ? [WHOLE_OBJECT] : [];
  const hasNoAuthor = ({ by, type, verdict }: Finding): boolean =>
    by === undefined && verdict.kind !== 'server' && (type === 'removed' || type === 'changed');
  return inspection.findings.filter(hasNoAuthor).map(fingerprintOf);
}

/** An upgrade puts back what is missing, except that Helm 3 patches a custom resource only where the chart has changed. */
async function lastHookRun(context: ReleaseContext, { state, object }: Inspection): Promise<HookRun | undefined> {
  const { head } = context.release;
  const mayOutlastUpgrades =
    state === 'compared' &&
    !head.serverSideApply &&
    head.ref.revision > 1 &&
    !(await context.cluster.schemaOf(object.ref)).typed;
  const runs = mayOutlastUpgrades ? (await context.history()).hookRuns : head.hookRuns;
  return runs.findLast(({ runsCodeAfterApply }) => runsCodeAfterApply);
}

function wasUpgraded({ stored: { head, revisions } }: Release): boolean {
  return revisions.length > 1 && head.status !== 'failed';
}

function hasEverFailed({ stored }: Release): boolean {
  return stored.revisions.some(({ status }) => status === 'failed');
}
