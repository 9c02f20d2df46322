import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { renderMarkdown } from '../../src/report/markdown.js';
import { Redactor } from '../../src/report/masking/redactor.js';
import { renderJson } from '../../src/report/plain-text.js';
import type { Report, Shown } from '../../src/report/report.js';
import { reportOf } from '../../src/report/summary.js';
import { renderText } from '../../src/report/text.js';
import { shown } from '../support/shown.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

const REF = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
const RELEASE = { name: 'web', namespace: 'shop', revision: 1, status: 'deployed', pauses: [], errors: [], checked: 1 };
const CHANGE = { path: '/data/a', field: 'data.a', type: 'changed' } as const;

function changed(expected: Json | Shown | undefined, actual: Json | Shown | undefined): Report {
  const changes = [{ ...CHANGE, expected: shown(expected), actual: shown(actual) }];
  const objects = [{ ...REF, state: 'modified', changes, notes: [], exempt: [] } as const];
  return reportOf([{ ...RELEASE, state: 'drifted', objects }]);
}

function knowing(value: string, key = 'key'): Redactor {
  const redactor = Redactor.create('no-release');
  redactor.learnSecretData({ [key]: Buffer.from(value).toString('base64') });
  return redactor;
}

describe('a report', () => {
  it('tells a number from the same digits as text', () => {
    expect(renderText(changed(1, '1'))).toContain('- 1\n    + "1"\n');
  });

  it('keeps space that was added at the end of a line', () => {
    expect(renderText(changed('a\nb\n', 'a \nb\n'))).toContain('- a\n    + a \n');
  });

  it('shows a big integer exactly in every format', () => {
    for (const render of [renderText, renderJson, renderMarkdown])
      expect(render(changed(1, 9007199254740993n))).toContain('9007199254740993');
  });

  it('does not call a held release free of drift', () => {
    const report = reportOf([{ ...RELEASE, state: 'held', checked: 0, objects: [] }]);
    expect(renderText(report)).toContain('No drift in what could be checked.');
  });

  it('passes no control character to the terminal, and loses none in JSON', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'a\n\r\x1b\x9b\u202eé😀') }), (value) => {
        const report = changed('x\n', value);
        for (const render of [renderText, renderJson, renderMarkdown])
          expect(render(report).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
        expect(JSON.parse(renderJson(report)).releases[0].objects[0].changes[0].actual).toBe(value);
      }),
    );
  });

  it('makes a Markdown fence that the value cannot close', () => {
    expect(renderMarkdown(changed('a', '```\n# b'))).toMatch(/\n````diff\n.*\n````\n$/s);
  });
});

describe('redaction', () => {
  it('hides a value inside other text, plain or encoded', () => {
    fc.assert(
      fc.property(fc.stringMatching(/^[A-Z0-9]{6,20}$/), (value) => {
        expect(knowing(value).text(`db://${value}@db ${btoa(value)}`)).toBe('db://(hidden)@db (hidden)');
      }),
    );
  });

  it.each(['Invalid value: "q7z"', '{"Name":"DB_PIN","Value":"q7z"}', "got 'q7z'", '"{\\"pin\\":\\"q7z\\"}"'])(
    'hides a short value in the message %s',
    (message) => {
      expect(knowing('q7z').message(message)).not.toContain('q7z');
    },
  );

  it('leaves a short value alone inside a word', () => {
    const change = { ...CHANGE, expected: 'app', actual: 'happy' };
    expect(knowing('app').change(REF, change)).toMatchObject({ expected: '(hidden)', actual: 'happy' });
  });

  it("hides a Secret's data even if it has not seen it", () => {
    const shown = Redactor.create('no-release').change({ ...REF, kind: 'Secret' }, { ...CHANGE, actual: 'eA==' });
    expect(shown.actual).toBe('(hidden)');
  });
});

describe('a multi-line Secret value', () => {
  const body = [1, 2, 3, 4].map((seed) => createHash('sha384').update(`${seed}`).digest('base64'));
  const pem = ['-----BEGIN PRIVATE KEY-----', ...body, 'Zm9vYg==', '-----END PRIVATE KEY-----', ''].join('\n');
  const wrap = (text: string, width: number): string => text.replace(new RegExp(`.{${width}}`, 'g'), '$&\n  ');

  it.each([
    ['indented', pem.replace(/^/gm, '    ')],
    ['with CRLF', pem.replaceAll('\n', '\r\n')],
    ['wrapped anew', wrap(pem.replaceAll('\n', ''), 7)],
    ['on one line', pem.replaceAll('\n', ' ')],
    ['in JSON', JSON.stringify({ pem }).replaceAll('/', '\\/')],
    ['in JSON twice', JSON.stringify(JSON.stringify({ pem }))],
    ['commented out', pem.replace(/^/gm, '# ')],
    ['in part', body.join('').slice(50, 90)],
    ['as wrapped base64', wrap(btoa(pem), 76)],
  ])('is hidden when pasted %s', (_, pasted) => {
    const shown = knowing(pem, 'tls.key').text(`before: 1\n${pasted}\nafter: 2`);
    expect(shown).toMatch(/^before: 1\n.*\(hidden\).*\nafter: 2$/s);
    expect(shown.replace(/(BEGIN|END) PRIVATE KEY|\s/g, '')).not.toMatch(/[A-Za-z0-9+/]{8}/);
  });

  it('is hidden when a long passphrase is folded', () => {
    expect(knowing('correct horse battery staple').text('a: correct horse\n  battery staple')).toBe(
      'a: (hidden)\n  (hidden)',
    );
  });

  it('gives up the passwords in a file, and not the lines that any file has', () => {
    const file = 'db:\n  host: shop-db\n  password: "swordfish"\nsandbox: false\nurl: amqp://me:tr0ub4dor@mq\n';
    const shown = knowing(file, 'config.yaml').text('host: shop-db\nsandbox: false\nA=swordfish B=tr0ub4dor');
    expect(shown).toBe('host: shop-db\nsandbox: false\nA=(hidden) B=(hidden)');
  });

  it('stays hidden in a copy of which one line was edited', () => {
    const file = Array.from({ length: 121 }, (_, line) => `option${line}: on`).join('\n');
    const change = { ...CHANGE, expected: file, actual: file.replace('option60: on', 'other: 1') };
    const { expected, actual } = knowing(file, 'config.yaml').change(REF, change);
    const text = renderText(changed(expected, actual));
    expect(text).not.toContain('option');
    expect(text.match(/^ {4}[-+] /gm)).toHaveLength(2);
  });
});

describe('a Secret value that is a name', () => {
  const IMAGE = { ...CHANGE, path: '/spec/template/spec/containers/0/image' };
  const image = (key: string, value: string) =>
    knowing(value, key).change(REF, { ...IMAGE, actual: `${value}:17` }).actual;

  it.each([
    ['username', 'billing-db'],
    ['POSTGRES_USER', 'billing'],
    ['dbName', 'orders_v2'],
    ['PGHOST', 'shop-db.shop.svc'],
    ['tier', 'backend'],
    ['password', 'postgres'],
  ])('leaves an image readable (%s: %s)', (key, value) => {
    expect(image(key, value)).toBe(`${value}:17`);
  });

  it.each([
    ['password', 'swordfish'],
    ['user-token', 'billing-db'],
    ['username', 'ghp_16C7e42F292c6912E7710c8'],
    ['host', 'me:swordfish@db'],
  ])('is hidden even in an image if it is a credential (%s: %s)', (key, value) => {
    expect(image(key, value)).toBe('(hidden):17');
  });

  it('is hidden elsewhere if it is a password, however weak', () => {
    expect(knowing('postgres', 'password').text('db://me:postgres@db')).toBe('db://me:(hidden)@db');
  });
});

describe('masked changes', () => {
  const file = (password: string): string =>
    Array.from({ length: 121 }, (_, line) => (line === 60 ? `password: ${password}` : `line ${line}`)).join('\n');

  it.each([
    ['alone', file('second-pw'), []],
    ['beside another change', file('second-pw').replace('line 99', 'more'), ['- line 99', '+ more']],
  ])('show a changed secret line %s as one line, however often they are masked', (_, actual, others) => {
    const redactor = knowing('first-pw');
    redactor.learnSecretText('second-pw');
    const shown = redactor.change(REF, { ...CHANGE, expected: file('first-pw'), actual });
    const lines = renderText(changed(shown.expected, shown.actual)).match(/(?<=^ {4})[-+] .*/gm);
    expect(lines).toEqual(['- password: (hidden)', '+ password: (hidden) (changed)', ...others]);
    expect(redactor.remaskChange(REF, shown)).toEqual(shown);
  });

  it('hide a value that is learnt later, also as a key or a number', () => {
    const redactor = Redactor.create('no-release');
    const shown = redactor.change(REF, { ...CHANGE, actual: { pin: 73915528, 'x-73915528': ['73915528'] } });
    redactor.learnSecretData({ pin: btoa('73915528') });
    expect(redactor.remaskChange(REF, shown).actual).toEqual({ pin: '(hidden)', 'x-(hidden)': ['(hidden)'] });
  });
});
