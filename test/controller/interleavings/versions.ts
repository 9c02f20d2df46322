import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { createInterface } from 'node:readline';
import type { TestContext } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { resourceVersionOf } from '../../../src/common/object.js';
import type { TestCluster } from '../../support/cluster.js';
import { collectionOf, KINDS, type Kind } from './subject.js';

/** Keeps every version that the releases' objects ever have, by its `resourceVersion`. */
export async function recordVersions(cluster: TestCluster, { onTestFinished }: TestContext) {
  const versions = new Map<string, JsonObject>();
  const options = {
    ca: readFileSync(cluster.caFile),
    headers: { authorization: `Bearer ${cluster.connection.adminToken}` },
  };
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  // The server closes a watch that falls behind, so each is opened again where it ended.
  const follow = async (kind: Kind, from: string): Promise<void> => {
    const url = `${cluster.server}${collectionOf(kind)}?watch=true&fieldSelector=metadata.name%3Dapp&resourceVersion=${from}`;
    const [response] = await once(https.get(url, { ...options, signal: ended.signal }), 'response');
    let last = from;
    for await (const line of createInterface(response)) {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(line);
      last = resourceVersionOf(object);
      if (type !== 'DELETED') versions.set(last, object);
    }
    return follow(kind, last);
  };
  for (const kind of KINDS) {
    const { body } = await cluster.api<JsonObject>('GET', collectionOf(kind));
    void follow(kind, resourceVersionOf(body)).catch((error) => {
      if (!ended.signal.aborted) throw error;
    });
  }
  return versions;
}
