import type { Authorship, EarlierAuthors } from './authorship.js';
import { type Difference, isServerDefault } from './compare.js';
import { exempt, type Verdict } from './finding.js';
import { MERGED_MANAGER, Writer } from './managed-fields.js';
import type { Role } from './managers.js';

/** A row of the table of shared fields that matches a difference, whoever made that difference. */
export interface SharedFieldMatch {
  readonly name: string;
  /** How many steps of the difference's path the row names. */
  readonly depth: number;
  readonly usualManager: string | undefined;
  /** True if the value alone marks it as the controller's. */
  readonly recognisable: boolean;
  /** True if the row names this very value or key. */
  readonly typical: boolean;
  /** True if an object of the release, such as a Rollout, names this object for the controller. */
  readonly named: boolean;
  /** True if the value is likely the controller's, provided that the controller has written to the object. */
  readonly plausible: boolean;
  /** True if the place is left empty, which the controller never does. */
  readonly emptied: boolean;
  allows(manager: string, role: Role): boolean;
}

export interface Evidence {
  readonly authorship: Authorship;
  readonly shared?: { fitting(difference: Difference): readonly SharedFieldMatch[] };
  /** It is absent at the first check. */
  readonly earlier?: EarlierAuthors;
}

export interface Attribution {
  readonly author: Writer | undefined;
  /** Set if a row of the table of shared fields allows the difference. */
  readonly allowed?: Verdict;
  /** Set if a controller may have made the difference, although another manager owns the field. */
  readonly doubt?: string;
}

interface Candidate extends Attribution {
  /** A row whose controller may have written it before another edit took over the whole list or map. */
  readonly possibly?: SharedFieldMatch;
}

/**
 * Works out who made each difference that is not a default. `managedFields` alone would blame all of an atomic list or
 * map on the last client to edit it.
 */
export function attribute(differences: readonly Difference[], evidence: Evidence): Map<Difference, Attribution> {
  const candidates = differences
    .filter((one) => !isServerDefault(one))
    .map((one) => [one, candidateFor(one, evidence)] as const);
  // The manager of a list changed something in it. If nothing else differs there, it made this difference.
  const explained = new Set(candidates.flatMap(([{ at }, { possibly }]) => (possibly ? [] : [at.atomicRoot])));
  const unexcused = new Set(candidates.flatMap(([{ at }, { allowed }]) => (allowed ? [] : [at.atomicRoot])));
  const settle = (difference: Difference, { possibly, ...candidate }: Candidate): Attribution => {
    const { atomicRoot } = difference.at;
    if (possibly) return resolveCandidate(candidate.author, possibly, explained.has(atomicRoot), evidence.authorship);
    // The controller's earlier removals must not hide that what it had put in their place is gone too.
    const hidesLoss =
      atomicRoot && !unexcused.has(atomicRoot) && evidence.shared?.fitting(difference).some((fit) => fit.emptied);
    return hidesLoss ? { author: undefined } : candidate;
  };
  return new Map(candidates.map(([difference, candidate]) => [difference, settle(difference, candidate)]));
}

function candidateFor(difference: Difference, { authorship, shared, earlier }: Evidence): Candidate {
  const { at } = difference;
  const lastWriter = authorship.authorOf(difference);
  const isMerged = lastWriter?.manager === MERGED_MANAGER;
  const overwritten =
    at.atomicRoot !== undefined ||
    isMerged ||
    (lastWriter !== undefined && authorship.roleOf(lastWriter) === 'keelson');
  const remembered = overwritten ? earlier?.authorOf(difference) : undefined;
  const author = remembered ?? lastWriter;
  const fits = shared?.fitting(difference) ?? [];
  for (const fit of fits) {
    const writer = author ?? removerOf(difference, fit, authorship);
    if (writer && fit.allows(writer.manager, authorship.roleOf(writer)))
      return { author: writer, allowed: sharedBy(`set by ${writer.manager}`, fit) };
  }
  const recognised = isMerged && !remembered ? fits.find((fit) => fit.recognisable) : undefined;
  if (recognised) return resolveCandidate(undefined, recognised, true, authorship);
  const byInstaller = !author && authorship.installerEntryOwning(difference) !== undefined;
  if (!at.atomicRoot || byInstaller || earlier?.knowsPlaceOf(difference)) return { author };
  const isPossible = (fit: SharedFieldMatch): boolean =>
    fit.recognisable || (fit.named && !earlier) || (fit.plausible && controllerOf(fit, authorship) !== undefined);
  return { author, possibly: fits.find(isPossible) };
}

/** Decides between the last writer and the controller. `explained` is true if another difference is the writer's. */
function resolveCandidate(
  lastWriter: Writer | undefined,
  fit: SharedFieldMatch,
  explained: boolean,
  authorship: Authorship,
): Attribution {
  const controller = controllerOf(fit, authorship);
  if (lastWriter && authorship.roleOf(lastWriter) !== 'keelson' && !explained) {
    const doubt = controller && `${controller.manager} may have set it before ${lastWriter.manager} edited the object`;
    return { author: lastWriter, doubt };
  }
  const manager = controller?.manager ?? fit.usualManager;
  return {
    author: manager === undefined ? undefined : new Writer({ manager }),
    allowed: sharedBy(`taken to be set by ${manager ?? 'a program'}`, fit),
  };
}

/**
 * No manager owns a removed field, so a removal goes to the controller that rewrote the enclosing list or map. One
 * that only removed items owns nothing in the list. It then counts if no other client has written to that list.
 */
function removerOf({ at, type }: Difference, fit: SharedFieldMatch, authorship: Authorship): Writer | undefined {
  const part = type === 'removed' ? at.ancestors.find(({ path }) => path.length === fit.depth) : undefined;
  const controller = controllerOf(fit, authorship);
  if (!part || !controller || fit.emptied) return undefined;
  const writers = authorship.otherWriters.filter(({ fields }) => fields.touches(part.ownershipKeys));
  const isItem = at.parent === part && typeof at.step !== 'string';
  return writers.includes(controller) || (isItem && writers.length === 0) ? controller : undefined;
}

/** Finds the row's controller among the writers. The role `manual` leaves out the rows that allow any program. */
function controllerOf(fit: SharedFieldMatch, authorship: Authorship): Writer | undefined {
  return authorship.otherWriters.find(({ manager }) => fit.allows(manager, 'manual'));
}

function sharedBy(who: string, { name }: SharedFieldMatch): Verdict {
  return exempt('shared', `${who} (shared field ${name})`);
}
