import { sum } from '../common/collections.js';
import type { ObjectRef } from '../common/object.js';
import type { Risk } from '../drift/risk/risk.js';
import { STUCK_MS } from '../helm/revision-ref.js';
import type { Healing } from '../write/heal.js';
import type { ExemptRisk, ObjectReport, PodReport, ReleaseReport, Remark, Report, Summary } from './report.js';

/** One thing that weakens a release's security. `field` is empty if that is a whole object. */
export interface ReportedRisk extends Risk {
  readonly object: ObjectRef;
  readonly field: string;
  readonly by?: string;
  readonly user?: string;
  /** Why it is not healed, if it is exempt. */
  readonly exemption?: string;
}

/** Makes a report of these releases, with its summary. Releases with a risk come first. */
export function reportOf(
  releases: readonly ReleaseReport[],
  warnings: readonly string[] = [],
  errors: readonly string[] = [],
): Report {
  const objects = releases.flatMap((release) => release.objects);
  const drifted = objects.filter(isUnresolved);
  const summary: Summary = {
    releases: releases.length,
    objects: sum(releases, ({ checked }) => checked),
    driftedReleases: sum(releases, ({ state }) => state === 'drifted'),
    driftedObjects: drifted.length,
    changes: sum(drifted, ({ changes }) => changes.length),
    healedObjects: sum(objects, ({ heal }) => heal?.result === 'healed'),
    heldReleases: sum(releases, ({ state }) => state === 'held'),
    skippedReleases: sum(releases, ({ state }) => state === 'skipped'),
    unreadableReleases: sum(releases, ({ state, checked }) => state === 'error' && checked === 0),
    failedReleases: sum(releases, ({ state }) => state === 'failed'),
    conflictingObjects: sum(objects, mayConflict),
    strays: sum(releases, countStrays),
    pods: sum(releases, (release) => countPods(release)),
    risks: sum(releases, (release) => risksIn(release).length),
    outside: sum(releases, ({ outside = [] }) => outside.length),
    ...(releases.some(({ declared }) => declared) && { notAsDeclared: sum(releases, isNotAsDeclared) }),
    notes: sum(objects, ({ notes }) => notes.length),
    exempt: sum(objects, ({ exempt }) => exempt.length),
    errors:
      errors.length +
      sum(releases, (release) => release.errors.length) +
      sum(objects, ({ state }) => state === 'error'),
  };
  return { releases: riskyFirst(releases, (release) => risksIn(release).length > 0), warnings, errors, summary };
}

/** Checks whether a release differs from its declaration, or is not installed. */
export function isNotAsDeclared({ declared }: ReleaseReport): boolean {
  return declared !== undefined && declared.state !== 'same';
}

/** Checks whether a heal has left nothing to do for an object or a stray. */
export function isSettled({ heal }: { readonly heal?: Healing }): boolean {
  return heal !== undefined && ['healed', 'handed-back', 'unneeded'].includes(heal.result);
}

/** Checks whether a heal was followed, and its rollout has not come to a good end. */
export function hasOpenRollout(heal: Healing | undefined): boolean {
  return heal !== undefined && 'rollout' in heal && heal.rollout !== undefined && heal.rollout.state !== 'complete';
}

/** Checks whether an object has drift that has not been healed. */
export function isUnresolved(object: ObjectReport): boolean {
  return object.changes.length > 0 && !isSettled(object);
}

/** Checks whether the next Helm 4 upgrade can conflict with another field manager on this object. */
export function mayConflict(object: ObjectReport): boolean {
  return object.notes.some(({ cause }) => cause === 'ownership') && !isSettled(object);
}

/** Counts the changes that would be drift but for a pause. */
export function countPaused({ objects }: Pick<ReleaseReport, 'objects'>): number {
  return objects.flatMap(({ exempt }) => exempt).filter(({ cause }) => cause === 'paused').length;
}

/** Counts the strays that have not been pruned. */
export function countStrays({ strays = [] }: ReleaseReport): number {
  return sum(strays, (stray) => !isSettled(stray));
}

/** Counts the pods that have a finding and have not been evicted, or else those that `picks` picks. */
export function countPods({ pods = [] }: ReleaseReport, picks = (pod: PodReport): boolean => !isSettled(pod)): number {
  return new Set(pods.filter(picks).map(({ namespace, name }) => `${namespace}/${name}`)).size;
}

/** Names a reported pod as an object. */
export function podRef({ name, namespace }: Pick<PodReport, 'name' | 'namespace'>): ObjectRef {
  return { apiVersion: 'v1', kind: 'Pod', namespace, name };
}

/** Marks a release as unchecked once Helm has held it for over an hour. It returns any other unchanged. */
export function markIfStuck(release: ReleaseReport, now: number): ReleaseReport {
  const { heldSince, status } = release;
  if (heldSince === undefined || now - Date.parse(heldSince) <= STUCK_MS) return release;
  return { ...release, unchecked: { drift: `It is unchecked, since it has been ${status} for over an hour.` } };
}

/** Lists all that weakens a release's security, and has not been healed or pruned. */
export function risksIn(release: ReleaseReport): ReportedRisk[] {
  const { objects, outside = [], strays = [], pods = [], exemptRisks = [] } = release;
  const of = (object: ObjectRef, all: readonly Pick<Remark, 'risk' | 'field' | 'by' | 'user'>[]): ReportedRisk[] =>
    all.flatMap(({ risk, field, by, user }) => (risk ? { ...risk, object, field, by, user } : []));
  const ofExempt = (object: ObjectRef, one: Remark | ExemptRisk): ReportedRisk[] =>
    of(object, [one]).map((risk) => ({ ...risk, exemption: one.reason }));
  return [
    ...objects.flatMap((one) => [
      ...of(one, isSettled(one) ? one.notes : [...one.changes, ...one.notes]),
      ...one.exempt.flatMap((remark) => ofExempt(one, remark)),
    ]),
    ...outside.flatMap((one) => of(one, one.changes)),
    ...strays.flatMap((one) => (isSettled(one) ? [] : of(one, [{ ...one, field: '' }]))),
    ...pods.flatMap((one) => (isSettled(one) ? [] : of(podRef(one), [{ ...one, field: '' }]))),
    ...exemptRisks.flatMap((one) => ofExempt(one, one)),
  ];
}

/** Checks whether a change, a stray or a pod weakens security. */
export function hasRisk({ risk }: { readonly risk?: Risk }): boolean {
  return risk !== undefined;
}

/** Checks whether a remark is shown with its values, as a change is. */
export function showsValues({ cause, risk }: Remark): boolean {
  return cause === 'paused' || risk !== undefined;
}

/** Checks whether any difference of the object weakens security, be it drift or not. */
export function isAtRisk({ changes, notes, exempt }: ObjectReport): boolean {
  return [changes, notes, exempt].some((differences) => differences.some(hasRisk));
}

/** Moves the risky items to the front, and keeps the order otherwise. */
export function riskyFirst<Item>(items: readonly Item[], isRisky: (item: Item) => boolean): Item[] {
  return [...items.filter(isRisky), ...items.filter((item) => !isRisky(item))];
}
