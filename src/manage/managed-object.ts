import { equal, type JsonObject, objectAt, stringsAt } from '../common/json.js';
import { refOf, resourceVersionOf, uidOf } from '../common/object.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import type { Events, Notice } from '../report/events.js';
import { Redactor } from '../report/masking/redactor.js';
import {
  Blocked,
  type Inputs,
  type ManagedApi,
  reasonOf,
  type Snapshot,
  type StatusUpdate,
} from './lifecycle/managed-api.js';
import type { Observed } from './lifecycle/observe.js';

/** Writes to one owner during one reconcile. */
export class ManagedObject {
  #latest: JsonObject;
  #object: JsonObject;
  readonly #redactor = Redactor.create('no-release');

  constructor(
    private readonly api: ManagedApi,
    private readonly resource: Resource,
    object: JsonObject,
    private readonly client: KubeClient,
    private readonly events: Events,
  ) {
    this.#object = object;
    this.#latest = object;
  }

  /** The spec that the pass began with, and the status as it is now. */
  get object(): JsonObject {
    return this.#object;
  }

  async setFinalizer(present: boolean): Promise<void> {
    const { finalizer } = this.api;
    const finalizers = stringsAt(this.#latest, 'metadata', 'finalizers');
    const has = objectAt(this.#latest, 'metadata', 'annotations');
    const annotations = present ? { ...has, ...this.api.annotationsFor?.(this.#latest) } : has;
    if (finalizers.includes(finalizer) === present && equal(annotations, has)) return;
    const metadata = {
      resourceVersion: resourceVersionOf(this.#latest),
      annotations,
      finalizers: [...finalizers.filter((other) => other !== finalizer), ...(present ? [finalizer] : [])],
    };
    this.#latest = await this.client.patch(this.resource, refOf(this.#latest), 'merge', { metadata });
  }

  /** Sets some fields of the status, and leaves the rest. */
  async record(fields: JsonObject): Promise<void> {
    await this.#setStatus({ ...objectAt(this.#object, 'status'), ...fields });
  }

  warn(reason: string, message: string): void {
    const object = { ...refOf(this.#object), uid: uidOf(this.#object) };
    this.#announce({ object, type: 'Warning', reason, message });
  }

  /** Says whether it differed. */
  async #setStatus(status: JsonObject): Promise<boolean> {
    if (equal(status, objectAt(this.#object, 'status'))) return false;
    const sameObject = { op: 'test', path: '/metadata/uid', value: uidOf(this.#object) };
    const patch = [sameObject, { op: 'add', path: '/status', value: status }];
    this.#latest = await this.client.patch(this.resource, refOf(this.#object), 'json', patch, {
      subresource: 'status',
    });
    this.#object = { ...this.#object, status: this.#latest.status };
    return true;
  }

  #announce(notice: Notice): void {
    this.events.emit({ kind: 'notice', notice });
  }

  mask(text: string): string {
    return this.#redactor.message(text);
  }

  async publish(raw: StatusUpdate, observed: Observed | undefined, now: number): Promise<void> {
    const update = this.#masked(raw, observed);
    const { attempt, warnings, phase } = update;
    const changed = await this.#setStatus(this.api.statusOf(this.#object, update, now));
    const object = { ...refOf(this.#object), uid: uidOf(this.#object) };
    if (attempt)
      this.#announce({
        object,
        type: attempt.ok ? 'Normal' : 'Warning',
        reason: reasonOf(attempt),
        message: attempt.message,
      });
    for (const warning of warnings) this.warn('ReleaseWarning', warning);
    if (changed && !attempt && phase.kind === 'blocked') {
      const { reason, message } = phase;
      // Waiting for one's turn is no fault, and must not set off alerts.
      this.#announce({ object, type: reason === 'DependencyNotReady' ? 'Normal' : 'Warning', reason, message });
    }
    if (changed && phase.kind === 'exhausted') this.warn('RetriesExceeded', phase.message);
  }

  /** helm's errors quote values and whole patches. */
  #masked(update: StatusUpdate, observed: Observed | undefined): StatusUpdate {
    const { phase, attempt, head, desired } = update;
    for (const secret of desired?.secrets ?? []) this.#redactor.learnSecretText(secret);
    if (attempt?.ok === false || head?.status === 'failed') {
      for (const secret of observed?.secrets() ?? []) this.#redactor.learnSecretData(secret.data);
      if (desired) this.#redactor.learnFrom(undefined, desired.values);
    }
    const snapshot = (one: Snapshot): Snapshot => ({ ...one, description: this.mask(one.description) });
    // A message of success holds only names, and a Secret value that equals one must not garble it.
    const message = attempt && (attempt.ok ? attempt.message : this.mask(attempt.message));
    return {
      ...update,
      phase: 'message' in phase ? { ...phase, message: this.mask(phase.message) } : phase,
      attempt: attempt && { ...attempt, message: message ?? '', made: attempt.made && snapshot(attempt.made) },
      head: head && snapshot(head),
      warnings: update.warnings.map((warning) => this.mask(warning)),
    };
  }
}

/** Keeps the objects that go with a managed one. The release does not depend on them, so a refusal only warns. */
export async function keepCompanions(
  api: ManagedApi,
  managed: ManagedObject,
  inputs: Inputs,
  { home, client }: { readonly home: Cluster; readonly client: KubeClient },
): Promise<void> {
  const { manager } = api.upstream;
  const resourceOf = async (kind: ApiKind): Promise<Resource> => {
    const resource = await home.find(kind);
    if (resource) return resource;
    throw new Blocked(
      'CRDMissing',
      `No ${kind.kind} can be made without its CRD. Apply those of "keelson crds" again.`,
    );
  };
  try {
    await api.keepCompanions?.(managed.object, inputs, {
      manager,
      record: (fields) => managed.record(fields),
      async apply(kind, object) {
        const resource = await resourceOf(kind);
        const body = { ...object, apiVersion: resource.apiVersion, kind: resource.kind };
        await client.patch(resource, refOf(body), 'apply', body, { fieldManager: manager, force: true });
      },
      async remove(kind, object) {
        await client.delete(await resourceOf(kind), refOf(object), { uid: uidOf(object) });
      },
    });
  } catch (error) {
    if (!(error instanceof Blocked || hasStatus(error, 400, 403, 404, 422))) throw error;
    managed.warn('ReleaseWarning', error.message);
  }
}
