import type { FieldPath, ItemStep } from '../../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, listAt, stringAt } from '../../common/json.js';

/** Something that the chart's CRD has, and the live one lacks. */
export interface CrdGap {
  readonly path: FieldPath;
  readonly expected: Json;
  readonly actual?: Json;
}

type Check = (shipped: Json, live: Json, path: FieldPath) => CrdGap[];
type Checks = Readonly<Record<string, Check>>;

/** A schema can be long, and its plain values tell what it is. */
function outline(value: Json): Json {
  if (Array.isArray(value)) return value.map(outline);
  if (!isObject(value)) return value;
  return Object.fromEntries(entriesOf(value).filter(([key, one]) => typeof one !== 'object' && key !== 'description'));
}

const unless =
  (holds: (shipped: Json, live: Json) => boolean): Check =>
  (shipped, live, path) =>
    holds(shipped, live) ? [] : [{ path, expected: outline(shipped), actual: outline(live) }];

const same = unless(equal);
const present: Check = () => [];
const switchedOn = unless((shipped, live) => shipped !== true || live === true);
const atLeast = unless((shipped, live) => Number(live) >= Number(shipped));
const atMost = unless((shipped, live) => Number(live) <= Number(shipped));

/** The server stores none of these, or they ask for nothing. */
function isBlank(value: Json): boolean {
  return value === null || value === false || value === '' || (typeof value === 'object' && isHollow(value));
}

function isHollow(value: Json[] | JsonObject): boolean {
  return Object.keys(value).length === 0;
}

function under(key: string, check: Check, shipped: Json, live: Json, path: FieldPath): CrdGap[] {
  const found = field(live, key) ?? null;
  return found === null
    ? [{ path: [...path, key], expected: outline(shipped) }]
    : check(shipped, found, [...path, key]);
}

/** Only the fields named are looked at: the server drops those that it does not know. */
const fields =
  (checks: Checks): Check =>
  (shipped, live, path) =>
    entriesOf(shipped).flatMap(([key, value]) => {
      const check = Object.hasOwn(checks, key) ? checks[key] : undefined;
      return check && !isBlank(value) ? under(key, check, value, live, path) : [];
    });

const eachKey =
  (check: Check): Check =>
  (shipped, live, path) =>
    entriesOf(shipped).flatMap(([key, value]) => (value === null ? [] : under(key, check, value, live, path)));

/** Items in any order, told apart by the field `by`, or else by their value. */
const eachItem =
  (by?: string, check: Check = present): Check =>
  (shipped, live, path) => {
    const identity = (item: Json): Json => (by ? (field(item, by) ?? null) : item);
    const there = listAt(live);
    return listAt(shipped).flatMap((item, declaredIndex) => {
      const index = there.findIndex((other) => equal(identity(other), identity(item)));
      const found = there[index];
      const key = by ? { [by]: identity(item) } : undefined;
      const place = found === undefined ? { index: there.length, item } : { index, item: found };
      const step: ItemStep = { ...place, key, declaredIndex, present: found !== undefined };
      return found === undefined
        ? [{ path: [...path, step], expected: outline(item) }]
        : check(item, found, [...path, step]);
    });
  };

const schema: Check = (shipped, live, path) => (isObject(shipped) ? schemaFields(shipped, live, path) : []);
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

const subresources: Check = (shipped, live, path) =>
  ['status', 'scale'].flatMap((key) => {
    const value = field(shipped, key) ?? null;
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
 * CRDs are upgraded apart from the release and shared between releases, so one that has more, allows more or is worded
 * otherwise is in order. So are its metadata, its storage version and its conversion, which operators set.
 */
export function gapsIn(shipped: JsonObject, live: JsonObject): CrdGap[] {
  // The fields of v1beta1 stand in other places.
  if (stringAt(shipped, 'apiVersion') !== stringAt(live, 'apiVersion')) return [];
  const served = listAt(shipped, 'spec', 'versions').filter((version) => field(version, 'served') !== false);
  const wanted = { ...(isObject(shipped.spec) && shipped.spec), versions: served };
  return spec(wanted, live.spec ?? null, ['spec']);
}
