// This is the only file that knows the JSON in which Helm stores a revision. A record comes in three sizes:
// `ReleaseRecord` is small enough to keep, `ParsedRecord` adds the hooks and `crds/`, and `FullRecord` adds the values
// and the chart's files. Release the larger two before waiting for anything (see docs/limits.md#memory).
import { gzipSync } from 'node:zlib';
import { DamagedError, KeelsonError } from '../common/errors.js';
import { isObject, type Json, type JsonObject, listAt, objectAt, stringAt, stringsAt } from '../common/json.js';
import { limitExceededBy, parseJson, stringifyJson } from '../common/json-text.js';
import { inflateAtMost, weightOfText } from '../common/memory.js';
import type { HookRun } from '../drift/timing.js';
import { type RevisionRef, storageName } from './revision-ref.js';

/** Storage holds 1 MiB compressed, which real charts inflate about tenfold. */
const MAX_RECORD_MIB = 24;
const MAX_RECORD_VALUES = 500_000;
const MAX_NAMESPACE_LENGTH = 63;
const HOOK_RUN_BYTES = 96;

/** Helm waits for a hook of these kinds, so its stored run says when its code ran. */
const AWAITED_KINDS = ['Job', 'Pod'];
/** Hooks of these kinds run code, and whatever cleans up finished jobs removes them. */
const CODE_KINDS = [...AWAITED_KINDS, 'Workflow', 'PipelineRun', 'TaskRun'];
const DEPLOY_EVENT = /^(pre|post)-(install|upgrade|rollback)$/;
const CRD_FILE = /\.(ya?ml|json)$/i;

type RecordId = Pick<RevisionRef, 'driver' | 'namespace' | 'name' | 'revision'>;

/** One revision as Helm stores it, without values or templates. Times are in milliseconds, and 0 if Helm gave none. */
export interface ParsedRecord {
  readonly id: RecordId;
  /** Where objects go that name no namespace. It can differ from the one that stores the release. */
  readonly targetNamespace: string;
  readonly status?: string;
  /** What Helm says of the revision, such as "Upgrade complete" or "Rollback to 3". */
  readonly description: string;
  /** The same in every revision, so it distinguishes a release from an earlier one of its name. */
  readonly firstDeployedAt: number;
  /** When Helm began to deploy this revision. */
  readonly lastDeployedAt: number;
  readonly serverSideApply: boolean;
  readonly chart: { readonly name: string; readonly version: string; readonly appVersion?: string };
  readonly manifest: string;
  readonly hooks: readonly Hook[];
  /** The files of the chart's own `crds/`. Helm stores none of a subchart's. */
  readonly crdFiles: readonly ChartFile[];
}

/** All of a revision, with long integers exact. */
export interface FullRecord extends ParsedRecord {
  /** The values that the user gave. */
  readonly values: JsonObject;
  readonly chartSource: {
    /** The content of Chart.yaml. */
    readonly metadata: JsonObject;
    /** The content of values.yaml. */
    readonly defaults: JsonObject;
    /** The content of values.schema.json, in base64. */
    readonly schema?: string;
    /** The templates and all other files. */
    readonly files: readonly ChartFile[];
  };
}

interface ChartFile {
  readonly name: string;
  /** The content, in base64. */
  readonly data: string;
}

export interface Hook {
  readonly kind: string;
  readonly name: string;
  /** The template that rendered it. */
  readonly path: string;
  readonly manifest: string;
  readonly events: readonly string[];
  /** When Helm deletes its object. */
  readonly deletePolicies: readonly string[];
  /** True for a Job or the like, which may write to other objects. */
  readonly runsCode: boolean;
  /** True if its object is meant to be there after it has run. */
  readonly lasts: boolean;
  /** How its last run went. It is empty if the hook has never run. */
  readonly phase: string;
  readonly startedAt: number;
  readonly completedAt: number;
}

export interface StoredHookRun extends HookRun {
  /** True if Helm runs it once it has applied the release's objects. */
  readonly runsCodeAfterApply: boolean;
}

/** The part of a revision that checking for drift needs. */
export interface ReleaseRecord
  extends Pick<ParsedRecord, 'targetNamespace' | 'manifest' | 'serverSideApply' | 'firstDeployedAt'> {
  readonly ref: RevisionRef;
  readonly startedAt: number;
  /** The runs that Helm waited for, other than tests. */
  readonly hookRuns: readonly StoredHookRun[];
  readonly hasPreDeleteHook: boolean;
  /** True if it has `crds/` or a lasting hook. They can be large, so whoever needs them reads the revision again. */
  readonly hasOutside: boolean;
  /** The length of their texts. */
  readonly outsideLength: number;
  /** True if a hook that does not last is a Secret. Its values are then known only from the record. */
  readonly hasDeletedHookSecret: boolean;
}

/** A revision in Helm's storage cannot be decoded. */
export class DamagedReleaseError extends DamagedError {}

/** Parses the Secret or ConfigMap of a revision. It leaves out the values, whose long integers would take another copy of the text. */
export function parseRecord(stored: JsonObject, id: RecordId, maxMib: number = MAX_RECORD_MIB): ParsedRecord {
  return recordFrom(decode(stored, id, JSON.parse, maxMib), id);
}

/** Parses the Secret or ConfigMap of a revision, with its values and its chart. */
export function parseFullRecord(stored: JsonObject, id: RecordId): FullRecord {
  const release = decode(stored, id, parseJson, MAX_RECORD_MIB);
  const chart = objectAt(release, 'chart');
  return {
    ...recordFrom(release, id),
    values: objectAt(release, 'config'),
    chartSource: {
      metadata: objectAt(chart, 'metadata'),
      defaults: objectAt(chart, 'values'),
      schema: stringAt(chart, 'schema'),
      files: [...listAt(chart, 'files'), ...listAt(chart, 'templates')].map(fileFrom),
    },
  };
}

/** Returns a Secret's `data.release` with another status, and with all else as Helm wrote it. */
export function encodeWithStatus(secret: JsonObject, id: RecordId, status: string, description: string): string {
  const release = decode(secret, id, parseJson, MAX_RECORD_MIB);
  const changed = { ...release, info: { ...objectAt(release, 'info'), status, description } };
  return Buffer.from(gzipSync(stringifyJson(changed)).toString('base64')).toString('base64');
}

/** Reduces a parsed record to the part that is kept in memory. */
export function summarize(record: ParsedRecord, ref: RevisionRef): ReleaseRecord {
  const { targetNamespace, manifest, serverSideApply, firstDeployedAt, hooks, crdFiles } = record;
  const hookRuns = hooks
    .filter(({ kind, events }) => AWAITED_KINDS.includes(kind) && events.some((event) => !event.startsWith('test')))
    .filter(({ startedAt, completedAt }) => startedAt > 0 && completedAt >= startedAt)
    .map((hook) => ({
      ...runOf(hook),
      runsCodeAfterApply: hook.events.some((event) => DEPLOY_EVENT.test(event) && event.startsWith('post-')),
    }));
  const lasting = hooks.filter(({ lasts }) => lasts);
  const outside = [...crdFiles.map(({ data }) => data), ...lasting.map((hook) => hook.manifest)];
  return {
    ref,
    targetNamespace,
    manifest,
    serverSideApply,
    firstDeployedAt,
    startedAt: record.lastDeployedAt || ref.createdAt,
    hookRuns,
    hasPreDeleteHook: hooks.some(({ events }) => events.includes('pre-delete')),
    hasDeletedHookSecret: hooks.some(({ kind, lasts }) => kind === 'Secret' && !lasts),
    hasOutside: outside.length > 0,
    outsideLength: outside.reduce((sum, { length }) => sum + length, 0),
  };
}

/** Returns the hooks that ran in this very revision. A rollback copies the hooks of an earlier one, with their runs. */
export function hooksRunIn({ hooks, lastDeployedAt }: ParsedRecord): Hook[] {
  return hooks.filter(({ startedAt }) => lastDeployedAt > 0 && startedAt >= lastDeployedAt);
}

/** Returns the hooks that will run when a pending revision is deployed, each with the event that runs it. */
export function pendingHooksOf({ hooks, status }: ParsedRecord): (Hook & { readonly event: string })[] {
  const action = status?.replace('pending-', '');
  return [`pre-${action}`, `post-${action}`].flatMap((event) =>
    hooks.filter(({ events }) => events.includes(event)).map((hook) => ({ ...hook, event })),
  );
}

/** Returns the time during which a hook last ran. */
export function runOf({ name, startedAt, completedAt }: Hook): HookRun {
  return { hook: name, from: startedAt, to: completedAt };
}

/** Estimates the memory that these runs take. */
export function weightOfRuns(runs: readonly HookRun[]): number {
  return runs.reduce((sum, { hook }) => sum + HOOK_RUN_BYTES + weightOfText(hook), 0);
}

function decode(stored: JsonObject, id: RecordId, parse: (text: string) => Json, maxMib: number): JsonObject {
  const damaged = (why: string): KeelsonError =>
    new DamagedReleaseError(
      `Revision ${id.revision} is damaged: the ${id.driver} ${id.namespace}/${storageName(id.name, id.revision)} ${why}. ` +
        'Restore it from a backup, or delete it so that Helm falls back to the revision before.',
    );
  const data = stringAt(stored, 'data', 'release');
  if (!data) throw damaged('has no "release" key');
  let release: Json;
  try {
    const bytes = Buffer.from(id.driver === 'secret' ? Buffer.from(data, 'base64').toString('latin1') : data, 'base64');
    const text = (bytes[0] === 0x1f && bytes[1] === 0x8b ? inflateAtMost(bytes, maxMib << 20) : bytes)?.toString();
    if (text === undefined) throw damaged(`inflates to more than ${maxMib} MiB`);
    const excess = limitExceededBy(text, MAX_RECORD_VALUES);
    if (excess) throw damaged(excess);
    release = parse(text);
  } catch (error) {
    throw error instanceof KeelsonError ? error : damaged('does not hold a gzipped JSON release');
  }
  if (!isObject(release) || release.name !== id.name) throw damaged(`does not hold a release named ${id.name}`);
  // It is copied into each of the release's objects.
  if (textAt(release, 'namespace').length > MAX_NAMESPACE_LENGTH) throw damaged('names no valid namespace');
  return release;
}

function recordFrom(release: JsonObject, id: RecordId): ParsedRecord {
  const chart = objectAt(release, 'chart', 'metadata');
  return {
    id,
    targetNamespace: textAt(release, 'namespace') || id.namespace,
    status: stringAt(release, 'info', 'status'),
    description: textAt(release, 'info', 'description'),
    firstDeployedAt: timeAt(release, 'info', 'first_deployed'),
    lastDeployedAt: timeAt(release, 'info', 'last_deployed'),
    serverSideApply: release.apply_method === 'ssa',
    chart: {
      name: textAt(chart, 'name'),
      version: textAt(chart, 'version'),
      appVersion: stringAt(chart, 'appVersion'),
    },
    manifest: textAt(release, 'manifest'),
    hooks: listAt(release, 'hooks').map(hookFrom),
    crdFiles: listAt(release, 'chart', 'files')
      .map(fileFrom)
      .filter(({ name }) => name.startsWith('crds/') && CRD_FILE.test(name)),
  };
}

function hookFrom(hook: Json): Hook {
  const kind = textAt(hook, 'kind');
  const events = stringsAt(hook, 'events');
  const runsCode = CODE_KINDS.includes(kind);
  const policies = stringsAt(hook, 'delete_policies');
  const isDeletedAfterRun = policies.includes('hook-succeeded');
  return {
    kind,
    name: textAt(hook, 'name'),
    path: textAt(hook, 'path'),
    manifest: textAt(hook, 'manifest'),
    events,
    deletePolicies: policies.length > 0 ? policies : ['before-hook-creation'],
    runsCode,
    lasts: !runsCode && !isDeletedAfterRun && events.some((event) => DEPLOY_EVENT.test(event)),
    phase: textAt(hook, 'last_run', 'phase'),
    startedAt: timeAt(hook, 'last_run', 'started_at'),
    completedAt: timeAt(hook, 'last_run', 'completed_at'),
  };
}

function fileFrom(file: Json): ChartFile {
  return { name: textAt(file, 'name'), data: textAt(file, 'data') };
}

function textAt(value: Json, ...keys: string[]): string {
  return stringAt(value, ...keys) ?? '';
}

/** Go writes a time that was never set as the year 1. */
function timeAt(value: Json, ...keys: string[]): number {
  return Math.max(0, Date.parse(textAt(value, ...keys)) || 0);
}
