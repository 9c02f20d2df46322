import { ensure, groupBy } from '../common/collections.js';
import { dig, entriesOf, field, isObject, type Json, type JsonObject, objectAt, stringAt } from '../common/json.js';
import { formatTime } from '../common/units.js';
import type { Authorship } from './authorship.js';
import { pairAt } from './compare.js';
import { type Finding, isAdmitted, isShared } from './finding.js';
import type { JudgeContext } from './judge.js';
import { FieldSet, MAX_UPDATE_ENTRIES, MERGED_MANAGER, type Writer } from './managed-fields.js';
import { Cursor, isCompared, type Schema } from './schema.js';

export interface HandBack {
  /** The managers that hold declared fields; none if only the installer's entry is lost. */
  readonly holders: readonly string[];
  readonly managedFields: Json[];
}

interface HandBackInput extends Pick<JudgeContext, 'declared' | 'live' | 'authorship'> {
  readonly schema: Schema;
  readonly findings: readonly Finding[];
  /** The time for an installer's entry that has to be created. */
  readonly finishedAt: number;
  isExempt(at: Cursor, writer?: Writer): boolean;
}

/** Returns the `managedFields` that give each declared field back to the installer, if that is needed and possible. */
export function planHandBack(input: HandBackInput): HandBack | undefined {
  const { declared, live, findings, authorship, isExempt } = input;
  const { installer, otherWriters, writers, hasInstaller } = authorship;
  if (hasInstaller && otherWriters.length === 0) return undefined;

  const reported = findings.filter((finding) => finding.verdict.kind !== 'server' && !isAdmitted(finding));
  const kept = FieldSet.of(reported.map(({ at }) => at.ownershipKeys));
  // The installer still owns a field that admission removed. That distinguishes it from a person's removal.
  const removed = findings.filter((one) => one.type === 'removed' && isAdmitted(one) && !one.at.atomicRoot);
  const claims = [...declaredPlaces(declared, live, Cursor.root(input.schema)), ...removed.map(({ at }) => at)]
    .map((at) => ({ at, keys: at.ownershipKeys }))
    .filter(({ at, keys }) => !kept.has(keys) && !isExempt(at))
    .filter(({ at, keys }) => !otherWriters.some((writer) => writer.fields.has(keys) && isExempt(at, writer)));
  // A container such as `data: {}` or a list item may be shared; only a value can conflict.
  const values = claims.filter(({ at }) => (!at.schema.isMap && !at.schema.isStruct) || at.schema.isAtomicObject);
  const holders = otherWriters.filter((writer) => values.some(({ keys }) => writer.fields.has(keys)));
  const unfinished = otherWriters.some((writer) => authorship.roleOf(writer) === 'keelson');
  const needsCleanUp =
    !hasInstaller ||
    otherWriters.some((writer) => authorship.roleOf(writer) === 'manual' && ownsAbsentField(writer, live));
  const toReturn = placesToReturn(reported, authorship);
  if (holders.length + toReturn.size === 0 && !unfinished && !(needsCleanUp && claims.length > 0)) return undefined;

  const claimed = FieldSet.of(claims.map(({ keys }) => keys));
  const isKept = (keys: readonly string[]): boolean => keys.some((_, i) => kept.has(keys.slice(0, i + 1)));
  const returned = FieldSet.of([...toReturn.values()].flat());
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
      const gained = (isPlainUpdate(writer) && toReturn.get(writer.manager)) || [];
      const fields = FieldSet.of([...[...writer.fields.members()].filter((keys) => stays(writer, keys)), ...gained]);
      return fields.isEmpty ? [] : [{ ...objectAt(writer.entry), fieldsV1: fields.toJson() }];
    });
  // At its next merge the server drops the merged entry, and with it the fields' manager, if another update is older.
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
  const restored = [...toReturn]
    .filter(([manager]) => !otherWriters.some((writer) => writer.manager === manager && isPlainUpdate(writer)))
    .map(([manager, places]) => ({
      ...fresh,
      manager,
      operation: 'Update',
      time: notBeforeMerge(),
      fieldsV1: FieldSet.of(places).toJson(),
    }));
  const fieldsV1 = FieldSet.of([...(own?.fields.members() ?? []), ...claimed.members()]).toJson();
  const managedFields = [{ ...(own ? objectAt(own.entry) : fresh), fieldsV1 }, ...others, ...restored];
  // The server would merge the new entry away at once.
  if (managedFields.filter((entry) => stringAt(entry, 'operation') === 'Update').length > MAX_UPDATE_ENTRIES)
    return undefined;
  return { holders: [...new Set(holders.map(({ manager }) => manager))], managedFields };
}

function isPlainUpdate({ operation, subresource }: Writer): boolean {
  return operation === 'Update' && !subresource;
}

/**
 * Lists, by controller, the lists and maps that a person's edit or the heal took over, and in which only that
 * controller's values still differ. Once the controller owns them again, a later check can see whose values they are.
 */
function placesToReturn(reported: readonly Finding[], authorship: Authorship): Map<string, string[][]> {
  const toReturn = new Map<string, string[][]>();
  for (const [place, inside] of groupBy(reported, ({ at }) => at.atomicRoot ?? at)) {
    const manager = inside.find((one) => isShared(one) || (one.at.atomicRoot && one.verdict.kind === 'note'))?.by;
    if (manager === undefined) continue;
    const keys = place.ownershipKeys;
    const managers = authorship.writers.filter(({ fields }) => fields.has(keys));
    const mayGiveUp = (writer: Writer): boolean => {
      const role = authorship.roleOf(writer);
      return role === 'keelson' || (role === 'manual' && inside.every(({ by }) => by !== writer.manager));
    };
    if (managers.length > 0 && managers.every(mayGiveUp)) ensure(toReturn, manager, () => []).push(keys);
  }
  return toReturn;
}

/** The server drops a default along with the field that caused it, but keeps it in its manager's entry. */
function ownsAbsentField({ operation, fields, entry }: Writer, live: JsonObject): boolean {
  // An apply also owns what the server never stores, such as `stringData`, and another version has other names.
  if (operation !== 'Update' || stringAt(entry, 'apiVersion') !== live.apiVersion) return false;
  return [...fields.members()].some(
    (keys) => keys.every((key) => key.startsWith('f:')) && dig(live, ...keys.map((key) => key.slice(2))) === undefined,
  );
}

/** Lists the places that applying the manifest would own, as far as the live object has them. */
function declaredPlaces(declared: Json, live: Json | undefined, at: Cursor): Cursor[] {
  if (live === undefined || live === null) return [];
  if (isObject(declared) && !at.schema.isAtomicObject) {
    const inner = entriesOf(declared)
      .filter(([name, value]) => isCompared(at, name, value))
      .flatMap(([name, value]) => declaredPlaces(value, field(live, name), at.field(name)));
    const isNamedField = typeof at.step === 'string' && at.parent?.schema.isStruct;
    const isRootOrMetadata = at.path.length === 0 || (at.path.length === 1 && at.step === 'metadata');
    return isRootOrMetadata || (isNamedField && inner.length > 0) ? inner : [at, ...inner];
  }
  if (Array.isArray(declared) && Array.isArray(live) && at.schema.listStyle.kind !== 'atomic') {
    return pairAt(declared, live, at).flatMap((pair) =>
      pair.declared === undefined ? [] : declaredPlaces(pair.declared, pair.live, at.item(pair.step)),
    );
  }
  return [at];
}
