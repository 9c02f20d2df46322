import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { parseLabelSelector } from '../../src/common/matching.js';
import { parseDriftPolicy } from '../../src/policy/drift-policy.js';
import { covers, existsIn, parsePathPattern, patternFor } from '../../src/policy/path-pattern.js';
import { MODES } from '../../src/policy/policy.js';
import { compileTarget } from '../../src/policy/rules.js';
import { combine, coversRelease } from '../../src/policy/settings.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

const parse = (spec: Json) => parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec });

describe('path patterns', () => {
  const image = ['containers', { index: 1, declaredIndex: 0, present: true, item: { name: 'web' } }, 'image'];

  it.each([
    ['', true],
    ['/containers', true],
    ['/containers/*/image', true],
    ['/containers/[name=web]', true],
    ['/containers/0', true],
    ['/containers/1', true],
    ['/containers/2', false],
    ['/containers/[name=db]', false],
    ['/containers/*/image/tag', false],
  ])('"%s" covers the image of a container that moved: %s', (pattern, expected) => {
    expect(covers(parsePathPattern(pattern), image)).toBe(expected);
  });

  it.each([
    ['data/', '/data'],
    ['/data/', '/data'],
    ['spec.replicas', '/spec/replicas'],
    ['spec.containers[web].image', '/spec/containers/[name=web]/image'],
    ['/metadata/labels/example.com/team', '/metadata/labels/example.com~1team'],
  ])('refuses %s and suggests %s', (pattern, suggestion) => {
    expect(() => parsePathPattern(pattern)).toThrow(`Did you mean ${suggestion}?`);
  });

  it.each(['/data/hel*', '/data/*.yaml', '/metadata/labels/app*', '/env/[name=DB_*]', '/spec/**', '/[order]'])(
    'refuses %s, which could match nothing',
    (pattern) => expect(() => parsePathPattern(pattern)).toThrow(`the path "${pattern}" has a`),
  );

  it('takes a wildcard host name as a key', () => {
    expect(covers(parsePathPattern('/spec/hosts/*.example.com'), ['spec', 'hosts', '*.example.com'])).toBe(true);
  });

  it('names an item without a key so that no other item matches', () => {
    const at = (item: Json, index: number) => ['rules', { index, present: true, item }];
    fc.assert(
      fc.property(fc.string(), fc.string(), fc.nat(), (one, other, index) => {
        const pattern = parsePathPattern(patternFor(at({ verbs: [one] }, 1), false) ?? '');
        expect(covers(pattern, at({ verbs: [one] }, index))).toBe(true);
        expect(covers(pattern, at({ verbs: [other] }, 1))).toBe(one === other);
      }),
    );
  });

  it('names the order of a list without its items, and no key that it cannot write', () => {
    const order = parsePathPattern(patternFor(['containers'], true) ?? '');
    expect([covers(order, ['containers']), covers(order, image)]).toEqual([true, false]);
    for (const key of ['*', 'a[0]', '', 'a*']) expect(patternFor(['spec', key], false)).toBeUndefined();
  });

  it('tells whether an object has the path', () => {
    const object = { env: [{ name: 'A', value: '1' }] };
    expect(existsIn(parsePathPattern('/env/[name=A]/value'), object)).toBe(true);
    expect(existsIn(parsePathPattern('/env/[name=B]/value'), object)).toBe(false);
  });
});

it.each<Json>([
  { releases: ['!shop/web'] },
  { releases: ['shop/!web'] },
  { releases: ['Shop/web'] },
  { releases: ['shop/{web,api}'] },
  { releases: ['shop/.*'] },
  { ignore: [{ managers: ['!helm'] }] },
  { ignore: [{ paths: [''], target: { name: '!web' } }] },
])('refuses %j, which could match nothing', (spec) => {
  expect(parse(spec).problems).toMatchObject([{ message: expect.stringMatching(/can match no/) }]);
});

describe('selectors', () => {
  it.each([
    ['', true],
    ['app=web,tier in (a, b),!canary', true],
    ['app==db', false],
    ['absent!=x', true],
    ['tier notin (a)', false],
    ['absent', false],
    ['rank>2', true],
    ['rank<3', false],
  ])('"%s" gives %s', (selector, expected) => {
    expect(parseLabelSelector(selector)({ app: 'web', tier: 'a', rank: '3' })).toBe(expected);
  });

  it.each(['app: web', 'app=web,', 'app in a', 'rank>x'])('refuses "%s"', (selector) => {
    expect(() => parseLabelSelector(selector)).toThrow('is not a selector term');
  });
});

describe('targets', () => {
  it('are anchored, and ignore case only in the kind', () => {
    const ref = { apiVersion: 'v1', kind: 'ConfigMap', name: 'web-env' };
    const targets = [{ kind: 'configmap' }, { name: 'web-.*' }, { name: 'web' }, { name: 'WEB-ENV' }];
    expect(targets.map((target) => compileTarget(target)(ref, {}))).toEqual([true, true, false, false]);
  });
});

describe('a DriftPolicy', () => {
  it.each<[Json, string]>([
    [{ releases: ['shop'] }, 'Did you mean "shop/*" or "*/shop"?'],
    [{ ignore: [{ target: { kind: 'Secret' } }] }, 'needs paths or managers'],
    [{ ignore: [{ paths: '/data' }] }, 'must be a list'],
    [{ ignore: [{ paths: [''], target: { name: '*-env' } }] }, 'Did you mean ".*-env"?'],
  ])('is invalid with %j', (spec, message) => {
    expect(parse(spec).policy.invalid).toContain(message);
  });

  it('keeps its scope when it is invalid', () => {
    const { policy } = parse({ releases: ['shop/*'], mode: 'heel' });
    expect(['shop', 'bank'].map((namespace) => coversRelease(policy, { namespace, name: 'a' }))).toEqual([true, false]);
  });

  it('is either usable or has a problem, whatever it holds', () => {
    const keys = fc.constantFrom('releases', 'mode', 'additions', 'trusted', 'ignore', 'other');
    fc.assert(
      fc.property(keys, fc.json(), (key, text) => {
        const { policy, problems } = parse({ [key]: JSON.parse(text) });
        expect(policy.invalid !== undefined).toBe(problems.length > 0);
      }),
    );
  });

  it('yields to a more cautious one, in any order', () => {
    const specs = fc.array(fc.record({ mode: fc.constantFrom(...MODES), trusted: fc.boolean() }), { minLength: 1 });
    fc.assert(
      fc.property(specs, (all) => {
        const settings = combine(all.map((spec) => parse(spec).policy));
        expect(settings.mode?.value === 'heal').toBe(all.every(({ mode }) => mode === 'heal'));
        expect(settings.trusted).toBe(all.every(({ trusted }) => trusted));
      }),
    );
  });
});
