import { compare, isServerDefault } from '../drift/compare.js';
import { type Finding, fingerprintOf, isAdmitted } from '../drift/finding.js';
import type { Shape } from '../drift/shape.js';
import type { JsonObject } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';
import type { ReleaseContext } from './context.js';

/**
 * Fingerprints of the values that a failed upgrade wrote and the next one left, as Helm 3 does on a custom resource.
 * Only the installer has written them, so ownership alone would take them for admission's work.
 */
export async function leftoversIn(
  context: ReleaseContext,
  live: JsonObject,
  shape: Shape,
  findings: readonly Finding[],
): Promise<Set<string>> {
  const { head, revisions } = context.release.stored;
  // A field that a failed revision dropped has no owner, and so is drift already.
  const suspects = findings.filter((one) => isAdmitted(one) && (one.type !== 'removed' || one.at.atomicRoot));
  if (suspects.length === 0 || head.status === 'failed' || !revisions.some(({ status }) => status === 'failed'))
    return new Set();
  const attempts = (await context.history())
    .attempted(refOf(live))
    .filter(({ apiVersion }) => apiVersion === live.apiVersion)
    .map((body) => compare(body, live, shape, () => false))
    .map((differences) => differences.filter((one) => !isServerDefault(one)).map(({ at }) => at.ownershipKeys));
  const wasAttempted = ({ at }: Finding): boolean =>
    attempts.some((differing) => !differing.some((keys) => overlap(keys, at.ownershipKeys)));
  return new Set(suspects.filter(wasAttempted).map(fingerprintOf));
}

function overlap(one: readonly string[], other: readonly string[]): boolean {
  return one.every((key, i) => i >= other.length || key === other[i]);
}
