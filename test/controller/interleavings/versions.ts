import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { createInterface } from 'node:readline';
import type { TestContext } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { resourceVersionOf } from '../../../src/common/object.js';
import type { TestCluster } from '../../support/cluster.js';

/** Keeps every version that the objects of these lists ever have, by its `resourceVersion`. The last is marked `deleted`. */
export async function recordVersions(cluster: TestCluster, { onTestFinished }: TestContext, lists: readonly string[]) {
  const versions = new Map<string, JsonObject>();
  const options = {
    ca: readFileSync(cluster.caFile),
    headers: { authorization: `Bearer ${cluster.connection.adminToken}` },
  };
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  // The server closes a watch that falls behind, so each is opened again where it ended.
  const follow = async (list: string, from: string): Promise<void> => {
    const url = `${cluster.server}${list}${list.includes('?') ? '&' : '?'}watch=true&resourceVersion=${from}`;
    const [response] = await once(https.get(url, { ...options, signal: ended.signal }), 'response');
    let last = from;
    for await (const line of createInterface(response)) {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(line);
      last = resourceVersionOf(object);
      versions.set(last, type === 'DELETED' ? { ...object, deleted: true } : object);
    }
    return follow(list, last);
  };
  for (const list of lists) {
    const { body } = await cluster.api<JsonObject>('GET', list);
    void follow(list, resourceVersionOf(body)).catch((error) => {
      if (!ended.signal.aborted) throw error;
    });
  }
  return versions;
}
