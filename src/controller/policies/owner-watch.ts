import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { ApiKind, Resource } from '../../kube/resource.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { roughWeight } from '../../manifest/weight.js';
import { OwnerIndex } from '../../owners/owner-index.js';
import { OWNER_KINDS, ownerTypeOf, withSettingsOnly } from '../../owners/owner-types.js';
import { MAX_OWNER_PAGE_BYTES } from '../../owners/settings.js';
import type { Component } from '../../runtime/component.js';
import { collectGarbageIfDue } from '../../runtime/garbage.js';
import { Informer, type InformerEvent } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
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
export class OwnerWatch implements Component {
  readonly #informers = new Map<ApiKind, Informer<Kept>>();
  readonly #footprints = new Map<string, Footprint>();
  #index: OwnerIndex | undefined;

  constructor(
    watches: Watches,
    private readonly events: Events,
    private readonly defaultServiceAccount: string | undefined,
  ) {
    for (const kind of OWNER_KINDS) {
      const informer = new Informer(
        watches,
        { kind, maxPageBytes: MAX_OWNER_PAGE_BYTES, vital: true },
        (object) => keep(kind, object),
        (event) => this.#receive(kind, event),
      );
      this.#informers.set(kind, informer);
    }
  }

  start(): void {
    for (const informer of this.#informers.values()) informer.start();
  }

  stop(): void {
    for (const informer of this.#informers.values()) informer.stop();
  }

  get ready(): boolean {
    return [...this.#informers.values()].every((informer) => informer.ready);
  }

  get index(): OwnerIndex {
    this.#index ??= new OwnerIndex(
      this.objectsOf,
      (kind, namespace) => this.#informers.get(kind)?.isBlindTo(namespace) ?? false,
      this.defaultServiceAccount,
    );
    return this.#index;
  }

  readonly objectsOf = (kind: ApiKind): JsonObject[] =>
    this.#informers
      .get(kind)
      ?.values()
      .map(({ settings }) => settings) ?? [];

  /** `described` is what `describeRef` gives for the object. */
  footprintOf(described: string): Footprint {
    return this.#footprints.get(described) ?? { namespace: '', bytes: 0 };
  }

  /** Gives the resource that serves a kind, or undefined if its CRD is not installed. */
  resourceOf(kind: ApiKind): Resource | undefined {
    return this.#informers.get(kind)?.resource;
  }

  #receive(apiKind: ApiKind, event: InformerEvent<Kept>): void {
    if (event.type === 'health') this.events.emit({ kind: 'policies-changed' });
    if (event.type !== 'changed') return;
    this.#noteFootprint(event.now, event.before);
    for (const kept of [event.before, event.now]) {
      if (!kept) continue;
      this.#index = undefined;
      this.events.emit({ kind: 'policies-changed', release: ownerTypeOf(apiKind)?.releaseOf(kept.settings) });
      this.events.emit({ kind: 'owner-changed', apiKind, object: kept.settings });
    }
  }

  #noteFootprint(now: Kept | undefined, before: Kept | undefined): void {
    if (before) this.#footprints.delete(describeRef(refOf(before.settings)));
    if (!now) return;
    const ref = refOf(now.settings);
    this.#footprints.set(describeRef(ref), { namespace: ref.namespace ?? '', bytes: now.specBytes });
  }
}
