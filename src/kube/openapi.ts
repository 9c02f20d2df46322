import { isObject, type JsonObject } from '../manifest/json.js';
import { ensureLoaded } from '../util/collections.js';
import { unlessNotFound } from './api-error.js';
import type { KubeReader } from './client.js';
import { groupVersionPath } from './resource.js';

/** The server's OpenAPI v3 documents, each loaded when first needed. */
export class OpenApi {
  readonly #client: KubeReader;
  readonly #documents = new Map<string, Promise<JsonObject | undefined>>();

  constructor(client: KubeReader) {
    this.#client = client;
  }

  /** Undefined when the server publishes none, as for a moment after a CRD is created. */
  document(apiVersion: string): Promise<JsonObject | undefined> {
    const load = async (): Promise<JsonObject | undefined> => {
      const document = await unlessNotFound(this.#client.getPath(`/openapi/v3${groupVersionPath(apiVersion)}`));
      return isObject(document) ? document : undefined;
    };
    return ensureLoaded(this.#documents, apiVersion, load, Boolean);
  }

  invalidate(apiVersion?: string): void {
    if (apiVersion === undefined) this.#documents.clear();
    else this.#documents.delete(apiVersion);
  }
}
