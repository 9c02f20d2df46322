import { dig, isObject, type Json, type JsonObject, listAt, objectAt, stringAt } from '../../manifest/json.js';
import { groupKind, objectKey, refOf } from '../../manifest/object.js';
import { NETWORK_POLICY } from '../special-kinds.js';

const BINDING = /^(Cluster)?RoleBinding\.rbac\.authorization\.k8s\.io$/;

/** What an object acts on. A target is an `objectKey`, whether or not such an object exists. */
export type Reach =
  | { readonly type: 'runs'; readonly labels: JsonObject }
  | { readonly type: 'selects'; readonly selector: JsonObject }
  | { readonly type: 'scales' | 'routes' | 'grants'; readonly targets: readonly string[] };

/** The pod that an object is, or the template of those that it makes. */
export function podOf(object: JsonObject): JsonObject | undefined {
  if (groupKind(refOf(object)) === 'Pod') return object;
  return [objectAt(object, 'spec', 'template'), objectAt(object, 'spec', 'jobTemplate', 'spec', 'template')].find(
    (template) => dig(template, 'spec', 'containers') !== undefined,
  );
}

export function reachOf(object: JsonObject): Reach | undefined {
  const ref = refOf(object);
  const [kind, spec] = [groupKind(ref), objectAt(object, 'spec')];
  const selects = (selector: Json | undefined): Reach | undefined =>
    isObject(selector) ? { type: 'selects', selector } : undefined;
  if (kind === 'Service')
    return spec.type === 'ExternalName' ? undefined : selects(spec.selector && { matchLabels: spec.selector });
  if (kind === NETWORK_POLICY) return selects(spec.podSelector ?? {});
  if (kind === 'PodDisruptionBudget.policy') return selects(spec.selector);
  if (kind === 'HorizontalPodAutoscaler.autoscaling') {
    const target = objectAt(spec, 'scaleTargetRef');
    const scaled = { ...refOf(target), name: stringAt(target, 'name') ?? '', namespace: ref.namespace };
    return { type: 'scales', targets: [objectKey(scaled)] };
  }
  if (kind === 'Ingress.networking.k8s.io') return { type: 'routes', targets: ingressBackends(spec, ref.namespace) };
  if (kind === 'HTTPRoute.gateway.networking.k8s.io')
    return { type: 'routes', targets: routeBackends(spec, ref.namespace) };
  if (BINDING.test(kind))
    return { type: 'grants', targets: listAt(object, 'subjects').map((one) => subjectKey(one, ref.namespace)) };
  const pod = podOf(object);
  return pod && { type: 'runs', labels: objectAt(pod, 'metadata', 'labels') };
}

/** `Service/shop/web` as `Service web`. */
export function describeTarget(key: string): string {
  const [kind = '', , ...name] = key.split('/');
  return `${kind.split('.')[0]} ${name.join('/')}`;
}

function keyOf(reference: Json | undefined, kind: string, group: string | undefined, namespace = ''): string {
  return `${kind}${group ? `.${group}` : ''}/${namespace}/${stringAt(reference, 'name') ?? ''}`;
}

function ingressBackends(spec: JsonObject, namespace: string | undefined): string[] {
  const paths = listAt(spec, 'rules').flatMap((rule) => listAt(rule, 'http', 'paths'));
  return [spec.defaultBackend, ...paths.map((path) => dig(path, 'backend'))]
    .filter(isObject)
    .map(({ service, resource }) =>
      service
        ? keyOf(service, 'Service', undefined, namespace)
        : keyOf(resource, stringAt(resource, 'kind') ?? '', stringAt(resource, 'apiGroup'), namespace),
    );
}

function routeBackends(spec: JsonObject, namespace: string | undefined): string[] {
  const mirrorsOf = (holder: Json): Json[] =>
    listAt(holder, 'filters')
      .map((filter) => dig(filter, 'requestMirror', 'backendRef'))
      .filter(isObject);
  return listAt(spec, 'rules')
    .flatMap((rule) => [...mirrorsOf(rule), ...listAt(rule, 'backendRefs').flatMap((one) => [one, ...mirrorsOf(one)])])
    .map((one) =>
      keyOf(one, stringAt(one, 'kind') ?? 'Service', stringAt(one, 'group'), stringAt(one, 'namespace') ?? namespace),
    );
}

function subjectKey(subject: Json, home: string | undefined): string {
  const kind = stringAt(subject, 'kind') ?? '';
  if (kind === 'ServiceAccount') return keyOf(subject, kind, undefined, stringAt(subject, 'namespace') || home);
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(stringAt(subject, 'name') ?? '') ?? [];
  return kind === 'User' && name ? `ServiceAccount/${namespace}/${name}` : keyOf(subject, kind, undefined);
}
