import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formatPointer, parsePointer } from '../../src/common/field-path.js';
import { digestOf, parseJson, stringifyJson } from '../../src/common/json-text.js';
import { parseQuantity } from '../../src/common/units.js';
import { parseYaml } from '../../src/common/yaml/reader.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

describe('YAML as Helm reads it', () => {
  it.each([
    ['0644', 420],
    ['0o644', 420],
    ['0x1f', 31],
    ['1_000', 1000],
    ['1e3', 1000],
    ['yes', true],
    ['y', true],
    ['on', true],
    ['off', false],
    ['"yes"', 'yes'],
    ['~', null],
    ['1:30', '1:30'],
    ['2026-01-05', '2026-01-05'],
    ['9007199254740993', 9007199254740993n],
  ])('reads %s', (text, value) => {
    expect(parseYaml(`a: ${text}`)).toEqual([{ a: value }]);
  });

  it('lets the last duplicate key win, and a merge overwrite earlier keys', () => {
    expect(parseYaml('a: 1\na: 2')).toEqual([{ a: 2 }]);
    expect(parseYaml('a: 1\n<<: {a: 2, b: 2}\nb: 3')).toEqual([{ a: 2, b: 3 }]);
  });

  it('skips empty documents, and counts lines across them', () => {
    expect(parseYaml('---\n# none\n---\na: |\n  ---\n')).toEqual([{ a: '---\n' }]);
    expect(() => parseYaml('a: 1\n---\nb: 1\n c: 2')).toThrow(/^line 4: /);
  });

  it('refuses an alias that holds itself', () => {
    expect(() => parseYaml('a: &a [*a]')).toThrow(/nested/);
  });

  it('reads JSON as JSON', () => {
    fc.assert(
      fc.property(fc.dictionary(fc.string(), fc.oneof(fc.string(), fc.integer(), fc.boolean())), (value) => {
        expect(stringifyJson(parseYaml(JSON.stringify(value)))).toBe(JSON.stringify([value]));
      }),
    );
  });
});

describe('JSON', () => {
  it('keeps every 64-bit integer exact, and digits in a string a string', () => {
    fc.assert(
      fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n), (integer) => {
        const text = `{"a":[${integer}],"b":":${integer}"}`;
        expect(stringifyJson(parseJson(text))).toBe(text);
      }),
    );
  });

  it('has digests that ignore the order of keys, but not types', () => {
    expect(digestOf({ a: 1, b: 2 })).toBe(digestOf({ b: 2, a: 1 }));
    expect(digestOf({ a: 1 })).not.toBe(digestOf({ a: '1' }));
  });

  it('has pointers that hold any key', () => {
    fc.assert(
      fc.property(fc.array(fc.string({ unit: fc.constantFrom(...'~/01a') })), (keys) => {
        expect(parsePointer(formatPointer(keys))).toEqual(keys);
      }),
    );
  });
});

describe('quantities', () => {
  it('are equal however they are spelt', () => {
    fc.assert(
      fc.property(fc.nat(1_000_000), (n) => {
        expect(parseQuantity(`${n * 1000}m`)).toBe(BigInt(n) * 10n ** 9n);
        expect(parseQuantity(`${n}Gi`)).toBe(parseQuantity(`${n * 1024}Mi`));
        expect(parseQuantity(`${n}.5k`)).toBe(parseQuantity(`${n}5e2`));
      }),
    );
  });

  it.each(['', 'Mi', '1K', '1mi', '1 Gi', '1.2.3'])('do not include "%s"', (text) => {
    expect(parseQuantity(text)).toBeUndefined();
  });
});
