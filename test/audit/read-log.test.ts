import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, it } from 'vitest';
import { readAuditLog } from '../../src/audit/read-log.js';
import { renderHistoryCsv } from '../../src/report/history-csv.js';
import { withoutRepeats } from '../../src/report/merge-logged.js';

const folder = mkdtempSync(join(tmpdir(), 'audit-'));
afterAll(() => rmSync(folder, { recursive: true }));

const release = { namespace: 'shop', name: 'web' };
const object = { apiVersion: 'v1', kind: 'ConfigMap', name: 'web' };
const NOTHING = { entries: [], events: [], revisions: [], warnings: [], errors: [] };

function line(more: object = {}, actual: unknown = 'moon'): string {
  const changes = [{ path: '/data/a', field: 'data.a', type: 'changed', expected: 'world', actual }];
  return `${JSON.stringify({ time: '2026-03-02T02:14:09Z', event: 'drift', release, object, user: 'ana', changes, ...more })}\n`;
}

function read(content: string | Buffer, name = 'audit.jsonl') {
  writeFileSync(join(folder, name), content);
  return readAuditLog(join(folder, name));
}

it.each<[string, string | Buffer, string?]>([
  ['a clean file', line()],
  ['one with a byte-order mark and CRLF', `\ufeff${line().replace('\n', '\r\n')}`],
  ['one in UTF-16', Buffer.from(`\ufeff${line()}`, 'utf16le')],
  ['a rotated one', gzipSync(line()), 'audit.gz'],
  ["a pod's log", `starting\n{"level":"info","msg":"Started."}\n2026-03-02T02:14:09.1Z ${line()}`],
])('reads %s', async (_, content, name) => {
  expect(await read(content, name)).toMatchObject({
    errors: [],
    events: [{ user: 'ana', changes: [{ actual: 'moon' }] }],
  });
});

it('names a damaged line and a file of another kind, and fails on one that it cannot read', async () => {
  expect(await read(line() + line().slice(0, 50))).toMatchObject({
    events: [{}],
    errors: [expect.stringContaining('at 2')],
  });
  expect((await read('a,b\n')).errors).toEqual([expect.stringContaining('no line of an audit log')]);
  await expect(readAuditLog(join(folder, 'none.gz'))).rejects.toThrow('none.gz');
  await expect(read('plain', 'bad.gz')).rejects.toThrow('bad.gz');
});

it('drops what the records, an overlapping file or a restart repeat', async () => {
  const [time, later] = ['2026-03-02T02:14:10Z', '2026-03-09T00:00:00Z'];
  const paused = { event: 'paused', changes: [] };
  const { events } = await read(
    line() +
      line() +
      line({ time: later, atStart: true }) +
      line({ time: later, atStart: true, user: undefined }) +
      line({ time: later }, 'mars') +
      line(paused) +
      line({ ...paused, time: later }),
  );
  const kept = withoutRepeats(events, {
    ...NOTHING,
    events: [{ time, event: 'paused', release, object, user: 'ana' }],
  });
  expect(kept.map((one) => `${one.event} ${one.time === later}`)).toEqual(['paused true', 'drift true', 'drift false']);
});

it.each([
  ['=1+1', "'=1+1"],
  ['@SUM(A1)', "'@SUM(A1)"],
  ['a,"b"', '"a,""b"""'],
  ['x;=1', '"x;=1"'],
  [{ a: 1 }, '"{""a"":1}"'],
])('keeps %j as text in CSV', async (value, cell) => {
  const { events: logged } = await read(line({}, value));
  expect(renderHistoryCsv({ ...NOTHING, logged }).split('\n')[1]).toBe(
    `2026-03-02T02:14:09Z,shop,web,,drift,ana,ConfigMap,web,data.a,world,${cell},,,`,
  );
});

it("lists the records in an uninstall's line, once", async () => {
  const entry = { at: '2026-03-02T02:14:08Z', object, changes: [] };
  const gone = line({
    event: 'uninstalled',
    changes: [],
    journal: [
      { ...entry, id: 1 },
      { ...entry, id: 2 },
    ],
  });
  const { events } = await read(line({ event: 'healed', id: '1' }) + gone);
  expect(withoutRepeats(events, NOTHING).map(({ event, id = '' }) => event + id)).toEqual([
    'uninstalled',
    'healed2',
    'healed1',
  ]);
});
