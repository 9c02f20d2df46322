import { parseObjects, partsParser } from '../../helm/manifest.js';
import { DamagedReleaseError, decodeForReading } from '../../helm/record.js';
import { type RevisionRef, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readStored } from '../../helm/storage.js';
import { entriesOf, type Json, type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import { messageOf } from '../../util/errors.js';
import type { Cluster } from '../cluster.js';
import type { Inspection } from '../inspect/inspection.js';
import type { Release } from './release.js';

/** Looking for a value takes many times its size in memory. */
const MAX_KIB = 512;
const VALUE_OVERHEAD = 64;
/** A shorter number is not taken for a Secret value. */
const LONG_NUMBER = 100_000;

/** The Secret values of revisions that are no longer in force. A password that was rotated may still work. */
export interface EarlierSecrets {
  /** Those that need not be read again. */
  readonly revisions: readonly RevisionRef[];
  /** Each is a Secret's `data`. */
  readonly data: readonly JsonObject[];
  /** Why some of the values are not known. */
  readonly problem?: string;
}

export function earlierRevisions(stored: StoredRelease): RevisionRef[] {
  const inForce = revisionsInForce(stored);
  return stored.revisions.filter((ref) => !inForce.includes(ref));
}

/**
 * Whether the report of an object has a value that could be a Secret's. Notes and exemptions count, since JSON always lists
 * them. Only then are the earlier revisions read, so a release that nothing else has written to costs no request.
 */
export function mayShowSecret(inspection: Inspection): boolean {
  if (inspection.state !== 'compared') return false;
  // A Secret's data is hidden without being known.
  const isSecret = groupKind(inspection.object.ref) === 'Secret';
  return inspection.findings.some(
    ({ verdict, at, expected, actual }) =>
      verdict.kind !== 'server' && !(isSecret && at.path[0] === 'data') && [expected, actual].some(mayBeSecret),
  );
}

export function mayBeSecret(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) >= LONG_NUMBER;
  return value !== undefined && value !== null && typeof value !== 'boolean';
}

/**
 * Reads one revision at a time, and keeps only the values that `current` does not have. It does not fail, since masking
 * must not keep a heal from ending.
 */
export async function readEarlierSecrets(
  { client }: Cluster,
  revisions: readonly RevisionRef[],
  current?: Release,
): Promise<EarlierSecrets> {
  const data: JsonObject[] = [];
  const declared = current?.objects.flatMap(({ declarations }) => declarations.map(({ body }) => body)) ?? [];
  const seen = new Set(secretValuesOf(declared).map(([key, value]) => `${key}=${value}`));
  let size = 0;
  for (const ref of revisions) {
    try {
      for (const [key, value] of secretValuesIn(decodeForReading(await readStored(client, ref), ref))) {
        if (seen.has(`${key}=${value}`)) continue;
        size += key.length + value.length + VALUE_OVERHEAD;
        if (size > MAX_KIB << 10)
          return { revisions, data: [], problem: `they hold more than ${MAX_KIB} KiB of other Secret values.` };
        seen.add(structuredClone(`${key}=${value}`));
        // A parser's string is a slice that keeps its whole manifest alive.
        data.push({ [key]: structuredClone(value) });
      }
    } catch (error) {
      // One that was pruned meanwhile, or is damaged, has nothing to tell.
      if (error instanceof ReleaseMovedError || error instanceof DamagedReleaseError) continue;
      return { revisions: [], data, problem: messageOf(error) };
    }
  }
  return { revisions, data };
}

/** Those of the manifest and of the hooks. */
function secretValuesIn(record: JsonObject): [key: string, encoded: string][] {
  const parseHook = partsParser();
  return [record, ...listAt(record, 'hooks')].flatMap((part) => {
    const manifest = stringAt(part, 'manifest') ?? '';
    const parse = part === record ? parseObjects : parseHook;
    return manifest.includes('Secret') ? secretValuesOf(parse(manifest).objects) : [];
  });
}

function secretValuesOf(objects: readonly JsonObject[]): [key: string, encoded: string][] {
  return objects
    .filter((object) => groupKind(refOf(object)) === 'Secret')
    .flatMap(({ data }) => entriesOf(data))
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string');
}
