import { describe, expect, it } from 'vitest';
import { setAt } from '../../src/common/field-path.js';
import { type Json, type JsonObject, objectAt } from '../../src/common/json.js';
import { Schema } from '../../src/drift/schema.js';
import { describeValue } from '../../src/helm/set-value.js';
import { applyEdits, type Edit } from '../../src/keep/search/edit.js';
import { type Found, fileRemovals, search } from '../../src/keep/search/search.js';
import { mismatchesOf, Trials } from '../../src/keep/search/trials.js';

/** A chart as a function: the data of each ConfigMap by its name, or undefined where it refuses the values. */
type Chart = (values: JsonObject) => Record<string, JsonObject> | undefined;

const objectsOf = (configMaps: Record<string, JsonObject>) =>
  new Map(
    Object.entries(configMaps).map(([name, data]) => [
      name,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data },
    ]),
  );
const described = (edits: readonly Edit[]) => edits.map(({ path, value }) => `${describeValue(path)}=${value}`).sort();

/** Searches for the values that render `wanted`. Only the fields of `app` count as manual changes. */
async function searched(chart: Chart, values: JsonObject, wanted: Record<string, JsonObject>) {
  const trialOf = async (edits: readonly Edit[], given: JsonObject) => {
    const rendered = chart(given);
    const schemaOf = async () => new Schema({}, {}, true);
    return rendered && { edits, mismatches: await mismatchesOf(objectsOf(rendered), objectsOf(wanted), schemaOf) };
  };
  const start = await trialOf([], values);
  if (!start) throw new Error('The chart refuses its own values.');
  const trials = new Trials(start, (edits) => trialOf(edits, applyEdits(values, edits)));
  const goals = start.mismatches.filter(({ ref }) => ref.name === 'app');
  const isPrintable = ({ path }: Edit) => !path.includes('password');
  const found = await search({ trials, values, goals, sought: goals, isPrintable, onProgress: () => {} });
  return { found, trials, trialOf };
}

const summaryOf = ({ edits, misses, sideEffects }: Found) => ({
  edits: described(edits),
  misses: [...misses].map(([goal, { why }]) => `${goal.field} ${why}`),
  sideEffects: sideEffects.map(({ ref, field }) => `${ref.name} ${field}`),
});

let renders = 0;

it.each<[string, Chart, JsonObject, Record<string, JsonObject>, object]>([
  [
    'finds the one value among equal ones that a field comes from',
    (values) => ({ app: { level: values.b }, other: { level: values.level } }),
    { level: 'info', a: 'info', b: 'info', c: 'info' },
    { app: { level: 'debug' }, other: { level: 'info' } },
    { edits: ['b=debug'] },
  ],
  [
    'finds a value for each of two fields',
    ({ level, colour }) => ({ app: { level, colour } }),
    { level: 'info', colour: 'blue' },
    { app: { level: 'debug', colour: 'red' } },
    { edits: ['colour=red', 'level=debug'] },
  ],
  [
    'finds both values that make up one text',
    ({ repository, tag }) => ({ app: { image: `${repository}:${tag}` } }),
    { repository: 'nginx', tag: '1.25' },
    { app: { image: 'caddy:2.8' } },
    { edits: ['repository=caddy', 'tag=2.8'] },
  ],
  [
    'names what else a value changes',
    ({ level }) => ({ app: { level }, other: { level } }),
    { level: 'info' },
    { app: { level: 'debug' }, other: { level: 'info' } },
    { edits: ['level=debug'], sideEffects: ['other data.level'] },
  ],
  [
    'prefers a narrower value that changes nothing else',
    ({ level, app }) => ({ app: { level: objectAt(app).level || level }, other: { level } }),
    { level: 'info', app: { level: '' } },
    { app: { level: 'debug' }, other: { level: 'info' } },
    { edits: ['app.level=debug'] },
  ],
  [
    'takes a value that differs in each render for no side effect',
    ({ level }) => ({ app: { level }, other: { random: `${++renders}` } }),
    { level: 'info' },
    { app: { level: 'debug' }, other: { random: 'stored' } },
    { edits: ['level=debug'] },
  ],
  [
    'goes on after a value that the chart refuses',
    ({ level, b }) => (level === 'info' ? { app: { level: b } } : undefined),
    { level: 'info', b: 'info' },
    { app: { level: 'debug' } },
    { edits: ['b=debug'] },
  ],
  [
    'finds nothing for a field that the template fixes',
    () => ({ app: { level: 'info' } }),
    { level: 'info' },
    { app: { level: 'debug' } },
    { misses: ['data.level no-value'] },
  ],
  [
    'keeps no value that brings a text only part of the way',
    ({ tag }) => ({ app: { image: `nginx:${tag}` } }),
    { tag: '1.25' },
    { app: { image: 'caddy:2.8' } },
    { misses: ['data.image no-value'] },
  ],
  [
    'does not give up one field for another that shares its value',
    ({ level }) => ({ app: { first: level, second: level } }),
    { level: 'info' },
    { app: { first: 'debug', second: 'trace' } },
    { edits: ['level=debug'], misses: ['data.second no-value'], sideEffects: ['app data.second'] },
  ],
  [
    'refuses a value that may not be printed',
    ({ password }) => ({ app: { login: password } }),
    { password: 'first' },
    { app: { login: 'second' } },
    { misses: ['data.login secret'] },
  ],
  [
    'refuses a value that would delete an object',
    ({ mode }) => ({ app: { mode }, ...(mode === 'local' && { other: {} }) }),
    { mode: 'local' },
    { app: { mode: 'remote' }, other: {} },
    { misses: ['data.mode deletes'] },
  ],
])('%s', async (_, chart, values, wanted, expected) => {
  const { found } = await searched(chart, values, wanted);
  expect(summaryOf(found)).toEqual({ edits: [], misses: [], sideEffects: [], ...expected });
});

it('needs few renders among a hundred equal values', async () => {
  const values = Object.fromEntries(Array.from({ length: 100 }, (_, i) => [`v${i}`, 'info']));
  const { found, trials } = await searched(({ v77 }) => ({ app: { level: v77 } }), values, { app: { level: 'debug' } });
  expect(described(found.edits)).toEqual(['v77=debug']);
  expect(trials.count).toBeLessThan(25);
});

describe('a removal that a null does not make', () => {
  const values = { env: { DEBUG: 'on', KEPT: 'yes' } };
  /** As under --reuse-values, a null changes nothing. */
  const chart: Chart = (given) => ({ app: { ...objectAt(given, 'env'), DEBUG: 'on' } });

  it.each<[string, JsonObject, Json | undefined, string[]]>([
    ["is deleted from the file if it is the user's own", values, undefined, ['env.DEBUG=null deleted']],
    ["is set to null in the file if it is the chart's", {}, undefined, ['env.DEBUG=null']],
    ['is not offered if the file would change something else', values, 'appears', []],
  ])('%s', async (_, own, extra, expected) => {
    const { found, trials, trialOf } = await searched(
      (given) => (given.file ? { app: objectAt(given, 'env') } : chart(given)),
      values,
      { app: { KEPT: 'yes' } },
    );
    expect(summaryOf(found).misses).toEqual(['data.DEBUG not-removed']);
    const withFiles = new Trials(trials.start, (edits, deleted) => {
      if (!deleted) return trials.render(edits);
      const file = edits.reduce<JsonObject>((all, { path }) => setAt(all, path, undefined), { ...values, file: true });
      return trialOf(edits, setAt(file, ['env', 'EXTRA'], extra));
    });
    const removals = await fileRemovals(found, withFiles, own);
    expect(removals.map(({ edits, deleted }) => `${described(edits)}${deleted ? ' deleted' : ''}`)).toEqual(expected);
  });
});
