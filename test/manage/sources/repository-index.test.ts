import { setImmediate as nextTurn } from 'node:timers/promises';
import yaml from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { limitLargeDownloads } from '../../../src/manage/sources/fetching.js';
import { findInIndex } from '../../../src/manage/sources/repository.js';

const { signal } = new AbortController();
const entry = (name: string, version: string) => ({
  annotations: { images: `- name: "${name}" \\ ]}\n\n# app:\napp:\n- version: 9.9.9\n` },
  dependencies: [{ name: 'app', version: '8.8.8', urls: ['wrong.tgz'] }],
  description: 'x'.repeat(2000),
  urls: [`${name}-${version}.tgz`],
  version,
});
const versions = (name: string) => Array.from({ length: 800 }, (_, i) => entry(name, `1.${(i * 7) % 800}.0`));
// Too large to be parsed whole.
const index = {
  apiVersion: 'v1',
  entries: { 'app-first': versions('app-first'), app: versions('app'), last: versions('last') },
};
const asHelm = yaml.dump(index, { noArrayIndent: true });

describe.each([
  ["helm's layout", `${asHelm}generated: "2026-01-01T00:00:00Z"\n`],
  ['indented lists', yaml.dump(index)],
  ['four spaces', `---\n${yaml.dump(index, { indent: 4 })}`],
  ['Windows line ends and a quoted name', asHelm.replace('\n  app:\n', '\n  "app": # ours\n').replaceAll('\n', '\r\n')],
  ['JSON', JSON.stringify(index)],
  ['indented JSON', JSON.stringify(index, undefined, 2)],
])('a large index in %s', (_layout, text) => {
  const find = (chart: string, range?: string) => findInIndex(Buffer.from(text), chart, range, signal);

  it.each([
    ['app', undefined, ['app-1.799.0.tgz']],
    ['app', '1.0.0', ['app-1.0.0.tgz']],
    ['last', '1.793.0', ['last-1.793.0.tgz']],
    ['app', '2.x', undefined],
  ])('gives for %s %s the entry with %j', async (chart, range, urls) => {
    expect((await find(chart, range))?.urls).toEqual(urls);
  });

  it('says that a chart is not in it', () => expect(find('ap')).rejects.toThrow('has no chart named ap.'));
});

it('lets other work run while it reads, and stops when it is told to', async () => {
  const stop = new AbortController();
  const finding = findInIndex(Buffer.from(asHelm), 'last', undefined, stop.signal);
  await nextTurn();
  stop.abort(new Error('stopped'));
  await expect(finding).rejects.toThrow('stopped');
});

it('reads an index with anchors whole, and refuses a large one rather than pass over an entry', async () => {
  const anchored = (mib: number) =>
    Buffer.from(
      `note: ${'x'.repeat(mib << 20)}\nentries:\n  app:\n  - {version: 1.0.0, urls: &urls [a.tgz]}\n  - {version: 2.0.0, urls: *urls}\n`,
    );
  expect((await findInIndex(anchored(2), 'app', undefined, signal))?.version).toBe('2.0.0');
  await expect(findInIndex(anchored(5), 'app', undefined, signal)).rejects.toThrow('one entry at a time');
});

it('holds one large download of a namespace in memory at a time, and two in all', async () => {
  const limit = limitLargeDownloads();
  const [first, second, other, third] = ['a', 'a', 'b', 'c'].map((name) => limit(name, signal));
  const begun: unknown[] = [];
  const turns = [first, second, other, third].map((one) => one?.acquire().then(() => begun.push(one)));
  await Promise.all([turns[0], turns[2], nextTurn()]);
  expect(begun).toHaveLength(2);
  first?.release();
  await turns[3];
  expect(begun).not.toContain(second);
  other?.release();
  await turns[1];
  expect(begun.at(-1)).toBe(second);
});
