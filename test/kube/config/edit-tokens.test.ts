import fc from 'fast-check';
import { expect, it } from 'vitest';
import { dig } from '../../../src/common/json.js';
import { parseYaml } from '../../../src/common/yaml/reader.js';
import { withTokens } from '../../../src/kube/config/oidc.js';

const block = (...lines: string[]): string =>
  `# top\nusers:\n- name: other\n  user: {auth-provider: {config: {id-token: theirs, refresh-token: theirs}}}\n- name: ada\n  user:\n    auth-provider:\n      config:\n${lines.map((line) => `        ${line}\n`).join('')}      name: oidc # last\n`;
const json = (config: object, indent?: string): string =>
  JSON.stringify({ users: [{ name: 'ada', user: { 'auth-provider': { config } } }] }, undefined, indent);
const shared = (tokens: string, config: string): string =>
  `x: &shared {${tokens}}\nusers: [{name: ada, user: {auth-provider: {config: ${config}}}}]\n`;

const BEFORE = block('id-token: a', 'refresh-token: b');
const AFTER = block('id-token: new-id', 'refresh-token: new-refresh');
const [OLD, NEW] = ['id-token: a, refresh-token: b', 'id-token: "new-id", refresh-token: "new-refresh"'];
const NEW_JSON = { 'id-token': 'new-id', 'refresh-token': 'new-refresh' };

const CASES = [
  ['plain values', BEFORE, AFTER],
  [
    'quotes and comments',
    block("id-token: 'a'  # why", '# between', 'refresh-token: "b"'),
    block('id-token: "new-id"  # why', '# between', 'refresh-token: "new-refresh"'),
  ],
  [
    'a folded value',
    block('id-token: >-', '  a', 'refresh-token: b'),
    block('id-token: "new-id"', 'refresh-token: new-refresh'),
  ],
  ['an empty id-token', block('id-token:', 'refresh-token: b'), AFTER],
  [
    'an empty id-token with a comment',
    block('id-token: # soon', 'refresh-token: b'),
    block('id-token: new-id # soon', 'refresh-token: new-refresh'),
  ],
  ['no id-token', block('refresh-token: b'), AFTER],
  ['CRLF', block('refresh-token: b').replaceAll('\n', '\r\n'), AFTER.replaceAll('\n', '\r\n')],
  ['several documents', `---\n# none\n---\n${BEFORE}---\n${BEFORE}`, `---\n# none\n---\n${AFTER}---\n${BEFORE}`],
  ['JSON with tabs', json({ 'refresh-token': 'b' }, '\t'), json(NEW_JSON, '\t')],
  ['JSON on one line', json({ 'id-token': null, 'refresh-token': 'b' }), json(NEW_JSON)],
  ['an alias', shared(OLD, '*shared'), shared(NEW, '*shared')],
  ['a merge key', shared(OLD, '{<<: *shared}'), shared(NEW, '{<<: *shared}')],
] as const;

it.each(CASES)('changes only the tokens in a kubeconfig with %s', (_, before, after) => {
  expect(withTokens(before, 'ada', { idToken: 'new-id', refreshToken: 'new-refresh' })).toBe(after);
});

it('writes any token so that it reads back the same', () => {
  const token = fc.oneof(fc.string({ minLength: 1 }), fc.constantFrom('no', 'null', '1e3', '1//0g', '2020-01-01'));
  fc.assert(
    fc.property(fc.constantFrom(...CASES), token, token, ([, before], idToken, refreshToken) => {
      const users = dig(parseYaml(withTokens(before, 'ada', { idToken, refreshToken }))[0], 'users');
      const config = dig(Array.isArray(users) ? users.at(-1) : undefined, 'user', 'auth-provider', 'config');
      expect(config).toEqual({ 'id-token': idToken, 'refresh-token': refreshToken });
    }),
    { seed: 14, numRuns: 200 },
  );
});
