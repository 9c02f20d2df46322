import { retry } from '../common/async.js';
import { ensureLoaded, onFirstUse } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import { type Json, type JsonObject, listAt, objectAt } from '../common/json.js';
import { groupOf, type ObjectRef, versionOf } from '../common/object.js';
import { replicasPathIn } from '../drift/autoscaling.js';
import { Schema, UNKNOWN_SCHEMA } from '../drift/schema.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient, KubeReader } from '../kube/client.js';
import { Discovery, OpenApi } from '../kube/discovery.js';
import { DryRunRelay } from '../kube/dry-run-relay.js';
import { whoAmI } from '../kube/identity.js';
import { type ApiKind, CLUSTER_ROLES, CRDS, type Resource, SECRETS, type Target } from '../kube/resource.js';
import { Confinement } from './confinement.js';
import type { ObjectWrite, Permit } from './permit.js';
import { AdminNamespaces } from './trust.js';

/** The server publishes a new CRD's schema a moment after it serves the kind. */
const SCHEMA_WAITS_MS = [200, 1000];

export interface WriteRefusal {
  /** Why the write must not be made, with the way out. */
  readonly refusal: string;
  /** True if the reason can end without a change to the object or the policies. */
  readonly temporary?: boolean;
}

export type Clearance = { readonly writer: KubeClient } | WriteRefusal;

/** Writes to the Secrets that hold Keelson's own state, which belong to no release's manifest. */
export interface StateSecrets {
  save(secret: JsonObject, exists: boolean): Promise<JsonObject>;
  delete(target: Target, resourceVersion?: string): Promise<void>;
}

/** One API server, and what has been learnt about it. */
export class Cluster {
  readonly client: KubeReader;
  readonly stateSecrets: StateSecrets;
  readonly #client: KubeClient;
  readonly discovery: Discovery;
  /** Resources, with their namespace, on which a dry run was forbidden. */
  readonly dryRunForbidden = new Set<string>();
  readonly #openApi: OpenApi;
  readonly #admins: AdminNamespaces;
  readonly #shapes = new Map<string, Promise<Schema>>();
  readonly #adminNamespaces = new Map<string, Promise<boolean>>();
  readonly #installed = new Map<string, Promise<Resource | undefined>>();
  #editRules = onFirstUse(() => this.#readEditRules());

  constructor(
    client: KubeClient,
    readonly now: () => number,
  ) {
    this.client = this.#client = client;
    this.stateSecrets = {
      save: (secret, exists) => client[exists ? 'replace' : 'create'](SECRETS, secret),
      delete: (target, resourceVersion) => client.delete(SECRETS, target, { resourceVersion }),
    };
    this.discovery = new Discovery(client);
    this.#admins = new AdminNamespaces(client);
    this.#openApi = new OpenApi(client);
  }

  /** The only way to a client that can write to a release's objects: to one, or without `write` to any. */
  async writer(permit: Permit, write?: ObjectWrite): Promise<Clearance> {
    const refusal = await permit.refusalFor(write, {
      editRules: this.#editRules,
      isAdminNamespace: (namespace) => this.#admins.includes(namespace),
    });
    return refusal === undefined ? { writer: this.#as(permit) } : { refusal };
  }

  confinementTo(namespace: string, wayOut: string): Confinement {
    return new Confinement(namespace, wayOut, this.#editRules);
  }

  /** The answer is kept until `forget`, so it must not decide a write. `writer` asks afresh. */
  isAdminNamespace(namespace: string): Promise<boolean> {
    return ensureLoaded(this.#adminNamespaces, namespace, () => this.#admins.includes(namespace));
  }

  /** Asks what an update would do. It changes nothing, so the permit only says as whom. */
  dryRun(permit: Permit, resource: Resource, object: JsonObject): Promise<JsonObject> {
    return this.#as(permit).replace(resource, object, { dryRun: true });
  }

  /** Who the server takes this client for, if it says. */
  whoAmI(): Promise<string | undefined> {
    return whoAmI(this.#client);
  }

  /** For a program whose writes are all to be dry runs. */
  dryRunRelay(): DryRunRelay {
    return new DryRunRelay(this.#client);
  }

  async schemaOf({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): Promise<Schema> {
    return ensureLoaded(this.#shapes, `${apiVersion}/${kind}`, async () => {
      const { shape, document } = await retry(
        { attempts: 3, waitMs: (attempt) => SCHEMA_WAITS_MS[attempt - 1] ?? 0, until: (found) => found.shape },
        async (attempt: number) => {
          if (attempt > 1) this.#openApi.invalidate(apiVersion);
          const document = await this.#openApi.document(apiVersion);
          return { document, shape: Schema.ofKind(document, apiVersion, kind) };
        },
      );
      if (shape && !shape.typed)
        shape.replicasPath = (await this.#replicasPathOf(apiVersion, kind, document)) ?? shape.replicasPath;
      if (shape) return shape;
      if (apiVersion.includes('.')) return UNKNOWN_SCHEMA;
      throw new KeelsonError(
        `The server publishes no OpenAPI v3 schema for ${kind} ${apiVersion}. Keelson needs Kubernetes 1.27 or later.`,
      );
    });
  }

  /** Undefined if the kind is not installed. */
  find({ group, kind, versions }: ApiKind): Promise<Resource | undefined> {
    return this.discovery.find(group, kind, versions);
  }

  /** Like `find`, but it also remembers until `forget` that a kind is absent, for kinds that every heal asks about. */
  findInstalled(api: ApiKind): Promise<Resource | undefined> {
    return ensureLoaded(this.#installed, `${api.kind}.${api.group}`, () => this.find(api));
  }

  /** For when CRDs or rights may have changed. */
  forget(apiVersions?: readonly string[]): void {
    this.discovery.invalidate();
    for (const apiVersion of apiVersions ?? [undefined]) this.#openApi.invalidate(apiVersion);
    for (const key of this.#shapes.keys()) {
      if (!apiVersions || apiVersions.includes(key.slice(0, key.lastIndexOf('/')))) this.#shapes.delete(key);
    }
    this.dryRunForbidden.clear();
    this.#adminNamespaces.clear();
    this.#installed.clear();
    this.#editRules = onFirstUse(() => this.#readEditRules());
  }

  #as({ actAs }: Permit): KubeClient {
    return actAs ? this.#client.impersonating(actAs) : this.#client;
  }

  /** CRDs can be large, so only that of a kind with a scale subresource is read. */
  async #replicasPathOf(
    apiVersion: string,
    kind: string,
    openApi: JsonObject | undefined,
  ): Promise<string[] | undefined> {
    const scales = Object.keys(objectAt(openApi, 'paths')).filter((path) => path.endsWith('/{name}/scale'));
    if (scales.length === 0) return undefined;
    const { plural } = await this.discovery.resolve(apiVersion, kind);
    if (!scales.some((path) => path.endsWith(`/${plural}/{name}/scale`))) return undefined;
    const crd = await unlessForbidden(this.client.get(CRDS, { name: `${plural}.${groupOf(apiVersion)}` }));
    return replicasPathIn(crd, versionOf(apiVersion));
  }

  async #readEditRules(): Promise<Json[]> {
    return listAt(await unlessForbidden(this.client.get(CLUSTER_ROLES, { name: 'edit' })), 'rules');
  }
}

export async function unlessForbidden<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
