import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { ValuesFile } from '../../src/keep/values-file.js';

const subject = { release: { name: 'app', namespace: 'shop' } };
const helmRelease = (name: string, more = ''): string =>
  `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: ${name}}\nspec:\n  interval: 1h # often\n${more}`;

function merged(text: string, path: string, value: Json | undefined): string {
  const file = new ValuesFile('f.yaml', text, subject);
  file.apply({ path: path.split('.'), value });
  return file.text;
}

describe('merging into a file', () => {
  it.each<[string, string, string, Json | undefined, string]>([
    ['a comment', 'a: 1   # why\n\nb:   2\n', 'a', 5, 'a: 5   # why\n\nb:   2\n'],
    ['only comments', '# none yet', 'a.b', '1.10', '# none yet\na:\n  b: "1.10"\n'],
    ['an indent', 'a:\n    b: 1\n# end\n', 'a.c.d', 'on', 'a:\n    b: 1\n    c:\n        d: "on"\n# end\n'],
    ['CRLF', 'a:\r\n  b: 1 # x\r\n', 'a.c', 2, 'a:\r\n  b: 1 # x\r\n  c: 2\r\n'],
    ['an empty map', 'a: {} # none\nz: 1\n', 'a.b', 1, 'a: # none\n  b: 1\nz: 1\n'],
    ['an empty value', 'a: # none\nz: 1\n', 'a.b', 1, 'a: # none\n  b: 1\nz: 1\n'],
    ['JSON', '{"a": {"b": 1}}', 'a.c', 'x', '{"a": {"b": 1, "c": "x"}}'],
    [
      'a list',
      'l:\n# one\n- a # 1\n# two\n- b\nz: 1\n',
      'l',
      ['a', 'b', 'c'],
      'l:\n# one\n- a # 1\n# two\n- b\n- c\nz: 1\n',
    ],
    ['a changed item', 'l:\n  - a\n  - b # 2\n', 'l', ['x', 'b'], 'l:\n  - x\n  - b # 2\n'],
    ['a text', 't: |\n  a\n  b\n# next\nz: 1\n', 't', 'a\nc\n', 't: |\n  a\n  c\n# next\nz: 1\n'],
    ['an alias', 'a: &x {n: 1}\nb: *x\n', 'b.m', 2, 'a: &x {n: 1}\nb: {<<: *x, "m": 2}\n'],
    ['an anchor', 'a: &x 1\nb: *x\n', 'a', 2, 'a: &x 2\nb: 1\n'],
    [
      'a merge key',
      'a: &x\n  r: {p: 1}\nb:\n  <<: *x\n',
      'b.r.q',
      2,
      'a: &x\n  r: {p: 1}\nb:\n  <<: *x\n  r:\n    p: 1\n    q: 2\n',
    ],
    ['a second document', 'a: 1\n---\nz: 1\n', 'a', 2, 'a: 2\n---\nz: 1\n'],
    ['one that overrides it', 'z: 1\n---\na: 1\n---\ny: 1\n', 'a', 2, 'z: 1\na: 2\n---\na: 2\n---\ny: 1\n'],
    ['a header above the document', '# ours\n---\nz: 1\n', 'a', 2, '# ours\n---\nz: 1\na: 2\n'],
    ['nothing but a marker', '---', 'a', 2, '---\na: 2\n'],
    ['a text without a last line break', 'y: 1\nt: |\n  text', 'a', 2, 'y: 1\na: 2\nt: |\n  text'],
    ['only such a text', 'm:\n  t: |\n    text', 'm.a', 2, 'm:\n  a: 2\n  t: |\n    text'],
    ['a new text at the very end', 't: old', 't', 'new\nlines\n', 't: |\n  new\n  lines\n'],
    ['a text that becomes the end', 't: |\n  text\nz: 1', 'z', undefined, 't: |\n  text\n'],
    ['a text that keeps empty lines', 't: |+\n  text\n\n', 'a', 2, 't: |+\n  text\n\na: 2\n'],
    ['a key to delete', 'a:\n  b: 1\n  c: 2 # stays\n', 'a.b', undefined, 'a:\n  c: 2 # stays\n'],
    ['a first key to delete', 'a: 1\nb: 2\n', 'a', undefined, 'b: 2\n'],
    ['a last key to delete', 'a:\n  b: 1\n', 'a.b', undefined, 'a: {}\n'],
    [
      'several documents',
      `${helmRelease('app')}--- # next\n${helmRelease('other')}`,
      'a',
      1,
      `${helmRelease('app', '  values:\n    a: 1\n')}--- # next\n${helmRelease('other')}`,
    ],
  ])('changes nothing but the value, with %s', (_, text, path, value, expected) => {
    expect(merged(text, path, value)).toBe(expected);
  });

  it.each([
    ['a: 1\nb: [*s3cret\n', /^f.yaml is not valid YAML at line \d\. Correct/],
    ['a: 1\nb: {{ .Values.b }}\n', /looks like a template \(line 2 has template syntax\)/],
    ['b: 1\n{{- if .Values.on }}\na: 1\n{{- end }}\n', /looks like a template \(line 2 has template syntax\)/],
    ['a: #@ data.values.a\n', /looks like a template \(line 1 has template syntax\)/],
    ['{% if on %}\na: 1\n{% endif %}\n', /may be a template/],
    [`${helmRelease('app')}---\nname: {{ .Release.Name }}\n`, /looks like a template \(line 7 has template syntax\)/],
    ['a:\n\tb: 1\n\tc: 2\n', /at line \d: a tab has to be spaces/],
    ['```yaml\na: 1\n```\n', /at line 1: a Markdown code fence/],
    ['- a\n', /not a YAML map/],
    [helmRelease('other'), /no owner of the release shop\/app/],
    ['a: ENC[x]\nsops: {mac: x}\n', /SOPS/],
  ])('refuses %j', (text, message) => {
    expect(() => merged(text, 'a', 1)).toThrow(message);
  });

  it('writes any text so that Helm reads it back', () => {
    const text = fc.string({ unit: fc.constantFrom(...'01.e_yn :#"\'\n-{*\u202e') });
    fc.assert(
      fc.property(text, (value) => {
        expect(parseYaml(merged('a:\n  b: 1 # c\n\nz: 1\n', 'a.b', value))).toEqual([{ a: { b: value }, z: 1 }]);
      }),
      { seed: 11, numRuns: 200 },
    );
  });
});
