import { backOff } from '../common/async.js';
import { KeelsonError, messageOf } from '../common/errors.js';
import { dig, equal, type JsonObject, objectAt } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { annotationOf, refOf, resourceVersionOf, uidOf } from '../common/object.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient, KubeReader } from '../kube/client.js';
import { CLUSTER_ROLES, type Resource } from '../kube/resource.js';
import { Debounce } from '../kube/runtime/queue.js';
import { Watcher, type WatchSpec } from '../kube/runtime/watcher.js';
import type { AdmissionService } from './options.js';
import { hasSameEntries, probeIdIn, refusedResources, withoutResources, withPlatformsExpressions } from './webhooks.js';

const PAUSE_MS = { first: 50, most: 30_000 } as const;
/** Repairs within this time of each other count as one fight. */
const FIGHT_WINDOW_MS = 60_000;
const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };
const LABEL = 'keelson.dev/admission';
const CONFIGURATIONS: Resource = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  plural: 'validatingwebhookconfigurations',
  namespaced: false,
};
const SINCE = 'keelson.dev/serving-since';

interface RegistrationOptions {
  readonly client: KubeClient;
  readonly name: string;
  readonly owner: string | undefined;
  /** True if a Lease gives this process the registration. Otherwise the newer of two like watchers has it. */
  readonly elected: boolean;
  /** The id of this process's probe. */
  readonly probe: string;
  readonly log: Logger;
  readonly now: () => number;
  webhooks(): JsonObject[];
  onWritten(): void;
  /** Called when a newer watcher has taken the registration, with the id of its probe. */
  onTakenOver(probe: string): void;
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

  constructor(private readonly options: RegistrationOptions) {
    const { client, name, log, now } = options;
    this.#since = new Date(now()).toISOString();
    const spec = { resource: CONFIGURATIONS, fieldSelector: `metadata.name=${name}`, metadataOnly: true };
    this.#reconciler = new Reconciler(client, spec, log, () => this.#reconcile());
    this.refresh();
  }

  /** Makes this the newer of the two watchers, so that the other stands by if it comes back. */
  takeBack(): void {
    const theirs = Date.parse(this.#theirsSince ?? this.#since);
    this.#since = new Date(Math.max(this.options.now(), theirs + 1)).toISOString();
    this.#last = undefined;
    this.refresh();
  }

  refresh(): void {
    this.#reconciler.request();
  }

  /** Also removes the registration, unless another process has taken it over. */
  async stop(): Promise<void> {
    await this.#reconciler.stop();
    const { client, name } = this.options;
    const live = await client.get(CONFIGURATIONS, { name }, { metadataOnly: true });
    if (annotationOf(live, SINCE) === this.#since)
      await client.delete(CONFIGURATIONS, { name }, { resourceVersion: resourceVersionOf(live) });
  }

  async #reconcile(): Promise<boolean> {
    const { client, name, log, onWritten } = this.options;
    const live = await client.get(CONFIGURATIONS, { name });
    if (this.#yieldsTo(live)) return false;
    const [last, webhooks] = [this.#last, this.options.webhooks()];
    const tampered = last !== undefined && !isUnchanged(live, last.stored);
    if (last && !tampered && equal(webhooks, last.sent)) return false;
    if (tampered) this.inPlace = false;
    const stored = await this.#write(live, withPlatformsExpressions(webhooks, live, last?.stored));
    this.#last = { sent: webhooks, stored };
    this.inPlace = true;
    if (tampered) log.warn({ name }, "The webhook's registration was changed or deleted, and has been put back.");
    onWritten();
    return tampered;
  }

  async #write(live: JsonObject | undefined, entries: readonly JsonObject[]): Promise<JsonObject> {
    const { client, name, log } = this.options;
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

  #yieldsTo(live: JsonObject | undefined): boolean {
    const { elected, probe, onTakenOver } = this.options;
    const holder = probeIdIn(live);
    const isNewer = Date.parse(annotationOf(live, SINCE) ?? '') > Date.parse(this.#since);
    if (elected || !this.#last || !isNewer || holder === undefined || holder === probe) return false;
    this.#theirsSince = annotationOf(live, SINCE);
    onTakenOver(holder);
    return true;
  }

  async #ownerReferences(): Promise<JsonObject[] | undefined> {
    const { client, owner: name } = this.options;
    if (name === undefined) return undefined;
    const uid = uidOf(await client.get(CLUSTER_ROLES, { name }, { metadataOnly: true }));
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
export function keepLeaderLabel(client: KubeClient, service: AdmissionService, pod: string, log: Logger): Reconciler {
  const { namespace } = service;
  const selection = { namespace, labelSelector: `${LABEL}=${service.name}`, metadataOnly: true };
  const label = (name: string, value: string | null): Promise<unknown> =>
    client.patch(PODS, { namespace, name }, 'merge', { metadata: { labels: { [LABEL]: value } } });
  return new Reconciler(client, { resource: PODS, ...selection }, log, async () => {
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
  constructor(client: KubeReader, spec: WatchSpec, log: Logger, reconcile: () => Promise<boolean>) {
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
