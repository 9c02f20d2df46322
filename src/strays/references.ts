// Finds the fields in which one object refers to another. No schema says which strings are references, so this goes by
// the API's conventions. In doubt a string counts as one, which at worst leaves a stray to be deleted by hand.

import { describePath } from '../common/field-path.js';
import { entriesOf, isObject, type Json, type JsonObject, objectAt, stringAt, stringsAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { groupKind, groupOf, isSecret, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { isCustom } from '../drift/special-kinds.js';

/** Labels and annotations in which tools describe an object itself. */
const SELF_DESCRIPTIONS = [
  ...['kubectl.kubernetes.io/*', 'kubernetes.io/change-cause', 'kubernetes.io/description', 'app.kubernetes.io/*'],
  ...['helm.sh/*', 'meta.helm.sh/*', 'helm.toolkit.fluxcd.io/*', 'keelson.dev/*'],
];
const DATA = ['Secret', 'ConfigMap'];
const ADDRESSABLE_KINDS = ['Service', 'ServiceAccount'];
const WORKLOAD = /^(Deployment|StatefulSet|DaemonSet|ReplicaSet)\.apps$|^(Cron)?Job\.batch$|^Pod$/;
/** These act on others, and little has a reason to name them. Their names are often those of what they act on. */
const SELDOM_NAMED = /^(NetworkPolicy|Ingress|PodDisruptionBudget|HorizontalPodAutoscaler|(Cluster)?RoleBinding)$/;
/** The fields of built-in kinds that do not say which kind they name. */
const OTHER_FIELD_NAMES: Readonly<Record<string, RegExp>> = {
  Service: /^subdomain$/,
  CSIDriver: /^(driver|provisioner)$/,
  ValidatingAdmissionPolicy: /^policy$/,
  MutatingAdmissionPolicy: /^policy$/,
};
const NAMESPACE_NAME = /^[a-z0-9-]+$/;
const PASSWORD_KEY = /(pass(word|wd)?|token)$/i;
const HOST_SETTING = /host|addr|server|url|uri|endpoint|service|upstream|backend/i;

/** A string in an object, which may name another object. */
interface Mention {
  readonly text: string;
  /** The keys that lead to it. The items of a list have the path of the list. */
  readonly path: readonly string[];
  /** The maps that it lies in, the nearest first. The object itself is not among them. */
  readonly holders: readonly JsonObject[];
}

/** Returns the field in which an object refers to each of `targets`, by the target's key. */
export function referencesIn(object: JsonObject, targets: readonly ObjectRef[]): Map<string, string> {
  const user = refOf(object);
  const found = new Map<string, string>();
  // A DriftReport and the Secrets of the journal list the strays themselves.
  const isJournal = isSecret(user) && stringAt(object, 'type')?.startsWith('keelson.dev/');
  if (groupOf(user.apiVersion) === 'keelson.dev' || isJournal) return found;
  for (const mention of mentionsIn(object, (text) => targets.some(({ name }) => text.includes(name)))) {
    for (const target of targets.filter(({ name }) => mention.text.includes(name))) {
      const key = objectKey(target);
      if (!found.has(key) && refersTo(user, mention, target)) found.set(key, describePath(mention.path));
    }
  }
  found.delete(objectKey(user));
  return found;
}

function refersTo(user: ObjectRef, mention: Mention, target: ObjectRef): boolean {
  // A password can equal a name by chance, and the reason would then give it away.
  if (isSecret(user) && mention.text === target.name && PASSWORD_KEY.test(mention.path.at(-1) ?? '')) return false;
  const isOpen = isCustom(user) || isFreeText(user, mention);
  if ((isOpen || mention.path[0] === 'subjects') && isQualifiedName(mention.text, target)) return true;
  if (!canReach(user, mention, target)) return false;
  if (isTypedReference(mention, target)) return true;
  if (!isOpen) return false;
  if (DATA.includes(groupKind(target))) return hasWord(mention.text, target.name);
  if (groupKind(target) === 'Service' && isHostName(mention, target.name)) return true;
  return isCustom(user) ? isUntypedReference(mention, target) : isCustom(target) && hasWord(mention.text, target.name);
}

/** Returns the wanted strings of an object. In a custom resource, keys and the status count too. */
function mentionsIn(object: JsonObject, isWanted: (text: string) => boolean): Mention[] {
  const custom = isCustom(refOf(object));
  const found: Mention[] = [];
  const visit = (value: Json, path: readonly string[], holders: readonly JsonObject[]): void => {
    if (typeof value === 'string' && isWanted(value)) found.push({ text: value, path, holders });
    if (Array.isArray(value)) for (const item of value) visit(item, path, holders);
    if (!isObject(value)) return;
    const inner = [value, ...holders];
    for (const [key, item] of entriesOf(value)) {
      if (/^(labels|annotations)$/.test(path.at(-1) ?? '') && matchesAnyGlob(SELF_DESCRIPTIONS, key)) continue;
      if (custom && isWanted(key)) found.push({ text: key, path, holders: [] });
      visit(item, [...path, key], inner);
    }
  };
  const { apiVersion: _version, kind: _kind, metadata, status, ...content } = object;
  visit(objectAt(metadata, 'annotations'), ['metadata', 'annotations'], []);
  const decoded = (data: Json): Json =>
    Object.fromEntries(entriesOf(data).map(([key, text]) => [key, Buffer.from(String(text), 'base64').toString()]));
  for (const [key, value] of entriesOf(content))
    visit(key === 'data' && isSecret(refOf(object)) ? decoded(value) : value, [key], []);
  if (custom) {
    visit(status ?? null, ['status'], []);
    visit(objectAt(metadata, 'labels'), ['metadata', 'labels'], []);
    // Many operators look for the Secret that has the name of their resource.
    visit(stringAt(metadata, 'name') ?? '', ['metadata', 'name'], []);
  }
  return found;
}

/** Checks whether objects in other namespaces, or in none, can use an object of this kind. */
export function isUsableFromOtherNamespaces(ref: ObjectRef): boolean {
  return [...DATA, ...ADDRESSABLE_KINDS].includes(groupKind(ref)) || isCustom(ref);
}

/** Checks for the parts of built-in objects that Kubernetes passes on to other programs. */
function isFreeText(user: ObjectRef, { path }: Mention): boolean {
  return (
    path.includes('annotations') ||
    /(^|\.)(args|command|env\.value|externalName|clientConfig\.url)$/.test(path.join('.')) ||
    (DATA.includes(groupKind(user)) && path[0] !== 'metadata')
  );
}

/** Checks for `namespace/name`, a Service's DNS name, a ServiceAccount's user name, or Traefik's `namespace-name@`. */
function isQualifiedName(text: string, target: ObjectRef): boolean {
  const { namespace, name, kind } = target;
  if (namespace === undefined || !isUsableFromOtherNamespaces(target)) return false;
  const forms = [
    `${namespace}/${name}`,
    ...(kind === 'Service' ? [`${name}.${namespace}`] : []),
    ...(kind === 'ServiceAccount' ? [`serviceaccount:${namespace}:${name}`] : []),
    ...(isCustom(target) ? [`${namespace}-${name}@kubernetescrd`] : []),
  ];
  return forms.some((form) => hasWord(text, form));
}

/** Checks whether a bare name in this field could mean an object in the target's namespace. */
function canReach(user: ObjectRef, { holders, path }: Mention, target: ObjectRef): boolean {
  if (target.namespace === undefined) return true;
  const isNear = user.namespace === target.namespace;
  if (isNear && isCustom(user) && DATA.includes(groupKind(target))) return true;
  const stated = stringAt(holders[0], 'namespace') ?? '';
  if (path.at(-1) === 'name' && NAMESPACE_NAME.test(stated)) return stated === target.namespace;
  // A ClusterIssuer, for one, reads its Secrets from a namespace that only its controller knows.
  if (isNear || user.namespace === undefined) return true;
  return holders.some((holder) =>
    entriesOf(holder).some(([key, value]) => /namespace$/i.test(key) && value === target.namespace),
  );
}

/** Checks for a name whose kind is stated beside it or by its field, as in `secretName` or `configMapKeyRef.name`. */
function isTypedReference(mention: Mention, target: ObjectRef): boolean {
  const { text, path, holders } = mention;
  const kind = target.kind.toLowerCase();
  if (text !== target.name) return false;
  if (path.at(-1) === 'resourceNames') {
    const plurals = [kind, `${kind}s`, `${kind}es`, kind.replace(/y$/, 'ies')];
    return stringsAt(holders[0], 'resources').some((one) => one === '*' || plurals.includes(one.split('/')[0] ?? ''));
  }
  const stated = statedKind(mention);
  if (stated !== undefined) return stated === target.kind;
  const word = fieldName(mention).replace(/(key)?(ref|reference)?(name)?s?$/, '');
  // The kind of an admission policy's parameters is stated in another object.
  if (word === 'param' || word.endsWith(kind.replace(/s$/, '')) || word.endsWith(kind)) return true;
  return !isCustom(target) && OTHER_FIELD_NAMES[target.kind]?.test(word) === true;
}

/** Checks for a name in a custom resource whose kind is implied, as in `backendRefs` or `scaleTargetRef`. */
function isUntypedReference(mention: Mention, target: ObjectRef): boolean {
  const { text, path } = mention;
  if (path.includes('annotations')) return isCustom(target) && hasWord(text, target.name);
  const isLabel = path.some((key) => /(labels|selector)$/i.test(key));
  if (text !== target.name || path[0] === 'metadata' || isLabel || statedKind(mention) !== undefined) return false;
  if (WORKLOAD.test(groupKind(target))) return /ref|target|workload/.test(fieldName(mention));
  return isCustom(target) || !SELDOM_NAMED.test(target.kind);
}

function isHostName(mention: Mention, name: string): boolean {
  const { text, path, holders } = mention;
  const host = name.replace(/[^a-z0-9-]/g, '\\$&');
  if (new RegExp(`(//|@)${host}(?![a-z0-9-])|(?<![a-z0-9-])${host}:\\d`).test(text)) return true;
  if (path.at(-1) === 'value' && HOST_SETTING.test(stringAt(holders[0], 'name') ?? '')) return hasWord(text, name);
  if (HOST_SETTING.test(path.at(-1) ?? '') && text === name) return true;
  // A flag, or a line of a configuration file.
  return text.split('\n').some((line) => line !== name && hasWord(line, name) && HOST_SETTING.test(line));
}

function statedKind({ path, holders }: Mention): string | undefined {
  return path.at(-1) === 'name' ? stringAt(holders[0], 'kind') || undefined : undefined;
}

/** Returns the field's name in lower case, without punctuation. For a plain `name` it is that of the field above. */
function fieldName({ path }: Mention): string {
  return (path.at(path.at(-1) === 'name' ? -2 : -1) ?? '').toLowerCase().replace(/[^a-z0-9]/g, '');
}

/** Checks whether `word` is in `text`, and is not just a part of a longer name there. */
function hasWord(text: string, word: string): boolean {
  const isPartOfName = (character = ''): boolean => /[A-Za-z0-9-]/.test(character);
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1))
    if (!isPartOfName(text[at - 1]) && !isPartOfName(text[at + word.length])) return true;
  return false;
}
