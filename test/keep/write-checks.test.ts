import { expect, it } from 'vitest';
import type { Json, JsonObject } from '../../src/common/json.js';
import { otherKindOfFile, undoesUndeployed } from '../../src/keep/file-checks.js';

const releases = { releases: [{ name: 'app', chart: './app' }] };

it.each<[string, JsonObject, JsonObject, string | undefined]>([
  ['helmfile.yaml', {}, {}, 'a helmfile'],
  ['apps.yaml', releases, {}, 'a helmfile'],
  ['values.yaml', releases, releases, undefined],
  ['values.yaml', { releases: ['stable'] }, {}, undefined],
  ['copy.yaml', { apiVersion: 'v2', name: 'app', version: '1.0.0' }, {}, "a chart's description"],
  ['values.yaml', { name: 'app', version: '1.0.0', kind: 'DaemonSet' }, {}, undefined],
  ['kustomization.yaml', { resources: [] }, {}, 'a kustomization'],
  ['dev.yaml', { apiVersion: 'skaffold/v4', kind: 'Config' }, {}, 'a manifest or the configuration of another tool'],
])('tells what %s with %j is', (name, document, released, expected) => {
  expect(otherKindOfFile(name, [document], released)).toBe(expected);
});

it.each<[string, Json | undefined, Json | undefined, Json, boolean]>([
  ['a list as deployed', ['a', 'b'], ['a', 'b'], ['a', 'fix'], false],
  ['an added item', ['a', 'new'], ['a'], ['a', 'fix'], true],
  ['a removed item', ['a'], ['a', 'b'], ['a', 'b', 'fix'], true],
  ['an item that an earlier keep added', ['a', 'fix'], ['a'], ['a', 'fix', 'second'], false],
  ['an added line', 'a\nb\nnew\n', 'a\nb\n', 'a\nfix\n', true],
  ['an added key', { a: 1, added: 2 }, { a: 1 }, null, true],
  ['a single value', 2, 1, 3, false],
  ['no value', undefined, ['a'], ['a', 'fix'], false],
])('knows whether a write undoes what is not deployed, for %s', (_, inFile, released, wanted, expected) => {
  expect(undoesUndeployed(inFile, released, wanted)).toBe(expected);
});
