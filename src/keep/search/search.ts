// This folder finds the values that make a chart render some manual changes, which it calls goals. candidates.ts guesses
// which values may matter, and `search` tries them by rendering the chart. It is pure: the caller brings the renderer.

import { sum } from '../../common/collections.js';
import { getAt } from '../../common/field-path.js';
import { equal, type JsonObject } from '../../common/json.js';
import { type CandidateEdit, candidatesFor } from './candidates.js';
import { applyEdits, type Edit, editsIn, overlaps } from './edit.js';
import {
  changedBetween,
  isChecksum,
  type Mismatch,
  meets,
  mismatchesAt,
  sizeOf,
  type Trial,
  type Trials,
} from './trials.js';

/** The most renders for one step towards one goal. */
const MAX_RENDERS = 40;
/** The most renders spent on a narrower value, once one has been found that changes more than was asked. */
const MAX_NARROWING = 14;
const MAX_STEPS = 30;
/** The best candidates are tried alone, and the others in ever larger groups. */
const GROUP_SIZES = [1, 1, 4, 16, 32];
const LARGEST_GROUP = 64;
const MAX_REMOVALS_TRIED = 3;

export interface Search {
  readonly trials: Trials;
  /** The chart's and the user's values together. */
  readonly values: JsonObject;
  /** All the manual changes. What else changes is a side effect. */
  readonly goals: readonly Mismatch[];
  /** Those of them to look for. */
  readonly sought: readonly Mismatch[];
  isPrintable(edit: Edit): boolean;
  /** Says why the values file must not get an edit, if there is a reason. */
  obstacleTo?(edit: Edit): string | undefined;
  onProgress(done: number): void;
}

/** Why a goal is not met. */
export type Miss =
  /** `nearest` are the edits that render a part of it. */
  | { readonly why: 'no-value'; readonly nearest?: readonly Edit[] }
  | { readonly why: 'secret'; readonly edits: readonly Edit[] }
  | { readonly why: 'wrong-file'; readonly edits: readonly Edit[]; readonly obstacle: string }
  | { readonly why: 'deletes'; readonly edits: readonly Edit[]; readonly objects: readonly Mismatch[] }
  /** `removals` are the likeliest of the nulls that were tried. */
  | { readonly why: 'not-removed'; readonly removals: readonly CandidateEdit[] };

export interface Found {
  readonly edits: readonly Edit[];
  readonly misses: ReadonlyMap<Mismatch, Miss>;
  /** What the edits change that nobody asked for. */
  readonly sideEffects: readonly Mismatch[];
}

/** Finds the fewest values that render the goals. The result is always that of one real render. */
export async function search(task: Search): Promise<Found> {
  const { trials, goals, sought } = task;
  const reasons = new Map<Mismatch, Miss>();
  let trial = trials.start;
  let isMinimal = true;
  for (const [done, goal] of sought.entries()) {
    task.onProgress(done);
    const reached = await pursue(task, trial, goal);
    if ('why' in reached) reasons.set(goal, reached);
    else {
      // One new value that made the difference is needed. Of several, some may do nothing.
      isMinimal &&= reached.edits.length <= trial.edits.length + 1;
      trial = reached;
    }
  }
  if (!isMinimal) trial = await minimized(task, trial);
  const missed = goals.filter((goal) => !meets(trial, goal));
  return {
    edits: trial.edits,
    misses: new Map(missed.map((goal) => [goal, reasons.get(goal) ?? { why: 'no-value' }])),
    sideEffects: await sideEffectsOf(task, trials.start, trial),
  };
}

/** Takes steps until a goal is met, since an image or a file can need several values. It keeps all steps or none. */
async function pursue(task: Search, from: Trial, goal: Mismatch): Promise<Trial | Miss> {
  let trial = from;
  for (let steps = 0; steps < MAX_STEPS; steps++) {
    const [mismatch] = mismatchesAt(trial, goal);
    if (!mismatch) return trial;
    const next = await takeStep(task, trial, goal, mismatch);
    if ('why' in next) return next.why === 'no-value' && trial !== from ? nearMiss(from, trial) : next;
    trial = next;
  }
  return { why: 'no-value' };
}

function nearMiss(from: Trial, reached: Trial): Miss {
  const isNew = ({ path, value }: Edit): boolean => !equal(getAt(applyEdits({}, from.edits), path), value);
  return { why: 'no-value', nearest: reached.edits.filter(isNew) };
}

/** Returns what differs between two trials, apart from what brings a goal nearer. */
async function sideEffectsOf({ trials, goals }: Search, from: Trial, to: Trial): Promise<Mismatch[]> {
  const isAskedFor = (mismatch: Mismatch): boolean =>
    goals.some((goal) => overlaps(goal.address, mismatch.address) && distanceTo(to, goal) < distanceTo(from, goal));
  return trials.withoutNoise(
    changedBetween(from.mismatches, to.mismatches).filter((mismatch) => !isAskedFor(mismatch)),
  );
}

function distanceTo(trial: Trial, goal: Mismatch): number {
  // With its object gone, a field is not nearer.
  return sum(mismatchesAt(trial, goal), (one) => (one.address.length < goal.address.length ? Infinity : sizeOf(one)));
}

/** Looks for one candidate that brings a goal nearer, and changes as little else as it can. */
async function takeStep(task: Search, from: Trial, goal: Mismatch, { ref, levels }: Mismatch): Promise<Trial | Miss> {
  const { trials } = task;
  let best: { trial: Trial; cost: number; edits: CandidateEdit } | undefined;
  let miss: Miss | undefined;
  let lastRender = trials.count + MAX_RENDERS;

  /** Sets all the candidates, and halves the group if that touches the goal or breaks the chart. */
  async function bisect(group: readonly CandidateEdit[]): Promise<void> {
    if (best?.cost === 0 || trials.count >= lastRender) return;
    const trial = await trials.of(editsIn(applyEdits({}, [...from.edits, ...group.flat()])));
    if (trial && changedBetween(mismatchesAt(from, goal), mismatchesAt(trial, goal)).length === 0) return;
    const [only, second] = group;
    if (only && !second) return trial && judge(only, trial);
    const half = Math.ceil(group.length / 2);
    await bisect(group.slice(0, half));
    await bisect(group.slice(half));
  }

  async function judge(edits: CandidateEdit, trial: Trial): Promise<void> {
    if (distanceTo(trial, goal) >= distanceTo(from, goal)) return;
    if (task.goals.some((other) => meets(from, other) && !meets(trial, other))) return;
    const effects = await sideEffectsOf(task, from, trial);
    const added = effects.filter(({ id }) => trial.mismatches.some((mismatch) => mismatch.id === id));
    const objects = added.filter(({ type }) => type === 'lacking');
    const cost =
      added.filter((mismatch) => !isChecksum(mismatch)).length + (trial.repeatsKeys && !from.repeatsKeys ? 1 : 0);
    if (objects.length > 0) miss ??= { why: 'deletes', edits, objects };
    else if (!edits.every(task.isPrintable)) miss = { why: 'secret', edits };
    else if (!best || cost < best.cost) best = { trial, cost, edits };
    if (best) lastRender = Math.min(lastRender, trials.count + MAX_NARROWING);
  }

  const candidates = candidatesFor(ref, levels, applyEdits(task.values, from.edits));
  for (const group of groupsOf(candidates)) await bisect(group);
  const obstacle = best?.edits.map((edit) => task.obstacleTo?.(edit)).find(Boolean);
  if (best && obstacle) return { why: 'wrong-file', edits: best.edits, obstacle };
  const removals = candidates.filter((edits) => edits.every(({ value }) => value === null));
  return best?.trial ?? miss ?? (removals.length > 0 ? { why: 'not-removed', removals } : { why: 'no-value' });
}

/** Groups the candidates that are rendered together. Two candidates for one value cannot share a render. */
function groupsOf(candidates: readonly CandidateEdit[]): CandidateEdit[][] {
  const groups: CandidateEdit[][] = [];
  const clash = (one: CandidateEdit, other: CandidateEdit): boolean =>
    one.some((a) => other.some((b) => overlaps(a.path, b.path)));
  for (const candidate of candidates) {
    const open = groups.find(
      (group, i) => group.length < (GROUP_SIZES[i] ?? LARGEST_GROUP) && !group.some((one) => clash(one, candidate)),
    );
    if (open) open.push(candidate);
    else groups.push([candidate]);
  }
  return groups;
}

/** Drops each value without which the render is as good. */
async function minimized(task: Search, full: Trial): Promise<Trial> {
  const without = (trial: Trial, edit: Edit): Promise<Trial | undefined> =>
    task.trials.of(trial.edits.filter(({ path }) => !equal([...path], [...edit.path])));
  // Most values stay, so most of these are the very renders that the loop asks for.
  await Promise.all(full.edits.map((edit) => without(full, edit)));
  let trial = full;
  for (const edit of full.edits) {
    const smaller = await without(trial, edit);
    if (!smaller || task.goals.some((goal) => meets(trial, goal) && !meets(smaller, goal))) continue;
    const effects = await sideEffectsOf(task, trial, smaller);
    if (effects.every((mismatch) => isChecksum(mismatch) || !smaller.mismatches.includes(mismatch))) trial = smaller;
  }
  return trial;
}

/** A removal that only a whole values file can express: its keys are deleted from the file, or set to null in it. */
export interface FileRemoval {
  readonly goal: Mismatch;
  readonly edits: readonly Edit[];
  readonly deleted: boolean;
}

/**
 * Finds the removals that need a whole values file, since with `--reuse-values` a null does not remove what the user's
 * `own` values have set.
 */
export async function fileRemovals(found: Found, trials: Trials, own: JsonObject): Promise<FileRemoval[]> {
  const isOwn = (edits: readonly Edit[]): boolean => edits.every(({ path }) => getAt(own, path) !== undefined);
  const removals: FileRemoval[] = [];
  let current = await trials.of(found.edits);
  for (const [goal, miss] of found.misses) {
    if (miss.why !== 'not-removed') continue;
    const ways = miss.removals
      .slice(0, MAX_REMOVALS_TRIED)
      .flatMap((edits) => [...(isOwn(edits) ? [true] : []), false].map((deleted) => ({ goal, edits, deleted })));
    for (const way of ways) {
      const all = [...removals, way];
      const deleted = all.flatMap((one) => (one.deleted ? one.edits.map(({ path }) => path) : []));
      const trial = await trials.render([...found.edits, ...all.flatMap((one) => one.edits)], deleted);
      if (!trial || !current || !meets(trial, goal)) continue;
      const changed = changedBetween(current.mismatches, trial.mismatches);
      const appeared = changed.filter((one) => trial.mismatches.includes(one) && !isChecksum(one));
      if ((await trials.withoutNoise(appeared)).length > 0) continue;
      removals.push(way);
      current = trial;
      break;
    }
  }
  return removals;
}
