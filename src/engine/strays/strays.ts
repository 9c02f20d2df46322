import { isPersonsTool } from '../../drift/managers.js';
import type { Candidate } from '../../drift/strays/candidate.js';
import { Footprint, type Tie } from '../../drift/strays/ties.js';
import type { HookRun } from '../../helm/record.js';
import { annotationOf } from '../../manifest/object.js';
import { ensure } from '../../util/collections.js';
import { matchesAnyGlob } from '../../util/glob.js';
import type { ReleaseContext } from '../context.js';
import { optOut } from '../inspect/exemptions.js';
import type { Release } from '../release/release.js';
import { pauseOn } from '../state/pauses.js';

/** A hook that only stores an object is done sooner, and ran no kubectl. */
const SHORTEST_HOOK_POD_MS = 250;

export interface Stray extends Tie {
  readonly candidate: Candidate;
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

/** The strays of a release, without those that are ignored, opted out or paused. Earlier revisions are read only for a suspect. */
export async function straysOf(
  context: ReleaseContext,
  candidates: Iterable<Candidate>,
  declaredElsewhere: DeclaredElsewhere,
): Promise<Stray[]> {
  // What could not be read may declare any of them.
  if (context.release.problems.length > 0) return [];
  const footprint = footprintOf(context.release);
  const strays: Stray[] = [];
  for (const candidate of candidates) {
    if (footprint.keys.has(candidate.key)) continue;
    const byHand = isMadeByHand(context, candidate) ? footprint.tieOf(candidate) : undefined;
    if ((!byHand && candidate.claim !== footprint.claim) || isExempt(context, candidate)) continue;
    const tie = await inViewOfHistory(context, candidate, byHand);
    if (tie && !(await declaredElsewhere(candidate))) strays.push({ ...tie, candidate });
  }
  return strays.sort((a, b) => (a.candidate.key < b.candidate.key ? -1 : 1));
}

function isMadeByHand({ settings }: ReleaseContext, { by }: Candidate): boolean {
  return by !== undefined && (isPersonsTool(by) || matchesAnyGlob(settings.manualManagers, by));
}

async function inViewOfHistory(
  context: ReleaseContext,
  candidate: Candidate,
  byHand: Tie | undefined,
): Promise<Tie | undefined> {
  const footprint = footprintOf(context.release);
  const claimed = candidate.claim === footprint.claim;
  const kept = annotationOf(candidate.marks, 'helm.sh/resource-policy')?.trim().toLowerCase() === 'keep';
  if (kept && !byHand) return undefined;
  const history = await context.history();
  const [last] = claimed ? history.earlier(candidate.ref) : [];
  if (!last) return history.hookRuns.some((run) => ranAt(run, candidate.at)) ? undefined : byHand;
  const reason = `revision ${last.revision} declared it, and it is still there`;
  return kept ? undefined : { tie: 'leftover', reason, risk: footprint.actionOf(candidate)?.risk };
}

/** The server gives times in whole seconds. */
function ranAt({ from, to }: HookRun, time = ''): boolean {
  const at = Date.parse(time);
  return to - from >= SHORTEST_HOOK_POD_MS && at > from - 1000 && at <= to;
}

function isExempt({ settings, pauses, seen }: ReleaseContext, { ref, marks, by }: Candidate): boolean {
  const rules = settings.ignore.filter(
    ({ paths, managers, targets }) =>
      paths.some(({ length }) => length === 0) &&
      (!managers || (by !== undefined && matchesAnyGlob(managers, by))) &&
      targets(ref, marks),
  );
  for (const rule of rules) seen.usedRules.add(rule);
  return (
    rules.length > 0 ||
    (settings.allowOptOut && optOut(marks, 'on the object') !== undefined) ||
    settings.suspendedBy !== undefined ||
    pauseOn(pauses, ref) !== undefined
  );
}
