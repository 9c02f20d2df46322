// Small manifests for tests. Every object is named `app` unless it says otherwise.

export function object(apiVersion: string, kind: string, body: string, metadata = 'name: app'): string {
  return `---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {${metadata}}\n${body}\n`;
}

export function configMap(data = '{hello: world, colour: blue}', metadata?: string): string {
  return object('v1', 'ConfigMap', `data: ${data}`, metadata);
}

/** Each part is a run of flow-style entries that ends in a comma. */
export function deployment({
  spec = 'replicas: 2,',
  pod = '',
  container = '',
  image = 'example.test/web:1',
} = {}): string {
  const template = `{metadata: {labels: {app: app}}, spec: {${pod} containers: [{${container} name: web, image: "${image}"}]}}`;
  return object('apps/v1', 'Deployment', `spec: {${spec} selector: {matchLabels: {app: app}}, template: ${template}}`);
}

export function service(spec = ''): string {
  return object('v1', 'Service', `spec: {${spec} selector: {app: app}, ports: [{name: http, port: 80}]}`);
}

export function autoscaler(min: number, max: number, metadata?: string): string {
  const target = 'scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}';
  return object(
    'autoscaling/v2',
    'HorizontalPodAutoscaler',
    `spec: {minReplicas: ${min}, maxReplicas: ${max}, ${target}}`,
    metadata,
  );
}

export function hookPod(event: string): string {
  const metadata = `name: hook, annotations: {helm.sh/hook: "${event}", helm.sh/hook-delete-policy: hook-succeeded}`;
  return object(
    'v1',
    'Pod',
    'spec: {restartPolicy: Never, containers: [{name: hook, image: example.test/hook}]}',
    metadata,
  );
}

/** A CRD for the kind Widget, which keeps any field. Each test takes a group of its own. */
export function widgetCrd(group: string): string {
  const schema =
    '{openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}';
  const spec = `spec: {group: ${group}, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: ${schema}}]}`;
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', spec, `name: widgets.${group}`);
}

export const WEB = '/spec/template/spec/containers/0';

/** A hook whose object stays, unless `annotations` give it a delete policy. */
export function hook(name: string, events: string, body: string, kind = 'ConfigMap', annotations = ''): string {
  return object('v1', kind, body, `name: ${name}, annotations: {helm.sh/hook: "${events}", ${annotations}}`);
}

/** A CRD for the kind Cog, which has these fields. */
export function crdWith(group: string, fields: readonly string[]): string {
  const properties = fields.map((name) => `${name}: {type: string}`).join(', ');
  const spec = `spec: {group: ${group}, scope: Namespaced, names: {kind: Cog, plural: cogs},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {${properties}}}}}]}`;
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', spec, `name: cogs.${group}`);
}
