import { getAt, setAt } from '../../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, stringAt } from '../../common/json.js';
import { canonicalJson } from '../../common/json-text.js';
import type { ObjectRef } from '../../common/object.js';
import { tryParseYaml } from '../../common/yaml/reader.js';
import { applyEdits, type Edit, editAt, editsIn, placesIn } from './edit.js';
import { type Guess, type Level, scoreOf, spellings, wordsInName } from './guess.js';
import { guessOverrides, guessScalars } from './guess-scalars.js';
import { guessKeys, guessStructures, guessSwitches } from './guess-structures.js';
import { addedLines } from './text-changes.js';

const SECTION = /^\[([^\]]+)\]$/;
const SETTING = /^([\w./-]+)(?:\s*[=:]\s*|\s+)"?(.*?)"?;?$/;
const MAX_CANDIDATES = 150;
const MAX_SETTINGS = 8;

/** Edits that belong together. */
export type CandidateEdit = readonly Edit[];

/** Returns the edits that might render a field as it is wanted, the likeliest first. No levels mean to drop the object. */
export function candidatesFor(ref: ObjectRef, levels: readonly Level[], values: JsonObject): CandidateEdit[] {
  const places = placesIn(values);
  const ranked = [levels, ...settingsIn(levels)]
    .flatMap((one) => {
      const nearbyWords = wordsNear(ref, one);
      const scalars = guessScalars(one, places);
      const guesses = [
        ...scalars,
        ...guessOverrides(scalars, places, nearbyWords),
        ...guessStructures(one, places),
        ...guessKeys(one, places),
        ...guessSwitches(one, places, nearbyWords),
      ];
      return guesses.map((made) => ({ made, score: scoreOf(made, nearbyWords) }));
    })
    .sort((a, b) => b.score - a.score);
  const candidates = new Map<string, CandidateEdit>();
  for (const { made } of ranked) {
    const edits = editsOf(made, values);
    if (edits.length > 0) candidates.set(canonicalJson(applyEdits({}, edits)), edits);
    if (candidates.size >= MAX_CANDIDATES) break;
  }
  return [...candidates.values()];
}

/** Turns a guess into edits, and leaves out what the values say already. */
function editsOf({ sets }: Guess, values: JsonObject): Edit[] {
  const edits: Edit[] = [];
  for (const [steps, value] of sets) {
    const edit = editAt(applyEdits(values, edits), steps, value);
    edits.push(...editsIn(edit.value, edit.path));
  }
  return editsIn(applyEdits({}, edits)).filter(({ path, value }) => !equal(getAt(values, path) ?? null, value));
}

function wordsNear({ kind, name }: ObjectRef, levels: readonly Level[]): Set<string> {
  const names = levels.map(({ key, rendered, wanted }) => key ?? stringAt(wanted ?? rendered, 'name') ?? '');
  const { rendered, wanted } = levels.at(-1) ?? {};
  const [before, after] = [rendered, wanted].map((one) => (typeof one === 'string' ? one : ''));
  const lines = [...addedLines(before ?? '', after ?? ''), ...addedLines(after ?? '', before ?? '')];
  // The annotations of a pod are not those of its Deployment.
  const isPod = names.includes('template');
  return new Set([...(isPod ? ['pod'] : [kind]), name, ...names, ...lines.slice(0, 20)].flatMap(wordsInName));
}

/** Reads a field that holds a file as YAML, JSON, or lines of key and value. Each changed setting counts as a field. */
function settingsIn(levels: readonly Level[]): Level[][] {
  const { key, rendered = '', wanted } = levels.at(-1) ?? {};
  if (typeof rendered !== 'string' || typeof wanted !== 'string' || !/[\n{]/.test(wanted)) return [];
  const [one, other] = [asYaml(rendered), asYaml(wanted)];
  const [before, after] = one && other ? [one, other] : [asLines(rendered), asLines(wanted)];
  const file: Level = { key, isFile: true, rendered: before, wanted: after };
  const changed = changedLevels(before, after).slice(0, MAX_SETTINGS);
  return changed.map((below) => [file, ...below]);
}

function asYaml(text: string): JsonObject | undefined {
  const [first, second] = tryParseYaml(text) ?? [];
  return isObject(first) && second === undefined ? first : undefined;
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

function changedLevels(rendered: Json | undefined, wanted: Json | undefined): Level[][] {
  if (equal(rendered, wanted)) return [];
  if (!isObject(wanted) || !isObject(rendered ?? {})) return [[]];
  const keys = new Set([...entriesOf(rendered), ...entriesOf(wanted)].map(([key]) => key));
  return [...keys].flatMap((key) => {
    const level = { key, rendered: field(rendered, key), wanted: field(wanted, key) };
    return changedLevels(level.rendered, level.wanted).map((below) => [level, ...below]);
  });
}
