// Finds the values that a chart takes although its values.yaml does not list them. Each is only a guess, which a render proves.

import { dig, entriesOf, type Json, type JsonObject } from '../../common/json.js';
import { tryParseJson } from '../../common/json-text.js';
import type { FullRecord } from '../../helm/record.js';
import { mergeValues } from '../../helm/stored-chart.js';

const MOST_PATHS = 5000;
const MOST_DEPTH = 8;
/** `.Values.a.b`, also in the form `((.Values.a).b)`, which guards against a missing map. */
const REFERENCE = /\.Values((?:\)?\.\w+)+)/g;
const LOOKUP = /\b(?:index|get|hasKey)\s+\$?\w*\.Values((?:\.\w+)*)((?:\s+"[^"]+")+)/g;
const DIG = /\bdig((?:\s+"[^"]+")+)\s+(?:"[^"]*"|[^\s"]+)\s+\(?\$?\w*\.Values((?:\.\w+)*)/g;
/** A block or a variable that stands for a part of the values, and the names that may be read from it. */
const WITH_BLOCK = /\bwith\s+\$?\.Values((?:\.\w+)+)\s*-?\}\}(.*?)\{\{-?\s*end\b/gs;
const IN_BLOCK = /[\s({](?:\.(?!Values|Release|Chart)\w+)+/g;
const VARIABLE = /\$(\w+)\s*:=\s*\$?\.Values((?:\.\w+)+)/g;

/** Returns a blank for each value that the chart's templates or its schema name. */
export function unlistedValues({ files, schema }: Pick<FullRecord['chartSource'], 'files' | 'schema'>): JsonObject {
  const textOf = (data: string): string => Buffer.from(data, 'base64').toString();
  const templates = files.filter(({ name }) => name.startsWith('templates/')).map(({ data }) => textOf(data));
  const root = tryParseJson(textOf(schema ?? ''));
  const paths = [...templates.flatMap(pathsInTemplate), ...pathsInSchema(root, root, [])];
  const blankAt = ([key, ...rest]: readonly string[]): Json => (key === undefined ? null : { [key]: blankAt(rest) });
  const distinct = [...new Map(paths.map((path) => [path.join('\n'), path])).values()].slice(0, MOST_PATHS);
  // The longer paths come last, so that a map replaces the blank of its parent.
  return distinct
    .sort((a, b) => a.length - b.length)
    .reduce<JsonObject>((values, [key, ...rest]) => (key ? mergeValues(values, { [key]: blankAt(rest) }) : values), {});
}

function pathsInTemplate(text: string): string[][] {
  const keysIn = (dotted = ''): string[] => dotted.match(/\w+/g) ?? [];
  const quotedIn = (words = ''): string[] => [...words.matchAll(/"([^"]+)"/g)].map(([, key = '']) => key);
  return [
    ...[...text.matchAll(REFERENCE)].map(([, path]) => keysIn(path)),
    ...[...text.matchAll(LOOKUP)].map(([, path, keys]) => [...keysIn(path), ...quotedIn(keys)]),
    ...[...text.matchAll(DIG)].map(([, keys, path]) => [...keysIn(path), ...quotedIn(keys)]),
    ...[...text.matchAll(WITH_BLOCK)].flatMap(([, path, block = '']) =>
      (block.match(IN_BLOCK) ?? []).map((inner) => [...keysIn(path), ...keysIn(inner)]),
    ),
    ...[...text.matchAll(VARIABLE)].flatMap(([, name, path]) =>
      [...text.matchAll(new RegExp(`\\$${name}((?:\\.\\w+)+)`, 'g'))].map(([, inner]) => [
        ...keysIn(path),
        ...keysIn(inner),
      ]),
    ),
  ];
}

/** Lists the properties of a schema. It follows a reference inside the file, but not into one that it has come through. */
function pathsInSchema(
  schema: Json | undefined,
  root: Json | undefined,
  path: readonly string[],
  seen: readonly Json[] = [],
): string[][] {
  const reference = dig(schema, '$ref');
  if (path.length >= MOST_DEPTH || seen.length >= 3) return [];
  if (typeof reference === 'string' && !seen.includes(reference))
    return pathsInSchema(dig(root, ...reference.split('/').slice(1)), root, path, [...seen, reference]);
  return entriesOf(dig(schema, 'properties')).flatMap(([key, inner]) => [
    [...path, key],
    ...pathsInSchema(inner, root, [...path, key], seen),
  ]);
}
