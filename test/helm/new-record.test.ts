import { describe, expect, it } from 'vitest';
import { newRecordIn } from '../../src/helm/release-commands.js';
import { encodeRecord } from '../support/forged.js';

const RECORD = 'sh.helm.release.v1.app.v2';
const release = { name: 'app', manifest: 'kind: ConfigMap' };

function field(number: number, ...parts: (string | Buffer)[]): Buffer {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([(number << 3) | 2, (content.length & 127) | 128, content.length >> 7]), content]);
}

/** Each has a note that mentions the record, and begins as gzip in base64 does. */
const NOTE = `H4sIAAAA ${RECORD}`;
const FORMATS = {
  json: (name: string, data: string) =>
    Buffer.from(JSON.stringify({ metadata: { name, annotations: { note: NOTE } }, data: { release: data } })),
  protobuf: (name: string, data: string) => {
    const metadata = field(1, field(1, name), field(12, field(1, 'note'), field(2, NOTE)));
    const secret = field(2, metadata, field(2, field(1, 'release'), field(2, atob(data))));
    return Buffer.concat([Buffer.from('k8s\0'), secret]);
  },
};

describe.each(Object.entries(FORMATS))('a Secret that helm creates in %s', (_, encode) => {
  const recordIn = (name: string, data: string) =>
    newRecordIn(
      { method: 'POST', path: '/api/v1/namespaces/shop/secrets?timeout=32s', headers: {}, body: encode(name, data) },
      { namespace: 'shop', name: 'app' },
    );

  it('is the new record if it has its name', () =>
    expect(recordIn(RECORD, encodeRecord(release))).toMatchObject({
      id: { name: 'app', revision: 2 },
      manifest: release.manifest,
    }));

  it('is no record if it only mentions one', () => expect(recordIn('notes', btoa('text'))).toBeUndefined());

  it('is refused if it is a record that cannot be read', () => {
    expect(() => recordIn(RECORD, btoa('text'))).toThrow('Revision 2 is damaged');
  });
});
