import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import type { TestCluster } from './cluster.js';

export const times = (count: number, make: (i: number) => string, between = ''): string =>
  Array.from({ length: count }, (_, i) => make(i)).join(between);

export interface Forgery {
  readonly revision?: number;
  readonly status?: string;
}

/** Stores a record as anyone who may write Secrets can. `record` holds its fields, or is the whole of it, gzipped. */
export async function storeRecord(
  cluster: TestCluster,
  namespace: string,
  name: string,
  record: object | Buffer,
  { revision = 1, status = 'deployed' }: Forgery = {},
): Promise<void> {
  const packed = Buffer.isBuffer(record) ? record : gzipSync(JSON.stringify({ name, ...record }));
  const labels = { owner: 'helm', name, status, version: `${revision}` };
  const metadata = { name: `sh.helm.release.v1.${name}.v${revision}`, labels };
  const secret = { metadata, type: 'helm.sh/release.v1', data: { release: btoa(packed.toString('base64')) } };
  expect(await cluster.api('POST', `/api/v1/namespaces/${namespace}/secrets`, secret)).toMatchObject({ status: 201 });
}

/** The manifest of a ConfigMap with one long value. */
export function longConfigMap(name: string, length: number, character = 'x'): string {
  return `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  a: ${character.repeat(length)}\n`;
}
