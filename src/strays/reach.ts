import {
  dig,
  entriesOf,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  stringAt,
  stringsAt,
} from '../common/json.js';
import { matchesSelector } from '../common/matching.js';
import { groupKind, objectKey, refOf } from '../common/object.js';
import { podOf, riskOfAdding, riskOfNew } from '../drift/risk/added.js';
import type { Risk } from '../drift/risk/risk.js';
import { NETWORK_POLICY } from '../drift/special-kinds.js';

const BINDING = /^(Cluster)?RoleBinding\.rbac\.authorization\.k8s\.io$/;

/** What an object acts on. A target is an `objectKey`, whether or not such an object exists. */
export type Reach =
  | { readonly type: 'runs'; readonly labels: JsonObject }
  /** `effect` says what it does to the pods, where its kind does not. */
  | { readonly type: 'selects'; readonly selector: JsonObject; readonly effect?: string }
  | { readonly type: 'scales' | 'routes' | 'grants'; readonly targets: readonly string[] };

/** Returns what an object acts on, or undefined if its kind acts on nothing. */
export function reachOf(object: JsonObject): Reach | undefined {
  const ref = refOf(object);
  const [kind, spec] = [groupKind(ref), objectAt(object, 'spec')];
  const selects = (selector: Json | undefined, effect?: string): Reach | undefined =>
    isObject(selector) ? { type: 'selects', selector, effect } : undefined;
  if (kind === 'Service')
    return spec.type === 'ExternalName' ? undefined : selects(spec.selector && { matchLabels: spec.selector });
  if (kind === NETWORK_POLICY) return selects(spec.podSelector ?? {}, effectOfPolicy(spec));
  if (kind === 'PodDisruptionBudget.policy')
    return selects(spec.selector, blocksEviction(spec) ? 'lets none of them be evicted' : undefined);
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

/** Policies add up, so one without rules denies only what no other allows. */
function effectOfPolicy(spec: JsonObject): string | undefined {
  const effects = stringsAt(spec, 'policyTypes').map((type) => {
    const direction = type.toLowerCase();
    const rules = listAt(spec, direction);
    if (rules.length === 0) return `denies all ${direction} that no other policy allows`;
    const isOpen = rules.some((rule) => ['from', 'to', 'ports'].every((key) => listAt(rule, key).length === 0));
    return isOpen ? `allows all ${direction}` : `allows some ${direction}`;
  });
  return effects.join(', and ') || undefined;
}

function blocksEviction({ maxUnavailable, minAvailable }: JsonObject): boolean {
  return maxUnavailable === 0 || maxUnavailable === '0%' || minAvailable === '100%';
}

/** Writes an object key for a message: `Service/shop/web` becomes `Service web`. */
export function describeReached(key: string): string {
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

function subjectKey(subject: Json, ownNamespace: string | undefined): string {
  const kind = stringAt(subject, 'kind') ?? '';
  if (kind === 'ServiceAccount') return keyOf(subject, kind, undefined, stringAt(subject, 'namespace') || ownNamespace);
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(stringAt(subject, 'name') ?? '') ?? [];
  return kind === 'User' && name ? `ServiceAccount/${namespace}/${name}` : keyOf(subject, kind, undefined);
}

/** Checks whether a selector has `matchLabels`, or an expression with one of these operators. */
export function asksForLabel(selector: Json | undefined, operators: readonly string[]): boolean {
  return (
    entriesOf(objectAt(selector, 'matchLabels')).length > 0 ||
    listAt(selector, 'matchExpressions').some((one) => operators.includes(stringAt(one, 'operator') ?? ''))
  );
}

/** Says whether a selector singles out these labels. One that asks for no label's value is about the whole namespace. */
export function picksOut(selector: Json | undefined, labels: Json | undefined): boolean {
  return asksForLabel(selector, ['In']) && matchesSelector(selector, labels);
}

/** Returns the risk that an object is to whichever release it acts on. */
export function riskOfExisting(live: JsonObject, reach: Reach | undefined): Risk | undefined {
  const { apiVersion, kind } = live;
  if (reach?.type === 'routes')
    return { level: 'high', reason: 'it opens a Service of the release to outside traffic' };
  if (reach?.type === 'grants') return riskOfAdding(['subjects'], listAt(live, 'subjects'), { apiVersion, kind }, live);
  return reach?.type === 'runs' || groupKind(refOf(live)) === 'Service' ? riskOfNew(live) : undefined;
}
