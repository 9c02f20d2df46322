import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { blockYaml, compactYaml, flowYaml, yamlStream } from '../../src/common/yaml/writer.js';

it.each<[string, Json, string]>([
  ['plain values', { a: 'text', b: [1, true] }, 'a: text\nb:\n  - 1\n  - true\n'],
  ['a word that Helm reads as false', { a: 'off' }, 'a: "off"\n'],
  ['a text whose last line ends in a quote', { a: 'x', b: 'c: "1"\n' }, 'a: x\nb: |\n  c: "1"\n'],
  ['a text that ends in a blank line', { a: 'x', b: 'c\n\n' }, 'a: "x"\nb: "c\\n\\n"\n'],
  ['a text that is only a line break', { a: '\n' }, 'a: "\\n"\n'],
  ['an integer past 2^53', { a: 9007199254740993n }, 'a: 9007199254740993\n'],
  ['a character that reorders a line', { a: 'x\u202ey' }, 'a: "x\\u202ey"\n'],
])('writes %s in block style', (_, value, expected) => {
  expect(blockYaml(value)).toBe(expected);
});

it.each([
  ['blockYaml', blockYaml],
  ['flowYaml', flowYaml],
  ['compactYaml', compactYaml],
  ['yamlStream', (value: Json) => yamlStream([value])],
])('reads back what %s writes', (_, write) => {
  const tricky = fc.constantFrom('y', 'no', '~', '0o7', '1_0', '.5', '<<', '\n', '"\n', 'a\n\n', '\u0085', '---');
  const text = fc.oneof(fc.string(), tricky);
  fc.assert(
    fc.property(fc.array(fc.oneof(text, fc.integer(), fc.boolean())), text, (list, inner) => {
      const value = { list, map: { inner } };
      expect(parseYaml(write(value))).toEqual([value]);
    }),
    { seed: 1 },
  );
});
