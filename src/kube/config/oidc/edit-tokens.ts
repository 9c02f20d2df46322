import { type Document, isAlias, isMap, isScalar, isSeq, parseAllDocuments, type Scalar, type YAMLMap } from 'yaml';
import type { OidcTokens } from '../../connection.js';

/** Needs no quotes, and is too long for one of YAML's words for true, false and null. */
const PLAIN = /^[A-Za-z][\w./+=-]{5,}$/;

interface Field {
  readonly map: YAMLMap;
  readonly key: Scalar;
  readonly value: unknown;
}

/**
 * Puts the tokens into the text of a kubeconfig, and changes no other character. A token that is behind an alias is
 * changed at its anchor, since all who share it need its successor. The caller checks the result.
 */
export function withTokens(text: string, user: string, { idToken, refreshToken }: OidcTokens): string {
  const edited = idToken ? withValue(text, user, 'id-token', idToken) : text;
  return refreshToken ? withValue(edited, user, 'refresh-token', refreshToken) : edited;
}

function withValue(text: string, user: string, key: string, value: string): string {
  const document = parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false }).find(({ contents }) =>
    isMap(contents),
  );
  if (!document) return text;
  const config = configOf(document, user);
  const field = fieldOf(document, config, key);
  if (field) return replaced(text, field, value);
  const neighbour = fieldOf(document, config, 'refresh-token');
  return neighbour ? insertedBefore(text, neighbour, key, value) : text;
}

function replaced(text: string, { map, value: old }: Field, value: string): string {
  if (!isScalar(old) || !old.range) return text;
  const start = old.range[0];
  // The range of a block scalar takes in the line break after it.
  const end = start + text.slice(start, old.range[1]).trimEnd().length;
  const written = spelled(value, old.type === 'PLAIN' && !map.flow);
  const before = start === end && text[start - 1] === ':' ? ' ' : '';
  const after = text[end] === '#' ? ' ' : '';
  return text.slice(0, start) + before + written + after + text.slice(end);
}

function insertedBefore(text: string, { map, key: neighbour }: Field, key: string, value: string): string {
  const at = neighbour.range?.[0] ?? 0;
  const newLine = /\r?\n[ \t]*$/.exec(text.slice(Math.max(0, text.lastIndexOf('\n', at) - 1), at))?.[0] ?? ' ';
  const entry = `${spelled(key, !map.flow)}: ${spelled(value, !map.flow)}${map.flow ? ',' : ''}`;
  return text.slice(0, at) + entry + newLine + text.slice(at);
}

function spelled(value: string, mayBePlain: boolean): string {
  return mayBePlain && PLAIN.test(value) ? value : JSON.stringify(value);
}

function configOf(document: Document, user: string): unknown {
  const at = (node: unknown, ...path: string[]): unknown =>
    path.reduce((parent, key) => fieldOf(document, parent, key)?.value, node);
  const users = at(document.contents, 'users');
  const entry = (isSeq(users) ? users.items : []).find((item) => textOf(at(item, 'name')) === user);
  return at(entry, 'user', 'auth-provider', 'config');
}

function fieldOf(document: Document, node: unknown, name: string): Field | undefined {
  const resolved = (one: unknown): unknown => (isAlias(one) ? one.resolve(document) : one);
  const map = resolved(node);
  if (!isMap(map)) return undefined;
  const pair = map.items.findLast(({ key }) => textOf(key) === name);
  if (pair && isScalar(pair.key)) return { map, key: pair.key, value: resolved(pair.value) };
  const merged = resolved(map.items.find(({ key }) => textOf(key) === '<<')?.value);
  return (isSeq(merged) ? merged.items : [merged]).map((one) => fieldOf(document, one, name)).find(Boolean);
}

function textOf(node: unknown): unknown {
  return isScalar(node) ? node.value : undefined;
}
