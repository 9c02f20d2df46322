// Decides which objects are strays of a release. Commands and `watch` both use this finder, and differ only in their
// source of candidates: `Survey` lists them once, and `CandidateWatch` watches them.

import { matchesAnyGlob } from '../common/matching.js';
import type { Exemption } from '../drift/judge.js';
import { isPersonsTool } from '../drift/managers.js';
import type { Risk } from '../drift/risk/risk.js';
import { ranAt } from '../drift/timing.js';
import { isKeptByHelm } from '../helm/manifest.js';
import { hasMoved, ReleaseMovedError } from '../helm/storage.js';
import type { ReleaseContext } from '../release/context.js';
import { claimBy, type Declarers } from '../release/declarers.js';
import { liveOptOut, pauseOf } from '../release/inspect/exemptions.js';
import type { Release } from '../release/release.js';
import type { Candidate, Candidates } from './candidate.js';
import { footprintOf, type Tie } from './footprint.js';
import { mayActOn } from './kinds.js';

export const NO_STRAYS: Strays = { strays: [], exemptStrays: [] };

export interface Stray extends Tie {
  readonly candidate: Candidate;
}

/** A risky stray that is paused, opted out or made during a hook. Only its risk is reported, and it is never pruned. */
interface ExemptStray extends Stray {
  readonly risk: Risk;
  readonly exemption: Exemption;
}

export interface Strays {
  readonly strays: readonly Stray[];
  readonly exemptStrays: readonly ExemptStray[];
  /** The plurals of the kinds in which a stray may have been missed. */
  readonly unlistedKinds?: readonly string[];
}

/** A kind that could not be seen in a namespace or, without one, anywhere. */
export interface BlindSpot {
  readonly plural: string;
  readonly namespace?: string;
}

/** What a list or a watch has found out about the objects that no release declares. */
export interface CandidateSource {
  readonly candidates: Candidates;
  readonly blindSpots: readonly BlindSpot[];
}

/** Finds the strays of a release among the candidates near it. It throws if Helm has stored a newer revision meanwhile. */
export async function findStrays(
  context: ReleaseContext,
  near: readonly Candidate[],
  declarers: () => Declarers,
): Promise<Strays> {
  const { cluster, release } = context;
  if (near.length === 0) return NO_STRAYS;
  const found = await straysOf(context, near, (candidate) => declarers().declares(candidate, release.namespace));
  // What an upgrade or a rollback has just created would look like a stray of the revision before it.
  if (found.strays.length + found.exemptStrays.length > 0 && (await hasMoved(cluster.client, release.stored.head)))
    throw new ReleaseMovedError(release.stored.head);
  return found;
}

/** Returns the plurals of the kinds in which a stray of a release may have been missed. */
export function unlistedKindsOf(release: Release, { blindSpots }: CandidateSource): string[] {
  if (blindSpots.length === 0) return [];
  const namespaces = namespacesOf(release);
  const near = blindSpots.filter(({ namespace }) => !namespace || namespaces.includes(namespace));
  return [...new Set(near.map(({ plural }) => plural))].filter((plural) => mayActOn(release, plural));
}

/** Returns the candidates that name a release, share a namespace with it, or point at one of its objects. */
export function candidatesNear(release: Release, { candidates }: CandidateSource): Candidate[] {
  if (candidates.isEmpty) return [];
  // Most releases have none, and so never need the memory of a footprint.
  const keys = release.objects.map(({ key }) => key);
  return candidates.linkedTo([claimBy(release), ...namespacesOf(release), ...keys]);
}

/** Returns the namespaces in which a release has objects, and the one that it was installed into. */
export function namespacesOf({ head, objects }: Release): string[] {
  return [...new Set([head.targetNamespace, ...objects.flatMap(({ ref }) => ref.namespace ?? [])])];
}

/**
 * Decides which of these candidates are strays. It reads earlier revisions, and asks whether another release declares a
 * candidate, only for one that would otherwise be a stray.
 */
export async function straysOf(
  context: ReleaseContext,
  candidates: Iterable<Candidate>,
  declaredElsewhere: (candidate: Candidate) => boolean | Promise<boolean>,
): Promise<Strays> {
  const strays: Stray[] = [];
  const exemptStrays: ExemptStray[] = [];
  // What could not be read may declare any of them.
  if (context.release.problems.length > 0) return { strays, exemptStrays };
  const footprint = footprintOf(context.release);
  for (const candidate of candidates) {
    if (footprint.keys.has(candidate.key)) continue;
    const isMadeByHand = candidate.by !== undefined && isPersonsTool(candidate.by, context.settings.manualManagers);
    const byHand = isMadeByHand ? footprint.tieOf(candidate) : undefined;
    if ((!byHand && candidate.claim !== footprint.claim) || isIgnored(context, candidate)) continue;
    const accepted = liveOptOut(candidate.marks, context.settings) ?? pauseOf(context, candidate.ref, undefined);
    if (accepted && !footprint.tieOf(candidate)?.risk) continue;
    const { tie, exemption = accepted } = await judgeByHistory(context, candidate, byHand);
    if (!tie || (exemption && !tie.risk) || (await declaredElsewhere(candidate))) continue;
    if (exemption && tie.risk) exemptStrays.push({ ...tie, candidate, risk: tie.risk, exemption });
    else strays.push({ ...tie, candidate });
  }
  const byKey = (a: Stray, b: Stray): number => (a.candidate.key < b.candidate.key ? -1 : 1);
  return { strays: strays.sort(byKey), exemptStrays: exemptStrays.sort(byKey) };
}

/** Checks whether an earlier revision declared the candidate, or whether it was made while a hook ran. */
async function judgeByHistory(
  context: ReleaseContext,
  candidate: Candidate,
  byHand: Tie | undefined,
): Promise<{ tie?: Tie; exemption?: Exemption }> {
  const footprint = footprintOf(context.release);
  const claimed = candidate.claim === footprint.claim;
  const kept = isKeptByHelm(candidate.marks);
  if (kept && !byHand) return {};
  const history = await context.history();
  const [last] = claimed ? history.earlier(candidate.ref) : [];
  if (!last) {
    const run = history.hookRuns.find((one) => ranAt(one, Date.parse(candidate.at ?? '')));
    const exemption =
      run && ({ kind: 'exempt', cause: 'hook', reason: `made while the hook ${run.hook} ran` } as const);
    return { tie: byHand, exemption };
  }
  const reason = `revision ${last.revision} declared it, and it is still there`;
  return kept ? {} : { tie: { tie: 'leftover', reason, risk: footprint.actionOf(candidate)?.risk } };
}

function isIgnored({ settings, seen }: ReleaseContext, { ref, marks, by }: Candidate): boolean {
  const rules = settings.ignore.filter(
    ({ paths, managers, targets }) =>
      paths.some(({ length }) => length === 0) &&
      (!managers || (by !== undefined && matchesAnyGlob(managers, by))) &&
      targets(ref, marks),
  );
  seen.noteUsedRules(rules);
  return rules.length > 0;
}
