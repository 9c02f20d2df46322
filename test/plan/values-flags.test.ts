import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { readPipedValues, textsGivenBy, withPipes } from '../../src/plan/dry-run/values-flags.js';
import { parseUpgradeFlags } from '../../src/plan/upgrade-flags.js';

it.each<[string, string, string[]]>([
  ['--password=hunter2', '', ['password=hunter2']],
  ['--set=a.b=one', '', ['a.b=one']],
  ['--set-string=a=one,b=two', '', ['a=one,b=two', 'a=one', 'b=two']],
  ['--set-json=a={"key":"inner"}', '', ['a={"key":"inner"}', 'key=inner']],
  ['--set-file=tls.key=-', 'private', ['tls.key=private']],
  ['--values=-', 'db: {password: one, port: 5432, tls: true, hosts: [h]}', ['password=one', 'port=5432', 'hosts=h']],
  ['--values=-', 'a: one\n---\nb: two', ['a=one', 'b=two']],
  ['--values=-', 'password: *unquoted', ['=unquoted', '=*unquoted']],
  ['--values=-', 'password: "unclosed', ['=unclosed']],
  ['--values=/no/such/file', '', []],
  ['--description=text', '', []],
])('knows what helm may quote of %s %j', async (word, input, expected) => {
  const texts = await textsGivenBy(parseUpgradeFlags([word]), new Map([['-', Buffer.from(input)]]));
  expect(new Set(texts.map(([key, text]) => `${key}=${text}`))).toEqual(new Set(expected));
});

it('leaves flags that name no pipe as they are', async () => {
  const flags = parseUpgradeFlags(['--values=a.yaml,b.yaml', '--set-file=key=file', '--set=a=-']);
  expect(await readPipedValues(flags)).toEqual({ flags, piped: new Map() });
});

it('names a pipe that cannot be read', async () => {
  await expect(readPipedValues(parseUpgradeFlags(['--values=/dev/fd/987']))).rejects.toThrow(
    'Cannot read the values from /dev/fd/987',
  );
});

it('hands piped values over in order, in files that have no name', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-pipes-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const piped = new Map(['/dev/fd/3', '-', '/dev/fd/4'].map((name) => [name, Buffer.from(`of ${name}`)]));
  const seen = await withPipes(piped, folder, async ({ input, descriptors = [] }) => ({
    texts: [input, ...descriptors.map((descriptor) => readFileSync(descriptor))].map(String),
    names: readdirSync(folder),
  }));
  expect(seen).toEqual({ texts: ['of -', 'of /dev/fd/3', 'of /dev/fd/4'], names: [] });
});
