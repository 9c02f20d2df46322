import { describe, expect, it } from 'vitest';
import { describePath, pointerOf } from '../../../src/common/field-path.js';
import type { Json, JsonObject } from '../../../src/common/json.js';
import { UNKNOWN_SCHEMA } from '../../../src/drift/schema.js';
import { changesBetween } from '../../../src/plan/changes.js';
import { parseDriftPolicy } from '../../../src/policy/drift-policy.js';
import { Redactor } from '../../../src/report/masking/redactor.js';

const REF = { apiVersion: 'example.test/v1', kind: 'Widget', namespace: 'shop', name: 'web' };
const widget = (spec: JsonObject): JsonObject => ({ metadata: { name: 'web', labels: { tier: 'gold' } }, spec });
const env = (...items: JsonObject[]): JsonObject => ({ containers: [{ name: 'web', env: items }] });
const FROM_SECRET = { secretKeyRef: { name: 'outside', key: 'k' } };

function redactorFor(declared: JsonObject, mask?: Json): Redactor {
  const redactor = Redactor.create('no-release');
  const { policy } = parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec: { mask } });
  redactor.maskBy(policy.mask ?? []);
  redactor.declare(REF, widget(declared));
  return redactor;
}

/** What is shown of the step from one spec to the other. A report has each change's path, and the journal does not. */
function shown(declared: JsonObject, live: JsonObject, mask?: Json): string {
  const [inReport, inJournal] = [true, false].map((hasPath) => {
    const redactor = redactorFor(declared, mask);
    redactor.learnFrom(REF, widget(live));
    return changesBetween(widget(declared), widget(live), UNKNOWN_SCHEMA).map(({ at: { path }, before, after }) => {
      const change = { path: pointerOf(path), field: describePath(path), expected: before, actual: after };
      const masked = redactor.change(REF, { ...change, type: 'changed' }, hasPath ? path : undefined);
      expect(redactor.remaskChange(REF, masked)).toEqual(masked);
      return masked;
    });
  });
  expect(inJournal).toEqual(inReport);
  return JSON.stringify(inReport);
}

describe('a credential in an object', () => {
  it.each<[string, (value: string) => JsonObject]>([
    ['an environment variable', (value) => env({ name: 'DB_PASSWORD', value })],
    ['a key at any depth', (password) => ({ a: [{ b: { password } }] })],
    ['a key with dots', (value) => ({ data: { 'db.password': value } })],
    ['a list of tokens', (value) => ({ tokens: [value] })],
    ['a map of passwords', (ann) => ({ passwords: { ann } })],
    ['a value below its name', (value) => ({ password: { value } })],
    ['an item with a key and a value', (value) => ({ settings: [{ key: 'apiKey', value }] })],
    ['a flag', (value) => ({ args: ['serve', `--password=${value}`] })],
    ['the argument after a flag', (value) => ({ args: ['--password', value] })],
    ['a URL', (value) => env({ name: 'BACKEND', value: `postgres://shop:${value}@db/shop` })],
    ['a line of a file', (value) => ({ 'app.ini': `[db]\npassword = ${value}\n` })],
    ['a Secret as its manifest', (k) => ({ manifest: { kind: 'Secret', data: { k } } })],
    ['a Secret inside it', (k) => ({ resources: [{ kind: 'Secret', data: { k } }], template: { stringData: { k } } })],
  ])('is hidden in %s, whether that is changed, added or removed', (_, spec) => {
    const [before, after] = [spec('zqa'), spec('zqb')];
    for (const text of [shown(before, after), shown({}, after), shown(before, {})]) {
      expect(text).toContain('(hidden)');
      expect(text).not.toContain('zq');
    }
  });

  it('is hidden if it is a number', () => {
    expect(shown({ pin: 4711 }, { pin: 4712 })).not.toContain('471');
  });

  it('is hidden if it replaces a secretKeyRef, or is replaced by one', () => {
    const [reference, literal] = [env({ name: 'UP', valueFrom: FROM_SECRET }), env({ name: 'UP', value: 'zqa' })];
    const inField = shown({ upstream: { valueFrom: FROM_SECRET } }, { upstream: 'zqa' });
    for (const text of [shown(reference, literal), shown(literal, reference), inField]) {
      expect(text).toContain('outside');
      expect(text).not.toContain('zq');
    }
  });

  it("is hidden if it overrides a variable from a Secret's envFrom", () => {
    const redactor = redactorFor({ containers: [{ name: 'web', envFrom: [{ secretRef: { name: 'db' } }] }] });
    redactor.declare({ ...REF, apiVersion: 'v1', kind: 'Secret', name: 'db' }, { data: { UP: 'eA==' } });
    const actual = [
      { name: 'UP', value: 'zqa' },
      { name: 'LEVEL', value: 'info' },
    ];
    expect(redactor.hidesAt(REF, '/spec/containers/0/env', actual)).toBe(true);
    expect(redactor.hidesAt(REF, '/spec/containers/0/env', actual.slice(1))).toBe(false);
  });

  it('is hidden in a copy under another name, and in a message that quotes it', () => {
    const declared = { password: 'zq-81-x', pin: 'zq7' };
    expect(shown(declared, { ...declared, note: 'try zq-81-x' })).toContain('try (hidden)');
    expect(redactorFor(declared).message('refused zq-81-x and "zq7"')).toBe('refused (hidden) and (hidden)');
  });

  it('is told from the journal alone, after the chart has changed', () => {
    const redactor = Redactor.create('no-release');
    const change = {
      path: '/spec/args/1',
      field: 'spec.args[1]',
      type: 'changed',
      expected: 'a',
      actual: 'b',
    } as const;
    redactor.learnFromChanges(REF, [change], [{ path: ['spec', 'args'], before: ['--token', 'b'], after: '' }]);
    expect(redactor.change(REF, change)).toMatchObject({ expected: '(hidden)', actual: '(hidden)' });
  });

  it.each<JsonObject>([
    env({ name: 'DB_PASSWORD', valueFrom: FROM_SECRET }, { name: 'DB_PASSWORD_FILE', value: '/run/db' }),
    { automountServiceAccountToken: true, tokenTTL: 30, imagePullSecrets: [{ name: 'registry' }] },
    { volumes: [{ name: 'token', secret: { secretName: 'db', items: [{ key: 'password', path: 'password' }] } }] },
    { sources: [{ serviceAccountToken: { audience: 'vault', expirationSeconds: 600, path: 'token' } }] },
    { tolerations: [{ key: 'dedicated', value: 'shop' }], secrets: ['etcd-client'] },
    { data: [{ secretKey: 'password', remoteRef: { key: 'shop/db' } }] },
    { credentials: { source: 'Secret', username: 'shop', secretRef: { name: 'aws', key: 'creds' } } },
    { openAPIV3Schema: { properties: { password: { type: 'string', default: 'unset' } } } },
  ])('is not seen in %j', (spec) => {
    expect(shown({}, spec)).not.toContain('(hidden)');
  });
});

describe("a policy's mask", () => {
  const [before, after] = ['zqa', 'zqb'].map(
    (value): JsonObject => ({ ...env({ name: 'A', value }), size: value.at(-1) }),
  );
  const paths = ['/spec/containers/*/env/[name=A]/value'];

  it.each<[Json, boolean]>([
    [[{ paths }], true],
    [[{ paths: ['/spec/containers'] }], true],
    [[{ paths: [''] }], true],
    [[{ paths, target: { kind: 'Widget', labelSelector: 'tier=gold' } }], true],
    [[{ paths, target: { labelSelector: 'tier=tin' } }], false],
    [[{ paths, target: { kind: 'ConfigMap' } }], false],
    [[{ paths: ['/spec/containers/*/env/[name=B]'] }], false],
  ])('%j hides the value: %s', (mask, hides) => {
    for (const declared of [before ?? {}, {}]) expect(shown(declared, after ?? {}, mask).includes('zq')).toBe(!hides);
  });

  it('leaves the other fields readable, and hides the value in messages and in the reason of a risk', () => {
    expect(shown(before ?? {}, after ?? {}, [{ paths }])).toContain('"actual":"b"');
    const redactor = redactorFor({ image: 'zq.test/a' }, [{ paths: ['/spec/image'] }]);
    expect(redactor.message('zq.test/a is not allowed')).toBe('(hidden) is not allowed');
    const risk = { level: 'high', reason: 'the image zq.test/b is from another registry' } as const;
    const change = redactor.change(REF, { path: '/spec/image', field: 'spec.image', type: 'changed', risk });
    expect(change.risk).toEqual({ level: 'high', reason: 'a policy masks the value' });
  });

  it.each<[Json, RegExp]>([
    [[{ paths: [] }], /must name a path/],
    [[{ paths: ['data.a'] }], /Did you mean \/data\/a/],
    [[{ paths: ['/spec/args/[order]'] }], /order of a list/],
    [['/data/a'], /must be of type object/],
  ])('%j is refused, and every value is hidden until it is mended', (mask, problem) => {
    const { policy } = parseDriftPolicy({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec: { mask } });
    expect(policy.invalid).toMatch(problem);
    expect(shown({ a: 'zqa' }, { a: 'zqb' }, mask)).not.toContain('zq');
  });
});
