import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { candidatesFor } from '../../src/keep/search/candidates.js';
import { applyEdits } from '../../src/keep/search/edit.js';
import type { Level } from '../../src/keep/search/guess.js';

const ref = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app-web' };
const item = (name: string, value: string): JsonObject => ({ name, value });

it.each<[string, JsonObject, Level, JsonObject]>([
  [
    'the replicas of the part that is named',
    { db: { replicaCount: 1 }, web: { replicaCount: 1 } },
    { key: 'replicas', rendered: 1, wanted: 3 },
    { web: { replicaCount: 3 } },
  ],
  [
    'a tag, without the digest that would overrule it',
    { image: { repository: 'a/b', tag: '', digest: 'sha256:1' } },
    { key: 'image', rendered: 'a/b:1@sha256:1', wanted: 'a/b:1.10' },
    { image: { tag: '1.10', digest: '' } },
  ],
  [
    'a registry and a repository',
    { image: { registry: 'x.io', repository: 'a/b' } },
    { key: 'image', rendered: 'x.io/a/b:1', wanted: 'y.io/c:1' },
    { image: { registry: 'y.io', repository: 'c' } },
  ],
  ['a number before its unit', { timeout: 5 }, { key: 'wait', rendered: '5s', wanted: '30s' }, { timeout: 30 }],
  [
    'a list, without the items that the chart adds',
    { extraEnv: [item('A', 'a')] },
    { key: 'env', rendered: [item('OWN', 'x'), item('A', 'a')], wanted: [item('OWN', 'x'), item('A', 'b')] },
    { extraEnv: [item('A', 'b')] },
  ],
  [
    'an empty list rather than a long one',
    { defaultArgs: ['--a', '--b', '--c'], args: [] },
    { key: 'args', rendered: ['--a', '--b', '--c'], wanted: ['--a', '--b', '--c', '--d'] },
    { args: ['--d'] },
  ],
  [
    'a null for a removed key',
    { nodeSelector: { a: 'x' } },
    { key: 'nodeSelector', rendered: { a: 'x' } },
    { nodeSelector: null },
  ],
  [
    'a text that goes through tpl',
    { conf: 'a = 1\nhost = {{ .Release.Name }}\n' },
    { key: 'f', rendered: 'a = 1\nhost = app\n', wanted: 'a = 2\nhost = app\nb = 3\n' },
    { conf: 'a = 2\nhost = {{ .Release.Name }}\nb = 3\n' },
  ],
])('tries first %s', (_, values, level, expected) => {
  const [first = []] = candidatesFor(ref, [level], values);
  expect(applyEdits({}, first)).toEqual(expected);
});
