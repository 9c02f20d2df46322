import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import type { JournalEntry } from '../../../src/release/state/journal-format.js';
import { secretDataIn } from '../../../src/release/state/journal-format.js';
import { JournalAllowance, JournalListing } from '../../../src/release/state/journal-listing.js';
import { State } from '../../../src/release/state/state-format.js';

const release = { namespace: 'shop', name: 'web' };
const packed = (value: unknown): string => gzipSync(JSON.stringify(value)).toString('base64');

function heal(kind: string, value: string, fields = 1): JournalEntry {
  const keys = Array.from({ length: fields }, (_, i) => `k${i}`);
  return {
    at: '2026-01-01T00:00:00Z',
    revision: 1,
    object: { apiVersion: 'v1', kind, namespace: 'shop', name: 'app' },
    action: 'update',
    confirmed: true,
    changes: keys.map((key) => ({ path: `/data/${key}`, field: `data.${key}`, type: 'added', actual: value })),
    overwritten: keys.map((key) => ({ path: ['data', key], before: value, after: '' })),
  };
}

function stateWith(data: Record<string, string>): State {
  const metadata = { namespace: 'shop', name: 'keelson.state.web', labels: { owner: 'keelson', name: 'web' } };
  const annotations = { 'keelson.dev/format': '1', 'keelson.dev/first-deployed': '1' };
  return new State(release, 1, { metadata: { ...metadata, annotations }, data });
}

/** Lists entries, of which the last is the newest. */
async function list(entries: readonly JournalEntry[], allowance = new JournalAllowance()) {
  const state = stateWith(Object.fromEntries(entries.map((entry, i) => [`journal.${i + 1}`, packed(entry)])));
  state.record({ event: 'paused', at: '2026-01-01T00:00:00Z', reason: 'trying a password' });
  const listing = new JournalListing(release, allowance);
  await listing.addState(state);
  return listing.records;
}

describe('a list of the journal', () => {
  it('keeps changes and Secret values, and nothing else that was overwritten', async () => {
    const [configMap, secret] = [heal('ConfigMap', 'blue'), heal('Secret', btoa('hunter2'))];
    const { entries } = await list([configMap, secret]);
    expect(entries).toEqual([
      { id: 2, ...secret },
      { id: 1, ...configMap, overwritten: [] },
    ]);
  });

  it('keeps the name and the values of a pruned Secret', async () => {
    const before = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'shop', name: 'app' },
      data: { a: 'YQ==' },
    };
    const overwritten = [{ path: [], before: { ...before, type: 'Opaque' }, after: '' }];
    const { entries } = await list([{ ...heal('Secret', '', 0), action: 'delete', overwritten }]);
    expect(entries[0]?.overwritten).toEqual([{ path: [], before, after: '' }]);
    expect(secretDataIn(entries)).toEqual([before.data]);
  });

  it('gives the newest entries their values, the next their fields, and the rest a count', async () => {
    const { entries } = await list(
      Array(6).fill(heal('ConfigMap', 'x'.repeat(1000), 20)),
      new JournalAllowance(1 / 500),
    );
    const forms = entries.map(
      ({ changes, omittedChanges }) => omittedChanges ?? (changes[0]?.abridged ? 'fields' : 'values'),
    );
    expect(forms.join(' ')).toMatch(/^(values )+(fields )+17( 17)*$/);
  });

  it('fails, with the way out, when not even that fits', async () => {
    await expect(list(Array(100).fill(heal('ConfigMap', 'x')), new JournalAllowance(1 / 5000))).rejects.toThrow(
      'delete the oldest Secrets labelled keelson.dev/journal-of=web',
    );
  });

  it('counts a Secret value once, and withholds all values when there are too many to mask', async () => {
    const journal = (fill: (i: number) => string) => [
      heal('ConfigMap', 'blue'),
      ...Array.from({ length: 5 }, (_, i) => heal('Secret', fill(i).repeat(600_000))),
    ];
    expect(JSON.stringify((await list(journal(() => 'A'))).entries.at(-1))).toContain('blue');
    const records = await list(journal((i) => `${i}`));
    expect(records.valuesWithheld).toBe(true);
    expect(JSON.stringify(records).match(/blue|password/)).toBeNull();
  });

  it('takes the copy of an entry that has come furthest', async () => {
    const listing = new JournalListing(release, new JournalAllowance());
    const entry = heal('ConfigMap', 'blue');
    for (const copy of [{ ...entry, confirmed: false }, { ...entry, undoneAt: 'then' }, entry])
      await listing.add({ id: 1, packed: packed(copy), secret: 'shop/archive' });
    expect(listing.records.entries).toMatchObject([{ id: 1, undoneAt: 'then' }]);
  });
});

describe('a key of the state', () => {
  it.each([
    ['journal.1', 'x'.repeat(17 << 20), 'inflates to more than 16 MiB', (state: State) => state.entry(1)],
    ['journal.1', Array(500_001).fill(0), 'holds more than 500000 values', (state: State) => state.entry(1)],
    ['commands', 'x'.repeat(5 << 20), 'inflates to more than 4 MiB', (state: State) => state.commands],
    ['remembered', Array(100_001).fill(0), 'holds more than 100000 values', (state: State) => state.remembered],
  ])('is refused before it is parsed: %s, case %#', (key, value, message, read) => {
    expect(() => read(stateWith({ [key]: packed(value) }))).toThrow(`"${key}", which ${message}. Remove that key`);
  });

  it('is not written if it could not be read again', () => {
    expect(() => stateWith({}).putEntry(heal('ConfigMap', 'x'.repeat(9 << 20)))).toThrow('too large for the journal');
  });
});
