import { expect, it } from 'vitest';
import { editYaml } from '../../src/common/yaml/editor.js';

it.each([
  ['a comment and CRLF', '\ufeffversion: 1.0.0 # why\r\nname: a\r\n', '\ufeffversion: 1.0.0+abc # why\r\nname: a\r\n'],
  ['a directive', '%YAML 1.1\n---\nversion: 1.10\n', '%YAML 1.1\n---\nversion: 1.0.0+abc\n'],
  ['JSON', '{"name": "a", "version": "1"}', '{"name": "a", "version": "1.0.0+abc"}'],
  ['an alias for it', 'version: &v 1.0.0\nappVersion: *v\n', 'version: &v 1.0.0+abc\nappVersion: "1.0.0"\n'],
  ['an alias as its value', 'appVersion: &v 1.0.0\nversion: *v\n', 'appVersion: &v 1.0.0\nversion: 1.0.0+abc\n'],
])("changes only a chart's version in a file with %s", (_, before, after) => {
  expect(editYaml(before, ['version'], '1.0.0+abc', '\n').text).toBe(after);
});
