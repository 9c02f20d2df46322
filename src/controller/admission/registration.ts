import type { KubeClient } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { dig, equal, type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { annotationOf, resourceVersionOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { Upkeep } from './upkeep.js';

const CONFIGURATIONS: Resource = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  plural: 'validatingwebhookconfigurations',
  namespaced: false,
};
const CLUSTER_ROLES: Resource = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  plural: 'clusterroles',
  namespaced: false,
};
const SINCE = 'keelson.dev/serving-since';

export interface RegistrationOptions {
  readonly client: KubeClient;
  readonly name: string;
  readonly owner: string | undefined;
  /** Whether a Lease says that it is this process's. Otherwise the newer of two like watchers has it. */
  readonly elected: boolean;
  readonly log: Logger;
  readonly now: () => number;
  webhooks(): JsonObject[];
  onWritten(): void;
}

/** Others may add labels and annotations. */
function essenceOf(configuration: JsonObject | undefined): JsonObject {
  const owners = dig(configuration, 'metadata', 'ownerReferences');
  return { webhooks: configuration?.webhooks, owners, since: annotationOf(configuration, SINCE) };
}

/** Keeps the ValidatingWebhookConfiguration as it should be. It sends nothing while nothing changes. */
export class Registration {
  readonly #upkeep: Upkeep;
  readonly #since: string;
  /** What was last sent, and what the server made of it. */
  #last: { readonly sent: JsonObject[]; readonly stored: JsonObject } | undefined;
  #yielding = false;

  constructor(private readonly options: RegistrationOptions) {
    const { client, name, log, now } = options;
    this.#since = new Date(now()).toISOString();
    const spec = { resource: CONFIGURATIONS, fieldSelector: `metadata.name=${name}`, metadataOnly: true };
    this.#upkeep = new Upkeep(client, spec, log, () => this.#mend());
    this.refresh();
  }

  refresh(): void {
    this.#upkeep.request();
  }

  /** Also removes the registration, unless another process has taken it over. */
  async stop(): Promise<void> {
    await this.#upkeep.stop();
    const { client, name } = this.options;
    const live = await client.get(CONFIGURATIONS, { name }, { metadataOnly: true });
    if (annotationOf(live, SINCE) === this.#since)
      await client.delete(CONFIGURATIONS, { name }, { resourceVersion: resourceVersionOf(live) });
  }

  async #mend(): Promise<boolean> {
    const { client, name, log, onWritten } = this.options;
    const live = await client.get(CONFIGURATIONS, { name });
    if (this.#yieldsTo(live)) return false;
    const [last, webhooks] = [this.#last, this.options.webhooks()];
    const tampered = last !== undefined && !equal(essenceOf(live), essenceOf(last.stored));
    if (last && !tampered && equal(webhooks, last.sent)) return false;
    const metadata = {
      ...objectAt(live, 'metadata'),
      name,
      annotations: { ...objectAt(live, 'metadata', 'annotations'), [SINCE]: this.#since },
      ownerReferences: await this.#owners(),
    };
    const body = { apiVersion: CONFIGURATIONS.apiVersion, kind: CONFIGURATIONS.kind, metadata, webhooks };
    const stored = await (live ? client.replace(CONFIGURATIONS, body) : client.create(CONFIGURATIONS, body));
    this.#last = { sent: webhooks, stored };
    if (tampered) log.warn({ name }, "The webhook's registration was changed or deleted, and has been put back.");
    onWritten();
    return tampered;
  }

  #yieldsTo(live: JsonObject | undefined): boolean {
    const { name, elected, log } = this.options;
    const yields = !elected && this.#last !== undefined && (annotationOf(live, SINCE) ?? '') > this.#since;
    if (yields && !this.#yielding)
      log.warn({ name }, 'A newer watcher of the same releases has taken over the webhook. Stop one of the two.');
    this.#yielding = yields;
    return yields;
  }

  async #owners(): Promise<JsonObject[] | undefined> {
    const { client, owner: name } = this.options;
    if (name === undefined) return undefined;
    const uid = stringAt(await client.get(CLUSTER_ROLES, { name }, { metadataOnly: true }), 'metadata', 'uid');
    if (!uid) throw new KeelsonError(`The ClusterRole ${name} does not exist. Create it, or change --admission-owner.`);
    return [{ apiVersion: CLUSTER_ROLES.apiVersion, kind: CLUSTER_ROLES.kind, name, uid }];
  }
}
