// While a release is at a revision that was made by hand, an edit back to the last deployer's value is a repair.

import { ensure, ensureLoaded } from '../../common/collections.js';
import { describePath, type FieldPath, fieldsOverlap } from '../../common/field-path.js';
import type { JsonObject } from '../../common/json.js';
import { groupKind, type ObjectRef, refOf } from '../../common/object.js';
import { compare, isServerDefault } from '../../drift/compare.js';
import { exempt, type Finding, type Hold, isDrift, type Verdict, withHold } from '../../drift/finding.js';
import type { Schema } from '../../drift/schema.js';
import { parseManifest } from '../../helm/manifest.js';
import type { ReleaseRecord } from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { readRecord } from '../../helm/storage.js';
import type { ReleaseContext } from '../context.js';
import { isPrunedOrDamaged } from '../release.js';

const records = new WeakMap<ReleaseContext, Map<number, Promise<ReleaseRecord | undefined>>>();

/** What the last deployer's revision says of one object. */
interface Deployed {
  /** It is absent if that revision has no such object. */
  readonly body: JsonObject | undefined;
  readonly verdict: Verdict;
}

const MAY_BE_REPAIR: Hold = {
  reason: "it may repair a revision that was made by hand, and the last deployer's revision can no longer be read",
  neverDenied: true,
};

/** Exempts the drift that makes a field as the last deployer's revision has it. */
export async function exemptRepairs(
  context: ReleaseContext,
  live: JsonObject,
  schema: Schema,
  findings: Finding[],
): Promise<Finding[]> {
  const deployed = findings.some(isDrift) ? await lastDeployedForm(context, refOf(live)) : undefined;
  if (deployed === 'unknown') return findings.map((one) => withHold(one, MAY_BE_REPAIR));
  if (!deployed?.body) return findings;
  // The server's defaults inside a list item that has been put back do not make it another item.
  const differing = compare(deployed.body, live, schema, () => false).filter((one) => !isServerDefault(one));
  const fields = differing.map(({ at }) => keyedField(at.path));
  const isRepair = (one: Finding): boolean => !fields.some((field) => fieldsOverlap(field, keyedField(one.at.path)));
  return findings.map((one) => (isDrift(one) && isRepair(one) ? { ...one, verdict: deployed.verdict } : one));
}

/** Positions differ from one revision to another, so a list without keys counts as one field. */
function keyedField(path: FieldPath): string {
  const end = path.findIndex((step) => typeof step !== 'string' && !step.key);
  return describePath(end < 0 ? path : path.slice(0, end));
}

/** Judges the deletion of an object, if a revision by hand has brought the object, or may have. */
export async function judgeRemoval(context: ReleaseContext, ref: ObjectRef): Promise<Verdict | undefined> {
  const deployed = await lastDeployedForm(context, ref);
  if (deployed === 'unknown') return { kind: 'drift', hold: MAY_BE_REPAIR };
  return deployed && !deployed.body ? deployed.verdict : undefined;
}

/** It returns undefined if the release is at a deployer's revision, or has never been. */
async function lastDeployedForm(context: ReleaseContext, ref: ObjectRef): Promise<Deployed | 'unknown' | undefined> {
  const { revisions, lastDeployed } = context.byHand;
  if (revisions.length === 0) return undefined;
  if (!lastDeployed) return context.release.stored.revisions[0]?.revision === 1 ? undefined : 'unknown';
  const record = await recordOf(context, lastDeployed);
  const manifest = record && parseManifest(record.manifest, context.release.name, record.targetNamespace);
  if (!manifest || manifest.problems.length > 0) return 'unknown';
  const body = manifest.objects.find((object) => {
    const { namespace = record.targetNamespace, ...other } = refOf(object);
    const isSamePlace = ref.namespace === undefined || ref.namespace === namespace;
    return isSamePlace && other.name === ref.name && groupKind(other) === groupKind(ref);
  });
  const reason = `as in revision ${record.ref.revision}, since revision ${revisions[0]?.revision} was made by hand`;
  return { body, verdict: exempt('released-by-hand', reason) };
}

function recordOf(context: ReleaseContext, ref: RevisionRef): Promise<ReleaseRecord | undefined> {
  const byRevision = ensure(records, context, () => new Map());
  return ensureLoaded(byRevision, ref.revision, () =>
    readRecord(context.cluster.client, ref).catch((error: unknown) =>
      isPrunedOrDamaged(error) ? undefined : Promise.reject(error),
    ),
  );
}
