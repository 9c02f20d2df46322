import { expect, it } from 'vitest';
import { setLayer } from '../../src/declared/layers.js';
import type { DeclaredRelease, Layer } from '../../src/declared/release.js';
import { obstaclesIn } from '../../src/declared/values-file.js';

const FILE = '/no/such/values.yaml';
const file: Layer = { label: 'file', file: FILE, values: {} };
const set = (path: string) => setLayer(`set ${path}`, path, 'a', 'string');
const release = (name: string, layers: Layer[]) => ({ name, namespace: 'shop', layers }) as unknown as DeclaredRelease;

it.each<[string, Layer[], Layer[], RegExp | undefined]>([
  ['nothing else sets it', [file], [], undefined],
  ['an earlier layer sets it', [set('env'), file], [], undefined],
  ['a later one does', [file, set('env')], [], /set env would override/],
  ['a later one sets an item that stays', [file, set('env[0]')], [], undefined],
  ['a later one sets the changed item', [file, set('env[1]')], [], /would override/],
  ['another release has the file', [file], [file], /also change shop\/other/],
  ['that release overrides it', [file], [file, { label: 'own', values: { env: [] } }], undefined],
  ['that release sets one item', [file], [file, set('env[0]')], /also change/],
  ['that release is not known', [file], [file, { label: 'own', values: {}, unknown: 'places' }], /also change/],
])('a list for a values file, where %s', async (_, own, other, reason) => {
  const app = release('app', own);
  const obstacleTo = await obstaclesIn(FILE, app, [app, release('other', other)]);
  expect(obstacleTo({ path: ['env'], value: ['a', 'b'] })).toEqual(reason && expect.stringMatching(reason));
});
