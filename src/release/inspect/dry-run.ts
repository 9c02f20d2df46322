import { retry } from '../../common/async.js';
import { KeelsonError } from '../../common/errors.js';
import { describePath } from '../../common/field-path.js';
import { equal, type JsonObject } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { compare } from '../../drift/compare.js';
import { type Finding, fingerprintOf, isDrift } from '../../drift/finding.js';
import { withoutManagedFields } from '../../drift/managed-fields.js';
import { withTwinsNodePorts } from '../../drift/server-defaults.js';
import { buildTarget } from '../../drift/target.js';
import { hasStatus } from '../../kube/api-error.js';
import type { Resource } from '../../kube/resource.js';
import type { ReleaseContext } from '../context.js';
import { Exemptions } from './exemptions.js';
import { inspectAndRemember } from './inspect.js';
import { type Compared, hasDrift, type Inspection } from './inspection.js';

/** Inspects an object, and confirms any drift in it with a dry run. */
export async function inspectAndConfirm(...args: Parameters<typeof inspectAndRemember>): Promise<Inspection> {
  return confirmDrift(args[0], await inspectAndRemember(...args));
}

/**
 * Confirms drift with a dry run of its correction, where allowed. That rules out what admission webhooks would put
 * back.
 */
export async function confirmDrift(context: ReleaseContext, first: Inspection): Promise<Inspection> {
  const { cluster, permit } = context;
  let inspection = first;
  const rightFor = (compared: Compared): string => {
    const { apiVersion, plural } = resourceFor(compared);
    return [permit.actAs, apiVersion, plural, compared.object.ref.namespace].join(' ');
  };
  try {
    return await retry({ attempts: 6, on: (error) => hasStatus(error, 404, 409) }, async (attempt) => {
      if (attempt > 1) inspection = await inspectAndRemember(context, inspection.object);
      if (inspection.state !== 'compared' || inspection.dryRun || !hasDrift(inspection)) return inspection;
      return cluster.dryRunForbidden.has(rightFor(inspection)) ? inspection : dryRun(context, inspection);
    });
  } catch (error) {
    if (!(error instanceof KeelsonError) || inspection.state !== 'compared') throw error;
    if (hasStatus(error, 403) && /cannot (update|impersonate) resource/.test(error.serverMessage))
      cluster.dryRunForbidden.add(rightFor(inspection));
    // Only a rejection of the content predicts that the real write would fail.
    return hasStatus(error, 400, 422) ? { ...inspection, dryRun: error } : inspection;
  }
}

async function dryRun(context: ReleaseContext, inspection: Compared): Promise<Inspection> {
  const { object, live, findings } = inspection;
  const drift = findings.filter(isDrift);
  const reply = await context.cluster.dryRun(context.permit, resourceFor(inspection), correctionOf(inspection, drift));
  const unchanged = await learnFromReply(context, inspection, drift, reply, 'unchanged');
  const settled = unchanged.length > 0 ? await inspectAndRemember(context, object, async () => live) : inspection;
  return settled.state === 'compared' ? { ...settled, dryRun: 'accepted' } : settled;
}

/**
 * Records how the server treated the `undone` fields when it was sent their declared values: whatever differs in its
 * reply is the work of admission. Returns the findings that came back exactly as they were.
 */
export async function learnFromReply(
  context: ReleaseContext,
  inspection: Compared,
  undone: readonly Finding[],
  reply: JsonObject,
  note: 'unchanged' | 'all' | 'changed',
): Promise<Finding[]> {
  const { object } = inspection;
  const { body } = inspection.declaration;
  const schema = await context.cluster.schemaOf(refOf(body));
  const { reachesBelow } = new Exemptions(context, object.ref, body, reply);
  // A controller's value differs from the chart's because it was sent so.
  const sent = new Map(undone.map(({ at, expected }) => [describePath(at.path), expected]));
  const left = compare(body, reply, schema, reachesBelow)
    .filter(({ at, actual }) => actual === undefined || !equal(actual, sent.get(describePath(at.path))))
    .map(fingerprintOf);
  const before = new Set(inspection.findings.map(fingerprintOf));
  const remains = new Set(left);
  const unchanged = undone.filter((finding) => remains.has(fingerprintOf(finding)));
  const admitted = [
    ...(note === 'changed' ? [] : unchanged.map(fingerprintOf)),
    ...(note === 'unchanged' ? [] : left.filter((one) => !before.has(one))),
  ];
  context.seen.noteAdmitted(object.key, admitted);
  return unchanged;
}

/** Returns the resource of the declaration that an object was compared with. */
export function resourceFor({ declaration: { resource } }: Compared): Resource {
  if (resource instanceof KeelsonError) throw resource;
  return resource;
}

/** Returns the body of the one write that reverts the `undone` findings. */
export function correctionOf({ live, findings }: Compared, undone: readonly Finding[]): JsonObject {
  return withoutManagedFields(withTwinsNodePorts(buildTarget(live, findings, undone)));
}
