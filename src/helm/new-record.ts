import { addressOf, withoutQuery } from '../kube/api-path.js';
import { type JsonObject, objectAt } from '../manifest/json.js';
import { parseJson } from '../manifest/json-text.js';
import { refOf } from '../manifest/object.js';
import type { HelmRequest } from './gateway.js';
import { type ParsedRecord, parseRecord } from './record.js';
import { type ReleaseId, revisionIn, storageName } from './revision-ref.js';

const PROTOBUF_MAGIC = 'k8s\0';
const LENGTH_DELIMITED = 2;

/**
 * Returns the revision that a request stores, if it stores one. That is helm's first write in an install, an upgrade or a
 * rollback, and it holds the whole manifest and the hooks. So it is the last moment at which a refusal changes nothing.
 * It throws for a record that cannot be read, since that cannot be checked.
 */
export function newRecordIn({ method, path, body }: HelmRequest, release: ReleaseId): ParsedRecord | undefined {
  const { apiVersion, plural, namespace } = addressOf(withoutQuery(path)) ?? {};
  if (method !== 'POST' || apiVersion !== 'v1' || plural !== 'secrets' || namespace !== release.namespace)
    return undefined;
  const secret = storageObjectIn(body, plural);
  const { name } = refOf(secret);
  const revision = revisionIn(name);
  if (name !== storageName(release.name, revision)) return undefined;
  return parseRecord(secret, { ...release, driver: 'secret', revision });
}

/** Returns the name and the data of a Secret or ConfigMap that helm sends, as JSON or as protobuf. */
export function storageObjectIn(body: Buffer, plural: string): JsonObject {
  if (body.toString('latin1', 0, 4) !== PROTOBUF_MAGIC) return objectAt(parseJson(body.toString()));
  // The envelope's field 2 is the object. In both kinds, 1 is the metadata and 2 the data.
  const [object] = fieldsOf(body.subarray(4), 2);
  const [name] = fieldsOf(fieldsOf(object, 1)[0], 1);
  const data = fieldsOf(object, 2).map((entry) => [
    fieldsOf(entry, 1)[0]?.toString(),
    fieldsOf(entry, 2)[0]?.toString(plural === 'secrets' ? 'base64' : 'utf8'),
  ]);
  return { metadata: { name: name?.toString() }, data: Object.fromEntries(data) };
}

/** The strings, bytes or messages that have this number in a protobuf message. */
function fieldsOf(message: Buffer | undefined, wanted: number): Buffer[] {
  if (!message) return [];
  const found: Buffer[] = [];
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < message.length) {
    const [tag, size] = [varint(), varint()];
    if (tag % 8 !== LENGTH_DELIMITED) continue;
    if (tag >> 3 === wanted) found.push(message.subarray(at, at + size));
    at += size;
  }
  return found;
}
