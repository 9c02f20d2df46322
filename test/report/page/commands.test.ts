import { expect, it } from 'vitest';
import { renderHtml } from '../../../src/index.js';
import { changeCommands, commandButtons, contextFlag } from '../../../src/report/page/objects.js';
import { reportOf } from '../../../src/report/summary.js';
import { OBJECT, report } from '../../support/page.js';

const release = { report: report('web', 'new') };

it.each([
  ['a plain field', 'data.a', '/data/a', 'data.a'],
  ['a quoted key', 'data["a.b"]', '/data/a.b', 'data["a.b"]'],
  ['a direction mark in a key', 'data["a\u202e"]', '/data/a\u202e', 'data["a\\u202e"]'],
  ['a named item', 'env[A].value', '/env/0/value', 'env[A].value'],
  ['a bracket in the name of an item', 'env[a[0]].value', '/env/2/value', '/env/2/value'],
  ['a name that reads as two steps', 'env[a][b].value', '/env/2/value', '/env/2/value'],
  ['a line break in the name of an item', 'env[a\nb].value', '/env/2/value', '/env/2/value'],
])('chooses %s', (_, field, path, chosen) => {
  expect(changeCommands(release, OBJECT, { field, path }).heal.at(-1)).toBe(`configmap/settings:${chosen}`);
});

it('names the namespace and the group of an object that could be another', () => {
  const ref = { ...OBJECT, apiVersion: 'example.com/v1', namespace: 'other' };
  expect(changeCommands(release, ref).pause).toContain('configmap.example.com/other/settings');
});

it('offers no command that escaping would change, and no context that only a pod has', () => {
  expect(commandButtons(release, changeCommands(release, { ...OBJECT, name: 'a\nb' }))).toBe(false);
  expect(contextFlag('in-cluster')).toBeUndefined();
});

it.each([
  ['new', true],
  ['a (hidden) part', false],
])('offers to keep the value %j: %s', (value, isOffered) => {
  const page = renderHtml(reportOf([report('web', value)]));
  expect([page.includes('keelson heal web'), page.includes('keelson keep web')]).toEqual([true, isOffered]);
});
