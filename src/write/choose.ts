import pLimit from 'p-limit';
import { ensure } from '../common/collections.js';
import { didYouMean, InputError, type KeelsonError } from '../common/errors.js';
import { describePath } from '../common/field-path.js';
import type { ObjectRef } from '../common/object.js';
import { type Finding, isDrift } from '../drift/finding.js';
import {
  type Choices,
  changeId,
  type FieldSelector,
  isUnchosen,
  narrow,
  parseFieldSelector,
  relate,
  selectsFieldOf,
} from '../release/chosen.js';
import type { ReleaseContext } from '../release/context.js';
import { confirmDrift } from '../release/inspect/dry-run.js';
import { findingsIn, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { namesObject } from '../release/open-release.js';
import type { Outside } from '../release/outside/outside.js';

const MOST_LISTED = 30;

interface Inspected {
  readonly context: ReleaseContext;
  readonly inspections: readonly Inspection[];
  readonly outside?: Outside;
}

/**
 * Narrows the releases to what `--only` and `--except` name. It throws for a choice that names nothing in their
 * manifests, unless that is among `matchedElsewhere`.
 */
export async function applyChoices<Release extends Inspected>(
  releases: readonly Release[],
  { only = [], except = [] }: Choices,
  matchedElsewhere: ReadonlySet<string> = new Set(),
): Promise<readonly Release[]> {
  if (only.length + except.length === 0) return releases;
  const all = releases.flatMap(({ inspections }) => inspections);
  /** Returns, for each inspection, the fields that the choices name. An empty selector stands for the whole object. */
  const resolve = (flag: string, choices: readonly string[]): Map<Inspection, FieldSelector[]> => {
    const named = new Map<Inspection, FieldSelector[]>();
    for (const choice of choices) {
      const matches = all.flatMap((inspection) => {
        const selector = selectorIn(choice, inspection);
        return selector && hasField(inspection, selector, `${flag} ${choice}`) ? [{ inspection, selector }] : [];
      });
      if (matches.length === 0 && !matchedElsewhere.has(choice)) throw matchesNothing(flag, choice, all);
      for (const { inspection, selector } of matches) ensure(named, inspection, () => []).push(selector);
    }
    return named;
  };
  const wanted = resolve('--only', only);
  const unwanted = resolve('--except', except);
  const choose = (inspection: Inspection): readonly Finding[] | 'all' | undefined => {
    const [taken, left = []] = [only.length > 0 ? wanted.get(inspection) : [[]], unwanted.get(inspection)];
    if (!taken || left.some(({ length }) => length === 0)) return undefined;
    if (left.length === 0 && taken.some(({ length }) => length === 0)) return 'all';
    const under = (selectors: FieldSelector[], { at }: Finding): boolean =>
      selectors.some((selector) => relate(selector, at.path) === 'covers');
    return driftIn(inspection).filter((finding) => under(taken, finding) && !under(left, finding));
  };
  return Promise.all(
    releases.map((release) =>
      narrowRelease({ ...release, outside: only.length > 0 ? undefined : release.outside }, choose),
    ),
  );
}

/** Narrows a release to the drift that `choose` returns for each object. Later reads of an object are narrowed too. */
export async function narrowRelease<Release extends Inspected>(
  release: Release,
  choose: (inspection: Inspection) => readonly Finding[] | 'all' | undefined,
): Promise<Release> {
  const { context, inspections } = release;
  const chosen = new Map<string, ReadonlySet<string> | 'all'>();
  for (const inspection of inspections) {
    const changes = choose(inspection);
    if (changes) chosen.set(inspection.object.key, changes === 'all' ? changes : new Set(changes.map(changeId)));
  }
  context.narrowTo(chosen);
  const narrowed = await pLimit(8).map(inspections, (inspection) => {
    const part = narrow(inspection, chosen);
    return findingsIn(part).some(isUnchosen) ? confirmDrift(context, part) : part;
  });
  return { ...release, inspections: narrowed };
}

/** Returns the argument of `--only` or `--except` that names this object, or this field of it. */
export function choiceFor({ kind, name }: ObjectRef, field = ''): string {
  return `${kind.toLowerCase()}/${name}${field && `:${field}`}`;
}

/** Returns the findings of an inspection that are drift. */
export function driftIn(inspection: Inspection): Finding[] {
  return findingsIn(inspection).filter(isDrift);
}

/** Returns the field that a choice names in this object. Object names may contain colons too, as those of roles do. */
function selectorIn(choice: string, { object }: Inspection): FieldSelector | undefined {
  if (namesObject(choice, object)) return [];
  const colon = [...choice.matchAll(/:/g)].findLast(({ index }) => namesObject(choice.slice(0, index), object));
  return colon && parseFieldSelector(choice.slice(colon.index + 1));
}

/** A field that is in sync may be chosen too, so that a script need not know what has drifted. */
function hasField(inspection: Inspection, selector: FieldSelector, asked: string): boolean {
  if (selector.length === 0 || inspection.state === 'error') return true;
  const { ref, declarations } = inspection.object;
  const enclosing = driftIn(inspection).find(
    ({ at, type }) => type !== 'reordered' && relate(selector, at.path) === 'inside',
  );
  if (enclosing || (inspection.state !== 'compared' && hasDrift(inspection))) {
    const whole = choiceFor(ref, enclosing && describePath(enclosing.at.path));
    throw new InputError(`${asked} names part of a change that cannot be split. Choose ${whole}.`);
  }
  return (
    findingsIn(inspection).some(({ at }) => relate(selector, at.path) === 'covers') ||
    declarations.some(({ body }) => selectsFieldOf(selector, body))
  );
}

function matchesNothing(flag: string, choice: string, inspections: readonly Inspection[]): KeelsonError {
  const changes = inspections.filter(hasDrift).flatMap((inspection) => {
    const fields = inspection.state === 'compared' ? driftIn(inspection).map(({ at }) => describePath(at.path)) : [''];
    return fields.map((field) => choiceFor(inspection.object.ref, field));
  });
  const objects = inspections.map(({ object }) => choiceFor(object.ref));
  const known = [...new Set(changes.length > 0 ? changes : objects)];
  const more = known.length > MOST_LISTED ? ` and ${known.length - MOST_LISTED} more` : '';
  const lead = changes.length > 0 ? 'The changes are' : 'Nothing has drifted. The objects are';
  const hint = didYouMean(choice, [...changes, ...objects]);
  return new InputError(
    `${flag} ${choice} matches nothing; write KIND/NAME or KIND/NAME:FIELD.${hint} ${lead}: ${known.slice(0, MOST_LISTED).join(', ') || 'none'}${more}.`,
  );
}
