import type { FieldPath, ItemStep } from '../../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, listAt, stringAt } from '../../common/json.js';

/** Something that the chart's CRD has, and the live one lacks. */
interface CrdGap {
  readonly path: FieldPath;
  readonly expected: Json;
  readonly actual?: Json;
}

type Check = (declared: Json, live: Json, path: FieldPath) => CrdGap[];
type Checks = Readonly<Record<string, Check>>;

/** Shortens a schema, which can be long, to the scalar fields that describe it. */
function outline(value: Json): Json {
  if (Array.isArray(value)) return value.map(outline);
  if (!isObject(value)) return value;
  return Object.fromEntries(entriesOf(value).filter(([key, one]) => typeof one !== 'object' && key !== 'description'));
}

const unless =
  (holds: (declared: Json, live: Json) => boolean): Check =>
  (declared, live, path) =>
    holds(declared, live) ? [] : [{ path, expected: outline(declared), actual: outline(live) }];

const same = unless(equal);
const present: Check = () => [];
const switchedOn = unless((declared, live) => declared !== true || live === true);
const atLeast = unless((declared, live) => Number(live) >= Number(declared));
const atMost = unless((declared, live) => Number(live) <= Number(declared));

/** Checks for a value that the server does not store, or that asks for nothing. */
function isBlank(value: Json): boolean {
  if (value === null || value === false || value === '') return true;
  return typeof value === 'object' && Object.keys(value).length === 0;
}

function under(key: string, check: Check, declared: Json, live: Json, path: FieldPath): CrdGap[] {
  const found = field(live, key) ?? null;
  return found === null
    ? [{ path: [...path, key], expected: outline(declared) }]
    : check(declared, found, [...path, key]);
}

/** Checks only the named fields, since the server drops those that it does not know. */
const fields =
  (checks: Checks): Check =>
  (declared, live, path) =>
    entriesOf(declared).flatMap(([key, value]) => {
      const check = Object.hasOwn(checks, key) ? checks[key] : undefined;
      return check && !isBlank(value) ? under(key, check, value, live, path) : [];
    });

const eachKey =
  (check: Check): Check =>
  (declared, live, path) =>
    entriesOf(declared).flatMap(([key, value]) => (value === null ? [] : under(key, check, value, live, path)));

/** Checks items in any order. They are matched by the field `by`, or else by their value. */
const eachItem =
  (by?: string, check: Check = present): Check =>
  (declared, live, path) => {
    const identity = (item: Json): Json => (by ? (field(item, by) ?? null) : item);
    const liveItems = listAt(live);
    return listAt(declared).flatMap((item, declaredIndex) => {
      const index = liveItems.findIndex((other) => equal(identity(other), identity(item)));
      const found = liveItems[index];
      const key = by ? { [by]: identity(item) } : undefined;
      const position = found === undefined ? { index: liveItems.length, item } : { index, item: found };
      const step: ItemStep = { ...position, key, declaredIndex, present: found !== undefined };
      return found === undefined
        ? [{ path: [...path, step], expected: outline(item) }]
        : check(item, found, [...path, step]);
    });
  };

const schema: Check = (declared, live, path) => (isObject(declared) ? schemaFields(declared, live, path) : []);
const schemaFields = fields({
  type: same,
  properties: eachKey(schema),
  items: schema,
  additionalProperties: schema,
  enum: eachItem(),
  required: eachItem(),
  default: present,
  pattern: present,
  nullable: switchedOn,
  maximum: atLeast,
  maxLength: atLeast,
  maxItems: atLeast,
  minimum: atMost,
  minLength: atMost,
  minItems: atMost,
  'x-kubernetes-preserve-unknown-fields': switchedOn,
  'x-kubernetes-int-or-string': switchedOn,
  'x-kubernetes-validations': eachItem('rule'),
});

const subresources: Check = (declared, live, path) =>
  ['status', 'scale'].flatMap((key) => {
    const value = field(declared, key) ?? null;
    return value === null ? [] : under(key, present, value, live, path);
  });

const spec = fields({
  scope: same,
  names: fields({ kind: same, shortNames: eachItem(), categories: eachItem() }),
  versions: eachItem(
    'name',
    fields({
      served: switchedOn,
      schema: fields({ openAPIV3Schema: schema }),
      subresources,
      additionalPrinterColumns: eachItem('name'),
      selectableFields: eachItem('jsonPath'),
    }),
  ),
});

/**
 * Returns what the chart's CRD has and the live one lacks. CRDs are upgraded separately and shared between releases, so
 * one that has more, allows more or has other descriptions is fine. So are its metadata, storage version and
 * conversion, which operators set.
 */
export function gapsIn(declared: JsonObject, live: JsonObject): CrdGap[] {
  // A v1beta1 CRD has its fields at other paths.
  if (stringAt(declared, 'apiVersion') !== stringAt(live, 'apiVersion')) return [];
  const served = listAt(declared, 'spec', 'versions').filter((version) => field(version, 'served') !== false);
  const wanted = { ...(isObject(declared.spec) && declared.spec), versions: served };
  return spec(wanted, live.spec ?? null, ['spec']);
}
