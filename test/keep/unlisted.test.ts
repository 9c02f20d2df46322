import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { candidatesFor } from '../../src/keep/search/candidates.js';
import { applyEdits } from '../../src/keep/search/edit.js';
import type { Level } from '../../src/keep/search/guess.js';
import { unlistedValues } from '../../src/keep/search/unlisted.js';

it.each([
  ['{{ .Values.level | default "info" }}', { level: null }],
  ['{{ if $.Values.log }}{{ (.Values.log).level }}{{ end }}', { log: { level: null } }],
  ['{{ index .Values "my-app" "level" }}', { 'my-app': { level: null } }],
  ['{{ dig "log" "level" "info" .Values.app }}', { app: { log: { level: null } } }],
  ['{{ with .Values.log }}{{ .level }}{{ end }}', { log: { level: null } }],
  ['{{ $log := .Values.log }}{{ $log.level }}', { log: { level: null } }],
])('finds the value of %s', (template, values) => {
  expect(unlistedValues({ files: [{ name: 'templates/a.yaml', data: btoa(template) }] })).toEqual(values);
});

it('finds the values of a schema, also through a reference to itself', () => {
  const log = { properties: { level: {}, inner: { $ref: '#/$defs/log' } } };
  const schema = btoa(JSON.stringify({ properties: { log: { $ref: '#/$defs/log' } }, $defs: { log } }));
  expect(unlistedValues({ files: [], schema })).toEqual({ log: { level: null, inner: null } });
});

it.each<[string, Level[], JsonObject, JsonObject]>([
  [
    'a number to which the template adds',
    [
      { key: 'livenessProbe', rendered: { timeoutSeconds: 6 }, wanted: { timeoutSeconds: 10 } },
      { key: 'timeoutSeconds', rendered: 6, wanted: 10 },
    ],
    { livenessProbe: { timeoutSeconds: 5 }, customLivenessProbe: {} },
    { livenessProbe: { timeoutSeconds: 9 } },
  ],
  [
    'the key of a map that becomes a port',
    [{ key: 'ports', rendered: [], wanted: [] }, { wanted: { name: '9000-tcp', port: 9000, protocol: 'TCP' } }],
    { tcp: {}, udp: {} },
    { tcp: { 9000: '' } },
  ],
])('tries %s first', (_, levels, values, expected) => {
  const [first = []] = candidatesFor({ apiVersion: 'v1', kind: 'Service', name: 'app' }, levels, values);
  expect(applyEdits({}, first)).toEqual(expected);
});
