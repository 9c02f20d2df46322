import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { renderJson } from '../../src/report/json.js';
import { renderMarkdown } from '../../src/report/markdown.js';
import { Redactor } from '../../src/report/redact.js';
import { type Report, reportOf } from '../../src/report/report.js';
import { renderText } from '../../src/report/text.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

const REF = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
const RELEASE = { name: 'web', namespace: 'shop', revision: 1, status: 'deployed', pauses: [], errors: [], checked: 1 };
const CHANGE = { path: '/data/a', field: 'data.a', type: 'changed' } as const;

function changed(expected: unknown, actual: unknown): Report {
  const changes = [{ ...CHANGE, expected, actual }];
  const objects = [{ ...REF, state: 'modified', changes, notes: [], exempt: [] } as const];
  return reportOf([{ ...RELEASE, state: 'drifted', objects }]);
}

function knowing(value: string): Redactor {
  const redactor = new Redactor(undefined);
  redactor.learn({ data: { key: Buffer.from(value).toString('base64') } });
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
    const shown = new Redactor(undefined).change({ ...REF, kind: 'Secret' }, { ...CHANGE, actual: 'eA==' });
    expect(shown.actual).toBe('(hidden)');
  });
});
