import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { isObject, type Json, type JsonObject, listAt, objectAt, stringAt, stringsAt } from '../manifest/json.js';
import { parseJson, stringifyJson } from '../manifest/json-text.js';
import { excessIn } from '../manifest/nesting.js';
import { weightOfText } from '../manifest/weight.js';
import { KeelsonError } from '../util/errors.js';
import { inflateAtMost } from '../util/inflate.js';
import { crdFilesOf, hooksOf } from './beyond-manifest.js';
import { type RevisionRef, storageName } from './revision-ref.js';

/** Storage holds 1 MiB compressed, which real charts inflate about tenfold. */
const MAX_RECORD_MIB = 24;
const MAX_RECORD_VALUES = 500_000;
const MAX_NAMESPACE_LENGTH = 63;
const HOOK_RUN_BYTES = 96;

export interface HookRun {
  readonly hook: string;
  readonly from: number;
  readonly to: number;
}

export interface StoredHookRun extends HookRun {
  /** True if Helm runs it once it has applied the release's objects. */
  readonly runsCodeAfterApply: boolean;
}

/** One stored revision, without the chart's files. */
export interface ReleaseRecord {
  readonly ref: RevisionRef;
  /** Where objects go that name no namespace. It can differ from the one that stores the release. */
  readonly targetNamespace: string;
  readonly manifest: string;
  readonly serverSideApply: boolean;
  /** The same in every revision, so it tells a release from an earlier one of its name. */
  readonly firstDeployedAt: number;
  readonly startedAt: number;
  /** Only of Jobs and Pods. Helm merely stores a hook of another kind, and waits for no code. */
  readonly hookRuns: readonly StoredHookRun[];
  readonly hasPreDeleteHook: boolean;
  /** True if it has `crds/` or a lasting hook. They can be large, so whoever needs them reads the revision again. */
  readonly hasOutside: boolean;
  /** True if a hook that does not last is a Secret. Its values are then known only from the record. */
  readonly hasDeletedHookSecret: boolean;
  /** The length of their texts. */
  readonly outsideLength: number;
}

export class DamagedReleaseError extends KeelsonError {}

type RecordId = Pick<RevisionRef, 'driver' | 'namespace' | 'name' | 'revision'>;

/** The whole release, with long integers exact. */
export function decodeRelease(stored: JsonObject, ref: RecordId): JsonObject {
  return decode(stored, ref, parseJson, MAX_RECORD_MIB);
}

/** For reading its manifests and hooks. Keeping the integers of its values exact would take another copy of the text. */
export function decodeForReading(stored: JsonObject, ref: RecordId, maxMib: number = MAX_RECORD_MIB): JsonObject {
  return decode(stored, ref, JSON.parse, maxMib);
}

function decode(stored: JsonObject, ref: RecordId, parse: (text: string) => Json, maxMib: number): JsonObject {
  const damaged = (why: string): KeelsonError =>
    new DamagedReleaseError(
      `Revision ${ref.revision} is damaged: the ${ref.driver} ${ref.namespace}/${storageName(ref.name, ref.revision)} ${why}. ` +
        'Restore it from a backup, or delete it so that Helm falls back to the revision before.',
    );
  const data = stringAt(stored, 'data', 'release');
  if (!data) throw damaged('has no "release" key');
  let release: Json;
  try {
    const bytes = Buffer.from(
      ref.driver === 'secret' ? Buffer.from(data, 'base64').toString('latin1') : data,
      'base64',
    );
    const text = (bytes[0] === 0x1f && bytes[1] === 0x8b ? inflateAtMost(bytes, maxMib << 20) : bytes)?.toString();
    if (text === undefined) throw damaged(`inflates to more than ${maxMib} MiB`);
    const excess = excessIn(text, MAX_RECORD_VALUES);
    if (excess) throw damaged(excess);
    release = parse(text);
  } catch (error) {
    throw error instanceof KeelsonError ? error : damaged('does not hold a gzipped JSON release');
  }
  if (!isObject(release) || release.name !== ref.name) throw damaged(`does not hold a release named ${ref.name}`);
  // It is copied into each of the release's objects.
  if ((stringAt(release, 'namespace')?.length ?? 0) > MAX_NAMESPACE_LENGTH) throw damaged('names no valid namespace');
  return release;
}

/** As a Secret's `data` holds it. */
export function encodeRelease(release: JsonObject): string {
  return Buffer.from(gzipSync(stringifyJson(release)).toString('base64')).toString('base64');
}

export function manifestDigestOf(manifest: string): string {
  return `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
}

export function recordOf(release: JsonObject, ref: RevisionRef): ReleaseRecord {
  const time = (value: Json, ...keys: string[]): number => Date.parse(stringAt(value, ...keys) ?? '');
  const hookRuns = listAt(release, 'hooks')
    .filter((hook) => ['Job', 'Pod'].includes(stringAt(hook, 'kind') ?? ''))
    .filter((hook) => stringsAt(hook, 'events').some((event) => !event.startsWith('test')))
    .map((hook) => ({
      hook: stringAt(hook, 'name') ?? '',
      from: time(hook, 'last_run', 'started_at'),
      to: time(hook, 'last_run', 'completed_at'),
      runsCodeAfterApply: stringsAt(hook, 'events').some((event) => /^post-(install|upgrade|rollback)$/.test(event)),
    }))
    .filter(({ from, to }) => from > 0 && to >= from);
  const info = objectAt(release, 'info');
  const hooks = hooksOf(release);
  const lasting = hooks.filter(({ lasts }) => lasts);
  const outside = [...crdFilesOf(release).map(({ data }) => data), ...lasting.map(({ manifest }) => manifest)];
  return {
    ref,
    targetNamespace: stringAt(release, 'namespace') || ref.namespace,
    manifest: stringAt(release, 'manifest') ?? '',
    serverSideApply: release.apply_method === 'ssa',
    firstDeployedAt: time(info, 'first_deployed') || 0,
    startedAt: time(info, 'last_deployed') || ref.createdAt,
    hookRuns,
    hasPreDeleteHook: listAt(release, 'hooks').some((hook) => listAt(hook, 'events').includes('pre-delete')),
    hasDeletedHookSecret: hooks.some(({ kind, lasts }) => kind === 'Secret' && !lasts),
    hasOutside: outside.length > 0,
    outsideLength: outside.reduce((sum, { length }) => sum + length, 0),
  };
}

/** The memory that these take. */
export function weightOfRuns(runs: readonly HookRun[]): number {
  return runs.reduce((sum, { hook }) => sum + HOOK_RUN_BYTES + weightOfText(hook), 0);
}
