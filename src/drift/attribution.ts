import type { Authorship, EarlierAuthors } from './authorship.js';
import { type Difference, isServerDefault } from './compare.js';
import type { Verdict } from './finding.js';
import { MERGED_MANAGER, Writer } from './managed-fields.js';
import type { Role } from './managers.js';

/** A row of the table of shared fields that fits a difference, whoever made it. */
export interface Fit {
  readonly name: string;
  /** How many steps of the difference's path the row names. */
  readonly depth: number;
  readonly usualManager: string | undefined;
  /** True if the value alone marks it as the controller's. */
  readonly recognisable: boolean;
  /** True if the row names this very value or key. */
  readonly typical: boolean;
  /** True if an object of the release has put the controller to work on this one. */
  readonly named: boolean;
  /** True if it is likely to be the controller's wherever that has written to the object. */
  readonly plausible: boolean;
  /** True if the place is left empty, which the controller never does. */
  readonly emptied: boolean;
  allows(manager: string, role: Role): boolean;
}

export interface Evidence {
  readonly authorship: Authorship;
  readonly shared?: { fitting(difference: Difference): readonly Fit[] };
  /** Absent at the first look. */
  readonly earlier?: EarlierAuthors;
}

export interface Attribution {
  readonly author: Writer | undefined;
  /** Set if a row of the table of shared fields allows the difference. */
  readonly allowed?: Verdict;
  /** Set if it may be a controller's although its owner is not. */
  readonly doubt?: string;
}

interface Lead extends Attribution {
  /** A row whose controller may have written it before another edit took over the whole list or map. */
  readonly possibly?: Fit;
}

/**
 * Says who made each difference that is not a default. `managedFields` alone would blame all of an atomic list or map
 * on the last to edit it.
 */
export function attribute(differences: readonly Difference[], evidence: Evidence): Map<Difference, Attribution> {
  const leads = differences.filter((one) => !isServerDefault(one)).map((one) => [one, leadOn(one, evidence)] as const);
  // Whoever owns a list changed something in it. If nothing else differs there, it was this.
  const explained = new Set(leads.flatMap(([{ at }, { possibly }]) => (possibly ? [] : [at.atomicRoot])));
  const unexcused = new Set(leads.flatMap(([{ at }, { allowed }]) => (allowed ? [] : [at.atomicRoot])));
  return new Map(
    leads.map(([difference, { possibly, ...lead }]): [Difference, Attribution] => {
      const { atomicRoot } = difference.at;
      if (possibly) return [difference, settle(lead.author, possibly, explained.has(atomicRoot), evidence.authorship)];
      // The controller's earlier removals must not hide that what it had put in their place is gone too.
      const hidesLoss =
        atomicRoot && !unexcused.has(atomicRoot) && evidence.shared?.fitting(difference).some((fit) => fit.emptied);
      return [difference, hidesLoss ? { author: undefined } : lead];
    }),
  );
}

function leadOn(difference: Difference, { authorship, shared, earlier }: Evidence): Lead {
  const { at } = difference;
  const owner = authorship.authorOf(difference);
  const isMerged = owner?.manager === MERGED_MANAGER;
  const overwritten =
    at.atomicRoot !== undefined || isMerged || (owner !== undefined && authorship.roleOf(owner) === 'keelson');
  const remembered = overwritten ? earlier?.authorOf(difference) : undefined;
  const author = remembered ?? owner;
  const fits = shared?.fitting(difference) ?? [];
  for (const fit of fits) {
    const writer = author ?? removerOf(difference, fit, authorship);
    if (writer && fit.allows(writer.manager, authorship.roleOf(writer)))
      return { author: writer, allowed: sharedBy(`set by ${writer.manager}`, fit) };
  }
  const recognised = isMerged && !remembered ? fits.find((fit) => fit.recognisable) : undefined;
  if (recognised) return settle(undefined, recognised, true, authorship);
  const byInstaller = !author && authorship.installerEntryOwning(difference) !== undefined;
  if (!at.atomicRoot || byInstaller || earlier?.knowsPlaceOf(difference)) return { author };
  const isPossible = (fit: Fit): boolean =>
    fit.recognisable || (fit.named && !earlier) || (fit.plausible && controllerOf(fit, authorship) !== undefined);
  return { author, possibly: fits.find(isPossible) };
}

function settle(owner: Writer | undefined, fit: Fit, explained: boolean, authorship: Authorship): Attribution {
  const controller = controllerOf(fit, authorship);
  if (owner && authorship.roleOf(owner) !== 'keelson' && !explained) {
    const doubt = controller && `${controller.manager} may have set it before ${owner.manager} edited the object`;
    return { author: owner, doubt };
  }
  const manager = controller?.manager ?? fit.usualManager;
  return {
    author: manager === undefined ? undefined : new Writer({ manager }),
    allowed: sharedBy(`taken to be set by ${manager ?? 'a program'}`, fit),
  };
}

/**
 * Nobody owns a removal. It goes to a controller that has rewritten the part around it. One that only removed items of a
 * list owns nothing in it, so it is enough that it has written to the object, and no other client to that list.
 */
function removerOf({ at, type }: Difference, fit: Fit, authorship: Authorship): Writer | undefined {
  const part = type === 'removed' ? at.ancestors.find(({ path }) => path.length === fit.depth) : undefined;
  const controller = controllerOf(fit, authorship);
  if (!part || !controller || fit.emptied) return undefined;
  const writers = authorship.otherWriters.filter(({ fields }) => fields.touches(part.ownershipKeys));
  const isItem = at.parent === part && typeof at.step !== 'string';
  return writers.includes(controller) || (isItem && writers.length === 0) ? controller : undefined;
}

/** The row's controller, if it has written to the object. Asking as for a person leaves out rows for any program. */
function controllerOf(fit: Fit, authorship: Authorship): Writer | undefined {
  return authorship.otherWriters.find(({ manager }) => fit.allows(manager, 'manual'));
}

function sharedBy(who: string, { name }: Fit): Verdict {
  return { kind: 'exempt', cause: 'shared', reason: `${who} (shared field ${name})` };
}
