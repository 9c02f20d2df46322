// Judges one whole pod: whether a person has edited it or its ReplicaSet, and whether it is being debugged. This file is pure.

import { describePath, type FieldPath, keysOf, type Step } from '../common/field-path.js';
import {
  dig,
  entriesOf,
  equal,
  field,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  stringAt,
} from '../common/json.js';
import { parseJson } from '../common/json-text.js';
import { matchesSelector } from '../common/matching.js';
import { createdAtOf, refOf } from '../common/object.js';
import { parseQuantity } from '../common/units.js';
import { templateHashOf } from '../drift/health/pod.js';
import { type Writer, writersOf } from '../drift/managed-fields.js';
import { type Risk, riskOf } from '../drift/risk/risk.js';
import { Cursor, UNKNOWN_SCHEMA } from '../drift/schema.js';
import { isEmpty } from '../drift/spelling.js';
import type { PodReport } from '../report/report.js';
import { DEBUG_SUBRESOURCE, debugContainersOf } from './facts.js';

const NAMED_FIELDS = 3;

/** What is wrong with a pod. Its `reason` names fields and objects, and quotes no value. */
export interface Verdict extends Pick<PodReport, 'finding' | 'reason' | 'by' | 'at' | 'risk'> {
  /** Why an eviction would not help. */
  readonly obstacle?: string;
}

/** What the release and its policies say of a workload's pods. */
export interface PodRules {
  /** The workload as the release declares it. */
  readonly declared: JsonObject;
  /** The same for each revision in force. After a failed upgrade, a pod may rightly run any of them. */
  readonly inForce: readonly JsonObject[];
  isPerson(manager: string): boolean;
  /** `path` begins at the pod. */
  isIgnored(path: FieldPath, manager: string): boolean;
}

/** A field that a person has set, and that is not as in the release's template. */
interface PodEdit {
  readonly writer: Writer;
  readonly keys: readonly string[];
  readonly path: FieldPath;
  readonly expected: Json | undefined;
  readonly actual: Json | undefined;
}

/** Judges the direct edits of a pod. Only the fields that a person wrote are compared, so webhooks' changes never count. */
export function judgeEdits(pod: JsonObject, isOrphan: boolean, rules: PodRules): Verdict | undefined {
  const isOfPod = ([top, section]: readonly string[]): boolean => top === 'f:spec' || section === 'f:labels';
  const edits = writersOf(pod)
    .filter(({ subresource }) => subresource === '' || subresource === 'resize')
    .flatMap((writer) => editsBy(writer, leavesOf(writer).filter(isOfPod), pod, rules));
  const labels = objectAt(pod, 'metadata', 'labels');
  // A pod that still matches has only lost its controller, and the next one adopts it.
  const hasLeftWorkload =
    isOrphan && !(templateHashOf(pod) && matchesSelector(dig(rules.declared, 'spec', 'selector'), labels));
  if (edits.length === 0 && !hasLeftWorkload) return undefined;
  const reasons = [
    edits.length > 0 && `it was changed in ${describeFields(edits)}`,
    hasLeftWorkload && 'its labels no longer match its workload, so no controller owns it',
  ];
  return verdictOn(edits, reasons.filter(Boolean).join('; '), pod, rules);
}

/** Judges whether a pod has what a person has written into the template of its ReplicaSet. */
export function judgeReplicaSet(pod: JsonObject, replicaSet: JsonObject, rules: PodRules): Verdict | undefined {
  const template = objectAt(replicaSet, 'spec', 'template');
  const inTemplate = writersOf(replicaSet).map((writer) => ({
    writer,
    fields: leavesOf(writer).flatMap(([top, section, ...keys]) =>
      top === 'f:spec' && section === 'f:template' ? [keys] : [],
    ),
  }));
  // An older pod can differ from the release in the same field, because of a webhook.
  const isInherited = ({ writer, keys, actual }: PodEdit): boolean =>
    createdAtOf(pod) > writer.writtenAt || equal(actual, resolve(template, keys).value);
  const edits = inTemplate.flatMap(({ writer, fields }) => editsBy(writer, fields, pod, rules)).filter(isInherited);
  if (edits.length === 0) return undefined;
  const { name } = refOf(replicaSet);
  const isStillEdited = inTemplate.some(({ writer, fields }) => editsBy(writer, fields, template, rules).length > 0);
  return {
    ...verdictOn(
      edits,
      `it comes from the ReplicaSet ${name}, which was changed in ${describeFields(edits)}`,
      pod,
      rules,
    ),
    obstacle: isStillEdited
      ? `The ReplicaSet ${name} would make the same pod again. Let the workload roll out, which replaces that ReplicaSet.`
      : undefined,
  };
}

/** Judges the ephemeral containers of a pod that have not ended. */
export function judgeDebugging(pod: JsonObject, { declared }: PodRules): Verdict | undefined {
  const containers = debugContainersOf(pod);
  if (containers.length === 0) return undefined;
  const names = containers.map((one) => stringAt(one, 'name')).join(', ');
  const writer = latest(writersOf(pod).filter(({ subresource }) => subresource === DEBUG_SUBRESOURCE));
  const live = { ...pod, spec: { ...objectAt(pod, 'spec'), ephemeralContainers: containers } };
  return {
    finding: 'debugged',
    reason:
      containers.length > 1 ? `it has the ephemeral containers ${names}` : `it has the ephemeral container ${names}`,
    by: writer?.manager,
    at: writer?.time,
    risk: riskAt(['spec', 'ephemeralContainers'], { expected: undefined, actual: containers }, declared, live),
  };
}

function verdictOn(edits: readonly PodEdit[], reason: string, pod: JsonObject, { declared }: PodRules): Verdict {
  const writer = latest(edits.map((edit) => edit.writer));
  const risks = new Set(edits.flatMap((edit) => riskAt(keysOf(edit.path), edit, declared, pod)?.reason ?? []));
  const risk: Risk | undefined = risks.size > 0 ? { level: 'high', reason: [...risks].join('; ') } : undefined;
  return { finding: 'edited', reason, by: writer?.manager, at: writer?.time, risk };
}

function editsBy(writer: Writer, fields: readonly (readonly string[])[], pod: JsonObject, rules: PodRules): PodEdit[] {
  if (!rules.isPerson(writer.manager)) return [];
  return fields.flatMap((keys) => {
    const { path, value: actual } = resolve(pod, keys);
    const valueIn = (workload: JsonObject): Json | undefined =>
      resolve(objectAt(workload, 'spec', 'template'), keys).value;
    const isDeclared = rules.inForce.some((workload) => isSame(valueIn(workload), actual, path));
    const counts = !isDeclared && !rules.isIgnored(path, writer.manager);
    return counts ? { writer, keys, path, expected: valueIn(rules.declared), actual } : [];
  });
}

function isSame(expected: Json | undefined, actual: Json | undefined, path: FieldPath): boolean {
  if (equal(expected, actual) || [expected, actual].every((value) => value === undefined || isEmpty(value)))
    return true;
  const [one, other] = [expected, actual].map((value) => parseQuantity(String(value)));
  return path.includes('resources') && one !== undefined && one === other;
}

/** Returns the fields that a client manages, without the maps and list items that hold them. */
function leavesOf({ fields }: Writer): (readonly string[])[] {
  const members = [...fields.members()];
  return members.filter((keys, index) => !equal([...keys], members[index + 1]?.slice(0, keys.length)));
}

/** Follows the keys of `managedFields` into a pod or a pod template. */
function resolve(root: JsonObject, keys: readonly string[]): { path: FieldPath; value: Json | undefined } {
  const path: Step[] = [];
  let value: Json | undefined = root;
  for (const step of keys) {
    if (step.startsWith('f:')) {
      path.push(step.slice(2));
      value = field(value, step.slice(2));
      continue;
    }
    const wanted = parseJson(step.slice(2));
    const key = step.startsWith('k:') ? objectAt(wanted) : undefined;
    // A key may hold a default, such as a port's protocol, that the release leaves out.
    const isWanted = (item: Json): boolean =>
      key ? entriesOf(key).every(([name, part]) => equal(field(item, name) ?? part, part)) : equal(item, wanted);
    const items = listAt(value);
    const index = items.findIndex(isWanted);
    value = items[index];
    path.push({ index: index < 0 ? items.length : index, present: index >= 0, key, item: value ?? wanted });
  }
  return { path, value };
}

function riskAt(
  names: readonly string[],
  { expected, actual }: Pick<PodEdit, 'expected' | 'actual'>,
  workload: JsonObject,
  pod: JsonObject,
): Risk | undefined {
  const at = names.reduce((cursor, name) => cursor.field(name), Cursor.root(UNKNOWN_SCHEMA));
  const type = expected === undefined ? 'added' : 'changed';
  return riskOf({ type, at, expected, actual, declaredDepth: 0 }, objectAt(workload, 'spec', 'template'), pod);
}

function latest(writers: readonly Writer[]): Writer | undefined {
  return writers.toSorted((a, b) => a.writtenAt - b.writtenAt).at(-1);
}

function describeFields(edits: readonly PodEdit[]): string {
  const fields = [...new Set(edits.map(({ path }) => describePath(path)))];
  const more = fields.length > NAMED_FIELDS ? ` and ${fields.length - NAMED_FIELDS} more` : '';
  return `${fields.slice(0, NAMED_FIELDS).join(', ')}${more}`;
}
