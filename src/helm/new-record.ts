import { type JsonObject, objectAt } from '../manifest/json.js';
import { parseJson } from '../manifest/json-text.js';
import type { HelmRequest } from './gateway.js';
import { DamagedReleaseError, decodeRelease } from './record.js';
import type { ReleaseId } from './revision-ref.js';

/**
 * The revision that a request stores, if it stores one. That is helm's first write in an install, an upgrade or a
 * rollback, and it holds the whole manifest and the hooks. So it is the last moment at which a refusal changes nothing.
 */
export function newRecordIn({ method, path, headers, body }: HelmRequest, release: ReleaseId): JsonObject | undefined {
  const isRecord =
    method === 'POST' &&
    path.startsWith(`/api/v1/namespaces/${release.namespace}/secrets`) &&
    body.includes(`sh.helm.release.v1.${release.name}.v`);
  if (!isRecord) return undefined;
  // Protobuf holds the value as it is: gzip in base64, which starts with `H4sI`.
  const secret = headers['content-type']?.includes('protobuf')
    ? { data: { release: btoa(/H4sI[\w+/=]+/.exec(body.toString('latin1'))?.[0] ?? '') } }
    : objectAt(parseJson(body.toString()));
  try {
    return decodeRelease(secret, { ...release, driver: 'secret', revision: 0 });
  } catch (error) {
    // One of the chart's own Secrets may mention the name of a record.
    if (error instanceof DamagedReleaseError) return undefined;
    throw error;
  }
}
