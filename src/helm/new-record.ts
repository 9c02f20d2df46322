import { addressOf, withoutQuery } from '../kube/api-path.js';
import type { JsonObject } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';
import { storageObjectIn } from './dry-run/records.js';
import type { HelmRequest } from './gateway.js';
import { decodeRelease } from './record.js';
import { type ReleaseId, revisionIn, storageName } from './revision-ref.js';

/**
 * The revision that a request stores, if it stores one. That is helm's first write in an install, an upgrade or a
 * rollback, and it holds the whole manifest and the hooks. So it is the last moment at which a refusal changes nothing.
 * It throws for a record that cannot be read, since that cannot be checked.
 */
export function newRecordIn({ method, path, body }: HelmRequest, release: ReleaseId): JsonObject | undefined {
  const { apiVersion, plural, namespace } = addressOf(withoutQuery(path)) ?? {};
  if (method !== 'POST' || apiVersion !== 'v1' || plural !== 'secrets' || namespace !== release.namespace)
    return undefined;
  const secret = storageObjectIn(body, plural);
  const { name } = refOf(secret);
  const revision = revisionIn(name);
  if (name !== storageName(release.name, revision)) return undefined;
  return decodeRelease(secret, { ...release, driver: 'secret', revision });
}
