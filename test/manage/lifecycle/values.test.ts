import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ensureTools } from '../../../scripts/tools/ensure.js';
import type { JsonObject } from '../../../src/common/json.js';
import { parseJson } from '../../../src/common/json-text.js';
import { type SetAs, setValue } from '../../../src/helm/set-value.js';
import { mergeValues } from '../../../src/helm/stored-chart.js';
import type { HelmReleaseSpec } from '../../../src/manage/flux/helm-release-schema.js';
import { valuesOf } from '../../../src/manage/flux/values.js';
import { parseValues, stringsIn } from '../../../src/manage/lifecycle/values.js';
import { runOrThrow } from '../../support/run.js';

describe('values', () => {
  it('merges maps, replaces the rest, keeps nulls and changes neither side', () => {
    const base = { a: { b: 1, c: [1] }, d: 1 };
    expect(mergeValues(base, { a: { c: [2] }, d: null })).toEqual({ a: { b: 1, c: [2] }, d: null });
    expect(base).toEqual({ a: { b: 1, c: [1] }, d: 1 });
  });

  it.each(['a: 1\n---\nb: 2\n', '---\n# a header\n---\na: 1\n'])(
    'refuses values after the first document of %j',
    (text) => {
      expect(() => parseValues(text, 'Secret x')).toThrow('Secret x has values after its first YAML document');
    },
  );

  it("reads Helm's YAML", () => {
    expect(parseValues('# a header\n---\na: yes\nb: 010\n---\n', 'x')).toEqual({ a: true, b: 8 });
    expect(parseValues('# nothing\n', 'x')).toEqual({});
  });

  it.each(['a: *hunter2', 'a: [hunter2', 'hunter2'])('refuses %j without quoting it', (text) => {
    expect(() => parseValues(text, 'Secret x')).toThrow(/^Secret x is not (?!.*hunter2)/);
  });

  it('finds the strings to mask', () => {
    expect(stringsIn({ a: ['x', 1, { b: 'y' }], c: '', d: null })).toEqual(['x', 'y']);
  });
});

describe("a HelmRelease's values", () => {
  type Entry = [text: string, targetPath?: string, literal?: boolean];
  const resolve = (values: JsonObject, entries: Entry[]) => {
    const valuesFrom = entries.map(([, targetPath, literal], i) => ({
      kind: 'Secret' as const,
      name: `${i}`,
      targetPath,
      literal,
    }));
    const spec: HelmReleaseSpec = { interval: '1m', values, valuesFrom };
    return valuesOf('team', spec, {
      read: async (_kind, { name }) => ({
        data: { 'values.yaml': Buffer.from(entries[Number(name)]?.[0] ?? '').toString('base64') },
      }),
    });
  };

  it.each<[string, JsonObject, Entry[], JsonObject]>([
    ['inline wins over a file after a targetPath', { a: 'inline' }, [['x', 'b'], ['a: file']], { a: 'inline', b: 'x' }],
    ['a later file wins over a targetPath', {}, [['x', 'a'], ['a: file']], { a: 'file' }],
    [
      'a targetPath wins over inline, also after a file',
      { a: { b: [1, 2] } },
      [['x', 'a.b[0]'], ['{a: {b: [3]}, c: 4}']],
      { a: { b: ['x', 2] }, c: 4 },
    ],
    ['an inline null stays', { a: null }, [['x', 'b'], ['a: file']], { a: null, b: 'x' }],
    ['a literal has an escaped dot in its path', {}, [['true', 'a\\.b.c', true]], { 'a.b': { c: 'true' } }],
    ['every quote around a quoted value goes', {}, [[`"'1'"`, 'a']], { a: '1' }],
  ])('%s', async (_name, inline, entries, expected) => {
    expect((await resolve(inline, entries)).values).toEqual(expected);
  });

  it('takes any literal as it is, and masks it', async () => {
    const texts = fc.string({ unit: fc.constantFrom(...'a1=,{}[]\\."\'\n é'), minLength: 1 });
    const property = fc.asyncProperty(texts, async (text) => {
      expect(await resolve({}, [[text, 'a', true]])).toEqual({ values: { a: text }, secrets: [text], warnings: [] });
    });
    await fc.assert(property, { seed: 3 });
  });
});

describe('setValue', () => {
  it.each([
    ['a', 'x,hunter2'],
    ['a', '{hunter2'],
    ['a[65537]', 'hunter2'],
    ['a[-1]', 'hunter2'],
    ['a[0]b', 'hunter2'],
    ['text.b', 'hunter2'],
    ['text[0]', 'hunter2'],
    [`a${'[0]'.repeat(100)}`, 'hunter2'],
  ])('refuses %s=%s without quoting the value', (at, text) => {
    expect(() => setValue({ text: 'x' }, at, text, 'typed')).toThrow(/^Cannot set (?!.*hunter2)/);
  });

  it('treats __proto__ as an ordinary key', () => {
    expect(JSON.stringify(setValue({}, '__proto__.a', '1', 'typed'))).toBe('{"__proto__":{"a":1}}');
    expect({}).not.toHaveProperty('a');
  });

  it.each<[SetAs, string]>([
    ['typed', '--set'],
    ['string', '--set-string'],
  ])('gives what helm gives for a %s value', { timeout: 180_000 }, async (as, flag) => {
    const chart = mkdtempSync(path.join(os.tmpdir(), 'keelson-set-'));
    onTestFinished(() => rmSync(chart, { recursive: true }));
    mkdirSync(path.join(chart, 'templates'));
    writeFileSync(path.join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
    writeFileSync(path.join(chart, 'templates/out.yaml'), 'out: {{ toJson .Values | b64enc }}\n');
    const helm = path.join(await ensureTools(), 'helm');

    const step = fc.constantFrom('.a', '.b', '.a\\.b', '.é', '.__proto__', '[0]', '[2]');
    const at = fc.array(step, { maxLength: 3 }).map((steps) => steps.join(''));
    const scalar = fc.constantFrom('0', '007', '-0', '+5', '1.5', 'TRUE', 'false', 'Null', '{1,a,}', '{}', 'a\\,b');
    const noise = fc.string({ unit: fc.constantFrom(...'a1=,{}\\. é'), minLength: 1, maxLength: 5 });
    const text = fc.oneof(scalar, noise, fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }).map(String));
    // One run of helm checks many cases, each under a key of its own.
    const cases = fc.sample(fc.array(fc.tuple(at, text), { minLength: 1, maxLength: 3 }), { numRuns: 400, seed: 1 });
    let expected: JsonObject = {};
    const flags: string[] = [];
    for (const [i, assignments] of cases.entries())
      for (const [steps, value] of assignments) {
        // Helm loses an empty value at the end of a path through a list, and these would make one.
        if (/=$|\\$/.test(value)) continue;
        try {
          expected = setValue(expected, `k${i}${steps}`, value, as);
          flags.push(`${flag}=k${i}${steps}=${value}`);
        } catch {
          // Refusals are tested above.
        }
      }
    expect(flags.length).toBeGreaterThan(400);
    const output = await runOrThrow([helm, 'template', chart, ...flags], { env: { HOME: chart } });
    const actual = Buffer.from(/out: (\S+)/.exec(output)?.[1] ?? '', 'base64').toString();
    expect(parseJson(actual)).toEqual(expected);
  });
});
