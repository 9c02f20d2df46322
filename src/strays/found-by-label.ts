// Finds the programs and custom resources that select an object by its labels, and not by its name. This file is pure.

import { describePath } from '../common/field-path.js';
import { dig, entriesOf, isObject, type Json, type JsonObject, objectAt, stringsAt } from '../common/json.js';
import { matchesAnyGlob, matchesSelector } from '../common/matching.js';
import { groupKind, groupOf, type ObjectRef, refOf } from '../common/object.js';
import { isCustom } from '../drift/special-kinds.js';
import { asksForLabel } from './reach.js';

/** By each program, the labels with which it finds its Secrets and ConfigMaps. */
const DISCOVERY_LABELS: Readonly<Record<string, readonly string[]>> = {
  'Argo CD': ['argocd.argoproj.io/secret-type'],
  'Argo Workflows': ['workflows.argoproj.io/configmap-type'],
  Grafana: ['grafana_dashboard', 'grafana_datasource', 'grafana_alert', 'grafana_notifier', 'grafana_plugin'],
  Istio: ['istio/multiCluster'],
  Jenkins: ['jenkins.io/credentials-type', '*-jenkins-config'],
  Kargo: ['kargo.akuity.io/cred-type'],
  Loki: ['loki_rule'],
  OPA: ['openpolicyagent.org/policy', 'openpolicyagent.org/data'],
  OpenShift: ['console.openshift.io/dashboard'],
  'Sealed Secrets': ['sealedsecrets.bitnami.com/sealed-secrets-key'],
  Velero: ['velero.io/plugin-config'],
};

/** The kind that a selector picks, by `Kind/path`. The first that fits counts, and any other selector may pick any kind. */
const SELECTED_KINDS: readonly (readonly [RegExp, string])[] = [
  [/namespaceSelector$/i, 'Namespace'],
  [/nodeSelector$|\.nodeAffinity\./i, 'Node'],
  [/podSelector$|\.(pod(Anti)?Affinity|topologySpreadConstraints)\./i, 'Pod'],
  [/^(PodMonitor|VMPodScrape|Rollout)\/spec\.selector$/, 'Pod'],
  [/^(ServiceMonitor|VMServiceScrape)\/spec\.selector$/, 'Service'],
];

/** A label selector in a custom resource. */
export interface LabelDiscovery {
  readonly field: string;
  readonly selector: Json;
  /** Absent if it may pick any kind. */
  readonly kind?: string;
  /** Absent if it may reach every namespace. */
  readonly namespaces?: readonly string[];
}

/** Says which well-known program finds this Secret or ConfigMap, and by which label. */
export function describeDiscovery(object: JsonObject): string | undefined {
  if (!['Secret', 'ConfigMap'].includes(groupKind(refOf(object)))) return undefined;
  const labels = Object.keys(objectAt(object, 'metadata', 'labels'));
  for (const [program, globs] of Object.entries(DISCOVERY_LABELS)) {
    const label = labels.find((one) => matchesAnyGlob(globs, one));
    if (label) return `${program} finds it by its label ${label}`;
  }
  return undefined;
}

/** Returns the label selectors of a custom resource. */
export function selectionsIn(object: JsonObject): LabelDiscovery[] {
  const ref = refOf(object);
  if (!isCustom(ref) || groupOf(ref.apiVersion) === 'keelson.dev') return [];
  const found: LabelDiscovery[] = [];
  const visit = (value: Json, path: readonly string[], outer: LabelDiscovery['namespaces']): void => {
    if (Array.isArray(value)) for (const item of value) visit(item, path, outer);
    const selector = selectorAt(path.at(-1) ?? '', value);
    if (selector) {
      const kind = SELECTED_KINDS.find(([place]) => place.test(`${ref.kind}/${path.join('.')}`))?.[1];
      // A selector that asks for no label says nothing about any one object.
      if (asksForLabel(selector, ['In', 'Exists']))
        found.push({ field: describePath(path), selector, kind, namespaces: outer });
    } else if (isObject(value)) {
      const namespaces = outer && widened(outer, value);
      for (const [key, inner] of entriesOf(value)) visit(inner, [...path, key], namespaces);
    }
  };
  const { metadata: _metadata, status: _status, ...content } = object;
  visit(content, [], ref.namespace === undefined ? undefined : [ref.namespace]);
  return found;
}

/** Checks whether a selector matches an object. The release's own objects may share the labels, but in doubt a stray stays. */
export function selects({ selector, kind, namespaces }: LabelDiscovery, ref: ObjectRef, labels: JsonObject): boolean {
  const isInReach = !namespaces || ref.namespace === undefined || namespaces.includes(ref.namespace);
  return isInReach && (kind ?? ref.kind) === ref.kind && matchesSelector(selector, labels);
}

/** Reads a `LabelSelector` under any key. Under a key named like one, it also reads a plain map or `a=b,c=d`. */
function selectorAt(key: string, value: Json): Json | undefined {
  if (dig(value, 'matchLabels') || dig(value, 'matchExpressions')) return value;
  if (!/selectors?$/i.test(key)) return undefined;
  if (typeof value === 'string') {
    const terms = value.split(',').map((term) => term.trim().split(/==?/));
    // To leave out a term of another form only makes it select more.
    return { matchLabels: Object.fromEntries(terms.filter((term) => term.length === 2 && !term[0]?.endsWith('!'))) };
  }
  const isPlain = isObject(value) && entriesOf(value).every(([, label]) => typeof label === 'string');
  return isPlain ? { matchLabels: value } : undefined;
}

/** Adds the namespaces that a map names beside its selectors. Those that it picks by their labels could be any. */
function widened(namespaces: readonly string[], map: JsonObject): LabelDiscovery['namespaces'] {
  const all = [...namespaces];
  for (const [key, value] of entriesOf(map)) {
    if (/namespaces?$/i.test(key)) all.push(...[value].flat().filter((name) => typeof name === 'string'));
    if (!/namespaceSelector$/i.test(key)) continue;
    const named = stringsAt(value, 'matchNames');
    if (named.length === 0 || dig(value, 'any') === true) return undefined;
    all.push(...named);
  }
  return all;
}
