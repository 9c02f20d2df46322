// helm reads OpenAPI v3 only to learn whether the server validates a kind's fields itself. For each kind it parses the
// whole document of its API version, which takes most of its time. So the gateway gives it only the part that it reads.

import { ensureLoaded } from '../common/collections.js';
import { dig, entriesOf, type JsonObject, listAt, objectAt } from '../common/json.js';
import type { OpenApi } from '../kube/discovery.js';
import type { RelayedAnswer } from '../kube/dry-run-relay.js';
import { answerWith } from './answers.js';
import type { HelmRequest } from './gateway.js';

const DOCUMENT_PATH = /^\/openapi\/v3\/(?:api\/(v1)|apis\/([\w.-]+\/\w+))\?hash=(\w+)/;
/** A later Helm might read the schemas too, and so gets the whole document. */
const CHECKED_HELM = /^Helm\/(3\.|4\.[0-2]\.)/;
const KIND_KEY = 'x-kubernetes-group-version-kind';

/** Answers helm's requests for the OpenAPI documents of one cluster. */
export class HelmOpenApi {
  readonly #hashes = new Map<string, string | undefined>();
  readonly #answers = new Map<string, Promise<RelayedAnswer | undefined>>();

  constructor(private readonly openApi: OpenApi) {}

  /** Returns undefined if the server must answer the request itself. */
  async answer({ method, path, headers }: HelmRequest): Promise<RelayedAnswer | undefined> {
    const [, core, group, hash] = DOCUMENT_PATH.exec(path) ?? [];
    const apiVersion = core ?? group;
    if (method !== 'GET' || !apiVersion || !CHECKED_HELM.test(headers['user-agent'] ?? '')) return undefined;
    if (this.#hashes.has(apiVersion) && this.#hashes.get(apiVersion) !== hash) {
      this.openApi.invalidate(apiVersion);
      this.#answers.delete(apiVersion);
    }
    this.#hashes.set(apiVersion, hash);
    const load = async (): Promise<RelayedAnswer | undefined> => {
      const document = await this.openApi.document(apiVersion).catch(() => undefined);
      return document && answerWith(patchParametersOf(document));
    };
    return ensureLoaded(this.#answers, apiVersion, load, Boolean);
  }
}

/** Keeps of a document only the kind and the parameters of each PATCH operation. */
function patchParametersOf(document: JsonObject): JsonObject {
  const paths = entriesOf(document.paths).flatMap(([path, operations]) => {
    const patch = dig(operations, 'patch');
    const parameters = listAt(patch, 'parameters').map((one) => {
      const { name, in: place, $ref } = objectAt(one);
      return { name, in: place, $ref };
    });
    return patch ? [[path, { patch: { parameters, [KIND_KEY]: dig(patch, KIND_KEY) } }]] : [];
  });
  const components = { parameters: dig(document, 'components', 'parameters') };
  return { openapi: document.openapi, info: document.info, paths: Object.fromEntries(paths), components };
}
