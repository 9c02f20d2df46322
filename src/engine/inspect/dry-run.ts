import { compare } from '../../drift/compare.js';
import { type Finding, fingerprintOf, isDrift } from '../../drift/finding.js';
import { withoutManagedFields } from '../../drift/managed-fields.js';
import { buildTarget } from '../../drift/target.js';
import { ApiError, hasStatus } from '../../kube/api-error.js';
import type { Resource } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { ensure } from '../../util/collections.js';
import { KeelsonError } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import { Exemptions } from './exemptions.js';
import { inspect } from './inspect.js';
import type { Compared, Inspection } from './inspection.js';

export function resourceFor({ declaration: { resource } }: Compared): Resource {
  if (resource instanceof KeelsonError) throw resource;
  return resource;
}

/** The body of the one write that puts `undone` right. */
export function correctionOf({ live, findings }: Compared, undone: readonly Finding[]): JsonObject {
  return withoutManagedFields(buildTarget(live, findings, undone));
}

/**
 * Notes what the server made of the `undone` fields when it was sent their declared values: whatever differs in its
 * reply is admission's work. Returns those that came back exactly as they were.
 */
export async function learnFromReply(
  context: ReleaseContext,
  inspection: Compared,
  undone: readonly Finding[],
  reply: JsonObject,
  note: 'unchanged' | 'all' | 'changed',
): Promise<Finding[]> {
  const {
    object,
    declaration: { body },
  } = inspection;
  const shape = await context.cluster.shapeOf(refOf(body));
  const left = compare(body, reply, shape, new Exemptions(context, object.ref, body, reply).reachesBelow).map(
    fingerprintOf,
  );
  const before = new Set(inspection.findings.map(fingerprintOf));
  const remains = new Set(left);
  const unchanged = undone.filter((finding) => remains.has(fingerprintOf(finding)));
  const admitted = [
    ...(note === 'changed' ? [] : unchanged.map(fingerprintOf)),
    ...(note === 'unchanged' ? [] : left.filter((one) => !before.has(one))),
  ];
  for (const fingerprint of admitted) ensure(context.admitted, object.key, () => new Set()).add(fingerprint);
  return unchanged;
}

/** Asks the server, where allowed, whether the correction would change anything. That settles admission webhooks. */
export async function confirmDrift(context: ReleaseContext, inspection: Inspection, retries = 5): Promise<Inspection> {
  if (inspection.state !== 'compared' || inspection.dryRun) return inspection;
  const drift = inspection.findings.filter(isDrift);
  const { object, live } = inspection;
  const resource = resourceFor(inspection);
  const right = [context.settings.actAs, resource.apiVersion, resource.plural, object.ref.namespace].join(' ');
  if (drift.length === 0 || context.cluster.dryRunForbidden.has(right)) return inspection;
  try {
    const reply = await context.writer.replace(resource, correctionOf(inspection, drift), { dryRun: true });
    const unchanged = await learnFromReply(context, inspection, drift, reply, 'unchanged');
    const settled = unchanged.length > 0 ? await inspect(context, object, async () => live) : inspection;
    return settled.state === 'compared' ? { ...settled, dryRun: 'accepted' } : settled;
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    if (hasStatus(error, 404, 409) && retries > 0)
      return confirmDrift(context, await inspect(context, object), retries - 1);
    if (hasStatus(error, 403) && /cannot (update|impersonate) resource/.test(error.serverMessage))
      context.cluster.dryRunForbidden.add(right);
    // Only a refusal of the content says anything about the real write.
    const refused = error instanceof ApiError && [400, 422].includes(error.status);
    return refused ? { ...inspection, dryRun: error } : inspection;
  }
}
