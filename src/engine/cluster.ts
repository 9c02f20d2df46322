import { setTimeout as sleep } from 'node:timers/promises';
import { replicasPathIn } from '../drift/autoscaling.js';
import { Shape, UNKNOWN_SHAPE } from '../drift/shape.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { OpenApi } from '../kube/openapi.js';
import type { ApiKind } from '../kube/resource.js';
import { CRDS, type Resource } from '../kube/resource.js';
import { type Json, type JsonObject, listAt, objectAt } from '../manifest/json.js';
import { groupOf, type ObjectRef, versionOf } from '../manifest/object.js';
import { ensureLoaded, lazy } from '../util/collections.js';
import { KeelsonError } from '../util/errors.js';

const CLUSTER_ROLES = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  plural: 'clusterroles',
  namespaced: false,
};

/** One API server, and what has been learnt about it. */
export class Cluster {
  readonly discovery: Discovery;
  /** Resources, with their namespace, on which a dry run was forbidden. */
  readonly dryRunForbidden = new Set<string>();
  readonly #openApi: OpenApi;
  readonly #shapes = new Map<string, Promise<Shape>>();
  #editRules = lazy(() => this.#readEditRules());

  constructor(
    readonly client: KubeClient,
    readonly now: () => number,
  ) {
    this.discovery = new Discovery(client);
    this.#openApi = new OpenApi(client);
  }

  async shapeOf({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): Promise<Shape> {
    return ensureLoaded(this.#shapes, `${apiVersion}/${kind}`, async () => {
      // The server publishes a new CRD's schema a moment after it serves the kind.
      for (const wait of [0, 200, 1000]) {
        if (wait > 0) {
          await sleep(wait);
          this.#openApi.invalidate(apiVersion);
        }
        const document = await this.#openApi.document(apiVersion);
        const shape = Shape.ofKind(document, apiVersion, kind);
        if (!shape) continue;
        if (!shape.typed)
          shape.replicasPath = (await this.#replicasPathOf(apiVersion, kind, document)) ?? shape.replicasPath;
        return shape;
      }
      if (apiVersion.includes('.')) return UNKNOWN_SHAPE;
      throw new KeelsonError(
        `The server publishes no OpenAPI v3 schema for ${kind} ${apiVersion}. Keelson needs Kubernetes 1.27 or later.`,
      );
    });
  }

  /** Undefined if the kind is not installed. */
  find({ group, kind, versions }: ApiKind): Promise<Resource | undefined> {
    return this.discovery.find(group, kind, versions);
  }

  /** The rules of the `edit` ClusterRole; none if it cannot be read. */
  editRules(): Promise<Json[]> {
    return this.#editRules();
  }

  /** For when CRDs or rights may have changed. */
  forget(apiVersions?: readonly string[]): void {
    this.discovery.invalidate();
    for (const apiVersion of apiVersions ?? [undefined]) this.#openApi.invalidate(apiVersion);
    for (const key of this.#shapes.keys()) {
      if (!apiVersions || apiVersions.includes(key.slice(0, key.lastIndexOf('/')))) this.#shapes.delete(key);
    }
    this.dryRunForbidden.clear();
    this.#editRules = lazy(() => this.#readEditRules());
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
