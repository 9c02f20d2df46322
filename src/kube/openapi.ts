import { isObject, type JsonObject } from '../manifest/json.js';
import { unlessNotFound } from './api-error.js';
import type { KubeReader } from './client.js';
import { LoadCache } from './load-cache.js';
import { groupVersionPath } from './resource.js';

/** The server's OpenAPI v3 documents, each loaded when first needed. */
export class OpenApi {
  readonly #client: KubeReader;
  readonly #documents = new LoadCache<JsonObject>();

  constructor(client: KubeReader) {
    this.#client = client;
  }

  /** Undefined when the server publishes none, as for a moment after a CRD is created. */
  document(apiVersion: string): Promise<JsonObject | undefined> {
    return this.#documents.get(apiVersion, async () => {
      const document = await unlessNotFound(this.#client.getPath(`/openapi/v3${groupVersionPath(apiVersion)}`));
      return isObject(document) ? document : undefined;
    });
  }

  invalidate(apiVersion?: string): void {
    this.#documents.forget(apiVersion);
  }
}
