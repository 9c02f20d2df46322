import type { Exemption } from '../../drift/judge.js';
import { isPersonsTool } from '../../drift/managers.js';
import type { Risk } from '../../drift/risk/risk.js';
import type { Candidate } from '../../drift/strays/candidate.js';
import { Footprint, type Tie } from '../../drift/strays/ties.js';
import { ranAt } from '../../drift/timing.js';
import { annotationOf } from '../../manifest/object.js';
import { ensure } from '../../util/collections.js';
import { matchesAnyGlob } from '../../util/glob.js';
import type { ReleaseContext } from '../context.js';
import { liveOptOut, pauseOf } from '../inspect/exemptions.js';
import type { Release } from '../release/release.js';

export interface Stray extends Tie {
  readonly candidate: Candidate;
}

/** A risky stray that is paused, opted out or made during a hook. Only its risk is reported, and it is never pruned. */
export interface ExemptStray extends Stray {
  readonly risk: Risk;
  readonly exemption: Exemption;
}

export interface Strays {
  readonly strays: readonly Stray[];
  readonly exemptStrays: readonly ExemptStray[];
}

/** Whether the manifest of any other release holds the object. It is asked only about what would else be a stray. */
export type DeclaredElsewhere = (candidate: Candidate) => boolean | Promise<boolean>;

const footprints = new WeakMap<Release, Footprint>();

export function footprintOf(release: Release): Footprint {
  return ensure(footprints, release, () => {
    const bodies = release.objects.map(({ declarations }) => (declarations.at(-1) ?? declarations[0]).body);
    return new Footprint(`${release.head.targetNamespace}/${release.name}`, bodies);
  });
}

/** Finds the strays of a release. Earlier revisions are read only for a suspect. */
export async function straysOf(
  context: ReleaseContext,
  candidates: Iterable<Candidate>,
  declaredElsewhere: DeclaredElsewhere,
): Promise<Strays> {
  const strays: Stray[] = [];
  const exemptStrays: ExemptStray[] = [];
  // What could not be read may declare any of them.
  if (context.release.problems.length > 0) return { strays, exemptStrays };
  const footprint = footprintOf(context.release);
  for (const candidate of candidates) {
    if (footprint.keys.has(candidate.key)) continue;
    const byHand = isMadeByHand(context, candidate) ? footprint.tieOf(candidate) : undefined;
    if ((!byHand && candidate.claim !== footprint.claim) || isIgnored(context, candidate)) continue;
    const accepted = liveOptOut(candidate.marks, context.settings) ?? pauseOf(context, candidate.ref);
    if (accepted && !footprint.tieOf(candidate)?.risk) continue;
    const { tie, exemption = accepted } = await inViewOfHistory(context, candidate, byHand);
    if (!tie || (exemption && !tie.risk) || (await declaredElsewhere(candidate))) continue;
    if (exemption && tie.risk) exemptStrays.push({ ...tie, candidate, risk: tie.risk, exemption });
    else strays.push({ ...tie, candidate });
  }
  const byKey = (a: Stray, b: Stray): number => (a.candidate.key < b.candidate.key ? -1 : 1);
  return { strays: strays.sort(byKey), exemptStrays: exemptStrays.sort(byKey) };
}

function isMadeByHand({ settings }: ReleaseContext, { by }: Candidate): boolean {
  return by !== undefined && isPersonsTool(by, settings.manualManagers);
}

async function inViewOfHistory(
  context: ReleaseContext,
  candidate: Candidate,
  byHand: Tie | undefined,
): Promise<{ tie?: Tie; exemption?: Exemption }> {
  const footprint = footprintOf(context.release);
  const claimed = candidate.claim === footprint.claim;
  const kept = annotationOf(candidate.marks, 'helm.sh/resource-policy')?.trim().toLowerCase() === 'keep';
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
