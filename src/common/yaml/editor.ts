// Changes values in the text of a YAML file. Only the text of what changes is touched, because printing a parsed
// document again would reformat all of it.
import { diffArrays } from 'diff';
import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type Pair, visit, type YAMLMap } from 'yaml';
import { type FieldPath, getAt, type NamedItem, setAt } from '../field-path.js';
import { dig, entriesOf, equal, isObject, type Json } from '../json.js';
import { parseFirstDocument } from './reader.js';
import {
  columnOf,
  endOf,
  endsUnterminated,
  type Field,
  fieldAt,
  lineEndAt,
  pairIn,
  rangeOf,
  type Source,
  sourceOf,
} from './source.js';
import { blockYaml, flowYaml } from './writer.js';

/** Such a text needs no quotes, and is too long for one of YAML's words for true, false and null. */
const PLAIN = /^[A-Za-z][\w./+=-]{5,}$/;

/** A range of the old text, and what replaces it in the new one. */
export interface Splice {
  readonly from: number;
  readonly to: number;
  readonly text: string;
}

function spliced(text: string, splices: readonly Splice[]): string {
  return splices
    .toSorted((a, b) => b.from - a.from)
    .reduce((result, splice) => result.slice(0, splice.from) + splice.text + result.slice(splice.to), text);
}

/**
 * Sets a value in the text of one YAML document, or with `undefined` deletes it. Aliases that would carry the change
 * to other places are replaced by their old value, and `unlinked` names them.
 */
export function editYaml(
  text: string,
  path: readonly string[],
  value: Json | undefined,
  eol: string,
): { text: string; unlinked: string[] } {
  const aliases = aliasesInto(sourceOf(text, eol), path);
  const source = sourceOf(spliced(text, aliases), eol);
  const before = parseFirstDocument(source.text);
  const after = setAt(isObject(before) ? before : {}, path, value);
  const splices = splicesIn(source, source.document.contents, path, 0, after);
  const edited = spliced(source.text, splices);
  // A block of text that has come to be the end of the file needs its last line break.
  const result = sourceOf(edited, eol);
  const needsBreak =
    splices.some(({ to }) => to >= source.text.length) && endsUnterminated(result, result.document.contents);
  return { text: needsBreak ? edited + eol : edited, unlinked: [...new Set(aliases.map(({ name }) => name))] };
}

function aliasesInto({ text, document }: Source, path: readonly string[]): (Splice & { name: string })[] {
  const changing = new Set<unknown>();
  let node: unknown = document.contents;
  for (const key of path) {
    changing.add(node);
    node = pairIn(node, key)?.value;
  }
  if (isNode(node)) visit(node, (_, inner) => void changing.add(inner));
  const aliases: Alias[] = [];
  visit(document, {
    Alias(_, alias) {
      if (changing.has(alias.resolve(document)) && !(changing.has(alias) && isNode(node) && isWithin(alias, node)))
        aliases.push(alias);
    },
  });
  return aliases.map((alias) => {
    const [from, to] = rangeOf(alias);
    // The alias is resolved as Helm's parser would resolve it.
    const probe = `${text}\nkeelson-probe: *${alias.source}\n`.replace(/^\.\.\.\s*$/m, '');
    return { from, to, name: alias.source, text: flowYaml(dig(parseFirstDocument(probe), 'keelson-probe') ?? null) };
  });
}

function isWithin(inner: Node, outer: Node): boolean {
  return rangeOf(inner)[0] >= rangeOf(outer)[0] && rangeOf(inner)[1] <= rangeOf(outer)[1];
}

/** `after` is the whole document as it should be, so what a map had by a merge key or an alias is written out too. */
function splicesIn(source: Source, map: unknown, path: readonly string[], depth: number, after: Json): Splice[] {
  const { text, eol } = source;
  const key = path[depth] ?? '';
  const value = getAt(after, path.slice(0, depth + 1));
  if (!isMap(map)) {
    const end = isScalar(map) && map.source ? rangeOf(map) : ([text.length, text.length] as const);
    const lead = end[0] === 0 || text[end[0] - 1] === '\n' ? '' : eol;
    return [{ from: end[0], to: end[1], text: lead + blockYaml(after).replaceAll('\n', eol) }];
  }
  const pair = pairIn(map, key);
  if (!pair) return value === undefined ? [] : [insertion(source, map, key, value)];
  if (value === undefined) return [removal(source, map, pair)];
  const isEmptyFlow = isMap(pair.value) && pair.value.items.length === 0;
  // A map whose last key goes is written as `{}`, since with nothing below its key it would be null.
  const goesDeeper = depth + 1 < path.length && entriesOf(value).length > 0;
  if (goesDeeper && isMap(pair.value) && !isEmptyFlow) return splicesIn(source, pair.value, path, depth + 1, after);
  const inner = path[depth + 1] ?? '';
  const innerValue = dig(value, inner);
  if (goesDeeper && isAlias(pair.value) && innerValue !== undefined) {
    const [from, to] = rangeOf(pair.value);
    return [{ from, to, text: `{<<: *${pair.value.source}, ${flowYaml({ [inner]: innerValue }).slice(1)}` }];
  }
  return (
    itemSplices(source, pair, dig(parseFirstDocument(text), ...path.slice(0, depth + 1)), value) ??
    replacement(source, map, pair, value)
  );
}

/** In a block list, the items that stay keep their text, and so their comments. */
function itemSplices(
  source: Source,
  { key, value: list }: Pair,
  old: Json | undefined,
  items: Json,
): Splice[] | undefined {
  if (!isSeq(list) || list.flow || !Array.isArray(old) || !Array.isArray(items) || items.length === 0) return undefined;
  const { text, eol, step } = source;
  const column = columnOf(source, list);
  const dash = new RegExp(`\\r?\\n {${column}}-(?=\\s)`, 'g');
  const splices: Splice[] = [];
  let [index, at] = [0, text.lastIndexOf(eol, rangeOf(list)[0])];
  for (const { added, removed, value } of diffArrays(old, items, { comparator: equal })) {
    if (added) {
      const lines = indented(blockYaml(value, step), column, eol);
      const last = splices.at(-1)?.to === at ? splices.pop() : undefined;
      splices.push({ from: last?.from ?? at, to: at, text: eol + lines });
      continue;
    }
    for (const item of list.items.slice(index, index + value.length)) {
      dash.lastIndex = at;
      const from = dash.exec(text)?.index ?? at;
      at = lineEndAt(source, endOf(source, { key, value: item }));
      if (removed) splices.push({ from, to: at, text: '' });
    }
    index += value.length;
  }
  return splices;
}

function blockOf({ eol, step }: Source, key: string, value: Json, column: number): string {
  return indented(blockYaml({ [key]: value }, step), column, eol);
}

function indented(yaml: string, column: number, eol: string): string {
  const lines = yaml.replace(/\n$/, '').split('\n');
  return lines.map((line) => (line === '' ? '' : ' '.repeat(column) + line)).join(eol);
}

function insertion(source: Source, map: YAMLMap, key: string, value: Json): Splice {
  const last = map.items.at(-1);
  if (map.flow || !last) {
    const at = last ? endOf(source, last) : rangeOf(map)[0] + 1;
    return { from: at, to: at, text: `${last ? ', ' : ''}${flowYaml({ [key]: value }).slice(1, -1)}` };
  }
  const column = columnOf(source, map.items[0]?.key);
  const block = blockOf(source, key, value, column);
  const previous = endsUnterminated(source, last) ? map.items.at(-2) : last;
  if (!previous) {
    const at = rangeOf(last.key)[0] - column;
    return { from: at, to: at, text: block + source.eol };
  }
  const at = lineEndAt(source, endOf(source, previous));
  return { from: at, to: at, text: source.eol + block };
}

function removal(source: Source, map: YAMLMap, pair: Pair): Splice {
  const [from] = rangeOf(pair.key);
  const end = endOf(source, pair);
  if (!map.flow) {
    const [start, stop] = [from - columnOf(source, pair.key), lineEndAt(source, end)];
    const { length } = source.eol;
    return start < length ? { from: start, to: stop + length, text: '' } : { from: start - length, to: stop, text: '' };
  }
  const index = map.items.indexOf(pair);
  const [previous, next] = [map.items[index - 1], map.items[index + 1]];
  if (next) return { from, to: rangeOf(next.key)[0], text: '' };
  return { from: previous ? endOf(source, previous) : from, to: end, text: '' };
}

function replacement(source: Source, map: YAMLMap, pair: Pair, value: Json): Splice[] {
  const { text, eol } = source;
  const colon = text.indexOf(':', rangeOf(pair.key)[1]) + 1;
  const end = Math.max(colon, endOf(source, pair));
  const anchor = isNode(pair.value) && !isAlias(pair.value) && pair.value.anchor ? ` &${pair.value.anchor}` : '';
  if (map.flow) return [{ from: colon, to: end, text: `${anchor} ${flowYaml(value)}` }];
  const column = columnOf(source, pair.key);
  const [head = '', ...body] = blockOf(source, 'k', value, column)
    .slice(column + 'k:'.length)
    .split(eol);
  const firstLineEnd = lineEndAt(source, colon);
  const rest = body.map((line) => eol + line).join('');
  if (end <= firstLineEnd)
    return [{ from: colon, to: firstLineEnd, text: anchor + head + text.slice(end, firstLineEnd) + rest }];
  const comment = /\s+#.*/.exec(text.slice(colon, firstLineEnd))?.[0] ?? '';
  return [{ from: colon, to: lineEndAt(source, end), text: anchor + head + comment + rest }];
}

/**
 * Sets a string for all who share it: unlike `editYaml`, it changes a value behind an alias at its anchor. A key that
 * is missing is added in front of the key `neighbour`. If it finds neither, it changes nothing.
 */
export function setSharedString(
  text: string,
  mapPath: FieldPath<NamedItem>,
  key: string,
  value: string,
  neighbour: string,
): string {
  const field = fieldAt(text, mapPath, key);
  if (field) return spliced(text, stringReplacement(text, field, value));
  const next = fieldAt(text, mapPath, neighbour);
  return next ? spliced(text, [stringInsertion(text, next, key, value)]) : text;
}

function stringReplacement(text: string, { map, value: old }: Field, value: string): Splice[] {
  if (!isScalar(old)) return [];
  const [from, end] = rangeOf(old);
  // The range of a block scalar takes in the line break after it.
  const to = from + text.slice(from, end).trimEnd().length;
  const before = from === to && text[from - 1] === ':' ? ' ' : '';
  const after = text[to] === '#' ? ' ' : '';
  return [{ from, to, text: before + spelled(value, old.type === 'PLAIN' && !map.flow) + after }];
}

function stringInsertion(text: string, { map, key: next }: Field, key: string, value: string): Splice {
  const [at] = rangeOf(next);
  const newLine = /\r?\n[ \t]*$/.exec(text.slice(Math.max(0, text.lastIndexOf('\n', at) - 1), at))?.[0] ?? ' ';
  const entry = `${spelled(key, !map.flow)}: ${spelled(value, !map.flow)}${map.flow ? ',' : ''}`;
  return { from: at, to: at, text: entry + newLine };
}

function spelled(value: string, mayBePlain: boolean): string {
  return mayBePlain && PLAIN.test(value) ? value : flowYaml(value);
}
