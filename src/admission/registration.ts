import { backOff } from '../common/async.js';
import { KeelsonError, messageOf } from '../common/errors.js';
import { dig, equal, type JsonObject, objectAt } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { annotationOf, refOf, resourceVersionOf, uidOf } from '../common/object.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { builtIn, CLUSTER_ROLES, NAMESPACES } from '../kube/resource.js';
import { Debounce } from '../kube/runtime/queue.js';
import { Watcher, type WatchSpec } from '../kube/runtime/watcher.js';
import type { AdmissionOptions, WatcherIdentity } from './options.js';
import type { GuardedCluster } from './review.js';
import {
  hasSameEntries,
  probeIdIn,
  refusedResources,
  webhooksFor,
  withoutResources,
  withPlatformsExpressions,
} from './webhooks.js';

const PAUSE_MS = { first: 50, most: 30_000 } as const;
/** Repairs within this time of each other count as one fight. */
const FIGHT_WINDOW_MS = 60_000;
const PODS = builtIn('v1', 'Pod');
const LABEL = 'keelson.dev/admission';
const CONFIGURATIONS = builtIn('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'Cluster');
const SINCE = 'keelson.dev/serving-since';

/** What the parts of the webhook share while this process leads. */
export interface Leadership extends WatcherIdentity {
  readonly admission: AdmissionOptions;
  /** The name of the registration, and how it has the API server call this process. */
  readonly name: string;
  readonly clientConfig: JsonObject;
  /** It sends nothing once the Lease is lost. */
  readonly client: KubeClient;
  /** Aborts when the Lease is lost. */
  readonly lost: AbortSignal;
  readonly guard: GuardedCluster;
  readonly log: Logger;
  readonly now: () => number;
}

/** Keeps the ValidatingWebhookConfiguration as it should be. It sends nothing while nothing changes. */
export class Registration {
  readonly #reconciler: Reconciler;
  /** The resources that the cluster lets no webhook see. */
  readonly #leftOut: string[] = [];
  #since: string;
  /** When the newer watcher that has taken the registration over began to serve. */
  #theirsSince: string | undefined;
  /** What was last sent, and what the server made of it. */
  #last: { readonly sent: JsonObject[]; readonly stored: JsonObject } | undefined;
  /** It is false while the registration is missing or changed, and could not be put back. */
  inPlace = false;

  constructor(
    private readonly leadership: Leadership,
    private readonly probeId: string,
    /** Gets the probe id of the watcher that is registered: this one after a write, or a newer one that took over. */
    private readonly onRegistered: (probeId: string) => void,
  ) {
    this.#since = new Date(leadership.now()).toISOString();
    const spec = { resource: CONFIGURATIONS, fieldSelector: `metadata.name=${leadership.name}`, metadataOnly: true };
    this.#reconciler = new Reconciler(leadership, spec, () => this.#reconcile());
    this.refresh();
  }

  /** Makes this the newer of the two watchers, so that the other stands by if it comes back. */
  takeBack(): void {
    const theirs = Date.parse(this.#theirsSince ?? this.#since);
    this.#since = new Date(Math.max(this.leadership.now(), theirs + 1)).toISOString();
    this.#last = undefined;
    this.refresh();
  }

  refresh(): void {
    this.#reconciler.request();
  }

  /** Also removes the registration, unless another process has taken it over. */
  async stop(): Promise<void> {
    await this.#reconciler.stop();
    const { client, name } = this.leadership;
    const live = await client.get(CONFIGURATIONS, { name }, { metadataOnly: true });
    if (annotationOf(live, SINCE) === this.#since)
      await client.delete(CONFIGURATIONS, { name }, { resourceVersion: resourceVersionOf(live) });
  }

  async #reconcile(): Promise<boolean> {
    const { client, name, log } = this.leadership;
    const live = await client.get(CONFIGURATIONS, { name });
    if (this.#yieldsTo(live)) return false;
    const [last, webhooks] = [this.#last, this.#webhooks()];
    const tampered = last !== undefined && !isUnchanged(live, last.stored);
    if (last && !tampered && equal(webhooks, last.sent)) return false;
    if (tampered) this.inPlace = false;
    const stored = await this.#write(live, withPlatformsExpressions(webhooks, live, last?.stored));
    this.#last = { sent: webhooks, stored };
    this.inPlace = true;
    if (tampered) log.warn({ name }, "The webhook's registration was changed or deleted, and has been put back.");
    this.onRegistered(this.probeId);
    return tampered;
  }

  /** Covers the kinds that releases use, and where. A release can reach outside the namespace that stores it. */
  #webhooks(): JsonObject[] {
    const { namespace, guard, clientConfig } = this.leadership;
    const refs = namespace === undefined ? [] : guard.kinds.guardsWhere(() => true).map(({ object }) => object.ref);
    const reached = refs.flatMap((ref) => (ref.kind === NAMESPACES.kind ? ref.name : ref.namespace || []));
    const namespaces = namespace === undefined ? undefined : [namespace, ...reached];
    return webhooksFor({ resources: guard.kinds.resources, namespaces }, clientConfig, this.probeId);
  }

  async #write(live: JsonObject | undefined, entries: readonly JsonObject[]): Promise<JsonObject> {
    const { client, name, log } = this.leadership;
    const metadata = {
      ...objectAt(live, 'metadata'),
      name,
      annotations: { ...objectAt(live, 'metadata', 'annotations'), [SINCE]: this.#since },
      ownerReferences: await this.#ownerReferences(),
    };
    const send = (some: readonly JsonObject[], dryRun?: true): Promise<JsonObject> => {
      const webhooks = withoutResources(some, this.#leftOut);
      const body = { apiVersion: CONFIGURATIONS.apiVersion, kind: CONFIGURATIONS.kind, metadata, webhooks };
      return live ? client.replace(CONFIGURATIONS, body, { dryRun }) : client.create(CONFIGURATIONS, body, { dryRun });
    };
    const accepts = (some: readonly JsonObject[]): Promise<boolean> =>
      send(some, true).then(
        () => true,
        (error: unknown) => (isRefusal(error) ? false : Promise.reject(error)),
      );
    try {
      return await send(entries);
    } catch (error) {
      const refused = isRefusal(error) ? await refusedResources(entries, accepts) : [];
      if (refused.length === 0) throw error;
      this.#leftOut.push(...refused);
      log.warn(
        { name },
        `The cluster lets no webhook see ${refused.join(', ')}. Writes to them are not judged, and their drift is still found. ${messageOf(error)}`,
      );
      return send(entries);
    }
  }

  /** A Lease gives this process the registration. Without one, the newer of two like watchers has it. */
  #yieldsTo(live: JsonObject | undefined): boolean {
    const holder = probeIdIn(live);
    const isNewer = Date.parse(annotationOf(live, SINCE) ?? '') > Date.parse(this.#since);
    if (this.leadership.lease || !this.#last || !isNewer || holder === undefined || holder === this.probeId)
      return false;
    this.#theirsSince = annotationOf(live, SINCE);
    this.onRegistered(holder);
    return true;
  }

  async #ownerReferences(): Promise<JsonObject[] | undefined> {
    const name = this.leadership.admission.owner;
    if (name === undefined) return undefined;
    const uid = uidOf(await this.leadership.client.get(CLUSTER_ROLES, { name }, { metadataOnly: true }));
    if (!uid) throw new KeelsonError(`The ClusterRole ${name} does not exist. Create it, or change --admission-owner.`);
    return [{ apiVersion: CLUSTER_ROLES.apiVersion, kind: CLUSTER_ROLES.kind, name, uid }];
  }
}

/** Checks whether the registration is as Keelson stored it. Others may add labels and annotations. */
function isUnchanged(live: JsonObject | undefined, stored: JsonObject): boolean {
  const marksOf = (one: JsonObject | undefined): JsonObject => ({
    ownerReferences: dig(one, 'metadata', 'ownerReferences'),
    since: annotationOf(one, SINCE),
  });
  return equal(marksOf(live), marksOf(stored)) && hasSameEntries(live, stored);
}

/** A webhook refuses with 400 unless it names a code, and a ValidatingAdmissionPolicy with 422. */
function isRefusal(error: unknown): boolean {
  return hasStatus(error, 400, 403, 422);
}

/** Keeps the label that the Service selects on this pod and off all others, since only the leader can judge. */
export function keepLeaderLabel(leadership: Leadership): Reconciler | undefined {
  const { service, pod } = leadership.admission;
  if (!service || pod === undefined) return undefined;
  const { client } = leadership;
  const { namespace } = service;
  const selection = { namespace, labelSelector: `${LABEL}=${service.name}`, metadataOnly: true };
  const label = (name: string, value: string | null): Promise<unknown> =>
    client.patch(PODS, { namespace, name }, 'merge', { metadata: { labels: { [LABEL]: value } } });
  return new Reconciler(leadership, { resource: PODS, ...selection }, async () => {
    const labelled = (await client.list(PODS, selection)).map((one) => refOf(one).name);
    const writes = labelled.filter((name) => name !== pod).map((name) => label(name, null));
    if (!labelled.includes(pod)) writes.push(label(pod, service.name));
    return (await Promise.all(writes)).length > 0;
  });
}

/** Runs `reconcile` whenever the watched objects change. Repairs in a row slow down, so that a fight is no busy loop. */
class Reconciler {
  readonly #watcher: Watcher;
  readonly #runs: Debounce;
  #repairs = { count: 0, at: Number.NEGATIVE_INFINITY };

  /** `reconcile` returns true if it undid another client's change. */
  constructor({ client, log }: Leadership, spec: WatchSpec, reconcile: () => Promise<boolean>) {
    const work = async (): Promise<void> => {
      if (!(await reconcile())) return;
      const at = performance.now();
      this.#repairs = { count: at - this.#repairs.at < FIGHT_WINDOW_MS ? this.#repairs.count + 1 : 1, at };
    };
    const warn = (error: unknown): void => log.warn({}, `The webhook may not be in force. ${messageOf(error)}`);
    this.#runs = new Debounce(work, warn);
    const changed = (): void => {
      const { count, at } = this.#repairs;
      this.#runs.request(at + backOff(count, PAUSE_MS) - performance.now());
    };
    this.#watcher = new Watcher(client, spec, (event) => {
      if (event.type === 'list-ended' || event.type === 'changed' || event.type === 'deleted') changed();
      if (event.type === 'health' && 'error' in event.health && !event.health.lasting) warn(event.health.error);
    });
    this.#watcher.start();
  }

  request(): void {
    this.#runs.request();
  }

  async stop(): Promise<void> {
    this.#watcher.stop();
    await this.#runs.stop();
  }
}
