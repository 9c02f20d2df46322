import { setAt } from '../manifest/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { parseYaml, YamlError } from '../manifest/yaml.js';
import { type Level, spellings } from './guess.js';

const SECTION = /^\[([^\]]+)\]$/;
const SETTING = /^([\w./-]+)(?:\s*[=:]\s*|\s+)"?(.*?)"?;?$/;

/** Reads two versions of a file as YAML, JSON, or lines of key and value, and gives the way to each changed setting. */
export function changedSettings(rendered: string, wanted: string): [before: JsonObject, after: JsonObject, Level[][]] {
  const [one, other] = [asYaml(rendered), asYaml(wanted)];
  const [before, after] = one && other ? [one, other] : [asLines(rendered), asLines(wanted)];
  return [before, after, descend(before, after)];
}

function asYaml(text: string): JsonObject | undefined {
  try {
    const [first, second] = parseYaml(text);
    return isObject(first) && second === undefined ? first : undefined;
  } catch (error) {
    if (error instanceof YamlError) return undefined;
    throw error;
  }
}

function asLines(text: string): JsonObject {
  let settings: JsonObject = {};
  let section: string[] = [];
  for (const line of text.split('\n').map((one) => one.trim())) {
    section = SECTION.exec(line)?.slice(1) ?? section;
    const [, key, value = ''] = SETTING.exec(line) ?? [];
    if (key) settings = setAt(settings, [...section, key], value.length > 6 ? value : spellings(value, 0)[0]);
  }
  return settings;
}

function descend(rendered: Json | undefined, wanted: Json | undefined): Level[][] {
  if (equal(rendered, wanted)) return [];
  if (!isObject(wanted) || !isObject(rendered ?? {})) return [[]];
  const keys = new Set([...entriesOf(rendered), ...entriesOf(wanted)].map(([key]) => key));
  return [...keys].flatMap((key) => {
    const level = { key, rendered: field(rendered, key), wanted: field(wanted, key) };
    return descend(level.rendered, level.wanted).map((below) => [level, ...below]);
  });
}
