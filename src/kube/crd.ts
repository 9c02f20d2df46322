import * as z from 'zod';
import { entriesOf, isObject, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { parseJson } from '../common/json-text.js';

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
const ANNOTATIONS = ['description', 'default', 'nullable'];
const LIMITS = [
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'enum',
];
/** The server's regular expressions have no lookaround, back references or \u escapes. */
const NOT_RE2 = /\(\?<?[=!]|\\[1-9ku]/;

export interface CrdColumn {
  readonly name: string;
  readonly type: string;
  readonly jsonPath: string;
  /** Above zero, the column shows only with `-o wide`. */
  readonly priority?: number;
}

interface CrdVersion {
  readonly name: string;
  /** Of the whole object. `apiVersion`, `kind` and `metadata` may be left out. */
  readonly schema: z.ZodType;
  readonly columns?: readonly CrdColumn[];
  readonly statusSubresource?: boolean;
  readonly deprecated?: boolean;
}

export interface CrdDefinition {
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: 'Cluster' | 'Namespaced';
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
  /** The first is the one that is stored. */
  readonly versions: readonly CrdVersion[];
}

/** Describes a column that `kubectl get` shows. */
export function column(name: string, jsonPath: string, type = 'string'): CrdColumn {
  return { name, type, jsonPath };
}

/** Describes a column that shows the status or the message of a condition. */
export function conditionColumn(name: string, condition: string, key: 'status' | 'message'): CrdColumn {
  return column(name, `.status.conditions[?(@.type=="${condition}")].${key}`);
}

export const AGE_COLUMN: CrdColumn = column('Age', '.metadata.creationTimestamp', 'date');

/** Builds a CustomResourceDefinition from zod schemas. */
export function crdOf({ group, kind, plural, scope, shortNames, categories, versions }: CrdDefinition): JsonObject {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        ...(shortNames && { shortNames: [...shortNames] }),
        ...(categories && { categories: [...categories] }),
      },
      scope,
      versions: versions.map(({ name, schema, columns, statusSubresource, deprecated }, i) => ({
        name,
        served: true,
        storage: i === 0,
        ...(deprecated && { deprecated }),
        ...(statusSubresource && { subresources: { status: {} } }),
        ...(columns && { additionalPrinterColumns: columns.map((column) => ({ ...column })) }),
        schema: { openAPIV3Schema: rootSchema(schema) },
      })),
    },
  };
}

function rootSchema(schema: z.ZodType): JsonObject {
  const openApi = z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input', unrepresentable: 'any' });
  const root = structural(parseJson(JSON.stringify(openApi)));
  // The server checks these three itself, and allows no schema for most of `metadata`.
  const standard = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  return { ...root, type: 'object', properties: { ...standard, ...objectAt(root, 'properties'), ...standard } };
}

/** Converts a schema to a structural one. It is never stricter than zod: what Kubernetes cannot express is not pruned. */
function structural(node: Json | undefined): JsonObject {
  const annotations = pick(node, (key) => ANNOTATIONS.includes(key) || key.startsWith('x-kubernetes-'));
  const branchTypes = listAt(node, 'anyOf').map((branch) => stringAt(branch, 'type'));
  if (branchTypes.sort().join() === 'integer,string') return { ...annotations, 'x-kubernetes-int-or-string': true };
  const type = stringAt(node, 'type');
  // Any other union has no type. Nor has a mixed enum, such as a mode that takes a bare `off`.
  if (type === undefined) return { ...annotations, [PRESERVE]: true };

  // zod bounds every integer at 2^53, which is only noise here.
  const limits = pick(
    node,
    (key, value) => LIMITS.includes(key) && !(typeof value === 'number' && Math.abs(value) === Number.MAX_SAFE_INTEGER),
  );
  const pattern = stringAt(node, 'pattern');
  return {
    type,
    ...annotations,
    ...limits,
    ...(pattern && !NOT_RE2.test(pattern) && { pattern }),
    ...(type === 'array' && { items: structural(objectAt(node, 'items')) }),
    ...(type === 'object' && isObject(node) && members(node)),
  };
}

function members(node: JsonObject): JsonObject {
  const properties = entriesOf(node.properties).map(([key, value]): [string, Json] => [key, structural(value)]);
  const rest = node.additionalProperties;
  if (properties.length === 0 && entriesOf(rest).length > 0) return { additionalProperties: structural(rest) };
  return {
    ...(properties.length > 0 && {
      properties: Object.fromEntries(properties),
      ...pick(node, (key) => key === 'required'),
    }),
    // A strict object keeps unknown keys too: pruned, a misspelt one would silently change what the object means.
    ...(rest !== undefined && { [PRESERVE]: true }),
  };
}

function pick(node: Json | undefined, wanted: (key: string, value: Json) => boolean): JsonObject {
  return Object.fromEntries(entriesOf(node).filter(([key, value]) => wanted(key, value)));
}
