// Builds the `webhooks` of the registration, and allows for what a managed cluster does to them: AKS adds to their
// selectors, and GKE Autopilot refuses some of their rules. This file is pure.

import { equal, type Json, type JsonObject, listAt, objectAt, stringAt, stringsAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { groupOf, versionOf } from '../common/object.js';
import { OPT_OUT_KEYS } from '../drift/bookkeeping.js';
import { writersOf } from '../drift/managed-fields.js';
import { isPersonsTool, KEELSON_MANAGER } from '../drift/managers.js';
import { isCustom } from '../drift/special-kinds.js';
import { HELM_SELECTOR } from '../helm/manifest.js';
import { STORAGE } from '../helm/storage.js';
import { builtIn, CRDS, EVENTS, LEASES, NAMESPACES, PODS, type Resource } from '../kube/resource.js';
import { BUILT_IN_SHARED_FIELDS } from '../policy/shared-fields.js';

/** How long a frozen Keelson delays a write. */
export const TIMEOUT_SECONDS = 3;
export const PROBE_LABEL = 'keelson.dev/admission-probe';
/** Leaders lose their Leases, and Events pile up, if these writes wait for a webhook. */
const NEVER_DELAYED = [LEASES, EVENTS, { ...EVENTS, apiVersion: 'events.k8s.io/v1' }];
/** To delete one of these deletes other objects too. */
export const HOLDERS = [NAMESPACES, CRDS];
/** Not every account of kube-system: people log in to dashboards with some. */
const KUBERNETES_USERS = [
  'apiserver|kube-controller-manager|kube-scheduler|node:.*',
  'serviceaccount:kube-system:.*-(controller|collector|autoscaler|binder|cleaner|signer|publisher)',
].join('|');
const IS_KUBERNETES = `request.userInfo.username.matches('^system:(${KUBERNETES_USERS})$')`;
/** A heal must not wait for this process to answer itself, nor for another shard. */
const IS_KEELSON = `has(request.options) && has(request.options.fieldManager) && request.options.fieldManager == '${KEELSON_MANAGER}'`;
const HAS_OPT_OUT_KEY = ['labels', 'annotations']
  .map((section) => `object.metadata.${section}`)
  .map((map) => `(has(${map}) && ${JSON.stringify(OPT_OUT_KEYS)}.exists(key, key in ${map}))`)
  .join(' || ');
/** Helm also updates a record to say how a run has ended, which need not wait for the webhook. */
const BEGINS_A_RUN =
  "request.operation != 'UPDATE' || (has(object.metadata.labels) && 'status' in object.metadata.labels && object.metadata.labels.status.startsWith('uninstall'))";
const IS_UNINSTALL_HOOK =
  "has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations && object.metadata.annotations['helm.sh/hook'].contains('-delete')";
const JOBS = builtIn('batch/v1', 'Job');
/** The kinds of Kubernetes itself that have a `scale` subresource. Any custom resource may have one. */
const SCALABLE = ['deployments', 'replicasets', 'replicationcontrollers', 'statefulsets'];
const PROBE_ENTRY = 'probe.keelson.dev';
const AKS = BUILT_IN_SHARED_FIELDS.find(({ name }) => name === 'aks-selectors');
const EXCLUDING = ['NotIn', 'DoesNotExist'];

/** Which writes can make drift. */
interface Coverage {
  readonly resources: readonly Resource[];
  /** Undefined for all. */
  readonly namespaces: readonly string[] | undefined;
}

const isAmong = (list: readonly Resource[], { apiVersion, plural }: Resource): boolean =>
  list.some((one) => one.plural === plural && groupOf(one.apiVersion) === groupOf(apiVersion));

function ruleFor({ apiVersion, plural }: Resource, operations: string[]): JsonObject {
  return { apiGroups: [groupOf(apiVersion)], apiVersions: [versionOf(apiVersion)], resources: [plural], operations };
}

/** Returns the `webhooks` of the registration. No write matches two of them, and equal coverage gives equal entries. */
export function webhooksFor(
  { resources, namespaces }: Coverage,
  clientConfig: JsonObject,
  probe: string,
): JsonObject[] {
  const common = {
    clientConfig,
    admissionReviewVersions: ['v1'],
    failurePolicy: 'Ignore',
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds: TIMEOUT_SECONDS,
    // A write in another version of a kind arrives in the one that the release declares.
    matchPolicy: 'Equivalent',
    namespaceSelector: namespaces && {
      matchExpressions: [
        { key: 'kubernetes.io/metadata.name', operator: 'In', values: [...new Set(namespaces)].sort() },
      ],
    },
  };
  // A server too old for conditions drops them, and the verdict passes these writes too.
  const judged = {
    ...common,
    matchConditions: [{ name: 'not-kubernetes-or-keelson', expression: `!(${IS_KUBERNETES} || ${IS_KEELSON})` }],
  };
  const kinds = [...new Map(resources.map((one) => [`${one.apiVersion}/${one.plural}`, one]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, one]) => (isAmong(NEVER_DELAYED, one) ? [] : one));
  const [key = '', helm = ''] = HELM_SELECTOR.split('=');
  return [
    {
      ...judged,
      name: 'drift.keelson.dev',
      objectSelector: { matchLabels: { [key]: helm } },
      rules: kinds.map((one) => ruleFor(one, ['CREATE', 'UPDATE', ...(isAmong(HOLDERS, one) ? [] : ['DELETE'])])),
    },
    // An object that is made by hand seldom has Helm's label.
    {
      ...judged,
      name: 'opt-out.keelson.dev',
      objectSelector: { matchExpressions: [{ key, operator: 'NotIn', values: [helm] }] },
      matchConditions: [...judged.matchConditions, { name: 'has-an-opt-out-key', expression: HAS_OPT_OUT_KEY }],
      rules: kinds.map((one) => ruleFor(one, ['CREATE'])),
    },
    // A Scale has no labels, and what holds a release's objects need not be Helm's. GKE Autopilot refuses wildcards.
    {
      ...judged,
      name: 'scale.keelson.dev',
      rules: kinds
        .filter((one) => isCustom(one) || SCALABLE.includes(one.plural))
        .map((one) => ruleFor({ ...one, plural: `${one.plural}/scale` }, ['UPDATE'])),
    },
    { ...judged, name: 'cascade.keelson.dev', rules: HOLDERS.map((one) => ruleFor(one, ['DELETE'])) },
    {
      ...judged,
      name: 'helm.keelson.dev',
      objectSelector: { matchLabels: { owner: 'helm' } },
      matchConditions: [...judged.matchConditions, { name: 'begins-a-run', expression: BEGINS_A_RUN }],
      rules: Object.values(STORAGE).map((one) => ruleFor(one, ['CREATE', 'UPDATE', 'DELETE'])),
    },
    // A refused uninstall goes on, and its hooks could delete data.
    {
      ...judged,
      name: 'uninstall-hook.keelson.dev',
      matchConditions: [...judged.matchConditions, { name: 'is-an-uninstall-hook', expression: IS_UNINSTALL_HOOK }],
      rules: [JOBS, PODS].map((one) => ruleFor(one, ['CREATE'])),
    },
    {
      ...common,
      name: PROBE_ENTRY,
      objectSelector: { matchLabels: { [PROBE_LABEL]: probe } },
      rules: [ruleFor(EVENTS, ['CREATE'])],
    },
  ];
}

/** Returns the id that the probe's entry selects, which identifies the process that wrote the registration. */
export function probeIdIn(configuration: JsonObject | undefined): string | undefined {
  const entry = listAt(configuration, 'webhooks').find((one) => stringAt(one, 'name') === PROBE_ENTRY);
  return stringAt(entry, 'objectSelector', 'matchLabels', PROBE_LABEL);
}

const expressionsOf = (entry: Json | undefined): Json[] => listAt(entry, 'namespaceSelector', 'matchExpressions');

function entryLike(entry: Json, configuration: JsonObject | undefined): Json | undefined {
  return listAt(configuration, 'webhooks').find((one) => stringAt(one, 'name') === stringAt(entry, 'name'));
}

function withExpressions(entry: Json, matchExpressions: Json[]): JsonObject {
  return { ...objectAt(entry), namespaceSelector: { ...objectAt(entry, 'namespaceSelector'), matchExpressions } };
}

/** Returns the expressions that keep one entry out of a platform's namespaces. `stored` is Keelson's last write. */
function platformsExpressions(entry: Json, live: JsonObject | undefined, stored: JsonObject | undefined): Json[] {
  const selector = ['f:webhooks', `k:${JSON.stringify({ name: stringAt(entry, 'name') })}`, 'f:namespaceSelector'];
  // A selector has one manager, which is whoever changed any part of it last.
  const manager = writersOf(live ?? {}).find(({ fields }) => fields.touches(selector))?.manager ?? '';
  const known = expressionsOf(entryLike(entry, stored));
  return expressionsOf(entryLike(entry, live)).filter(
    (expression) =>
      EXCLUDING.includes(stringAt(expression, 'operator') ?? '') &&
      (matchesAnyGlob(AKS?.managers ?? [], manager) ||
        known.some((one) => equal(one, expression)) ||
        (!isPersonsTool(manager) && matchesAnyGlob(AKS?.keys ?? [], stringAt(expression, 'key') ?? ''))),
  );
}

/** Returns the entries, each with the expressions that the platform has added to it in `live`. */
export function withPlatformsExpressions(
  entries: readonly JsonObject[],
  live: JsonObject | undefined,
  stored: JsonObject | undefined,
): JsonObject[] {
  return entries.map((entry) =>
    withExpressions(entry, [...expressionsOf(entry), ...platformsExpressions(entry, live, stored)]),
  );
}

/** Checks whether the entries of `live` are those that were stored, apart from expressions that the platform has added. */
export function hasSameEntries(live: JsonObject | undefined, stored: JsonObject): boolean {
  const ownPart = (configuration: JsonObject | undefined): Json[] =>
    listAt(configuration, 'webhooks').map((entry) => {
      const added = platformsExpressions(entry, live, stored);
      const own = expressionsOf(entry).filter((one) => !added.some((other) => equal(one, other)));
      return withExpressions(entry, own);
    });
  return equal(ownPart(live), ownPart(stored));
}

/** Names a rule's resource as kubectl does: `persistentvolumes`, `deployments.apps`, `deployments.apps/scale`. */
function resourceOf(rule: Json): string {
  const [[group], [resource = '']] = [stringsAt(rule, 'apiGroups'), stringsAt(rule, 'resources')];
  return group ? resource.replace(/(?=\/)|$/, `.${group}`) : resource;
}

/** Removes the rules for these resources. The probe keeps its rule, since readiness depends on it. */
export function withoutResources(entries: readonly JsonObject[], resources: readonly string[]): JsonObject[] {
  return entries.map((entry) =>
    entry.name === PROBE_ENTRY
      ? entry
      : { ...entry, rules: listAt(entry, 'rules').filter((rule) => !resources.includes(resourceOf(rule))) },
  );
}

/**
 * Finds the resources because of which the server refuses the entries, or none if it has another reason. It bisects
 * them with dry runs, because each platform and policy words its refusal in its own way.
 */
export async function refusedResources(
  entries: readonly JsonObject[],
  accepts: (entries: JsonObject[]) => Promise<boolean>,
): Promise<string[]> {
  const rules = entries.filter(({ name }) => name !== PROBE_ENTRY).flatMap((entry) => listAt(entry, 'rules'));
  const all = [...new Set(rules.map(resourceOf))];
  const acceptsOnly = (some: readonly string[]): Promise<boolean> => {
    const others = all.filter((one) => !some.includes(one));
    return accepts(withoutResources(entries, others));
  };
  const refusedAmong = async (some: readonly string[]): Promise<string[]> => {
    if (await acceptsOnly(some)) return [];
    if (some.length <= 1) return [...some];
    const half = some.length >> 1;
    return [...(await refusedAmong(some.slice(0, half))), ...(await refusedAmong(some.slice(half)))];
  };
  return (await acceptsOnly([])) ? refusedAmong(all) : [];
}
