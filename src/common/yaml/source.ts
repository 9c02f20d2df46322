// Finds where keys and values stand in the text of a YAML document.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Pair,
  parseAllDocuments,
  parseDocument,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import type { FieldPath, NamedItem } from '../field-path.js';
import type { YamlDocument } from './reader.js';

/** Every scalar stays text, and a key may be repeated, as Helm allows. */
const AS_WRITTEN = { schema: 'failsafe', uniqueKeys: false } as const;

/** The text of one document, with its syntax tree and its style. */
export interface Source {
  readonly text: string;
  readonly document: Document;
  readonly eol: string;
  /** What a nested map is indented by. */
  readonly step: number;
}

/** A key and its value, with the map in which they are written. */
export interface Field extends Pick<Pair, 'key' | 'value'> {
  readonly map: YAMLMap;
}

/** Parses one document, and notes how it indents. */
export function sourceOf(text: string, eol: string): Source {
  const [, , inner = '  '] =
    /^( *)[\w"'][^\n]*:\s*?\n(?:\s*#.*\s*?\n)*\1( +)[\w"']/m.exec(text.replaceAll('\r', '')) ?? [];
  return { text, eol, step: inner.length, document: parseDocument(text, AS_WRITTEN) };
}

/** Finds a key in the first document that is a map. It follows aliases and merge keys to where the value is written. */
export function fieldAt(text: string, mapPath: FieldPath<NamedItem>, key: string): Field | undefined {
  const document = parseAllDocuments(text, AS_WRITTEN).find(({ contents }) => isMap(contents));
  if (!document) return undefined;
  const hasName = (item: unknown, name: string): boolean => isText(fieldIn(document, item, 'name')?.value, name);
  let node: unknown = document.contents;
  for (const step of mapPath) {
    if (typeof step === 'string') node = fieldIn(document, node, step)?.value;
    else node = isSeq(node) ? node.items.find((item) => hasName(item, step.name)) : undefined;
  }
  return fieldIn(document, node, key);
}

function fieldIn(document: Document, node: unknown, key: string): Field | undefined {
  const resolved = (one: unknown): unknown => (isAlias(one) ? one.resolve(document) : one);
  const map = resolved(node);
  if (!isMap(map)) return undefined;
  const pair = pairIn(map, key);
  if (pair) return { map, key: pair.key, value: resolved(pair.value) };
  const merged = resolved(map.items.find((item) => isText(item.key, '<<'))?.value);
  return (isSeq(merged) ? merged.items : [merged]).map((one) => fieldIn(document, one, key)).find(Boolean);
}

function isText(node: unknown, text: string): boolean {
  return isScalar(node) && node.value === text;
}

/** Finds a key that is written in the map itself. Of a repeated key, the last one counts. */
export function pairIn(map: unknown, key: string): Pair | undefined {
  return isMap(map) ? map.items.findLast((pair) => isText(pair.key, key)) : undefined;
}

/** Returns the offsets at which a node starts and ends. */
export function rangeOf(node: unknown): readonly [number, number] {
  const [from = 0, to = from] = (isNode(node) && node.range) || [];
  return [from, to];
}

/** Returns the column, from 0, in which a node starts. */
export function columnOf({ text }: Source, node: unknown): number {
  const [at] = rangeOf(node);
  return at - (text.lastIndexOf('\n', at - 1) + 1);
}

/** Returns the offset at which a pair's own text ends, before any comment and line break. */
export function endOf(source: Source, { key, value }: Pick<Pair, 'key' | 'value'>): number {
  const last = (isMap(value) || isSeq(value)) && !value.flow ? value.items.at(-1) : undefined;
  if (last) return endOf(source, isPair(last) ? last : { key, value: last });
  const [from, to] = rangeOf(value);
  // An empty value lies after any comment.
  if (from === to) return source.text.indexOf(':', rangeOf(key)[1]) + 1;
  // The empty lines at the end of a `|+` block belong to its text.
  const block = closingBlock(value);
  const upToEnd = source.text.slice(0, to);
  return (block && headerOf(source, block).includes('+') ? upToEnd.replace(/\r?\n *$/, '') : upToEnd.trimEnd()).length;
}

/** Returns the offset of the end of the line that `at` is in. */
export function lineEndAt({ text }: Source, at: number): number {
  return at + (/^[^\r\n]*/.exec(text.slice(at))?.[0].length ?? 0);
}

/** Returns the `|` or `>` scalar with which a node ends, if it does. */
function closingBlock(node: unknown): Scalar | undefined {
  if (isPair(node)) return closingBlock(node.value);
  if (isMap(node) || isSeq(node)) return node.flow ? undefined : closingBlock(node.items.at(-1));
  return isScalar(node) && (node.type === 'BLOCK_LITERAL' || node.type === 'BLOCK_FOLDED') ? node : undefined;
}

function headerOf({ text }: Source, block: Scalar): string {
  return /^[|>][-+\d]*/.exec(text.slice(rangeOf(block)[0]))?.[0] ?? '';
}

/**
 * Checks whether a node ends in a block of text that ends the file without a line break. Helm 3 reads such a text
 * without a last line break, and would read it with one if anything followed it.
 */
export function endsUnterminated(source: Source, node: unknown): boolean {
  const block = closingBlock(node);
  if (!block || headerOf(source, block).includes('-')) return false;
  return !source.text.includes('\n', source.text.slice(0, rangeOf(block)[1]).trimEnd().length);
}

/** Returns the line of a key or item, or of its nearest parent if it is absent. */
export function lineOf(document: YamlDocument, path: FieldPath<number>): number {
  const tree = parseDocument(document.text, { uniqueKeys: false });
  let offset = tree.contents?.range[0] ?? 0;
  path.forEach((step, depth) => {
    const parent = tree.getIn(path.slice(0, depth), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === step)?.key
      : tree.getIn(path.slice(0, depth + 1), true);
    if (isNode(node) && node.range) offset = node.range[0];
  });
  return document.line + document.text.slice(0, offset).split('\n').length - 1;
}
