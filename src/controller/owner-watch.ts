import { PROVIDER_CONFIGS } from '../crossplane/kinds.js';
import { releaseOf as crossplaneRelease } from '../crossplane/owners.js';
import { LAST_APPLIED } from '../drift/bookkeeping.js';
import type { ApiKind } from '../engine/owner.js';
import { HELM_RELEASES } from '../flux/owners.js';
import { releaseOf as fluxRelease } from '../flux/release-identity.js';
import { type JsonObject, objectAt } from '../manifest/json.js';
import { type Home, OptionalMirror } from './optional-mirror.js';
import { OWNER_KINDS, OwnerIndex } from './owner-index.js';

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

/** Follows Flux's and Crossplane's objects, wherever their CRDs are installed. */
export class OwnerWatch {
  readonly #mirrors: Map<ApiKind, OptionalMirror<JsonObject>>;
  readonly #listeners = new Set<(kind: ApiKind, object: JsonObject) => void>();
  #index: OwnerIndex | undefined;

  constructor(home: Home) {
    const changed = (kind: ApiKind, object: JsonObject): void => {
      this.#index = undefined;
      if (Object.values<ApiKind>(PROVIDER_CONFIGS).includes(kind)) home.guard.touchAll();
      else home.guard.touch(kind === HELM_RELEASES ? fluxRelease(object) : crossplaneRelease(object));
      for (const listener of this.#listeners) listener(kind, object);
    };
    this.#mirrors = new Map(
      OWNER_KINDS.map((kind) => [
        kind,
        new OptionalMirror(home, kind, {
          project: asWritten,
          onChange: (now, before) => {
            for (const object of [before, now]) if (object) changed(kind, object);
          },
          onHealth: () => home.guard.touchAll(),
        }),
      ]),
    );
  }

  get settled(): boolean {
    return [...this.#mirrors.values()].every((mirror) => mirror.settled);
  }

  get index(): OwnerIndex {
    this.#index ??= new OwnerIndex(
      this.objectsOf,
      (kind, namespace) => this.mirrorOf(kind)?.isBlindTo(namespace) ?? false,
    );
    return this.#index;
  }

  readonly objectsOf = (kind: ApiKind): JsonObject[] => this.mirrorOf(kind)?.values() ?? [];

  mirrorOf(kind: ApiKind): OptionalMirror<JsonObject> | undefined {
    return this.#mirrors.get(kind);
  }

  listen(listener: (kind: ApiKind, object: JsonObject) => void): void {
    this.#listeners.add(listener);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#mirrors.values()].map((mirror) => mirror.stop()));
  }
}
