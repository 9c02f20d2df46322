import { expect, it } from 'vitest';
import { dockerLogin } from '../../../src/manage/sources/registry-client.js';

function chosen(keys: string[], host = 'registry.example.test') {
  const auths = Object.fromEntries(keys.map((key) => [key, { auth: key }]));
  return dockerLogin({ auths }, host, 'team/app')?.replace('Basic ', '');
}

const HOST = 'registry.example.test';

it.each<[string, string[], string | undefined]>([
  ['the longest path', [`${HOST}/other`, HOST, `${HOST}/team`], `${HOST}/team`],
  ['the repository itself', [`${HOST}/team`, `${HOST}/team/app`, `${HOST}/team/app/deeper`], `${HOST}/team/app`],
  ['the host, where no path leads there', [`${HOST}/other`, HOST], HOST],
  ['nothing for another path', [`${HOST}/other`], undefined],
  ['nothing for part of a segment', [`${HOST}/te`, `${HOST}/team/ap`], undefined],
  ['nothing for another port or host', [`${HOST}:5000`, 'example.test', `${HOST}.evil.test`], undefined],
  ['a URL with an API version', [`https://${HOST}/v1/`], `https://${HOST}/v1/`],
  ['a path behind an API version', [HOST, `https://${HOST}/v2/team/`], `https://${HOST}/v2/team/`],
  ['a wildcard for one label', ['*.test', '*.example.test'], '*.example.test'],
  ['the host before a wildcard', ['*.example.test', HOST], HOST],
  ['nothing of nothing', [], undefined],
])('chooses %s, in any order', (_, keys, expected) => {
  expect([chosen(keys), chosen(keys.toReversed())]).toEqual([expected, expected]);
});

it("knows Docker Hub's names", () => {
  expect(chosen(['https://index.docker.io/v1/'], 'docker.io')).toBe('https://index.docker.io/v1/');
});

it('does not fall back to a wider login when the chosen one has no password', () => {
  const auths = { [HOST]: { auth: 'wide' }, [`${HOST}/team`]: { username: 'ann' } };
  expect(() => dockerLogin({ auths }, HOST, 'team/app')).toThrow(`no user and password for ${HOST}/team/app`);
});
