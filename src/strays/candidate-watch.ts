import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { groupKind, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { isPersonsTool } from '../drift/managers.js';
import { claimOf } from '../helm/manifest.js';
import { hasStatus } from '../kube/api-error.js';
import type { Component } from '../kube/runtime/component.js';
import { Debounce, WorkQueue } from '../kube/runtime/queue.js';
import { SideWatches, type WarnOnce } from '../kube/runtime/side-watches.js';
import type { Watches } from '../kube/runtime/watches.js';
import { NOT_STORAGE } from '../release/catalog.js';
import type { Cluster } from '../release/cluster.js';
import type { ControllerEventBus } from '../report/events.js';
import { type Candidate, Candidates, candidateOf, makerOf, mayBeStray, tooLargeToKeep } from './candidate.js';
import type { BlindSpot, CandidateSource } from './find.js';
import { CANDIDATE_KINDS, type CandidateKind, HTTP_ROUTE } from './kinds.js';

/** The server leaves out the bulk of a cluster: Helm's storage, and what the workload controllers make. */
const SELECTORS: Readonly<Record<string, string>> = {
  Secret: NOT_STORAGE,
  ConfigMap: NOT_STORAGE,
  ReplicaSet: '!pod-template-hash',
  Pod: '!pod-template-hash,!controller-revision-hash,!batch.kubernetes.io/controller-uid',
};
const CONCURRENCY = 4;

const describeLoss = (kind: string): string => `${kind} objects are not checked for strays.`;

export interface StrayHost {
  readonly cluster: Cluster;
  readonly watches: Watches;
  readonly log: Logger;
  readonly warnOnce: WarnOnce;
  readonly events: ControllerEventBus;
  readonly namespace: string | undefined;
  onChange(candidate: Candidate): void;
  /** Called when `blindSpots` may have changed. */
  onCoverageChanged(): void;
}

/**
 * Watches the objects that could be strays, for `StrayWatch` to judge. It keeps none that a release declares or a program
 * made, so it is mostly empty.
 */
export abstract class CandidateWatch implements CandidateSource, Component {
  /** Neither readiness nor healing waits for the search. */
  readonly ready = true;
  readonly candidates = new Candidates();
  /** By object key, how many of the releases declare it. */
  protected readonly declared = new Map<string, number>();
  readonly #manualManagers: string[] = [];
  /** The objects to read whole. If an entry is replaced or removed during its read, the answer is dropped. */
  readonly #unread = new Map<string, { readonly ref: ObjectRef; readonly kind: CandidateKind }>();
  /** Suspects that may not be read, or are too large to keep. */
  readonly #missed = new Map<string, ObjectRef>();
  /** The namespaces that are watched, where undefined stands for all. */
  readonly #namespaces = new Set<string | undefined>();
  readonly watches: SideWatches;
  readonly #queue: WorkQueue;
  readonly #routeLookup: Debounce;
  #routes: CandidateKind | undefined;

  constructor(protected readonly host: StrayHost) {
    this.watches = new SideWatches(host.watches, host.warnOnce, describeLoss, () => host.onCoverageChanged());
    const warn = (error: unknown): void =>
      host.log.warn({}, `The search for strays will be retried. ${messageOf(error)}`);
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#read(key),
      (_, error) => warn(error),
    );
    this.#routeLookup = new Debounce(() => this.#findRoutes(), warn);
  }

  get blindSpots(): BlindSpot[] {
    const spots = this.watches.blind.map(({ resource, namespace }) => ({ plural: resource.plural, namespace }));
    for (const ref of this.#missed.values()) {
      const kind = this.#kindOf(ref);
      if (kind) spots.push({ plural: kind.resource.plural, namespace: ref.namespace });
    }
    return spots;
  }

  start(): void {
    this.host.watches.crds.subscribe((group = HTTP_ROUTE.group) => {
      if (this.#namespaces.size > 0 && group === HTTP_ROUTE.group) this.#routeLookup.request();
    });
  }

  retry(): void {
    this.watches.retry();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#queue.stop(), this.#routeLookup.stop()]);
  }

  protected cover(namespace: string | undefined): void {
    if (this.#namespaces.has(namespace)) return;
    this.#namespaces.add(namespace);
    for (const kind of this.#kinds) this.#open(kind, namespace);
    if (this.#namespaces.size === 1) this.#routeLookup.request();
  }

  /** Reads an object that was passed over while a release declared it. */
  protected reconsider(ref: ObjectRef): void {
    const kind = this.#kindOf(ref);
    const name = kind && nameOf(kind, this.#namespaces.has(undefined) ? undefined : ref.namespace);
    if (name && this.watches.has(name) && !this.watches.isRefused(name)) this.#readLater(ref, kind);
  }

  protected drop(key: string): void {
    this.#set(key, undefined);
  }

  /** Lists everything again if these make more clients count as a person's tool. */
  protected addManualManagers(globs: readonly string[]): void {
    const added = globs.filter((glob) => !this.#manualManagers.includes(glob));
    this.#manualManagers.push(...added);
    if (added.length > 0) for (const kind of this.#kinds) this.#reopen(kind);
  }

  get #kinds(): readonly CandidateKind[] {
    return this.#routes ? [...CANDIDATE_KINDS, this.#routes] : CANDIDATE_KINDS;
  }

  #kindOf(ref: ObjectRef): CandidateKind | undefined {
    return this.#kinds.find(({ resource }) => groupKind(resource) === groupKind(ref));
  }

  async #findRoutes(): Promise<void> {
    const resource = await this.host.cluster.find(HTTP_ROUTE);
    const before = this.#routes;
    if (resource?.apiVersion === before?.resource.apiVersion) return;
    this.#routes = resource && { resource, depth: 'whole' };
    if (this.#routes) this.#reopen(this.#routes);
    else if (before) {
      for (const namespace of this.#namespaces) this.watches.close(nameOf(before, namespace));
      this.#dropUnlisted(before, undefined, new Set());
    }
  }

  #reopen(kind: CandidateKind): void {
    for (const namespace of this.#namespaces) this.watches.close(nameOf(kind, namespace));
    for (const namespace of this.#namespaces) this.#open(kind, namespace);
  }

  #open(kind: CandidateKind, scope: string | undefined): void {
    const { resource, depth } = kind;
    const [name, namespace] = [nameOf(kind, scope), resource.namespaced ? scope : undefined];
    if (this.watches.has(name)) return;
    const listed = new Set<string>();
    const spec = { resource, namespace, labelSelector: SELECTORS[resource.kind], metadataOnly: depth !== 'whole' };
    this.watches.open(name, spec, (event) => {
      if (event.type === 'list-started') listed.clear();
      else if (event.type === 'listed' && this.#note(event.object, kind)) listed.add(objectKey(refOf(event.object)));
      else if (event.type === 'list-ended') this.#dropUnlisted(kind, namespace, listed);
      else if (event.type === 'changed') this.#note(event.object, kind);
      else if (event.type === 'deleted') this.drop(objectKey(refOf(event.object)));
      else if (event.type === 'health' && event.health.state === 'refused')
        this.#dropUnlisted(kind, namespace, new Set());
    });
  }

  /** Keeps or drops an object that a watch has brought, and returns true if it could be a stray. */
  #note(live: JsonObject, kind: CandidateKind): boolean {
    const ref = refOf(live);
    const suspect = this.#isSuspect(live);
    if (suspect && kind.depth === 'metadata first') this.#readLater(ref, kind);
    else this.#set(objectKey(ref), suspect ? candidateOf(live) : undefined);
    return suspect;
  }

  #isSuspect(live: JsonObject): boolean {
    if (this.declared.has(objectKey(refOf(live))) || !mayBeStray(live)) return false;
    return claimOf(live).name !== undefined || isPersonsTool(makerOf(live) ?? '', this.#manualManagers);
  }

  #dropUnlisted({ resource }: CandidateKind, namespace: string | undefined, listed: ReadonlySet<string>): void {
    for (const ref of [...this.candidates.refs, ...this.#missed.values()]) {
      const covered = groupKind(ref) === groupKind(resource) && (namespace ?? ref.namespace) === ref.namespace;
      if (covered && !listed.has(objectKey(ref))) this.drop(objectKey(ref));
    }
  }

  #readLater(ref: ObjectRef, kind: CandidateKind): void {
    this.#unread.set(objectKey(ref), { ref, kind });
    this.#queue.add(objectKey(ref));
  }

  async #read(key: string): Promise<void> {
    const wanted = this.#unread.get(key);
    if (!wanted) return;
    const { resource, depth } = wanted.kind;
    const live = await this.host.cluster.client
      .get(resource, wanted.ref, { metadataOnly: depth === 'metadata' })
      .catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        this.host.warnOnce(describeLoss(resource.kind), `${describeLoss(resource.kind)} ${error.message}`);
        return 'forbidden' as const;
      });
    if (this.#unread.get(key) !== wanted) return;
    if (live === 'forbidden') this.#set(key, undefined, wanted.ref);
    else this.#set(key, live && this.#isSuspect(live) ? candidateOf(live) : undefined);
  }

  #set(key: string, found: Candidate | undefined, unreadable?: ObjectRef): void {
    const before = this.candidates.get(key);
    if (!found) this.candidates.delete(key);
    else if (!this.candidates.addCopy(found))
      this.host.warnOnce(tooLargeToKeep(found), `Not all strays are reported. ${tooLargeToKeep(found)}`);
    const now = this.candidates.get(key);
    this.#unread.delete(key);
    const [wasMissed, missed] = [this.#missed.delete(key), now ? undefined : (found?.ref ?? unreadable)];
    if (missed) this.#missed.set(key, missed);
    if (wasMissed !== this.#missed.has(key)) this.host.onCoverageChanged();
    if (isDeepStrictEqual(now, before)) return;
    for (const candidate of [before, now]) if (candidate) this.host.onChange(candidate);
  }
}

function nameOf({ resource }: CandidateKind, namespace: string | undefined): string {
  return `${resource.kind}/${(resource.namespaced && namespace) || ''}`;
}
