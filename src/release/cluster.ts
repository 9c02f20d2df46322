import { retry } from '../common/async.js';
import { ensureLoaded, onFirstUse } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import { type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { groupOf, type ObjectRef, refOf, uidOf, versionOf } from '../common/object.js';
import { replicasPathIn } from '../drift/autoscaling.js';
import { PAUSE_KEYS } from '../drift/bookkeeping.js';
import { Schema, UNKNOWN_SCHEMA } from '../drift/schema.js';
import { HelmOpenApi } from '../helm/openapi.js';
import { unlessForbidden } from '../kube/api-error.js';
import type { KubeClient, KubeReader } from '../kube/client.js';
import { Discovery, OpenApi } from '../kube/discovery.js';
import { DryRunRelay } from '../kube/dry-run-relay.js';
import { whoAmI } from '../kube/identity.js';
import {
  type ApiKind,
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  CRDS,
  type Resource,
  SECRETS,
  type Target,
} from '../kube/resource.js';
import { Confinement } from './confinement.js';
import { FLUX_NAMESPACE, isAdminUnder, makesAdminIn, type ObjectWrite, type Permit } from './permit.js';

/** The server publishes a new CRD's schema a moment after it serves the kind. */
const SCHEMA_WAITS_MS = [200, 1000];

/** With Keelson's own name, the annotation would pass for a part of a heal. */
const PAUSE_MANAGER = 'kubectl-keelson-pause';

export interface WriteRefusal {
  /** Why the write must not be made, and what to do about it. */
  readonly refusal: string;
  /** True if the reason can end without a change to the object or the policies. */
  readonly temporary?: boolean;
}

/** Gives access to one API server, and caches what it has learned about it. Its `client` can only read. */
export class Cluster {
  readonly client: KubeReader;
  readonly #client: KubeClient;
  readonly discovery: Discovery;
  /** Resources, with their namespace, on which a dry run was forbidden. */
  readonly dryRunForbidden = new Set<string>();
  readonly openApi: OpenApi;
  readonly helmOpenApi: HelmOpenApi;
  readonly #schemas = new Map<string, Promise<Schema>>();
  readonly #adminNamespaces = new Map<string, Promise<boolean>>();
  readonly #installed = new Map<string, Promise<Resource | undefined>>();
  #editRules = onFirstUse(() => this.#readEditRules());
  /** The binding that last made `flux-system` an admin namespace. Reading it again is cheaper than listing them all. */
  #adminBinding: string | undefined;

  constructor(
    client: KubeClient,
    readonly now: () => number,
  ) {
    this.client = this.#client = client;
    this.discovery = new Discovery(client);
    this.openApi = new OpenApi(client);
    this.helmOpenApi = new HelmOpenApi(this.openApi);
  }

  /** Returns a client that may write this object, or without `write` any object. There is no other way to get one. */
  async writer(permit: Permit, write?: ObjectWrite): Promise<{ readonly writer: KubeClient } | WriteRefusal> {
    const refusal = await permit.refusalFor(write, {
      editRules: this.#editRules,
      isAdminNamespace: (namespace) => this.#isAdminNow(namespace),
    });
    return refusal === undefined ? { writer: this.#as(permit) } : { refusal };
  }

  /** Saves a Secret of Keelson's own state. It is in no release's manifest, so it needs no permit. */
  saveStateSecret(secret: JsonObject, exists: boolean): Promise<JsonObject> {
    return this.#client[exists ? 'replace' : 'create'](SECRETS, secret);
  }

  deleteStateSecret(target: Target, resourceVersion?: string): Promise<void> {
    return this.#client.delete(SECRETS, target, { resourceVersion });
  }

  /** Sets the annotations of a pause, or with `null` removes them. They are no drift, so this needs no permit. */
  async annotatePause(
    resource: Resource,
    live: JsonObject,
    until: string | null,
    reason: string | null,
  ): Promise<void> {
    const metadata = { uid: uidOf(live), annotations: { [PAUSE_KEYS.until]: until, [PAUSE_KEYS.reason]: reason } };
    await this.#client.patch(resource, refOf(live), 'merge', { metadata }, { fieldManager: PAUSE_MANAGER });
  }

  /** Saves the DriftPolicy of `pause -A`, or without a spec deletes it. */
  async savePausePolicy(resource: Resource, name: string, spec?: JsonObject): Promise<void> {
    const policy = { apiVersion: resource.apiVersion, kind: resource.kind, metadata: { name }, spec };
    if (spec) await this.#client.patch(resource, { name }, 'apply', policy, { force: true });
    else await this.#client.delete(resource, { name });
  }

  confinementTo(namespace: string, advice: string): Confinement {
    return new Confinement(namespace, advice, this.#editRules);
  }

  /** Caches its answer until `forget`, so it must not decide a write. `writer` asks the server again. */
  isAdminNamespace(namespace: string): Promise<boolean> {
    return ensureLoaded(this.#adminNamespaces, namespace, () => this.#isAdminNow(namespace));
  }

  /** Sends an update as a dry run. That changes nothing, so the permit decides only which user is impersonated. */
  dryRun(permit: Permit, resource: Resource, object: JsonObject): Promise<JsonObject> {
    return this.#as(permit).replace(resource, object, { dryRun: true });
  }

  /** Returns the user that the server takes this client for, if it says. */
  whoAmI(): Promise<string | undefined> {
    return whoAmI(this.#client);
  }

  /** Returns a relay that turns all writes of another program into dry runs. */
  dryRunRelay(): DryRunRelay {
    return new DryRunRelay(this.#client);
  }

  async schemaOf({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): Promise<Schema> {
    return ensureLoaded(this.#schemas, `${apiVersion}/${kind}`, async () => {
      const { schema, document } = await retry(
        { attempts: 3, waitMs: (attempt) => SCHEMA_WAITS_MS[attempt - 1] ?? 0, until: (found) => found.schema },
        async (attempt: number) => {
          if (attempt > 1) this.openApi.invalidate(apiVersion);
          const document = await this.openApi.document(apiVersion);
          return { document, schema: Schema.ofKind(document, apiVersion, kind) };
        },
      );
      if (schema && !schema.typed)
        schema.replicasPath = (await this.#replicasPathOf(apiVersion, kind, document)) ?? schema.replicasPath;
      if (schema) return schema;
      if (apiVersion.includes('.')) return UNKNOWN_SCHEMA;
      throw new KeelsonError(
        `The server publishes no OpenAPI v3 schema for ${kind} ${apiVersion}. Keelson needs Kubernetes 1.29 or later.`,
      );
    });
  }

  /** Returns the resource of a kind, or undefined if the kind is not installed. */
  find({ group, kind, versions }: ApiKind): Promise<Resource | undefined> {
    return this.discovery.find(group, kind, versions);
  }

  /**
   * Works like `find`, but also caches until `forget` that a kind is absent. It is for kinds that every heal asks
   * about.
   */
  findInstalled(api: ApiKind): Promise<Resource | undefined> {
    return ensureLoaded(this.#installed, `${api.kind}.${api.group}`, () => this.find(api));
  }

  /** Clears the caches. Call it when CRDs or rights may have changed. */
  forget(apiVersions?: readonly string[]): void {
    this.discovery.invalidate();
    for (const apiVersion of apiVersions ?? [undefined]) this.openApi.invalidate(apiVersion);
    for (const key of this.#schemas.keys()) {
      if (!apiVersions || apiVersions.includes(key.slice(0, key.lastIndexOf('/')))) this.#schemas.delete(key);
    }
    this.dryRunForbidden.clear();
    this.#adminNamespaces.clear();
    this.#installed.clear();
    this.#editRules = onFirstUse(() => this.#readEditRules());
  }

  #as({ actAs }: Permit): KubeClient {
    return actAs ? this.#client.impersonating(actAs) : this.#client;
  }

  async #isAdminNow(namespace: string): Promise<boolean> {
    if (namespace !== FLUX_NAMESPACE) return isAdminUnder([], namespace);
    const hasBinding = async (name: string | undefined): Promise<boolean> => {
      const known = name && (await this.client.get(CLUSTER_ROLE_BINDINGS, { name }));
      if (known && makesAdminIn(namespace, known)) return true;
      const binding = (await this.client.list(CLUSTER_ROLE_BINDINGS)).find((one) => makesAdminIn(namespace, one));
      this.#adminBinding = stringAt(binding, 'metadata', 'name');
      return binding !== undefined;
    };
    return (await unlessForbidden(hasBinding(this.#adminBinding))) ?? false;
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
