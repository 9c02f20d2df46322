// While a release is at a revision that was made by hand, an edit back to the last deployer's value is a repair.

import { ensure, ensureLoaded } from '../../common/collections.js';
import { describePath, fieldsOverlap } from '../../common/field-path.js';
import type { JsonObject } from '../../common/json.js';
import { groupKind, type ObjectRef, refOf } from '../../common/object.js';
import { compare, isServerDefault } from '../../drift/compare.js';
import { exempt, type Finding, isDrift, type Verdict } from '../../drift/finding.js';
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

/** Exempts the drift that makes a field as the last deployer's revision has it. */
export async function exemptRepairs(
  context: ReleaseContext,
  live: JsonObject,
  schema: Schema,
  findings: Finding[],
): Promise<Finding[]> {
  const { body, verdict } = (findings.some(isDrift) && (await lastDeployedForm(context, refOf(live)))) || {};
  if (!body || !verdict) return findings;
  // The server's defaults inside a list item that has been put back do not make it another item.
  const differing = compare(body, live, schema, () => false).filter((one) => !isServerDefault(one));
  const fields = differing.map(({ at }) => describePath(at.path));
  const isRepair = (one: Finding): boolean => !fields.some((field) => fieldsOverlap(field, describePath(one.at.path)));
  return findings.map((one) => (isDrift(one) && isRepair(one) ? { ...one, verdict } : one));
}

/** Returns the exemption for the deletion of an object that only a revision by hand has brought. */
export async function exemptRemoval(context: ReleaseContext, ref: ObjectRef): Promise<Verdict | undefined> {
  const deployed = await lastDeployedForm(context, ref);
  return deployed && !deployed.body ? deployed.verdict : undefined;
}

async function lastDeployedForm(context: ReleaseContext, ref: ObjectRef): Promise<Deployed | undefined> {
  const { revisions, lastDeployed } = context.byHand;
  const record = revisions.length > 0 && lastDeployed ? await recordOf(context, lastDeployed) : undefined;
  const manifest = record && parseManifest(record.manifest, context.release.name, record.targetNamespace);
  // An object that could not be read is not absent.
  if (!manifest || manifest.problems.length > 0) return undefined;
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
