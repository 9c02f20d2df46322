import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { ApiKind } from '../../kube/resource.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { roughWeight } from '../../manifest/weight.js';
import { OwnerIndex } from '../../owners/owner-index.js';
import { OWNER_KINDS, ownerTypeOf, withSettingsOnly } from '../../owners/owner-types.js';
import { MAX_OWNER_PAGE_BYTES } from '../../owners/settings.js';
import { collectGarbageIfDue } from '../../runtime/garbage.js';
import { type InformerHost, OptionalInformer } from '../../runtime/optional-informer.js';
import type { Events } from '../events.js';

/** What is kept of an object. Its values are not: `--manage` reads the object again for each reconcile. */
interface Kept {
  readonly settings: JsonObject;
  /** Changes with whatever the author writes, and not with the status. */
  readonly written: string;
  readonly specBytes: number;
}

/** What it costs to read an object, and which namespace that is charged to. */
interface Footprint {
  readonly namespace: string;
  readonly bytes: number;
}

function keep(kind: ApiKind, object: JsonObject): Kept {
  const { generation, deletionTimestamp, annotations } = objectAt(object, 'metadata');
  const { [LAST_APPLIED]: _copy, ...others } = objectAt(annotations);
  // The objects before this one are garbage by now, and each can be tens of megabytes.
  void collectGarbageIfDue();
  return {
    settings: withSettingsOnly(kind, object),
    written: digestOf({ generation, deletionTimestamp, annotations: others }),
    specBytes: roughWeight(objectAt(object, 'spec')),
  };
}

/** Follows the owners, wherever their CRDs are installed. */
export class OwnerWatch {
  readonly #informers: Map<ApiKind, OptionalInformer<Kept>>;
  readonly #footprints = new Map<string, Footprint>();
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
        new OptionalInformer(
          host,
          kind,
          {
            project: (object) => keep(kind, object),
            onChange: (now, before) => {
              this.#noteFootprint(now, before);
              for (const kept of [before, now]) if (kept) changed(kind, kept.settings);
            },
            onHealth: () => events.emit({ kind: 'policies-changed' }),
          },
          { maxPageBytes: MAX_OWNER_PAGE_BYTES, vital: true },
        ),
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

  readonly objectsOf = (kind: ApiKind): JsonObject[] =>
    this.informerOf(kind)
      ?.values()
      .map(({ settings }) => settings) ?? [];

  /** `described` is what `describeRef` gives for the object. */
  footprintOf(described: string): Footprint {
    return this.#footprints.get(described) ?? { namespace: '', bytes: 0 };
  }

  #noteFootprint(now: Kept | undefined, before: Kept | undefined): void {
    if (before) this.#footprints.delete(describeRef(refOf(before.settings)));
    if (!now) return;
    const ref = refOf(now.settings);
    this.#footprints.set(describeRef(ref), { namespace: ref.namespace ?? '', bytes: now.specBytes });
  }

  informerOf(kind: ApiKind): OptionalInformer<Kept> | undefined {
    return this.#informers.get(kind);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#informers.values()].map((informer) => informer.stop()));
  }
}
