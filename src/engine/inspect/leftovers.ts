import { isReplicaCount } from '../../drift/autoscaling.js';
import { isAssigned, isToolRecord } from '../../drift/bookkeeping.js';
import { compare, isServerDefault } from '../../drift/compare.js';
import { type Finding, fingerprintOf, isAdmitted } from '../../drift/finding.js';
import type { Circumstances } from '../../drift/judge.js';
import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import type { Shape } from '../../drift/shape.js';
import { holdsMore } from '../../drift/untouched.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import type { Release } from '../release/release.js';

export type Leftovers = Required<Pick<Circumstances, 'leftovers' | 'dropped'>>;

function wasUpgraded({ stored: { head, revisions } }: Release): boolean {
  return revisions.length > 1 && head.status !== 'failed';
}

function hasEverFailed({ stored }: Release): boolean {
  return stored.revisions.some(({ status }) => status === 'failed');
}

/** A quick test, without schema or history, for an object that holds all that is declared. */
export function mayHoldLeftovers(release: Release, declared: JsonObject, live: JsonObject): boolean {
  if (!wasUpgraded(release)) return false;
  // After a failure or a change of installer, even a field that has a default can be left with another value.
  const irregular = hasEverFailed(release) || writersOf(live).filter(({ subresource }) => !subresource).length > 1;
  return irregular || holdsMore(declared, live);
}

/**
 * What earlier revisions wrote and the last upgrade left: a key dropped from `stringData`, say, or a failed upgrade's
 * value on a custom resource under Helm 3. Ownership alone would take those for the server's or admission's work.
 */
export async function leftoversIn(
  context: ReleaseContext,
  { live, authorship, additions }: Circumstances,
  shape: Shape,
  findings: readonly Finding[],
): Promise<Leftovers> {
  const found = { leftovers: new Set<string>(), dropped: new Map<string, number>() };
  if (!wasUpgraded(context.release)) return found;
  // A field that a failed revision dropped has no owner, and so is drift already.
  const overwritten = hasEverFailed(context.release)
    ? findings.filter((one) => isAdmitted(one) && (one.type !== 'removed' || one.at.atomicRoot))
    : [];
  const undeclared = additions !== 'none' && authorship.hasInstaller ? findings.filter(isUnexplainedAddition) : [];
  if (overwritten.length + undeclared.length === 0) return found;

  for (const { body, revision, failed } of (await context.history()).earlier(refOf(live))) {
    if (body.apiVersion !== live.apiVersion) continue;
    const differing = FieldSet.of(
      compare(body, live, shape, () => false)
        .filter((one) => !isServerDefault(one) && !isAssigned(one.at))
        .map(({ at }) => at.ownershipKeys),
    );
    const declaredSo = ({ at: { ownershipKeys: keys } }: Finding): boolean =>
      !differing.touches(keys) && !keys.some((_, i) => differing.has(keys.slice(0, i)));
    for (const one of failed ? overwritten.filter(declaredSo) : []) found.leftovers.add(fingerprintOf(one));
    for (const fingerprint of undeclared.filter(declaredSo).map(fingerprintOf))
      if (!found.dropped.has(fingerprint)) found.dropped.set(fingerprint, revision);
  }
  return found;
}

function isUnexplainedAddition(finding: Finding): boolean {
  const { type, by, verdict, at } = finding;
  if (type !== 'added' || by !== undefined || (verdict.kind !== 'server' && !isAdmitted(finding))) return false;
  return !isServerDefault(finding) && !isAssigned(at) && !isToolRecord(at, false) && !isReplicaCount(finding);
}
