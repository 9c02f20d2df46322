import fc from 'fast-check';
import pLimit from 'p-limit';
import { beforeAll, describe, expect, it } from 'vitest';
import { formatPointer } from '../../src/common/field-path.js';
import { stringifyJson } from '../../src/common/json-text.js';
import { parseLabelSelector } from '../../src/common/matching.js';
import { parseDuration, parseQuantity } from '../../src/common/units.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { existsIn, parsePathPattern } from '../../src/policy/path-pattern.js';
import { cluster } from '../support/shared-cluster.js';
import { until } from '../support/until.js';

const pick = (words: string): fc.Arbitrary<string> => fc.constantFrom(...words.split('|'));
const joined = (...parts: fc.Arbitrary<string>[]): fc.Arbitrary<string> =>
  fc.tuple(...parts).map((all) => all.join(''));
const run = (unit: fc.Arbitrary<string>, maxLength: number): fc.Arbitrary<string> =>
  fc.string({ unit, minLength: 1, maxLength });
const sample = <T>(arbitrary: fc.Arbitrary<T>, numRuns: number): T[] => [
  ...new Set(fc.sample(arbitrary, { seed: 6, numRuns })),
];

function unlessRefused<T>(parse: () => T): T | 'refused' {
  try {
    return parse();
  } catch {
    return 'refused';
  }
}

const namespace = await cluster.namespace();
const PROBES = `/apis/${namespace}.test/v1/probes`;

describe('the API server', () => {
  // Validation rules run the server's own parsers, on many cases in one request.
  beforeAll(async () => {
    const text = { type: 'string', maxLength: 100 };
    const cases = (rule: string): object => ({
      type: 'array',
      maxItems: 100,
      items: { type: 'object', properties: { text, low: text, high: text }, 'x-kubernetes-validations': [{ rule }] },
    });
    const properties = {
      quantities: cases('quantity(self.text).compareTo(quantity(self.low)) == 0'),
      durations: cases('duration(self.text) >= duration(self.low) && duration(self.text) <= duration(self.high)'),
      free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    };
    const created = await cluster.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `probes.${namespace}.test` },
      spec: {
        group: `${namespace}.test`,
        scope: 'Cluster',
        names: { kind: 'Probe', plural: 'probes' },
        versions: [
          { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', properties } } },
        ],
      },
    });
    expect(created).toMatchObject({ status: 201 });
    await until('the kind is served', async () => (await cluster.api('GET', PROBES)).status === 200);
  });

  const probe = (fields: object): object => ({
    apiVersion: `${namespace}.test/v1`,
    kind: 'Probe',
    metadata: { name: 'probe' },
    ...fields,
  });

  /** The texts for which the server refuses what Keelson reads, reads what it refuses, or finds another value. */
  async function disputed(
    list: string,
    texts: string[],
    bounds: (text: string) => [string, string] | undefined,
  ): Promise<string[]> {
    const found: string[] = [];
    for (let start = 0; start < texts.length; start += 80) {
      const batch = texts.slice(start, start + 80);
      const cases = batch.map((text) => ({ text, low: bounds(text)?.[0] ?? text, high: bounds(text)?.[1] ?? text }));
      type Status = { details?: { causes?: { field: string }[] } };
      const { body } = await cluster.api<Status>('POST', `${PROBES}?dryRun=All`, probe({ [list]: cases }));
      const failed = new Set(body.details?.causes?.map(({ field }) => field));
      found.push(...batch.filter((text, i) => failed.has(`${list}[${i}]`) === (bounds(text) !== undefined)));
    }
    return found;
  }

  const number = pick('0|1|007|15|1023|1.5|.5|5.|0.0001|1.0000000005|123456789012|9223372036854775808|1.2.3|1_0');

  it('reads quantities as Keelson does', async () => {
    const suffix = pick('||n|u|m|k|K|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei|ki|mi|e3|E3|e-3|e+2|e-12|e|e1.5|MB| Gi');
    const texts = sample(joined(pick('|||+|-'), number, suffix), 800);
    const exactly = (text: string): [string, string] | undefined =>
      parseQuantity(text) === undefined ? undefined : [`${parseQuantity(text)}n`, ''];
    expect(await disputed('quantities', texts, exactly)).toEqual([]);
  });

  it('reads durations as Keelson does, to the millisecond', async () => {
    const part = joined(number, pick('ns|us|\u00b5s|\u03bcs|ms|s|s|m|m|h|h||S|w|s '));
    const around = (text: string): [string, string] | undefined => {
      const ms = parseDuration(text);
      return ms === undefined ? undefined : [`${ms - 1}ms`, `${ms + 1}ms`];
    };
    expect(await disputed('durations', sample(joined(pick('|||+'), run(part, 2)), 600), around)).toEqual([]);
  });

  it('finds the same field at a path', async () => {
    const key = run(pick('~|/|0|1|~0|~1|a|.|-|é|%2F|"|\\'), 4);
    const pairs = [...new Map(sample(fc.tuple(key, key), 200))];
    const free = Object.fromEntries(pairs.map(([outer, inner], i) => [outer, [{ [inner]: i }]]));
    const tests = pairs.map(([outer, inner], value) => ({
      op: 'test',
      path: formatPointer(['free', outer, 0, inner]),
      value,
    }));
    await cluster.api('POST', PROBES, probe({ free }));
    expect(await cluster.api('PATCH', `${PROBES}/probe`, tests, 'application/json-patch+json')).toMatchObject({
      status: 200,
    });
    expect(tests.filter(({ path }) => !existsIn(parsePathPattern(path), { free }))).toEqual([]);
  });

  it('selects the same objects by label', async () => {
    const path = `/api/v1/namespaces/${namespace}/configmaps`;
    const labelled: Record<string, string>[] = [
      {},
      { a: '' },
      { a: 'x' },
      { a: '1', in: 'in' },
      { a: '10', 'k.io/b': 'x' },
      { a: '9007199254740993' },
    ];
    await Promise.all(labelled.map((labels, i) => cluster.api('POST', path, { metadata: { name: `${i}`, labels } })));
    const key = pick(`a|a|a|a|a|a|a|k.io/b|k.io/b|in|notin|K.io/b|k..io/b|-a|${'a'.repeat(64)}`);
    const value = pick(`x|x|1|1|02||in|-1|x y|9007199254740992|99999999999999999999|${'x'.repeat(64)}`);
    const space = pick('|| ');
    const term = fc.oneof(
      joined(pick('|!|! '), key),
      joined(key, space, pick('=|==|!=|>|<|=!'), space, value),
      joined(
        key,
        pick(' in | notin | in| IN '),
        pick('('),
        value,
        fc.oneof(space, joined(pick(',|, '), value)),
        pick(')|)|)|'),
      ),
    );
    const disputes = await pLimit(4).map(
      sample(fc.oneof(term, term, joined(term, pick(',|, |,,'), term)), 250),
      async (selector) => {
        type List = { items?: { metadata: { name: string } }[] };
        const { body } = await cluster.api<List>('GET', `${path}?labelSelector=${encodeURIComponent(selector)}`);
        const theirs = body.items?.map(({ metadata }) => Number(metadata.name)).filter(Number.isInteger) ?? 'refused';
        const ours = unlessRefused(() =>
          labelled.flatMap((labels, i) => (parseLabelSelector(selector)(labels) ? [i] : [])),
        );
        return String(ours) === String(theirs) ? [] : [`${selector}: ${ours}, not ${theirs}`];
      },
    );
    expect(disputes.flat()).toEqual([]);
  });
});

describe('Helm', () => {
  /** A document that Helm refuses cannot be in a release, so only the others are compared. */
  async function disputed(documents: string[]): Promise<string[]> {
    const chart = cluster.chart({
      'cases.json': JSON.stringify(documents),
      'templates/all.yaml':
        '{{ range .Files.Get "cases.json" | fromJsonArray }}\n#={{ fromYaml . | toJson }}{{ end }}\nkind: None',
    });
    const answers = (await cluster.helm(4, 'template', chart)).split('\n').filter((line) => line.startsWith('#='));
    expect(answers).toHaveLength(documents.length);
    const sorted = (json: string): string =>
      JSON.stringify(JSON.parse(json), (_key, value) =>
        value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
      );
    return documents.flatMap((document, i) => {
      const theirs = sorted(answers[i]?.slice(2) ?? '');
      const ours = unlessRefused(() => sorted(stringifyJson(parseYaml(document)[0])));
      return theirs.startsWith('{"Error"') || ours === theirs ? [] : [`${document} gives ${ours}, not ${theirs}`];
    });
  }

  const scalar = fc.oneof(
    run(pick('0|0|1|7|8|9|_|.|-|+|e|E|x|o|b|0x|0b|0o|f|:|12345678901'), 5),
    pick(
      'y|Y|n|yes|yEs|NO|on|Off|oFF|True|tRUE|~|null|Null|nULL|=|<<|2026-01-05|2026-1-5 10:00:00|2026-01-05T10:00:00Z|1e400|.Inf',
    ),
  );

  it('reads scalars as Keelson does', async () => {
    const tag = pick('||||||||!!str |!!int |!!float |! ');
    expect(await disputed(sample(joined(pick('a: '), tag, scalar), 3000))).toEqual([]);
  });

  it('reads keys as Keelson does', async () => {
    // Helm rounds a key that is a float to 32 bits, which Keelson does not.
    const key = scalar.filter((text) => !/12345678901|Inf/.test(text));
    expect(await disputed(sample(joined(key, pick(': 1')), 1000))).toEqual([]);
  });

  it('merges as Keelson does', async () => {
    const entry = pick(
      'a: 0|b: 0|80: 0|"a" : 5|c: ~|<<: *x|<<: *y|<<: [*x, *y]|<<: [*y, *x]|<<: {a: 3, <<: *y}|"<<": *x|d: {<<: *x, a: 4}',
    );
    const anchors = 'p: &x {a: 1, 80: 1, b: {c: 1}}\nq: &y {<<: *x, b: {d: 2}, c: 2}\n';
    expect(
      await disputed(
        sample(
          run(
            entry.map((line) => `${line}\n`),
            4,
          ),
          400,
        ).map((body) => anchors + body),
      ),
    ).toEqual([]);
  });
});
