import type { ItemStep } from '../manifest/field-path.js';
import { field, type Json, type JsonObject, stringAt } from '../manifest/json.js';
import { canonicalJson } from '../manifest/json-text.js';
import type { Shape } from './shape.js';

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

/** Beyond this many comparisons, the items of a list without keys are paired by position alone. */
const MAX_ALIGNMENT_WORK = 40_000;

/** Pairs declared with live items: the declared ones in their order, then the ones that are only live. */
export function pairItems(declared: readonly Json[], live: readonly Json[], shape: Shape, alike: Alike): Pair[] {
  const [declaredIds, liveIds] = identities(declared, live, shape);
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

function identities(declared: readonly Json[], live: readonly Json[], shape: Shape): Identity[][] {
  const style = shape.listStyle;
  const lists = [declared, live];
  if (style.kind === 'set') return lists.map((list) => list.map((item) => ({ id: canonicalJson(item) })));
  if (style.kind === 'keyed') return lists.map((list) => identify(list, style.keys, shape.items));
  // Platforms add their own expressions to selectors, which must not be taken for a declared one that is gone.
  if (shape.items.typeName === 'LabelSelectorRequirement')
    return lists.map((list) => identify(list, ['key'], shape.items));
  // Most lists in custom resources declare no key, but their items have names.
  const hasNames = (list: readonly Json[]): boolean =>
    new Set(list.map((item) => stringAt(item, 'name')).filter(Boolean)).size === list.length;
  return lists.every(hasNames) ? lists.map((list) => identify(list, ['name'], shape.items)) : [];
}

function identify(list: readonly Json[], keys: readonly string[], itemShape: Shape): Identity[] {
  const seen = new Map<string, number>();
  return list.map((item) => {
    const key: JsonObject = {};
    for (const name of keys) key[name] = field(item, name) || (itemShape.field(name).default ?? field(item, name));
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

function longestCommonRun(
  declared: readonly Json[],
  live: readonly Json[],
  alike: Alike,
): (readonly [number, number])[] {
  let previous: (readonly [number, number])[][] = [];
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
