import { ensure, groupBy } from '../common/collections.js';
import type { FieldPath } from '../common/field-path.js';
import { dig, entriesOf, field, isObject, type Json, type JsonObject, objectAt, stringAt } from '../common/json.js';
import { formatTime } from '../common/units.js';
import type { Authorship } from './authorship.js';
import { pairAt } from './compare.js';
import { type Finding, isAdmitted, isShared } from './finding.js';
import { FieldSet, MAX_UPDATE_ENTRIES, MERGED_MANAGER, type Writer } from './managed-fields.js';
import { Cursor, isCompared, type Schema } from './schema.js';

export interface HandBack {
  /** The managers that hold declared fields; none if only the installer's entry is lost. */
  readonly holders: readonly string[];
  readonly managedFields: Json[];
}

export interface HandBackInput {
  readonly declared: JsonObject;
  readonly live: JsonObject;
  readonly shape: Schema;
  readonly findings: readonly Finding[];
  readonly authorship: Authorship;
  /** The time for an installer's entry that has to be created. */
  readonly finishedAt: number;
  isExempt(at: Cursor, writer?: Writer): boolean;
}

/** The `managedFields` that give every declared, non-exempt field to the installer; undefined if they already do, or cannot. */
export function planHandBack(input: HandBackInput): HandBack | undefined {
  const { declared, live, shape, findings, authorship, isExempt } = input;
  const { installer, otherWriters, writers, hasInstaller } = authorship;
  if (hasInstaller && otherWriters.length === 0) return undefined;

  const reported = findings.filter((finding) => finding.verdict.kind !== 'server' && !isAdmitted(finding));
  const kept = FieldSet.of(reported.map(({ at }) => at.ownershipKeys));
  // What admission removes is owned all the same, and that is how a reader tells it from a person's removal.
  const removed = findings.filter((one) => one.type === 'removed' && isAdmitted(one) && !one.at.atomicRoot);
  const claims = [...declaredPlaces(declared, live, Cursor.root(shape)), ...removed.map(({ at }) => at)]
    .map((at) => ({ at, keys: at.ownershipKeys }))
    .filter(({ at, keys }) => !kept.has(keys) && !isExempt(at))
    .filter(({ at, keys }) => !otherWriters.some((writer) => writer.fields.has(keys) && isExempt(at, writer)));
  // A container such as `data: {}` or a list item may be shared; only a value can conflict.
  const values = claims.filter(({ at }) => (!at.shape.isMap && !at.shape.isStruct) || at.shape.isAtomicObject);
  const holders = otherWriters.filter((writer) => values.some(({ keys }) => writer.fields.has(keys)));
  const unfinished = otherWriters.some((writer) => authorship.roleOf(writer) === 'keelson');
  const untidy =
    !hasInstaller ||
    otherWriters.some((writer) => authorship.roleOf(writer) === 'manual' && holdsWhatIsGone(writer, live));
  const owed = owedToControllers(reported, authorship);
  if (holders.length + owed.size === 0 && !unfinished && !(untidy && claims.length > 0)) return undefined;

  const claimed = FieldSet.of(claims.map(({ keys }) => keys));
  const isKept = (keys: readonly string[]): boolean => keys.some((_, i) => kept.has(keys.slice(0, i + 1)));
  const returned = FieldSet.of([...owed.values()].flat());
  const stays = (writer: Writer, keys: readonly string[]): boolean => {
    if (returned.has(keys)) return false;
    const role = authorship.roleOf(writer);
    // A person's tool also gives up the defaults that it came to own, or a chart that later sets one would conflict.
    return role === 'manual' || role === 'keelson' ? isKept(keys) && role === 'manual' : !claimed.has(keys);
  };
  const own = writers.find(
    (writer) => writer.manager === installer.manager && writer.operation === installer.operation && !writer.subresource,
  );
  const others = writers
    .filter((writer) => writer !== own)
    .flatMap((writer) => {
      if (!otherWriters.includes(writer)) return [writer.entry];
      const gained = (isPlainUpdate(writer) && owed.get(writer.manager)) || [];
      const fields = FieldSet.of([...[...writer.fields.members()].filter((keys) => stays(writer, keys)), ...gained]);
      return fields.isEmpty ? [] : [{ ...objectAt(writer.entry), fieldsV1: fields.toJson() }];
    });
  // At its next merge the server drops the merged entry, and so its fields' owner, if another update is older.
  const mergedAt = writers.flatMap(
    ({ manager, entry }) => (manager === MERGED_MANAGER && stringAt(entry, 'time')) || [],
  );
  const notBeforeMerge = (time?: string): string | undefined => [...mergedAt, ...(time ? [time] : [])].sort().at(-1);
  const finishedAt = formatTime(input.finishedAt);
  const fresh = {
    ...installer,
    apiVersion: stringAt(declared, 'apiVersion'),
    fieldsType: 'FieldsV1',
    time: installer.operation === 'Update' ? notBeforeMerge(finishedAt) : finishedAt,
  };
  const revived = [...owed]
    .filter(([manager]) => !otherWriters.some((writer) => writer.manager === manager && isPlainUpdate(writer)))
    .map(([manager, places]) => ({
      ...fresh,
      manager,
      operation: 'Update',
      time: notBeforeMerge(),
      fieldsV1: FieldSet.of(places).toJson(),
    }));
  const fieldsV1 = FieldSet.of([...(own?.fields.members() ?? []), ...claimed.members()]).toJson();
  const managedFields = [{ ...(own ? objectAt(own.entry) : fresh), fieldsV1 }, ...others, ...revived];
  // The server would merge the new entry away at once.
  if (managedFields.filter((entry) => stringAt(entry, 'operation') === 'Update').length > MAX_UPDATE_ENTRIES)
    return undefined;
  return { holders: [...new Set(holders.map(({ manager }) => manager))], managedFields };
}

function isPlainUpdate({ operation, subresource }: Writer): boolean {
  return operation === 'Update' && !subresource;
}

/**
 * By manager, the lists and maps in which only a controller's values still differ, although a person's edit or the
 * correction took them over. Once it owns them again, any later reader can tell whose those values are.
 */
function owedToControllers(reported: readonly Finding[], authorship: Authorship): Map<string, string[][]> {
  const owed = new Map<string, string[][]>();
  for (const [place, inside] of groupBy(reported, ({ at }) => at.atomicRoot ?? at)) {
    const manager = inside.find((one) => isShared(one) || (one.at.atomicRoot && one.verdict.kind === 'note'))?.by;
    if (manager === undefined) continue;
    const keys = place.ownershipKeys;
    const owners = authorship.writers.filter(({ fields }) => fields.has(keys));
    const mayGiveUp = (writer: Writer): boolean => {
      const role = authorship.roleOf(writer);
      return role === 'keelson' || (role === 'manual' && inside.every(({ by }) => by !== writer.manager));
    };
    if (owners.length > 0 && owners.every(mayGiveUp)) ensure(owed, manager, () => []).push(keys);
  }
  return owed;
}

/** The server drops a default along with the field that caused it, but keeps its owner on record. */
function holdsWhatIsGone({ operation, fields, entry }: Writer, live: JsonObject): boolean {
  // An apply also owns what the server never stores, such as `stringData`, and another version has other names.
  if (operation !== 'Update' || stringAt(entry, 'apiVersion') !== live.apiVersion) return false;
  return [...fields.members()].some(
    (keys) => keys.every((key) => key.startsWith('f:')) && dig(live, ...keys.map((key) => key.slice(2))) === undefined,
  );
}

/** The places that applying the manifest would own, as far as the live object has them. */
function declaredPlaces(declared: Json, live: Json | undefined, at: Cursor): Cursor[] {
  if (live === undefined || live === null) return [];
  if (isObject(declared) && !at.shape.isAtomicObject) {
    const inner = entriesOf(declared)
      .filter(([name, value]) => isCompared(at, name, value))
      .flatMap(([name, value]) => declaredPlaces(value, field(live, name), at.field(name)));
    const isNamedField = typeof at.step === 'string' && at.parent?.shape.isStruct;
    return isRootOrMetadata(at.path) || (isNamedField && inner.length > 0) ? inner : [at, ...inner];
  }
  if (Array.isArray(declared) && Array.isArray(live) && at.shape.listStyle.kind !== 'atomic') {
    return pairAt(declared, live, at).flatMap((pair) =>
      pair.declared === undefined ? [] : declaredPlaces(pair.declared, pair.live, at.item(pair.step)),
    );
  }
  return [at];
}

function isRootOrMetadata(path: FieldPath): boolean {
  return path.length === 0 || (path.length === 1 && path[0] === 'metadata');
}
