import type { JsonObject } from '../../src/common/json.js';

export const CREATED = '2026-01-01T00:00:00Z';
export const CLAIM = { 'meta.helm.sh/release-name': 'app', 'meta.helm.sh/release-namespace': 'shop' };

export function made(
  apiVersion: string,
  kind: string,
  name: string,
  body: JsonObject,
  metadata: JsonObject = {},
): JsonObject {
  const managedFields = [{ manager: 'kubectl-create', operation: 'Update', time: CREATED }];
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace: 'shop',
      uid: `${kind}/${name}`,
      creationTimestamp: CREATED,
      managedFields,
      ...metadata,
    },
    ...body,
  };
}

export function workload(name: string, app: string, pod: JsonObject = {}, metadata?: JsonObject): JsonObject {
  const template = {
    metadata: { labels: { app } },
    spec: { containers: [{ name: 'web', image: 'example.test/web' }], ...pod },
  };
  return made('apps/v1', 'Deployment', name, { spec: { template } }, metadata);
}

export function pod(name: string, app: string, metadata: JsonObject = {}, phase = 'Running'): JsonObject {
  return made('v1', 'Pod', name, { spec: { containers: [] }, status: { phase } }, { labels: { app }, ...metadata });
}

export function service(name: string, app: string, spec: JsonObject = {}): JsonObject {
  return made('v1', 'Service', name, { spec: { selector: { app }, ...spec } });
}

export function policy(podSelector: JsonObject, spec: JsonObject = {}, name = 'extra'): JsonObject {
  return made('networking.k8s.io/v1', 'NetworkPolicy', name, { spec: { podSelector, ...spec } });
}

export function binding(...subjects: JsonObject[]): JsonObject {
  return made('rbac.authorization.k8s.io/v1', 'RoleBinding', 'extra', {
    roleRef: { kind: 'Role', name: 'admin' },
    subjects,
  });
}

export function ingress(...services: string[]): JsonObject {
  const paths = services.map((name) => ({ backend: { service: { name } } }));
  return made('networking.k8s.io/v1', 'Ingress', 'extra', { spec: { rules: [{ http: { paths } }] } });
}

export function ownedBy(apiVersion: string, kind: string, name: string, controller = true): JsonObject {
  return { ownerReferences: [{ apiVersion, kind, name, uid: `${kind}/${name}`, controller }] };
}

export const RELEASE = [workload('app', 'app'), service('app', 'app'), made('v1', 'ServiceAccount', 'app', {})];
