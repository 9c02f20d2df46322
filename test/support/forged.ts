import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import type { TestCluster } from './cluster.js';
import type { TestRelease } from './test-release.js';

export const times = (count: number, make: (i: number) => string, between = ''): string =>
  Array.from({ length: count }, (_, i) => make(i)).join(between);

export interface Forgery {
  readonly revision?: number;
  readonly status?: string;
}

/** Encodes a record as a Secret's `data.release` holds it. A buffer is taken as gzipped already. */
export function encodeRecord(record: object | Buffer): string {
  return btoa((Buffer.isBuffer(record) ? record : gzipSync(JSON.stringify(record))).toString('base64'));
}

interface RawRecord {
  readonly manifest: string;
  readonly info: { readonly status: string };
}

/** Replaces the fields that `change` returns in the first revision of a release, and keeps its status label in step. */
export async function rewriteRecord(
  release: TestRelease,
  change: (record: RawRecord) => Partial<RawRecord>,
  manager?: string,
): Promise<void> {
  const secret = 'secret/sh.helm.release.v1.app.v1';
  const packed = Buffer.from(atob((await release.get(secret)).data?.release ?? ''), 'base64');
  const before: RawRecord = JSON.parse(gunzipSync(packed).toString());
  const after = { ...before, ...change(before) };
  const metadata = { labels: { status: after.info.status } };
  await release.merge(secret, { metadata, data: { release: encodeRecord(after) } }, manager);
}

/** Stores a record as anyone who may write Secrets can. `record` holds its fields, or is the whole of it, gzipped. */
export async function storeRecord(
  cluster: TestCluster,
  namespace: string,
  name: string,
  record: object | Buffer,
  { revision = 1, status = 'deployed' }: Forgery = {},
): Promise<void> {
  const release = encodeRecord(Buffer.isBuffer(record) ? record : { name, ...record });
  const labels = { owner: 'helm', name, status, version: `${revision}` };
  const metadata = { name: `sh.helm.release.v1.${name}.v${revision}`, labels };
  const secret = { metadata, type: 'helm.sh/release.v1', data: { release } };
  expect(await cluster.api('POST', `/api/v1/namespaces/${namespace}/secrets`, secret)).toMatchObject({ status: 201 });
}

/** The manifest of a ConfigMap with one long value. */
export function longConfigMap(name: string, length: number, character = 'x'): string {
  return `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  a: ${character.repeat(length)}\n`;
}
