import { ensure } from '../common/collections.js';
import { TooLargeError } from '../common/errors.js';
import { describeItem, type FieldPath, type ItemStep } from '../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, stringAt } from '../common/json.js';
import { canonicalJson, isNestedTooDeep, MAX_JSON_DEPTH } from '../common/json-text.js';
import { describeRef, refOf } from '../common/object.js';
import { Cursor, isCompared, type Schema } from './schema.js';
import { defaultOf } from './server-defaults.js';
import { isDroppedByServer, isEmpty, sameScalar } from './spelling.js';

/** Beyond this many comparisons, the items of a list without keys are paired by position alone. */
const MAX_ALIGNMENT_WORK = 40_000;

/** One way in which a live object differs from its manifest, before anyone has judged whether it is drift. */
export type Difference = { readonly at: Cursor; readonly expected?: Json; readonly actual?: Json } & (
  | { readonly type: 'changed' | 'removed' }
  | { readonly type: 'reordered'; readonly liveIndexes: readonly number[] }
  | {
      readonly type: 'added';
      /** How many steps of the path the manifest declares. */
      readonly declaredDepth: number;
      readonly serverDefault?: Json;
    }
);

/** Checks whether a rule names something below a path, which must then be compared part by part. */
export type ReachesBelow = (path: FieldPath) => boolean;

/** Remembers which declared and live items are alike. Without it, each level of nested lists would double the work. */
type AlikeCache = Map<Json, Map<Json, boolean>>;

/** Lists every way in which a live object differs from its manifest. It does not decide which of them are drift. */
export function compare(
  declared: JsonObject,
  live: JsonObject,
  schema: Schema,
  reachesBelow: ReachesBelow,
): Difference[] {
  if (isNestedTooDeep(live))
    throw new TooLargeError(
      `The live ${describeRef(refOf(live))} is nested more than ${MAX_JSON_DEPTH} deep. Remove the nested value by hand.`,
    );
  return new Comparison(reachesBelow, new Map()).fields(declared, live, Cursor.root(schema));
}

/** Checks whether a difference is only a default that the server has filled in. */
export function isServerDefault(difference: Difference): boolean {
  return difference.type === 'added' && equal(difference.actual, difference.serverDefault);
}

class Comparison {
  constructor(
    private readonly reachesBelow: ReachesBelow,
    private readonly known: AlikeCache,
  ) {}

  values(declared: Json, live: Json | undefined, at: Cursor): Difference[] {
    if (live === undefined) return this.missing(declared, at);
    if (isObject(declared) && isObject(live)) return this.fields(declared, live, at);
    if (Array.isArray(declared) && Array.isArray(live)) return this.items(declared, live, at);
    return sameScalar(declared, live, at) ? [] : [{ type: 'changed', at, expected: declared, actual: live }];
  }

  fields(declared: JsonObject, live: JsonObject, at: Cursor): Difference[] {
    const found: Difference[] = [];
    for (const [name, value] of entriesOf(declared)) {
      const liveValue = field(live, name) ?? undefined;
      if (value === liveValue || !isCompared(at, name, value)) continue;
      if (liveValue === undefined && at.schema.prunes(name)) continue;
      const child = at.field(name);
      if (isDroppedByServer(value, child) && equal(liveValue, defaultOf(at, name, live))) continue;
      for (const one of this.values(value, liveValue, child)) found.push(one);
    }
    for (const [name, value] of entriesOf(live)) {
      if ((field(declared, name) ?? null) !== null || !isCompared(at, name, value)) continue;
      for (const one of this.undeclared(value, at.field(name), at.path.length, defaultOf(at, name, live)))
        found.push(one);
    }
    return found;
  }

  private items(declared: Json[], live: Json[], at: Cursor): Difference[] {
    if (declared.length === 0 && live.length > 0 && this.isOneValue(at)) {
      return [{ type: 'changed', at, expected: declared, actual: live }];
    }
    const pairs = pairAt(declared, live, at, this.known);
    const found = pairs.flatMap(({ declared: item, live: liveItem, step }): Difference[] => {
      if (item === undefined)
        return [{ type: 'added', at: at.item(step), actual: liveItem, declaredDepth: at.path.length }];
      if (liveItem === undefined) return [{ type: 'removed', at: at.item(step), expected: item }];
      return item === null && isEmpty(liveItem) ? [] : this.values(item, liveItem, at.item(step));
    });
    return [...found, ...reordering(pairs, at)];
  }

  private missing(declared: Json, at: Cursor): Difference[] {
    if (isDroppedByServer(declared, at)) return [];
    if (!isEmpty(declared) || at.schema.typed) {
      const byKey = at.schema.isMap || at.schema.typeName === 'ObjectMeta' || this.reachesBelow(at.path);
      if (isObject(declared) && byKey) return this.fields(declared, {}, at);
      if (Array.isArray(declared) && !this.isOneValue(at)) return this.items(declared, [], at);
    }
    return [{ type: 'removed', at, expected: declared }];
  }

  private undeclared(live: Json, at: Cursor, declaredDepth: number, serverDefault: Json | undefined): Difference[] {
    const whole: Difference[] = [{ type: 'added', at, actual: live, declaredDepth, serverDefault }];
    if (equal(live, serverDefault)) return whole;
    if (Array.isArray(live) && live.length > 0 && !this.isOneValue(at)) {
      const steps = pairAt([], live, at).map(({ step }) => step);
      return steps.map((step) => ({ type: 'added', at: at.item(step), actual: step.item, declaredDepth }));
    }
    if (!isObject(live) || entriesOf(live).length === 0) return whole;
    return entriesOf(live)
      .filter(([, value]) => value !== null)
      .flatMap(([name, value]) => {
        const inner = defaultOf(at, name, live) ?? field(serverDefault, name);
        return this.undeclared(value, at.field(name), declaredDepth, inner);
      });
  }

  private isOneValue(list: Cursor): boolean {
    return list.schema.listStyle.kind === 'atomic' && !this.reachesBelow(list.path);
  }
}

/** Order matters in lists such as `env`. It does not in a set, or in a keyed list of a custom resource. */
function reordering(pairs: readonly Pair[], at: Cursor): Difference[] {
  const { kind } = at.schema.listStyle;
  if (kind === 'set' || (kind === 'keyed' && !at.schema.typed)) return [];
  const steps = pairs.map(({ step }) => step).filter((step) => step.present && step.declaredIndex !== undefined);
  const asLive = steps.toSorted((a, b) => a.index - b.index);
  if (asLive.every((step, i) => step === steps[i])) return [];
  const liveIndexes = steps.map(({ index }) => index);
  return [{ type: 'reordered', at, expected: steps.map(describeItem), actual: asLive.map(describeItem), liveIndexes }];
}

export interface Pair {
  readonly step: ItemStep;
  readonly declared?: Json;
  readonly live?: Json;
}

interface Identity {
  readonly id: string;
  readonly key?: JsonObject;
  readonly occurrence?: number;
}

type Alike = (declared: Json, live: Json) => boolean;
type Anchor = readonly [declaredIndex: number, liveIndex: number];

/** Pairs the items of a list, treating items as alike when they differ only by what the server adds. */
export function pairAt(
  declared: readonly Json[],
  live: readonly Json[],
  at: Cursor,
  known: AlikeCache = new Map(),
): Pair[] {
  const comparison = new Comparison(() => false, known);
  return pairItems(declared, live, at.schema, (one, other) => {
    const place = { index: 0, present: true, item: other };
    const alike = (): boolean => comparison.values(one, other, at.item(place)).every(({ type }) => type === 'added');
    if (typeof one !== 'object' || one === null || typeof other !== 'object' || other === null) return alike();
    const withOne = ensure(known, one, () => new Map<Json, boolean>());
    return ensure(withOne, other, alike);
  });
}

/** Pairs declared with live items: the declared ones in their order, then the ones that are only live. */
export function pairItems(declared: readonly Json[], live: readonly Json[], schema: Schema, alike: Alike): Pair[] {
  const [declaredIds, liveIds] = identities(declared, live, schema);
  const positions = new Map(liveIds?.map(({ id }, index) => [id, index]));
  const partners = declaredIds?.map(({ id }) => positions.get(id)) ?? align(declared, live, alike);
  const named = (identity?: Identity): Partial<ItemStep> => ({ key: identity?.key, occurrence: identity?.occurrence });

  let insertAt = 0;
  const pairs = declared.map((item, declaredIndex): Pair => {
    const partner = partners[declaredIndex];
    const liveItem = partner === undefined ? undefined : live[partner];
    const place = { index: partner ?? insertAt, declaredIndex, present: partner !== undefined };
    if (partner !== undefined) insertAt = partner + 1;
    return {
      declared: item,
      live: liveItem,
      step: { ...named(declaredIds?.[declaredIndex]), ...place, item: liveItem ?? item },
    };
  });
  const taken = new Set(partners);
  live.forEach((item, index) => {
    if (!taken.has(index)) pairs.push({ live: item, step: { ...named(liveIds?.[index]), index, present: true, item } });
  });
  return pairs;
}

function identities(declared: readonly Json[], live: readonly Json[], schema: Schema): Identity[][] {
  const style = schema.listStyle;
  const lists = [declared, live];
  if (style.kind === 'set') return lists.map((list) => list.map((item) => ({ id: canonicalJson(item) })));
  if (style.kind === 'keyed') return lists.map((list) => identify(list, style.keys, schema.items));
  // Platforms add their own expressions to selectors, which must not be taken for a declared one that is gone.
  if (schema.items.typeName === 'LabelSelectorRequirement')
    return lists.map((list) => identify(list, ['key'], schema.items));
  // Most lists in custom resources declare no key, but their items have names.
  const hasNames = (list: readonly Json[]): boolean =>
    new Set(list.map((item) => stringAt(item, 'name')).filter(Boolean)).size === list.length;
  return lists.every(hasNames) ? lists.map((list) => identify(list, ['name'], schema.items)) : [];
}

function identify(list: readonly Json[], keys: readonly string[], itemSchema: Schema): Identity[] {
  const seen = new Map<string, number>();
  return list.map((item) => {
    const key: JsonObject = {};
    for (const name of keys) key[name] = field(item, name) || (itemSchema.field(name).default ?? field(item, name));
    const text = canonicalJson(key);
    const occurrence = seen.get(text) ?? 0;
    seen.set(text, occurrence + 1);
    return { id: `${text}${occurrence}`, key, occurrence };
  });
}

/** Anchors on the longest run of alike items, then pairs what lies between the anchors by position. */
function align(declared: readonly Json[], live: readonly Json[], alike: Alike): (number | undefined)[] {
  const inPlace = (item: Json, i: number): boolean => i < live.length && alike(item, live[i] ?? null);
  const byPosition = declared.length * live.length > MAX_ALIGNMENT_WORK || declared.every(inPlace);
  const anchors = byPosition ? [] : longestCommonRun(declared, live, alike);
  const partners: (number | undefined)[] = [];
  let next = 0;
  for (const [declaredIndex, liveIndex] of [...anchors, [declared.length, live.length] as const]) {
    while (partners.length < declaredIndex) partners.push(next < liveIndex ? next++ : undefined);
    partners.push(liveIndex);
    next = liveIndex + 1;
  }
  return partners.slice(0, -1);
}

function longestCommonRun(declared: readonly Json[], live: readonly Json[], alike: Alike): Anchor[] {
  let previous: Anchor[][] = [];
  declared.forEach((item, i) => {
    const row: typeof previous = [];
    live.forEach((other, j) => {
      const [above = [], left = [], diagonal = []] = [previous[j], row[j - 1], previous[j - 1]];
      const best = left.length > above.length ? left : above;
      row.push(diagonal.length >= best.length && alike(item, other) ? [...diagonal, [i, j]] : best);
    });
    previous = row;
  });
  return previous.at(-1) ?? [];
}
