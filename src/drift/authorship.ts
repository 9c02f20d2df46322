import { ensure } from '../common/collections.js';
import { describeItem, type FieldPath } from '../common/field-path.js';
import { equal, type JsonObject, stringAt } from '../common/json.js';
import { digestOf } from '../common/json-text.js';
import type { Difference } from './compare.js';
import { type Finding, isShared } from './finding.js';
import { Writer, writersOf } from './managed-fields.js';
import {
  type Installer,
  isRancher,
  isRanchersOwn,
  isUsedByPeople,
  KEELSON_MANAGER,
  type Role,
  roleOf,
} from './managers.js';

/** kubectl edits an autoscaler through autoscaling/v2, where these fields of v1 have other names. */
const AUTOSCALER_V2_FIELDS = new Map([
  ['f:targetCPUUtilizationPercentage', 'f:metrics'],
  ['f:autoscaling.alpha.kubernetes.io/metrics', 'f:metrics'],
  ['f:autoscaling.alpha.kubernetes.io/behavior', 'f:behavior'],
]);

/** Reads who wrote what from one object's `managedFields`. */
export class Authorship {
  readonly writers: readonly Writer[];
  readonly #roles = new Map<Writer, Role>();

  constructor(
    private readonly live: JsonObject,
    readonly installer: Installer,
    private readonly moreManual: readonly string[],
  ) {
    this.writers = writersOf(live);
  }

  roleOf(writer: Writer): Role {
    const role = ensure(this.#roles, writer, () => roleOf(writer, this.installer, this.moreManual));
    const isOwnKind = isRancher(writer.manager) && isRanchersOwn(stringAt(this.live, 'apiVersion') ?? '');
    return role === 'manual' && isOwnKind ? 'program' : role;
  }

  /** Returns a client's role for one field. Rancher writes its own keys as a program, and all others for a person. */
  roleAt(writer: Writer, path: FieldPath): Role {
    const role = this.roleOf(writer);
    const isOwnKey = isRancher(writer.manager) && path.some((step) => typeof step === 'string' && isRanchersOwn(step));
    return role === 'manual' && isOwnKey ? 'program' : role;
  }

  get hasInstaller(): boolean {
    return this.writers.some((writer) => this.roleOf(writer) === 'installer');
  }

  /** Lists the writers other than the installer, without those of the status. */
  get otherWriters(): Writer[] {
    return this.writers.filter((writer) => writer.subresource !== 'status' && this.roleOf(writer) !== 'installer');
  }

  /** Returns the manager of a value, other than the installer. Of several a program wins, since it needs the value. */
  authorOf(difference: Difference): Writer | undefined {
    const managers = this.otherWriters.filter((writer) => this.#owns(writer, difference));
    return managers.findLast((writer) => this.roleOf(writer) !== 'manual') ?? managers.at(-1);
  }

  /** Returns the client that wrote inside a list item which it did not add. */
  editorInside({ at }: Difference): Writer | undefined {
    return this.otherWriters.findLast((writer) => writer.fields.touches(at.ownershipKeys));
  }

  installerEntryOwning({ at }: Difference): Writer | undefined {
    return this.writers.find(
      (writer) => this.roleOf(writer) === 'installer' && writer.fields.touches(at.ownershipKeys),
    );
  }

  #owns(writer: Writer, { at, type }: Difference): boolean {
    const { apiVersion, kind } = this.live;
    const keys = at.ownershipKeys;
    if (type === 'reordered' && !at.atomicRoot && at.schema.listStyle.kind !== 'atomic') return false;
    if (typeof at.step !== 'string') return writer.fields.has(keys);
    // Server-side apply records a Secret's `stringData` as it was sent, although the server stores `data`.
    if (kind === 'Secret' && keys[0] === 'f:data' && writer.fields.has(['f:stringData', ...keys.slice(1)])) return true;
    const inV2 = apiVersion === 'autoscaling/v1' ? AUTOSCALER_V2_FIELDS.get(keys.at(-1) ?? '') : undefined;
    return writer.fields.touches(keys) || (inV2 !== undefined && writer.fields.touches(['f:spec', inV2]));
  }
}

/** Checks whether a write changed or removed the `managedFields` entry of a person's tool. */
export function changesPersonsEntry(before: JsonObject, after: JsonObject, moreManual: readonly string[]): boolean {
  const kept = writersOf(after);
  return writersOf(before).some(
    ({ manager, entry }) => isUsedByPeople(manager, moreManual) && !kept.some((other) => equal(other.entry, entry)),
  );
}

/**
 * Remembers who had written what inside an object's atomic lists and maps at the last check. `managedFields` forgets
 * that at the next edit of any part of them. This holds digests, never values.
 */
export class EarlierAuthors {
  static readonly #NONE = new EarlierAuthors(new Map());

  private constructor(
    private readonly byPlace: ReadonlyMap<string, { digest: string; manager: string; time: string | undefined }>,
  ) {}

  static of(findings: readonly Finding[]): EarlierAuthors {
    const entries = findings.flatMap((finding) => {
      const { at, by, writtenAt, verdict } = finding;
      const certain = by !== undefined && by !== KEELSON_MANAGER && !('hold' in verdict);
      if (!certain || !(at.atomicRoot || isShared(finding))) return [];
      return [[placeDigestOf(finding), { digest: digestOfValue(finding), manager: by, time: writtenAt }] as const];
    });
    return entries.length > 0 ? new EarlierAuthors(new Map(entries)) : EarlierAuthors.#NONE;
  }

  /** Returns the earlier author, if the value is still the same. */
  authorOf(difference: Difference): Writer | undefined {
    const written = this.byPlace.size > 0 && this.byPlace.get(placeDigestOf(difference));
    if (!written || written.digest !== digestOfValue(difference)) return undefined;
    return new Writer({ manager: written.manager, time: written.time });
  }

  knowsPlaceOf(difference: Difference): boolean {
    return this.byPlace.size > 0 && this.byPlace.has(placeDigestOf(difference));
  }
}

/** An added item without a key is known by its content, since another edit may move it. */
function placeDigestOf({ at }: Difference): string {
  return digestOf(
    at.path.map((step) => {
      if (typeof step === 'string') return step;
      return step.key || step.declaredIndex !== undefined ? [describeItem(step)] : { item: step.item };
    }),
  );
}

function digestOfValue({ type, actual }: Difference): string {
  return digestOf([type, actual ?? null]);
}
