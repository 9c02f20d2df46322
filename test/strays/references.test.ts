import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { type ObjectRef, objectKey } from '../../src/common/object.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { referencesIn } from '../../src/strays/references.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const API: Record<string, string> = {
  ...Object.fromEntries(['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) => [kind, RBAC])),
  ...Object.fromEntries(['Widget', 'Issuer', 'ClusterIssuer', 'Middleware'].map((kind) => [kind, 'example.test/v1'])),
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  Ingress: 'networking.k8s.io/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  HorizontalPodAutoscaler: 'autoscaling/v2',
  StorageClass: 'storage.k8s.io/v1',
  PriorityClass: 'scheduling.k8s.io/v1',
  APIService: 'apiregistration.k8s.io/v1',
  Gateway: 'gateway.networking.k8s.io/v1',
  DriftReport: 'keelson.dev/v1alpha1',
};
const CLUSTER_SCOPED = /^(Cluster|PersistentVolume$|StorageClass|PriorityClass|APIService)/;

/** `Kind`, or `Kind@namespace` for one that is not in shop. */
function refTo(text: string, name: string): ObjectRef {
  const [kind = '', namespace = 'shop'] = text.split('@');
  return { apiVersion: API[kind] ?? 'v1', kind, name, namespace: CLUSTER_SCOPED.test(kind) ? undefined : namespace };
}

/** The field in which an object refers to the stray named old. */
function referenceIn(user: string, yaml: string, stray: string): string | undefined {
  const { apiVersion, kind, ...place } = refTo(user, 'user');
  const { metadata, ...content } = parseYaml(yaml)[0] as JsonObject;
  const object = { apiVersion, kind, metadata: { ...place, ...(metadata as JsonObject) }, ...content };
  const target = refTo(stray, 'old');
  return referencesIn(object, [target]).get(objectKey(target));
}

const container = (fields: string) => `spec: {containers: [{${fields}}]}`;

it.each([
  ['Secret', 'Ingress', 'spec: {tls: [{secretName: old}]}'],
  ['Secret', 'Ingress', 'metadata: {annotations: {nginx.ingress.kubernetes.io/auth-secret: old}}'],
  ['Secret', 'Ingress@edge', 'metadata: {annotations: {nginx.ingress.kubernetes.io/auth-tls-secret: shop/old}}'],
  ['Secret', 'ServiceAccount', 'imagePullSecrets: [{name: old}]'],
  ['Secret', 'ServiceAccount', 'secrets: [{name: old}]'],
  ['Secret', 'Pod', 'spec: {volumes: [{projected: {sources: [{secret: {name: old}}]}}]}'],
  ['Secret', 'Pod', 'spec: {volumes: [{csi: {nodePublishSecretRef: {name: old}}}]}'],
  ['Secret', 'Pod', container('env: [{name: A, valueFrom: {secretKeyRef: {name: old}}}]')],
  ['Secret', 'Pod', container('args: ["--certificate=$(POD_NAMESPACE)/old"]')],
  ['Secret', 'Role', 'rules: [{resources: [secrets], resourceNames: [old]}]'],
  ['Secret', 'PersistentVolume', 'spec: {csi: {nodeStageSecretRef: {name: old, namespace: shop}}}'],
  ['Secret', 'StorageClass', 'parameters: {csi.storage.k8s.io/provisioner-secret-name: old}'],
  ['Secret', 'Secret', `data: {config.yaml: ${btoa('tls:\n  from: old\n')}}`],
  ['ConfigMap', 'Secret', `data: {settings: ${btoa('old')}}`],
  ['Secret', 'Widget', 'spec: {deep: [{credentialName: old}]}'],
  ['Secret', 'Widget', 'spec: {config: "auth:\\n  from: old\\n"}'],
  ['Secret', 'Widget', 'spec: {mounts: {old: /etc/tls}}'],
  ['Secret', 'Widget', 'status: {binding: {name: old}}'],
  ['Secret', 'Widget', 'metadata: {name: old}'],
  ['Secret', 'Gateway@edge', 'spec: {listeners: [{tls: {certificateRefs: [{name: old, namespace: shop}]}}]}'],
  ['Secret', 'Widget@flux', 'spec: {targetNamespace: shop, values: {existing: old}}'],
  ['Secret', 'ClusterIssuer', 'spec: {ca: {secretName: old}}'],
  ['ConfigMap', 'Pod', container('envFrom: [{configMapRef: {name: old}}]')],
  ['ServiceAccount', 'Pod', 'spec: {serviceAccountName: old}'],
  ['ServiceAccount', 'Secret', 'metadata: {annotations: {kubernetes.io/service-account.name: old}}'],
  ['ServiceAccount', 'RoleBinding@ci', 'subjects: [{kind: ServiceAccount, name: old, namespace: shop}]'],
  ['ServiceAccount', 'ClusterRoleBinding', 'subjects: [{kind: User, name: "system:serviceaccount:shop:old"}]'],
  ['Service', 'Ingress', 'spec: {defaultBackend: {service: {name: old}}}'],
  ['Service', 'StatefulSet', 'spec: {serviceName: old}'],
  ['Service', 'APIService', 'spec: {service: {name: old, namespace: shop}}'],
  ['Service', 'Widget', 'spec: {rules: [{backendRefs: [{name: old}]}]}'],
  ['Service', 'Pod', container('env: [{name: DB_HOST, value: old}]')],
  ['Service', 'ConfigMap', 'data: {nginx.conf: "proxy_pass http://old/;"}'],
  ['Service', 'Secret', `data: {dsn: ${btoa('postgres://ann:x@old/shop')}}`],
  ['Service', 'Service@edge', 'spec: {externalName: old.shop.svc.cluster.local}'],
  ['Role', 'RoleBinding', 'roleRef: {kind: Role, name: old}'],
  ['ClusterRole', 'RoleBinding@ci', 'roleRef: {kind: ClusterRole, name: old}'],
  ['Deployment', 'HorizontalPodAutoscaler', 'spec: {scaleTargetRef: {kind: Deployment, name: old}}'],
  ['Deployment', 'Widget', 'spec: {scaleTargetRef: {name: old}}'],
  ['PriorityClass', 'Pod@ci', 'spec: {priorityClassName: old}'],
  ['StorageClass', 'PersistentVolumeClaim@ci', 'spec: {storageClassName: old}'],
  ['Issuer', 'Widget', 'spec: {issuerRef: {name: old}}'],
  ['ClusterIssuer', 'Ingress@ci', 'metadata: {annotations: {cert-manager.io/cluster-issuer: old}}'],
  ['Middleware', 'Ingress@ci', 'metadata: {annotations: {middlewares: "a@file,shop-old@kubernetescrd"}}'],
  ['NetworkPolicy', 'Widget', 'spec: {policies: [{kind: NetworkPolicy, name: old}]}'],
])('finds that a %s is used by a %s with %s', (stray, user, yaml) => {
  expect(referenceIn(user, yaml, stray)).toBeDefined();
});

it.each([
  ['ConfigMap', 'Pod', 'spec: {volumes: [{name: old, secret: {secretName: old}}]}'],
  ['Secret', 'Pod@ci', 'spec: {volumes: [{secret: {secretName: old}}]}'],
  ['Secret', 'Pod', 'metadata: {name: old, labels: {app: old}, annotations: {meta.helm.sh/release-name: old}}'],
  ['Secret', 'Widget', 'spec: {credentialName: old-2, colour: gold}'],
  ['Secret', 'Widget', 'metadata: {labels: {app.kubernetes.io/instance: old}}'],
  ['Secret', 'Widget@ci', 'spec: {credentialName: old}'],
  ['Secret', 'PersistentVolume', 'spec: {csi: {nodeStageSecretRef: {name: old, namespace: ci}}}'],
  ['Secret', 'Role', 'rules: [{resources: [leases], resourceNames: [old]}]'],
  ['Secret', 'Secret', `data: {password: ${btoa('old')}}`],
  ['Secret', 'Secret', `{type: keelson.dev/journal, data: {entry: ${btoa('an old one')}}}`],
  ['Secret', 'DriftReport', 'status: {strays: [{kind: Secret, name: old}]}'],
  ['Service', 'Pod', 'spec: {serviceAccountName: old, containers: [{env: [{name: STYLE, value: old}]}]}'],
  ['Service', 'Widget', 'spec: {selector: {matchLabels: {app: old}}, target: {kind: Deployment, name: old}}'],
  ['ServiceAccount', 'RoleBinding', 'subjects: [{kind: ServiceAccount, name: old, namespace: ci}]'],
  ['ClusterRole', 'RoleBinding', 'roleRef: {kind: Role, name: old}'],
  ['NetworkPolicy', 'Widget', 'spec: {targetRef: {name: old}}'],
  ['Deployment', 'Widget', 'spec: {jobLabel: old}'],
])('finds that a %s is not used by a %s with %s', (stray, user, yaml) => {
  expect(referenceIn(user, yaml, stray)).toBeUndefined();
});

it('names the field, and never its value', () => {
  const dsn = btoa('postgres://ann:hunter2@old:5432');
  expect(referenceIn('Secret', `data: {db.url: ${dsn}}`, 'Service')).toBe('data["db.url"]');
});
