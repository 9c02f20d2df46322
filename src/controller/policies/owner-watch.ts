import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { ApiKind } from '../../kube/resource.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { OwnerIndex } from '../../owners/owner-index.js';
import { OWNER_KINDS, ownerTypeOf } from '../../owners/owner-types.js';
import { type InformerHost, OptionalInformer } from '../../runtime/optional-informer.js';
import type { Events } from '../events.js';

/** An object as its author wrote it, so that a status update is no change. */
export function asWritten({ apiVersion, kind, metadata, spec }: JsonObject): JsonObject {
  const { name, namespace, uid, generation, deletionTimestamp, annotations } = objectAt(metadata);
  const { [LAST_APPLIED]: _copy, ...kept } = objectAt(annotations);
  return {
    apiVersion,
    kind,
    spec,
    metadata: { name, namespace, uid, generation, deletionTimestamp, annotations: kept },
  };
}

/** Follows the owners, wherever their CRDs are installed. */
export class OwnerWatch {
  readonly #informers: Map<ApiKind, OptionalInformer<JsonObject>>;
  #index: OwnerIndex | undefined;

  constructor(
    host: InformerHost,
    events: Events,
    private readonly defaultServiceAccount: string | undefined,
  ) {
    const changed = (apiKind: ApiKind, object: JsonObject): void => {
      this.#index = undefined;
      events.emit({ kind: 'policies-changed', release: ownerTypeOf(apiKind)?.releaseOf(object) });
      events.emit({ kind: 'owner-changed', apiKind, object });
    };
    this.#informers = new Map(
      OWNER_KINDS.map((kind) => [
        kind,
        new OptionalInformer(host, kind, {
          project: asWritten,
          onChange: (now, before) => {
            for (const object of [before, now]) if (object) changed(kind, object);
          },
          onHealth: () => events.emit({ kind: 'policies-changed' }),
        }),
      ]),
    );
  }

  get settled(): boolean {
    return [...this.#informers.values()].every((informer) => informer.settled);
  }

  get index(): OwnerIndex {
    this.#index ??= new OwnerIndex(
      this.objectsOf,
      (kind, namespace) => this.informerOf(kind)?.isBlindTo(namespace) ?? false,
      this.defaultServiceAccount,
    );
    return this.#index;
  }

  readonly objectsOf = (kind: ApiKind): JsonObject[] => this.informerOf(kind)?.values() ?? [];

  informerOf(kind: ApiKind): OptionalInformer<JsonObject> | undefined {
    return this.#informers.get(kind);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#informers.values()].map((informer) => informer.stop()));
  }
}
