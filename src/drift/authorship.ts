import type { FieldPath } from '../manifest/field-path.js';
import { equal, type JsonObject, stringAt } from '../manifest/json.js';
import { ensure } from '../util/collections.js';
import type { Difference } from './compare.js';
import { type Writer, writersOf } from './managed-fields.js';
import { type Installer, isRancher, isRanchersOwn, isUsedByPeople, type Role, roleOf } from './managers.js';

/** What autoscaling/v2, which kubectl edits through, calls the fields that an autoscaler has in v1. */
const AUTOSCALER_V2_FIELDS = new Map([
  ['f:targetCPUUtilizationPercentage', 'f:metrics'],
  ['f:autoscaling.alpha.kubernetes.io/metrics', 'f:metrics'],
  ['f:autoscaling.alpha.kubernetes.io/behavior', 'f:behavior'],
]);

/** Reads who wrote what from one object's `managedFields`. */
export class Authorship {
  readonly writers: readonly Writer[];
  readonly #roles = new Map<Writer, Role>();
  readonly #isSecret: boolean;
  readonly #isOldAutoscaler: boolean;
  readonly #isRanchersKind: boolean;

  constructor(
    live: JsonObject,
    readonly installer: Installer,
    private readonly moreManual: readonly string[],
  ) {
    this.writers = writersOf(live);
    this.#isSecret = stringAt(live, 'kind') === 'Secret';
    this.#isOldAutoscaler = live.apiVersion === 'autoscaling/v1';
    this.#isRanchersKind = isRanchersOwn(stringAt(live, 'apiVersion') ?? '');
  }

  roleOf(writer: Writer): Role {
    const role = ensure(this.#roles, writer, () => roleOf(writer, this.installer, this.moreManual));
    return role === 'manual' && this.#isRanchersKind && isRancher(writer.manager) ? 'program' : role;
  }

  /** The role in which a client wrote one field. Rancher writes its own keys as a program, and all others for a person. */
  roleAt(writer: Writer, path: FieldPath): Role {
    const role = this.roleOf(writer);
    const isOwnKey = isRancher(writer.manager) && path.some((step) => typeof step === 'string' && isRanchersOwn(step));
    return role === 'manual' && isOwnKey ? 'program' : role;
  }

  get hasInstaller(): boolean {
    return this.writers.some((writer) => this.roleOf(writer) === 'installer');
  }

  /** Writers other than the installer, apart from those of status. */
  get otherWriters(): Writer[] {
    return this.writers.filter((writer) => writer.subresource !== 'status' && this.roleOf(writer) !== 'installer');
  }

  /** Who, other than the installer, owns the value. Of several, a program comes first, since it relies on it. */
  authorOf(difference: Difference): Writer | undefined {
    const owners = this.otherWriters.filter((writer) => this.#owns(writer, difference));
    return owners.findLast((writer) => this.roleOf(writer) !== 'manual') ?? owners.at(-1);
  }

  /** Who wrote inside a list item that is not theirs. */
  editorInside({ at }: Difference): Writer | undefined {
    return this.otherWriters.findLast((writer) => writer.fields.touches(at.ownershipKeys));
  }

  installerEntryOwning({ at }: Difference): Writer | undefined {
    return this.writers.find(
      (writer) => this.roleOf(writer) === 'installer' && writer.fields.touches(at.ownershipKeys),
    );
  }

  #owns(writer: Writer, { at, type }: Difference): boolean {
    const keys = at.ownershipKeys;
    if (type === 'reordered' && !at.atomicRoot && at.shape.listStyle.kind !== 'atomic') return false;
    if (typeof at.step !== 'string') return writer.fields.has(keys);
    // Server-side apply records a Secret's `stringData` as it was sent, although the server stores `data`.
    if (this.#isSecret && keys[0] === 'f:data' && writer.fields.has(['f:stringData', ...keys.slice(1)])) return true;
    const inV2 = this.#isOldAutoscaler ? AUTOSCALER_V2_FIELDS.get(keys.at(-1) ?? '') : undefined;
    return writer.fields.touches(keys) || (inV2 !== undefined && writer.fields.touches(['f:spec', inV2]));
  }
}

/** True if `managedFields` said something of a person's tool `before` that it no longer says `after`. */
export function changesPersonsEntry(before: JsonObject, after: JsonObject, moreManual: readonly string[]): boolean {
  const kept = writersOf(after);
  return writersOf(before).some(
    ({ manager, entry }) => isUsedByPeople(manager, moreManual) && !kept.some((other) => equal(other.entry, entry)),
  );
}
