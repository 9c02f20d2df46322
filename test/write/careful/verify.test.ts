import { expect, it } from 'vitest';
import { parseDriftPolicy } from '../../../src/policy/drift-policy.js';
import { combine } from '../../../src/policy/settings.js';
import { isCausedBy } from '../../../src/write/careful/verify.js';

const heal = { object: 'web', revision: 1, from: 100, until: 200, readyTemplates: ['hotfix'], wasComplete: true };
const pod = { name: 'web-1', uid: '1', workload: 'web', createdAt: 0, template: 'chart', ready: false };

it.each([
  ['a new pod fails', {}, { since: 150, pod }, true],
  ['it fails after the time', {}, { since: 201, pod }, false],
  ['the edit never ran', { readyTemplates: ['chart'] }, { since: 150, pod }, false],
  ['the edit ran in some pods', { readyTemplates: ['chart', 'hotfix'] }, { since: 150, pod }, true],
  ['the rollout fails as a whole', {}, { since: 150 }, true],
  ['it had failed before', {}, { since: 50 }, false],
  ['the edit had not rolled out', { wasComplete: false }, { since: 150 }, false],
])('when %s, the heal is to blame: %j %j %s', (_, baseline, failure, expected) => {
  expect(isCausedBy({ ...heal, ...baseline }, { reason: '', ...failure })).toBe(expected);
});

const parse = (spec: object) =>
  parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec: { ...spec } });

it.each([
  [[{}], 0, 300_000],
  [[{ healAfter: '10m', verify: '0s' }], 600_000, 0],
  [[{ healAfter: '0s', verify: '0s' }, { healAfter: '90s', verify: '1m' }, {}], 90_000, 60_000],
])('of the policies %j, the longest times count', (specs, healAfterMs, verifyMs) => {
  expect(combine(specs.map((spec) => parse(spec).policy))).toMatchObject({ healAfterMs, verifyMs });
});

it.each(['healAfter', 'verify'])('%s must be a duration', (key) => {
  expect(parse({ [key]: 'soon' }).policy.invalid).toMatch(/"soon" is not a duration/);
});
